"""Read a python-control model."""

from typing import Any

import numpy as np

from capslib.numerics.vectors import Vector, add, as_matrix, matvec, scale


def linear(state: Vector, u: float, p: Any) -> Vector:
    """Ax + Bu."""
    return add(matvec(p.A, state), scale(u, p.B))


def _plain(label: str) -> str:
    return label.replace("[", "").replace("]", "")


def describe(model: Any) -> dict[str, Any]:
    """The arguments of the `Plant` that behaves like this model."""
    if not type(model).__module__.startswith("control."):
        raise TypeError(f"from_control needs a python-control model, not {model!r}")
    import control

    if model.ninputs != 1:
        raise ValueError(f"a plant has one input, and this model has {model.ninputs}")
    is_linear = isinstance(model, control.LTI)
    local = control.ss(model) if is_linear else model.linearize(np.zeros(model.nstates), [0.0])
    a, b, c = (np.asarray(matrix) for matrix in (local.A, local.B, local.C))
    if np.any(local.D):
        raise ValueError("the model's output depends directly on its input, so it is no state")
    named = local if is_linear else model
    states = tuple(map(_plain, named.state_labels))
    names = ["y"] if named.output_labels == ["y[0]"] else list(map(_plain, named.output_labels))
    discrete = model.isdtime(strict=True)
    dt = model.dt if discrete and model.dt is not True else None

    repeated = tuple(names) == states[: len(c)] and np.allclose(c, np.eye(*c.shape))
    names = [f"{name}_out" if name in states else name for name in names]
    outputs = {} if repeated else dict(zip(names, c, strict=True))
    if len(outputs) == len(c) == 1 and len(a) > 1 and is_linear:
        if discrete:  # the rate over the coming step, were there no input
            outputs[f"{names[0]}_dot"] = (c @ a - c)[0] / (dt or 1.0)
        elif abs((c @ b).item()) <= 1e-9 * np.abs(c).max() * np.abs(b).max():
            outputs[f"{names[0]}_dot"] = (c @ a)[0]
    shared = {"states": states, "discrete": discrete, "dt": dt, "outputs": outputs}
    if is_linear:
        return shared | {"function": linear, "params": {"A": as_matrix(a), "B": as_matrix(b.T)[0]}}

    probe = np.linspace(0.3, 0.7, len(a))
    if not np.allclose(model.output(0.0, probe, [0.0]), c @ probe, rtol=1e-4, atol=1e-9):
        raise ValueError("the model's output must be a linear function of its state")

    def update(state: Vector, u: float, p: Any) -> Any:
        return model.dynamics(0.0, np.array(state), np.array([u]))

    return shared | {"function": update}
