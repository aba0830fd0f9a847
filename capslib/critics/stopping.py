"""When iteration on `Regulate` has settled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from capslib.critics.polynomials import Polynomial, monomials, polynomial_agent
from capslib.methods import Planner, Solution
from capslib.numerics.threads import heed
from capslib.numerics.vectors import Array
from capslib.settings import Positive, Within
from capslib.tasks import Regulate
from capslib.tasks.regions import Region

DIVERGED = 1e30  # times the first critic


class Learned(NamedTuple):
    """Where learning stands after a sweep."""

    actor: Polynomial
    costate: Polynomial  # dJ/dx
    look_back: int  # it has settled if it is as it was so many sweeps ago; with 0, it cannot have
    discount: float


def half_way(sweep: int) -> int:
    """How far value iteration must look back. One sweep's change is small in any slow problem."""
    return (sweep + 1) // 2 if sweep > 1 else 0


def integral(costate: Polynomial, x: Array) -> Array:
    """J: the integral of the costate along the straight line from zero to each row of x."""
    degrees = monomials(len(costate.sizes), costate.degree).degrees
    mean_slope = replace(costate, weights=costate.weights / (degrees[:, None] + 1))
    return np.asarray((mean_slope(x) * x).sum(axis=1))


def _norm(a: Any) -> float:
    return math.sqrt(np.vdot(a, a))


def _largest_change(now: Array, then: Array) -> float:
    """The largest relative change of the quadratic form z'Pz, over all directions z.

    A mode that costs little so far, but is still growing, shows in no norm of P.
    """
    values, vectors = np.linalg.eigh(now + now.T)
    whiten = vectors / np.sqrt(np.abs(values) + 1e-12 * np.abs(values).sum() + 1e-300)
    change = whiten.T @ (now + now.T - then - then.T) @ whiten
    return float(np.abs(np.linalg.eigvalsh(change)).max())


@dataclass(frozen=True, repr=False, kw_only=True)
class Iterating(Planner):
    """A method that sweeps over samples until its weights settle. `HDP` describes the settings."""

    samples: Annotated[int, Within(1, 100_000)] | None = None
    tolerance: Positive = 3e-3
    max_sweeps: Annotated[int, Within(1, 1_000_000)] = 50_000

    def _close(self, now: Any, then: Any, floor: float = 0.0) -> bool:
        return _norm(now - then) <= self.tolerance * (_norm(now) + floor)

    def settle(self, task: Regulate, region: Region, sweeps: Iterator[Learned]) -> Solution:
        """Take sweeps until they settle, diverge or run out."""
        states, inputs, status = region.sizes, region.input_sizes, "not converged"
        gains, curvatures, sizes, critics = [], [], [], []
        floor = 1e-6 * inputs.min() / states.max()
        with np.errstate(all="ignore"):
            for actor, costate, look_back, discount in sweeps:
                heed()
                scaled = costate.weights * states, actor.weights / inputs
                gains.append(-actor.slope_at_zero)
                curvatures.append(scaled[0][1 : 1 + len(states)])
                sizes.append((_norm(scaled[0]), _norm(scaled[1]) + 1e-6))
                critics.append((partial(integral, costate), discount))
                then = -1 - look_back
                if not (sizes[-1][0] <= DIVERGED * (sizes[0][0] or 1) and sizes[-1][1] < DIVERGED):
                    status = "diverged"
                elif (
                    look_back
                    and all(map(self._close, sizes[-1], sizes[then], strict=True))
                    and self._close(gains[-1], gains[then], floor)
                    and _largest_change(curvatures[-1], curvatures[then]) <= self.tolerance
                ):
                    status = "converged"
                if status != "not converged" or len(gains) == self.max_sweeps:
                    break
            size = np.array(sizes)[:, 0]
            change = np.abs(np.diff(size, prepend=0)) / size
        values, discounts = zip(*critics, strict=True)
        history = pd.DataFrame(
            np.column_stack([np.reshape(gains, (len(gains), -1)), change, discounts]),
            pd.RangeIndex(1, len(gains) + 1, name="sweep"),
            [*task.gain_names, "change", "discount"],
        )
        agent = polynomial_agent(actor)
        return Solution(agent, values[-1], discount, status, gains[-1], history, critics=values)
