"""One trial, and one learner's way through many."""

import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd

from capslib.methods import Agent, Experience, Learner
from capslib.numerics.pickling import Portable
from capslib.numerics.unrolling import leaves, shaped
from capslib.numerics.vectors import Array, Vector
from capslib.plants.cartpole import CartPole
from capslib.policies.policy import Policy
from capslib.settings import Within, checked
from capslib.studies.audit import audit
from capslib.studies.loop import FAILED_AT, STATE
from capslib.studies.playing import Recording, ready, record, side_by_side
from capslib.tasks import Task
lazy from capslib.plots.frames import Moving
lazy from capslib.plots.moving import cart_poles

#: Most trials fail within this many steps, and are quicker run alone than in a batch.
GLANCE = 600


@dataclass(eq=False)
class Trial(Experience, Portable):
    """One attempt at a task. Its table is worked out when asked for, so it costs no memory."""

    task: Task
    agent: Agent
    key: float
    start: Vector
    end: Any  # its last row, as in a batch
    arrays: Any = None  # the agent's last memory, if it is not in that row

    @property
    def steps(self) -> int:
        """How long it lasted."""
        full = self.task.steps
        return int(min(self.end[FAILED_AT], full)) if self.task.stops else full

    @property
    def memory(self) -> Any:  # type: ignore[override]
        if self.arrays is not None:
            return self.arrays
        numbers = self.end[len(self.end) - len(leaves(self.agent.memory)) :]
        return shaped(self.agent.memory, map(float, numbers))

    def _replay(self) -> Recording:
        again = record(self.task, ready(self.task, self.agent), self.key, self.start, self.steps)
        state = slice(STATE, STATE + len(self.start))
        if not np.array_equal(again.end[state], self.end[state], equal_nan=True):
            raise ValueError("a function that this run used has changed; run it again")
        return again

    @property
    def table(self) -> Array:
        return self._replay().table

    def to_pandas(self) -> pd.DataFrame:
        """A row a step, from t = 0: ``time``, each state, each input, and the method's own columns.

        All is in SI units. An input is held from its row's time to the next. A state whose goal
        moves has a column for that too, such as ``theta_goal``.
        """
        task, plant, (told, truth, *_) = self.task, self.task.plant, self._replay()
        n, taken = len(plant.states), ("time", *plant.inputs, *plant.signals)

        def free(name: str) -> str:
            return free(f"{name}_shown") if name in taken else name

        names = [*plant.states, *plant.inputs, *map(free, self.agent.shown)]
        table = pd.DataFrame(np.hstack([truth[:, :n], told[:, n:-1]]), columns=names)
        for name in task.sensor_noise or ():
            table[free(f"{name}_seen")] = told[:, plant.states.index(name)]
        for i, name in enumerate(plant.inputs if task.delay or task.force_noise else ()):
            table[free(f"{name}_applied")] = truth[:, n + i]
        table.insert(0, "time", np.arange(len(table)) * task.dt)
        for name, row in plant.outputs.items():
            table[name] = truth[:, :n] @ row
        for name in task.judged:
            if (goal := task.goals[: len(table)] @ plant.signals[name]).any():
                table[free(f"{name}_goal")] = goal
        return table

    def animate(self, steps: int | None = None) -> Moving:
        """The cart-pole beside its angle. A notebook plays it, and ``.save("x.gif")`` writes it.

        A trial of over 10 s is played faster than life; ``steps`` shows only its first steps.
        """
        plant = self.task.plant
        if not isinstance(plant, CartPole):
            raise TypeError("animate() can draw only a CartPole; for this plant use run.plot()")
        rows = None if steps is None else checked("steps", steps, Annotated[int, Within(1)]) + 1
        alt = "A moving cart-pole, beside its angle against time."
        limit = getattr(self.task, "bounds", {}).get("theta")
        return cart_poles(alt, {"": self.to_pandas()[:rows]}, 2 * plant.half_length, limit)

    @property
    def policy(self) -> Policy:
        """The policy as it stood at the end of this trial."""
        return Policy.of(self.agent._replace(memory=self.memory), self.task)

    def q(self, state: Sequence[float], action: float) -> float:
        """The critic's Q as it stood when this trial began, for an action between -1 and 1."""
        if self.agent.critic is None:
            raise ValueError("this trial's method has no critic")
        return self.agent.critic(
            self.task.as_state("state", state), checked("action", action, float)
        )

    def __repr__(self) -> str:
        return f"<Trial of {self.steps:,} steps>"


class _Lesson(Trial):
    """A failed trial for a learner to study, which keeps its table."""

    table = cached_property(lambda self: self._replay().table)  # type: ignore[assignment]


def generator(seed: int, run: int) -> np.random.Generator:
    """A run's own source of random weights and samples."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run,)))


def _starts(task: Task, seed: int, run: int) -> Iterator[tuple[float, Vector]]:
    for first in itertools.count(0, 64):
        keys, starts = task.draw(seed, run, np.arange(first, first + 64))
        yield from zip(keys.tolist(), map(tuple, starts.tolist()), strict=True)


def pursue(
    method: Learner, task: Task, seed: int, run: int, history: list[Trial] | None
) -> Generator[tuple[Agent, Vector], Any, dict[str, Any]]:
    """Take one run through its trials, and return its row of the study's table.

    A trial that outlasts a glance is yielded, as its agent and its loop's flat row. The caller
    finishes it in a batch and sends back the last row.
    """
    learner = method.learn(task, generator(seed, run))
    if not isinstance(learner, Generator):
        raise TypeError(f"{type(method).__name__}.learn must yield a policy for each trial")
    acting, experience, ending = next(learner), 0, "capped"
    for trials, (key, start) in enumerate(_starts(task, seed, run), start=1):
        batchable = side_by_side(agent := ready(task, acting))
        steps = min(GLANCE, task.steps) if batchable else task.steps
        table, _, end, arrays = record(task, agent, key, start, steps, keep=batchable)
        if end[FAILED_AT] == np.inf and task.steps > steps:
            end = yield agent, end
            if not np.isfinite(end[STATE:]).all():  # see if the plant is at fault, and when
                end = record(task, agent, key, start, task.steps).end
        trial = _Lesson(task, agent, key, start, end, arrays)
        if history is not None:
            history.append(Trial(task, agent, key, start, end, arrays))
        if not all(map(math.isfinite, end[STATE:])):  # the plant or the agent has overflowed
            ending = "diverged"
        elif end[FAILED_AT] > task.steps:
            ending = "success"
        over = ending != "capped" or trials == method.max_trials
        if run % 64 == 0 and (over or trials & (trials - 1) == 0):  # trials 1, 2, 4, 8, ...
            audit(task, agent, key, start, trial.steps)
        if over:
            break
        if len(table) > trial.steps:  # the glance saw all of it
            vars(trial)["table"] = table
        try:
            acting = learner.send(trial)
        except StopIteration:
            ending = "diverged"
            break
        experience += trial.steps
    counts = {"trials": trials, "steps": trial.steps, "experience": experience}
    others = {name: ending == name for name in ("capped", "diverged")}
    return {"success": ending == "success"} | counts | others
