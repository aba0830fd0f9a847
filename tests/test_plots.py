"""Plots show the numbers of their run or study, however it ended."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from capslib import ADHDP, CAPS, Balance, RandomSearch, SetPoint, Tracking, simulate, study

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WIDE = {"theta": (-0.5, 0.5)}
CASES = {
    "set point": (CAPS(), SetPoint(start=WIDE)),
    "tracking": (CAPS("fuzzy"), Tracking(start=WIDE)),
    "fallen": (CAPS(eta=0), SetPoint()),
    "overflowed": (CAPS(eta=1e300, force="unclipped"), SetPoint()),
    "no error at all": (CAPS(), SetPoint(start={})),
    "learned": (ADHDP(), Balance(duration=20)),
    "capped": (RandomSearch(weight_range=0, max_trials=1), Balance()),
    "diverged": (ADHDP(critic_rate=50), Balance()),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(figure):
    figure.draw_without_rendering()
    assert figure.alt
    assert all(ax.get_ylabel() for ax in figure.axes)
    assert figure.axes[-1].get_xlabel()
    return figure.axes


@pytest.mark.parametrize("case", CASES)
def test_a_run_shows_its_angle_in_degrees_its_goal_and_its_force(case):
    run = simulate(*CASES[case])
    table = run.to_pandas()
    *bars, state, force = drawn(run.plot())
    angle, goal = state.lines
    assert "°" in state.get_ylabel()
    assert_allclose(angle.get_xdata(), table["time"])
    assert_allclose(angle.get_ydata(), np.degrees(table["theta"]))
    assert_allclose(goal.get_ydata(), 6 * np.sin(table["time"]) * (case == "tracking"), atol=1e-9)
    assert_allclose(force.lines[0].get_ydata(), table["u"])
    lengths = [trial.steps for trial in run.history] if isinstance(run.task, Balance) else []
    assert [bar.get_height() for ax in bars for bar in ax.patches] == lengths


def test_steps_and_the_controlled_state_choose_what_is_shown():
    run = simulate(CAPS(eta=0), SetPoint(controlled=("x", "x_dot"), start={"x_dot": 1}))
    state, _ = drawn(run.plot(steps=50))
    assert state.get_ylabel() == "position x (m)"
    assert_allclose(state.lines[0].get_ydata(), np.linspace(0, 0.5, 51))


@pytest.mark.parametrize(
    ("case", "runs"), [(case, 20) for case in CASES] + [("set point", 1), ("learned", 1)]
)
def test_a_studys_curve_counts_every_run(case, runs):
    result = study(*CASES[case], runs=runs)
    table, (ax,) = result.to_pandas(), drawn(result.plot())
    x, y = ax.lines[0].get_data()
    if "trials" in table:
        reached = table["trials"][table["success"]]
    else:
        reached = np.degrees(table["rms_error"][~table["diverged"]])
    assert y[-1] == len(reached) / runs
    assert_allclose(x[1:-1], np.sort(reached), atol=1e-3)
    assert (np.diff(x) >= 0).all()


def test_a_policys_curve_falls_to_the_share_that_survives():
    policy = simulate(*CASES["learned"]).policy
    result = study(policy, Balance(duration=20), runs=40)
    (ax,), survived = drawn(result.plot()), result.to_pandas()["success"].mean()
    assert 0 < survived < 1
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([1, survived])
    assert len(drawn(result[0].plot())) == 2


def test_png_is_a_picture_on_white():
    picture = Image.open(io.BytesIO(simulate(CAPS(), SetPoint()).plot().png()))
    assert picture.format == "PNG"
    assert picture.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    assert len(picture.getcolors()) > 10
