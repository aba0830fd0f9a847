"""The closed loop: one step of it, a driver that records one run, and one that advances many."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from capslib.methods import Agent, Sense
from capslib.numerics.compiling import equation, kernel
from capslib.numerics.unrolling import leaves, load, store
from capslib.numerics.vectors import LANES, Array, Vector, subtract
from capslib.plants.integrators import INTEGRATORS
from capslib.tasks import Rules, Task, failed


class Loop(NamedTuple):
    """Everything about a trial under way. Flattened, it is one row of a batch."""

    step: float
    cost: float
    failed_at: float  # inf until it fails
    key: float
    state: Vector
    memory: Any


STEP, COST, FAILED_AT, KEY, STATE = range(5)  # columns of such a row


def begin(agent: Agent, key: float, start: Vector) -> Loop:
    """A trial before its first step."""
    return Loop(0.0, 0.0, math.inf, key, start, agent.memory)


class Drivers(NamedTuple):
    """The two compiled loops for one kind of plant, task and agent."""

    record: Callable[..., int]
    advance: Callable[..., None]


@cache
def _build(dynamics: Any, integrate: Any, drive: Any, cost: Any, act: Any) -> Drivers:
    @equation
    def step(now: Loop, goal: Vector, rules: Rules, settings: Any) -> tuple[Loop, Vector]:
        """Act, score the present state, and move on. Also return the table's row."""
        memory, wanted, shown = act(now.memory, Sense(now.state, goal, now.step, now.key), settings)
        u = drive(wanted, rules.max_input)
        spent = now.cost + cost(subtract(now.state, goal), u, now.step, rules)
        failed_at = min(now.failed_at, now.step if failed(now.state, rules.bounds) else math.inf)
        state = integrate(dynamics, now.state, u, rules.params, rules.dt)
        return Loop(now.step + 1, spent, failed_at, now.key, state, memory), now.state + (
            u,
        ) + shown

    def record(
        now: Loop, goals: Array, rules: Rules, settings: Any, table: Array, end: Array
    ) -> int:
        count = 0
        while count < len(table) and not (rules.stops and now.failed_at < math.inf):
            now, row = step(now, load(now.state, goals, count * len(now.state), 1), rules, settings)
            store(row, table, count * len(row), 1)
            count += 1
        store(now, end, 0, 1)
        return count

    def advance(
        like: Loop, goals: Array, rules: Rules, settings: Any, block: Array, n: int
    ) -> None:
        for index in range(len(block)):
            lanes = block[index]
            for t in range(len(goals)):
                goal = load(like.state, goals, t * len(like.state), 1)
                for lane in range(n):  # the compiler turns this loop into vector instructions
                    now, _ = step(load(like, lanes, lane, LANES), goal, rules, settings)
                    store(now, lanes, lane, LANES)

    return Drivers(kernel(record), kernel(advance))


def drivers(task: Task, agent: Agent) -> Drivers:
    """The compiled loops for this pair. Numbers are arguments, so new ones compile nothing."""
    integrate = INTEGRATORS[task.integrator]
    return _build(task.plant.dynamics, integrate, task.drive, task.cost, agent.act)


def record(task: Task, agent: Agent, start: Loop, steps: int) -> tuple[Array, Array]:
    """Run one trial for at most so many steps. Return its table, and its end as a flat row."""
    table = np.empty((steps + 1, len(start.state) + 1 + len(agent.shown)))
    end = np.empty(len(leaves(start)))
    count = drivers(task, agent).record(start, task.goals, task.rules, agent.settings, table, end)
    return table[:count], end


def advance(task: Task, agent: Agent, rows: Array, goals: Array) -> Array:
    """Take a step for each goal in all these trials at once, and record nothing."""
    like = begin(agent, 0.0, (0.0,) * goals.shape[1])
    count, size = rows.shape
    block = np.resize(rows, (-(-count // LANES), LANES, size)).transpose(0, 2, 1).copy()
    width = 1 if count == 1 else LANES // 2 if count <= LANES // 2 else LANES
    drivers(task, agent).advance(like, goals, task.rules, agent.settings, block, width)
    return block.transpose(0, 2, 1).reshape(-1, size)[:count]
