"""Three more plants, written as you would write your own."""

import math
from typing import Any

from capslib.numerics.vectors import Vector
from capslib.plants.plant import Plant


def motor(state: Vector, u: float, p: Any) -> Vector:
    """A shaft whose torque is proportional to the voltage u, against viscous friction."""
    _, speed = state
    return speed, (p.gain * u - p.friction * speed) / p.inertia


def dc_motor(gain: float = 0.8, friction: float = 0.05, inertia: float = 0.01) -> Plant:
    """A DC motor: ``angle`` and ``speed``. The constants are in N m/V, N m s and kg m²."""
    params = {"gain": gain, "friction": friction, "inertia": inertia}
    return Plant(
        motor, ("angle", "speed"), params, units={"angle": "rad", "speed": "rad/s", "u": "V"}
    )


def swing(state: Vector, u: float, p: Any) -> Vector:
    """A point mass on a light rod, with a torque u at the hinge. The angle is from upright."""
    angle, speed = state
    torque = p.mass * p.gravity * p.length * math.sin(angle) - p.friction * speed + u
    return speed, torque / (p.mass * p.length**2)


def pendulum(
    mass: float = 1.0, length: float = 1.0, friction: float = 0.1, gravity: float = 9.81
) -> Plant:
    """An inverted pendulum: ``angle`` and ``speed``. The constants are in SI units."""
    params = {"mass": mass, "length": length, "friction": friction, "gravity": gravity}
    return Plant(
        swing, ("angle", "speed"), params, units={"angle": "rad", "speed": "rad/s", "u": "N m"}
    )


def roll(state: Vector, u: float, p: Any) -> Vector:
    """A solid ball rolls on a beam whose angular acceleration is u.

    Spinning adds two fifths to the ball's inertia, hence the 5/7.
    """
    position, velocity, tilt, tilt_rate = state
    return velocity, 5 / 7 * (position * tilt_rate**2 - p.gravity * math.sin(tilt)), tilt_rate, u


def ball_and_beam(gravity: float = 9.81) -> Plant:
    """A ball on a tilting beam: ``position``, ``velocity``, ``tilt`` and ``tilt_rate``."""
    units = {"position": "m", "velocity": "m/s", "tilt": "rad", "tilt_rate": "rad/s", "u": "rad/s²"}
    return Plant(roll, tuple(units)[:-1], {"gravity": gravity}, units=units)
