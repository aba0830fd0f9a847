"""capslib against the Gymnasium loop."""

from collections import Counter

import gym_loop
import pandas as pd
from checks import SHORT_TRIAL, same_runs
from joblib import cpu_count
from problems import LIU_DT, STEPS, draws
from studying import measure
from timing import at_least, figure, span, table

import capslib as cl

#: Runs with more failed steps than this would take the loop too long.
LIGHT = 2000


def amounts(results: pd.DataFrame) -> dict[str, int]:
    """How much of each part of the work these runs hold."""
    failed_steps = results["experience"].sum()
    return {
        "acting": failed_steps + results["steps"].sum(),
        "critic": failed_steps,
        "actor": (results["trials"] - 1).sum(),
    }


def section(quick: bool) -> str:
    sizes, few = ((4,), 1) if quick else ((100, 1000), 3)
    rows = []
    for name, method in ("ADHDP", cl.ADHDP()), ("Random search", cl.RandomSearch()):
        ours = {runs: measure(method, cl.Balance(), runs) for runs in sizes}
        light = ours[sizes[0]].result.query(f"trials > 1 and experience < {LIGHT}")[:few]
        inputs = [draws(run, isinstance(method, cl.ADHDP)) for run in light.index]

        short = measure(method, cl.Balance(duration=SHORT_TRIAL * LIU_DT), sizes[0]).result
        theirs = pd.DataFrame(gym_loop.run(one, SHORT_TRIAL, Counter()) for one in inputs)
        same_runs(f"Gymnasium, {name}", theirs, short.loc[light.index])

        spent: Counter = Counter()
        theirs = pd.DataFrame(gym_loop.run(one, STEPS, spent) for one in inputs)
        price = {part: spent[part] / amount for part, amount in amounts(theirs).items()}
        for runs, (seconds, results) in ours.items():
            loop = sum(price[part] * n for part, n in amounts(results).items()) / cpu_count()
            row = {"Work": name, "Runs": f"{runs:,}", "capslib": span(seconds)}
            row |= {"Loop, estimated": span(loop)} | at_least(loop / seconds, 100)
            rows.append(row | {"Against one process": f"{figure(cpu_count() * loop / seconds)}×"})
    failed = measure(cl.ADHDP(), cl.Balance(), sizes[0]).result["experience"]
    heaviest = failed.max() / failed.sum()
    return f"""## Against a Gymnasium loop

The loop steps `CartPole-v1`, reads its state in float64, and has NumPy networks. **Its times are
estimates.** It did the first {few} of the runs that fail at least once and for under {LIGHT:,}
steps in all. That gave a price for a step, for a step's critic training, and for a trial's actor
training. The estimate is those prices times the amounts in capslib's study, divided by
{cpu_count()} as if the loop used all cores perfectly. The last column is against the loop as it is
written, on one core. With short trials, those runs match capslib's exactly.

ADHDP's time goes to its networks' arithmetic, and a few long runs hold much of it: one has
{heaviest:.0%} of the failed steps of the first {sizes[0]} runs, and a run cannot use two cores.

{table(rows)}"""
