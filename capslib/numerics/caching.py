"""Keep kernels on disk."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import types
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

#: A folder keeps this many files, two for most kernels. Each edit of an equation leaves some.
MAX_FILES = 2000
_DATA = types.Number | types.Boolean | types.Array | types.NoneType | types.UnicodeType


def _layout(kind: Any) -> Any:
    """An argument's type in words. One that could hold code is refused, and so is never kept."""
    if isinstance(kind, tuple | types.BaseTuple):
        return getattr(kind, "fields", ()), *map(_layout, kind)
    if not isinstance(kind, _DATA):
        raise TypeError(kind)
    return str(kind)


def prune(folder: Path, pattern: str) -> None:
    """Delete the oldest such files, if there are too many."""
    with suppress(OSError):  # another process may be doing the same
        for file in sorted(folder.glob(pattern), key=lambda f: -f.stat().st_mtime)[MAX_FILES:]:
            file.unlink()


class Cache(FunctionCache):
    """Numba's cache, for a function that is named after all it depends on.

    A damaged file counts as a missing one, and a kernel that cannot be kept is just not kept.
    """

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return _layout(normalize_signature(sig)[0]), codegen.magic_tuple()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self.flush()
            return None
        # A named tuple of the reader's is another class in each process.
        return found if found and found.signature.args == normalize_signature(sig)[0] else None

    def save_overload(self, sig: Any, data: Any) -> None:
        if not data.library.has_dynamic_globals:  # such as the address of a large table
            with suppress(Exception):
                super().save_overload(sig, data)
            prune(Path(self.cache_path), "*.nb[ic]")
