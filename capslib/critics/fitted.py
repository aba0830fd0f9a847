"""Our critic for Liu's problem: fitted Q iteration on replayed transitions, with no actor."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from capslib.critics.fitted_q import fitted_q
from capslib.critics.networks import Form, Network, backward, uniform_network
from capslib.critics.saved import SIGN, NetworkFormula
from capslib.critics.stopping import Iterating
from capslib.critics.trainers import (
    ON_BATCH,
    Batch,
    Training,
    batch,
    ridge_regression,
    sample,
    set_target,
)
from capslib.methods import Agent, Experience, Learner, Sense, Solution
from capslib.numerics.compiling import equation, kernel
from capslib.numerics.vectors import Array, Vector, add, dot, multiply, products, scale, subtract
from capslib.settings import Discount, NonNegative, Positive, Scales, Share, Within
from capslib.tasks import Balance, Regulate
from capslib.tasks.disturbances import AGENT_DRAW, draw

WITH_BIASES = Form(bias=1.0, gain=1.0)

Model = Callable[[Any, Vector, float], tuple[float, Any]]


# Each kind of critic gives Q at the scaled state z and the action a = ±1, and dQ/dw.


@equation
def symmetric_quadratic(w: Vector, z: Vector, a: float) -> tuple[float, Vector]:
    """Q = w'phi, with phi = (a z, each z_i z_j). No feature changes under (z, a) -> (-z, -a)."""
    phi = scale(a, z) + products(z)
    return dot(w, phi), phi


@equation
def any_quadratic(w: Vector, z: Vector, a: float) -> tuple[float, Vector]:
    """The same, with the features that symmetry rules out."""
    phi = scale(a, z) + products(z) + z + (a,)
    return dot(w, phi), phi


@equation
def any_network(w: Network, z: Vector, a: float) -> tuple[float, Network]:
    """Liu's 5-6-1 critic."""
    q, by_weights, _ = backward(w, z + (a,), WITH_BIASES)
    return q, by_weights


@equation
def symmetric_network(w: Network, z: Vector, a: float) -> tuple[float, Network]:
    """Liu's critic, averaged over a situation and its mirror image."""
    q, by_weights = any_network(w, z, a)
    mirrored, by_weights_mirrored = any_network(w, scale(-1.0, z), -a)
    return 0.5 * (q + mirrored), scale(0.5, add(by_weights, by_weights_mirrored))


MODELS: dict[tuple[str, bool], Model] = {
    ("quadratic", True): symmetric_quadratic,
    ("quadratic", False): any_quadratic,
    ("network", True): symmetric_network,
    ("network", False): any_network,
}


class Acting(NamedTuple):
    """What the agent needs, apart from the critic's weights."""

    factors: Vector
    exploration: float
    calm_steps: int
    toss_ties: bool
    max_input: float


@equation
def choose(q_right: float, q_left: float, sense: Sense, acting: Acting) -> float:
    """The action with the lower Q, or now and then the toss of a coin."""
    luck = draw(sense.key, sense.step, AGENT_DRAW)
    exploring = sense.step >= acting.calm_steps and luck < acting.exploration
    if exploring or (acting.toss_ties and q_right == q_left):
        return 1.0 if draw(sense.key, sense.step, AGENT_DRAW + 1) < 0.5 else -1.0
    return 1.0 if q_right <= q_left else -1.0


@equation
def bellman_target(failure: float, q_right: float, q_left: float, gamma: float) -> float:
    """y = U + gamma (1 - U) min Q(z', a). Nothing follows a failure, and no cost is negative."""
    return failure + gamma * (1 - failure) * max(0.0, min(q_right, q_left))


class Stored(NamedTuple):
    """Stored transitions, a row for each, or just one of them."""

    z: Any
    a: Any
    z_next: Any
    failed: Any
    root_weight: Any  # the square root of its weight in the fit
    target: Any


