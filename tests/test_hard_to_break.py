"""Odd settings and odd machines give a result or a clear error."""

import math
import os
import shutil
import subprocess
import sys
import traceback
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import capslib as cl
from capslib.plants.examples import dc_motor

NUMBERS = st.one_of(
    st.sampled_from([0, 1, -1, 0.5, 1e-300, 1e-9, 1e9, 1e299, math.inf, math.nan]),
    st.floats(-3, 3),
)
JUNK = st.sampled_from([None, True, "fuzzy", "", (), (1, 2), [0.1], {}, {"theta": 0.1}, 1j, len])
VALUES = st.one_of(NUMBERS, NUMBERS, JUNK)
PAIRS = [
    (cl.CAPS, {}, cl.SetPoint),
    (cl.RobustCAPS, {}, cl.Tracking),
    (cl.LQR, {}, cl.SetPoint),
    (cl.ADHDP, {"max_trials": 3}, cl.Balance),
    (cl.RandomSearch, {"max_trials": 3}, cl.Balance),
    (cl.FittedCritic, {"max_trials": 3}, cl.Balance),
    (cl.QLearning, {"max_trials": 3}, cl.Balance),
    (cl.BoxesActorCritic, {"max_trials": 3}, cl.Balance),
    (cl.HDP, {"max_sweeps": 20}, cl.Regulate),
    (cl.GDHP, {"max_sweeps": 20}, cl.Regulate),
    (cl.FittedCritic, {"max_sweeps": 20}, cl.Regulate),
]
# A new value of one of these compiles a new loop, which would make the test slow.
SHAPES = {"hidden", "lag", "delay", "force_noise", "sensor_noise", "controller"}


def changes(kind):
    names = sorted({field.name for field in fields(kind)} - SHAPES - {"plant"})
    return st.dictionaries(st.sampled_from(names), VALUES, max_size=2)


@pytest.mark.parametrize(("method", "small", "task"), PAIRS)
@settings(max_examples=60, phases=[Phase.generate])
@given(data=st.data(), seed=st.integers(0, 2**63 - 1))
def test_any_settings_give_a_result_or_a_clear_error(method, small, task, data, seed):
    kind = data.draw(st.sampled_from([method, task, cl.CartPole]))
    given = {method: small, task: {"duration": 1, "substeps": 1}, cl.CartPole: {}}
    given[kind] = given[kind] | data.draw(changes(kind))
    if "dt" in given[task] and isinstance(given[task]["dt"], float):
        given[task]["duration"] = 50 * given[task]["dt"]
    if given[task]["substeps"] is None:
        given[task]["substeps"] = 1
    try:
        plant = cl.CartPole(**given[cl.CartPole])
        result = cl.study(method(**given[method]), task(plant, **given[task]), runs=2, seed=seed)
    except (ValueError, TypeError) as error:
        assert type(error) in (ValueError, TypeError), error
        assert raised_by_us(error), error
        return
    table = result.to_pandas()
    assert not result.summary().estimate.isna().any()
    if "diverged" in table:
        assert not (table.diverged & table.get("on_goal", table.get("success"))).any()


def raised_by_us(error):
    """Whether the library's own words are the message, and not those of a package under it."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return Path(last.filename).is_relative_to(Path(cl.__file__).parent)


def test_an_overflow_is_a_divergence():
    plant = cl.Plant(lambda state, u, p: (state[0] ** 3 + u,), ("x",))
    task = cl.SetPoint(plant, start={"x": (0.0, 3.0)}, max_input=1, substeps=1)
    result = cl.study(cl.LQR(), task, runs=30)
    table = result.to_pandas()
    assert (table.diverged == (table.start_x > 1)).all()
    assert np.isinf(table.rms_error[table.diverged]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_DATA")
def test_work_past_the_limits_is_refused_under_a_memory_cap(python):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
import capslib as cl
for attempt in (
    lambda: cl.study(cl.CAPS(), cl.SetPoint(), runs=10**12),
    lambda: cl.Tracking(duration=1e12),
    lambda: cl.sweep(cl.CAPS(), cl.SetPoint(), {"eta": range(10**12)}),
    lambda: cl.simulate(cl.CAPS("fuzzy"), cl.SetPoint(controlled=cl.CartPole.states)),
    lambda: cl.ADHDP(hidden=10**9),
):
    try:
        attempt()
    except ValueError:
        print("refused")
"""
    assert python(code, OPENBLAS_NUM_THREADS="1").split() == ["refused"] * 5


def test_two_processes_at_once_in_an_odd_place_with_and_without_a_cache(tmp_path):
    home = tmp_path / "a földer with spaces"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cl.__file__).parent, home / "capslib", ignore=ignore)
    # A file where each cache folder would go stops even root from writing there.
    for folder in (home / "capslib").glob("**/"):
        (folder / "__pycache__").touch()
    (tmp_path / "file").touch()
    code = "import capslib as cl; print(cl.simulate(cl.CAPS(), cl.SetPoint()).rms_error)"
    plain = os.environ | {"LC_ALL": "C", "PYTHONPATH": str(home)}
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{tmp_path}/file/x")
    shared = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    jobs = [
        subprocess.Popen([sys.executable, "-c", code], cwd=home, env=plain | extra, stdout=-1)
        for extra in (shared, shared, nowhere)
    ]
    printed = [float(job.communicate()[0]) for job in jobs]
    assert printed == [cl.simulate(cl.CAPS(), cl.SetPoint()).rms_error] * 3
    assert list((tmp_path / "cache").rglob("*.nbc"))


@pytest.mark.parametrize("method", [cl.RandomSearch(max_trials=3), cl.LQR()])
def test_an_unbounded_state_that_overflows_is_a_divergence(method):
    plant = cl.Plant(lambda state, u, p: (u, state[1] * state[1]), ("a", "b"))
    task = cl.Balance(plant, bounds={"a": 100}, start={"b": 1.0}, max_input=1, duration=10)
    run = cl.simulate(method, task)
    assert run.diverged and not run.success


def test_weights_that_overflow_are_a_divergence():
    assert cl.simulate(cl.FittedCritic(scales={"theta": 1e-200}), cl.Balance()).diverged


def test_a_cost_that_overflows_is_not_on_goal():
    run = cl.simulate(cl.LQR(), cl.Regulate(dc_motor(), start={"angle": 1e200}))
    assert run.diverged and not run.on_goal


def test_a_trial_that_starts_out_of_bounds_is_only_a_failure():
    plant = cl.Plant(lambda state, u, p: (state[1], u), ("a", "v"), outputs={"y": (1, 1)})
    start = {"a": (0.6, 1), "v": (0.6, 1)}
    run = cl.simulate(
        cl.ADHDP(max_trials=3), cl.Balance(plant, bounds={"y": 1}, start=start, max_input=1)
    )
    assert (run.trials, run.steps, run.capped) == (3, 0, True)
