"""A learned policy, called at a state and run as a method."""

import math

import numpy as np
import pytest
from references import STATES, fuzzy_output

from capslib import ADHDP, CAPS, Balance, SetPoint, Tracking, simulate, study


@pytest.fixture(scope="module")
def winner():
    return simulate(ADHDP(), Balance())


@pytest.mark.parametrize(("controller", "output"), [("linear", np.dot), ("fuzzy", fuzzy_output)])
def test_a_caps_policy_is_the_controller_with_its_last_weights(controller, output):
    run = simulate(CAPS(controller), Tracking())
    policy, w = run.policy, run.to_pandas().filter(regex=r"^w\d").iloc[-1].to_numpy()
    for state, goal in np.random.default_rng(0).uniform(-0.6, 0.6, (20, 2, 4)):
        assert policy(state) == pytest.approx(np.clip(output(w, state[:2]), -20, 20))
        assert policy(state, goal) == pytest.approx(np.clip(output(w, (state - goal)[:2]), -20, 20))


def test_a_caps_policy_no_longer_adapts():
    policy = simulate(CAPS(), SetPoint()).policy
    table = simulate(
        policy, SetPoint(start={"theta": -0.2, "theta_dot": -2}, duration=1)
    ).to_pandas()
    assert table[["w1", "w2"]].nunique().tolist() == [1, 1]
    assert table["u"].tolist() == [policy(state) for state in table[STATES].to_numpy()]


def test_each_trials_policy_gives_that_trials_pushes(winner):
    for trial in (winner.history[0], winner.history[-1]):
        table, policy = trial.to_pandas()[:200], trial.policy
        assert table["u"].tolist() == [policy(state) for state in table[STATES].to_numpy()]


def test_a_winner_repeats_its_trial_apart_from_training(winner):
    start = dict(zip(STATES, winner.history[-1].start, strict=True))
    again = simulate(winner.policy, Balance(start=start))
    assert (again.success, again.steps) == (True, 90_000)
    assert again.to_pandas().equals(winner.to_pandas())


def test_a_study_of_a_policy_scores_each_start_as_its_replay_shows(winner):
    result = study(winner.policy, Balance(duration=100), runs=70)
    table = result.to_pandas()
    assert set(table["success"]) == {True, False}
    for run, row in zip(result, table.itertuples(), strict=True):
        path = run.to_pandas()
        inside = (path["theta"].abs() < math.radians(12)) & (path["x"].abs() < 2.4)
        assert (len(path) - 1, inside.all()) == (row.steps, row.success)
        assert inside[:-1].all()


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ([(0.1, 0)], ValueError, "state must be the 4 numbers"),
        ([0.1], ValueError, "state must be the 4 numbers"),
        ([(0, 0, 0, 0), (0.1,)], ValueError, "goal must be the 4 numbers"),
        ([(math.nan, 0, 0, 0)], ValueError, "state must be finite"),
        ([("0", 0, 0, 0)], TypeError, "state must be a number"),
    ],
)
def test_a_bad_state_is_refused(winner, arguments, kind, message):
    with pytest.raises(kind, match=message):
        winner.policy(*arguments)


@pytest.mark.parametrize("state", [(0.1, 0), (0.1, 0, 0, 0, 0), (math.nan, 0, 0, 0)])
def test_the_critic_refuses_a_bad_state_too(winner, state):
    with pytest.raises(ValueError, match="state must be"):
        winner.history[-1].q(state, 1.0)
