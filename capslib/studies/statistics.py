"""Estimates with 95% intervals."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.stats import binom, binomtest, t


class Estimate(NamedTuple):
    """A value and its 95% interval. A format such as ``f"{e:.0%}"`` applies to all three."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".3g") for number in self)
        if low == high and self.low < self.high and spec == ".0%":
            return format(self, ".1%")  # a narrow interval must not look like none
        if self.low == -math.inf:
            return f"{value} (too few for an interval)"
        if self.high == math.inf:
            return f"{value} ({low} or more)"
        return f"{value} ({low} to {high})"


# SciPy's statistics take a second to import, so each function waits until it needs them.


def share(flags: ArrayLike) -> Estimate:
    """The share of true values, with Wilson's interval."""
    return _share(int(np.sum(flags)), int(np.size(flags)))  # type: ignore[arg-type]


@lru_cache(maxsize=4096)  # the cells of a sweep ask for the same few again and again
def _share(count: int, size: int) -> Estimate:
    test = binomtest(count, size)
    return Estimate(test.statistic, *map(float, test.proportion_ci(method="wilson")))


def mean(values: ArrayLike) -> Estimate:
    """The mean, with Student's interval. One value alone gives no bounds."""
    sample = np.asarray(values, dtype=float)
    centre, n = float(sample.mean()), len(sample)
    reach = float(t.ppf(0.975, n - 1) * sample.std(ddof=1)) / math.sqrt(n) if n > 1 else math.inf
    return Estimate(centre, centre - reach, centre + reach)


def median(values: ArrayLike) -> Estimate:
    """The median, with the interval from order statistics. Under six values give no bounds."""
    ranked = np.sort(np.asarray(values, dtype=float))
    rank = int(binom.ppf(0.025, len(ranked), 0.5))
    low, high = (ranked[rank - 1], ranked[-rank]) if rank else (-math.inf, math.inf)
    return Estimate(float(np.median(ranked)), float(low), float(high))
