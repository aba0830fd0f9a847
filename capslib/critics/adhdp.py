"""Action-dependent heuristic dynamic programming (Liu, Xiong and Zhang, 2001)."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from capslib.critics.actors import NetworkLearner, Wiring, network_agent
from capslib.critics.networks import Form, Network, backward, forward, norm, tanh_slope
from capslib.critics.trainers import ON_BATCH, ON_SAMPLE, Batch, Training, batch, compiled, sample
from capslib.methods import DIVERGED, Agent, Experience
from capslib.numerics.compiling import equation
from capslib.numerics.elementary import tanh
from capslib.numerics.vectors import Array, Vector, multiply, scale
from capslib.settings import Discount, NonNegative, Within
from capslib.tasks import Balance, push


def utility(trial: Experience, kind: str) -> Array:
    """U at each step: 1 at a failure and else 0 (eq. 11), or the error-like U of section 3."""
    if kind == "error":
        return np.asarray(
            sum(0.5 * share * share for share in (trial.states / trial.task.limits).T)
        )
    return trial.failed if kind == "failure" else 0 * trial.failed


@equation
def forward_target(cost: float, q_now: float, gamma: float) -> float:
    """What Q(t-1) should be: U(t) + gamma Q(t) (eq. 9)."""
    return cost + gamma * q_now


@equation
def backward_target(cost: float, q_before: float, gamma: float) -> float:
    """What Q(t) should be: (Q(t-1) - U(t)) / gamma (eq. 8)."""
    return (q_before - cost) / gamma


class Reading(NamedTuple):
    """The settings of `ADHDP` that its equations need."""

    gamma: float
    backward: bool
    zero_q_at_failure: bool
    sees_sign: bool
    action_target: float
    critic_form: Form
    action_form: Form


class Step(NamedTuple):
    """One step of a trial: the scaled state, the action, U, and 1 at a failure."""

    z: Any
    u: Any
    cost: Any
    failed: Any


@equation
def critic_inputs(z: Vector, u: float, sees_sign: bool) -> Vector:
    """The critic's five inputs: the scaled state, and then the action."""
    return z + (push(u, 1.0) if sees_sign else u,)


@equation
def critic_pair(critic: Network, before: Step, now: Step, reading: Reading) -> tuple[Vector, float]:
    """The inputs and the target on which the critic trains at one step."""
    inputs_before = critic_inputs(before.z, before.u, reading.sees_sign)
    inputs_now = critic_inputs(now.z, now.u, reading.sees_sign)
    if reading.backward:
        q_before, _ = forward(critic, inputs_before, reading.critic_form)
        return inputs_now, backward_target(now.cost, q_before, reading.gamma)
    q_now, _ = forward(critic, inputs_now, reading.critic_form)
    if reading.zero_q_at_failure and now.failed:
        q_now = 0.0
    return inputs_before, forward_target(now.cost, q_now, reading.gamma)


@equation
def critic_residual(
    critic: Network, pair: tuple[Vector, float], form: Form
) -> tuple[float, Network]:
    """Q minus its target, and dQ/dW. The target is a fixed number: no gradient flows through it."""
    inputs, target = pair
    q, by_weights, _ = backward(critic, inputs, form)
    return q - target, by_weights


@equation
def step_by_step(
    train: Any, critic: Network, steps: Batch, reading: Reading, how: Training
) -> tuple[Network, Array]:
    """Train the critic on each step in turn. Also return the targets, inf once they diverge."""
    targets = np.full(steps.size - 1, math.inf)
    for t in range(1, steps.size):
        inputs, target = critic_pair(critic, sample(steps, t - 1), sample(steps, t), reading)
        if not abs(target) < DIVERGED:
            break
        critic = train(critic_residual, critic, (inputs, target), reading.critic_form, how)
        targets[t - 1] = target
    return critic, targets


@equation
def action_residual(
    actor: Network, z: Vector, context: tuple[Network, Reading]
) -> tuple[float, Network]:
    """Q minus the target of eq. (10), and dQ/dW of the action network, through the fixed critic."""
    critic, reading = context
    y, y_by_weights, _ = backward(actor, z, reading.action_form)
    u = tanh(reading.action_form.gain * y)
    inputs = critic_inputs(z, u, reading.sees_sign)
    q, _, q_by_inputs = backward(critic, inputs, reading.critic_form)
    q_by_u, u_by_y = q_by_inputs[-1], tanh_slope(u, reading.action_form.gain)
    return q - reading.action_target, scale(q_by_u * u_by_y, y_by_weights)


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

    gamma: Discount = 0.9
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

    def check(self, task: Balance) -> None:
        super().check(task)
        if self.direction == "backward":
            self.refuse_changed(["zero_q_at_failure"], "with direction='backward'")

    @cached_property
    def reading(self) -> Reading:
        """These settings, as the equations take them."""
        return Reading(
            gamma=self.gamma,
            backward=self.direction == "backward",
            zero_q_at_failure=self.zero_q_at_failure,
            sees_sign=self.critic_input == "sign",
            action_target=self.action_target,
            critic_form=self.form(self.critic_bias),
            action_form=self.form(self.action_bias),
        )

    def q(self, critic: Network, wiring: Wiring, state: Sequence[float], u: float) -> float:
        """The critic's Q for a state and an action between -1 and 1."""
        inputs = critic_inputs(multiply(wiring.factors, tuple(state)), u, self.reading.sees_sign)
        return forward(critic, inputs, self.reading.critic_form)[0]

    def train_critic(self, critic: Network, trial: Experience, wiring: Wiring) -> Any:
        """The critic after a trial, and its targets. It has no say in a trial, so it can wait."""
        z, cost = trial.states * wiring.factors, utility(trial, self.utility)
        steps = batch(Step(z, trial.shown("action"), cost, trial.failed))
        train = compiled(step_by_step, ON_SAMPLE[self.critic_trainer])
        return train(critic, steps, self.reading, Training(self.critic_rate, self.critic_epochs))

    def train_actor(
        self, actor: Network, critic: Network, trial: Experience, wiring: Wiring
    ) -> Any:
        """The action network after training on all the states in which it acted, as one batch."""
        z, how = trial.states[:-1] * wiring.factors, Training(self.action_rate, self.action_epochs)
        train = compiled(ON_BATCH[self.action_trainer], action_residual)
        return train(actor, batch(z), (critic, self.reading), how)

    def learn(self, task: Balance, rng: np.random.Generator) -> Generator[Agent, Experience]:
        wiring = self.wiring(task)
        actor, critic = self.new_network(rng, task), self.new_network(rng, task, critic=True)
        while True:
            trial = yield network_agent(actor, wiring, partial(self.q, critic, wiring))
            critic, targets = self.train_critic(critic, trial, wiring)
            if len(targets) and targets[-1] == math.inf:
                return
            if self.action_data == "fresh":
                trial = yield network_agent(actor, wiring, partial(self.q, critic, wiring))
            actor = self.train_actor(actor, critic, trial, wiring)
            if not math.hypot(norm(actor), norm(critic)) < DIVERGED:
                return
