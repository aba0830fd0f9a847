"""``capslib reproduce``: both papers' figures, trial counts and verdicts, as files."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import starmap
from multiprocessing import get_context
from pathlib import Path
from signal import SIG_IGN, SIGINT, signal
from threading import RLock

import matplotlib.pyplot as plt
import pandas as pd
from joblib import cpu_count, parallel_config
from tqdm import tqdm

from capslib.book import diagrams
from capslib.book.staging import staged
from capslib.papers import liu, naba
from capslib.papers.claims import Claim, Draws, Finding, Judgement, claims_table
from capslib.papers.report import DRAWS
from capslib.plots.results import success_curves
from capslib.plots.style import Figure

#: Our counterpart of each of the papers' figures, by the name of its file.
FIGURES: dict[str, Callable[[], Figure]] = {
    "naba-01": diagrams.reinforcement_learning,
    "naba-02": diagrams.value_function_approach,
    "naba-03": diagrams.policy_search,
    "naba-04": partial(diagrams.caps, detector=False),
    "naba-05": partial(diagrams.caps, detector=True),
    "naba-06": diagrams.cart_pole,
    **{f"naba-{number:02}": partial(naba.figure, number) for number in naba.FIGURES},
    "liu-01": diagrams.three_modules,
    "liu-02": diagrams.merged_critic,
    "liu-03": diagrams.action_dependent,
    "liu-04": partial(liu.figure_4, DRAWS),
}

MAX_PROCESSES = 4


def _under(name: str, draws: Draws, threads: int) -> dict[tuple[str, str], Finding]:
    """What each of Liu's claims finds under the reading with this name."""
    tqdm.set_lock(RLock())  # its own is shared among processes, and leaks when one is ended
    with parallel_config(n_jobs=threads):
        return {
            (key, name): claim.measure(reading, draws)
            for key, claim in liu.CLAIMS.items()
            for reading in claim.readings
            if reading.name == name
        }


def judge_in_processes(draws: Draws) -> list[Judgement]:
    """As `judge_all`. Liu's readings go to processes, since threads would wait on Python."""
    count = min(cpu_count(), MAX_PROCESSES)
    # Ctrl-C is left to this process, which ends the others as it leaves the block.
    with get_context("spawn").Pool(count, signal, (SIGINT, SIG_IGN)) as pool:
        work = partial(_under, draws=draws, threads=cpu_count() // count)
        parts = pool.imap_unordered(work, [reading.name for reading in liu.READINGS])
        meanwhile = [claim.judge(*draws) for claim in naba.CLAIMS.values()]
        found = ChainMap(*tqdm(parts, total=len(liu.READINGS), leave=False, disable=None))

    def judge(key: str, claim: Claim) -> Judgement:
        return replace(claim, measure=lambda reading, _: found[key, reading.name]).judge(*draws)

    return meanwhile + list(starmap(judge, liu.CLAIMS.items()))


def reproduce(out: Path) -> Path:
    """Write the 14 figures, the trial counts and the verdicts into a folder."""
    with staged(out) as stage:
        judgements = judge_in_processes(DRAWS)
        counts = liu.trial_counts(DRAWS)
        tables = {
            "claims": claims_table(judgements),
            "readings": pd.concat(
                j.by_reading().assign(claim=j.claim.statement) for j in judgements
            ),
            "trials": pd.concat(counts, names=["method"]).reset_index(),
        }
        for name, table in tables.items():
            table.to_csv(stage / f"{name}.csv", index=False)
        extra = partial(success_curves, counts, {"the paper's mean": liu.REPORTED_MEAN})
        for name, draw in (FIGURES | {"trials": extra}).items():
            figure = draw()
            (stage / f"{name}.png").write_bytes(figure.png())
            plt.close(figure)
    return out
