"""The work that the peers are given: the papers' constants, and capslib's own random draws."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import capslib as cl
from capslib.numerics.vectors import Array
from capslib.studies.trials import generator

# Naba's set-point task and rule.
WIDE = {"theta": (math.radians(-30), math.radians(30))}
ETA, ALPHA, CAPS_DT, CAPS_FORCE = 5000.0, 1e-5, 0.01, 20.0
CENTRES = np.radians([[-30, -20, 0, 20, 30], [-60, -30, 0, 30, 60]])
WIDTHS = np.radians([[20, 10, 10, 10, 20], [30, 15, 10, 15, 30]])

# Liu's task and networks.
LIU_DT, LIU_FORCE, MAX_ANGLE, MAX_X = 0.02, 10.0, math.radians(12), 2.4
FACTORS = np.array([1 / MAX_ANGLE, 1, 1 / MAX_X, 1])
GAMMA, RATE, CRITIC_EPOCHS, ACTION_EPOCHS = 0.9, 0.03, 20, 100
STEPS, MAX_TRIALS = 90_000, 1000


def cart_pole(state: Any, u: Any, gravity: float, sin: Callable, cos: Callable) -> tuple:
    """The rates of (theta, theta_dot, x, x_dot)."""
    theta, theta_dot, _, x_dot = state
    s, c = sin(theta), cos(theta)
    drive = (u + 0.05 * theta_dot**2 * s) / 1.1
    theta_ddot = (gravity * s - c * drive) / (0.5 * (4 / 3 - 0.1 / 1.1 * c**2))
    return theta_dot, theta_ddot, x_dot, drive - 0.05 / 1.1 * theta_ddot * c


def caps_task(steps: int = 2000) -> cl.SetPoint:
    """Naba's set-point task, from any angle within 30°."""
    return cl.SetPoint(start=WIDE, duration=steps * CAPS_DT)


def caps_starts(runs: int) -> Array:
    """A row for each run."""
    return caps_task().draw(0, np.arange(runs), 0)[1]


class Draws(NamedTuple):
    """All that is random in one learner's run. A network is (hidden weights, output weights)."""

    starts: Array  # a row for each trial
    actors: tuple[Array, Array]  # one for each trial of random search, or ADHDP's first
    critic: tuple[Array, Array] | None  # with biases last


def draws(run: int, learns: bool) -> Draws:
    """What capslib draws for this run of ADHDP, or of random search, under seed 0."""
    rng = generator(0, run)
    starts = cl.Balance().draw(0, run, np.arange(MAX_TRIALS))[1]
    flat = rng.uniform(-0.3, 0.3, (1 if learns else MAX_TRIALS, 37))
    actors = flat[:, :30].reshape(-1, 6, 5)[:, :, :4].copy(), flat[:, 30:36].copy()
    critic = rng.uniform(-0.3, 0.3, (6, 6)), rng.uniform(-0.3, 0.3, 7)
    return Draws(starts, actors, critic if learns else None)
