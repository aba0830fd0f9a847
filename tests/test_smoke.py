"""A short pass over the library, for other operating systems."""

import math

import control
import nbformat
import numpy as np
import pytest
from numpy.testing import assert_allclose

import capslib as cl
from capslib.cli import main


def test_a_run_and_its_plot(tmp_path):
    run = cl.simulate(cl.CAPS(), cl.SetPoint())
    assert math.degrees(run.rms_error) == pytest.approx(0.018, abs=5e-4)
    run.plot().savefig(tmp_path / "run.png")


def test_a_learners_first_run_is_the_same_alone_and_in_a_study():
    method, task = cl.ADHDP(max_trials=3), cl.Balance(duration=10)
    alone, among = (cl.study(method, task, runs=runs).to_pandas() for runs in (1, 9))
    assert alone.equals(among[:1])


def test_a_critic_finds_the_optimal_gain_of_a_readers_plant():
    def motor(state, u, p):
        return state[1], p.gain * u - state[1]

    task = cl.Regulate(cl.Plant(motor, ("angle", "speed"), {"gain": 8.0}), R=0.1)
    model = control.ss([[0, 1], [0, -1]], [[0], [8]], np.eye(2), 0).sample(task.dt)
    gain = control.dlqr(model, np.eye(2), 0.1)[0]
    assert_allclose(np.ravel(cl.simulate(cl.DHP(), task).gain), gain[0], rtol=0.01)


def test_a_chapter_is_rerun(tmp_path):
    out = tmp_path / "rerun.ipynb"
    assert main(["run", "caps-set-point", "-p", "eta", "2500", "--out", str(out)]) == 0
    assert nbformat.read(out, as_version=4).metadata.papermill.parameters == {"eta": 2500}
