"""Clocks, and the words for what they measure."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd


class Timed(NamedTuple):
    """How long some work took, and what it returned."""

    seconds: float
    result: Any


class Race(NamedTuple):
    """The seconds that capslib and a peer took for the same work."""

    work: str
    ours: float
    theirs: float


def once(work: Callable[..., Any], *args: Any, **options: Any) -> Timed:
    """Time one call by the wall clock."""
    start = time.perf_counter()
    result = work(*args, **options)
    return Timed(time.perf_counter() - start, result)


def median(calls: Sequence[Timed]) -> Timed:
    return Timed(statistics.median(call.seconds for call in calls), calls[0].result)


def timed(work: Callable[..., Any], *args: Any, **options: Any) -> Timed:
    """The median of five calls, or of as many as begin within three seconds."""
    calls = [once(work, *args, **options)]
    while len(calls) < 5 and sum(call.seconds for call in calls) < 3:
        calls.append(once(work, *args, **options))
    return median(calls)


def in_turn(*works: Callable[[], Any]) -> list[Timed]:
    """The median of each, in three rounds or more. Taking turns evens out a machine's drift."""
    rounds: list[list[Timed]] = []
    while len(rounds) < 3 or sum(call.seconds for calls in rounds for call in calls) < 10:
        rounds.append([once(work) for work in works])
    return [median(calls) for calls in zip(*rounds, strict=True)]


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def span(seconds: float) -> str:
    """A time, in a unit that suits it."""
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def table(rows: list[dict[str, str]]) -> str:
    """Rows of text as a Markdown table."""
    return pd.DataFrame(rows).fillna("").to_markdown(index=False, disable_numparse=True)
