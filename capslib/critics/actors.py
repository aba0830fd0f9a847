"""The action network at work, and its settings, which ADHDP and its control share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from capslib.critics.networks import Form, Network, forward, nguyen_widrow_network, uniform_network
from capslib.critics.saved import SIGN, NetworkFormula
from capslib.methods import Agent, Learner, Sense
from capslib.numerics.compiling import equation
from capslib.numerics.elementary import tanh
from capslib.numerics.vectors import Vector, multiply, subtract
from capslib.settings import NonNegative, Scales, Within
from capslib.tasks import Balance, push


class Wiring(NamedTuple):
    """How an action network is connected to the plant."""

    factors: Vector  # turn the error into the network's inputs
    form: Form
    max_input: float


@equation
def act(net: Network, sense: Sense, wiring: Wiring) -> tuple[Network, float, Vector]:
    """Push with full force in the direction of u. The network does not change within a trial."""
    y, _ = forward(net, multiply(wiring.factors, subtract(sense.state, sense.goal)), wiring.form)
    u = tanh(wiring.form.gain * y)  # between -1 and 1 (Liu, section 4), with the sign of y
    return net, push(y, wiring.max_input), (u,)


@dataclass(frozen=True, repr=False, kw_only=True)
class NetworkLearner(Learner):
    """A learner whose policy is Liu's action network. `ADHDP` describes the settings."""

    hidden: Annotated[int, Within(1, 32)] = 6
    inputs: Literal["scaled", "radians", "degrees"] = "scaled"
    scales: Scales = None
    activation: Literal["tanh", "printed"] = "tanh"
    initial_weights: Literal["uniform", "nguyen-widrow"] = "uniform"
    weight_range: NonNegative = 0.3
    action_bias: bool = False

    tasks = (Balance,)

    def check(self, task: Any) -> None:
        self.need_one_input(task)
        if self.initial_weights == "nguyen-widrow":
            self.refuse_changed(["weight_range"], "with initial_weights='nguyen-widrow'")
        elif self.inputs != "scaled":
            self.refuse_changed(["scales"], f"with inputs={self.inputs!r} and uniform weights")

    def form(self, bias: bool) -> Form:
        """The fixed parts of a network with or without biases."""
        return Form(float(bias), 1.0 if self.activation == "tanh" else 0.5)

    def wiring(self, task: Balance) -> Wiring:
        """How the action network meets this task."""
        if self.inputs == "scaled":
            factors = [1 / size for size in task.sizes(self.scales).values()]
        else:
            angle = math.degrees(1) if self.inputs == "degrees" else 1.0
            units = (task.plant.units[name] for name in task.plant.states)
            factors = [angle if unit.startswith("rad") else 1.0 for unit in units]
        return Wiring(tuple(factors), self.form(self.action_bias), task.max_input)

    def new_network(self, rng: np.random.Generator, task: Balance, critic: bool = False) -> Network:
        """An action network with random weights, or a critic, which has one more input."""
        if self.initial_weights == "uniform":
            inputs = len(task.plant.states) + critic
            return uniform_network(rng, inputs, self.hidden, self.weight_range)
        ranges = multiply(self.wiring(task).factors, tuple(task.sizes(self.scales).values()))
        return nguyen_widrow_network(rng, ranges + (1.0,) * critic, self.hidden)


def _formula(wiring: Wiring, net: Network) -> NetworkFormula:
    matrices = wiring.form.gain * np.array(net.hidden), np.array([net.output])
    layers = [(matrix[:, :-1], matrix[:, -1] * wiring.form.bias) for matrix in matrices]
    return NetworkFormula.of(wiring.factors, layers, SIGN, [wiring.max_input])


def network_agent(
    net: Network, wiring: Wiring, critic: Callable[..., float] | None = None
) -> Agent:
    """The agent for one trial. Its table gains ``action``, the network's continuous output."""
    return Agent(act, net, wiring, wiring, ("action",), critic, partial(_formula, wiring))
