"""capslib against JAX tuned by hand, on the same work."""

from collections.abc import Iterator
from typing import Any

import jax_tuned
import pandas as pd
from checks import SHORT_CAPS, SHORT_TRIAL, same_distribution, same_runs
from problems import LIU_DT, STEPS, caps_starts, caps_task, draws
from timing import Race, in_turn

import capslib as cl


def race(name: str, method: Any, runs: int) -> Race:
    """Both sides first do short trials, which compiles them and checks that they agree."""
    if caps := isinstance(method, cl.CAPS):
        inputs, short, full = caps_starts(runs), SHORT_CAPS, caps_task().steps
        study = jax_tuned.compile_caps(method.controller, runs)
    else:
        inputs = [draws(run, isinstance(method, cl.ADHDP)) for run in range(runs)]
        study, short, full = jax_tuned.compile_learner(inputs[0]), SHORT_TRIAL, STEPS

    tasks = {n: caps_task(n) if caps else cl.Balance(duration=LIU_DT * n) for n in (short, full)}

    def ours(steps: int) -> pd.DataFrame:
        return cl.study(method, tasks[steps], runs=runs).to_pandas()

    def theirs(steps: int) -> pd.DataFrame:
        return pd.DataFrame(study(inputs, steps))

    same_runs(name, theirs(short), ours(short))
    cl.study(method, tasks[full], runs=16)  # compiles the long trials
    mine, other = in_turn(lambda: ours(full), lambda: theirs(full))
    same_distribution(name, other.result, mine.result)
    return Race(f"{name}, {runs:,} runs", mine.seconds, other.seconds)


def against_jax(quick: bool) -> Iterator[Race]:
    caps, learners = ((16,), 4) if quick else ((100, 1000, 10_000), 1000)
    for kind in ("linear", "fuzzy"):
        yield from (race(f"CAPS, {kind}", cl.CAPS(kind), runs) for runs in caps)
    yield race("Random search", cl.RandomSearch(), learners)
    yield race("ADHDP", cl.ADHDP(), learners)
