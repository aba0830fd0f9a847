"""Derivatives of a plant, by central differences."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from capslib.numerics.vectors import Array, Vector


def linearise(function: Callable[[Vector, float], Vector], state: ArrayLike) -> tuple[Array, Array]:
    """A and B: the derivatives of function(x, u) by x and by u, at this state and u = 0."""
    centre, nudge = np.append(state, 0.0), 1e-6

    def at(point: Array) -> Array:
        return np.array(function(tuple(point[:-1].tolist()), float(point[-1])))

    with np.errstate(invalid="ignore", over="ignore"):
        changes = [at(centre + d) - at(centre - d) for d in nudge * np.eye(len(centre))]
        slopes = np.column_stack(changes) / (2 * nudge)
    return slopes[:, :-1], slopes[:, -1:]
