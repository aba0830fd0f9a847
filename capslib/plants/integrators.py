"""One step of dx/dt = f(x, u), with the input held over the step."""

from collections.abc import Callable
from functools import cache
from typing import Any

from capslib.numerics.compiling import equation
from capslib.numerics.vectors import Vector, add, scale

Dynamics = Callable[[Vector, float, Any], Vector]


@equation
def euler(f: Dynamics, state: Vector, u: float, p: Any, dt: float) -> Vector:
    """Explicit Euler: follow the slope at the start of the step."""
    return add(state, scale(dt, f(state, u, p)))


@equation
def rk4(f: Dynamics, state: Vector, u: float, p: Any, dt: float) -> Vector:
    """Fourth-order Runge-Kutta: follow a weighted mean of four slopes."""
    k1 = f(state, u, p)
    k2 = f(add(state, scale(dt / 2, k1)), u, p)
    k3 = f(add(state, scale(dt / 2, k2)), u, p)
    k4 = f(add(state, scale(dt, k3)), u, p)
    return add(state, scale(dt / 6, add(add(k1, k4), scale(2.0, add(k2, k3)))))


INTEGRATORS = {"euler": euler, "rk4": rk4}


@equation
def jump(f: Dynamics, state: Vector, u: float, p: Any, dt: float) -> Vector:
    """For a discrete plant, whose function gives the next state itself."""
    return f(state, u, p)


@cache
def in_parts(integrate: Any, parts: int) -> Any:
    """An integrator that splits each step into equal parts."""

    @equation
    def repeated(f: Dynamics, state: Vector, u: float, p: Any, dt: float) -> Vector:
        for _ in range(parts):
            state = integrate(f, state, u, p, dt / parts)
        return state

    return integrate if parts == 1 else repeated
