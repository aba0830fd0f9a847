"""Pickle things for another process, with the reader's code as it stands here."""

import io
import pickle
import sys
from functools import lru_cache
from pathlib import Path
from types import LazyImportType
from typing import Any

import cloudpickle


def resolved(value: Any) -> Any:
    """What a ``lazy import`` stands for. Any other value is returned as it is."""
    return value.resolve() if isinstance(value, LazyImportType) else value


class Pickler(cloudpickle.Pickler):
    """Takes closures and a notebook's functions, and the lazy imports that they use."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            return resolved, (value.resolve(),)
        return super().reducer_override(value)


def dumps(thing: Any) -> bytes:
    """The thing, as `Pickler` writes it."""
    Pickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def _is_readers(module: Any) -> bool:
    """Whether a module is neither Python's, nor ours, nor an installed package's."""
    file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
    return (
        file.suffix == ".py"
        and {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        and module.__name__.partition(".")[0] not in {"capslib", *sys.stdlib_module_names}
    )


def pack(things: list[Any]) -> list[bytes]:
    """Pickle each thing. The reader's modules go by value.

    A worker would otherwise import them anew, and miss a global that the reader has changed.
    """
    known = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if _is_readers(module) and name == module.__name__ and name not in known
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return [dumps(thing) for thing in things]
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=8)  # so that a reader's plant compiles once for all its parts
def unpack(packed: bytes) -> Any:
    """The thing that `pack` was given."""
    return pickle.loads(packed)


class Portable:
    """Lets plain `pickle` take an object that holds closures and a reader's functions."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), *pack([vars(self)]))


def _restore(kind: Any, packed: bytes) -> Any:
    thing = object.__new__(kind)
    vars(thing).update(pickle.loads(packed))
    return thing
