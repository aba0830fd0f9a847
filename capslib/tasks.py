"""Tasks: where a plant starts, what it should do, and how that is scored."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np

from capslib.disturbances import Noise, noise
from capslib.numerics.chance import trial_keys, uniform
from capslib.numerics.compiling import equation
from capslib.numerics.elementary import clip, cos, sin
from capslib.numerics.vectors import Array, Matrix, Vector, as_matrix, dot, each, total
from capslib.plants.cartpole import CartPole
from capslib.plants.integrators import INTEGRATORS
from capslib.settings import (
    ByState,
    NonNegative,
    Positive,
    Settings,
    Within,
    checked,
    non_negative,
    number_or_range,
    positive,
)
from capslib.spelling import unknown

MAX_STEPS = 10_000_000


class Rules(NamedTuple):
    """A task as compiled code sees it."""

    params: Any
    dt: float
    max_input: float
    bounds: Vector  # the state fails when an entry reaches its bound; inf where there is none
    stops: bool  # whether a failure ends the trial
    scored: Vector  # picks the scored quantity out of the error
    window: tuple[float, float]  # the steps that are scored: from the first, up to the second
    noise: Noise


@equation
def push(u: float, size: float) -> float:
    """Full force one way or the other (Liu, section 4). Zero pushes right: there is no coasting."""
    return size if u >= 0 else -size


@equation
def _outside(value: float, bound: float) -> float:
    return 0.0 if abs(value) < bound else 1.0


@equation
def failed(state: Vector, bounds: Vector) -> bool:
    """Whether any state has reached its bound (Liu, eq. 11), or is no longer a finite number."""
    return total(each(_outside, state, bounds)) > 0


@equation
def late_squared_error(error: Vector, u: float, step: float, rules: Rules) -> float:
    """One step's share of the RMS error, which leaves the first part of the run out."""
    miss = dot(rules.scored, error)
    return miss * miss if rules.window[0] <= step < rules.window[1] else 0.0


@dataclass(frozen=True, repr=False)
class Task(Settings):
    """What all tasks share. Each documents its own defaults, and takes these disturbances too.

    They are seeded, and off by default. Scores and failures go by the true state.

    Parameters
    ----------
    sensor_noise
        For each named state, the standard deviation of Gaussian noise on what the method sees,
        drawn anew at each step. A run's table gains columns such as ``theta_seen``.
    force_noise
        A stray force, uniform within plus or minus this, is added to the input at each step.
    delay
        The input reaches the plant this many steps late, and until then it gets none. With a
        delay or force noise, a run's table gains ``u_applied``.
    """

    plant: CartPole = CartPole()  # noqa: RUF009
    _: KW_ONLY
    start: Mapping[str, Any] | None = None
    max_input: Positive = 20.0
    dt: Positive = 0.01
    duration: Positive = 20.0
    integrator: Literal["rk4", "euler"] = "rk4"
    sensor_noise: Mapping[str, float] | None = None
    force_noise: NonNegative = 0.0
    delay: Annotated[int, Within(0, 32)] = 0

    stops: ClassVar[bool] = False
    drive: ClassVar[Any] = staticmethod(clip)
    cost = staticmethod(late_squared_error)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.plant, CartPole):
            raise TypeError(f"plant must be a plant, such as CartPole(), not {self.plant!r}")
        if not 1 <= self.duration / self.dt <= MAX_STEPS:
            raise ValueError(
                f"duration = {self.duration:g} s at dt = {self.dt:g} s is "
                f"{self.duration / self.dt:,.6g} steps; a trial takes 1 to {MAX_STEPS:,}"
            )
        if self.sensor_noise is not None:
            sizes = ByState("sensor_noise", self.sensor_noise, self.plant.states, non_negative)
            self._set("sensor_noise", sizes)

    def step(self, state: Vector, u: float) -> Vector:
        """The plant's state one step later, undisturbed. Only methods that have a model call it."""
        integrate = INTEGRATORS[self.integrator]
        return integrate(self.plant.dynamics, state, u, self.plant.params, self.dt)

    def _set_start(self, default: Mapping[str, Any]) -> None:
        given = default if self.start is None else self.start
        start = ByState("start", given, self.plant.states, number_or_range)
        self._set("start", start)
        for name, bound in zip(self.plant.states, self.limits, strict=True):
            if (self.sensor_noise or {}).get(name, 0) >= bound:
                raise ValueError(
                    f"sensor_noise {name} is as large as the failure limit of {bound:.3g} "
                    f"{self.plant.units[name]}; give it in that unit"
                )
            value, unit = start.get(name, 0.0), self.plant.units[name]
            worst = max(value, key=abs) if isinstance(value, tuple) else value
            if abs(worst) > bound or abs(np.mean(value)) == bound:
                hint = _radians_hint(worst) if unit == "rad" else ""
                raise ValueError(
                    f"start {name} = {worst:g} {unit} is not inside the failure limit of "
                    f"{bound:.3g} {unit}{hint}"
                )

    def as_state(self, name: str, values: Sequence[float]) -> Vector:
        """Check that the values are a state of this task's plant."""
        states = self.plant.states
        if np.shape(values) != (len(states),):
            raise ValueError(f"{name} must be the {len(states)} numbers {states}, not {values!r}")
        return tuple(checked(name, value, float) for value in values)

    @property
    def steps(self) -> int:
        """The length of a full trial."""
        return round(self.duration / self.dt)

    @property
    def limits(self) -> Vector:
        """For each state, the size at which it has failed."""
        raise NotImplementedError

    @cached_property
    def goals(self) -> Array:
        """The goal state at each step, a row for each."""
        return np.zeros((self.steps + 1, len(self.plant.states)))

    @cached_property
    def rules(self) -> Rules:
        """The numbers that compiled code needs."""
        sensors = tuple((self.sensor_noise or {}).get(name, 0.0) for name in self.plant.states)
        return Rules(
            params=self.plant.params,
            dt=self.dt,
            max_input=self.max_input,
            bounds=self.limits,
            stops=self.stops,
            scored=(0.0,) * len(sensors),
            window=(0.0, float(self.steps)),
            noise=noise(sensors, self.force_noise),
        )

    def draw(self, seed: int, runs: Any, trials: Any) -> tuple[Array, Array]:
        """The random key and the start state for arrays of run and trial numbers."""
        keys = trial_keys(seed, runs, trials)
        start = self.start or {}
        low, high = np.array([np.resize(start.get(name, 0.0), 2) for name in self.plant.states]).T
        return keys, low + (high - low) * uniform(keys[:, None], np.arange(len(low)))

    def score(self, cost: Array, failed_at: Array, finite: Any) -> dict[str, Any]:
        """The columns of a study's table, from what each trial added up."""
        raise NotImplementedError


