"""Spread the runs of one or more studies over threads, or over a joblib back end."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from threading import RLock
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from tqdm import tqdm

from capslib.methods import Method
from capslib.numerics.vectors import LANES
from capslib.studies import batches
from capslib.tasks import Task

Cell = tuple[Method, Task]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a `study` or a `sweep`. ``partial`` is the result for the finished runs.

    It is None if there were none. Quick runs finish first, so it is not a fair sample.
    """

    def __init__(self, partial: Any) -> None:
        super().__init__(
            "the finished runs are in this exception's partial: sys.last_value.partial"
        )
        self.partial = partial


class _Switch:
    """Tells threads to stop. A worker in another process has a copy, and is stopped by its pool."""

    off = False

    def __call__(self) -> None:
        if self.off:
            raise CancelledError


def _parts(cell: Cell, runs: int, later: int, workers: int) -> Iterator[range]:
    """Split a cell's runs into whole vectors, given how many runs of other cells will follow.

    Learners' runs differ in length, so their parts shrink toward the end, to even out the load.
    """
    driver, first = batches.driver(*cell), 0
    while first < runs:
        if driver is batches.learn:
            vector, most, share = LANES // 2, 8, (runs - first + later) / (3 * workers)
        elif driver is batches.plan and getattr(cell[0], "random", False):
            vector, most, share = 1, 1, 1
        else:
            vector, most, share = LANES, 128, (runs + later) / workers
        size = vector * min(most, math.ceil(share / vector))
        yield range(first, min(first + size, runs))
        first += size


def _work(
    index: int, cell: Cell, seed: int, runs: range, check: _Switch
) -> tuple[int, pd.DataFrame]:
    return index, batches.driver(*cell)(*cell, seed, runs, check)


def _in_threads(jobs: Iterable[Any], workers: int) -> Iterator[Any]:
    """Even one worker gets a thread, since compiled code in the main one would hold up Ctrl-C."""
    pool = ThreadPoolExecutor(workers, "capslib", setattr, (batches.THREAD, "turn", RLock()))
    try:
        for job in as_completed(pool.submit(_work, *job) for job in jobs):
            yield job.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _with_joblib(jobs: Iterable[Any], workers: int) -> Any:
    pool = Parallel(n_jobs=workers, batch_size=1, return_as="generator_unordered")
    return pool(delayed(_work)(*job) for job in jobs)


def spread(
    cells: Sequence[Cell], runs: int, seed: int, workers: int | None
) -> tuple[dict[int, pd.DataFrame], bool]:
    """Each cell's table by its index, and whether they are whole. After Ctrl-C they are not."""
    backend, _ = get_active_backend(prefer="threads")
    count, switch = workers or backend.effective_n_jobs(-1), _Switch()
    jobs = (
        (index, cell, seed, part, switch)
        for index, cell in enumerate(cells)
        for part in _parts(cell, runs, runs * (len(cells) - 1 - index), count)
    )
    # joblib looks for results only every 10 ms, which is longer than a small study takes.
    run_all = _in_threads if isinstance(backend, ThreadingBackend) else _with_joblib
    parts: dict[int, list[pd.DataFrame]] = {}
    whole = True
    try:
        with tqdm(total=runs * len(cells), unit="run", delay=1, leave=False, disable=None) as bar:
            for index, table in run_all(jobs, count):
                parts.setdefault(index, []).append(table)
                bar.update(len(table))
    except KeyboardInterrupt:
        whole = False
    finally:
        switch.off = True
    return {
        i: pd.concat(parts.pop(i)).sort_index().rename_axis("run") for i in sorted(parts)
    }, whole
