"""Keep the book's slow studies on disk, so that no page pays for one twice.

A table is named after the library's source and the study's settings. One that a reader's code
could have shaped is not kept, and one that is read back must agree with a replayed run.
"""

import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from capslib.methods import Learner
from capslib.numerics.caching import Cache, prune
from capslib.numerics.reaching import INSTALLED, is_plain
from capslib.settings import Settings
from capslib.studies.results import Study
from capslib.studies.running import study

_PACKAGE = Path(__file__).parents[1]


def _source() -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py"))))).digest()


_IMPORTED = _source()


def _is_ours(value: Any) -> bool:
    """Whether a setting is only numbers, words and the library's classes, so its repr says all."""
    if isinstance(value, Settings):
        parts = [getattr(value, field.name) for field in fields(value)]
        return type(value).__module__.startswith("capslib.") and all(map(_is_ours, parts))
    if isinstance(value, Mapping | tuple):
        return all(map(_is_ours, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, int | float | str | None)


def _is_untouched() -> bool:
    """Whether the library is still as its files were, with no function of a reader's put in."""
    modules = [vars(m) for name, m in list(sys.modules.items()) if name.startswith("capslib.")]
    classes = [vars(c) for names in modules for c in names.values() if isinstance(c, type)]
    files = [
        f.__code__.co_filename
        for names in (*modules, *classes)
        for name, value in names.items()
        if isinstance(f := getattr(value, "__func__", value), FunctionType)
        and not name.startswith("__")  # dataclasses write those
    ]
    known = (str(_PACKAGE), "<frozen", *INSTALLED)
    return all(file.startswith(known) for file in files) and _source() == _IMPORTED


def _bindings(*things: Any) -> list[Any]:
    """The constants and functions in the modules of these things, which a notebook may rebind."""
    homes = sorted({kind.__module__ for thing in things for kind in type(thing).__mro__[:-1]})
    return [
        (name, getattr(value, "__name__", value))
        for home in homes
        for name, value in vars(sys.modules[home]).items()
        if not name.startswith("__") and (is_plain(value) or _is_ours(value))
    ]


def _read(file: Path, method: Learner, task: Any, seed: int) -> Study:
    """Raises unless the table is whole, and a run of middling length comes out as it says."""
    table = pd.read_csv(file, index_col="run")  # gzip's checksum finds any damage
    result = Study(method, task, seed, table)
    result[int(np.argsort(table["experience"].to_numpy())[len(table) // 2])]
    return result


def shared_study(method: Any, task: Any, runs: int, seed: int) -> Study:
    """As `study`. A learner's table is kept beside the compiled code."""
    file = None
    if isinstance(method, Learner) and _is_ours((method, task)) and _is_untouched():
        facts = method, task, runs, seed, np.__version__, _bindings(method, task, task.plant)
        name = hashlib.sha256(_IMPORTED + repr(facts).encode())
        with suppress(Exception):  # there is no folder, or no good table
            file = Path(Cache(shared_study).cache_path, f"{name.hexdigest()[:32]}.csv.gz")
            return _read(file, method, task, seed)
    result = study(method, task, runs=runs, seed=seed)
    if file and result._counts_trials:
        with suppress(OSError):
            result.to_pandas().to_csv(part := file.with_suffix(f".{os.getpid()}.gz"))
            part.replace(file)
        prune(file.parent, "*.gz")
    return result
