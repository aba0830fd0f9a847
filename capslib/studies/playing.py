"""Play trials on the compiled loop, in strides that follow the plant's changes."""

import math
import warnings
from copy import deepcopy
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from capslib.methods import Acting, Agent
from capslib.numerics.compiling import FINAL
from capslib.numerics.snapshots import snapshot
from capslib.numerics.threads import Pace
from capslib.numerics.unrolling import leaves, shaped
from capslib.numerics.vectors import LANES, Array, Vector, lone
from capslib.studies.loop import FAILED_AT, STATE, STEP, begin, drivers
from capslib.studies.plain import UNCOMPILED, Session, call_function, private_copy, stand_in
from capslib.tasks import Task

_flat: dict[tuple[Any, type], bool] = {}
_tried, _trying = set[Any](), RLock()


def side_by_side(agent: Agent) -> bool:
    """Whether the agent is compiled and its memory is only numbers, so that it can be batched."""
    if (kind := (agent.act, type(agent.memory))) not in _flat:
        _flat[kind] = all(isinstance(leaf, int | float) for leaf in leaves(agent.memory))
    return _flat[kind] and agent.act not in UNCOMPILED


def _copied(memory: Any) -> Any:
    """A deep copy, several times quicker than the general one for a tuple of arrays and numbers."""
    if type(memory) is tuple:
        return tuple(map(_copied, memory))
    return memory.copy() if isinstance(memory, np.ndarray) else deepcopy(memory)


def _try_compiling(task: Task, agent: Agent) -> None:
    with _trying:
        try:
            if agent.act not in _tried:
                record(task, agent, 0.0, (0.0,) * len(task.plant.states), -1)
        except NumbaError, UnsupportedBytecodeError:
            UNCOMPILED.add(agent.act)
            notice = "numba cannot compile the method's act, so it runs uncompiled, more slowly"
            warnings.warn(notice, stacklevel=1)
        _tried.add(agent.act)


def ready(task: Task, acting: Acting) -> Agent:
    """What a method handed over, as an agent that no later change of the method's can reach."""
    if not isinstance(acting, Agent):
        if not callable(acting):
            raise TypeError(f"a method must give a function or an Agent, not {acting!r}")
        return Agent(call_function, private_copy(acting, 0), True, False)
    if acting.act not in FINAL:
        own = {"settings": deepcopy(acting.settings), "frozen": deepcopy(acting.frozen)}
        _try_compiling(task, acting := acting._replace(act=snapshot(acting.act), **own))
    return acting if side_by_side(acting) else acting._replace(memory=_copied(acting.memory))


class Recording(NamedTuple):
    """One trial, with a row a step in both tables."""

    table: Array  # what the method was told: see `capslib.methods.Experience`
    truth: Array  # the true state, and the inputs that reached the plant
    end: Vector  # the final row, as in a batch
    arrays: Any  # the final memory, if it is not in that row


def record(
    task: Task, agent: Agent, key: float, start: Vector, steps: int, keep: bool = True
) -> Recording:
    """Run one trial for at most so many steps. The tables are empty unless they are to be kept."""
    n, m = len(start), len(task.max_inputs)
    if agent.act in UNCOMPILED:
        with stand_in(session := Session(agent, m, key)) as bridge:
            table, truth, end, _ = record(task, bridge, key, start, steps, keep)
        return Recording(table, truth, end[:-1], session.memory)

    rows, flat = steps + 1 if keep else 0, side_by_side(agent)
    table, truth = np.empty((rows, n + m + len(agent.shown) + 1)), np.empty((rows, n + m))
    now, memory = begin(task, key, start), agent.memory if flat else _copied(agent.memory)
    pace, count = Pace(1), 0
    while True:
        simulator, until = task.phase_at(count)
        run = drivers(task, simulator, agent.act, flat).record
        given = task.rules, simulator.constants, agent.settings, (table[count:], truth[count:])
        goals = task.goals[count : min(until, steps + 1)]
        taken, end, left = pace.stride(run, (now, memory), goals, *given)
        count += taken
        if count > steps or (task.stops and end[FAILED_AT] < math.inf):
            break
        now, memory = shaped(now, iter(end)), shaped(memory, iter(left)) if flat else left

    table, truth = table[:count], truth[:count]
    if not math.isfinite(sum(end[STATE : STATE + n])):
        if not keep:
            return record(task, agent, key, start, steps)
        last = int(np.isfinite(truth[:, :n]).all(axis=1).sum()) - 1
        row = tuple(truth[last].tolist())
        task.phase_at(last)[0].explain_overflow(row[:n], lone(row[n:]))
    return Recording(table, truth, end + left, None) if flat else Recording(table, truth, end, left)


def advance(task: Task, agent: Agent, rows: Array, goals: Array, pace: Pace) -> Array:
    """Take a stride toward these goals in all trials at once. All must have the same plant."""
    like = begin(task, 0.0, (0.0,) * goals.shape[1]), agent.memory
    (count, size), step = rows.shape, int(rows[:, STEP].max())
    block = np.resize(rows, (-(-count // LANES), LANES, size)).transpose(0, 2, 1).copy()
    width = 1 if count == 1 else LANES // 2 if count <= LANES // 2 else LANES
    simulator, until = task.phase_at(step)
    run = drivers(task, simulator, agent.act, True).advance
    given = task.rules, simulator.constants, agent.settings, block, width
    pace.stride(run, like, goals[: until - step], *given)
    return block.transpose(0, 2, 1).reshape(-1, size)[:count]
