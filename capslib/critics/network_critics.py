"""The two critics that are networks: `HDP`'s learns J, and `DHP`'s learns lambda = dJ/dx."""

import numpy as np

from capslib.critics.layers import Layers
from capslib.numerics.vectors import Array
from capslib.tasks import Regulate

STEPS = 120  # of Adam, in one fit
#: An error counts against this plus its target's size, so that small targets are met closely too.
FLOOR = 0.3


def _dots(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


class ValueNetwork:
    """J(x) = scale |g(x) - g(0)|^2, which is never negative, and is zero at the goal."""

    def __init__(self, task: Regulate, scale: float, rng: np.random.Generator) -> None:
        self.scale, self.layers = scale, Layers(task, 8, rng)

    def __call__(self, x: Array) -> Array:
        g = self.layers(x)
        return self.scale * _dots(g, g)

    def value(self, x: Array) -> Array:
        """J at each row of x."""
        return self(x)[:, 0]

    def height(self, x: Array, base: Array) -> Array:
        """J(x), give or take a number that depends only on the state ``base`` nearby."""
        return self.value(x)

    def size(self, targets: Array) -> Array:
        """How large each target is, in the network's own units."""
        return np.sqrt(targets / self.scale)

    def fit(self, x: Array, targets: Array, rate: float, rng: np.random.Generator) -> None:
        """Fit the root of J, which near the goal is a cone and not a flat bowl."""

        def slope(g: Array, wanted: Array) -> Array:
            root = np.sqrt(_dots(g, g)) + 1e-6
            return np.asarray(g * ((root - wanted) / (root * (FLOOR + wanted))))

        self.layers.fit(x, self.size(targets), slope, rate, STEPS, rng)


class CostateNetwork:
    """lambda(x) = scale (g(x) - g(0)), with an output for each state."""

    def __init__(self, task: Regulate, scale: float, rng: np.random.Generator) -> None:
        self.layers = Layers(task, len(task.plant.states), rng)
        self.scale = scale / self.layers.sizes

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.scale * self.layers(x))

    def value(self, x: Array) -> Array:
        """J: the integral of lambda along the straight line from zero to each row of x."""
        ends = np.linspace(0, 1, 17)[:, None, None] * x
        return np.asarray(sum(map(self.height, ends[1:], ends[:-1], strict=True)))

    def height(self, x: Array, base: Array) -> Array:
        """J(x) - J(base), by the slope half way between them."""
        return _dots(self((x + base) / 2), x - base)[:, 0]

    def size(self, targets: Array) -> Array:
        """How large each target is, in the network's own units."""
        return np.asarray(np.linalg.norm(targets / self.scale, axis=1, keepdims=True))

    def fit(self, x: Array, targets: Array, rate: float, rng: np.random.Generator) -> None:
        """Limit each error, since lambda is huge where J has a cliff."""

        def slope(g: Array, wanted: Array) -> Array:
            return np.asarray((g - wanted).clip(-FLOOR, FLOOR))

        self.layers.fit(x, targets / self.scale, slope, rate, STEPS, rng)


NetworkCritic = ValueNetwork | CostateNetwork
