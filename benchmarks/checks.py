"""Check that a peer has done the same work as capslib. A failed check stops the benchmark."""

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

#: Trials of this many steps are too short for chaos to magnify rounding.
SHORT_CAPS, SHORT_TRIAL = 50, 150
COMPARED = ["rms_error", "fell", "success", "trials", "steps", "experience"]


def agreeing(theirs: pd.DataFrame, ours: pd.DataFrame) -> float:
    """The share of runs whose results agree to nine digits."""
    names = ours.columns.intersection(COMPARED)
    pair = (table[names].to_numpy(float) for table in (theirs, ours))
    return float(np.isclose(*pair, rtol=1e-9, atol=0).all(axis=1).mean())


def same_runs(peer: str, theirs: pd.DataFrame, ours: pd.DataFrame) -> None:
    """Every run must agree."""
    if (share := agreeing(theirs, ours)) < 1:
        raise SystemExit(f"{peer}: with short trials, only {share:.1%} of runs agree with capslib")


def same_distribution(peer: str, theirs: pd.DataFrame, ours: pd.DataFrame) -> None:
    """No result may differ by a Kolmogorov-Smirnov test at the 1% level."""
    for name in ours.columns.intersection(COMPARED):
        pair = (table[name].to_numpy(float) for table in (theirs, ours))
        if not ks_2samp(*pair, method="asymp").pvalue > 0.01:
            raise SystemExit(f"{peer}: the distribution of {name} is not that of capslib")
