"""Run the benchmarks, and write the book's performance page and its figure."""

import argparse
import os
import statistics
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import machine
from timing import Race, figure, span, table
from waits import ROOT, Wait, waits

from capslib.book.staging import staged
from capslib.plots.style import BLUE, GREY, INK, ORANGE, Figure, canvas

ALT = (
    "Left: the seconds that each piece of work takes, the first time and again. "
    "Right: how many times faster than its peer capslib is, for each study."
)


def told(results: Iterable[Any]) -> list[Any]:
    """Print each result as it comes, since the page shows only some."""
    found = []
    for result in results:
        print(result, file=sys.stderr)
        found.append(result)
    return found


def draw(shown: list[Wait], races: list[Race]) -> Figure:
    picture, (left, right) = canvas(ALT, 1, 2, height=3.3)
    names = [wait.work for wait in shown]
    left.hlines(names, [w.again for w in shown], [w.first or w.again for w in shown], GREY)
    left.plot([w.first for w in shown], range(len(shown)), "o", color=INK, mfc="white")
    left.plot([w.again for w in shown], range(len(shown)), "o", color=INK)
    left.set(xscale="log", xlabel="seconds: ○ first time, ● again")
    ratios = [race.theirs / race.ours for race in races]
    names = [f"{race.work} ({race.peer})" for race in races]
    colours = [BLUE if ratio > 1 else ORANGE for ratio in ratios]
    right.barh(names, [ratio - 1 for ratio in ratios], 0.6, 1, color=colours)
    for row, ratio in enumerate(ratios):
        right.text(1.2 * max(ratio, 1), row, f"{float(f'{ratio:.2g}'):,g}×", va="center", size=9)
    right.axvline(1, color=INK, linewidth=0.8)
    right.set(xscale="log", xlim=(0.3, 8 * max(ratios)), xlabel="speed, if the peer's is 1")
    for ax in left, right:
        ax.invert_yaxis()
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params(labelsize=9)
        ax.xaxis.label.set_size(9)
    return picture


def page(measured: list[Wait], races: list[Race]) -> tuple[str, Figure]:
    chapters = [wait for wait in measured if wait.first is None]
    slowest = max(chapters, key=lambda wait: wait.again)
    middle = Wait("The median chapter", None, statistics.median(c.again for c in chapters), 0)
    shown = [wait for wait in measured if wait.first]
    shown += [middle, slowest._replace(work="The slowest chapter")]
    lost = [
        {"Study": race.work, "capslib": span(race.ours), race.peer: span(race.theirs)}
        for race in races
        if race.ours > race.theirs
    ]
    text = f"""# Performance

You wait mostly the first time, while code compiles. It is then kept on disk, and so are the book's
slow studies. The slowest chapter is `{slowest.work.split()[-1]}`. No process took more than
{figure(max(wait.megabytes for wait in measured))} MB.

![{ALT}](_static/performance.png)

## Where we lose

{table(lost) if lost else "Nowhere, in this run."}

A study checks its inputs and builds a table, which shows when it is small. A learner takes a turn
in Python after each trial, and threads must queue for that. For a long study of one, use processes:
`with joblib.parallel_config("loky"): cl.study(...)`.

## Method

`make benchmark` wrote this page in one run, on {machine.describe()}.

- **Waits** are new processes, each timed once. The first time, the cache is empty. Your plant
  learns with `FittedCritic`, and chapters go through `capslib run`, after a build.
- **Studies** are compiled first, and take the median of up to five calls by the wall clock.
- **JAX** is tuned by hand: blocks of runs, polynomial sines, whole-loop compiling and a thread for
  each core, in float64. Its random numbers are drawn before its clock starts. It must match every
  run of ours on short trials, and our distributions on long ones.
- **PPO** has Stable-Baselines3's defaults and 4 seeds, against our 20, until the pole stays up for
  90,000 steps. It lacks the features that we chose for `FittedCritic`. For SAC, see
  [the swing-up](swing-up.ipynb).
"""
    return text, draw(shown, races)


def write(text: str, picture: Figure) -> None:
    with staged(ROOT / "book") as stage, staged(ROOT / "book/_static") as static:
        (stage / "performance.md").write_text(text, encoding="utf-8")
        (static / "performance.png").write_bytes(picture.png())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use tiny sizes, and only print")
    quick = parser.parse_args().quick
    if not all(map(find_spec, ("jax", "stable_baselines3", "papermill"))):
        raise SystemExit('the benchmarks need their peers; run: pip install -e ".[book,bench]"')
    os.environ["JAX_PLATFORMS"] = "cpu"  # JAX reads this when it is imported
    from versus_jax import against_jax
    from versus_ppo import against_ppo

    races = told(against_jax(quick)) + told([against_ppo(quick)])
    text, picture = page(told(waits(quick)), races)
    print(text)
    if not quick:
        write(text, picture)


if __name__ == "__main__":
    main()
