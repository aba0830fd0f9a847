"""The formulas by which networks, boxes and bumps are saved. The book's page on them has each."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from capslib.critics.grids import box, gaussians
from capslib.formulas import Formula, Shapes
from capslib.methods import Agent, Sense
from capslib.numerics.compiling import equation, kernel
from capslib.numerics.elementary import cos, sin, tanh
from capslib.numerics.unrolling import load
from capslib.numerics.vectors import Array, Vector, multiply, subtract
from capslib.tasks import push

#: What a network does to the sums of its last layer.
LINEAR, TANH, SIGN = range(3)
MAX_LAYERS = 100


@kernel  # since a reader's call of a policy runs the act in plain Python
def _through(layer: Array, h: Array, squash: bool) -> Array:
    """Wh + b, or its tanh. The layer has a row for each entry of h, and then b."""
    sums = np.zeros(layer.shape[1])
    for k in range(len(layer)):
        value = h[k] if k < len(h) else 1.0
        for j in range(len(sums)):
            sums[j] += layer[k, j] * value
    for j in range(len(sums) if squash else 0):
        sums[j] = tanh(sums[j])
    return sums


@equation
def network_act(u: Vector, sense: Sense, settings: Any) -> tuple[Vector, Vector, Vector]:
    """Pass the scaled error, and the cosine and sine of each periodic one, through the layers."""
    factors, periodic, layers, ending, output_scales = settings
    error = subtract(sense.state, sense.goal)
    h = np.empty(len(error) + 2 * len(periodic))
    for i in range(len(error)):
        h[i] = factors[i] * error[i]
    for k in range(len(periodic)):
        h[len(error) + 2 * k] = cos(error[periodic[k]])
        h[len(error) + 2 * k + 1] = sin(error[periodic[k]])
    for depth in range(len(layers)):
        h = _through(layers[depth], h, depth < len(layers) - 1 or ending == TANH)
    for j in range(len(h)):
        h[j] = push(h[j], output_scales[j]) if ending == SIGN else h[j] * output_scales[j]
    return u, load(u, h, 0, 1), ()


class NetworkFormula(Formula):
    """The weights of `network_act`."""

    kind = "network"

    @classmethod
    def of(
        cls, factors: Any, layers: Sequence[Any], ending: int, output_scales: Any, periodic: Any = 0
    ) -> NetworkFormula:
        """From a pair (W, b) for each layer. ``periodic`` has a flag for each state."""
        weights = {"factors": factors, "periodic": np.broadcast_to(periodic, len(factors))}
        for depth, (w, b) in enumerate(layers, start=1):
            weights |= {f"weights_{depth}": w, f"biases_{depth}": b}
        return cls(**weights, ending=ending, output_scales=output_scales)

    @property
    def depths(self) -> range:
        """The number of each layer."""
        return range(1, max(1, sum(name.startswith("weights_") for name in self.weights)) + 1)

    def shapes(self) -> Shapes:
        shapes: dict[str, Any] = {"factors": ("states",), "periodic": ("states",)}
        widths = [*(f"units_{depth - 1}" for depth in self.depths), "inputs"]
        for depth in self.depths:
            shapes[f"weights_{depth}"] = widths[depth], widths[depth - 1]
            shapes[f"biases_{depth}"] = (widths[depth],)
        return shapes | {"ending": (), "output_scales": ("inputs",)}

    def check(self, states: int, inputs: int) -> None:
        super().check(states, inputs)
        if len(self.depths) > MAX_LAYERS:
            raise ValueError(f"a network may have at most {MAX_LAYERS} layers")
        if not np.isin(self["periodic"], (0, 1)).all():
            raise ValueError("periodic must be 0 or 1 for each state")
        if self["ending"] not in (LINEAR, TANH, SIGN):
            raise ValueError("ending must be 0, 1 or 2")
        if self["weights_1"].shape[1] != (columns := states + 2 * int(self["periodic"].sum())):
            raise ValueError(f"weights_1 must have {columns} columns")

    def agent(self) -> Agent:
        layers = tuple(
            np.vstack([self[f"weights_{depth}"].T, self[f"biases_{depth}"]]).copy(order="C")
            for depth in self.depths
        )
        periodic, scales = np.flatnonzero(self["periodic"]), self["output_scales"]
        settings = self["factors"], periodic, layers, int(self["ending"]), scales
        return Agent(network_act, (0.0,) * len(scales), settings, formula=lambda _: self)


@equation
def boxes_act(u: Vector, sense: Sense, settings: Any) -> tuple[Vector, Vector, Vector]:
    """Look up the inputs for the error's box."""
    edges, actions = settings
    return u, load(u, actions[box(subtract(sense.state, sense.goal), edges)], 0, 1), ()


