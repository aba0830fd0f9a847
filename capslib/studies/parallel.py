"""Spread the runs of one or more studies over threads, or over a joblib back end."""

import math
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from threading import Event, RLock
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from tqdm import tqdm

from capslib.methods import Method
from capslib.numerics.pickling import pack, unpack
from capslib.numerics.threads import enlist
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


def _parts(cell: Cell, runs: int, later: int, workers: int) -> Iterator[range]:
    """Split a cell's runs into whole vectors, given how many runs of other cells will follow."""
    way, first = batches.way(cell[0], type(cell[1])), 0
    while first < runs:
        if way == "learn":  # runs differ in length, so parts shrink toward the end
            vector, share = LANES // 2, min(64, (runs - first + later) / (3 * workers))
        elif way == "solve" and not getattr(cell[0], "exact", False):
            vector, share = 1, 1
        else:  # each worker gets as many parts, of up to 2,048 runs
            each = (runs + later) / workers
            vector, share = LANES, each / math.ceil(each / 2048)
        size = vector * math.ceil(share / vector)
        yield range(first, min(first + size, runs))
        first += size


def _work(index: int, cell: Cell | bytes, seed: int, runs: range) -> tuple[int, pd.DataFrame]:
    method, task = unpack(cell) if isinstance(cell, bytes) else cell
    return index, batches.driver(method, task)(method, task, seed, runs)


def _in_threads(jobs: Iterator[Any], workers: int) -> Generator[Any]:
    """Even one worker gets a thread, since compiled code in the main one would hold up Ctrl-C."""
    stopped, pending = Event(), set[Any]()
    pool = ThreadPoolExecutor(workers, initializer=enlist, initargs=(stopped, RLock()))
    try:
        while True:  # a few jobs ahead, since there may be millions
            pending |= {pool.submit(_work, *j) for j in islice(jobs, 4 * workers - len(pending))}
            if not pending:
                return
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            yield from (job.result() for job in done)
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _with_joblib(jobs: Iterator[Any], workers: int) -> Any:
    streams = get_active_backend()[0].supports_return_generator
    pool = Parallel(workers, batch_size=1, return_as="generator_unordered" if streams else "list")
    yield from pool(delayed(_work)(*job) for job in jobs)


def spread(
    cells: list[Cell], runs: int, seed: int, workers: int | None
) -> tuple[dict[int, pd.DataFrame], bool]:
    """Each cell's table by its index, and whether they are whole. After Ctrl-C they are not."""
    backend, _ = get_active_backend(prefer="threads")
    count = workers or backend.effective_n_jobs(get_active_backend()[1] or -1)
    # joblib looks for results only every 10 ms, which is longer than a small study takes.
    here = isinstance(backend, ThreadingBackend)
    run_all, sent = (_in_threads, cells) if here else (_with_joblib, pack(cells))
    jobs = (
        (index, sent[index], seed, part)
        for index, cell in enumerate(cells)
        for part in _parts(cell, runs, runs * (len(cells) - 1 - index), count)
    )
    parts: dict[int, list[pd.DataFrame]] = {}
    whole = True
    bar = tqdm(total=runs * len(cells), unit="run", delay=1, leave=False, disable=None)
    try:
        with bar, closing(run_all(jobs, count)) as results:
            for index, table in results:
                parts.setdefault(index, []).append(table)
                bar.update(len(table))
    except KeyboardInterrupt:
        whole = False
    tables = {i: pd.concat(parts.pop(i)).sort_index().rename_axis("run") for i in sorted(parts)}
    return tables, whole
