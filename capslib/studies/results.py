"""What `simulate` and `study` return."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from capslib.methods import Method, Solution
from capslib.numerics.pickling import Portable
from capslib.numerics.vectors import LANES, Array
from capslib.policies.policy import Policy
from capslib.settings import Within, checked
from capslib.studies import batches
from capslib.studies.statistics import Estimate, mean, median, share
from capslib.studies.trials import Trial
from capslib.studies.verifying import cost_to_go
from capslib.tasks import Task
lazy from capslib.plots import results
lazy from capslib.plots.frames import Moving


@dataclass(frozen=True, eq=False)
class Run(Portable):
    """One run of a method on a task.

    Attributes
    ----------
    history
        Every `Trial`, in order. A method that adapts within one trial has just that one.
    outcome
        This run's row of a study's table, as a dict. Its entries are attributes too, such as
        ``run.rms_error`` or ``run.trials``.
    """

    method: Method
    task: Task
    history: tuple[Trial, ...]
    outcome: dict[str, Any]
    _solution: Solution | None = None

    def __getattr__(self, name: str) -> Any:
        outcome = vars(self).get("outcome", {})
        if name not in outcome:
            raise AttributeError(f"a run has no {name!r}; its outcome has {', '.join(outcome)}")
        return outcome[name]

    def _learned(self, converged: bool = True) -> Solution:
        if self._solution is None:
            raise TypeError(f"{type(self.method).__name__} has no gain or value on this task")
        if converged and self._solution.status != "converged":
            raise ValueError(
                f"this run has {self._solution.status} after {self.sweeps:,} sweeps, so it has no "
                "answer; see run.convergence"
            )
        return self._solution

    def _last(self) -> Trial:
        if not self.history:
            self._learned()
        return self.history[-1]

    @property
    def gain(self) -> Array:
        """K on `Regulate`, where **u = -Kx** near zero. Several inputs have a row each."""
        gain = np.array(self._learned().gain)
        return np.asarray(gain[0] if len(gain) == 1 else gain)

    def value(self, state: Sequence[float]) -> float:
        """On `Regulate`: what the learned policy costs from a state, with its discount.

        It is found by running the policy on the undisturbed plant, so it holds at an input limit
        and far from where the critic learned. It is infinite if the costs never end.
        """
        task: Any = self.task
        return cost_to_go(task, self._learned(), task.as_state("state", state))

    def critic(self, state: Sequence[float], sweep: int | None = None) -> float:
        """On `Regulate`: the critic's own estimate of `value`, which holds where it has learned.

        With ``sweep``, it is the critic after so many sweeps, even of a run that did not converge.
        """
        learned = self._learned(converged=sweep is None)
        critic = learned.critic
        if sweep is not None and learned.critics:
            Within(1, len(learned.critics)).check("sweep", checked("sweep", sweep, int))
            critic = learned.critics[sweep - 1]
        elif sweep is not None or critic is None:
            raise TypeError(f"{type(self.method).__name__} keeps no such critic")
        return float(critic(self.task.wrapped(np.array([self.task.as_state("state", state)])))[0])

    @property
    def convergence(self) -> pd.DataFrame:
        """For each sweep on `Regulate`: the gain, and the critic's ``change`` and ``discount``.

        A run that has not converged has this, and raises if asked for a gain, value or policy.
        """
        return pd.DataFrame(self._learned(converged=False).history, copy=True)

    @property
    def policy(self) -> Policy:
        """The policy at the end of the last trial, whether or not that one succeeded."""
        return self._last().policy

    def to_pandas(self) -> pd.DataFrame:
        """The last trial, a row a step. See `Trial.to_pandas`."""
        return self._last().to_pandas()

    def plot(self, steps: int | None = None) -> Figure:
        """Draw the last trial, or its first steps, and how the learning went."""
        task, plant, rows = self.task, self.task.plant, slice(steps and steps + 1)
        if self._solution and len(self._solution.history):
            table = self.to_pandas()[rows] if self.history else None
            status, units = self._solution.status, {k: plant.units[k] for k in plant.inputs}
            return results.convergence(self.convergence, status, table, plant.states, units)
        learns = batches.way(self.method, type(task)) == "learn"
        lengths = [trial.steps for trial in self.history] if learns else None
        return results.trajectory(
            self.to_pandas()[rows], task.judged[0], plant.inputs, plant.units, lengths
        )

    def animate(self, steps: int | None = None) -> Moving:
        """The cart-pole in the last trial, or in its first steps. See `Trial.animate`."""
        return self._last().animate(steps)

    def __repr__(self) -> str:
        facts = (
            f"{k}={v:.4g}" if type(v) is float else f"{k}={v}" for k, v in self.outcome.items()
        )
        return f"<Run of {self.method!r} on {type(self.task).__name__}: {', '.join(facts)}>"


def replay(method: Method, task: Task, seed: int, runs: range) -> Iterator[Run]:
    """Work out some runs of a study, each with its whole history."""
    kept: dict[int, list[Any]] = {run: [] for run in runs}
    table = batches.driver(method, task)(method, task, seed, runs, kept)
    for history, row in zip(kept.values(), table.to_dict("records"), strict=True):
        solution = history.pop(0) if isinstance(history[0], Solution) else None
        yield Run(method, task, tuple(history), row, solution)


@dataclass(frozen=True, eq=False)
class Study(Portable):
    """Many seeded runs. ``result[i]`` replays run ``i`` and returns it as a `Run`.

    Looping over a study replays its runs in batches, which is much faster than indexing each.
    """

    method: Method
    task: Task
    seed: int
    _table: pd.DataFrame

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Run:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no run {index} in a study of {len(self)} runs")
        return next(self._replay(self._table.iloc[[index]]))

    def __iter__(self) -> Iterator[Run]:
        for _, rows in self._table.groupby(self._table.index // (2 * LANES)):
            yield from self._replay(rows)

    def _replay(self, rows: pd.DataFrame) -> Iterator[Run]:
        runs, stored = range(rows.index[0], rows.index[-1] + 1), rows.to_dict("index")
        for index, run in zip(runs, replay(self.method, self.task, self.seed, runs), strict=True):
            if index not in stored:  # an interrupted study has gaps
                continue
            if repr(stored[index]) != repr(run.outcome):
                raise ValueError("a function that this study used has changed; run the study again")
            yield run

    def to_pandas(self) -> pd.DataFrame:
        """A row a run. The task's docstring lists the columns."""
        return self._table.copy()

    def success_by(self, trial: int) -> Estimate:
        """The share of a learner's runs that had succeeded by this trial."""
        if trial > self._cap() and self._table["capped"].any():
            raise ValueError(
                f"some runs were capped at max_trials = {self._cap()}, so nothing is known of "
                f"trial {trial}; raise max_trials"
            )
        return share(self._trials_needed() <= trial)

    def mean_trials(self) -> Estimate:
        """The mean trials to success, over all runs.

        A capped or diverged run counts as the cap. The mean is then only a lower bound, and its
        interval has no upper end.
        """
        needed = self._trials_needed()
        value, low, high = mean(np.minimum(needed, self._cap()))
        return Estimate(value, max(low, 1.0), high if np.isfinite(needed).all() else math.inf)

    @property
    def _counts_trials(self) -> bool:
        return batches.way(self.method, type(self.task)) == "learn"

    def _cap(self) -> int:
        if not self._counts_trials:
            raise TypeError(f"{type(self.method).__name__} gets one trial, so none are counted")
        return int(vars(self.method)["max_trials"])

    def _trials_needed(self) -> Any:
        self._cap()
        return np.where(self._table["success"], self._table["trials"], np.inf)

    def summary(self) -> pd.DataFrame:
        """The main figures, each with its 95% interval. No run is left out.

        Each true-or-false column gives a share. A median is infinite when half the runs diverged
        or never succeeded.
        """
        table = self._table
        rows = {f"share {name}": share(table[name]) for name in table.select_dtypes(bool)}
        if self._counts_trials:
            name = "mean trials" if table["success"].all() else "mean trials, at least"
            rows |= {name: self.mean_trials(), "median trials": median(self._trials_needed())}
        measures = table.columns.intersection(["rms_error", "experience", "cost", "sweeps"])
        rows |= {f"median {name}": median(table[name]) for name in measures}
        summary = pd.DataFrame(rows.values(), index=list(rows), columns=["estimate", "low", "high"])
        return summary.clip(lower=0)

    def plot(self) -> Figure:
        """Draw how the runs' outcomes are distributed."""
        return draw({type(self.method).__name__: self})

    def __repr__(self) -> str:
        return f"<Study of {self.method!r} on {type(self.task).__name__}: {len(self):,} runs>"


def draw(studies: Mapping[str, Study]) -> Figure:
    """How the outcomes are distributed in each of some studies of one task."""
    task = next(iter(studies.values())).task
    tables = {label: study.to_pandas() for label, study in studies.items()}
    if any(study._counts_trials for study in studies.values()):
        once = {
            label: table.assign(trials=table.get("trials", 1)) for label, table in tables.items()
        }
        return results.success_curves(once)
    if task.measure == "rms_error":
        return results.error_curves(tables, task.plant.units[task.judged[0]])
    return (results.cost_curves if task.measure == "cost" else results.survival_curves)(tables)