@cache
def _act_and_fit(model: Model, regress: Any) -> tuple[Any, Any]:
    @equation
    def act(w: Any, sense: Sense, acting: Acting) -> tuple[Any, float, Vector]:
        z = multiply(acting.factors, subtract(sense.state, sense.goal))
        a = choose(model(w, z, 1.0)[0], model(w, z, -1.0)[0], sense, acting)
        return w, a * acting.max_input, ()

    @equation
    def residual(w: Any, step: Stored, context: Any) -> tuple[float, Any]:
        q, by_weights = model(w, step.z, step.a)
        return step.root_weight * (q - step.target), scale(step.root_weight, by_weights)

    def fit(w: Any, stored: Batch, gamma: float, sweeps: int, how: Any) -> Any:
        for _ in range(sweeps):
            for i in range(stored.size):
                step = sample(stored, i)
                right, left = model(w, step.z_next, 1.0)[0], model(w, step.z_next, -1.0)[0]
                set_target(stored, i, bellman_target(step.failed, right, left, gamma))
            w = regress(residual, w, stored, 0.0, how)
        return w

    return act, kernel(fit)


@dataclass(frozen=True, repr=False, kw_only=True)
class FittedCritic(Learner, Iterating):
    """Our own method, not Liu's: a critic Q(state, action), refitted to stored transitions.

    It has no model and no action network, and hears of nothing but failure. It takes the action
    with the lower Q. After each failure it stores a few transitions, and fits Q afresh to all that
    it has, by sweeps of fitted Q iteration.

    **The features, the symmetry and the scales are prior knowledge**, and the defaults were tuned
    on Liu's cart-pole. ``RandomSearch(prior=FittedCritic())`` is the control that has them too.

    On `Regulate` it is the model-free member of the `HDP` family. Q is quadratic in the state and
    a continuous input, and is fitted to sampled transitions. There it takes ``gamma``, and
    ``samples``, ``tolerance`` and ``max_sweeps`` as `HDP` does. The rest are for `Balance`.
    It learns as if the input had no limit, and its policy is then clipped.

    Parameters
    ----------
    critic
        ``"quadratic"`` in the scaled state z and the action, or Liu's 5-6-1 ``"network"``.
    symmetric
        Whether to build in Q(-z, -a) = Q(z, a).
    scales
        For each named state, the size by which it is divided to give z. Off the cart-pole, the
        default is its bound, or its largest start, or else 1.
    gamma
        The discount: by default 0.9 on `Balance`, and 1 on `Regulate`.
    exploration, calm_steps
        The chance at each step that a coin picks the action, once a trial has had so many steps
        to catch the pole. A run's ``policy`` does not explore.
    toss_ties
        Whether a coin also picks when both actions have the same Q, as in all of the first trial.
    memory
        Each failure multiplies the weight of the older transitions by this.
    first_steps
        How many transitions to store from the start of each trial. The failing one is stored too.
    sweeps
        How many times to work out the targets and refit, after each failure.
    action_ridge, state_ridge
        The quadratic critic's penalties on its squared weights: for the terms a·z, and the rest.
    epochs, weight_range
        The network's Levenberg-Marquardt steps in each sweep, and the size of the random weights
        from which each of a run's fits starts.
    max_trials
        A run that has not succeeded by then is reported as capped.
    """

    critic: Literal["quadratic", "network"] = "quadratic"
    symmetric: bool = True
    scales: Scales = None
    gamma: Discount | None = None
    exploration: Share = 0.01
    calm_steps: Annotated[int, Within(0)] = 100
    toss_ties: bool = True
    memory: Share = 0.45
    first_steps: Annotated[int, Within(0)] = 30
    sweeps: Annotated[int, Within(1, 100_000)] = 10
    action_ridge: Positive = 7.0
    state_ridge: Positive = 0.13
    epochs: Annotated[int, Within(1, 1000)] = 1
    weight_range: NonNegative = 0.01

    tasks = (Balance, Regulate)

    def check(self, task: Balance | Regulate) -> None:
        sweeping = {field.name for field in fields(Iterating)}
        if isinstance(task, Regulate):
            others = (f.name for f in fields(self) if f.name not in {"gamma", *sweeping})
            self.refuse_changed(others, "on Regulate")
            return
        self.need_one_input(task)
        self.refuse_changed(sweeping, "on Balance")
        quadratic = self.critic == "quadratic"
        unused = ("epochs", "weight_range") if quadratic else ("action_ridge", "state_ridge")
        self.refuse_changed(unused, f"with critic={self.critic!r}")

    def solve(self, task: Regulate, rng: np.random.Generator) -> Solution:
        (region, spent), gamma = task.sampling_region, self.gamma or 1.0
        variables = len(region.sizes) + len(region.input_sizes)
        data = task.transitions(rng, self.samples or max(100, variables * (variables + 1)))
        solution = self.settle(task, region, fitted_q(data, region, gamma))
        return solution._replace(gamma=gamma, experience=spent + len(data.x))

    def factors(self, task: Balance) -> Vector:
        """What each state is multiplied by."""
        tuned = task.plant.presets.get("FittedCritic", {})
        return tuple(1 / size for size in task.sizes(tuned | dict(self.scales or {})).values())

    def initial_weights(self, task: Balance, rng: np.random.Generator) -> Any:
        """Zeros for the quadratic critic. A network must start from small random ones."""
        n = len(task.plant.states)
        if self.critic == "network":
            return uniform_network(rng, n + 1, 6, self.weight_range)
        return (0.0,) * (n + n * (n + 1) // 2 + (0 if self.symmetric else n + 1))

    def _parts(self) -> tuple[Model, Any, Any]:
        model = MODELS[self.critic, self.symmetric]
        regress = ridge_regression if self.critic == "quadratic" else ON_BATCH["lm"]
        return model, *_act_and_fit(model, regress)

    def agents(self, task: Balance) -> Callable[[Any], Agent]:
        """A function from the critic's weights to the agent that acts on them."""
        (model, act, _), factors = self._parts(), self.factors(task)
        acting = Acting(factors, self.exploration, self.calm_steps, self.toss_ties, task.max_input)
        greedy = acting._replace(exploration=0.0, toss_ties=False)

        def q_value(w: Any, state: Sequence[float], action: float) -> float:
            return model(w, multiply(factors, tuple(state)), action)[0]

        formula = partial(self._formula, acting)
        return lambda w: Agent(act, w, acting, greedy, (), partial(q_value, w), formula)

    def _formula(self, acting: Acting, w: Any) -> NetworkFormula:
        """The policy is the sign of Q(z, -1) - Q(z, 1), which is linear in z, or one network."""
        n = len(acting.factors)
        if self.critic == "quadratic":
            layers: Any = [(-np.array([w[:n]]), [0.0 if self.symmetric else -w[-1]])]
        else:
            # Each unit has a copy for each term, sign Q(side z, a). At z = 0, neighbours cancel.
            mirrored = [(-1, -1, -1), (1, -1, 1)] if self.symmetric else []
            sign, side, a = np.array([(1, 1, -1), *mirrored, (-1, 1, 1)]).T
            weights = np.vstack([np.outer(side, row[:n]) for row in w.hidden])
            biases = np.concatenate([a * row[n] + row[-1] for row in w.hidden])
            layers = [(weights, biases), ([np.kron(w.output[:-1], sign)], [0.0])]
        return NetworkFormula.of(acting.factors, layers, SIGN, [acting.max_input])

    def remember(self, older: Stored | None, trial: Experience, factors: Array) -> Stored:
        """Add a trial's first transitions and its last. Older ones fade, and then drop out."""
        x, u, _, x_next, failed = trial.transitions
        t = np.append(np.arange(min(self.first_steps, len(x) - 1)), len(x) - 1)
        ones = np.ones(len(t))
        new = Stored(x[t] * factors, np.sign(u[t, 0]), x_next[t] * factors, failed[t], ones, ones)
        if older is None:
            return new
        older = older._replace(root_weight=older.root_weight * math.sqrt(self.memory))
        gone = np.count_nonzero(older.root_weight <= 1e-4)
        return Stored(*(np.concatenate([a[gone:], b]) for a, b in zip(older, new, strict=True)))

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        agent, (_, _, fit) = self.agents(task), self._parts()
        factors, n = np.array(self.factors(task)), len(task.plant.states)
        w = start = self.initial_weights(task, rng)
        ridge = (self.action_ridge,) * n + (self.state_ridge,) * (len(w) - n)
        how = ridge if self.critic == "quadratic" else Training(0.0, self.epochs)
        stored = None
        while True:
            trial = yield agent(w)
            stored = self.remember(stored, trial, factors)
            w = fit(start, batch(stored), self.gamma or 0.9, self.sweeps, how)
