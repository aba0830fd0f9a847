"""The same work from Python, from a notebook and from the command line."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from problems import WIDE
from targets import CAPSLIB, command
from timing import span, table

CELL = """import capslib as cl, statistics, timeit
def study():
    cl.study({pair}, runs={runs}).to_pandas()
study()
seconds = statistics.median(timeit.repeat(study, number=1, repeat={repeats}))
"""
PAIRS = {
    "CAPS": f"cl.CAPS(), cl.SetPoint(start={WIDE})",
    "FittedCritic": "cl.FittedCritic(), cl.Balance()",
}


def section(quick: bool, scratch: Path) -> str:
    sizes = (1, 2) if quick else (1, 100, 10_000)
    heads = [f"{size:,} run{'s' * (size > 1)}" for size in sizes]
    rows = []
    for name, pair in PAIRS.items():
        codes = [CELL.format(pair=pair, runs=n, repeats=1 if n > 1000 else 5) for n in sizes]
        here: list[dict] = [{} for _ in codes]
        for code, names in zip(codes, here, strict=True):
            exec(code, names)
        cells = [nbformat.v4.new_code_cell(f"{code}seconds") for code in codes]
        done = NotebookClient(
            nbformat.v4.new_notebook(cells=cells), extra_arguments=["--log-level=ERROR"]
        ).execute()
        for place, times in {
            "Python": [names["seconds"] for names in here],
            "a notebook": [float(cell.outputs[-1].data["text/plain"]) for cell in done.cells],
        }.items():
            rows.append(
                {"Work": f"{name}, in {place}"} | dict(zip(heads, map(span, times), strict=True))
            )

    def chapter(runs: int) -> str:
        words = ("run", "caps-set-point", "-p", "runs", str(runs), "--out", scratch / "rerun.ipynb")
        return span(command(*CAPSLIB, *words, cache=scratch / "numba").seconds)

    chapter(2)  # to compile
    times = dict(zip(heads, map(chapter, sizes), strict=True))
    rows.append({"Work": "`capslib run caps-set-point -p runs N`"} | times)
    return f"""## Python, a notebook and the command line

The first rows time one study. The last is a whole chapter, with its kernel's start, its many
studies and its figures.

{table(rows)}"""
