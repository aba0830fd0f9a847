"""Gradient descent and Levenberg-Marquardt, on one sample or on a batch.

Both shrink the mean square of a residual. ``residual(weights, sample, context)`` is an equation
that returns output minus target, and its derivatives by the weights.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from capslib.numerics.compiling import equation, kernel
from capslib.numerics.linear import add_equation, no_equations, solve_ridge
from capslib.numerics.unrolling import load, store
from capslib.numerics.vectors import (
    LANES,
    REGISTER,
    Array,
    Nest,
    Vector,
    add,
    dot,
    filled,
    flatten,
    scale,
)

Residual = Callable[[Any, Any, Any], tuple[float, Any]]


class Training(NamedTuple):
    """How hard to train. Levenberg-Marquardt has no use for the rate."""

    rate: float
    epochs: int


class Batch(NamedTuple):
    """Samples, laid out for compiled code. Make one with `batch`, and read it with `sample`."""

    columns: Array  # one for each sample, padded to a multiple of LANES
    size: int
    like: Any  # the shape of a sample


@cache
def _layout(*shapes: tuple[int, ...]) -> tuple[list[Any], list[slice]]:
    """For parts with these shapes in one sample: a blank of each, and the rows that it takes."""
    blanks = [(0.0,) * shape[0] if shape else 0.0 for shape in shapes]
    ends = accumulate(map(math.prod, shapes), initial=0)
    return blanks, [slice(*pair) for pair in pairwise(ends)]


def batch(samples: Any) -> Batch:
    """Lay out an array with a row for each sample, or a named tuple of such arrays."""
    several = isinstance(samples, tuple)
    parts = samples if several else [samples]
    (blanks, places), size = _layout(*[part.shape[1:] for part in parts]), len(parts[0])
    columns = np.zeros((places[-1].stop, -(-size // LANES) * LANES))
    for part, rows in zip(parts, places, strict=True):
        columns[rows, :size] = part.T
    return Batch(columns, size, samples._make(blanks) if several else blanks[0])


@equation
def sample(data: Batch, i: int) -> Any:
    """Sample number i, with a tuple of floats for each row of an array."""
    return load(data.like, data.columns, i, data.columns.shape[1])


@equation
def set_target(data: Batch, i: int, target: float) -> None:
    """Change the target of sample number i, which is its last number."""
    data.columns[-1, i] = target


@cache
def compiled(loop: Any, function: Any) -> Any:
    """An equation whose first argument is another, compiled for that one and called without it."""

    def run(*arguments: Any) -> Any:
        return loop(function, *arguments)

    return kernel(run)


@equation
def descend[W: Nest](
    gradient: Any, residual: Residual, w: W, data: Any, context: Any, how: Training
) -> W:
    """Take a fixed number of steps against the gradient of the mean squared residual."""
    for _ in range(how.epochs):
        w = add(w, scale(-how.rate, gradient(residual, w, data, context)))
    return w


@equation
def levenberg_marquardt[W: Nest](
    linearise: Any,
    solve: Any,
    loss: Any,
    residual: Residual,
    w: W,
    data: Any,
    context: Any,
    how: Training,
) -> W:
    """Step by -(J'J + mu I)^-1 J'e. Keep a step that helps and cut mu tenfold, or else raise it."""
    mu, best = 1e-3, loss(residual, w, data, context)
    for _ in range(how.epochs):
        steepness, system = linearise(residual, w, data, context)
        if not steepness > 1e-10:
            break
        while True:
            tried = add(w, solve(system, mu, w))
            after = loss(residual, tried, data, context)
            if after < best:
                break
            mu *= 10
            if mu > 1e10:
                return w
        w, best, mu = tried, after, max(0.1 * mu, 1e-20)
    return w


# One sample: J is a single row j, and (jj' + mu I)^-1 j e = j e / (mu + j'j).


@equation
def _sample_gradient(residual: Residual, w: Nest, one: Any, context: Any) -> Any:
    e, j = residual(w, one, context)
    return scale(2 * e, j)


@equation
def _sample_loss(residual: Residual, w: Nest, one: Any, context: Any) -> float:
    e, _ = residual(w, one, context)
    return e * e


@equation
def _sample_linearise(residual: Residual, w: Nest, one: Any, context: Any) -> tuple[float, Any]:
    e, j = residual(w, one, context)
    return abs(e) * math.sqrt(dot(j, j)), (e, j)


@equation
def _sample_solve(system: Any, mu: float, like: Nest) -> Any:
    e, j = system
    return scale(-e / (mu + dot(j, j)), j)


# A batch. Sums are kept lane by lane, so that their order is the same on any processor.


@equation
def _batch_gradient[W: Nest](residual: Residual, w: W, data: Batch, context: Any) -> W:
    sums = np.zeros((len(flatten(w)), LANES))
    width = -(-data.size // REGISTER) * REGISTER
    for first in range(0, width, LANES):
        for lane in range(min(LANES, width - first)):
            e, j = residual(w, sample(data, first + lane), context)
            share = 2 * e if first + lane < data.size else 0.0
            store(add(load(w, sums, lane, LANES), scale(share, j)), sums, lane, LANES)
    whole = load(w, sums, 0, LANES)
    for lane in range(1, min(LANES, data.size)):
        whole = add(whole, load(w, sums, lane, LANES))
    return scale(1 / max(data.size, 1), whole)


@equation
def _batch_loss(residual: Residual, w: Nest, data: Batch, context: Any) -> float:
    errors = np.empty(data.columns.shape[1])
    for i in range(len(errors)):
        errors[i] = residual(w, sample(data, i), context)[0]
    loss = 0.0
    for i in range(data.size):
        loss += errors[i] * errors[i]
    return loss


@equation
def _batch_linearise(residual: Residual, w: Nest, data: Batch, context: Any) -> tuple[float, Array]:
    """The size of J'e, and the sums of the least-squares problem J step = -e."""
    n = len(flatten(w))
    sums = no_equations(n)
    for i in range(data.size):
        e, j = residual(w, sample(data, i), context)
        add_equation(sums, flatten(j), -e, 1.0)
    pull = load(w, sums, n * sums.shape[1], 1)
    return math.sqrt(dot(pull, pull)), sums


@equation
def _batch_solve[W: Nest](sums: Array, mu: float, like: W) -> W:
    return load(like, solve_ridge(sums, filled(flatten(like), mu)), 0, 1)


@equation
def ridge_regression[W: Nest](
    residual: Residual, w: W, data: Batch, context: Any, ridge: Vector
) -> W:
    """For a residual that is linear in w: minimise its summed square plus sum(ridge w^2)."""
    _, sums = _batch_linearise(residual, filled(w, 0.0), data, context)
    return load(w, solve_ridge(sums, ridge), 0, 1)


def _trainers(gradient: Any, linearise: Any, solve: Any, loss: Any) -> dict[str, Any]:
    @equation
    def by_gradient(residual: Residual, w: Any, data: Any, context: Any, how: Training) -> Any:
        return descend(gradient, residual, w, data, context, how)

    @equation
    def by_lm(residual: Residual, w: Any, data: Any, context: Any, how: Training) -> Any:
        return levenberg_marquardt(linearise, solve, loss, residual, w, data, context, how)

    return {"gradient": by_gradient, "lm": by_lm}


#: Equations ``train(residual, weights, data, context, training)`` that return the new weights.
ON_SAMPLE = _trainers(_sample_gradient, _sample_linearise, _sample_solve, _sample_loss)
ON_BATCH = _trainers(_batch_gradient, _batch_linearise, _batch_solve, _batch_loss)
