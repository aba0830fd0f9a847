"""A reader's function, for a plant or a cost: checked, and compiled if numba can compile it."""

import math
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numba
import numpy as np

from capslib.numerics.callbacks import as_vector, calling_python
from capslib.numerics.compiling import equation, kernel
from capslib.numerics.reaching import is_plain
from capslib.numerics.snapshots import frozen, snapshot
from capslib.numerics.vectors import Vector, lone

#: Past this size a state has run away, and a NaN is no fault of the function.
RUNAWAY = 1e6


class Function:
    """``function(state, u, params)`` as it behaves now, whatever later becomes of its globals.

    ``role`` says whose it is, and the three tuples name the numbers that it takes and returns.
    """

    def __init__(self, role: str, function: Any, params: Any, *names: tuple[str, ...]) -> None:
        if not callable(function):
            raise TypeError(f"{role} must be a function, not {function!r}")
        self.role, self.original, self.params = role, function, params
        self.states, self.inputs, self.results = names
        self.fixed, (self.fixed_params, self.facts) = self._snapshot(), frozen(params)

    def _snapshot(self) -> Any:
        given = getattr(self.original, "py_func", self.original)

        def function(state: Vector, u: Any, p: Any) -> Any:
            return given(state, u, p)

        return snapshot(given if is_plain(given) else function)

    def is_current(self) -> bool:
        """Whether nothing that the function depends on has changed."""
        return self._snapshot() is self.fixed and frozen(self.params)[1] == self.facts

    def evaluate(self, state: Vector, u: Any, _: Any = None) -> Vector:
        """Call it in plain Python. Name what is wrong if it raises, or returns something unfit."""
        given = (*state, *u) if isinstance(u, tuple) else (*state, u)
        n, sane = len(self.results), all(abs(x) < RUNAWAY for x in given)

        def fault(what: str) -> ValueError:
            pairs = zip(self.states + self.inputs, given, strict=True)
            at = ", ".join(f"{name} = {x:.6g}" for name, x in pairs)
            return ValueError(f"{self.role} {what} at {at}")

        try:
            with np.errstate(all="ignore"):
                result = self.fixed(state, u, self.fixed_params)
        except Exception as error:
            if isinstance(error, OverflowError) or not sane:
                return (math.inf,) * n
            raise fault(f"raised {type(error).__name__} ({error})") from error
        values = tuple(result) if isinstance(result, tuple | list) else np.ravel(result).tolist()
        if not all(isinstance(value, Real) for value in values):
            raise fault(f"returned {result!r}, which is not a tuple of real numbers,")
        if len(values) != n:
            wanted = f"its {n} states" if self.results == self.states else "one cost"
            raise fault(f"returned {len(values)} values for {wanted}")
        if sane and any(map(math.isnan, values)):
            raise fault(f"returned NaN for {self.results[np.isnan(values).argmax()]}")
        return tuple(map(float, values))

    def probe(self, state: Vector, u: Any) -> Vector:
        """Evaluate twice, and refuse a function that does not repeat itself."""
        first, second = self.evaluate(state, u), self.evaluate(state, u)
        if repr(first) != repr(second):
            raise ValueError(
                f"{self.role} gives {first} and then {second} at one state; it must not draw "
                "random numbers or remember earlier calls"
            )
        return first

    @cached_property
    def compiled(self) -> Any:
        """The function as machine code, or None."""
        try:
            kind = numba.typeof(self.fixed_params)
        except ValueError:
            kind = None
        sizes = map(len, (self.states, self.inputs, self.results))
        return _compile(self.role, self.fixed, kind, *sizes)

    @cached_property
    def equation(self) -> Any:
        """What a kernel calls, with `constants` as the last argument."""
        if self.compiled:
            return getattr(self.compiled, "py_func", self.compiled)
        return calling_python(self.evaluate, len(self.results))

    @property
    def constants(self) -> Any:
        """The params, as a kernel takes them."""
        return self.fixed_params if self.compiled else ()

    def as_run(self, state: Vector, u: Any) -> Vector:
        """What a run gets from it."""
        result: Vector = (self.compiled or self.evaluate)(state, u, self.constants)
        return result


@cache
def _compile(role: str, function: Callable[..., Any], params: Any, *sizes: int) -> Any:
    states, inputs, like = ((0.0,) * size for size in sizes)

    @equation
    def call(state: Vector, u: Any, p: Any) -> Vector:
        return as_vector(function(state, u, p), like)

    if numba.config.DISABLE_JIT:
        return call
    compiled: Any = kernel(call)
    try:
        signature = numba.typeof(like)(numba.typeof(states), numba.typeof(lone(inputs)), params)
        compiled.compile(signature)
    except Exception:  # numba has no one class for all that it cannot compile
        name = role.replace("function", function.__name__)
        warnings.warn(
            f"numba cannot compile {name}, so it runs uncompiled, more slowly", stacklevel=1
        )
        return None
    compiled.disable_compile()
    return compiled
