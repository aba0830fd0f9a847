"""Time every method, to see whether a change has made one slower. It writes no page.

``python benchmarks/methods.py FOLDER`` times the checkout in that folder too, in turn with this
one. Each row is a new process, and each checkout has a cache of its own, which is empty at first.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import span, table

# The first result includes compiling. The others are medians, once compiled.
ROW = """import json, math, statistics, time, timeit, capslib as cl
def motor(state, u, p):
    angle, speed = state
    return speed, (p.gain * u - p.friction * speed - p.load * math.sin(angle)) / p.inertia
params = dict(gain=0.8, friction=0.05, load=0.02, inertia=0.01)
MOTOR, method, _ = cl.Plant(motor, ("angle", "speed"), params), cl.{method}, cl.study
def timed(work):
    first = timeit.timeit(work, number=1)
    return statistics.median(timeit.repeat(work, number=1, repeat=1 if first > 1 else 5))
start = time.perf_counter()
cl.simulate(method, task := cl.{task})
first = time.perf_counter() - start
cl.study(method, task, runs=2)
one = timed(lambda: cl.simulate(method, task))
print(json.dumps([first, one, {runs} and timed(lambda: cl.study(method, task, runs={runs}))]))"""

SET_POINT = (
    "SetPoint(start={'theta': (-0.4, 0.4)})",
    ("SetPoint(MOTOR, start={'angle': (-1, 1)}, max_input=12, dt=0.005)"),
)
BALANCE = "Balance()", "Balance(MOTOR, bounds={'angle': 0.5}, max_input=1, duration=100)"
REGULATE = "Regulate()", "Regulate(MOTOR, R=0.1)"
NETWORK = ["Regulate(MOTOR, max_input=1, duration=2, region={'angle': (-3, 3), 'speed': (-9, 9)})"]
WORKS = [
    (["CAPS()", "CAPS('fuzzy')", "RobustCAPS()", "OnlineCritic()", "LQR()"], SET_POINT, 500),
    (["ADHDP()", "FittedCritic()", "RandomSearch()"], BALANCE, 50),
    (["QLearning()", "BoxesActorCritic()"], BALANCE, 10),
    (["HDP()", "DHP()", "GDHP()", "FittedCritic()"], REGULATE, 4),
    (["HDP(critic='network')"], NETWORK, 0),
]


def measure(code: str, checkout: Path, cache: Path) -> list[float] | None:
    """None if the checkout cannot do it."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=checkout, env=environment, capture_output=True
    )
    return None if done.returncode else json.loads(done.stdout)


def rows(checkouts: list[Path], scratch: Path) -> list[dict[str, str]]:
    found = []
    for methods, tasks, runs in WORKS:
        for method, task in ((method, task) for method in methods for task in tasks):
            code = ROW.format(method=method, task=task, runs=runs)
            times = [measure(code, path, scratch / str(i)) for i, path in enumerate(checkouts)]
            row = {"Method": method, "Task": task.partition("(")[0], "Runs": str(runs)}
            row["Plant"] = "a reader's" if "MOTOR" in task else "cart-pole"
            for i, name in enumerate(("First result", "One run", "The study")):
                row[name] = " / ".join(span(each[i]) if each and each[i] else "–" for each in times)
            found.append(row)
    return found


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(table(rows([Path(__file__).parents[1], *map(Path, sys.argv[1:])], Path(folder))))
