"""Measure the network critics, and write the tables that the chapter "Swing-up" includes."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pendulum import SWING_UP, mean_cost, sac
from scipy.ndimage import map_coordinates
from swing_problems import ARM, CART_POLE, HELD_BACK, OSCILLATOR
from timing import span, table

import capslib as cl
from capslib.numerics.vectors import Array

FIRST_SEED = 100  # the defaults were chosen on seeds under 10
HDP, DHP = cl.HDP(critic="network"), cl.DHP(critic="network")


def grid_cost() -> float:
    """Gymnasium's score for value iteration on 241 × 201 states of the pendulum."""
    high, shape = np.array([math.pi, 8]), np.array([241, 201])
    states = (np.indices(shape).reshape(2, -1).T / (shape - 1) * 2 - 1) * high

    def q(values: Array, x: Array, torque: float) -> Any:
        u = np.full(len(x), torque)
        at = (SWING_UP.wrapped(SWING_UP.simulator.steps(x, u)) / high + 1) / 2 * (shape - 1)
        return SWING_UP.costs(x, u) + map_coordinates(values, at.T, order=1, mode="nearest")

    values, torques = np.zeros(shape), np.linspace(-2, 2, 41)
    for _ in range(120):
        values = np.min([q(values, states, u) for u in torques[::5]], axis=0).reshape(shape)

    def act(seen: Array) -> Any:
        x = np.column_stack([np.arctan2(seen[:, 1], seen[:, 0]), seen[:, 2]])
        return torques[np.argmin([q(values, x, u) for u in torques], axis=0)]

    return mean_cost(act)


def in_gymnasium(policy: cl.Policy) -> float:
    return mean_cost(lambda seen: [policy((math.atan2(s, c), speed)) for c, s, speed in seen])


def upright(task: cl.Regulate, policy: cl.Policy) -> float:
    """The percentage of 100 starts whose angles are within 5° throughout the last second."""
    second = round(1 / task.dt) + 1
    ends = [
        run.to_pandas()[list(task.angles)][-second:] for run in cl.study(policy, task, runs=100)
    ]
    return float(100 * np.mean(np.cos(ends).min(axis=(1, 2)) > math.cos(math.radians(5))))


def policy_error(policy: cl.Policy) -> float:
    """The oscillator's policy against the best one, in percent of its root mean square."""
    x = np.indices((21, 21)).reshape(2, -1).T / 10 - 1
    best = -x.prod(axis=1)
    return float(100 * np.linalg.norm([*map(policy, x)] - best) / np.linalg.norm(best))


def cost(task: cl.Regulate, method: Any) -> float:
    return float(cl.study(method, task, runs=100).to_pandas().cost.mean())


def learn(method: Any, task: cl.Regulate, seeds: int, score: Callable[..., float]) -> pd.DataFrame:
    """A row for each seed. A run that says it has not learned has no score."""
    cl.simulate(cl.LQR(), task)
    cl.simulate(replace(method, max_sweeps=20), task)  # to compile
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        start = time.process_time()
        run = cl.simulate(method, task, seed=seed)
        row = {"seconds": time.process_time() - start, "steps": run.experience}
        rows.append(row | {"score": score(run.policy) if run.converged else math.nan})
        print(method, seed, run.status, rows[-1], file=sys.stderr)
    return pd.DataFrame(rows)


def row(name: str, runs: pd.DataFrame, measure: str) -> dict[str, str]:
    scores = runs.score.dropna()
    spread = f"{scores.mean():.1f} ({scores.min():.1f} to {scores.max():.1f})"
    return {
        "Problem and method": name,
        "Seeds that learned": f"{len(scores)} of {len(runs)}",
        "Their mean (and range)": measure.format(spread) if len(scores) else "–",
        "Steps on the plant": f"{runs.steps.mean():,.0f}" if runs.steps.any() else "–",
        "CPU time": span(runs.seconds.mean()),
    }


def page(by_sac: pd.DataFrame) -> str:
    two, three = (replace(HDP, model="network", trials=trials) for trials in (2, 3))
    pole_up, short = partial(upright, CART_POLE), replace(CART_POLE, duration=4)
    paid, up = "cost: {}", "upright, %: {}"
    tuned = [
        row("Pendulum-v1: HDP", learn(HDP, SWING_UP, 10, in_gymnasium), paid),
        row("The same, model learned", learn(two, SWING_UP, 10, in_gymnasium), paid),
        row("Pendulum-v1: SAC", by_sac.rename(columns={"cost": "score"}), paid),
        row("Pendulum-v1: DHP", learn(DHP, SWING_UP, 10, in_gymnasium), paid),
        row("Cart-pole from hanging: HDP", learn(HDP, CART_POLE, 10, pole_up), up),
        row("The same, model learned", learn(three, short, 20, pole_up), up),
        row("Two-link arm from any pose: HDP", learn(HDP, ARM, 10, partial(upright, ARM)), up),
        row("Oscillator: DHP", learn(DHP, OSCILLATOR, 10, policy_error), "error in u, %: {}"),
    ]
    held_back = []
    for name, task in HELD_BACK.items():
        ours = row(name, learn(HDP, task, 3, partial(cost, task)), paid)
        del ours["Steps on the plant"]
        held_back.append(ours | {"LQR's cost": f"{cost(task, cl.LQR()):,.1f}"})
    return f"""<!-- Written by benchmarks/swing_up.py. -->

{table(tuned)}

Pendulum-v1 is scored in Gymnasium, where the grid's policy costs {grid_cost():.1f} from the same
starts. Upright means within 5° throughout the last second of ten. Times are for one seed, once
compiled. No default was chosen on these seeds, or on any of the next five plants, which `HDP`
learns from their equations.

{table(held_back)}
"""


if __name__ == "__main__":
    text = page(pd.DataFrame(sac(seed, 5000) for seed in range(3)))
    (Path(__file__).parents[1] / "book" / "swing-up-results.md").write_text(text, encoding="utf-8")
