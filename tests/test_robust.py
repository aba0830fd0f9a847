"""RobustCAPS against a plain version, and against its targets."""

import math

import numpy as np
import pytest
import references
from numpy.testing import assert_allclose
from references import STATES, differences, fuzzy_output, runge_kutta, sway

from capslib import CartPole, RobustCAPS, SetPoint, Tracking, simulate, study

both_controllers = pytest.mark.parametrize("controller", ["linear", "fuzzy"])
ANYWHERE = {"theta": (-math.radians(30), math.radians(30))}


def columns(run):
    table = run.to_pandas()
    return table[[*STATES, "u", *table.filter(regex=r"^w\d")]].to_numpy()


@both_controllers
def test_a_whole_run_matches_the_plain_version(controller):
    expected = references.robust_caps(controller, (math.radians(30), 0, 0, 0), 2001, sway)
    ours = columns(simulate(RobustCAPS(controller), Tracking()))
    assert_allclose(ours, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "delay"),
    [
        ({}, 2),
        ({"slope": 3, "decay": 0.5, "rate": 0.2, "floor": 0.1}, 0),
        ({"lag": 1}, 0),
        ({"gain": -0.02}, 0),
        ({"gain": -0.02, "lag": 1}, 0),
        ({"normalise": False}, 0),
        ({"anti_windup": False}, 0),
    ],
    ids=str,
)
def test_each_setting_matches_the_plain_version(changes, delay):
    task = SetPoint(start={"theta": -0.6, "theta_dot": -0.5}, duration=1, delay=delay)
    expected = references.robust_caps("linear", (-0.6, -0.5, 0, 0), 101, delay=delay, **changes)
    assert abs(expected[10:, 4]).max() == 20, "the comparison needs a clipped force"
    assert_allclose(columns(simulate(RobustCAPS(**changes), task)), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("wiring", [1, -1, 0.5])
def test_the_probe_finds_the_gain_and_its_sign(wiring, delay):
    task = SetPoint(CartPole(actuator_gain=wiring), duration=0.2, delay=delay)
    table = simulate(RobustCAPS(), task).to_pandas()
    start = table[STATES].to_numpy()[0]
    (true,) = differences(lambda u: runge_kutta(start, wiring * u[0])[1], np.zeros(1))
    assert table["u"][:6].tolist() == [20, 0, 0, -20, 0, 0]
    assert_allclose(table["gain"][6:], true, rtol=0.02)  # the pole moves during the probe
    assert_allclose(table["sigma"], 5 * table["theta"] + table["theta_dot"], rtol=1e-12)


@pytest.mark.parametrize(("controller", "output"), [("linear", np.dot), ("fuzzy", fuzzy_output)])
def test_its_policy_neither_probes_nor_adapts(controller, output):
    run = simulate(RobustCAPS(controller), Tracking(duration=2))
    w, again = columns(run)[-1, 5:], columns(simulate(run.policy, SetPoint(duration=0.2)))
    assert (again[:, 5:] == w).all()
    assert_allclose(again[:, 4], [np.clip(output(w, row[:2]), -20, 20) for row in again])
    assert run.policy((0.01, 0.02, 0, 0)) == pytest.approx(output(w, (0.01, 0.02)))


def errors(controller, task):
    result = study(RobustCAPS(controller), task, runs=200, seed=11)
    return np.degrees(result.to_pandas()["rms_error"])


@both_controllers
@pytest.mark.parametrize("kind", [SetPoint, Tracking])
@pytest.mark.parametrize(
    "condition",
    [
        {},
        {"plant": CartPole(actuator_gain=-1)},
        {"plant": CartPole(cart_mass=2, pole_mass=0.2)},
        {"plant": CartPole(half_length=0.25)},
        {"plant": CartPole(half_length=1)},
        {"sensor_noise": dict.fromkeys(STATES[:2], math.radians(0.5))},
        {"force_noise": 0.5},
        {"delay": 2},
    ],
    ids=str,
)
def test_99_percent_of_runs_end_within_a_degree(controller, kind, condition):
    assert (errors(controller, kind(start=ANYWHERE, **condition)) < 1).mean() >= 0.99


@pytest.mark.parametrize(("controller", "target"), [("linear", 0.325), ("fuzzy", 0.198)])
def test_it_tracks_ten_times_as_closely_as_the_papers_rule(controller, target):
    assert errors(controller, Tracking(start=ANYWHERE)).median() <= target
