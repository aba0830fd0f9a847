"""Liu's two networks. Each has one hidden layer of tanh units and one output."""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from capslib.numerics.compiling import equation
from capslib.numerics.elementary import tanh
from capslib.numerics.vectors import (
    Matrix,
    Vector,
    as_matrix,
    dot,
    each,
    matvec,
    multiply,
    outer,
    scale,
    transpose,
)


class Network(NamedTuple):
    """Weights. The last of each row, and the last of ``output``, is a bias."""

    hidden: Matrix
    output: Vector


class Form(NamedTuple):
    """What is fixed about a network."""

    bias: float  # the constant input that the biases multiply: 1, or 0 for a network without them
    gain: float  # the activation is tanh(gain x)


@equation
def forward(net: Network, inputs: Vector, form: Form) -> tuple[float, Vector]:
    """The linear output v'h, and the hidden layer h = tanh(Wz)."""
    h = each(tanh, scale(form.gain, matvec(net.hidden, inputs + (form.bias,))))
    return dot(net.output, h + (form.bias,)), h


@equation
def tanh_slope(value: float, gain: float) -> float:
    """The derivative of tanh(gain x), from its value."""
    return gain * (1 - value * value)


@equation
def backward(net: Network, inputs: Vector, form: Form) -> tuple[float, Network, Vector]:
    """The linear output, with its derivatives by the weights and by the inputs."""
    value, h = forward(net, inputs, form)
    by_sums = multiply(net.output[:-1], each(tanh_slope, h, form.gain))
    by_weights = Network(outer(by_sums, inputs + (form.bias,)), h + (form.bias,))
    return value, by_weights, matvec(transpose(net.hidden), by_sums)[:-1]


def norm(net: Network) -> float:
    """The root of the sum of the squared weights."""
    return math.hypot(*chain(*net.hidden), *net.output)


def uniform_network(rng: np.random.Generator, inputs: int, hidden: int, size: float) -> Network:
    """Every weight uniform within ±size."""
    weights, width = tuple(rng.uniform(-size, size, hidden * (inputs + 2) + 1).tolist()), inputs + 1
    rows = [weights[i * width : (i + 1) * width] for i in range(hidden)]
    return Network(tuple(rows), weights[hidden * width :])


def nguyen_widrow_network(rng: np.random.Generator, ranges: Vector, hidden: int) -> Network:
    """Hidden units whose steep parts are spread over the box of inputs within ±ranges.

    For inputs within ±1, each row points in a random direction and has length
    0.7 hidden^(1/inputs), times 2 because tanh is steep over ±2. Output weights are within ±1.
    """
    length = 2 * 0.7 * hidden ** (1 / len(ranges))
    rows = rng.uniform(-1, 1, (hidden, len(ranges)))
    rows *= length / np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    biases = length * np.linspace(-1, 1, hidden) * np.sign(rows[:, 0])
    output = rng.uniform(-1, 1, hidden + 1)
    return Network(as_matrix(np.column_stack([rows / ranges, biases])), tuple(output.tolist()))
