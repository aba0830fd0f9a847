"""Turn a reader's plain function into an equation.

Numba bakes in the value that each global has when it compiles, and a run's table is worked out
later, by a replay. So we use a private copy of the function and of all that it refers to, and make
another whenever any of that has changed.
"""

import builtins
import dis
import random
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cache
from numbers import Number
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from capslib.numerics.compiling import FINAL, equation
from capslib.numerics.pickling import dumps, resolved
from capslib.numerics.reaching import READERS, is_plain, names_in

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_snapshots: dict[tuple[Any, ...], _Snapshot] = {}


def snapshot(function: Callable[..., Any]) -> Any:
    """An equation that does what the function does now. The library's own come back as they are."""
    if function in FINAL:
        return function
    new = _Snapshot(function, is_function=True)
    key = tuple(new.facts)
    if key not in _snapshots:
        for copy in new.functions.values():
            equation(copy)
            FINAL.add(copy)
            READERS.add(copy)
    return _snapshots.setdefault(key, new).result


def frozen(value: Any) -> tuple[Any, list[Any]]:
    """A copy that no later change reaches, and facts that differ once there has been one."""
    new = _Snapshot(value)
    return new.result, new.facts


@cache
def _globals_in(code: CodeType) -> set[str]:
    """The globals that the code reads. ``p.gain`` does not read a global named ``gain``."""
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(*(_globals_in(c) for c in code.co_consts if isinstance(c, CodeType)))


class _Snapshot:
    """A copy of a function, and the facts that tell it from any other."""

    def __init__(self, thing: Any, is_function: bool = False) -> None:
        self.facts: list[Any] = []
        self.functions: dict[Any, Any] = {}
        self.originals: list[Any] = []  # kept, so that no other object gets the id of one
        self.result = (
            self._function(getattr(thing, "py_func", thing))
            if is_function
            else self._value(thing, set())
        )

    def _function(self, function: Any) -> Any:
        code = function.__code__
        self.facts.append(code)
        if function in self.functions:
            self.facts.append(list(self.functions).index(function))
            return self.functions[function]
        names = {"__builtins__": builtins, "__name__": function.__module__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = self.functions[function] = FunctionType(code, names, None, None, cells)

        used = names_in(code)
        copy.__defaults__ = self._value(function.__defaults__, used)
        copy.__kwdefaults__ = self._entries(function.__kwdefaults__ or {}, code.co_varnames, used)
        names |= self._entries(function.__globals__, _globals_in(code), used)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._value(original.cell_contents, used)
        return copy

    def _entries(self, space: dict[str, Any], names: Any, used: set[str]) -> dict[str, Any]:
        found = tuple(sorted(space.keys() & names))
        self.facts.append(found)
        return {name: self._value(resolved(space[name]), used - {name}) for name in found}

    def _value(self, value: Any, used: set[str]) -> Any:
        if isinstance(getattr(value, "__self__", value), _GENERATORS):
            raise ValueError(
                "your function draws random numbers, so one seed would give many results; "
                "use the task's force_noise or sensor_noise"
            )
        if isinstance(value, ModuleType):
            module = ModuleType(value.__name__)
            self.facts.append(value.__name__)
            vars(module).update(vars(value) | self._entries(vars(value), used, used))
            return module
        value = getattr(value, "py_func", value) if callable(value) else value  # compiled already
        if is_plain(value) and value not in FINAL:
            return self._function(value)
        if isinstance(value, tuple):
            self.facts.append((type(value), len(value)))
            return getattr(value, "_make", tuple)(self._value(item, used) for item in value)
        if not isinstance(value, Number | str | np.ndarray):
            self.facts.append(id(value))
            self.originals.append(value)
        with suppress(Exception):  # what cannot be pickled is shared, so it too is never stale
            self.facts.append(dumps(value))
            return deepcopy(value)
        return value
