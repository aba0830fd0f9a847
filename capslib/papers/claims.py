"""A claim, its verdict under our stated reading, and in how many readings it holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from capslib.papers.sharing import shared_study
from capslib.studies.results import Study

REPRODUCED = "reproduced"
TUNED = "reproduced by tuning"
NOT_REPRODUCED = "not reproduced"
UNTESTABLE = "cannot be tested"
TOO_FEW = "too few runs for a verdict"

DEFAULT = "our default"
ENOUGH_RUNS = 100


class Finding(NamedTuple):
    """The outcome under one reading. ``holds`` is None where the claim's premise fails."""

    holds: bool | None
    measured: str


class Draws(NamedTuple):
    """How many runs to draw, and from which seed."""

    runs: int
    seed: int

    def study(self, method: Any, task: Any) -> Study:
        """The study with these draws. Claims that need the same one share it."""
        return _study(method, task, runs=self.runs, seed=self.seed)


_study = lru_cache(maxsize=256)(shared_study)


@dataclass(frozen=True)
class Claim:
    """One claim of a paper, in our words, with our criterion and the code that measures it."""

    paper: str
    where: str
    statement: str
    criterion: str
    measure: Callable[[Any, Draws], Finding]
    readings: Sequence[Any]  # each has a name; the first is our default
    random: bool = True  # whether the measurement depends on random draws
    tuned: bool = False  # whether we chose our default in order to match this claim
    depends_on: Callable[[Any], bool] = lambda reading: True  # whether a reading changes its runs
    extension: Callable[[Draws], str] | None = None  # what we measure beyond the paper's conditions

    def judge(self, runs: int = ENOUGH_RUNS, seed: int = 0) -> Judgement:
        """Measure under every reading. One that would only repeat our default does not count."""
        draws, (ours, *others) = Draws(runs, seed), self.readings
        findings = {ours.name: self.measure(ours, draws)}
        same = findings[ours.name]._replace(holds=None)
        findings |= {r.name: self.measure(r, draws) if self.depends_on(r) else same for r in others}
        return Judgement(self, findings, runs, self.extension(draws) if self.extension else "")


@dataclass(frozen=True)
class Judgement:
    """A claim with its findings, by the name of the reading."""

    claim: Claim
    findings: dict[str, Finding]
    runs: int
    extension: str

    @property
    def verdict(self) -> str:
        """The result under our default reading. The other readings have no say in it."""
        if self.claim.random and self.runs < ENOUGH_RUNS:
            return TOO_FEW
        if self.default.holds is None:
            return UNTESTABLE
        if not self.default.holds:
            return NOT_REPRODUCED
        return TUNED if self.claim.tuned else REPRODUCED

    @property
    def holds_in(self) -> int:
        """The number of readings under which the claim holds."""
        return sum(bool(finding.holds) for finding in self.findings.values())

    @property
    def tested_in(self) -> int:
        """The number of readings under which it either holds or fails."""
        return sum(finding.holds is not None for finding in self.findings.values())

    @property
    def robustness(self) -> str:
        """Those two numbers, as "3 of 5"."""
        return f"{self.holds_in} of {self.tested_in}"

    @property
    def default(self) -> Finding:
        """The finding under our default reading."""
        return self.findings[DEFAULT]

    @property
    def reversed_by(self) -> list[str]:
        """The readings under which the outcome is not that of our default."""
        same = (None, self.default.holds)
        return [name for name, finding in self.findings.items() if finding.holds not in same]

    def by_reading(self) -> pd.DataFrame:
        """A row for each reading."""
        rows = [(name, OUTCOMES[f.holds], f.measured) for name, f in self.findings.items()]
        return pd.DataFrame(rows, columns=["reading", "outcome", "measured"])

    def markdown(self) -> str:
        """The claim, its criterion, its verdict and its robustness, as a notebook shows them."""
        claim, others = self.claim, "; ".join(self.reversed_by)
        opposite = OUTCOMES[not self.default.holds]
        lines = [
            f"*It holds if* {claim.criterion}.",
            f"*Under our default reading:* **{self.verdict}** — {self.default.measured}.",
            f"*Robustness:* it holds in **{self.robustness}** readings."
            + (f" It {opposite} with: {others}." if others else ""),
        ]
        if self.extension:
            lines.append(f"*Our extension, which is no part of the verdict:* {self.extension}.")
        title = f"> **{claim.paper}, {claim.where}: {claim.statement}.**\n>"
        return "\n> - ".join([title, *lines])

    _repr_markdown_ = markdown

    def __repr__(self) -> str:
        return f"<{self.claim.statement}: {self.verdict}; holds in {self.robustness} readings>"


OUTCOMES = {True: "holds", False: "fails", None: "does not apply"}


def claims_table(judgements: Iterable[Judgement]) -> pd.DataFrame:
    """A row for each claim. ``measured`` and ``default`` are under our default reading."""
    return pd.DataFrame(
        {
            "claim": j.claim.statement,
            "paper": j.claim.paper,
            "where": j.claim.where,
            "criterion": j.claim.criterion,
            "measured": j.default.measured,
            "default": OUTCOMES[j.default.holds],
            "reversed_by": "; ".join(j.reversed_by),
            "verdict": j.verdict,
            "holds_in": j.holds_in,
            "tested_in": j.tested_in,
            "extension": j.extension,
        }
        for j in judgements
    )
