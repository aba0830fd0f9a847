"""Intervals, against SciPy's tests and the textbook formulas."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from capslib.studies.statistics import Estimate, mean, median, share


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_share_has_wilsons_interval(flags):
    n, p, z = len(flags), np.mean(flags), stats.norm.ppf(0.975)
    centre, reach = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    ends = np.array([centre - reach, centre + reach]) / (1 + z * z / n)
    assert share(flags) == pytest.approx((p, *ends), abs=1e-12)


@given(st.lists(st.integers(1, 1000), min_size=2, unique=True))
def test_mean_has_students_interval(values):
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean(values) == pytest.approx((np.mean(values), *interval))


@pytest.mark.parametrize("n", [6, 7, 8, 9, 17, 100, 101, 1000])
def test_median_has_the_interval_of_the_sign_test(n):
    values = np.random.default_rng(n).exponential(size=n)
    interval = stats.quantile_test(values).confidence_interval()
    assert median(values) == (np.median(values), *interval)


def test_too_few_values_give_no_bounds():
    assert mean([3]) == median([1, 2, 3, 4, 5]) == (3, -math.inf, math.inf)


def test_median_keeps_infinite_values():
    assert median([1, 2, 3, 4, 5, math.inf, math.inf]) == (4, 1, math.inf)
    assert median([1, 2, 3] + [math.inf] * 3).value == math.inf


@pytest.mark.parametrize(
    ("estimate", "spec", "text"),
    [
        (Estimate(0.5, 0.404, 0.596), ".0%", "50% (40% to 60%)"),
        (Estimate(1.0, 0.9962, 1.0), ".0%", "100.0% (99.6% to 100.0%)"),
        (Estimate(23.71, 17.94, 29.46), "", "23.7 (17.9 to 29.5)"),
        (Estimate(800, 750, math.inf), ".0f", "800 (750 or more)"),
    ],
)
def test_format(estimate, spec, text):
    assert format(estimate, spec) == text
