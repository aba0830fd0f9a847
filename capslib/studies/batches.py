"""Work out the table's rows for a range of runs, advancing their trials side by side."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from capslib.methods import Agent, Controller, Learner, Method, Planner
from capslib.numerics.snapshots import snapshot
from capslib.numerics.unrolling import leaves
from capslib.numerics.vectors import Array, Vector
from capslib.studies.loop import COST, FAILED_AT, KEY, STATE, STEP, advance, begin, record
from capslib.studies.trials import Trial, generator, pursue
from capslib.tasks import Regulate, Task
from capslib.tasks.base import Totals

#: Steps between two looks at which trials have ended.
STRIDE = 2500

#: Called often. It raises if the study has been interrupted.
Checkpoint = Callable[[], None]

#: For each run, a list to be given its `Solution` and each `Trial`.
History = Mapping[int, list[Any]] | None

_TURN = threading.Lock()


def _turn(method: Method) -> Any:
    """Threads that both run Python swap its lock at each small call, and are slower than one."""
    return _TURN if method.takes_turns else nullcontext()


def _play(
    task: Task, agent: Agent, seed: int, runs: range, check: Checkpoint, history: History
) -> pd.DataFrame:
    """One trial of this agent for each run."""
    agent = agent._replace(act=snapshot(agent.act))
    keys, starts = task.draw(seed, np.arange(runs.start, runs.stop), 0)
    states = slice(STATE, STATE + starts.shape[1])

    def alone(i: int) -> Vector:
        check()
        start = begin(task, agent, keys[i].item(), tuple(starts[i].tolist()))
        return record(task, agent, start, task.steps, keep=False).end

    if len(runs) == 1 or agent.scratch is not None:
        rows = np.array([alone(i) for i in range(len(runs))])
    else:
        rows = np.tile(leaves(begin(task, agent, 0.0, tuple(starts[0]))), (len(runs), 1))
        rows[:, KEY], rows[:, states] = keys, starts
        for first in range(0, task.steps + 1, STRIDE):
            check()
            going = (rows[:, FAILED_AT] == np.inf) | (not task.stops)
            if going.any():
                rows[going] = advance(task, agent, rows[going], task.goals[first : first + STRIDE])
        for i in np.flatnonzero(~np.isfinite(rows[:, states]).all(axis=1))[:3]:
            alone(i)  # which finds out whether the plant's function is at fault

    for i, run in enumerate(runs if history else ()):
        steps = int(min(rows[i, FAILED_AT], task.steps)) if task.stops else task.steps
        trial = Trial(task, agent, keys[i].item(), tuple(starts[i].tolist()), steps)
        (history or {})[run].append(trial)
    finite = np.isfinite(np.delete(rows, FAILED_AT, axis=1)).all(axis=1)
    score = task.score(Totals(rows[:, COST], rows[:, FAILED_AT], finite, starts, rows[:, states]))
    begun = {
        f"start_{name}": (starts * task.plant.signals[name]).sum(axis=1) for name in task.start
    }
    return pd.DataFrame(score | begun, index=runs)


def control(
    method: Controller,
    task: Task,
    seed: int,
    runs: range,
    check: Checkpoint,
    history: History = None,
) -> pd.DataFrame:
    """One trial for each run."""
    return _play(task, method.agent(task), seed, runs, check, history)


def _solve_and_play(
    method: Planner, task: Task, seed: int, runs: range, check: Checkpoint, history: History
) -> pd.DataFrame:
    with _turn(method):
        solution = method.solve(task, generator(seed, runs[0]), check)
    converged = solution.status == "converged"
    row = {"converged": converged, "status": solution.status, "sweeps": len(solution.history)}
    for run in runs if history else ():
        (history or {})[run].append(solution)
    tried = {"cost": np.inf, "on_goal": False, "diverged": solution.status == "diverged"}
    if converged:
        tried = dict(_play(task, solution.agent, seed, runs, check, history))
    gains = zip(task.plant.states, solution.gain, strict=True)
    gain = {f"gain_{name}": k if converged else np.nan for name, k in gains}
    return pd.DataFrame(row | tried | gain, index=runs)


def plan(
    method: Planner, task: Task, seed: int, runs: range, check: Checkpoint, history: History = None
) -> pd.DataFrame:
    """For each run, learn a policy, and try it if it has converged."""
    groups = [range(run, run + 1) for run in runs] if method.random else [runs]
    return pd.concat(_solve_and_play(method, task, seed, g, check, history) for g in groups)


def learn(
    method: Learner,
    task: Task,
    seed: int,
    runs: range,
    check: Checkpoint,
    history: History = None,
) -> pd.DataFrame:
    """Trials until each run succeeds or gives up. Long trials advance together."""
    pursuits = {
        run: pursue(method, task, seed, run, history[run] if history else None) for run in runs
    }
    results: dict[int, dict[str, Any]] = {}
    waiting: dict[int, Any] = {}

    def resume(run: int, end: Array | None) -> None:
        try:
            long_trial = pursuits[run].send(end)
            while long_trial is None:
                check()
                long_trial = next(pursuits[run])
            waiting[run] = long_trial
        except StopIteration as stop:
            results[run] = stop.value

    with _turn(method):
        for run in runs:
            resume(run, None)
    while waiting:
        agents, ends = zip(*waiting.values(), strict=True)
        rows, ended = np.array(ends), np.zeros(len(ends), bool)
        while not ended.any():
            check()
            # A learner's goal stands still, so trials at different steps can share a batch.
            rows = advance(task, agents[0], rows, task.goals[:STRIDE])
            ended = (rows[:, FAILED_AT] < np.inf) | (rows[:, STEP] > task.steps)
        for run, agent, row, over in zip(list(waiting), agents, rows, ended, strict=True):
            waiting[run] = agent, row
            if over:
                del waiting[run]
                resume(run, row)
    return pd.DataFrame([results[run] for run in runs], index=runs)


def driver(method: Method, task: Task) -> Callable[..., pd.DataFrame]:
    """Which of the three suits this method on this task."""
    if isinstance(method, Planner) and isinstance(task, Regulate):
        return plan
    return learn if isinstance(method, Learner) else control
