"""Time capslib's studies, each once however many tables show it."""

from typing import Any

from timing import Timed, once, timed

import capslib as cl

_measured: dict[str, Timed] = {}


def warm_up(method: Any, task: cl.Task) -> float:
    """The seconds for a first small study, which compiles the loop for one run and for many."""
    return once(lambda: [cl.study(method, task, runs=n, workers=1) for n in (1, 2)]).seconds


def measure(method: Any, task: cl.Task, runs: int, workers: int | None = None) -> Timed:
    """The time and the table of a study. It must have been compiled by `warm_up`."""
    key = repr((method, task, runs, workers))
    if key not in _measured:
        _measured[key] = timed(
            lambda: cl.study(method, task, runs=runs, workers=workers).to_pandas()
        )
    return _measured[key]
