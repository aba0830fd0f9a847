"""The loop of Liu's Fig. 1 when the critic and the action module are networks."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from capslib.critics.action_network import ActionNetwork, best_inputs
from capslib.critics.model import Model, Step
from capslib.critics.model_network import network_model, starts, trial
from capslib.critics.network_critics import FLOOR, NetworkCritic
from capslib.methods import Solution
from capslib.numerics.threads import heed
from capslib.numerics.vectors import Array
from capslib.tasks import Regulate
from capslib.tasks.regions import Region

RATE = 0.01  # of Adam, until it falls to zero over the second half of a round
TRUST = 2  # over a path, the targets' trust in the critic's own estimates adds up to this
LIFE = 5  # sweeps for which a walker goes on from its start
LESSONS = 5000  # states at which the actor is shown the best input, in each sweep
SWEEPS = 50  # in a round
ROUNDS = 3  # at most


class Design(NamedTuple):
    """What a method of the family brings."""

    critic: type[NetworkCritic]
    target: Callable[[Step, Any, float], Array]
    gamma: float
    samples: int | None
    max_sweeps: int


class Networks:
    """A critic and an actor, which learn on a model."""

    def __init__(
        self, design: Design, task: Regulate, region: Region, rng: np.random.Generator
    ) -> None:
        self.design, self.task, self.region, self.rng = design, task, region, rng
        self.model: Model = task.simulator.steps
        self.horizon = int(np.clip(task.steps // 20, 10, 50))
        self.probes = region.states(rng, 250)
        typical = task.costs(self.probes, 0 * region.inputs(rng, 250)).mean()
        if not typical > 0:
            raise ValueError("a network critic needs a cost on the states, and found none")
        self.critic = design.critic(task, self.horizon * typical, rng)
        self.actor = ActionNetwork(task, region.input_sizes, rng)
        self.count = design.samples or min(500 * len(region.sizes), 1500)
        self.walkers = starts(task, self.count // 2, rng)
        self.history: list[list[float]] = []
        self.critics: list[Callable[[Array], Array]] = []

    def near_region(self, x: Array) -> Array:
        """The networks know nothing far outside the region, so the model's states stop there."""
        edge = np.where(self.actor.layers.periodic, np.inf, 1.5 * self.region.sizes)
        return np.asarray(np.nan_to_num(x).clip(-edge, edge))

    def follow(self, x: Array, steps: int) -> Iterator[Step]:
        """The actor's steps on the model, from each row of x."""
        for _ in range(steps):
            heed()
            yield (step := Step(self.task, self.model, self.region, x, self.actor(x)))
            x = self.near_region(step.x_next)

    def sweep(self, rate: float) -> None:
        """Fit the critic to what the actor costs, and the actor to what the critic prefers."""
        rng, gamma, walking = self.rng, self.design.gamma, len(self.walkers)
        again = slice(len(self.history) % LIFE, None, LIFE)
        self.walkers[again] = starts(self.task, walking, rng)[again]
        anywhere = rng.permutation(self.region.states(rng, self.count))[: self.count - walking]
        anywhere[::4] *= rng.random((len(anywhere[::4]), 1)) ** 2  # toward the goal
        path = list(self.follow(np.vstack([self.walkers, anywhere]), self.horizon))
        end = self.near_region(path[-1].x_next)
        self.walkers = end[:walking]

        # Going backward, what comes later is a blend of the next target and the critic, as in TD.
        later, backward, trust = self.critic(end), [], TRUST / self.horizon
        for step in reversed(path):
            backward.append(self.design.target(step, lambda _, known=later: known, gamma))
            later = (1 - trust) * backward[-1] + trust * self.critic(step.x)
        x, targets = np.vstack([step.x for step in path]), np.vstack(backward[::-1])
        self.critic.fit(x, targets, rate, rng)

        shown = rng.permutation(len(x))[:LESSONS]
        x, usual = x[shown], self.actor(x[shown])
        base = self.model(x, usual)

        def q(u: Array) -> Array:
            return self.task.costs(x, u) + gamma * self.critic.height(self.model(x, u), base)

        u, stakes = best_inputs(q, usual, self.actor.sizes, self.actor.limits)
        self.actor.fit(x, u, stakes / (FLOOR + self.critic.size(targets[shown])), rate, rng)

    def try_out(self, x: Array) -> tuple[bool, float]:
        """On the model: whether the actor fails to bring x to the goal, and its cost."""
        cost, steps, last = 0.0, int(np.clip(self.task.steps, 200, 10_000)), []
        for k, step in enumerate(self.follow(x, steps)):
            cost += self.design.gamma**k * step.U.mean()
            last += [step.x_next] * (k >= 0.9 * steps - 1)
        return bool(self.task.arrived(np.array(last)).mean() < 0.99), cost

    def learn(self, sweeps: int) -> bool:
        """A round of sweeps. Keep the best of its last few, and say whether that one arrives."""
        sweeps = min(sweeps, self.design.max_sweeps - len(self.history))
        x, tried = starts(self.task, 200, self.rng), []
        nudges = 1e-3 * np.diag(self.region.sizes)
        for left in tqdm(range(sweeps, 0, -1), unit="sweep", delay=1, leave=False, disable=None):
            before = self.critic(self.probes)
            self.sweep(RATE * min(1, 2 * left / sweeps))
            now = self.critic(self.probes)
            gain = (self.actor(-nudges) - self.actor(nudges)).T / (2 * nudges.sum(axis=1))
            change = float(np.linalg.norm(now - before) / np.linalg.norm(now))
            self.history.append([*gain.flat, change, self.design.gamma])
            self.critics.append(deepcopy(self.critic).value)
            if left in (1, 4, 7):
                tried.append((self.try_out(x), deepcopy((self.critic, self.actor))))
        if not tried:
            return False
        (fails, _), (self.critic, self.actor) = min(tried, key=lambda each: each[0])
        return not fails


def learn_networks(
    design: Design, task: Regulate, trials: int, rng: np.random.Generator
) -> Solution:
    """Learn on the plant's own function, or on a model that is fitted to so many trials."""
    region = task.learning_region() if not trials else task.whole_region
    networks, seen = Networks(design, task, region, rng), []
    with np.errstate(all="ignore"):
        for k in range(trials):
            if k:
                networks.learn(SWEEPS // 2)
            seen.append(trial(task, networks.actor if k else None, rng))
            networks.model = network_model(task, seen, rng)
        arrives = any(networks.learn(SWEEPS) for _ in range(ROUNDS))
    index = pd.RangeIndex(1, len(networks.history) + 1, name="sweep")
    return Solution(
        networks.actor.agent(),
        networks.critic.value,
        design.gamma,
        "converged" if arrives else "not converged",
        history=pd.DataFrame(networks.history, index, [*task.gain_names, "change", "discount"]),
        experience=sum(len(x) for x, _, _ in seen),
        critics=networks.critics,
        approximate=True,
    )