class BoxesFormula(Formula):
    """The weights of `boxes_act`."""

    kind = "boxes"

    @classmethod
    def of(cls, edges: Array, right: Any, max_input: float) -> BoxesFormula:
        """From the edges as `box` takes them, and whether each box pushes right."""
        used, actions = np.isfinite(edges), np.where(right, max_input, -max_input)[:, None]
        padded = np.where(used, edges, 0.0) if edges.size else np.zeros((len(edges), 1))
        return cls(counts=used.sum(axis=1), edges=padded, actions=actions)

    def shapes(self) -> Shapes:
        return {"counts": ("states",), "edges": ("states", "most"), "actions": ("boxes", "inputs")}

    def check(self, states: int, inputs: int) -> None:
        super().check(states, inputs)
        if not np.isin(self["counts"], range(self["edges"].shape[1] + 1)).all():
            raise ValueError("counts must be whole numbers, from 0 to the length of a row of edges")
        rows = [row[: int(count)] for row, count in zip(self["edges"], self["counts"], strict=True)]
        if any((row[1:] <= row[:-1]).any() for row in rows):
            raise ValueError("edges must be in rising order")
        if len(self["actions"]) != (boxes := math.prod(len(row) + 1 for row in rows)):
            raise ValueError(f"actions must have a row for each of the {boxes:,} boxes")

    def agent(self) -> Agent:
        used = np.arange(self["edges"].shape[1]) < self["counts"][:, None]
        settings = np.where(used, self["edges"], np.inf), self["actions"]
        zeros = (0.0,) * self["actions"].shape[1]
        return Agent(boxes_act, zeros, settings, formula=lambda _: self)


@equation
def bumps_act(u: Vector, sense: Sense, settings: Any) -> tuple[Vector, float, Vector]:
    """Push in the direction whose weighted sum of bumps is the lower."""
    factors, bumps, width, left, right, force = settings
    features, q_left, q_right = np.empty(len(left)), 0.0, 0.0
    gaussians(multiply(factors, subtract(sense.state, sense.goal)), bumps, width, features)
    for i in range(len(features)):
        q_left += left[i] * features[i]
        q_right += right[i] * features[i]
    return u, force if q_right <= q_left else -force, ()


class BumpsFormula(Formula):
    """The weights of `bumps_act`."""

    kind = "bumps"

    def shapes(self) -> Shapes:
        grid: Any = {"factors": ("states",), "bumps": (), "width": ()}
        return {**grid, "left": ("centres",), "right": ("centres",), "force": ()}

    def check(self, states: int, inputs: int) -> None:
        super().check(states, inputs)
        if inputs != 1:
            raise ValueError(f"a policy of bumps drives one input, not {inputs}")
        if self["width"] < 0.05:
            raise ValueError("width must be at least 0.05")
        if self["bumps"] < 2 or self["bumps"] % 1:
            raise ValueError("bumps must be a whole number, at least 2")
        if len(self["left"]) != int(self["bumps"]) ** states:
            raise ValueError("left and right must have a weight for each of bumps^states centres")

    def agent(self) -> Agent:
        grid = tuple(self["factors"].tolist()), int(self["bumps"]), float(self["width"])
        settings = *grid, self["left"], self["right"], float(self["force"])
        return Agent(bumps_act, (0.0,), settings, formula=lambda _: self)
