"""The border between compiled code and a reader's Python."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from capslib.numerics.compiling import FINAL, equation
from capslib.numerics.reaching import READERS
from capslib.numerics.threads import heed
from capslib.numerics.vectors import Vector, flatten


def as_vector(result: Any, like: Vector) -> Vector:
    """A number, a tuple, a list or an array, as a tuple of floats as long as ``like``."""
    return tuple(np.ravel(result).astype(float).tolist())


@overload(as_vector, jit_options={"forceinline": True})
def _as_vector_compiled(result, like):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    n = len(like)
    if isinstance(result, numba.types.Number):
        return lambda result, like: (float(result),)
    if isinstance(result, numba.types.BaseTuple):
        return lambda result, like: flatten(result)

    def from_array(result, like):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        values = np.asarray(result, np.float64).ravel()
        if len(values) != n:
            raise ValueError("a function of yours returned the wrong number of values")
        return to_fixed_tuple(values, n)

    return from_array


FINAL.add(as_vector)
_callbacks: list[Callable[..., Vector]] = []


def _call_back(key: int, first: Any, second: Any) -> Vector:
    heed()
    return _callbacks[key](first, second)


def calling_python(function: Callable[[Any, Any], Vector], size: int) -> Any:
    """An equation that steps out of compiled code, and gives its first two arguments to Python."""
    vector, key = numba.types.UniTuple(numba.float64, size), len(_callbacks)
    _callbacks.append(function)

    @equation
    def call(first: Any, second: Any, _: Any) -> Vector:
        with numba.objmode(result=vector):
            result = _call_back(key, first, second)
        return result

    READERS.add(call)
    return (lambda a, b, _: function(a, b)) if numba.config.DISABLE_JIT else call
