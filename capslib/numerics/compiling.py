"""Compile equations with numba, behind a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable

from capslib.numerics.caching import Cache
from capslib.numerics.pipeline import Pipeline
from capslib.numerics.reaching import OPAQUE, reachable

# The code that turns equations into machine code shapes every kernel, so it is in every hash.
_MACHINERY = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

# A set, and not marks on the functions: a mark would travel to a worker that never registered them.
#: Equations that need no snapshot, because their globals never change.
FINAL: set[Any] = set()


def equation[F: Callable[..., Any]](function: F) -> F:
    """Mark a plain function as one that compiled code may call. It stays a plain function."""
    foreign = not str(function.__module__).startswith("capslib.")
    may_use_python = foreign or "objmode" in function.__code__.co_names
    options = _OPTIONS if may_use_python else _OPTIONS | {"pipeline_class": Pipeline}
    register_jitable(forceinline=True, boundscheck=foreign, **options)(function)
    return final(function)


def final[F: Callable[..., Any]](function: F) -> F:
    """Note that a function needs no snapshot if it is the library's, whose globals never change."""
    if str(function.__module__).startswith("capslib."):
        FINAL.add(function)
    return function


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a loop over equations on its first call, and keep the result on disk.

    Numba notices an edit only in the file of the loop itself. The cached file is therefore named
    after every function and constant that the loop can reach. A loop that reaches something whose
    changes we could miss, such as a reader's object, is compiled anew in each process.

    There is no ``fastmath``: each operation rounds as written, so a run gives the same bits
    on any processor, in any batch, compiled or not.
    """
    parts = [np.__version__, *reachable(function)]
    digest = hashlib.sha256(_MACHINERY + "\n".join(parts).encode())
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    compiled = numba.njit(nogil=True, pipeline_class=Pipeline, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT and OPAQUE not in parts:
        with suppress(RuntimeError):  # raised where no folder can be written
            compiled._cache = Cache(function)
    return cast(F, compiled)


def past_the_end(error: IndexError) -> ValueError:
    """Compiled code raises with no traceback, so say whose fault it is."""
    return ValueError(f"a function of yours read past the end of a table (IndexError: {error})")
