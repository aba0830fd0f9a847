"""Turn a reader's plain function into an equation.

Numba bakes in the value that each global has when it compiles. So we compile a private copy, and
make another whenever the function, or anything that it refers to, has changed.
"""

import builtins
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

import numpy as np

from capslib.numerics.compiling import equation, fingerprint, is_plain, names_in

_copies: dict[str, Any] = {}


def snapshot(function: Callable[..., Any]) -> Any:
    """An equation that does what the function does now. The library's own come back as they are."""
    if getattr(function, "is_final", False):
        return function
    key = fingerprint(function)
    if key not in _copies:
        _copies[key] = _copy(getattr(function, "py_func", function), {})
    return _copies[key]


def _copy(function: Any, made: dict[Any, Any]) -> Any:
    if function in made:
        return made[function]
    names = {"__builtins__": builtins, "__name__": function.__module__}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy: Any = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    made[function] = copy

    def frozen(value: Any) -> Any:
        value = getattr(value, "py_func", value)  # a helper that the reader has compiled already
        if is_plain(value) and not getattr(value, "is_final", False):
            return _copy(value, made)
        return value.copy() if isinstance(value, np.ndarray) else value

    for name in names_in(function.__code__) & function.__globals__.keys():
        names[name] = frozen(function.__globals__[name])
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        cell.cell_contents = frozen(original.cell_contents)
    equation(copy)
    copy.is_final = copy.is_readers = True
    return copy
