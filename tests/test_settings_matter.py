"""Every setting changes a run. A new setting fails here until it is given a value to try."""

import math
from dataclasses import fields, replace

import pytest

from capslib import ADHDP, CAPS, Balance, CartPole, RandomSearch, SetPoint, Tracking, simulate

OTHER = {
    "gravity": 9.7,
    "cart_mass": 1.1,
    "pole_mass": 0.2,
    "half_length": 0.6,
    "plant": CartPole(pole_mass=0.2),
    "start": {"theta": 0.1},
    "max_input": 7.0,
    "dt": 0.005,
    "duration": 0.1,
    "controlled": ("theta_dot", "theta"),
    "fall_limit": math.radians(30.001),
    "scored_share": 0.25,
    "reference": lambda time: 0.05,
    "track_rate": False,
    "bounds": {"theta": math.radians(12), "x": 0.01},
    "restart": "same",
    "controller": "linear",
    "eta": 4000.0,
    "alpha": 1e-4,
    "failure_detector": False,
    "rule": "raw",
    "units": "degrees",
    "sign_at_zero": -1,
    "force": "unclipped",
    "first_distance": "zero",
    "gaussian": "narrow",
    "saturate": "all",
    "gradient_at": "next",
    "max_trials": 2,
    "hidden": 2,
    "inputs": "radians",
    "activation": "printed",
    "initial_weights": "nguyen-widrow",
    "weight_range": 0.5,
    "action_bias": True,
    "gamma": 0.8,
    "direction": "backward",
    "utility": "error",
    "critic_trainer": "lm",
    "critic_rate": 0.02,
    "critic_epochs": 10,
    "critic_bias": False,
    "critic_input": "sign",
    "zero_q_at_failure": True,
    "action_trainer": "lm",
    "action_rate": 0.02,
    "action_epochs": 50,
    "action_data": "fresh",
    "action_target": -0.1,
}
SHORT = Balance(duration=10)

#: An object to change, and the method and task that put it to work.
USES = [
    (CartPole(), lambda plant: (CAPS(), SetPoint(plant, duration=2))),
    (SetPoint(duration=2), lambda task: (CAPS(), task)),
    (Tracking(duration=2), lambda task: (CAPS(), task)),
    (SHORT, lambda task: (RandomSearch(max_trials=3), task)),
    (CAPS("fuzzy"), lambda method: (method, SetPoint(start={"theta": 0.8, "theta_dot": -0.1}))),
    (ADHDP(max_trials=3), lambda method: (method, SHORT)),
    (RandomSearch(max_trials=3), lambda method: (method, SHORT)),
]


def behaviour(method, task):
    """The outcome and what the plant and the network did, without a method's working."""
    run = simulate(method, task)
    shown = run.to_pandas().filter(["theta", "u", "action"])
    return repr(run.outcome), shown.to_numpy().tobytes()


@pytest.mark.parametrize(
    ("base", "use", "name"),
    [
        pytest.param(base, use, field.name, id=f"{type(base).__name__}.{field.name}")
        for base, use in USES
        for field in fields(base)
    ],
)
def test_the_setting_has_an_effect(base, use, name):
    if name == "integrator":
        value = {"rk4": "euler", "euler": "rk4"}[base.integrator]
    else:
        value = OTHER[name]
    before = behaviour(*use(base))
    assert behaviour(*use(replace(base))) == before
    assert behaviour(*use(replace(base, **{name: value}))) != before
