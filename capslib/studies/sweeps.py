"""`sweep`: one study for each cell of a grid of settings."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from capslib.methods import Method
from capslib.numerics.pickling import Portable
from capslib.plants.plant import Plant
from capslib.spelling import unknown
from capslib.studies.parallel import Interrupted, spread
from capslib.studies.results import Study
from capslib.studies.running import MAX_RUNS, check_draws, check_pair
from capslib.tasks import Task
lazy from capslib.plots.grids import grid

MAX_CELLS = 10_000


@dataclass(frozen=True, eq=False)
class Sweep(Portable):
    """Studies over a grid.

    Attributes
    ----------
    names
        The swept settings.
    cells
        For each cell, its values of those settings and its `Study`.
    """

    names: tuple[str, ...]
    cells: tuple[tuple[tuple[Any, ...], Study], ...]

    def _stack(self, table_of: Any) -> pd.DataFrame:
        tables = [table_of(result) for _, result in self.cells]
        grid = pd.DataFrame([values for values, _ in self.cells], columns=self.names)
        repeated = grid.loc[grid.index.repeat(list(map(len, tables)))].reset_index(drop=True)
        results = pd.concat(tables).reset_index().rename(columns={k: f"{k}_result" for k in grid})
        return pd.concat([repeated, results], axis=1)

    def to_pandas(self) -> pd.DataFrame:
        """A row a run: the swept settings, ``run``, and the columns of a study's table."""
        return self._stack(Study.to_pandas)

    def summary(self) -> pd.DataFrame:
        """A row for each cell and ``measure`` of `Study.summary`, with its 95% interval."""
        return self._stack(lambda result: result.summary().rename_axis("measure"))

    def plot(self, measure: str | None = None) -> Figure:
        """Draw one measure: a curve for one setting, a map for two, and a row of maps for three.

        The default is the share of runs that succeed, or end on their goal.
        """
        summary = self.summary()
        if (summary["measure"] == "mean trials, at least").any():  # then all cells take that name
            summary = summary.replace({"measure": {"mean trials": "mean trials, at least"}})
            measure = "mean trials, at least" if measure == "mean trials" else measure
        known = list(summary["measure"].unique())
        measure = measure or ("share on_goal" if "share on_goal" in known else "share success")
        if measure not in known:
            raise ValueError(unknown("there is no measure", measure, known))
        return grid(summary[summary["measure"] == measure], self.names, measure)

    def __repr__(self) -> str:
        return f"<Sweep over {', '.join(self.names)}: {len(self.cells):,} cells>"


def _paths(method: Method, task: Task) -> dict[str, list[tuple[str, ...]]]:
    """For each name that a grid may use, the settings that it could mean."""
    plant = task.plant
    inside = ("task", "plant", "params") if isinstance(plant, Plant) else ("task", "plant")
    owners = [
        ("method", ("method",), [field.name for field in fields(method)]),
        ("task", ("task",), [field.name for field in fields(task)]),
        ("plant", inside, plant.params._fields),
    ]
    paths: dict[str, list[tuple[str, ...]]] = {}
    for owner, place, settings in owners:
        for setting in settings:
            for name in setting, f"{owner}.{setting}":
                paths.setdefault(name, []).append((*place, setting))
    for setting in "start", "bounds", "sensor_noise":
        if hasattr(task, setting):
            paths |= {f"{setting}.{name}": [("task", setting, name)] for name in plant.signals}
    for setting in "max_input", "force_noise", "region":
        if isinstance(entries := getattr(task, setting, None), Mapping):
            paths |= {f"{setting}.{name}": [("task", setting, name)] for name in entries}
    return paths


def _changed(thing: Any, changes: Mapping[tuple[str, ...], Any]) -> Any:
    """A copy with all the changes made at once, since one alone may not be valid."""
    if () in changes:
        thing = changes[()]
    new = {}
    for name in dict.fromkeys(path[0] for path in changes if path):
        inner = {path[1:]: value for path, value in changes.items() if path[:1] == (name,)}
        old = thing.get(name) if isinstance(thing, Mapping) else getattr(thing, name, None)
        new[name] = _changed(old, inner)
    if not new:
        return thing
    if thing is None or isinstance(thing, Mapping):
        return dict(thing or {}) | new
    return thing._replace(**new) if hasattr(thing, "_replace") else replace(thing, **new)


def sweep(
    method: Method,
    task: Task,
    grid: Mapping[str, Iterable[Any]],
    *,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
) -> Sweep:
    """Run a `study` for each combination of settings.

    All cells share the seed, so run ``i`` meets the same draws in each, and comparisons are paired.
    Every cell is checked before any runs. There may be 10,000 cells, and ten million runs in all.

    Parameters
    ----------
    method, task
        They supply whatever the grid leaves alone.
    grid
        For each setting, the values to try. A name is a setting of the method, the task or the
        plant, such as ``"eta"``, ``"delay"`` or ``"half_length"``, or one entry of a dict, such as
        ``"start.theta"``. Where two share a name, put ``method.``, ``task.`` or ``plant.`` first.
    runs, seed, workers
        As for `study`. ``runs`` is for each cell.
    """
    task, (runs, seed, workers) = check_pair(method, task), check_draws(runs, seed, workers)
    if not isinstance(grid, Mapping) or not grid:
        raise TypeError(f"grid must be a dict such as {{'eta': [1000, 5000]}}, not {grid!r}")
    known, axes = _paths(method, task), {}
    for name, values in grid.items():
        if name not in known:
            raise ValueError(unknown("grid: there is no setting", name, known))
        if len(known[name]) > 1:
            raise ValueError(f"grid: {name} is ambiguous; put method., task. or plant. before it")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"grid: {name} needs a list of values, not {values!r}")
        if known[name][0] in axes:
            raise ValueError(f"grid: {name} is named twice")
        axes[known[name][0]] = list(itertools.islice(values, MAX_CELLS + 1))
    count = math.prod(map(len, axes.values()))
    if not 1 <= count <= MAX_CELLS or count * runs > MAX_RUNS:
        raise ValueError(
            f"a sweep takes 1 to {MAX_CELLS:,} cells and at most {MAX_RUNS:,} runs in all, "
            f"and this grid has {'no' if not count else 'too many'} cells"
        )

    points, cells = list(itertools.product(*axes.values())), []
    made: dict[tuple[int, ...], Task] = {}  # cells that differ only in the method share a task
    for point in points:
        changes = dict(zip(axes, point, strict=True))
        own = tuple(id(value) for path, value in changes.items() if path[0] == "task")
        pair = _changed(
            {"method": method, "task": task},
            {k: v for k, v in changes.items() if k[0] == "method" or own not in made},
        )
        made[own] = check_pair(pair["method"], made.get(own, pair["task"]))
        cells.append((pair["method"], made[own]))
    tables, whole = spread(cells, runs, seed, workers)
    done = tuple((points[i], Study(*cells[i], seed, table)) for i, table in tables.items())
    if not whole:
        raise Interrupted(Sweep(tuple(grid), done) if done else None)
    return Sweep(tuple(grid), done)
