"""Noise and delay, read back from a run's table."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import SEEN, STATES, runge_kutta
from scipy import stats

from capslib import Balance, FittedCritic, RobustCAPS, SetPoint, Tracking, simulate, study

SIZES = {"theta": 0.005, "theta_dot": 0.01, "x": 0.3, "x_dot": 2.0}
ROUGH = SetPoint(sensor_noise=SIZES, force_noise=0.5, delay=2, duration=100)


def noise(run):
    """A column for each sensor, and one for the force, each in units of its size."""
    table = run.to_pandas()
    sensors = (table[SEEN].to_numpy() - table[STATES].to_numpy()) / list(SIZES.values())
    stray = table["u_applied"] - table["u"].shift(run.task.delay, fill_value=0)
    return np.column_stack([sensors, stray / 0.5])


@pytest.fixture(scope="module")
def run():
    return simulate(RobustCAPS(), ROUGH)


def test_sensor_noise_is_normal_and_force_noise_is_uniform(run):
    *sensors, force = noise(run).T
    assert min(stats.kstest(errors, "norm").pvalue for errors in sensors) > 0.001
    assert stats.normaltest(np.ravel(sensors)).pvalue > 0.001
    assert stats.kstest(force, stats.uniform(-1, 2).cdf).pvalue > 0.001
    assert abs(force).max() <= 1


@pytest.mark.parametrize("view", [np.positive, np.abs])  # draws may share a size but not a sign
def test_noise_is_independent_across_states_steps_runs_and_seeds(run, view):
    others = study(run.method, ROUGH, runs=2)[1], simulate(run.method, ROUGH, seed=1)
    draws = noise(run)
    series = np.hstack([*(np.roll(draws, lag, axis=0) for lag in range(3)), *map(noise, others)])
    correlations = np.corrcoef(view(series).T)[np.triu_indices(series.shape[1], 1)]
    assert abs(correlations).max() < 4.5 / np.sqrt(len(series))


def test_one_seed_gives_any_method_the_same_noise(run):
    assert simulate(run.method, ROUGH).to_pandas().equals(run.to_pandas())
    assert_allclose(noise(simulate(RobustCAPS(rate=0.05), ROUGH)), noise(run), atol=1e-9)


def test_exploration_is_independent_of_the_noise():
    task = Balance(bounds={"x": 1e9}, duration=10, sensor_noise=SIZES, force_noise=0.5, delay=1)
    run = simulate(FittedCritic(exploration=1, calm_steps=0), task)
    for draws in noise(run).T:
        for view in (draws, abs(draws)):
            assert stats.pearsonr(view, run.to_pandas()["u"]).pvalue > 0.001


def test_disturbances_are_off_by_default():
    for task in (SetPoint(), Tracking(), Balance()):
        assert not (task.sensor_noise or task.force_noise or task.delay)
    clean = simulate(RobustCAPS(), SetPoint()).to_pandas()
    assert clean.filter(regex="_seen|_applied").columns.empty
    for noise in ({"theta": 0}, {"x": 1}):  # the rule does not look at x
        table = simulate(RobustCAPS(), SetPoint(sensor_noise=noise)).to_pandas()
        assert table[clean.columns].equals(clean)


@pytest.mark.parametrize("delay", [1, 2])
def test_the_input_arrives_late_and_none_before_it(delay):
    table = simulate(RobustCAPS(), SetPoint(delay=delay, duration=1)).to_pandas()
    assert table["u_applied"].tolist() == [0] * delay + table["u"][:-delay].tolist()


def test_the_plant_moves_from_its_true_state_under_the_applied_force(run):
    table = run.to_pandas()
    states = table[STATES].to_numpy()
    assert table["u_applied"].abs().max() > 20, "the stray force is added after clipping"
    assert_allclose(states[1:], runge_kutta(states.T, table["u_applied"]).T[:-1], atol=1e-11)


def test_a_controller_sees_the_noisy_state_and_is_scored_on_the_true_one(run):
    table = run.to_pandas()
    wanted = table["w1"] * table["theta_seen"] + table["w2"] * table["theta_dot_seen"]
    assert_allclose(table["u"][6:], wanted[6:].clip(-20, 20), atol=1e-9)
    assert run.rms_error == pytest.approx(np.sqrt(np.mean(table["theta"][5000:-1] ** 2)), rel=1e-12)


def test_a_fall_goes_by_the_true_state():
    run = simulate(RobustCAPS(), replace(ROUGH, sensor_noise={"theta": 0.3}, fall_limit=0.6))
    table = run.to_pandas()
    true, seen = (table["time"][table[name].abs() >= 0.6].min() for name in ("theta", "theta_seen"))
    assert seen != true == run.fall_time


def test_a_learner_is_told_the_noisy_states_its_commands_and_the_true_failure():
    told = []

    @dataclass(frozen=True, repr=False, kw_only=True)
    class Watched(FittedCritic):
        def learn(self, task, rng):
            agent = next(super().learn(task, rng))
            while True:
                told.append((yield agent).table)

    # A cart that random pushes move fails both before and after the drivers' handover.
    task = Balance(bounds={"x": 30}, sensor_noise=SIZES, force_noise=0.5, delay=1)
    history = simulate(Watched(exploration=1, calm_steps=0, max_trials=20), task).history[:-1]
    assert min(map(len, told)) < 600 < max(map(len, told))
    for table, trial in zip(told, history, strict=True):
        truth = trial.to_pandas()
        assert_array_equal(table, np.column_stack([truth[[*SEEN, "u"]], truth["x"].abs() >= 30]))
        assert table[:, -1].tolist() == [0] * trial.steps + [1]
