"""One step of a plant from many states at once, for methods that have a model."""

from functools import cache
from typing import Any

import numpy as np

from capslib.numerics.compiling import kernel
from capslib.numerics.unrolling import load, store
from capslib.numerics.vectors import Array, Vector


@cache
def stepper(dynamics: Any, integrate: Any) -> Any:
    """A compiled ``steps(states, inputs, like, constants, dt)``, with a row for each state."""

    def steps(states: Array, inputs: Array, like: Vector, constants: Any, dt: float) -> Array:
        after = np.empty_like(states)
        for i in range(len(inputs)):
            state = load(like, states, i * len(like), 1)
            store(integrate(dynamics, state, inputs[i], constants, dt), after, i * len(like), 1)
        return after

    return kernel(steps)
