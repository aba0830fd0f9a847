"""Value iteration and policy iteration, for any critic that is linear in its weights."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from capslib.critics.model import Model, Step
from capslib.critics.polynomials import Polynomial, fitter
from capslib.critics.stopping import Learned, half_way
from capslib.numerics.vectors import Array
from capslib.tasks import Regulate
from capslib.tasks.costs import states_that_matter
from capslib.tasks.regions import Region
lazy from capslib.critics.family import ModelBased

#: Policy iteration takes some ten sweeps. After this many, it gives up.
PATIENCE = 60


class Modules:
    """Liu's three modules, at the sampled states x. The design says what each is fitted to."""

    def __init__(
        self,
        design: ModelBased,
        task: Regulate,
        model: Model,
        region: Region,
        x: Array,
        limited: bool,  # whether the inputs have the task's limits; if not, the problem is linear
    ) -> None:
        self.design, self.task, self.model, self.region, self.x = design, task, model, region, x
        self.limited, self.limits = limited, np.where(limited, task.max_inputs, np.inf)
        self.fit_critic = design.fitter(x, region.sizes)
        self.fit_actor = fitter(x, region.sizes, 1, design.degree - 1)
        # A state that never shows in the cost may drift, and would let rounding errors grow.
        matters = states_that_matter(task.cost_near_rest[0], task.simulator.linear_step[0])
        self.free = ~matters & (not limited)

    def step(self, actor: Polynomial) -> Step:
        """The model: one step from each state, under the actor's inputs."""
        u = actor(self.x).clip(-self.limits, self.limits)
        du_dx = actor.jacobian(self.x) * (abs(u) < self.limits)[..., None]
        return Step(self.task, self.model, self.region, self.x, u, du_dx)

    def refit(self, step: Step, critic: Polynomial, gamma: float) -> Polynomial:
        """The critic, fitted to its targets."""
        return self.fit_critic(self.design.target(step, critic, gamma)).without(self.free)

    def improve(self, step: Step, costate: Polynomial, gamma: float) -> Polynomial:
        """The actor, fitted to the inputs that the costate prefers."""
        better = self.design.actor_target(step, costate, gamma)
        return self.fit_actor(better.clip(-self.limits, self.limits)).without(self.free)

    def along(self, actor: Polynomial) -> Modules:
        """The modules at these states, and at others that the actor passes on its way to rest.

        A path may leave the region before it returns. A critic that is fitted only inside must
        guess what it costs out there, and policy iteration then builds on that guess without limit.
        """
        sizes, path, now = np.abs(self.x).max(axis=0), [], self.x
        for step in range(1, 2049):
            u = actor(now).clip(-self.limits, self.limits)
            now = self.task.wrapped(self.model(now, u)).clip(-10 * sizes, 10 * sizes)
            far = np.abs(now / sizes).max(axis=1)
            if step & (step - 1) == 0:  # steps 1, 2, 4, 8, ...
                path.append(now)
            if not np.median(far) > 0.1:
                break
        more = np.vstack([self.x, *(states[far < 1] for states in path[-4:])])
        return Modules(self.design, self.task, self.model, self.region, more, self.limited)


def value_iteration(
    modules: Modules, actor: Polynomial, critic: Polynomial, gamma: float
) -> Iterator[Learned]:
    """Let the critic look one step further ahead, and then improve the actor."""
    for sweep in count(1):
        step = modules.step(actor)
        critic = modules.refit(step, critic, gamma)
        actor = modules.improve(step, costate := modules.design.costate(critic), gamma)
        yield Learned(actor, costate, half_way(sweep), gamma)


def evaluate(
    modules: Modules, step: Step, like: Polynomial, gamma: float, margin: float
) -> tuple[Polynomial, float]:
    """The critic that one more refit would not change, and the discount under which it is.

    A refit takes the weights w to c + gamma Mw. If that diverges, the actor's cost is infinite, and
    we judge it under a discount that makes it finite by this margin.
    """
    shape, size = like.weights.shape, like.weights.size
    zero_and_units = replace(like, weights=np.eye(size + 1, size, -1).reshape(-1, *shape))
    refitted = modules.refit(step, zero_and_units, 1.0).weights.reshape(-1, size)
    c, m = refitted[0], (refitted[1:] - refitted[0]).T
    growth = np.abs(np.linalg.eigvals(m)).max()
    discount = gamma if gamma * growth < 1 - 1e-7 else (1 - margin) / growth
    weights = np.linalg.solve(np.eye(size) - discount * m, c)
    return replace(like, weights=weights.reshape(shape)), float(discount)


def policy_iteration(
    modules: Modules, actor: Polynomial, critic: Polynomial, gamma: float
) -> Iterator[Learned]:
    """Find the actor's whole cost-to-go, and then improve the actor."""
    before, margin = 0.0, 1e-3
    for _ in range(PATIENCE):
        step = modules.step(actor)
        try:
            critic, discount = evaluate(modules, step, critic, gamma, margin)
        except np.linalg.LinAlgError:  # the actor has overflowed
            break
        actor = modules.improve(step, costate := modules.design.costate(critic), discount)
        yield Learned(actor, costate, int(discount == before == gamma), discount)
        # An input that hardly reaches an unstable motion needs a larger cost to make it try.
        stalled = discount < min(gamma, before + margin)
        before, margin = discount, max(margin / 10, 1e-10) if stalled else margin
