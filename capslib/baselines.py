"""Methods to measure the others against: one that learns nothing, and one that knows the model."""

from collections.abc import Generator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
lazy from scipy import linalg

from capslib.critics.actors import NetworkLearner, network_agent
from capslib.critics.fitted import FittedCritic
from capslib.critics.polynomials import linear_agent
from capslib.methods import Agent, Controller, Experience, Planner, Solution, Weighted
from capslib.numerics.unrolling import leaves, shaped
from capslib.numerics.vectors import Array
from capslib.tasks import Balance, Regulate, SetPoint, Tracking
from capslib.tasks.costs import states_that_matter


@dataclass(frozen=True, repr=False, kw_only=True)
class RandomSearch(NetworkLearner):
    """The control for a learner: a fresh random policy for each trial, and no learning.

    By default the policy is the action network of `ADHDP`, and it takes the same settings for that:
    ``hidden``, ``inputs``, ``activation``, ``initial_weights``, ``weight_range`` and
    ``action_bias``. Under one seed both methods have the same first trial and the same starts.

    Parameters
    ----------
    prior
        A `FittedCritic` to be the control for instead. The policy is then that method's, with its
        features, scales, symmetry and exploration, and with standard normal weights.
    max_trials
        A run that has not succeeded by then is reported as capped.
    """

    prior: FittedCritic | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior is None:
            return
        if not isinstance(self.prior, FittedCritic):
            raise TypeError(f"prior must be a FittedCritic(), not {self.prior!r}")
        unused = (field.name for field in fields(NetworkLearner) if field.name != "max_trials")
        self.refuse_changed(unused, "where a prior replaces the action network")

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        if self.prior is None:
            wiring = self.wiring(task)
            while True:
                yield network_agent(self.new_network(rng, task), wiring)
        agent, like = self.prior.agents(task), self.prior.initial_weights(task, rng)
        while True:
            yield agent(shaped(like, iter(rng.standard_normal(len(leaves(like))).tolist())))


@dataclass(frozen=True, repr=False, kw_only=True)
class LQR(Weighted, Controller, Planner):
    """The linear-quadratic regulator: the reference that is given the model, and learns nothing.

    It linearises one step of the plant about rest, and takes the gain K that minimises the sum of
    x'Qx + u'Ru from SciPy's Riccati solver. Then u = -K (x - goal), clipped or reduced to its sign
    as the task requires. It is not told of noise or delay, and has no feed-forward term. For a
    cost of your own it takes the quadratic that matches near rest, with any cross term.

    Parameters
    ----------
    Q
        A matrix over all the states. By default it is that of `Regulate`; on other tasks, each
        controlled or bounded state weighs one over its failure limit squared, or else 1. States
        that neither have a weight nor affect one that has, such as Naba's cart, are left out.
    R
        By default that of `Regulate`, or else one over the square of each input's limit.
    """

    tasks = (SetPoint, Tracking, Balance, Regulate)
    exact = True

    def _solve(self, task: Any) -> tuple[Array, Array]:
        q, cross, r = task.cost_near_rest
        q, r = self.in_place_of(q, r)
        a, b = task.simulator.linear_step
        matters = states_that_matter(q, a)
        if not matters.any():
            raise ValueError("LQR needs a cost with a term in the square of some state")
        p, kept = np.zeros_like(q), np.ix_(matters, matters)
        try:
            p[kept] = linalg.solve_discrete_are(a[kept], b[matters], q[kept], r, s=cross[matters])
            gain = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a + cross.T)
        except ValueError as error:
            raise ValueError(f"no linear feedback can stabilise this plant: {error}") from None
        if not np.abs(np.linalg.eigvals((a - b @ gain)[kept])).max() < 1 + 1e-9:
            raise ValueError(
                "no linear feedback can stabilise this plant: u misses an unstable mode"
            )
        return gain, p

    def riccati(self, task: Any) -> tuple[Array, Array]:
        """The gain K, and the matrix P of the least cost-to-go x'Px, on the linearised plant."""
        gain, p = self._solve(task)
        return gain[0] if len(gain) == 1 else gain, p

    def agent(self, task: Any) -> Agent:
        return _rounded_agent(self._solve(task)[0])

    def solve(self, task: Any, rng: np.random.Generator) -> Solution:
        gain, p = self._solve(task)
        return Solution(
            _rounded_agent(gain), lambda x: ((x @ p) * x).sum(axis=1), gain=gain, experience=0
        )


def _rounded_agent(gain: Array) -> Agent:
    """LAPACK's last digits vary by processor, and a switching input would magnify them."""
    return linear_agent(np.char.mod("%.7g", gain).astype(float))
