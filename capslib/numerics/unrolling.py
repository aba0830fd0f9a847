"""Teach numba arithmetic on tuples, as straight-line code with no loop left in it.

A step of one run then has no inner loop, and the compiler is free to advance eight runs with
each instruction. Tuples may nest: a matrix is a tuple of rows, and a network a pair of layers.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numpy.typing import NDArray

from capslib.numerics.compiling import final


def leaves(nest: Any) -> list[Any]:
    """The numbers in nested tuples, in order."""
    found = []
    for item in nest if isinstance(nest, tuple) else [nest]:
        if isinstance(item, tuple):
            found += leaves(item)
        else:
            found.append(item)
    return found


def shaped(like: Any, numbers: Iterator[Any]) -> Any:
    """Nested tuples with the shape of ``like``, filled from ``numbers``."""
    if not isinstance(like, tuple):
        return next(numbers)
    items = [shaped(item, numbers) if isinstance(item, tuple) else next(numbers) for item in like]
    return _rebuild(type(like), items)


def load[T](like: T, array: NDArray[Any], start: int, stride: int) -> T:
    """Read tuples shaped as ``like`` from every ``stride``-th cell of a C-ordered array."""
    cells = array.reshape(-1)[start::stride][: len(leaves(like))]
    return shaped(like, iter(cells.tolist()))  # type: ignore[no-any-return]


def store(nest: Any, array: NDArray[Any], start: int, stride: int) -> None:
    """Write what `load` reads."""
    numbers = leaves(nest)
    array.reshape(-1)[start::stride][: len(numbers)] = numbers


def unrolled[F: Callable[..., Any]](function: F) -> F:
    """Let equations call a function that uses any Python to add and multiply within tuples.

    To compile a call, the function is run once on stand-ins that write down what is done to them.
    """

    def typer(*kinds: Any) -> Any:
        return numba.typeof(function(*map(_example, kinds)))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            _unpack(context, builder, *pair) for pair in zip(values, signature.args, strict=True)
        ]
        return _pack(context, builder, function(*arguments), signature.return_type)

    _register(function, typer, emit)
    return final(function)


class _Number:
    """Stands in for a float while compiling."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: _Number) -> _Number:
        return _Number(self.builder, self.builder.fadd(self.value, other.value))

    def __sub__(self, other: _Number) -> _Number:
        return _Number(self.builder, self.builder.fsub(self.value, other.value))

    def __mul__(self, other: _Number) -> _Number:
        return _Number(self.builder, self.builder.fmul(self.value, other.value))


def _rebuild(kind: Any, items: Iterable[Any]) -> Any:
    return getattr(kind, "_make", tuple)(items)


def _example(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return _rebuild(getattr(kind, "instance_class", tuple), map(_example, kind))
    return (lambda *_: 0.0) if isinstance(kind, types.Function) else 0.0


def _unpack(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = (
            _unpack(context, builder, builder.extract_value(value, i), item)
            for i, item in enumerate(kind)
        )
        return _rebuild(getattr(kind, "instance_class", tuple), items)
    if isinstance(kind, types.Function):

        def call(*numbers: _Number) -> _Number:
            signature = kind.get_call_type(
                context.typing_context, (types.float64,) * len(numbers), {}
            )
            emit = context.get_function(kind, signature)
            return _Number(builder, emit(builder, [number.value for number in numbers]))

        return call
    return _Number(builder, context.cast(builder, value, kind, types.float64))


def _pack(context: Any, builder: Any, nest: Any, kind: Any) -> Any:
    if not isinstance(nest, tuple):
        return nest.value
    items = [_pack(context, builder, *pair) for pair in zip(nest, kind, strict=True)]
    return context.make_tuple(builder, kind, items)


def _cells(context: Any, builder: Any, signature: Any, values: Any) -> Iterator[Any]:
    _, array, start, stride = values
    data = context.make_array(signature.args[1])(context, builder, array).data
    first = builder.gep(data, [start], inbounds=True)
    for row in range(len(leaves(_example(signature.args[0])))):
        yield builder.gep(first, [builder.mul(stride, stride.type(row))], inbounds=True)


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    cells = _cells(context, builder, signature, values)
    numbers = (_Number(builder, builder.load(cell)) for cell in cells)
    kind = signature.return_type
    return _pack(context, builder, shaped(_example(kind), numbers), kind)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    numbers = leaves(_unpack(context, builder, values[0], signature.args[0]))
    for number, cell in zip(numbers, _cells(context, builder, signature, values), strict=True):
        builder.store(number.value, cell)
    return context.get_dummy_value()


def _register(function: Any, typer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return typer(*kinds)(*kinds)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


_register(load, lambda like, *_: like, _emit_load)
_register(store, lambda *_: types.none, _emit_store)
