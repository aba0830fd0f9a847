"""Least squares with a ridge. It is written out because LAPACK's last bits vary by processor."""

import numpy as np

from capslib.numerics.compiling import equation
from capslib.numerics.unrolling import store
from capslib.numerics.vectors import Array, Vector


@equation
def no_equations(unknowns: int) -> Array:
    """Room for the sums [A b]'[A b], with rows padded to whole vector registers.

    The last row is scratch space.
    """
    return np.zeros((unknowns + 2, (unknowns // 8 + 1) * 8))


@equation
def _add_row(to: Array, k: int, factor: float, source: Array) -> None:
    for column in range(to.shape[1]):
        to[k, column] += factor * source[column]


@equation
def add_equation(sums: Array, row: Vector, target: float, weight: float) -> None:
    """Add the equation row'w = target."""
    scratch = sums[-1]
    store(row + (target,), scratch, 0, 1)
    for k in range(len(sums) - 1):
        _add_row(sums, k, weight * scratch[k], scratch)


@equation
def solve_ridge(sums: Array, ridge: Vector) -> Array:
    """Solve (A'A + diag(ridge)) w = A'b by Gaussian elimination, which needs no pivoting here."""
    n = len(sums) - 2
    a, w = sums.copy(), np.zeros(n)
    store(ridge, a, 0, a.shape[1] + 1)
    for i in range(n):
        a[i, i] += sums[i, i]
    for i in range(n):
        pivot = a[i]
        for k in range(i + 1, n):
            _add_row(a, k, -a[k, i] / pivot[i], pivot)
    for i in range(n - 1, -1, -1):
        rest = a[i, n]
        for k in range(i + 1, n):
            rest -= a[i, k] * w[k]
        w[i] = rest / a[i, i]
    return w
