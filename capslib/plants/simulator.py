"""A plant with its step and its integrator: exact steps, many steps at once, and linear ones."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
lazy from scipy.integrate import solve_ivp

from capslib.numerics.compiling import kernel, past_the_end
from capslib.numerics.unrolling import load, store
from capslib.numerics.vectors import Array, Vector, as_matrix, lone
from capslib.plants import integrators
from capslib.plants.base import System
from capslib.plants.functions import RUNAWAY
from capslib.plants.integrators import MAX_SUBSTEPS, Integrator
from capslib.plants.linearising import slopes_at, slopes_beside


@cache
def one_step(dynamics: Any, integrator: Integrator) -> Any:
    """A compiled ``step(state, u, (constants, dt))``."""
    integrate = integrator.step

    def step(state: Vector, u: Any, rest: Any) -> Any:
        return integrate(dynamics, state, u, rest[0], rest[1])

    return kernel(step)


@cache
def _row_by_row(function: Any) -> Any:
    def rows(x: Array, u: Array, like: Any, rest: Any, out: Array) -> None:
        for i in range(len(out)):
            state, inputs = load(like[0], x, i * x.shape[1], 1), load(like[1], u, i * u.shape[1], 1)
            store(function(state, lone(inputs), rest), out, i * out.shape[1], 1)

    return kernel(rows)


def for_each_row(function: Any, x: Array, u: Array, rest: Any, size: int) -> Array:
    """An equation ``function(state, u, rest)`` at each row of states and of inputs."""
    out = np.empty((len(x), size))
    if not len(x):
        return out
    x, u = np.ascontiguousarray(x, float), np.ascontiguousarray(u, float).reshape(len(x), -1)
    try:
        _row_by_row(function)(x, u, ((0.0,) * x.shape[1], (0.0,) * u.shape[1]), rest, out)
    except IndexError as error:
        raise past_the_end(error) from error
    return out


@dataclass(frozen=True, eq=False)
class Simulator:
    """`Task` describes ``rule`` (its ``integrator``) and ``substeps``."""

    plant: System
    dt: float
    rule: str
    substeps: int | None
    probes: Array  # states at which the plant's speed decides the substeps
    sizes: Array  # how large each state gets, and then each input

    def _rates(self, point: Array) -> Vector:
        values, n = tuple(point.tolist()), len(self.plant.states)
        return self.plant.evaluate(values[:n], lone(values[n:]))

    @cached_property
    def integrator(self) -> Integrator:
        """The equations for one whole step."""
        if self.plant.discrete:
            return integrators.integrator(integrators.jump, 1)
        if self.rule == "euler":
            if self.plant.code:  # Liu's experiment stands, however coarse
                self._check_speed(self.substeps or 0.2501)
            return integrators.integrator(integrators.euler, self.substeps or 1)
        self._check_speed(self.substeps or MAX_SUBSTEPS)
        rk4 = integrators.checked_rk4 if self.plant.code else integrators.rk4
        share = 1 / 8 if self.plant.code else 1 / 4  # of the fastest motion, at most, in one part
        needed = 1 << math.ceil(math.log2(max(1.0, self._speed * self.dt / share)))
        return integrators.integrator(rk4, min(self.substeps or needed, MAX_SUBSTEPS))

    def speed_at(self, states: Array) -> float:
        """The rate of the plant's fastest motion at these states."""
        n, m = len(self.plant.states), len(self.plant.inputs)
        points = np.pad(np.unique(states, axis=0), [(0, 0), (0, m)])
        slopes = np.array([slopes_beside(self._rates, x, self.sizes)[:, :n] for x in points])
        return np.abs(np.linalg.eigvals(slopes)).max() if np.isfinite(slopes).all() else math.inf

    @cached_property
    def _speed(self) -> float:
        return self.speed_at(self.probes)

    def _check_speed(self, most: float) -> None:
        if self._speed * self.dt > most:
            raise self.too_coarse(f"its fastest motion takes {1 / self._speed:.2g} s")

    @cached_property
    def constants(self) -> tuple[Any, float]:
        """The last argument of `compiled`."""
        return self.plant.constants, self.dt

    @cached_property
    def compiled(self) -> Any:
        """``step(state, u, constants)``."""
        return one_step(self.plant.dynamics, self.integrator)

    def step(self, state: Vector, u: Any) -> Vector:
        """The state one step later, in plain Python."""
        with np.errstate(all="ignore"):
            after: Vector = self.integrator.step(self.plant.evaluate, state, u, None, self.dt)
        return after

    def steps(self, x: Array, u: Array) -> Array:
        """The same for each row of states and of inputs, compiled."""
        after = for_each_row(self.compiled, x, u, self.constants, np.shape(x)[1])
        if not math.isfinite(after.sum()):
            i = np.isfinite(after).all(axis=1).argmin()
            self.explain_overflow(tuple(x[i].tolist()), lone(tuple(np.ravel(u[i]).tolist())))
        return after

    @cached_property
    def linear_rates(self) -> tuple[Array, Array]:
        """The derivatives of the plant's function at rest, by the state and by the inputs."""
        a, b = np.hsplit(slopes_at(self._rates, 0 * self.sizes, self.sizes), [len(self.probes.T)])
        return a, b

    @cached_property
    def linear_step(self) -> tuple[Array, Array]:
        """A and B, such that one step near rest takes x to Ax + Bu."""
        both, n = np.hstack(self.linear_rates), len(self.plant.states)

        def rates(state: Vector, u: Vector, p: Any) -> Vector:
            return tuple((both @ (state + u)).tolist())

        units = as_matrix(np.eye(len(self.sizes)))
        columns = [self.integrator.attempt(rates, at[:n], at[n:], None, self.dt)[0] for at in units]
        return np.transpose(columns[:n]), np.transpose(columns[n:])

    def too_coarse(self, evidence: str) -> ValueError:
        """The error for a step that the integrator cannot take."""
        if self.rule == "euler":
            how, remedy = "Euler on ", "use 'rk4' or more substeps"
        elif self.substeps:
            how, remedy = f"substeps = {self.substeps} on ", "leave substeps out"
        else:
            how, remedy = "", "use a smaller dt, or leave the fastest motion out of the model"
        return ValueError(
            f"dt = {self.dt:g} s is too coarse for {how}this plant: {evidence}; {remedy}"
        )

    def stays_bounded(self, state: Vector, u: Any) -> bool:
        """Whether SciPy's solver for stiff equations gets through a step without running away."""
        if not np.abs(state).max() < RUNAWAY:
            return False
        try:
            with np.errstate(all="ignore"):
                path = solve_ivp(
                    lambda _, x: self._rates(np.append(x, u)), (0, self.dt), state, "Radau"
                )
        except ValueError:  # it met an infinity
            return False
        return bool(path.success and np.abs(path.y).max() < RUNAWAY)

    def explain_overflow(self, state: Vector, u: Any) -> None:
        """A step from here overflowed. Raise if the function or the integrator is at fault."""
        self.step(state, u)
        if self.integrator.adapts and self.stays_bounded(state, u):
            raise self.too_coarse(f"a step from {state} overflows")
