"""Work out the table's rows for a range of runs, advancing their trials side by side."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from capslib.methods import Controller, Learner
from capslib.numerics.unrolling import leaves
from capslib.studies.loop import COST, FAILED_AT, KEY, STATE, STEP, advance, begin
from capslib.studies.trials import Trial, pursue
from capslib.tasks import Task

#: Steps between two looks at which trials have ended.
STRIDE = 2500

#: Called often. It raises if the study has been interrupted.
Checkpoint = Callable[[], None]


def control(
    method: Controller, task: Task, seed: int, runs: range, check: Checkpoint
) -> pd.DataFrame:
    """One trial for each run."""
    agent = method.agent(task)
    keys, starts = task.draw(seed, np.arange(runs.start, runs.stop), 0)
    rows = np.tile(leaves(begin(task, agent, 0.0, tuple(starts[0]))), (len(runs), 1))
    rows[:, KEY], rows[:, STATE : STATE + starts.shape[1]] = keys, starts
    going = np.ones(len(runs), dtype=bool)
    for first in range(0, task.steps + 1, STRIDE):
        check()
        rows[going] = advance(task, agent, rows[going], task.goals[first : first + STRIDE])
        if task.stops:
            going = rows[:, FAILED_AT] == np.inf
        if not going.any():
            break
    finite = np.isfinite(np.delete(rows, FAILED_AT, axis=1)).all(axis=1)
    begun = {f"start_{name}": starts[:, task.plant.states.index(name)] for name in task.start or {}}
    return pd.DataFrame(task.score(rows[:, COST], rows[:, FAILED_AT], finite) | begun, index=runs)


def learn(
    method: Learner,
    task: Task,
    seed: int,
    runs: range,
    check: Checkpoint,
    history: list[Trial] | None = None,
) -> pd.DataFrame:
    """Trials until each run succeeds or gives up. Long trials advance together."""
    pursuits = {run: pursue(method, task, seed, run, history) for run in runs}
    results: dict[int, dict[str, Any]] = {}
    waiting: dict[int, Any] = {}

    def resume(run: int, failed_at: float | None) -> None:
        try:
            long_trial = pursuits[run].send(failed_at)
            while long_trial is None:
                check()
                long_trial = next(pursuits[run])
            waiting[run] = long_trial
        except StopIteration as end:
            results[run] = end.value

    for run in runs:
        resume(run, None)
    while waiting:
        check()
        agents, rows = zip(*waiting.values(), strict=True)
        # A learner's goal stands still, so trials at different steps can share a batch.
        advanced = advance(task, agents[0], np.array(rows), task.goals[:STRIDE])
        for run, agent, row in zip(list(waiting), agents, advanced, strict=True):
            waiting[run] = agent, row
            if row[FAILED_AT] < np.inf or row[STEP] > task.steps:
                del waiting[run]
                resume(run, row[FAILED_AT])
    return pd.DataFrame([results[run] for run in runs], index=runs)