def _radians_hint(angle: float) -> str:
    return f"; angles are in radians: use radians({angle:g})" if abs(angle) >= 1 else ""


def _check_angle(name: str, angle: float) -> None:
    if abs(angle) > math.pi:
        raise ValueError(f"{name} = {angle:g} rad is more than half a turn{_radians_hint(angle)}")


@dataclass(frozen=True, repr=False, kw_only=True)
class SetPoint(Task):
    """Bring the controlled states to zero. With no arguments, Naba's Figs. 7 and 8.

    There is one trial, and it goes on after a fall so that errors stay comparable. A study's
    table has ``rms_error`` (in the first controlled state's unit), ``fell``, ``fall_time`` (s)
    and ``diverged``. A diverged run has an infinite error and counts as fallen.

    Parameters
    ----------
    plant
        Naba's cart-pole by default.
    start
        For each named state, a value or a uniform range ``(low, high)``. The others start at
        zero. By default ``theta`` is 30°, in radians like every angle.
    max_input
        The input is clipped to plus or minus this.
    dt, duration
        The step and the length of the run, in seconds.
    integrator
        ``"rk4"`` or ``"euler"``.
    controlled
        The states that form the error. The first is scored.
    fall_limit
        The size of the first controlled state that counts as a fall.
    scored_share
        The RMS error is taken over this last part of the run.
    """

    controlled: tuple[str, ...] = ("theta", "theta_dot")
    fall_limit: Positive = math.pi / 2
    scored_share: Positive = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.controlled
        if not isinstance(names, tuple | list) or not names:
            raise TypeError(f"controlled must be a tuple of state names, not {names!r}")
        for name in names:
            if name not in self.plant.states:
                message = unknown("controlled: the plant has no state", name, self.plant.states)
                raise ValueError(message)
        if len(set(names)) < len(names):
            raise ValueError(f"controlled names a state twice: {names!r}")
        if self.scored_share > 1:
            raise ValueError(f"scored_share must be at most 1, not {self.scored_share}")
        self._set("controlled", tuple(names))
        if self.plant.units[names[0]] == "rad":
            _check_angle("fall_limit", self.fall_limit)
        self._set_start({"theta": math.radians(30)})

    @property
    def limits(self) -> Vector:
        first = self.controlled[0]
        return tuple(self.fall_limit if name == first else math.inf for name in self.plant.states)

    @property
    def output(self) -> Matrix:
        """The matrix that picks the controlled states out of the state."""
        return as_matrix([[a == b for b in self.plant.states] for a in self.controlled])

    @property
    def scored_steps(self) -> int:
        """How many of the last steps the RMS error covers."""
        return max(1, round(self.scored_share * self.steps))

    @cached_property
    def rules(self) -> Rules:
        window = (float(self.steps - self.scored_steps), float(self.steps))
        return super().rules._replace(scored=self.output[0], window=window)

    def score(self, cost: Array, failed_at: Array, finite: Any) -> dict[str, Any]:
        fell = failed_at <= self.steps
        return {
            "rms_error": np.where(finite, np.sqrt(cost / self.scored_steps), np.inf),
            "fell": fell | ~finite,
            "fall_time": np.where(fell, failed_at * self.dt, np.nan),
            "diverged": ~finite,
        }


