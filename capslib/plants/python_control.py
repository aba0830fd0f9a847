"""Read a python-control model."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
lazy import control

from capslib.numerics.vectors import Array, Vector, add, as_matrix, flatten, matvec
from capslib.plants.plant import Plant

FEED_THROUGH = "the model's output depends directly on its input, so it is no state"


def linear(state: Vector, u: Any, p: Any) -> Vector:
    """Ax + Bu."""
    return add(matvec(p.A, state), matvec(p.B, flatten((u,))))


class _NoTime:
    """Stands in for the time, and refuses to be used."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise ValueError("the model depends on the time; make the time a state, whose rate is 1")

    __float__ = __index__ = __bool__ = __round__ = __neg__ = __abs__ = __array__ = _refuse
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __mod__ = __pow__ = __rpow__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __array_ufunc__ = _refuse


class _Sampled(Plant):
    """A discrete model whose second output is the rate of its first, and so needs the step."""

    def paced(self, dt: float) -> Self:
        (name, row), (rate, old) = self.outputs.items()
        new = tuple(((row @ np.array(self.params.A) - row) / dt).tolist())
        return self if new == old else replace(self, outputs={name: row, rate: new})


def _output_matrix(model: Any) -> Array:
    """C, for a nonlinear model whose output is Cx at any size of the state and of the input."""
    n, m, rng = model.nstates, model.ninputs, np.random.default_rng(0)

    def output(state: Array, u: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.ravel(model.output(_NoTime(), state, u)).astype(float)

    c = np.column_stack([output(state, np.zeros(m)) for state in np.eye(n)])
    for size in 10.0 ** np.r_[0, -9:10]:
        probe = size * rng.normal(size=n + m)
        for state, u in np.split(probe, [n]), np.split(-probe, [n]):
            slack = 1e-9 * (np.abs(c) @ np.abs(state))
            if not (np.abs(output(state, 0 * u) - c @ state) <= slack).all():
                raise ValueError("the model's output must be a linear function of its state")
            if not (np.abs(output(state, u) - c @ state) <= slack).all():
                raise ValueError(FEED_THROUGH)
    return c


def _plain(labels: list[str]) -> tuple[str, ...]:
    return tuple(label.replace("[", "").replace("]", "") for label in labels)


def from_control(model: Any) -> Plant:
    """See `Plant.from_control`."""
    if not type(model).__module__.startswith("control."):
        raise TypeError(f"from_control needs a python-control model, not {model!r}")
    if not model.ninputs:
        raise ValueError("the model must have inputs, and say how many: nlsys(..., inputs=1)")
    if is_linear := isinstance(model, control.LTI):
        try:
            model = control.ss(model)
        except (NotImplementedError, TypeError) as error:
            raise ValueError(f"give the model in state-space form, since: {error}") from None
        if np.any(model.D):
            raise ValueError(FEED_THROUGH)
    if not model.nstates:
        raise ValueError("the model must have states, and say how many: nlsys(..., states=2)")

    c, states = model.C if is_linear else _output_matrix(model), _plain(model.state_labels)
    names = _plain(model.output_labels or [f"y{i}" for i in range(len(c))])
    names = ("y",) if names == ("y0",) else names
    repeated = names == states[: len(c)] and np.allclose(c, np.eye(*c.shape))
    names = tuple(f"{name}_out" if name in states else name for name in names)
    outputs = {} if repeated else dict(zip(names, c, strict=True))
    discrete = model.isdtime(strict=True)
    inputs = _plain(model.input_labels) if model.ninputs > 1 else ("u",)
    timing = {"discrete": discrete, "dt": model.dt if discrete and model.dt is not True else None}

    def update(state: Vector, u: Any, p: Any) -> Any:
        return model.dynamics(_NoTime(), np.array(state), np.ravel(u))

    if not is_linear:
        plant = Plant(update, states, inputs=inputs, outputs=outputs, **timing)
        plant.evaluate((0.0,) * len(states), (0.0,) * len(inputs))
        return plant

    a, b, kind = model.A, model.B, Plant
    if len(outputs) == len(c) == 1 and len(a) > 1:
        if discrete:  # the rate over the coming step, were there no input
            outputs[f"{names[0]}_dot"], kind = (c @ a - c)[0] / (timing["dt"] or 1.0), _Sampled
        elif np.abs(c @ b).max() <= 1e-9 * np.abs(c).max() * np.abs(b).max():
            outputs[f"{names[0]}_dot"] = (c @ a)[0]
    params = {"A": as_matrix(a), "B": as_matrix(b)}
    return kind(linear, states, params, inputs=inputs, outputs=outputs, **timing)
