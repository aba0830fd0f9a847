"""What a method must provide. There are three kinds: `Controller`, `Learner` and `Planner`."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from capslib.numerics.vectors import Array, Vector
from capslib.settings import Settings, Within, cost_matrix, input_price
from capslib.tasks import Task
from capslib.tasks.regions import Transitions

#: A `Learner` gives up once a target or a weight is this large.
DIVERGED = 1e12


class Sense(NamedTuple):
    """All that an agent is told at one step."""

    state: Vector
    goal: Vector
    step: float
    key: float  # the trial's key for random draws
    failure: float = 0.0  # 1 if the state has just failed


class Agent(NamedTuple):
    """A method at work in one trial, in the form that is compiled.

    ``act(memory, sense, settings)`` returns the new memory, the input, and a tuple of extra numbers
    for the run's table, which ``shown`` names. Runs advance side by side if the memory is nested
    tuples of floats. It may hold arrays instead, which each trial gets its own copy of.
    """

    act: Callable[[Any, Sense, Any], tuple[Any, Any, Vector]]
    memory: Any  # whatever differs between runs or changes in one
    settings: Any = ()
    frozen: Any = None  # the settings under which it neither adapts nor explores, if they differ
    shown: tuple[str, ...] = ()
    critic: Callable[..., float] | None = None  # for a reader to look at; the loop never calls it
    formula: Callable[[Any], Any] | None = None  # from the memory, the policy as a `Formula`

    def held_fixed(self) -> Agent:
        """This agent, under its frozen settings."""
        return self if self.frozen is None else self._replace(settings=self.frozen)


#: What a method hands over for a trial: an `Agent`, or a plain function from the error to u.
Acting = Agent | Callable[[Array], Any]


class Experience:
    """A trial as the method saw it. Each array has a row for each step, and one for the end.

    Attributes
    ----------
    table
        The state, the inputs, what the agent shows, and 1 at a failure, side by side.
    memory
        The agent's memory, or its plain function, as the trial left it.
    """

    task: Task
    agent: Agent
    memory: Any

    @property
    def table(self) -> Array:
        raise NotImplementedError

    @property
    def states(self) -> Array:
        """What the sensors reported."""
        return self.table[:, : len(self.task.plant.states)]

    @property
    def inputs(self) -> Array:
        """A column for each input."""
        first = len(self.task.plant.states)
        return self.table[:, first : first + len(self.task.plant.inputs)]

    @property
    def failed(self) -> Array:
        """1 where the state has failed, and else 0."""
        return self.table[:, -1]

    def shown(self, name: str) -> Array:
        """One of the agent's own columns."""
        return self.table[:, self.agent.shown.index(name) - len(self.agent.shown) - 1]

    @property
    def transitions(self) -> Transitions:
        """Each step's ``x``, ``u``, ``cost``, ``x_next`` and ``failed``. A failure costs 1."""
        x, failed = self.states, self.failed[1:]
        return Transitions(x[:-1], self.inputs[:-1], failed, x[1:], failed)


class Solution(NamedTuple):
    """What a `Planner` has worked out. Only with the status ``"converged"`` is it an answer."""

    agent: Acting
    critic: Callable[[Array], Array] | None = None  # J for each row of states
    gamma: float = 1.0
    status: str = "converged"
    gain: Array | None = None  # K, with a row for each input; by default, the policy's slope
    history: Any = ()  # a table with a row for each sweep
    experience: int | None = None  # steps taken on the plant itself, if it has counted them
    approximate: bool = False  # if so, the policy promises only to bring the starts near the goal
    critics: Sequence[Callable[[Array], Array]] = ()  # the critic after each sweep


@dataclass(frozen=True, repr=False)
class Method(Settings):
    """The base of all methods. ``tasks`` lists the kinds of task that one can do."""

    tasks: ClassVar[tuple[type[Task], ...]] = (Task,)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has whatever the method has stored on itself, too."""
        return *super().__reduce__(), vars(self)

    def check(self, task: Any) -> None:
        """Refuse a task that these settings do not fit."""

    def need_one_input(self, task: Task) -> None:
        """For a `check`: refuse a plant with several inputs."""
        if len(inputs := task.plant.inputs) > 1:
            raise ValueError(
                f"{type(self).__name__} drives one input on this task, and the plant has {inputs}; "
                "LQR drives several, and so do OnlineCritic and, on Regulate, the HDP family"
            )

    def refuse_changed(self, names: Iterable[str], where: str) -> None:
        """For a `check`: refuse to ignore any of these settings."""
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise ValueError(f"{name} has no effect {where}; leave it out")


@dataclass(frozen=True, repr=False, kw_only=True)
class Weighted(Method):
    """A method whose ``Q`` and ``R``, where they are given, replace its usual cost's."""

    Q: Any = None
    R: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.Q is not None:
            self._set("Q", cost_matrix("Q", self.Q))
        if self.R is not None:
            self._set("R", input_price(self.R))

    def in_place_of(self, q: Array, r: Array) -> tuple[Array, Array]:
        """The two matrices to use, given the usual ones."""
        q = q if self.Q is None else np.array(cost_matrix("Q", self.Q, len(q)))
        r = r if self.R is None else np.atleast_2d(input_price(self.R, len(r)))
        return q, r


@dataclass(frozen=True, repr=False)
class Controller(Method):
    """A method that gets one trial, and does any adapting during it."""

    def agent(self, task: Any) -> Acting:
        """Return a function from the error, a NumPy array, to the input; or an `Agent`.

        The function may remember things, in a closure or an object. Each trial gets its own copy,
        in which any NumPy ``Generator`` is seeded for that trial.
        """
        raise NotImplementedError


@dataclass(frozen=True, repr=False, kw_only=True)
class Learner(Method):
    """A method that tries `Balance` again after each failure, up to ``max_trials`` times."""

    max_trials: Annotated[int, Within(1, 1_000_000)] = 1000

    def learn(self, task: Any, rng: np.random.Generator) -> Generator[Acting, Experience]:
        """For each trial, yield what `Controller.agent` returns. A failed trial is sent back.

        The trial runs on a copy of that, which ends up in ``trial.memory``.
        Returning instead gives up, and marks the run as diverged.
        """
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Planner(Method):
    """A method that does all its learning on `Regulate` first, and then gets one trial."""

    exact: ClassVar[bool] = False  # if so, runs share one solution, and it needs no trying

    def solve(self, task: Any, rng: np.random.Generator) -> Acting | Solution:
        """Return what `Controller.agent` returns, or a `Solution` that says more."""
        raise NotImplementedError
