"""Fitted Q iteration for a continuous input: what `FittedCritic` does on `Regulate`."""

from collections.abc import Iterator

import numpy as np

from capslib.critics.polynomials import Monomials
from capslib.critics.sweeping import Problem, Sweep, fitter
from capslib.numerics.vectors import Array


def fitted_q(problem: Problem, z: Array, v: Array, after: Array) -> Iterator[Sweep]:
    """Fit Q(x, u), a quadratic, to U + gamma min Q(x+, u) on the same transitions, over and over.

    With Q = s'Hs / 2 for s = (x, u), the least Q is at u = -H_ux x / H_uu. No model is needed.
    A quadratic cannot describe a limit on u, so this solves the problem without one.
    """
    pairs = Monomials(z.shape[1] + 1, 2)
    fit = fitter(pairs(np.column_stack([z, v])), pairs.between(2, 2))
    to_hessian = pairs.derivative[:, pairs.degrees == 1]
    cost, linear = problem.utility(z, v), problem.monomials.degrees == 1
    least = np.zeros(len(z))
    while True:
        h = to_hessian @ (fit @ (cost + problem.gamma * least))
        greedy = -h[-1, :-1] / max(h[-1, -1], 2 * problem.R)
        s = np.column_stack([after, after @ greedy])
        least = ((s @ h) * s).sum(axis=1) / 2

        sweep = Sweep(np.zeros(len(linear)), np.zeros((len(linear), z.shape[1])))
        sweep.actor[linear] = greedy
        sweep.costate[linear] = h[:-1, :-1] + np.outer(h[-1, :-1], greedy)
        yield sweep
