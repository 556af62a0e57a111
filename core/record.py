"""Named statistics in one block of memory, which NumPy and compiled code both see by name.

NumPy sees a structured array. Compiled code sees a pointer with attributes, whose arrays find
their place and shape in a small header, so that one compilation serves models of every size.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.datamodel import models
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Places = NDArray[np.uint32]
"""Indices. Being unsigned, they spare compiled code the test for counting from the end."""
Bools = NDArray[np.bool_]
Block = NDArray[Any]
"""A record as NumPy sees it: a structured array with no axes."""

_SCALARS = {float: np.dtype("f8"), int: np.dtype("i8"), bool: np.dtype("?")}
_ITEMS: dict[Any, str] = {Floats: "f8", Singles: "f4", Ints: "i8", Places: "u4", Bools: "?"}


class Record:
    """Declares fields: numbers, other records, and arrays whose `axes` are sized later.

    >>> class Tally(Record):
    ...     total: int
    ...     sums: Floats = axes("classes", 2)
    >>> Layout.of(Tally, classes=3).zeros()["sums"].shape
    (3, 2)
    """


AnyRecord = TypeVar("AnyRecord", bound=Record)


def axes(*sizes: str | int) -> Any:
    return sizes


class Layout(NamedTuple):
    """Where a record's fields lie, given the sizes of its axes."""

    dtype: np.dtype[Any]
    header_places: Ints
    header_values: Ints

    @staticmethod
    def of(record: type, **sizes: int) -> "Layout":
        return _layout(record, tuple(sorted(sizes.items())))

    def zeros(self) -> Block:
        words = np.zeros(self.dtype.itemsize // 8, np.int64)
        words[self.header_places] = self.header_values
        return np.ndarray((), self.dtype, words)


def address(block: Block) -> int:
    return int(block.ctypes.data)


def as_bytes(block: Block) -> NDArray[np.uint8]:
    return block.reshape(1).view(np.uint8)


def copy_fields(source: Block, target: Block) -> None:
    """Copies the fields that both have, by name, as far as both reach."""
    from_runs, to_runs, others = _copy_plan(source.dtype, target.dtype)
    np.ndarray((), to_runs, as_bytes(target))[...] = np.ndarray((), from_runs, as_bytes(source))
    for path in others:
        old, new = reduce(getitem, path, source), reduce(getitem, path, target)
        common: Any = (*map(slice, map(min, old.shape, new.shape)), ...)
        new[common] = old[common]


@lru_cache(maxsize=256)
def _copy_plan(source: np.dtype[Any], target: np.dtype[Any]) -> tuple[Any, Any, list[Any]]:
    """Fields that differ at most in their first axis are runs of bytes, which one step copies."""
    olds, formats, starts, others = dict(_leaves(source)), [], [], []
    for path, (new, to) in _leaves(target):
        if path in olds:
            old, start = olds[path]
            if (old.base, old.shape[1:]) != (new.base, new.shape[1:]):
                others.append(path)
            elif size := min(old.itemsize, new.itemsize):
                formats.append(f"V{size}")
                starts.append((start, to))
    names = list(map(str, range(len(formats))))
    from_runs, to_runs = (
        structure(names, formats, [pair[side] for pair in starts], whole.itemsize)
        for side, whole in enumerate((source, target))
    )
    return from_runs, to_runs, others


def _leaves(dtype: np.dtype[Any], path: tuple[str, ...] = (), offset: int = 0) -> Iterator[Any]:
    if dtype.fields is None:
        yield path, (dtype, offset)
    for name, field in (dtype.fields or {}).items():
        yield from _leaves(field[0], (*path, name), offset + field[1])


def structure(
    names: Iterable[str], formats: Iterable[Any], offsets: Iterable[int], size: int
) -> np.dtype[Any]:
    parts: Any = {"names": [*names], "formats": [*formats], "offsets": [*offsets], "itemsize": size}
    dtype: np.dtype[Any] = np.dtype(parts)
    return dtype


class _Field(NamedTuple):
    kind: Any
    """A dtype, or a record."""
    axes: tuple[str | int, ...]
    slot: int
    """The word that holds a number itself, or the offset of anything else."""


@cache
def _fields(record: type) -> tuple[dict[str, _Field], list[str]]:
    """A record's fields, and its named axes. Its words are: axes, offsets, numbers, the rest."""
    declared = record.__annotations__
    shapes = {name: getattr(record, name, ()) for name in declared}
    named = sorted({axis for shape in shapes.values() for axis in shape if isinstance(axis, str)})
    fields = {}
    numbers_last = sorted(declared, key=lambda name: declared[name] in _SCALARS)
    for slot, name in enumerate(numbers_last, start=len(named)):
        kind = declared[name]
        kind = np.dtype(_ITEMS[kind]) if shapes[name] else _SCALARS.get(kind, kind)
        fields[name] = _Field(kind, shapes[name], slot)
    return fields, named


def _is_number(field: _Field) -> bool:
    return isinstance(field.kind, np.dtype) and not field.axes


@cache
def _layout(record: type, sized: tuple[tuple[str, int], ...]) -> Layout:
    fields, named = _fields(record)
    sizes: Mapping[Any, Any] = dict(sized)
    header = [sizes[axis] for axis in named]
    formats, offsets, inside = {}, {}, []
    end = 8 * (len(named) + len(fields))
    for name, field in fields.items():
        if _is_number(field):
            formats[name], offsets[name] = field.kind, 8 * field.slot
            continue
        if field.axes:
            shape = tuple(sizes.get(axis, axis) for axis in field.axes)
            formats[name] = np.dtype((field.kind, shape))
        else:
            formats[name], places, values = _layout(field.kind, sized)
            inside.append((places + end // 8, values))
        header.append(end)
        offsets[name] = end
        end += -(-formats[name].itemsize // 8) * 8
    inside.append((np.arange(len(header)), np.array(header, np.int64)))
    places, values = map(np.concatenate, zip(*inside, strict=True))
    return Layout(structure(formats, formats.values(), offsets.values(), end), places, values)


class Pointer(types.Type):  # type: ignore[misc]
    """A record's type in compiled code."""

    def __init__(self, record: type) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__name__}")


register_model(Pointer)(models.OpaqueModel)


def viewer(record: type[AnyRecord]) -> Callable[[int], AnyRecord]:
    """Makes the function by which compiled code sees a record at an address."""

    def typed(_: Any, at: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return Pointer(record)(types.int64), build

    return intrinsic(typed)  # type: ignore[no-any-return]


def _type_of(field: _Field) -> Any:
    if not isinstance(field.kind, np.dtype):
        return Pointer(field.kind)
    item = from_dtype(field.kind)
    return types.Array(item, len(field.axes), "C") if field.axes else item


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        field = _fields(pointer.record)[0].get(name)
        return field and _type_of(field)


def _at(builder: Any, base: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())


_word = ir.IntType(64)


def _header(builder: Any, base: Any, slot: int) -> Any:
    word = builder.load(_at(builder, base, _word(8 * slot), _word))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


@lower_getattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, pointer: Pointer, base: Any, name: str) -> Any:
    fields, named = _fields(pointer.record)
    field = fields[name]
    kind = _type_of(field)
    if _is_number(field):
        place = _at(builder, base, _word(8 * field.slot), context.get_data_type(kind))
        return context.unpack_value(builder, kind, place)
    offset = _header(builder, base, field.slot)
    if not field.axes:
        return builder.gep(base, [offset])

    shape = [
        _header(builder, base, named.index(axis)) if isinstance(axis, str) else _word(axis)
        for axis in field.axes
    ]
    strides = [_word(field.kind.itemsize)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    data = _at(builder, base, offset, context.get_data_type(kind.dtype))
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(Pointer)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = _fields(signature.args[0].record)[0][name]
    kind = _type_of(field)
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    place = _at(builder, arguments[0], _word(8 * field.slot), context.get_data_type(kind))
    context.pack_value(builder, kind, value, place)
