"""What stands between a policy's formula and the plant: names, angles and limits."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from capslib.methods import Agent, Sense
from capslib.numerics.callbacks import as_vector
from capslib.numerics.compiling import equation
from capslib.numerics.elementary import clip
from capslib.numerics.snapshots import snapshot
from capslib.numerics.vectors import Vector, each
from capslib.tasks import Task, push
from capslib.tasks.rules import wrap

DRIVES = {"clip": clip, "sign": push}


class Ports(NamedTuple):
    """How a policy meets its plant."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    angles: tuple[str, ...]
    max_inputs: Vector
    drive: str
    dt: float

    @classmethod
    def of(cls, task: Task) -> Ports:
        """The ports on this task."""
        (drive,) = (name for name, function in DRIVES.items() if function is task.drive)
        plant = task.plant
        return cls(plant.states, plant.inputs, task.angles, task.max_inputs, drive, task.dt)

    @property
    def turns(self) -> Vector:
        """A whole turn for each angle, and 0 for each other state."""
        return tuple(math.tau * (name in self.angles) for name in self.states)

    def wrapped(self, state: Vector, goal: Vector) -> Vector:
        """The state, with each angle within half a turn of its goal."""
        return tuple(map(float, map(wrap, state, goal, self.turns, strict=True)))

    def driven(self, u: Sequence[float]) -> Vector:
        """The inputs, clipped or reduced to their signs."""
        return tuple(map(float, map(DRIVES[self.drive], u, self.max_inputs, strict=True)))

    def kept_by(self, other: Ports) -> bool:
        """Whether a task with the other ports does all that these do."""
        tighter = all(a <= b for a, b in zip(other.max_inputs, self.max_inputs, strict=True))
        return tighter and self.drive == other.drive and set(self.angles) <= set(other.angles)

    def around(self, agent: Agent) -> Agent:
        """The agent, wrapping its own angles and limiting its own inputs."""
        act = _guarded(snapshot(agent.act), DRIVES[self.drive])
        settings = agent.settings, self.turns, self.max_inputs
        return agent._replace(act=act, settings=settings, frozen=None)


@cache
def _guarded(inner: Any, drive: Any) -> Any:
    @equation
    def act(memory: Any, sense: Sense, settings: Any) -> tuple[Any, Vector, Vector]:
        own, turns, limits = settings
        state = each(wrap, sense.state, sense.goal, turns)
        seen = Sense(state, sense.goal, sense.step, sense.key, sense.failure)
        memory, u, shown = inner(memory, seen, own)
        return memory, each(drive, as_vector(u, limits), limits), shown

    return act
