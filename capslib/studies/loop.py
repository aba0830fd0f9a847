"""The closed loop: one step of it, a driver that records one run, and one that advances many."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from capslib.disturbances import delayed, noisy, quiet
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
    queue: Vector  # inputs on their way to the plant
    memory: Any


STEP, COST, FAILED_AT, KEY, STATE = range(5)  # columns of such a row


def begin(task: Task, agent: Agent, key: float, start: Vector) -> Loop:
    """A trial before its first step."""
    return Loop(0.0, 0.0, math.inf, key, start, (0.0,) * task.delay, agent.memory)


class Drivers(NamedTuple):
    """The two compiled loops for one kind of plant, task and agent."""

    record: Callable[..., int]
    advance: Callable[..., None]


@cache
def _build(dynamics: Any, integrate: Any, disturb: Any, drive: Any, cost: Any, act: Any) -> Drivers:
    @equation
    def step(now: Loop, goal: Vector, rules: Rules, settings: Any) -> tuple[Loop, Vector]:
        """Sense, act, score the present state, and move on. Also return the row to record."""
        seen, stray = disturb(now.state, now.key, now.step, rules.noise)
        memory, wanted, shown = act(now.memory, Sense(seen, goal, now.step, now.key), settings)
        u = drive(wanted, rules.max_input)
        late, queue = delayed(now.queue, u)

        spent = now.cost + cost(subtract(now.state, goal), u, now.step, rules)
        failure = failed(now.state, rules.bounds)
        failed_at = min(now.failed_at, now.step if failure else math.inf)

        state = integrate(dynamics, now.state, late + stray, rules.params, rules.dt)
        told = seen + (u,) + shown + (1.0 if failure else 0.0,)
        after = Loop(now.step + 1, spent, failed_at, now.key, state, queue, memory)
        return after, told + now.state + (late + stray,)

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
    disturb = noisy if task.sensor_noise or task.force_noise else quiet
    return _build(task.plant.dynamics, integrate, disturb, task.drive, task.cost, agent.act)


class Recording(NamedTuple):
    """One trial, with a row a step in both tables."""

    table: Array  # what the method was told: see `capslib.methods.Experience`
    truth: Array  # the true state, and the input that reached the plant
    end: Array  # the final `Loop`, flattened


def record(task: Task, agent: Agent, start: Loop, steps: int) -> Recording:
    """Run one trial for at most so many steps."""
    told = len(start.state) + len(agent.shown) + 2
    table = np.empty((steps + 1, told + len(start.state) + 1))
    end = np.empty(len(leaves(start)))
    count = drivers(task, agent).record(start, task.goals, task.rules, agent.settings, table, end)
    return Recording(table[:count, :told].copy(), table[:count, told:], end)


def advance(task: Task, agent: Agent, rows: Array, goals: Array) -> Array:
    """Take a step for each goal in all these trials at once, and record nothing."""
    like = begin(task, agent, 0.0, (0.0,) * goals.shape[1])
    count, size = rows.shape
    block = np.resize(rows, (-(-count // LANES), LANES, size)).transpose(0, 2, 1).copy()
    width = 1 if count == 1 else LANES // 2 if count <= LANES // 2 else LANES
    drivers(task, agent).advance(like, goals, task.rules, agent.settings, block, width)
    return block.transpose(0, 2, 1).reshape(-1, size)[:count]
