"""Let an agent in plain Python, which numba cannot compile, take part in the compiled loop."""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from capslib.methods import Agent, Sense
from capslib.numerics.callbacks import calling_python
from capslib.numerics.compiling import FINAL, equation
from capslib.numerics.pickling import Pickler
from capslib.numerics.reaching import READERS
from capslib.numerics.vectors import Vector
from capslib.plants.base import System
from capslib.tasks import Task

#: The acts that run in Python.
UNCOMPILED: set[Any] = set()


def private_copy(thing: Any, key: float) -> Any:
    """A copy with closures of its own, whose random generators are seeded by the key."""
    rng, file = np.random.default_rng(int(key)), io.BytesIO()
    shared: list[Any] = []

    class Sharing(Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if isinstance(part, Task | System | type | ModuleType | np.random.Generator):
                shared.append(rng if isinstance(part, np.random.Generator) else part)
                return len(shared) - 1
            return None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return shared[index]

    Sharing(file).dump(thing)
    return Unpickler(io.BytesIO(file.getvalue())).load()


def call_function(function: Any, sense: Sense, adapts: bool) -> tuple[Any, Any, Vector]:
    """The act of a plain function, which is its own memory."""
    acting = function if adapts else private_copy(function, sense.key + sense.step)
    return function, acting(np.subtract(sense.state, sense.goal)), ()


for register in FINAL, READERS, UNCOMPILED:
    register.add(call_function)


class Session:
    """An uncompiled agent during one trial."""

    def __init__(self, agent: Agent, inputs: int, key: float) -> None:
        self.agent, self.inputs, self.memory = agent, inputs, private_copy(agent.memory, key)

    def act(self, sense: Sense) -> Vector:
        """The inputs, and then what the agent shows."""
        with np.errstate(all="ignore"):
            self.memory, u, shown = self.agent.act(self.memory, sense, self.agent.settings)
        inputs = np.ravel(u)
        if inputs.dtype.kind not in "fiu" or len(inputs) != self.inputs:
            raise ValueError(
                f"the method must give a number for each of {self.inputs} inputs, and gave {u!r}"
            )
        if len(shown) != len(self.agent.shown):
            raise ValueError("the agent's act must return one extra number for each name in shown")
        return (*inputs.astype(float).tolist(), *map(float, shown))


_sessions: dict[int, Session] = {}


@cache
def _bridge(inputs: int, shown: int) -> Any:
    call = calling_python(lambda sense, number: _sessions[number].act(sense), inputs + shown)

    @equation
    def act(memory: float, sense: Sense, number: int) -> tuple[float, Vector, Vector]:
        values = call(sense, number, 0.0)
        return memory, values[:inputs], values[inputs:]

    return act


@contextmanager
def stand_in(session: Session) -> Iterator[Agent]:
    """An agent that can be compiled, and that asks the session what to do."""
    _sessions[id(session)], shown = session, session.agent.shown
    try:
        yield Agent(_bridge(session.inputs, len(shown)), 0.0, id(session), shown=shown)
    finally:
        del _sessions[id(session)]
