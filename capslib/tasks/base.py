"""What all tasks share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np

from capslib.numerics.elementary import clip
from capslib.numerics.vectors import Array, Vector, lone
from capslib.plants.base import MAX_STATES, System
from capslib.plants.cartpole import CartPole
from capslib.plants.integrators import MAX_SUBSTEPS
from capslib.plants.simulator import Simulator
from capslib.settings import (
    ByName,
    NonNegative,
    Positive,
    Within,
    checked,
    name_list,
    non_negative,
    number_or_range,
    numbers_for,
    positive,
)
from capslib.tasks.checks import check_against_limits, check_plant
from capslib.tasks.defaults import BY_PLANT, Defaulted
from capslib.tasks.disturbances import noise
from capslib.tasks.rules import Rules, Totals, no_cost, wrap
from capslib.tasks.starts import Starts

MAX_STEPS = 10_000_000


@dataclass(frozen=True, repr=False)
class Task(Defaulted):
    """The settings that all tasks take. Each task documents its own defaults, and its own table.

    On the cart-pole a task defaults to its paper's experiment. On any other plant the step is
    0.01 s and the integrator is RK4, and you must give what has no natural default.

    What you leave out is worked out again when `dataclasses.replace` or a sweep changes the rest.

    The three disturbances are seeded, and off by default. Scores go by the true state.

    Parameters
    ----------
    plant
        A `CartPole` or a `Plant`.
    start
        For each named state, a value or a uniform range ``(low, high)``. The others start at zero.
    max_input
        The input stays within plus or minus this. Several inputs may have one each, in a dict.
    dt, duration
        The step and the length of a trial, in seconds. A trial has at most ten million steps.
    integrator
        ``"rk4"`` or ``"euler"``.
    substeps
        The least number of parts into which a step is split. By default RK4 takes as many as the
        plant's fastest motion needs, near rest and at the extreme starts, and Euler takes one.
        Too few are refused. On your own plant, RK4 splits further wherever a run needs it.
    sensor_noise
        For each named state, the standard deviation of Gaussian noise on what the method sees,
        drawn anew at each step. A run's table gains columns such as ``theta_seen``.
    force_noise
        A stray force, uniform within plus or minus this, is added to the input at each step.
        Several inputs may have one each, in a dict.
    delay
        The input reaches the plant this many steps late, and until then it gets none. With a
        delay or force noise, a run's table gains ``u_applied``.
    changes
        For each time in seconds, the plant that takes over from then on, with the same states and
        inputs. No method is told. One that learns before its trial learns on ``plant``.
    angles
        The states that wrap, so that they stay within half a turn of their goal: the plant's.
    """

    plant: System = CartPole()  # noqa: RUF009
    _: KW_ONLY
    start: Mapping[str, Any] = BY_PLANT
    max_input: Any = BY_PLANT
    dt: Positive = BY_PLANT
    duration: Positive = BY_PLANT
    integrator: Literal["rk4", "euler"] = BY_PLANT
    substeps: Annotated[int, Within(1, MAX_SUBSTEPS)] | None = None
    sensor_noise: Mapping[str, float] | None = None
    force_noise: Any = 0.0
    delay: Annotated[int, Within(0, 32)] = 0
    changes: Mapping[float, System] | None = None
    angles: tuple[str, ...] = BY_PLANT

    suited: ClassVar[str] = "LQR"  # methods to suggest
    ways: ClassVar[tuple[str, ...]] = ("agent",)  # the first of these that a method has is called
    measure: ClassVar[str]  # the column that says how well a trial went
    stops: ClassVar[bool] = False
    drive: ClassVar[Any] = staticmethod(clip)

    @property
    def step_cost(self) -> Any:
        """The equation ``cost(error, u, step, scoring)`` that a trial adds up."""
        return no_cost

    def _defaults(self) -> dict[str, Any]:
        own = {"dt": self.plant.dt or 0.01, "angles": self.plant.angles}
        return own | {"duration": 20.0, "integrator": "rk4"}

    def _check(self) -> None:
        """Check and tidy the task's own settings."""

    def __post_init__(self, _left_out: tuple[str, ...]) -> None:  # type: ignore[override]
        plant = self.plant
        if not isinstance(plant, System):
            raise TypeError(f"plant must be CartPole() or Plant(function, ...), not {plant!r}")
        super().__post_init__(_left_out)
        self._set("plant", plant := plant.paced(self.dt))
        if not 1 <= self.duration / self.dt <= MAX_STEPS:
            raise ValueError(
                f"duration = {self.duration:g} s at dt = {self.dt:g} s is "
                f"{self.duration / self.dt:,.6g} steps; a trial takes 1 to {MAX_STEPS:,}"
            )
        self._set("start", ByName("start", self.start, plant.signals, number_or_range))
        self._set("angles", name_list("angles", self.angles, range(MAX_STATES + 1), plant.states))
        self._read_for_inputs("max_input", positive, everyone=True)
        self._read_for_inputs("force_noise", non_negative)
        if self.sensor_noise is not None:
            noises = ByName("sensor_noise", self.sensor_noise, plant.states, non_negative)
            self._set("sensor_noise", noises)
        if self.changes is not None:
            self._set("changes", ByName("changes", self.changes, None, lambda _, new: new, "time"))
        for time, each in (0, plant), *(self.changes or {}).items():
            check_plant(self, checked("a time in changes", time, NonNegative), each)
        if self.substeps and all(p.discrete for p in (plant, *(self.changes or {}).values())):
            raise ValueError("substeps has no effect on a discrete plant; leave it out")
        self._check()
        check_against_limits(self, self._bounds())

    def _read_for_inputs(self, name: str, read: Any, everyone: bool = False) -> None:
        given, inputs = getattr(self, name), self.plant.inputs
        if isinstance(given, tuple | list | np.ndarray) and np.shape(given) == (len(inputs),):
            given = dict(zip(inputs, given, strict=True))
        if not isinstance(given, Mapping):
            return self._set(name, read(name, given))
        values = ByName(name, given, inputs, read, "input")
        if everyone and len(values) < len(inputs):
            raise ValueError(f"{name} needs a value for each of {inputs}")
        return self._set(name, values if len(inputs) > 1 else values.get(inputs[0], 0.0))

    def _for_each_input(self, value: Any) -> Vector:
        inputs = self.plant.inputs
        return tuple(value.get(k, 0.0) if isinstance(value, Mapping) else value for k in inputs)

    def current(self) -> Self:
        """This task, or a new copy if a function that it uses would now behave differently."""
        plants = self.plant, *(self.changes or {}).values()
        if all(plant.code.is_current() for plant in plants if plant.code):
            return self
        changes = self.changes and {time: replace(new) for time, new in self.changes.items()}
        return replace(self, plant=replace(self.plant), changes=changes)

    def as_state(self, name: str, values: Sequence[float]) -> Vector:
        """Check that the values are a state of this task's plant."""
        return numbers_for(name, values, self.plant.states)

    @cached_property
    def steps(self) -> int:
        """The length of a full trial."""
        return round(self.duration / self.dt)

    def _bounds(self) -> Mapping[str, float]:
        return {}

    @property
    def limits(self) -> Vector:
        """For each state, the size at which it has failed, or inf."""
        return tuple(self._bounds().get(name, math.inf) for name in self.plant.states)

    def sizes(self, given: Mapping[str, float] | None = None) -> dict[str, float]:
        """How large each state gets: as given, or its bound, or its largest start, or else 1."""
        known = ByName("scales", given, self.plant.signals, non_negative) if given else {}
        return {name: known.get(name) or size for name, size in self._sizes.items()}

    @cached_property
    def _sizes(self) -> dict[str, float]:
        starts = {name: float(np.abs(value).max()) for name, value in self.start.items()}
        return {k: self._bounds().get(k) or starts.get(k) or 1.0 for k in self.plant.states}

    @cached_property
    def max_inputs(self) -> Vector:
        """The limit of each input."""
        return self._for_each_input(self.max_input)

    @cached_property
    def starts(self) -> Starts:
        """Where trials begin."""
        return Starts(self.plant, self.start)

    @cached_property
    def probes(self) -> Array:
        """Rest, and the extreme states that the task names."""
        return self.starts.extremes

    def draw(self, seed: int, runs: Any, trials: Any) -> tuple[Array, Array]:
        """The random key and the start state for arrays of run and trial numbers."""
        return self.starts.draw(seed, runs, trials)

    @cached_property
    def phases(self) -> dict[int, Simulator]:
        """The plant's simulator, under -1, and that of each change, under its first step."""
        known = np.abs(self.probes).max(axis=0)
        least = known[known > 0].min(initial=1.0)  # an unknown size is like the least known one
        states, inputs = np.where(known > 0, known, least), np.minimum(self.max_inputs, least)
        rest = self.integrator, self.substeps, self.probes, np.r_[states, inputs].clip(max=1e3)
        changes = sorted((self.changes or {}).items())
        later = {math.ceil(time / self.dt - 1e-6): plant for time, plant in changes}
        plants = {-1: self.plant} | later  # so that a change at time 0 leaves the plant to learn on
        return {step: Simulator(plant, self.dt, *rest) for step, plant in plants.items()}

    @property
    def simulator(self) -> Simulator:
        """The plant before any change, undisturbed."""
        return self.phases[-1]

    def phase_at(self, step: float) -> tuple[Simulator, int]:
        """The simulator for this step, and the step at which it ends."""
        simulator = self.simulator
        for first, later in self.phases.items():  # they are in order
            if first > step:
                return simulator, first
            simulator = later
        return simulator, MAX_STEPS + 1

    def step(self, state: Sequence[float], u: Any) -> Vector:
        """The plant's state one step later, undisturbed and unwrapped, in plain Python."""
        return self.simulator.step(tuple(state), lone(tuple(np.ravel(u).tolist())))

    def wrapped(self, x: Array) -> Array:
        """Rows of states, with their angles in (-π, π]."""
        inside = not self.angles or np.abs(x).max(initial=0) < math.pi
        return x if inside else np.asarray(wrap(x, 0.0, np.array(self._turns)))

    @cached_property
    def _turns(self) -> Vector:
        return tuple(math.tau * (name in self.angles) for name in self.plant.states if self.angles)

    @cached_property
    def goals(self) -> Array:
        """The goal state at each step, a row for each."""
        return np.zeros((self.steps + 1, len(self.plant.states)))

    @property
    def cost_code(self) -> Any:
        """The reader's cost as a checked `Function`, if there is one."""
        return None

    @property
    def judged(self) -> tuple[str, ...]:
        """The states or outputs by which the task judges a trial."""
        return self.plant.states

    @cached_property
    def cost_near_rest(self) -> tuple[Array, Array, Array]:
        """Q, N and R of a cost x'Qx + 2x'Nu + u'Ru that suits the task, for LQR and its like.

        Each judged state counts against its failure limit, or else 1, and each input against its.
        """
        rows = np.array(
            [np.divide(self.plant.signals[k], self._bounds().get(k, 1)) for k in self.judged]
        )
        r = np.diag([limit**-2 for limit in self.max_inputs])
        return rows.T @ rows, np.zeros((rows.shape[1], len(r))), r

    def _scoring(self) -> Any:
        return ()

    @cached_property
    def rules(self) -> Rules:
        """The numbers that compiled code needs."""
        sensors = tuple((self.sensor_noise or {}).get(name, 0.0) for name in self.plant.states)
        return Rules(
            max_inputs=self.max_inputs,
            outputs=tuple(self.plant.outputs.values()),
            bounds=tuple(self._bounds().get(name, math.inf) for name in self.plant.signals),
            turns=self._turns,
            stops=self.stops,
            scoring=self._scoring(),
            noise=noise(sensors, self._for_each_input(self.force_noise)),
        )

    def score(self, totals: Totals) -> dict[str, Any]:
        """The columns of a study's table."""
        raise NotImplementedError
