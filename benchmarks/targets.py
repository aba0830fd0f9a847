"""Whole commands, each in a new process."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from timing import at_most, table

ROOT = Path(__file__).resolve().parent.parent
PYTHON = (sys.executable, "-c")
CAPSLIB = (*PYTHON, "from capslib.cli import main; raise SystemExit(main())")
PLOT = """import io, os, capslib as cl
cl.simulate(cl.CAPS(), cl.SetPoint()).plot().savefig(io.BytesIO())
"""
IMPORTS = "import os, numba, pandas, matplotlib.pyplot\n"
QUIT = "os._exit(0)"  # with none of Python's tidying up
MANY = """import capslib as cl
task = cl.SetPoint(start={{"theta": (-0.5, 0.5)}})
cl.study(cl.CAPS(), task, runs={runs}).to_pandas()"""

# A child's peak memory counts its parent's too, so a small process stands between.
WATCH = """import os, subprocess, sys, time
start = time.perf_counter()
job = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(job.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)"""


class Cost(NamedTuple):
    """A command's time, and the peak memory of its largest process."""

    seconds: float
    megabytes: float


def command(*words: str | Path, cache: Path) -> Cost:
    """Run a command with this folder as numba's cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    job = subprocess.run(
        [*PYTHON, WATCH, *words], cwd=ROOT, env=environment, stdout=subprocess.PIPE
    )
    if job.returncode:
        raise SystemExit(f"{words} failed")
    seconds, peak = map(float, job.stdout.split())
    return Cost(seconds, peak / 1e6)


def _rows(*entries: tuple[str, float, float | None, str]) -> list[dict[str, str]]:
    return [{"Work": name} | at_most(*measured) for name, *measured in entries]


def everyday(quick: bool, scratch: Path, liu: dict[str, str]) -> str:
    cache, runs, repeats = scratch / "everyday", *((1000, 1) if quick else (1_000_000, 5))

    def median(*words: str) -> float:
        return statistics.median(command(*words, cache=cache).seconds for _ in range(repeats))

    cold, warm = command(*PYTHON, PLOT, cache=cache).seconds, median(*PYTHON, PLOT)
    many = command(*PYTHON, MANY.format(runs=runs), cache=cache)
    rows = _rows(
        ("`capslib --help`", median(*CAPSLIB, "--help"), 0.3, "s"),
        ("The first CAPS plot, with an empty numba cache", cold, 10, "s"),
        ("The first CAPS plot, in a later process", median(*PYTHON, PLOT + QUIT), 2, "s"),
        ("The same, until Python has shut down", warm, None, "s"),
        ("Importing numba, pandas and pyplot alone", median(*PYTHON, IMPORTS + QUIT), None, "s"),
        (f"{runs:,} CAPS runs", many.seconds, None, "s"),
        (f"Peak memory of {runs:,} CAPS runs", many.megabytes, 1000, "MB"),
    )
    return f"""## Everyday use

Each row but the first is a new process, timed from its start. They share one numba cache, which is
empty at first. A plot is done when it has been drawn as a PNG.

{table([liu, *rows])}"""


def project(scratch: Path) -> str:
    reproduce = command(*CAPSLIB, "reproduce", "--out", scratch / "results", cache=scratch / "1")
    book = command(*CAPSLIB, "build", "--out", scratch / "site", cache=scratch / "2")
    test = command("make", "test", cache=scratch / "3")
    rows = _rows(
        ("`capslib reproduce`", reproduce.seconds, 90, "s"),
        ("`make book`, after set-up", book.seconds / 60, 8, "min"),
        ("`make test`, after set-up", test.seconds / 60, 15, "min"),
        ("Peak memory of any chapter, or of the build itself", book.megabytes, 1000, "MB"),
    )
    return f"""## The whole project

Each command starts with an empty numba cache, so its time includes compiling.

{table(rows)}"""