def sway(time: float) -> tuple[float, float]:
    """Naba's goal, theta = (pi/30) sin t, and its rate."""
    return math.pi / 30 * sin(time), math.pi / 30 * cos(time)


@dataclass(frozen=True, repr=False, kw_only=True)
class Tracking(SetPoint):
    """Follow a moving goal. With no arguments, Naba's Figs. 9 and 10.

    It takes the settings of `SetPoint`, is scored in the same way, and adds two.

    Parameters
    ----------
    reference
        A function of time in seconds. It returns the goal of the first controlled state, whose
        rate, the goal of the second, is then found by central differences; or it returns a goal
        for each controlled state.
    track_rate
        If False, only the first controlled state has a moving goal, and the error's second
        entry is the plain angular velocity.
    """

    reference: Callable[[float], Any] = sway
    track_rate: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.reference):
            raise TypeError(f"reference must be a function of time, not {self.reference!r}")
        peak = float(np.abs(self.goals @ self.output[0]).max())
        if peak >= self.fall_limit:
            hint = _radians_hint(peak) if self.plant.units[self.controlled[0]] == "rad" else ""
            raise ValueError(
                f"reference reaches {peak:.3g}, past the fall limit of {self.fall_limit:.3g}{hint}"
            )

    def _goal(self, time: float) -> list[float]:
        def at(t: float) -> list[float]:
            values = np.ravel(self.reference(t)).tolist()
            return [checked(f"reference({t:g})", value, float) for value in values]

        goal, wanted = at(time), len(self.controlled)
        if len(goal) == 1 and wanted == 2:
            early, late = max(0.0, time - self.dt / 2), time + self.dt / 2
            goal.append((at(late)[0] - at(early)[0]) / (late - early))
        if len(goal) != wanted:
            raise ValueError(f"reference returns {len(goal)} values for {wanted} controlled states")
        return goal if self.track_rate else goal[:1] + [0.0] * (wanted - 1)

    @cached_property
    def goals(self) -> Array:
        goals = np.array([self._goal(step * self.dt) for step in range(self.steps + 1)])
        return np.asarray(goals @ np.array(self.output))


@dataclass(frozen=True, repr=False)
class Balance(Task):
    """Stay within bounds, told of nothing but failure. With no arguments, Liu's experiment.

    The only actions are ``+max_input`` and ``-max_input``. A trial ends when a state reaches its
    bound, and succeeds if it lasts for the whole duration: by default 90,000 steps of 20 ms.

    A study's table has ``success`` and ``steps``, the length of the last trial. For a method that
    learns over trials it also has ``trials``, which includes the successful one; ``experience``,
    the steps of all trials before the last; and ``capped`` and ``diverged``.

    Parameters
    ----------
    plant
        Liu's cart-pole by default, with a gravity of 9.8 m/s².
    start
        As in `SetPoint`. By default ``theta`` is uniform between its bounds, and
        ``start={}`` is the zero start.
    max_input
        The size of the push.
    dt, duration
        The step and the length of a successful trial, in seconds.
    integrator
        ``"euler"`` or ``"rk4"``. The paper names none.
    bounds
        For each named state, the size at which it fails: by default 12° and 2.4 m.
    restart
        ``"random"`` draws a start for each trial. ``"same"`` draws one for each run and
        begins all of its trials there.
    """

    plant: CartPole = CartPole(gravity=9.8)  # noqa: RUF009
    _: KW_ONLY
    max_input: Positive = 10.0
    dt: Positive = 0.02
    duration: Positive = 1800.0
    integrator: Literal["rk4", "euler"] = "euler"
    bounds: Mapping[str, float] | None = None
    restart: Literal["random", "same"] = "random"

    stops: ClassVar[bool] = True
    drive = staticmethod(push)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {"theta": math.radians(12), "x": 2.4} if self.bounds is None else self.bounds
        bounds = ByState("bounds", given, self.plant.states, positive)
        if not bounds:
            raise ValueError("bounds must name at least one state, or no trial can fail")
        for name, bound in bounds.items():
            if self.plant.units[name] == "rad":
                _check_angle(f"bounds {name}", bound)
        self._set("bounds", bounds)
        reach = bounds.get("theta", math.radians(12))
        self._set_start({"theta": (-reach, reach)})

    @property
    def limits(self) -> Vector:
        return tuple((self.bounds or {}).get(name, math.inf) for name in self.plant.states)

    def draw(self, seed: int, runs: Any, trials: Any) -> tuple[Array, Array]:
        keys, starts = super().draw(seed, runs, trials)
        if self.restart == "same":
            starts = super().draw(seed, runs, 0 * trials)[1]
        return keys, starts

    def score(self, cost: Array, failed_at: Array, finite: Any) -> dict[str, Any]:
        steps = np.minimum(failed_at, self.steps).astype(int)
        return {"success": failed_at > self.steps, "steps": steps}
