"""What stands between an agent and its plant: noisy sensors, and a noisy, late actuator."""

from typing import NamedTuple

from capslib.numerics.chance import normal, uniform
from capslib.numerics.compiling import equation
from capslib.numerics.vectors import Vector, add, each, multiply

# Each step has its own block of a trial's random draws. Those before the first make the start.
DRAWS_A_STEP = 128
FORCE_DRAW, AGENT_DRAW, SENSOR_DRAWS = 0, 1, 8


class Noise(NamedTuple):
    """The size of each noise."""

    sensors: Vector  # a standard deviation for each state
    force: float  # the half-width of a uniform draw
    channels: Vector  # where in a step's block each state's two draws are


def noise(sensors: Vector, force: float) -> Noise:
    """Give each sensor its draws."""
    return Noise(sensors, force, tuple(SENSOR_DRAWS + 2.0 * i for i in range(len(sensors))))


@equation
def draw(key: float, step: float, channel: float) -> float:
    """This step's uniform draw on one channel."""
    return float(uniform(key, (step + 1) * DRAWS_A_STEP + channel))


@equation
def _normal_draw(channel: float, key: float, step: float) -> float:
    return normal(draw(key, step, channel), draw(key, step, channel + 1))


@equation
def noisy(state: Vector, key: float, step: float, size: Noise) -> tuple[Vector, float]:
    """The state as the sensors report it, and the stray force on the plant."""
    errors = multiply(size.sensors, each(_normal_draw, size.channels, key, step))
    return add(state, errors), size.force * (2 * draw(key, step, FORCE_DRAW) - 1)


@equation
def quiet(state: Vector, key: float, step: float, size: Noise) -> tuple[Vector, float]:
    """What `noisy` gives when all sizes are zero, without the cost of the draws."""
    return state, 0.0


@equation
def delayed(queue: Vector, u: float) -> tuple[float, Vector]:
    """The oldest input that is waiting, and the rest. An empty queue passes u straight on."""
    waiting = queue + (u,)
    return waiting[0], waiting[1:]
