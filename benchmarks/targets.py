"""Measure the project's time and memory targets, and write the book's performance page."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from joblib import cpu_count

import capslib as cl

ROOT = Path(__file__).parent.parent
CAPSLIB = Path(sys.executable).with_name("capslib")


def command(*words: str | Path, cache: str) -> tuple[float, float]:
    """The seconds that a command takes, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    job = subprocess.Popen(words, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def liu_seconds() -> float:
    """The median time of the paper's 100 runs over five seeds, once compiled."""
    cl.study(cl.ADHDP(), cl.Balance(), runs=8)
    times = []
    for seed in range(5):
        start = time.perf_counter()
        cl.study(cl.ADHDP(), cl.Balance(), runs=100, seed=seed)
        times.append(time.perf_counter() - start)
    return sorted(times)[2]


def main() -> None:
    with TemporaryDirectory() as scratch:
        reproduce, _ = command(CAPSLIB, "reproduce", "--out", scratch, cache=f"{scratch}/1")
        book, memory = command(CAPSLIB, "build", "--out", scratch, cache=f"{scratch}/2")
        test, _ = command("make", "test", cache=f"{scratch}/3")
    rows = [
        ("Liu's 100 runs, once compiled (median of five seeds)", liu_seconds(), 5, "s"),
        ("`capslib reproduce`", reproduce, 90, "s"),
        ("`make book`, after set-up", book, 300, "s"),
        ("`make test`, after set-up", test, 600, "s"),
        ("Peak memory of any chapter, or of the build itself", memory, 1000, "MB"),
    ]
    table = pd.DataFrame(
        [
            (name, f"{x:.3g} {unit}", f"{aim} {unit}", f"{x / aim:.2f}")
            for name, x, aim, unit in rows
        ],
        columns=["Work", "Measured", "Target", "Ratio"],
    )
    page = f"""# Performance

`make benchmark` wrote this page, in one run on {cpu_count()} {platform.machine()} cores under
{platform.system()}, with Python {platform.python_version()}. Times are by the wall clock. Each
command starts with an empty numba cache, so its time includes compiling.

{table.to_markdown(index=False, disable_numparse=True)}
"""
    (ROOT / "book" / "performance.md").write_text(page, encoding="utf-8")
    print(page)


if __name__ == "__main__":
    main()
