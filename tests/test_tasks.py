"""Goals, failures and scores, worked out again from a run's table."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from capslib import CAPS, Balance, CartPole, RandomSearch, SetPoint, Tracking, simulate, study


@pytest.mark.parametrize("share", [0.5, 0.1, 1.0])
@pytest.mark.parametrize("kind", [SetPoint, Tracking])
def test_rms_error_covers_the_last_share_of_the_run(kind, share):
    run = simulate(CAPS(), kind(duration=30, scored_share=share))
    table = run.to_pandas()
    assert_allclose(table["time"], np.linspace(0, 30, 3001))
    miss = (table["theta"] - table.get("theta_goal", 0))[:-1].tail(round(3000 * share))
    assert run.rms_error == pytest.approx(np.sqrt(np.mean(miss**2)), rel=1e-12)


@pytest.mark.parametrize("limit", [math.pi / 2, 0.7])
def test_a_fall_is_timed_and_the_run_goes_on(limit):
    run = simulate(CAPS(eta=0), SetPoint(fall_limit=limit))
    table = run.to_pandas()
    assert (run.fell, run.diverged, len(table)) == (True, False, 2001)
    assert run.fall_time == table["time"][table["theta"].abs() >= limit].iloc[0]


def test_a_pole_that_stays_up_has_no_fall_time():
    assert math.isnan(simulate(CAPS(), SetPoint()).fall_time)


def test_the_first_controlled_state_is_the_one_scored():
    task = SetPoint(controlled=("x", "x_dot"), start={"x_dot": 1}, fall_limit=4.995, duration=10)
    run = simulate(CAPS(eta=0), task)
    assert run.fall_time == pytest.approx(5)
    assert run.rms_error == pytest.approx(np.sqrt(np.mean(np.arange(5, 10, 0.01) ** 2)))


@pytest.mark.parametrize(
    ("settings", "angle", "rate"),
    [
        ({}, lambda t: np.pi / 30 * np.sin(t), lambda t: np.pi / 30 * np.cos(t)),
        ({"track_rate": False}, lambda t: np.pi / 30 * np.sin(t), lambda t: 0 * t),
        ({"reference": lambda t: 0.01 * t**2}, lambda t: 0.01 * t**2, lambda t: 0.02 * t),
        ({"reference": lambda t: (0.1, t)}, lambda t: 0.1 + 0 * t, lambda t: t),
    ],
    ids=["the paper's", "no rate", "differenced rate", "given rate"],
)
def test_goals(settings, angle, rate):
    time = np.linspace(0, 5, 501)
    expected = np.column_stack([angle(time), rate(time), 0 * time, 0 * time])
    goals = Tracking(duration=5, **settings).goals
    assert_allclose(goals[1:], expected[1:], atol=1e-12)
    assert_allclose(goals[0], expected[0], atol=1e-4)  # a one-sided difference at the start


@pytest.mark.parametrize("fails_at", [2, 600, 601, 602, 2500, 2501, 3100, 3101, 3102])
@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_success_needs_every_step_of_the_duration(fails_at, spare):
    # A cart that drifts 1 m a step fails at a known step. These straddle the drivers' handovers.
    task = Balance(
        CartPole(gravity=0),
        start={"x_dot": 1},
        bounds={"x": fails_at - 0.5},
        max_input=1e-20,
        dt=1,
        duration=fails_at + spare,
    )
    learner, steps = simulate(RandomSearch(max_trials=1), task), fails_at + min(spare, 0)
    for run in (learner, simulate(learner.policy, task)):
        assert (run.success, run.steps) == (spare < 0, steps)
        assert run.to_pandas()["x"].tolist() == pytest.approx(range(steps + 1))


@pytest.mark.parametrize(("restart", "distinct"), [("random", 100), ("same", 1)])
def test_restart(restart, distinct):
    runs = study(RandomSearch(weight_range=0, max_trials=100), Balance(restart=restart), runs=2)
    first, second = ({trial.start for trial in run.history} for run in runs)
    assert len(first) == len(second) == distinct
    assert not first & second


def test_the_default_start_follows_the_bound():
    assert Balance().start == {"theta": (-math.radians(12), math.radians(12))}
    assert Balance(bounds={"theta": 0.1}).start == {"theta": (-0.1, 0.1)}
