"""Compile equations with numba, behind a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# The code that turns equations into machine code shapes every kernel, so it is in every hash.
_MACHINERY = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def equation(function: F) -> F:
    """Mark a plain function as one that compiled code may call. It stays a plain function."""
    register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    return function


def kernel(function: F) -> F:
    """Compile a loop over equations on its first call, and keep the result on disk.

    Numba notices an edit only in the file of the loop itself. The cached file is therefore named
    after every function and constant that the loop can reach.

    There is no ``fastmath``: each operation rounds as written, so a run gives the same bits
    on any processor, in any batch, compiled or not.
    """
    digest = hashlib.sha256(_MACHINERY)
    for part in _reachable(function, set()):
        digest.update(part.encode())
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, numba.njit(cache=True, **options)(function))  # type: ignore[call-overload]


def _reachable(thing: object, seen: set[object]) -> Iterator[str]:
    """Describe a value, or a function together with all that it refers to."""
    if isinstance(thing, FunctionType):
        yield thing.__name__
        if thing not in seen:
            seen.add(thing)
            yield from _reachable_from(thing.__code__, thing.__globals__, seen)
            captured = [cell.cell_contents for cell in thing.__closure__ or ()]
            for value in (*captured, thing.__defaults__, thing.__kwdefaults__):
                yield from _reachable(value, seen)
    elif isinstance(thing, type):
        yield f"{thing.__name__}{getattr(thing, '_fields', '')}"
    else:
        yield repr(thing)


def _reachable_from(code: CodeType, names: dict[str, Any], seen: set[object]) -> Iterator[str]:
    yield f"{code.co_code.hex()}{code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reachable_from(constant, names, seen)
        else:
            yield repr(constant)
    for name in code.co_names:
        if name in names:
            yield from _reachable(names[name], seen)
