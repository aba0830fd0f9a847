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

LABEL: dict[str, Any] = {"va": "center", "size": 8.5}
ALT = (
    "Left: the seconds that each piece of work takes, the first time and again. "
    "Right: the speed of each study, against that of hand-tuned JAX."
)


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def told(results: Iterable[Any]) -> list[Any]:
    """Print each result as it comes, since the page shows only some."""
    found = []
    for result in results:
        print(result, file=sys.stderr)
        found.append(result)
    return found


def draw(shown: list[Wait], races: list[Race]) -> Figure:
    picture, (left, right) = canvas(ALT, 1, 2, height=3.1, width_ratios=[3, 2])
    names, again = [wait.work for wait in shown], [wait.again for wait in shown]
    left.hlines(names, again, [wait.first or wait.again for wait in shown], GREY)
    left.plot([wait.first for wait in shown], range(len(shown)), "o", color=INK, mfc="white")
    left.plot(again, names, "o", color=INK)
    for row, wait in enumerate(shown):
        left.text(wait.again / 1.3, row, rounded(wait.again), ha="right", **LABEL)
        if wait.first:
            left.text(wait.first * 1.3, row, rounded(wait.first), **LABEL)
    left.set(xscale="log", xlim=(min(again) / 3, 8 * max(again)))
    left.set_xlabel("seconds: ○ first time, ● again", size=9)

    ratios = [race.theirs / race.ours for race in races]
    colours = [BLUE if ratio > 1 else ORANGE for ratio in ratios]
    right.barh([race.work.removesuffix(" runs") for race in races], ratios, 0.6, color=colours)
    for row, ratio in enumerate(ratios):
        right.text(max(ratio, 1) + 0.08, row, f"{ratio:.2f}", **LABEL)
    right.axvline(1, color=INK, linewidth=0.8)
    right.set_xlim(0, 1.35 * max(*ratios, 1))
    right.set_xlabel("speed, if JAX's is 1", size=9)
    right.set_ylabel("method, and runs", size=9)
    for ax in left, right:
        ax.invert_yaxis()
        ax.grid(False, axis="y")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params(labelsize=9)
    return picture


def page(measured: list[Wait], races: list[Race], ppo: Race) -> tuple[str, Figure]:
    chapters = [wait for wait in measured if wait.first is None]
    slowest = max(chapters, key=lambda wait: wait.again)
    middle = Wait("The median chapter", None, statistics.median(c.again for c in chapters), 0)
    shown = [wait for wait in measured if wait.first]
    shown += [middle, slowest._replace(work="The slowest chapter")]
    peak = max(wait.megabytes for wait in measured)
    lost = [
        {"Study": race.work, "capslib": span(race.ours), "JAX": span(race.theirs)}
        for race in races
        if race.ours > race.theirs
    ]
    text = f"""# Performance

You wait mostly the first time. Compiled code and the book's slow studies are then
[kept on disk](rerunning.md#what-is-kept-on-disk). The slowest chapter is
`{slowest.work.split()[-1]}`, and no wait took over {figure(peak)} MB in one process.

![{ALT}](_static/performance.png)

`FittedCritic` learns to balance in {span(ppo.ours)}, and Stable-Baselines3's PPO in
{span(ppo.theirs)}, without the features that we chose. For SAC, see [the swing-up](swing-up.ipynb).

## Where we lose

{table(lost) if lost else "Nowhere, in this run."}

A study draws its starts and builds a table, which shows when it is small. A learner takes a turn
in Python after each trial, and threads queue for that. Processes do not:
`with joblib.parallel_config("loky"): cl.study(...)`.

## Method

`make benchmark` writes this page. The figures are from {machine.describe()}.

- **Waits** are new processes, each timed once, at first from an empty cache. Your plant learns with
  `FittedCritic`. Chapters go through `capslib run`, after a build.
- **JAX** is tuned by hand, in float64 on all cores, and gets its random numbers free. It must match
  each of our runs on short trials, and our distributions on long ones. Both sides are compiled
  first, then take turns. Times are medians of three calls or more.
- **PPO** has its defaults and 4 seeds, against our 20. Times are means, to a 90,000-step trial.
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

    races, (ppo,) = told(against_jax(quick)), told([against_ppo(quick)])
    text, picture = page(told(waits(quick)), races, ppo)
    print(text)
    if not quick:
        write(text, picture)


if __name__ == "__main__":
    main()
