"""Compare a student's function with the right answer, and then with the usual wrong ones."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from capslib.numerics.vectors import Array

Function = Callable[..., Any]
Mistakes = dict[str, Any]  # advice, and a function that makes the mistake


class Mistake(AssertionError):
    """What is wrong with a student's function."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this in place of a traceback through the check's own code."""
        return [f"Not yet. {self}"]


def flat(value: Any) -> Array:
    """All the numbers in a number, an array, or a tuple of those."""
    parts = value if isinstance(value, tuple) else (value,)
    return np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in parts])


def _shape(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_shape, value))})"
    return f"an array of shape {np.shape(value)}" if np.ndim(value) else "a number"


def _text(value: Any) -> str:
    return np.array2string(flat(value), precision=5, threshold=8)


def call(function: Function, *arguments: Any) -> Any:
    """Call a student's function, and catch the mistakes that any function can make."""
    given = deepcopy(arguments)
    try:
        with np.errstate(all="ignore"):
            value = function(*given)
    except NotImplementedError:
        raise Mistake(
            f"You have not written `{function.__name__}`, or something that it calls. Replace the "
            "line `raise NotImplementedError()` with your code, and run that cell again."
        ) from None
    except ZeroDivisionError:
        raise Mistake("You divided by zero. Can you do without the division?") from None
    if value is None:
        raise Mistake(f"`{function.__name__}` returns nothing. Did you forget `return`?")
    if repr(given) != repr(arguments):
        raise Mistake("You changed an argument in place. Write `a = a - b`, not `a -= b`.")
    try:
        finite = np.isfinite(flat(value)).all()
    except (TypeError, ValueError):
        raise Mistake(f"`{function.__name__}` must return numbers, not {value!r}.") from None
    if not finite:
        raise Mistake("Your result is not finite. Look for a division by zero or a negative root.")
    return value


def compare(
    function: Function,
    cases: Sequence[tuple[Any, ...]],
    right: Function,
    mistakes: Mapping[str, Function],
) -> None:
    """Pass if the function agrees with ``right``. Else name the mistake that it agrees with."""
    got = [call(function, *case) for case in cases]
    wanted = [right(*case) for case in cases]
    if _shape(got[0]) != _shape(wanted[0]):
        raise Mistake(f"You return {_shape(got[0])}, but it should be {_shape(wanted[0])}.")

    def same(mine: Any, other: Any) -> bool:
        return _shape(mine) == _shape(other) and np.allclose(flat(mine), flat(other), 1e-6, 1e-7)

    if all(map(same, got, wanted)):
        print(f"Right: `{function.__name__}` passes.")
        return
    for message, wrong in mistakes.items():
        if all(same(mine, wrong(*case)) for mine, case in zip(got, cases, strict=True)):
            raise Mistake(message)
    first = [*map(same, got, wanted)].index(False)
    raise Mistake(
        f"This is none of the usual mistakes. For the arguments {cases[first]} you return "
        f"{_text(got[first])}, but it should be {_text(wanted[first])}."
    )


def differences(function: Callable[[Array], float], at: Array) -> Array:
    """The gradient by central differences, which owe nothing to the chain rule."""
    nudges = 1e-5 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + h) - function(at - h)) / 2e-5 for h in nudges], at.shape)
