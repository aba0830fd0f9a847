"""Run a reader's program, inside the browser, and say in JSON what came of it."""

import json
import linecache
import math
import sys
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

FILE = "your program"
FORM = 'curves = {"y axis": {"line": (x_values, y_values)}}'
MOST_LINES, MOST_POINTS = 100, 1_000_000  # more would freeze the page


def numbers(values: Any) -> list[float | None]:
    """One coordinate of a line. What is not finite becomes a gap."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ValueError
    return [value if math.isfinite(value) else None for value in array.astype(float).tolist()]


def line(name: Any, pair: Any) -> dict[str, Any]:
    try:
        x, y = map(numbers, pair)
    except TypeError, ValueError:
        raise ValueError(f'"{name}" must be a pair of flat lists of real numbers') from None
    if len(x) != len(y) or not x:
        raise ValueError(f'"{name}" has {len(x)} x values and {len(y)} y values')
    return {"name": str(name), "x": x, "y": y}


def panels(curves: Any, x_label: Any) -> list[dict[str, Any]]:
    """What is to be drawn. A ValueError says what is wrong with it."""
    if curves is None:
        raise ValueError(f"the program sets no curves; end it with {FORM}")
    groups = list(curves.values()) if isinstance(curves, Mapping) else []
    if not groups or not all(isinstance(group, Mapping) and group for group in groups):
        raise ValueError(f"the form must be {FORM}")
    labels = [x_label] * len(groups) if isinstance(x_label, str) else x_label
    if not isinstance(labels, list | tuple) or len(labels) != len(groups):
        raise ValueError("x_label must be a string, or a list with one for each panel")
    drawn = [[line(*item) for item in group.items()] for group in groups]
    sizes = [len(each["x"]) for lines in drawn for each in lines]
    if len(sizes) > MOST_LINES or sum(sizes) > MOST_POINTS:
        raise ValueError(f"the page draws at most {MOST_LINES} lines and {MOST_POINTS:,} points")
    return [
        {"x": str(label), "y": str(title), "lines": lines}
        for label, title, lines in zip(labels, curves, drawn, strict=True)
    ]


def failure(error: BaseException) -> dict[str, str]:
    """The error, with the last line of the reader's own that led to it."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename == FILE]
    number = report.stack[-1].lineno if report.stack else getattr(error, "lineno", None)
    where = f" in line {number}" if number else ""
    what = getattr(error, "msg", error)
    return {
        "error": f"Error{where}: {type(error).__name__}: {what}"[:300],
        "trace": "".join(report.format()),
    }


def run(source: str) -> str:
    """Each run starts with no names from the last."""
    names: dict[str, Any] = {"__name__": "__main__"}
    linecache.cache[FILE] = (len(source), None, f"{source}\n".splitlines(keepends=True), FILE)
    try:
        exec(compile(source, FILE, "exec"), names)
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            return json.dumps(failure(error))
    finally:
        sys.stdout.flush()
    try:
        return json.dumps({"panels": panels(names.get("curves"), names.get("x_label", ""))})
    except ValueError as error:
        return json.dumps({"note": f"Nothing is drawn: {error}."})
