"""Derivatives of one step of a plant, by central differences."""

from collections.abc import Callable

import numpy as np

from capslib.numerics.vectors import Array, Vector


def linearise(step: Callable[[Vector, float], Vector], states: int) -> tuple[Array, Array]:
    """A and B in x' = Ax + Bu, about rest at zero."""
    nudge = 1e-6

    def at(point: Array) -> Array:
        return np.array(step(tuple(point[:-1].tolist()), float(point[-1])))

    slopes = np.column_stack([(at(d) - at(-d)) / (2 * nudge) for d in nudge * np.eye(states + 1)])
    return slopes[:, :-1], slopes[:, -1:]
