"""Action-dependent heuristic dynamic programming (Liu, Xiong and Zhang, 2001)."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from capslib.critics.actors import NetworkLearner, network_agent
from capslib.critics.networks import Form, Network, Wiring, backward, forward, tanh_slope
from capslib.critics.trainers import ON_BATCH, ON_SAMPLE, Batch, Training, batch
from capslib.methods import Agent, Experience
from capslib.numerics.compiling import equation, kernel
from capslib.numerics.elementary import tanh
from capslib.numerics.unrolling import load
from capslib.numerics.vectors import Array, Vector, dot, each, multiply, scale, total
from capslib.settings import NonNegative, Within
from capslib.tasks import Balance, push

#: Training has diverged once a target or a weight is this large.
DIVERGED = 1e12


class Design(NamedTuple):
    """`ADHDP` and its task, as compiled code sees them."""

    gamma: float
    backward: bool
    failure_cost: float  # each of these two is 1 or 0, and switches one kind of U on
    error_cost: float
    zero_q_at_failure: bool
    sees_sign: bool
    action_target: float
    bounds: Vector
    wiring: Wiring
    critic_form: Form


@equation
def _half_square(value: float, bound: float) -> float:
    return 0.5 * (value / bound) * (value / bound)


@equation
def utility(state: Vector, failure: float, design: Design) -> float:
    """U = 1 at a failure and else 0 (eq. 11), or the error-like U of section 3."""
    error = total(each(_half_square, state, design.bounds))
    return design.failure_cost * failure + design.error_cost * error


@equation
def forward_target(cost: float, q_now: float, gamma: float) -> float:
    """What Q(t-1) should be: U(t) + gamma Q(t) (eq. 9)."""
    return cost + gamma * q_now


@equation
def backward_target(cost: float, q_before: float, gamma: float) -> float:
    """What Q(t) should be: (Q(t-1) - U(t)) / gamma (eq. 8)."""
    return (q_before - cost) / gamma


@equation
def critic_inputs(state: Vector, u: float, design: Design) -> Vector:
    """The critic's five inputs: the scaled state and the action."""
    return multiply(design.wiring.factors, state) + (push(u, 1.0) if design.sees_sign else u,)


@equation
def critic_residual(
    critic: Network, sample: tuple[Vector, float], form: Form
) -> tuple[float, Network]:
    """Q minus its target, and dQ/dW. The target is a fixed number: no gradient flows through it."""
    inputs, target = sample
    q, by_weights, _ = backward(critic, inputs, form)
    return q - target, by_weights


@equation
def action_residual(
    actor: Network, state: Vector, context: tuple[Network, Design]
) -> tuple[float, Network]:
    """Q minus the target of eq. (10), and dQ/dW of the action network, through the fixed critic."""
    critic, design = context
    form = design.wiring.form
    output, by_weights, _ = backward(actor, multiply(design.wiring.factors, state), form)
    u = tanh(form.gain * output)
    q, _, by_inputs = backward(critic, critic_inputs(state, u, design), design.critic_form)
    return q - design.action_target, scale(by_inputs[-1] * tanh_slope(u, form.gain), by_weights)


@equation
def critic_sample(
    critic: Network, before: Vector, now: Vector, design: Design
) -> tuple[Vector, float]:
    """The training pair for one step. Each row is (state..., force, action, failure)."""
    inputs_before = critic_inputs(before[:-3], before[-2], design)
    inputs_now = critic_inputs(now[:-3], now[-2], design)
    cost = utility(now[:-3], now[-1], design)
    if design.backward:
        q_before, _ = forward(critic, inputs_before, design.critic_form)
        return inputs_now, backward_target(cost, q_before, design.gamma)
    q_now, _ = forward(critic, inputs_now, design.critic_form)
    if design.zero_q_at_failure and now[-1]:
        q_now = 0.0
    return inputs_before, forward_target(cost, q_now, design.gamma)


@cache
def _critic_trainer(name: str) -> Any:
    train = ON_SAMPLE[name]

    def train_critic(
        critic: Network, table: Array, design: Design, how: Training
    ) -> tuple[Network, float]:
        like, largest = design.bounds + (0.0, 0.0, 0.0), 0.0
        for t in range(1, len(table)):
            before, now = (
                load(like, table, (t - 1) * len(like), 1),
                load(like, table, t * len(like), 1),
            )
            sample = critic_sample(critic, before, now, design)
            if not abs(sample[1]) < DIVERGED:
                return critic, np.inf
            largest = max(largest, abs(sample[1]))
            critic = train(critic_residual, critic, sample, design.critic_form, how)
        return critic, largest

    return kernel(train_critic)


@cache
def _action_trainer(name: str) -> Any:
    train = ON_BATCH[name]

    def train_actor(
        actor: Network, states: Batch, critic: Network, design: Design, how: Training
    ) -> tuple[Network, bool]:
        actor = train(action_residual, actor, states, (critic, design), how)
        return actor, dot(actor, actor) + dot(critic, critic) < DIVERGED**2

    return kernel(train_actor)


