"""Check CAPS's estimate of dD/du against the true value, which takes the model that CAPS lacks."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from capslib.caps.rule import Tuning, distance
from capslib.numerics.compiling import kernel
from capslib.numerics.unrolling import load
from capslib.numerics.vectors import Array, matvec, scale, subtract
from capslib.plants.integrators import INTEGRATORS
from capslib.studies.results import Run
from capslib.tasks import Rules

NUDGE = 1e-4  # N


@cache
def _distances(dynamics: Any, integrate: Any) -> Any:
    def distances(
        states: Array, inputs: Array, goals: Array, rules: Rules, tuning: Tuning
    ) -> Array:
        d, like = np.empty(len(inputs)), rules.bounds
        for t, u in enumerate(inputs):
            after = integrate(
                dynamics, load(like, states, t * len(like), 1), u, rules.params, rules.dt
            )
            error = matvec(tuning.output, subtract(after, load(like, goals, t * len(like), 1)))
            d[t] = distance(scale(tuning.unit, error), u, tuning.alpha)
        return d

    return kernel(distances)


def updates(run: Run) -> pd.DataFrame:
    """A row for each step at which a CAPS run changed its weights.

    ``estimate`` is what the rule used for dD/du. ``true`` comes from taking that step again with
    slightly more and slightly less force. ``right`` is whether their signs agree.
    """
    task, table = run.task, run.to_pandas()
    changed = table.filter(regex=r"^w\d").diff().abs().sum(axis=1).to_numpy() > 0
    before = table.iloc[np.flatnonzero(changed) - 1]
    states = before[list(task.plant.states)].to_numpy().copy(order="C")
    measure = _distances(task.plant.dynamics, INTEGRATORS[task.integrator])
    more, less = (
        measure(
            states,
            before["u"].to_numpy() + nudge,
            task.goals[changed],
            task.rules,
            run.history[0].agent.settings,
        )
        for nudge in (NUDGE, -NUDGE)
    )
    result = table.loc[changed, ["time", "slope"]].rename(columns={"slope": "estimate"})
    result["true"] = (more - less) / (2 * NUDGE)
    result["right"] = np.sign(result["estimate"]) == np.sign(result["true"])
    return result
