"""Small vectors and matrices, as tuples of floats.

``+`` joins two tuples, as always in Python; `add` adds them.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
from numba.core.codegen import get_host_cpu_features
from numpy.typing import ArrayLike, NDArray

from capslib.numerics.unrolling import leaves, shaped, unrolled

Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]
Nest = tuple[Any, ...]  # of floats, or of such tuples
Array = NDArray[np.float64]

#: How many runs or samples stand side by side in memory, for the processor's vector units.
LANES = 16
#: How many of them one instruction takes, at most. It changes no result.
REGISTER = 8 if "+avx512f" in get_host_cpu_features() else 4


def as_matrix(array: ArrayLike) -> Matrix:
    """A two-dimensional array as a tuple of rows."""
    return tuple(map(tuple, np.asarray(array, dtype=float).tolist()))


@unrolled
def filled[T: Nest](like: T, value: float) -> T:
    """The shape of ``like``, with one value in every entry."""
    result: T = shaped(like, repeat(value))
    return result


@unrolled
def each[T: Nest](function: Callable[..., float], first: T, *others: T | float) -> T:
    """Apply a function of floats entry by entry. A lone number serves for every entry."""
    numbers = leaves(first)
    rest = [leaves(b) if isinstance(b, tuple) else [b] * len(numbers) for b in others]
    result: T = shaped(first, map(function, numbers, *rest, strict=True))
    return result


@unrolled
def add[T: Nest](a: T, b: T) -> T:
    """a + b."""
    return each(operator.add, a, b)


@unrolled
def subtract[T: Nest](a: T, b: T) -> T:
    """a - b."""
    return each(operator.sub, a, b)


@unrolled
def multiply[T: Nest](a: T, b: T) -> T:
    """The product of a and b, entry by entry."""
    return each(operator.mul, a, b)


@unrolled
def scale[T: Nest](factor: float, a: T) -> T:
    """A number times a vector."""
    return each(lambda entry: factor * entry, a)


@unrolled
def total(a: Nest) -> float:
    """The sum of all entries, from left to right."""
    result: float = reduce(operator.add, leaves(a))
    return result


@unrolled
def dot[T: Nest](a: T, b: T) -> float:
    """a'b."""
    return total(multiply(a, b))


@unrolled
def outer(a: Vector, b: Vector) -> Matrix:
    """The matrix ab'."""
    return tuple(scale(entry, b) for entry in a)


@unrolled
def products(a: Vector) -> Vector:
    """Each a_i a_j with i <= j: the terms of a quadratic form."""
    return tuple(x * y for i, x in enumerate(a) for y in a[i:])


@unrolled
def matvec(matrix: Matrix, a: Vector) -> Vector:
    """The vector Ma."""
    return tuple(dot(row, a) for row in matrix)


@unrolled
def transpose(matrix: Matrix) -> Matrix:
    """M'."""
    return tuple(zip(*matrix, strict=True))


@unrolled
def flatten(nest: Nest) -> Vector:
    """All entries in one vector, row after row."""
    return tuple(leaves(nest))


@unrolled
def lone(a: Vector) -> Any:
    """The number in a vector of one, or else the vector: how a plant is given its input."""
    return a[0] if len(a) == 1 else a


@unrolled
def polynomial(coefficients: Vector, x: float) -> float:
    """c0 + c1 x + c2 x^2 + ..., split into even and odd halves that need not wait on each other."""
    if len(coefficients) <= 2:
        return coefficients[0] + x * coefficients[1] if coefficients[1:] else coefficients[0]
    return polynomial(coefficients[::2], x * x) + x * polynomial(coefficients[1::2], x * x)
