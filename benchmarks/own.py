"""capslib alone: every method, how time grows, and a second worker."""

from statistics import median
from typing import Any

from joblib import parallel_config
from problems import caps_task
from studying import measure, warm_up
from timing import at_least, at_most, figure, once, span, table, timed

import capslib as cl
from capslib.methods import Method
from capslib.plants.examples import dc_motor

MOTOR = dc_motor()

#: Each kind of task, on the cart-pole and on a user's plant.
TASKS = {
    cl.SetPoint: (
        caps_task(),
        cl.SetPoint(MOTOR, start={"angle": (-1, 1)}, max_input=12, dt=0.005),
    ),
    cl.Balance: (cl.Balance(), cl.Balance(MOTOR, bounds={"angle": 0.5}, max_input=1)),
    cl.Regulate: (cl.Regulate(), cl.Regulate(MOTOR, R=0.1)),
}


def pairs() -> list[tuple[str, Any, type]]:
    """Each public method, with each controller that it has, on each kind of task that it can do."""
    found = []
    for name in cl.__all__:
        kind = getattr(cl, name)
        if isinstance(kind, type) and issubclass(kind, Method) and kind is not cl.Policy:
            methods = {name: kind()}
            if hasattr(kind, "controller"):
                methods = {f"{name}, {form}": kind(form) for form in ("linear", "fuzzy")}
            found += [
                (*one, task) for one in methods.items() for task in TASKS if task in kind.tasks
            ]
    return sorted(found, key=lambda pair: (list(TASKS).index(pair[2]), pair[0]))


def cells(method: Any, task: cl.Task, sizes: tuple[int, ...], limit: float) -> list[str]:
    """The time for each number of runs. Past the limit it is scaled up from fewer."""
    texts, runs = [], 1
    seconds = measure(method, task, runs).seconds
    for size in sizes:
        while runs < size and (runs < 100 or 10 * seconds < limit):
            runs = min(size, 10 * runs)
            seconds = measure(method, task, runs).seconds
        texts.append("≈ " * (runs < size) + span(seconds * size / runs))
    return [text.replace(" ", "\N{NO-BREAK SPACE}") for text in texts]


def methods(quick: bool) -> str:
    """This must come first in its process, to see each method compile."""
    sizes, limit = ((1, 2, 4), 1) if quick else ((1, 100, 10_000), 30)
    rows = []
    for name, method, kind in pairs():
        pole, motor = TASKS[kind]
        row = {"Method": name, "Task": kind.__name__, "Compiling": span(warm_up(method, pole))}
        heads = [f"{size:,} run{'s' * (size > 1)}" for size in sizes]
        row |= dict(zip(heads, cells(method, pole, sizes, limit), strict=True))
        row["Motor, compiling"] = span(warm_up(method, motor))
        row[f"Motor, {heads[1]}"] = cells(method, motor, sizes[1:2], limit)[0]
        rows.append(row)
    return f"""## Every method

Each method has its defaults, on the cart-pole and on a DC motor written as a user's plant. A time
marked ≈ would pass {limit} s, and is scaled up from 100 or 1,000 runs. "Compiling" is a first study
of one run and then of two, from an empty cache.
A row reuses what the rows above have compiled. A user's plant compiles anew in each process.

{table(rows)}"""


def scaling(quick: bool) -> str:
    caps, learners = (4, 1) if quick else (1000, 100)
    short, long = cl.Balance(duration=180), cl.Balance()
    cases = [
        ("CAPS", "runs", cl.CAPS(), (caps_task(), caps), (caps_task(), 10 * caps)),
        ("CAPS", "steps", cl.CAPS(), (caps_task(), caps), (caps_task(20_000), caps)),
        ("ADHDP", "runs", cl.ADHDP(), (long, learners), (long, 10 * learners)),
        ("ADHDP", "steps", cl.ADHDP(), (short, learners), (long, learners)),
        ("FittedCritic", "runs", cl.FittedCritic(), (long, learners), (long, 10 * learners)),
    ]
    rows = []
    for name, what, method, *sizes in cases:
        small, large = (measure(method, *size).seconds for size in sizes)
        task, runs = sizes[0]
        row = {"Method": name, "From": f"{runs:,} runs of {task.steps:,} steps", "Ten times": what}
        row["Times"] = f"{span(small)} and {span(large)}"
        rows.append(row | at_most(large / small, 10, "×"))
    grid = {"eta": [500.0, 5000.0], "alpha": [1e-6, 1e-5]}
    if not quick:
        grid = {
            "eta": [1000.0 * k for k in range(1, 11)],
            "alpha": [2e-6 * k for k in range(1, 11)],
        }
    count, runs = len(grid["eta"]) * len(grid["alpha"]), caps // 10 or 1
    swept = timed(lambda: cl.sweep(cl.CAPS(), caps_task(), grid, runs=runs).to_pandas()).seconds
    single = measure(cl.CAPS(), caps_task(), count * runs).seconds
    return f"""## Ten times the work

A learner's runs differ in length, so ten times as many are only roughly ten times the work.

{table(rows)}

A sweep of CAPS over {count} pairs of η and α, with {runs:,} runs each, takes {span(swept)}. That is
{figure(swept / single)} times as long as one study of {count * runs:,} runs."""


def workers(quick: bool) -> str:
    rows = []
    for name, method, task, runs in (
        ("CAPS", cl.CAPS(), caps_task(), 10_000),
        ("ADHDP", cl.ADHDP(), cl.Balance(), 1000),
        ("FittedCritic", cl.FittedCritic(), cl.Balance(), 2000),
        ("RandomSearch", cl.RandomSearch(), cl.Balance(), 2000),
        ("DHP", cl.DHP(), cl.Regulate(), 16),
    ):
        runs = 4 if quick else runs

        def study(count: int, backend: str, cell: Any = (method, task), runs: int = runs) -> Any:
            with parallel_config(backend):
                return cl.study(*cell, runs=runs, workers=count).to_pandas()

        ways = ((1, "threading"), (2, "threading"), (2, "loky"))
        study(2, "loky", runs=min(runs, 64))
        rounds = [[once(study, *way) for way in ways] for _ in range(1 if quick else 3)]
        if not all(call.result.equals(rounds[0][0].result) for call in rounds[0]):
            raise SystemExit(f"{name} gives other results with two workers than with one")
        one, two, apart = (median(c.seconds for c in calls) for calls in zip(*rounds, strict=True))
        row = {"Method": name, "Runs": f"{runs:,}", "One": span(one), "Two threads": span(two)}
        rows.append(row | at_least(one / two, 1.8) | {"Two processes": f"{figure(one / apart)}×"})
    return f"""## Two workers against one

The three ways take turns, each time is the median of three, and the results must be identical.

Workers are threads, which start at once and share compiled code, but of which only one can run
Python at a time. That holds back a method whose learning is mostly Python. For a long study of
such a method, use processes: `with joblib.parallel_config("loky"): cl.study(...)`. They take a few
seconds to start, which the last column leaves out.

{table(rows)}"""


def liu(quick: bool) -> dict[str, str]:
    """The paper's study, as a row for the table of targets."""
    runs = 4 if quick else 100
    seconds = measure(cl.ADHDP(), cl.Balance(), runs).seconds
    return {"Work": f"Liu's {runs} runs, once compiled"} | at_most(seconds, 5, "s")
