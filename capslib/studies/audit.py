"""Check that a trial is what the reader's code says, at a sample of the states that it visited."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from capslib.methods import Agent, Sense
from capslib.numerics.reaching import reaches_a_reader
from capslib.numerics.vectors import Array, Vector, lone
from capslib.plants.functions import RUNAWAY
from capslib.studies.plain import Session
from capslib.studies.playing import record
from capslib.tasks import Task

#: How much of a trial is looked at, for the plant and for the method.
PLANT_STEPS, METHOD_STEPS = 100_000, 64


def _compare(whose: str, ran: Sequence[float], plain: Sequence[float], at: Any) -> None:
    if ran == plain:
        return
    slack = 1e-12 * np.abs(plain).max()
    if np.isfinite(plain).all() and not np.allclose(ran, plain, rtol=1e-6, atol=slack):
        raise ValueError(
            f"at the state {at}, {whose} gives {tuple(ran)} in the run and {tuple(plain)} in "
            "plain Python. It must not depend on chance (a method may hold a NumPy Generator) or "
            "on earlier runs, and compiled whole numbers stay whole: 2**-1 is 0, so write 2.0"
        )


def _telling_steps(truth: Array) -> list[int]:
    """Where each column is least, is greatest and changes most, and a few steps besides."""
    changes = np.abs(np.diff(truth, axis=0, append=truth[-1:]))
    extremes = truth.argmin(axis=0), truth.argmax(axis=0), changes.argmax(axis=0)
    return sorted({*np.ravel(extremes).tolist(), *range(0, len(truth), len(truth) // 5 + 1)})


def _audit_functions(task: Task, truth: Array) -> None:
    n = len(task.plant.states)
    peaks = np.maximum(np.abs(truth).max(axis=0), 0.01 * task.simulator.sizes)[:n]
    for step in _telling_steps(truth):
        simulator, row = task.phase_at(step)[0], tuple(truth[step].tolist())
        plant, state, u = simulator.plant, row[:n], lone(row[n:])
        for code in filter(None, (plant.code, task.cost_code)):
            _compare(code.role, code.as_run(state, u), code.evaluate(state, u), state)
        if plant.discrete or not plant.code or len(truth) < 10:  # few steps show no sizes
            continue
        take, half = simulator.compiled, (plant.constants, task.dt / 2)
        whole, halves = take(state, u, simulator.constants), take(take(state, u, half), u, half)
        if not any(abs(a - b) > 0.05 * c for a, b, c in zip(whole, halves, peaks, strict=True)):
            continue
        # A plant that runs away leaves nothing to agree on, and Euler is rough on any plant.
        if simulator.integrator.adapts:
            at_fault = simulator.stays_bounded(state, u)
        else:
            at_fault = simulator.speed_at(np.array([state])) * task.dt > (task.substeps or 1)
        if at_fault:
            evidence = f"from {state}, a step reaches {whole} and two halves {halves}"
            raise simulator.too_coarse(evidence)


def _audit_agent(task: Task, agent: Agent, key: float, table: Array) -> None:
    n, m = len(task.plant.states), len(task.plant.inputs)
    session = Session(agent._replace(settings=deepcopy(agent.settings)), m, key)
    for step, row in enumerate(table[:METHOD_STEPS].tolist()):
        state, goal = tuple(row[:n]), tuple(task.goals[step].tolist())
        try:
            values = session.act(Sense(state, goal, float(step), key, row[-1]))
        except ArithmeticError:  # compiled code has inf here, and the run says that it diverged
            return
        plain = (*map(task.drive, values[:m], task.max_inputs, strict=True), *values[m:])
        _compare("the method", row[n:-1], plain, state)


def audit(task: Task, agent: Agent, key: float, start: Vector, steps: int) -> None:
    """Replay a trial. Compare compiled code with plain Python, and one step with two halves.

    The library's own code has tests, and needs no audit.
    """
    functions = task.cost_code or any(phase.plant.code for phase in task.phases.values())
    if not (functions or reaches_a_reader(agent.act)):
        return
    steps = min(steps, PLANT_STEPS if functions else METHOD_STEPS)
    table, truth, *_ = record(task, agent, key, start, steps)
    truth = np.asfortranarray(truth)  # long, narrow tables are far quicker to scan by column
    bounded = (np.abs(truth) < RUNAWAY * np.maximum(1, np.abs(truth[0]).max())).all(axis=1)
    count = len(truth) if bounded.all() else bounded.argmin()
    with np.errstate(all="ignore"):
        if count and functions:
            _audit_functions(task, truth[:count])
        if reaches_a_reader(agent.act):
            _audit_agent(task, agent, key, table[:count])
