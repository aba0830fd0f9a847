"""LQR against the Riccati recursion, on a plant linearised apart from the library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import STATES, differences, rates, runge_kutta, sway

from capslib import LQR, Balance, SetPoint, Tracking, simulate, study

FULL = np.diag([3.0, 1.0, 2.0, 0.5]) + 0.1


def euler(state, u):
    return state + 0.02 * rates(state, u, 9.8)


def recursion(step, q, r):
    """Add one step to the horizon, until the cost-to-go has long settled."""
    slopes = differences(lambda at: step(at[:4], at[4]), np.zeros(5))
    a, b, p = slopes[:, :4], slopes[:, 4], q
    for _ in range(5000):
        gain = b @ p @ a / (r + b @ p @ b)
        closed = a - np.outer(b, gain)
        p = q + r * np.outer(gain, gain) + closed.T @ p @ closed
    return gain, p


@pytest.mark.parametrize(
    ("method", "task", "step", "q", "r"),
    [
        (LQR(), SetPoint(), runge_kutta, np.diag([4 / np.pi**2, 1, 0, 0]), 1 / 400),
        (LQR(), Balance(), euler, np.diag([np.radians(12) ** -2, 0, 2.4**-2, 0]), 1 / 100),
        (LQR(Q=FULL, R=0.3), SetPoint(), runge_kutta, FULL, 0.3),
    ],
    ids=["the pole alone", "Liu's bounds", "given costs"],
)
def test_gain_and_cost_to_go(method, task, step, q, r):
    for ours, theirs in zip(method.riccati(task), recursion(step, q, r), strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


def test_a_small_run_costs_what_the_riccati_matrix_says():
    method, task = LQR(Q=FULL, R=0.3), SetPoint(start={"theta": 1e-3, "x": -2e-3}, duration=30)
    table = simulate(method, task).to_pandas()
    states = table[STATES].to_numpy()
    spent = np.sum(states @ FULL * states) + 0.3 * np.sum(table["u"] ** 2)
    assert spent == pytest.approx(states[0] @ method.riccati(task)[1] @ states[0], rel=1e-4)


def test_it_feeds_back_the_error_within_the_limit():
    task = Tracking(start={"theta": 0.7, "theta_dot": 1}, duration=3)
    table = simulate(LQR(), task).to_pandas()
    errors = table[STATES[:2]].to_numpy() - sway(table["time"].to_numpy()).T
    wanted = -errors @ LQR().riccati(task)[0][:2]
    assert wanted.max() > 20
    assert_allclose(table["u"], wanted.clip(-20, 20), atol=1e-5)


def test_its_sign_balances_lius_pole():
    result = study(LQR(), Balance(), runs=32)
    assert result.to_pandas()["success"].all()
    assert set(result[0].to_pandas()["u"]) == {-10, 10}
