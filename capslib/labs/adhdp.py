"""The checks for the lab "Write ADHDP's two updates", and a learner that runs those updates.

A network is a pair ``(W, v)`` of arrays, with no biases.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from capslib.labs.checking import Array, Function, Mistakes, compare, differences
from capslib.methods import Agent, Learner
from capslib.tasks import Balance

Net = tuple[Array, Array]
_DIVERGED = 1e12


class _Step(NamedTuple):
    W: Array
    v: Array


class _Gradients(NamedTuple):
    dy_dW: Array
    dy_dv: Array
    dy_dz: Array


def new_network(rng: np.random.Generator, inputs: int) -> Net:
    """Six hidden units, with every weight uniform within ±1."""
    return rng.uniform(-1, 1, (6, inputs)), rng.uniform(-1, 1, 6)


def _push(net: Any, sense: Any, force: float) -> tuple[Any, float, tuple[float]]:
    """Push with full force in the direction of the action. Loops over tuples can be compiled."""
    y = 0.0
    for i, row in enumerate(net[0]):
        total = 0.0
        for j, weight in enumerate(row):
            total += weight * sense.state[j]
        y += net[1][i] * math.tanh(total)
    return net, force if y >= 0 else -force, (math.tanh(y),)


def learner(train: Function, max_trials: int) -> Learner:
    """A method that calls ``train(actor, critic, states, actions)`` after each failed trial.

    The states are scaled, the last of them is the failure, and ``train`` returns both networks.
    """

    @dataclass(frozen=True, repr=False, kw_only=True)
    class Yours(Learner):
        tasks = (Balance,)

        def learn(self, task: Any, rng: np.random.Generator) -> Generator[Agent, Any]:
            sizes, force = np.array([*task.sizes().values()]), task.max_input
            n = len(sizes)
            actor, critic = new_network(rng, n), new_network(rng, n + 1)
            while all(np.abs(part).max() < _DIVERGED for part in (*actor, *critic)):
                net = tuple(map(tuple, (actor[0] / sizes).tolist())), tuple(actor[1].tolist())
                table = (yield Agent(_push, net, force, force, ("action",))).table
                with np.errstate(all="ignore"):
                    actor, critic = train(actor, critic, table[:, :n] / sizes, table[:, -2])

    return Yours(max_trials=max_trials)


_RNG = np.random.default_rng(0)
_ACTOR, _CRITIC = new_network(_RNG, 4), new_network(_RNG, 5)
_INPUTS = _RNG.uniform(-1, 1, (3, 5))
_CASES = [(_CRITIC, z) for z in _INPUTS] + [(_ACTOR, _INPUTS[0, :4])]


def _output(net: Net, z: Array) -> float:
    return float(net[1] @ np.tanh(net[0] @ z))


def _by_weights(function: Function, net: Net) -> Net:
    hidden, v = net
    by_hidden = differences(lambda w: function((w, v)), hidden)
    return by_hidden, differences(lambda w: function((hidden, w)), v)


def _descend(loss: Function, net: Net, rate: float) -> _Step:
    by_hidden, by_v = _by_weights(loss, net)
    return _Step(net[0] - rate * by_hidden, net[1] - rate * by_v)


def _rate_mistakes(right: Function) -> Mistakes:
    """Mistakes in a step of descent whose last argument is the rate."""
    return {
        "Your gradient has the wrong sign: this step climbs.": lambda *a: right(*a[:-1], -a[-1]),
        "You forgot the 2 in the derivative of a square.": lambda *a: right(*a[:-1], a[-1] / 2),
        "You forgot the learning rate.": lambda *a: right(*a[:-1], 1.0),
    }


def check_output(function: Function) -> None:
    """Check ``output(net, z)``."""
    mistakes: Mistakes = {
        "You forgot the hidden layer's tanh.": lambda net, z: net[1] @ net[0] @ z,
        "The output is linear: do not squash it.": lambda *a: np.tanh(_output(*a)),
    }
    compare(function, _CASES, _output, mistakes)


def check_gradients(function: Function) -> None:
    """Check ``gradients(net, z)`` against finite differences."""

    def right(net: Net, z: Array) -> tuple[Array, ...]:
        by_z = differences(partial(_output, net), z)
        return _Gradients(*_by_weights(lambda w: _output(w, z), net), by_z)

    def with_slope(slope: Function, net: Net, z: Array) -> tuple[Array, ...]:
        h = np.tanh(net[0] @ z)
        delta = net[1] * slope(h)
        return _Gradients(np.outer(delta, z), h, delta @ net[0])

    mistakes: Mistakes = {
        "You forgot the slope of tanh, 1 − h².": partial(with_slope, lambda h: 1),
        "The slope of tanh is 1 − h², not 1 − h.": partial(with_slope, lambda h: 1 - h),
        "You took tanh twice: h is already tanh(Wz).": partial(
            with_slope, lambda h: 1 - np.tanh(h) ** 2
        ),
    }
    compare(function, _CASES, right, mistakes)


def check_critic_step(function: Function) -> None:
    """Check ``critic_step(critic, before, now, cost, gamma, rate)`` against finite differences."""

    def step(slip: str, critic: Net, before: Array, now: Array, *numbers: float) -> Net:
        cost, gamma, rate = numbers

        def loss(net: Net) -> float:
            if slip == "backward":
                target = (_output(critic, before) - cost) / gamma
                return (_output(net, now) - target) ** 2
            q_now = _output(net if slip == "through" else critic, now)
            target = (0.0 if slip == "cost" else cost) + (1.0 if slip == "gamma" else gamma) * q_now
            return (_output(net, before) - target) ** 2

        return _descend(loss, critic, rate)

    right = partial(step, "")
    mistakes = _rate_mistakes(right) | {
        "You differentiated through the target. Hold it fixed.": partial(step, "through"),
        "That is the backward rule (8). Train the earlier Q.": partial(step, "backward"),
        "You forgot the discount gamma.": partial(step, "gamma"),
        "You left the cost out of the target.": partial(step, "cost"),
    }
    numbers = (0.0, 0.8, 0.05), (1.0, 0.9, 0.03), (1.0, 0.0, 0.03)  # nothing follows a failure
    cases = [(_CRITIC, _INPUTS[i - 1], _INPUTS[i], *numbers[i]) for i in range(3)]
    compare(function, cases, right, mistakes)


def check_action_step(function: Function) -> None:
    """Check ``action_step(actor, critic, state, rate)`` against finite differences."""

    def q(actor: Net, critic: Net, state: Array) -> float:
        return _output(critic, np.append(state, np.tanh(_output(actor, state))))

    def right(actor: Net, critic: Net, state: Array, rate: float) -> Net:
        return _descend(lambda net: q(net, critic, state) ** 2, actor, rate)

    def unsquashed(actor: Net, critic: Net, state: Array, rate: float) -> Net:
        return right(actor, critic, state, rate / (1 - np.tanh(_output(actor, state)) ** 2))

    def unsquared(actor: Net, critic: Net, state: Array, rate: float) -> Net:
        return _descend(lambda net: q(net, critic, state), actor, rate)

    mistakes = _rate_mistakes(right) | {
        "You forgot the slope of the action's own tanh, 1 − u².": unsquashed,
        "You descended Q. Equation (10) descends Q², so a factor 2Q is missing.": unsquared,
    }
    critics = _CRITIC, (_CRITIC[0], -_CRITIC[1])  # so that Q takes both signs
    cases = product([_ACTOR], critics, _INPUTS[:, :4], (0.05, 0.01))
    compare(function, [*cases], right, mistakes)
