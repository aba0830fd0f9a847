"""Spread the runs of one or more studies over workers, with joblib."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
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


def _part_size(cell: Cell, runs: int, workers: int) -> int:
    """Several parts a worker even out the load, and whole vectors of runs waste no lanes."""
    driver = batches.driver(*cell)
    vector, most = {batches.plan: (1, 1), batches.learn: (LANES // 2, 8)}.get(driver, (LANES, 128))
    share = runs / (workers if driver is batches.control else 4 * workers)
    return vector * max(1, min(most, int(-(-share // vector))))


def _work(
    index: int, cell: Cell, seed: int, runs: range, check: _Switch
) -> tuple[int, pd.DataFrame]:
    return index, batches.driver(*cell)(*cell, seed, runs, check)


def spread(
    cells: Sequence[Cell], runs: int, seed: int, workers: int | None
) -> tuple[dict[int, pd.DataFrame], bool]:
    """Each cell's table by its index, and whether they are whole. After Ctrl-C they are not."""
    count, switch = workers or effective_n_jobs(-1), _Switch()
    jobs = (
        delayed(_work)(index, cell, seed, range(first, min(first + size, runs)), switch)
        for index, cell in enumerate(cells)
        for size in [_part_size(cell, runs * len(cells), count)]
        for first in range(0, runs, size)
    )
    # Even one worker gets a thread, since compiled code in the main one would hold up Ctrl-C.
    pool = Parallel(
        n_jobs=max(2, count),
        pre_dispatch=1 if count == 1 else 2 * count,
        batch_size=1,
        prefer="threads",
        return_as="generator_unordered",
    )
    parts: dict[int, list[pd.DataFrame]] = {}
    whole = True
    try:
        with tqdm(total=runs * len(cells), unit="run", delay=1, leave=False, disable=None) as bar:
            for index, table in pool(jobs):
                parts.setdefault(index, []).append(table)
                bar.update(len(table))
    except KeyboardInterrupt:
        whole = False
    finally:
        switch.off = True
    return {
        i: pd.concat(parts.pop(i)).sort_index().rename_axis("run") for i in sorted(parts)
    }, whole