def q_value(critic: Network, design: Design, state: Sequence[float], u: float) -> float:
    """The critic's Q for a state and an action between -1 and 1."""
    return forward(critic, critic_inputs(tuple(state), u, design), design.critic_form)[0]


Epochs = Annotated[int, Within(0, 100_000)]


@dataclass(frozen=True, repr=False, kw_only=True)
class ADHDP(NetworkLearner):
    """Liu's adaptive critic: a 5-6-1 critic and a 4-6-1 action network, with no model.

    The critic trains on each step in turn, and the action network on each failed trial as a batch.

    The paper gives ``gamma``, ``hidden``, ``direction`` and ``utility``. **The other defaults are
    our reading**, chosen because it matches the paper's 26 trials. So does `RandomSearch`.

    Parameters
    ----------
    gamma
        The discount.
    direction
        ``"forward"`` in time (eq. 9) or ``"backward"`` (eq. 8).
    utility
        ``"failure"`` (eq. 11); ``"error"``, half the sum of squares of each bounded state over its
        bound; or ``"zero"``, which tells the critic nothing.
    critic_trainer, action_trainer
        ``"gradient"`` descent, or ``"lm"`` for Levenberg-Marquardt, whose damping starts at 0.001
        in each call.
    critic_rate, action_rate
        The rates of gradient descent on the mean squared error.
    critic_epochs, action_epochs
        Training steps for each time step, and for each trial.
    critic_bias, action_bias
        Whether each network has biases.
    critic_input
        Whether the critic sees the ``"continuous"`` action or its ``"sign"``. With the sign, its
        slope there is passed back to the action network as if the sign were not there.
    zero_q_at_failure
        Whether Q(t) counts as zero at a failure, in the forward target.
    action_data
        Train the action network on the ``"last"`` trial, or on a ``"fresh"`` one, which counts as
        a trial and does not train the critic.
    action_target
        The value, zero or negative, toward which the action network pulls Q (eq. 10).
    hidden
        Hidden units in each network.
    inputs
        ``"scaled"`` divides each state by its scale. ``"radians"`` and ``"degrees"`` are the raw
        state.
    scales
        The size of each named state. The default is its bound, or its largest start, or else 1.
    activation
        ``"tanh"``, which the paper names, or the tanh(x/2) that it has ``"printed"``.
    initial_weights, weight_range
        ``"uniform"`` within plus or minus the range, or ``"nguyen-widrow"``, which spreads the
        hidden units over the states' scales.
    max_trials
        A run that has not succeeded by then is reported as capped.
    """

    gamma: Annotated[float, Within(0, 1, open=True)] = 0.9
    direction: Literal["forward", "backward"] = "forward"
    utility: Literal["failure", "error", "zero"] = "failure"
    critic_trainer: Literal["gradient", "lm"] = "gradient"
    critic_rate: NonNegative = 0.03
    critic_epochs: Epochs = 20
    critic_bias: bool = True
    critic_input: Literal["continuous", "sign"] = "continuous"
    zero_q_at_failure: bool = False
    action_trainer: Literal["gradient", "lm"] = "gradient"
    action_rate: NonNegative = 0.03
    action_epochs: Epochs = 100
    action_data: Literal["last", "fresh"] = "last"
    action_target: Annotated[float, Within(high=0)] = 0.0

    def design(self, task: Balance) -> Design:
        """The last argument of this module's equations."""
        return Design(
            gamma=self.gamma,
            backward=self.direction == "backward",
            failure_cost=float(self.utility == "failure"),
            error_cost=float(self.utility == "error"),
            zero_q_at_failure=self.zero_q_at_failure,
            sees_sign=self.critic_input == "sign",
            action_target=self.action_target,
            bounds=task.limits,
            wiring=self.wiring(task),
            critic_form=self.form(self.critic_bias),
        )

    def train_critic(self, critic: Network, table: Array, design: Design) -> tuple[Network, float]:
        """Train on each step of a trial in turn. Also return the largest target, inf if diverged.

        The critic has no say in a trial, so training afterwards equals training during it.
        """
        how = Training(self.critic_rate, self.critic_epochs)
        return _critic_trainer(self.critic_trainer)(critic, table, design, how)  # type: ignore[no-any-return]

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience, None]:
        design, n = self.design(task), len(task.plant.states)
        train_actor = _action_trainer(self.action_trainer)
        how = Training(self.action_rate, self.action_epochs)
        actor, critic = self.new_network(rng, task), self.new_network(rng, task, critic=True)
        while True:
            trial = yield network_agent(actor, design.wiring, partial(q_value, critic, design))
            critic, largest_target = self.train_critic(critic, trial.table, design)
            if largest_target == np.inf:
                return
            if self.action_data == "fresh":
                trial = yield network_agent(actor, design.wiring, partial(q_value, critic, design))
            actor, bounded = train_actor(actor, batch(trial.table[:-1, :n]), critic, design, how)
            if not bounded:
                return
