"""List all that a function can reach, which is all that its compiled code depends on."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_STOCK = ("builtins", "math", "cmath", "operator", "_operator", "numpy")
_READERS = "a reader's function"
#: Stands for something of a reader's that could change without our noticing.
OPAQUE = "something opaque"

#: Equations that run a reader's code.
READERS: set[Any] = set()


def is_plain(thing: object) -> bool:
    """Whether this is a Python function of ours or of the reader, and not of some other package."""
    return isinstance(thing, FunctionType) and (
        str(thing.__module__).startswith("capslib.")
        or not thing.__code__.co_filename.startswith(INSTALLED)
    )


def _is_stock(thing: Any) -> bool:
    """Whether its name says all: a function or class of Python's or NumPy's."""
    home = str(getattr(thing, "__module__", "numpy"))  # NumPy's ufuncs may not say
    found = vars(sys.modules.get(home, sys)).get(getattr(thing, "__name__", ""))
    return home.partition(".")[0] in _STOCK and found is thing


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that a function's code names."""
    return {name for part in _nested(code) for name in part.co_names}


@cache
def reaches_a_reader(function: Any) -> bool:
    """Whether an equation runs any code of a reader's."""
    return _READERS in reachable(function)


def reachable(function: Any) -> Iterator[str]:
    """A line for each piece of code and each constant. The lines change if any of these does."""
    seen: dict[Any, int] = {}

    def walk(thing: Any, names: set[str], foreign: bool) -> Iterator[str]:
        thing = getattr(thing, "py_func", thing) if callable(thing) else thing
        if isinstance(thing, FunctionType) and thing in seen:
            yield f"function {seen[thing]}"
        elif isinstance(thing, FunctionType) and (is_plain(thing) or not seen):
            seen[thing], used = len(seen), names_in(thing.__code__)
            foreign = thing in READERS or not str(thing.__module__).startswith("capslib.")
            yield _READERS if thing in READERS else thing.__name__
            for code in _nested(thing.__code__):
                constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
                yield f"{code.co_code.hex()}{code.co_names}{code.co_varnames}{constants}"
            values = [thing.__globals__.get(name) for name in sorted(used)]
            values += [cell.cell_contents for cell in thing.__closure__ or ()]
            defaults = thing.__defaults__, tuple((thing.__kwdefaults__ or {}).items())
            yield from walk((*values, defaults), used, foreign)
        elif isinstance(thing, ModuleType):
            package = thing.__name__.partition(".")[0]
            unlisted = foreign and "__getattr__" in vars(thing) and package not in _STOCK
            yield OPAQUE if unlisted else thing.__name__
            for name in sorted(names & vars(thing).keys()):
                if foreign or package == "capslib":
                    yield from walk((name, vars(thing)[name]), names - {name}, foreign)
        elif isinstance(thing, tuple):
            yield f"{len(thing)} in a {type(thing).__name__}{getattr(thing, '_fields', '')}"
            for item in thing:
                yield from walk(item, names, foreign)
        elif isinstance(thing, np.ndarray):
            yield f"{thing.dtype}{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
        elif isinstance(thing, type) and issubclass(thing, tuple):
            shape = getattr(thing, "_fields", ""), getattr(thing, "_field_defaults", "")
            yield f"{thing.__name__}{shape}"
        elif thing is None or isinstance(thing, int | float | complex | str | np.number | np.bool):
            yield repr(thing)
        elif foreign and not _is_stock(thing):
            yield OPAQUE
        else:
            yield f"{getattr(thing, '__module__', '')}.{getattr(thing, '__name__', thing)}"

    return walk(function, set(), False)
