"""What a reader waits for. Each piece of work runs in a new process, timed from its start."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CAPSLIB = "from capslib.cli import main; raise SystemExit(main())"

PLOT = (
    "import io, capslib as cl; cl.simulate(cl.CAPS(), cl.SetPoint()).plot().savefig(io.BytesIO())"
)
LIU = "import capslib as cl; cl.study(cl.ADHDP(), cl.Balance(), runs=100)"
CHAIN = """import numpy as np, capslib as cl
A = np.eye({n}, k=1) - np.eye({n}, k=-1) + np.diag([1.0] + [-1.0] * ({n} - 1))
def chain(state, u, p):
    return A @ np.array(state) + 0.3 * u
plant = cl.Plant(chain, tuple(f"x{{i}}" for i in range({n})))
cl.simulate(cl.FittedCritic(max_trials=5), cl.Balance(plant, bounds={{"x0": 1}}, max_input=2))"""

# A child's peak memory counts its parent's too, so a small process stands between.
WATCH = """import os, subprocess, sys, time
start = time.perf_counter()
job = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(job.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)"""


class Wait(NamedTuple):
    """The seconds from an empty cache and then once more, and the largest process's memory."""

    work: str
    first: float | None
    again: float
    megabytes: float


def python(cache: str, *words: str) -> tuple[float, float]:
    """The seconds and megabytes of ``python -c``, with this folder for its cache and its output."""
    command = sys.executable, "-c", WATCH, sys.executable, "-c", *words
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    printed = subprocess.check_output(command, cwd=cache, env=environment)
    seconds, peak = map(float, printed.split())
    return seconds, peak / 1e6


def twice(work: str, cache: str, *words: str) -> Wait:
    (first, peak), (again, _) = python(cache, *words), python(cache, *words)
    return Wait(work, first, again, peak)


def waits(quick: bool) -> Iterator[Wait]:
    works = {
        "A plot of CAPS": (PLOT,),
        "Liu's 100 runs": (LIU,),
        "Your plant, 2 states": (CHAIN.format(n=2),),
        "Your plant, 32 states": (CHAIN.format(n=32),),
        "capslib reproduce": (CAPSLIB, "reproduce"),
    }
    for work, words in list(works.items())[: 1 if quick else None]:
        with TemporaryDirectory() as cache:
            yield twice(work, cache, *words)
    chapters = [path.stem for path in sorted((ROOT / "book").glob("*.ipynb"))]
    with TemporaryDirectory() as cache:
        if not quick:
            yield twice("capslib build", cache, CAPSLIB, "build")
        for name in chapters[: 1 if quick else None]:
            yield Wait(f"capslib run {name}", None, *python(cache, CAPSLIB, "run", name))
