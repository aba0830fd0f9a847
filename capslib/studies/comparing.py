"""`compare`: several methods on the same seeds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.figure import Figure

from capslib.methods import Method
from capslib.numerics.pickling import Portable
from capslib.spelling import unknown
from capslib.studies.parallel import Interrupted, spread
from capslib.studies.results import Study, draw
from capslib.studies.running import check_draws, check_pair
from capslib.studies.statistics import Estimate
from capslib.tasks import Task

_LATEX = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"} | {k: f"\\{k}" for k in "&%$#_{}"}


@dataclass(frozen=True, eq=False)
class Comparison(Portable):
    """A `Study` for each method, under its label: ``result["LQR"]``."""

    studies: dict[str, Study]

    def __getitem__(self, label: str) -> Study:
        if label not in self.studies:
            raise KeyError(unknown("there is no method", label, self.studies))
        return self.studies[label]

    def to_pandas(self) -> pd.DataFrame:
        """A row a run: ``method``, ``run``, and the columns of a study's table."""
        tables = {label: study.to_pandas() for label, study in self.studies.items()}
        return pd.concat(tables, names=["method"]).reset_index()

    def summary(self) -> pd.DataFrame:
        """A row for each method, and a column for each measure, as text with its 95% interval."""
        rows = {
            label: {
                name.replace("_", " "): format(Estimate(*row), ".3g")
                for name, row in study.summary().iterrows()
            }
            for label, study in self.studies.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").fillna("")

    def to_latex(self) -> str:
        """The summary as a LaTeX table, for the package ``booktabs``. Labels stay plain text."""
        table = self.summary().rename(index=lambda label: label.translate(str.maketrans(_LATEX)))
        return str(table.to_latex())

    def plot(self) -> Figure:
        """Draw how each method's outcomes are distributed."""
        return draw(self.studies)

    def __repr__(self) -> str:
        return self.summary().to_string()  # type: ignore[no-any-return]


def compare(
    methods: Mapping[str, Method] | Iterable[Method],
    task: Task,
    *,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
) -> Comparison:
    """Run a `study` of each method. Run ``i`` meets the same starts and noise in all of them.

    Parameters
    ----------
    methods
        A list, or a dict that gives each a label.
    task, runs, seed, workers
        As for `study`.
    """
    if not isinstance(methods, Iterable) or not (listed := list(methods)):
        raise TypeError(f"methods must be a list such as [CAPS(), LQR()], not {methods!r}")
    if isinstance(methods, Mapping):
        labelled = {str(label): method for label, method in methods.items()}
    else:
        labelled = {repr(m).removesuffix("()").replace("_", " "): m for m in listed}  # type: ignore[misc]
    if len(labelled) < len(listed):
        raise ValueError("two of the methods have the same label; give a dict of labels")
    runs, seed, workers = check_draws(runs, seed, workers)
    cells = [(method, check_pair(method, task)) for method in labelled.values()]
    tables, whole = spread(cells, runs, seed, workers)
    labels = list(labelled)
    done = Comparison({labels[i]: Study(*cells[i], seed, table) for i, table in tables.items()})
    if not whole:
        raise Interrupted(done if tables else None)
    return done
