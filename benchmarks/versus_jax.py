"""capslib against the two JAX versions."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

import pandas as pd
from checks import SHORT_CAPS, SHORT_TRIAL, agreeing, same_distribution, same_runs
from problems import LIU_DT, STEPS, caps_starts, caps_task, draws
from studying import measure
from timing import Timed, at_least, figure, once, span, table, timed

import capslib as cl


class Work(NamedTuple):
    """One row of the comparison."""

    name: str
    method: Any
    runs: int

    def ours(self, short: bool) -> Timed:
        if isinstance(self.method, cl.CAPS):
            task = caps_task(SHORT_CAPS) if short else caps_task()
        else:
            task = cl.Balance(duration=LIU_DT * (SHORT_TRIAL if short else STEPS))
        return measure(self.method, task, self.runs)


def peer(tuned: bool, work: Work) -> tuple[float, pd.DataFrame, Timed]:
    """JAX's time to compile, its results with short trials, and its timed results in full."""
    if isinstance(work.method, cl.CAPS):
        inputs, short, full = caps_starts(work.runs), SHORT_CAPS, caps_task().steps
        module = import_module("jax_tuned" if tuned else "jax_caps")
        compiling, study = once(module.compile_caps, work.method.controller, work.runs)
    else:
        learns = isinstance(work.method, cl.ADHDP)
        inputs, short, full = [draws(i, learns) for i in range(work.runs)], SHORT_TRIAL, STEPS
        module = import_module("jax_tuned" if tuned else "jax_learners")
        compiling, study = once(module.compile_learner, inputs[0])
    first = pd.DataFrame(study(inputs, short))
    whole = timed(lambda: pd.DataFrame(study(inputs, full)))
    import_module("jax").clear_caches()  # so that the next row compiles too
    return compiling, first, whole


def works(quick: bool) -> list[Work]:
    caps, learners = ((16,), (4,)) if quick else ((100, 1000, 10_000), (100, 1000))
    return [
        *(Work(f"CAPS, {kind}", cl.CAPS(kind), n) for kind in ("linear", "fuzzy") for n in caps),
        *(Work("ADHDP", cl.ADHDP(), n) for n in learners),
        *(Work("Random search", cl.RandomSearch(), n) for n in learners),
    ]


def section(quick: bool) -> str:
    ours = [(work, work.ours(short=True).result, work.ours(short=False)) for work in works(quick)]
    plain, by_hand, details = [], [], []
    for tuned, name in (False, "idiomatic JAX"), (True, "tuned JAX"):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            for work, short, full in ours:
                compiling, first, theirs = process.submit(peer, tuned, work).result()
                same_runs(f"{name}, {work.name}", first, short)
                same_distribution(f"{name}, {work.name}", theirs.result, full.result)
                row = {"Work": work.name, "Runs": f"{work.runs:,}"}
                times = row | {"capslib": span(full.seconds), "JAX": span(theirs.seconds)}
                ratio = theirs.seconds / full.seconds
                if tuned:
                    faster = "capslib" if ratio > 1 else "JAX"
                    by_hand.append(times | {"Ratio": f"{figure(ratio)}×", "Faster": faster})
                else:
                    plain.append(times | at_least(ratio, 2))
                share = agreeing(theirs.result, full.result)
                check = {"Compiling": span(compiling), "Same runs": f"{share:.0%}"}
                check["Failed steps, ours and theirs"] = "not counted"
                if "experience" in full.result:
                    counts = (result["experience"].sum() for result in (full.result, theirs.result))
                    check["Failed steps, ours and theirs"] = "{:,} and {:,}".format(*counts)
                details.append({"Peer": name} | row | check)
    return f"""## Against idiomatic JAX

CAPS takes {caps_task().steps:,} steps from any angle within 30°. In JAX it is one run's loop under
`vmap` and `jit`; the loop is a `fori_loop`, which compiles as `scan` does.

ADHDP and random search follow Liu's protocol. Their trials differ so much in length that `vmap`
over whole runs would mostly compute padding. So each run learns in a jitted `while_loop`, and the
long trials advance together under `vmap`. As in capslib, a trial trains nothing unless it fails.
JAX's random numbers are drawn before its clock starts.

capslib uses a thread for each core. XLA has the same cores, and chooses how many to use.

{table(plain)}

## Against JAX tuned by hand

This version puts the run on the last axis, works in blocks, has polynomial sines and cosines, runs
a thread for each core, and sets XLA flags for whole-loop compiling and wide vectors. It also fixes
the settings that capslib leaves open. The learners' training code is that of the idiomatic version.
There is no target.

{table(by_hand)}

## JAX's compile times, and the checks

With CAPS cut to {SHORT_CAPS} steps and Liu's trials to {SHORT_TRIAL}, the same compiled code must
match capslib in every run, to nine digits. At full length, chaos parts some runs, and each result
must pass a Kolmogorov-Smirnov test at the 1% level. A failed check stops the benchmark.

The table gives the share of runs that still agree at full length. The steps in failed trials show
how much learning each side then had to do.

{table(details)}"""
