"""`simulate` and `study`."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Annotated, Any

import pandas as pd
from joblib import cpu_count
from tqdm import tqdm

import capslib
from capslib.methods import Method
from capslib.numerics.vectors import LANES
from capslib.settings import Within, checked
from capslib.studies import batches
from capslib.studies.results import Run, Study, replay
from capslib.tasks import Task

MAX_RUNS = 10_000_000
Seed = Annotated[int, Within(0, 2**63 - 1)]


def simulate(method: Method, task: Task, *, seed: int = 0) -> Run:
    """Run a method on a task once. It is run 0 of the `study` with the same seed.

    Parameters
    ----------
    method
        Such as ``CAPS()`` or ``ADHDP()``, or a learned ``run.policy``.
    task
        Such as ``SetPoint()`` or ``Balance()``.
    seed
        Fixes every random draw.
    """
    task = _check_pair(method, task)
    return replay(method, task, checked("seed", seed, Seed), 0)


def study(
    method: Method,
    task: Task,
    *,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
) -> Study:
    """Run a method on a task many times. Long work shows a progress bar on a terminal.

    Parameters
    ----------
    method, task
        As for `simulate`.
    runs
        How many runs, up to ten million.
    seed
        A run's result depends on this and on the run's index, and on nothing else.
    workers
        Threads to use. The default is one for each core.
    """
    task = _check_pair(method, task)
    runs = checked("runs", runs, Annotated[int, Within(1, MAX_RUNS)])
    seed = checked("seed", seed, Seed)
    workers = checked("workers", workers, Annotated[int, Within(1, 1024)] | None) or cpu_count()
    work = batches.driver(method, task)
    interrupted = threading.Event()

    def check() -> None:
        if interrupted.is_set():
            raise CancelledError

    # Several parts a worker even out the load, and whole vectors of runs waste no lanes.
    vector, most = 1 if work is batches.plan else LANES // 2, 256 if work is batches.control else 8
    size = vector * max(1, min(most, runs // (4 * workers * vector)))
    parts = (range(first, min(first + size, runs)) for first in range(0, runs, size))
    tables = []
    bar = tqdm(total=runs, unit="run", delay=1, leave=False, disable=None)
    with ThreadPoolExecutor(workers) as pool, bar:
        try:
            for table in pool.map(lambda part: work(method, task, seed, part, check), parts):
                tables.append(table)
                bar.update(len(table))
        finally:
            interrupted.set()
    return Study(method, task, seed, pd.concat(tables).rename_axis("run"))


def _check_pair(method: Any, task: Task) -> Task:
    for name, value, kind, example in (
        ("method", method, Method, "CAPS()"),
        ("task", task, Task, "SetPoint()"),
    ):
        if isinstance(value, type):
            raise TypeError(f"{name} is the class {value.__name__}; write {value.__name__}()")
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {name}, such as {example}, not {value!r}")
    if not isinstance(task, method.tasks):
        can = " or ".join(kind.__name__ for kind in method.tasks)
        public = {name: getattr(capslib, name) for name in capslib.__all__ if name != "Policy"}
        able = [k for k, kind in public.items() if isinstance(task, getattr(kind, "tasks", ()))]
        raise ValueError(
            f"{type(method).__name__} cannot do {type(task).__name__}; it can do {can}. "
            f"For {type(task).__name__}, use {', '.join(able)}"
        )
    current: Task = task.current()
    _ = current.rules, current.integrate  # a plant then compiles once, and not in each thread
    return current
