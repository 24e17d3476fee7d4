"""Reading and writing parts of arrays."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from shmvec.translate import arrays
from shmvec.translate.arrays import ask, reader
from shmvec.translate.context import Context, Unknown
from shmvec.translate.errors import Kind, Unsupported
from shmvec.translate.merging import address, loops
from shmvec.translate.operations import shapes
from shmvec.translate.operations.table import operation
from shmvec.translate.values import (
    Array,
    Buffer,
    Const,
    Items,
    Span,
    Union,
    Value,
    model,
    number_kind,
    text_of,
)


def position(cx: Context, index: Value, length: object) -> str:
    """C for an index that has been counted from the front, and is in range."""
    given = text_of(cx.call(operator.index, index))
    at = cx.scalar(int, f"{given} < 0 ? {given} + {length} : {given}").text
    cx.leave_if(f"{at} < 0 || {at} >= {length}", "Python raises IndexError.")
    return at


def bool_index(index: Value) -> Unsupported:
    """A computed one mostly comes from a list with several types, and is never met."""
    kind: Kind = "unsupported" if isinstance(index, Const) else "rare"
    return Unsupported("A bool as an index of an array is not translated.", kind=kind)


def _parts(cx: Context, index: Value) -> list[Value]:
    parts = list(index.items) if isinstance(index, Items) and index.kind is not list else [index]
    if any(isinstance(each, Union) for each in parts):
        parts = [cx.call(operator.index, e) if isinstance(e, Union) else e for e in parts]
    return [
        arrays.number(cx, arrays.as_array(cx, e) if arrays.is_sequence(cx, e) else e) for e in parts
    ]


def _basic(cx: Context, array: Array, parts: list[Value]) -> tuple[Array, bool]:
    """The view for integers and slices, and whether Python would give its one element instead."""
    plain: list[Any] = []
    for part in parts:
        if isinstance(part, Span):
            plain.append(slice(*(cx.static(each, "The bound of a slice") for each in part.bounds)))
        elif number_kind(part) in (bool, np.bool_):
            raise bool_index(part)
        else:
            plain.append(part.value if isinstance(part, Const) else 0)
    is_element = not isinstance(ask(lambda: model(array)[tuple(plain)]), np.ndarray)
    whole = (*plain, ...) if is_element and ... not in plain else tuple(plain)
    found = arrays.view(cx, array, lambda each: each[whole])
    assert found
    axis, moves = 0, []
    for part, known in zip(parts, plain, strict=True):
        if not isinstance(part, Const | Span):
            moves.append(f"{position(cx, part, array.shape[axis])} * {array.strides[axis]}")
        named = sum(each is not None and each is not ... for each in plain)
        axis += len(array.shape) - named if known is ... else known is not None
    if moves:
        found = replace(found, text=f"({found.text} + {' + '.join(moves)})", contents=None)
    return found, is_element


def _known_places(cx: Context, array: Array, parts: list[Value]) -> Any:
    try:
        index = tuple(cx.known(each) for each in parts)
    except Unknown:
        return None
    return ask(lambda: shapes.offsets(array)[index])


def _chosen(cx: Context, array: Array, parts: list[Value]) -> Array:
    """The offsets of the elements that arrays of integers choose, along the first axes."""
    if any(
        isinstance(e, Span) or not (isinstance(e, Array) or number_kind(e)) for e in parts
    ) or any(arrays.dtype_of(each).kind not in "iu" for each in parts):
        cx.pin(cx.origins_of(parts))
        raise Unsupported("This index is not translated.", "Use np.where, or integers.")
    ask(lambda: model(array)[tuple(np.zeros(arrays.shape_of(each), int) for each in parts)])
    outer = np.broadcast_shapes(*map(arrays.shape_of, parts))
    rest = replace(array, shape=array.shape[len(parts) :], strides=array.strides[len(parts) :])
    made = cx.allocate(np.int64, outer + rest.shape)
    head, index = loops(made.shape)
    with cx.code.braces(head):
        terms = [address(replace(rest, text=""), index)[1:-1]]
        for axis, part in enumerate(parts):
            given = cx.scalar(
                arrays.dtype_of(part).type, reader(cx, part, fuse=False)(index[: len(outer)])
            )
            terms.append(f"{position(cx, given, array.shape[axis])} * {array.strides[axis]}")
        cx.code.emit(f"{address(made, index)} = {' + '.join(terms)};")
    return made


def _painted(cx: Context, palette: Array, colors: Value) -> Array | None:
    """The quick way for bytes that choose among 256 shades, or among 256 triples of them."""
    function = {(256,): "shmvec_look_up", (256, 3): "shmvec_look_up_triples"}.get(palette.shape)
    if not (function and isinstance(colors, Array)) or not all(
        each.dtype == np.uint8 and each.is_contiguous for each in (palette, colors)
    ):
        return None
    made = cx.allocate(np.uint8, colors.shape + palette.shape[1:])
    cx.survey.tables.headers.add("palette.h")
    statement = f"{function}({made.text}, {colors.text}, {colors.size}, {palette.text});"
    if all(root.settled for root in palette.roots | colors.roots):
        cx.code.on_demand(made.text, statement)
    else:
        cx.code.emit(statement)
    return made


@operation(np.ndarray.__getitem__)
def _getitem(cx: Context, array: Value, index: Value, /) -> Value:
    assert isinstance(array, Array)
    parts = _parts(cx, index)
    if not any(isinstance(each, Array) for each in parts):
        found, is_element = _basic(cx, array, parts)
        return arrays.number(cx, found) if is_element else found
    if (places := _known_places(cx, array, parts)) is not None:
        return shapes.gather(cx, array, places)
    if len(parts) == 1 and (painted := _painted(cx, array, parts[0])):
        return painted
    chosen = _chosen(cx, array, parts)
    at = reader(cx, chosen)
    return arrays.generate(cx, array.dtype, chosen.shape, lambda i: f"{array.text}[{at(i)}]")


@operation(np.ndarray.__setitem__, pure=False)
def _setitem(cx: Context, array: Value, index: Value, value: Value, /) -> None:
    assert isinstance(array, Array)
    parts = _parts(cx, index)
    if arrays.is_sequence(cx, value):
        value = cx.call(np.array, value, array.dtype)
    if not any(isinstance(each, Array) for each in parts):
        found, is_element = _basic(cx, array, parts)
        if is_element and arrays.shape_of(value):
            raise Unsupported("An array is assigned to one element.")
        arrays.store(cx, found, value)
        return
    if isinstance(value, Array):
        value = arrays.copy(cx, value)
    mask = parts[0]
    is_mask = len(parts) == 1 and isinstance(mask, Array) and mask.dtype == bool
    if is_mask and arrays.shape_of(mask) == array.shape and not arrays.shape_of(value):
        filler = cx.scalar(array.dtype.type, reader(cx, value, array.dtype)([]))
        arrays.store(cx, array, cx.call(np.where, mask, filler, array))
        return
    if (places := _known_places(cx, array, parts)) is not None:
        chosen = cx.survey.tables.constant(np.ascontiguousarray(places), Buffer())
    else:
        chosen = _chosen(cx, array, parts)
    assert isinstance(chosen, Array)
    ask(lambda: np.broadcast_to(arrays.sample(value), chosen.shape))
    element = reader(cx, value, array.dtype, fuse=False)
    arrays.will_write(cx, array)
    head, at = loops(chosen.shape)
    cx.code.emit(f"{head}{array.text}[{address(chosen, at)}] = {element(at)};")
