"""A plant's constants, as a named tuple."""

from collections import namedtuple
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from capslib.settings import checked


@cache
def _class_with(*names: str) -> Any:
    kind = namedtuple("Params", names)  # type: ignore[misc]
    kind.__qualname__ = " ".join(("Params", *names))
    return kind


def __getattr__(name: str) -> Any:
    """Let pickle find each class by its fields, so that compiled code on disk still fits it."""
    first, *names = name.split(" ")
    if first != "Params":
        raise AttributeError(name)
    return _class_with(*names)


def as_params(given: Any) -> Any:
    """Numbers become floats, and lists become arrays."""
    given = given._asdict() if hasattr(given, "_asdict") else {} if given is None else given
    if not isinstance(given, Mapping):
        raise TypeError(f"params must be a dict, not {given!r}")

    def read(name: str, value: Any) -> Any:
        if isinstance(value, Real) and not isinstance(value, bool):
            return checked(f"params {name}", value, float)
        return np.array(value) if isinstance(value, list | np.ndarray) else value

    return _class_with(*given)(*(read(name, value) for name, value in given.items()))
