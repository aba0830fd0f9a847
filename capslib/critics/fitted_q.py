"""Fitted Q iteration for continuous inputs: what `FittedCritic` does on `Regulate`."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from capslib.critics.polynomials import Polynomial, fitter
from capslib.critics.stopping import Learned, half_way
from capslib.numerics.vectors import Array
from capslib.tasks.regions import Region, Transitions


def fitted_q(data: Transitions, region: Region, gamma: float) -> Iterator[Learned]:
    """Fit a quadratic q(x, u) to U + gamma min q(x+, u) on the same transitions, over and over.

    With q = s'Hs / 2 for s = (x, u), the least q is at u = -Kx, where K solves H_uu K = H_ux.
    No model is needed. A quadratic cannot describe a limit on u, so this is the problem without.
    """
    n, sizes = len(region.sizes), np.r_[region.sizes, region.input_sizes]
    fit, least = fitter(np.hstack([data.x, data.u]), sizes, 2, 2), np.zeros(len(data.x))

    def linear(matrix: Array) -> Polynomial:
        weights = np.zeros((1 + n, len(matrix)))  # the constant term stays zero
        weights[1:] = (matrix * sizes[:n]).T
        return Polynomial(sizes[:n], 1, weights)

    for sweep in count(1):
        h = fit((data.cost + gamma * least)[:, None]).gradient().slope_at_zero
        gain = np.asarray(np.linalg.solve(h[n:, n:], h[n:, :n]), float)
        twice_p = h[:n, :n] - h[:n, n:] @ gain  # q at its least is x'Px
        least = ((data.x_next @ twice_p) * data.x_next).sum(axis=1) / 2
        yield Learned(linear(-gain), linear(twice_p), half_way(sweep), gamma)
