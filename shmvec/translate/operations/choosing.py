"""Indices whose result has a computed shape: slices with computed bounds, masks, and lists."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shmvec.translate import arrays, ragged
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap.pools import Handle
from shmvec.translate.operations.indexing import bool_index, position
from shmvec.translate.operations.ragged import from_list, is_long_list
from shmvec.translate.operations.table import special
from shmvec.translate.places import Place
from shmvec.translate.ragged import Ragged, each_index, element, lengths_of, part_at, room_of
from shmvec.translate.values import (
    NONE,
    Array,
    Const,
    Items,
    Span,
    Value,
    number_kind,
    same,
    text_of,
)


def _parts(index: Value) -> list[Value]:
    return list(index.items) if isinstance(index, Items) and index.kind is not list else [index]


def _is_mask(value: Value) -> bool:
    return (
        isinstance(value, Array | Ragged)
        and room_of(value).dtype == bool
        and bool(lengths_of(value))
    )


def _is_computed(cx: Context, args: Sequence[Value]) -> bool:
    if len(args) < 2 or not isinstance(args[0], Array | Ragged):
        return False
    parts = _parts(args[1])
    if len(args) == 3 and isinstance(args[0], Array) and _is_mask(args[1]) and number_kind(args[2]):
        return getattr(args[1], "shape", None) != args[0].shape
    for part in parts:
        origins = cx.origins_of(part.bounds) if isinstance(part, Span) else None
        if origins and all(isinstance(each, Place) for each in origins):
            cx.pin(origins)
    return any(
        isinstance(each, Ragged | Span)
        or is_long_list(cx, each)
        or (_is_mask(each) and not cx.is_known(each))
        for each in (
            args[0],
            *parts,
            *(e for e in args[2:] if not _is_mask(e) or isinstance(e, Ragged)),
        )
    )


def section(cx: Context, part: Value, length: Value) -> tuple[Value, Value, int, int | None]:
    """What a slice takes of that many items: its start, count and step, and the usual count."""
    if isinstance(part, Span):
        start, stop, step = (
            e if same(e, NONE) else cx.call(operator.index, e) for e in part.bounds
        )
    else:
        start, stop, step = (Const(getattr(cx.static(part), n)) for n in ("start", "stop", "step"))
    stride = cx.static(step, "The step of a slice")
    stride = 1 if stride is None else operator.index(stride)
    if stride == 0:
        raise Raises("ValueError")
    if all(isinstance(each, Const) for each in (start, stop, length)):
        taken = arrays.ask(
            lambda: range(cx.known(length))[cx.known(start) : cx.known(stop) : stride]
        )
        return Const(max(taken.start, 0)), Const(len(taken)), stride, len(taken)
    whole, ends = text_of(length), []
    least, most = ("0", whole) if stride > 0 else ("-1", f"{whole} - 1")
    for bound, default in zip(
        (start, stop), (least, most)[:: 1 if stride > 0 else -1], strict=True
    ):
        clipped = same(bound, NONE) or f"shmvec_bound({text_of(bound)}, {whole}, {least}, {most})"
        ends.append(cx.scalar(int, default if clipped is True else str(clipped)))
    count = cx.scalar(int, f"shmvec_count({ends[0].text}, {ends[1].text}, {stride})")
    count.origins = cx.origins_of([start, stop, length])
    first, last = (Const(0) if same(each, NONE) else each for each in (start, stop))
    is_open = same(stop, NONE) and not (isinstance(first, Const) and first.value < 0)
    gap = None if is_open or stride < 0 else ragged.distance(cx, first, last)
    return ends[0], count, stride, len(range(0, gap, stride)) if gap and gap > 0 else None


def _view(cx: Context, array: Value, parts: list[Value]) -> Value:
    """For integers and slices. A single element is given as an array with no axes."""
    room, lengths, usual = room_of(array), lengths_of(array), ragged.usual_of(array)
    is_blank = [same(each, NONE) or same(each, Const(...)) for each in parts]
    spare = len(lengths) - is_blank.count(False)
    dots = [at for at, each in enumerate(parts) if same(each, Const(...))]
    if spare < 0 or len(dots) > 1:
        raise Raises("IndexError")
    gap = dots[0] if dots else len(parts)
    parts = [*parts[:gap], *[Const(slice(None))] * spare, *parts[gap + 1 :]]
    axes: list[tuple[int, int, Value, int | None]] = []  # the most, the stride, the length, a guess
    axis, text = 0, room.text
    for part in parts:
        if same(part, NONE):
            axes.append((1, 0, Const(1), 1))
            continue
        most, stride = room.shape[axis], room.strides[axis]
        if isinstance(part, Const) and part.value == slice(None):
            axes.append((most, stride, lengths[axis], usual[axis]))
        elif isinstance(part, Span) or cx.kind_of(part) is slice:
            start, count, step, guess = section(cx, part, lengths[axis])
            if isinstance(part, Const) and usual[axis] is not None:
                guess = len(range(usual[axis] or 0)[part.value])
            most = len(range(0, most, abs(step)))
            if guess is not None and guess < most and not isinstance(count, Const):
                cx.leave_if(f"{text_of(count)} > {guess}", "A slice is unusually long.", "rare")
                most = guess
            axes.append((most, stride * step, count, guess))
            text += f" + {text_of(start)} * {stride}"
        elif number_kind(part) in (bool, np.bool_):
            raise bool_index(part)
        else:
            text += f" + {position(cx, part, text_of(lengths[axis]))} * {stride}"
        axis += 1
    shape, strides, counts, guesses = zip(*axes, strict=True) if axes else ((),) * 4
    found = Array(room.dtype, shape, strides, f"({text})", room.roots)
    return ragged.shaped(found, counts, guesses)


def _pickers(cx: Context, array: Value, parts: list[Value]) -> list[Value]:
    """Arrays of integers, and integers, for the first axes."""
    found: list[Value] = []
    while parts and isinstance(parts[-1], Const) and parts[-1].value in (slice(None), ...):
        parts = parts[:-1]
    for part in parts:
        if not _is_mask(part):
            found.append(part)
            continue
        for own, whole in zip(lengths_of(part), lengths_of(array)[len(found) :], strict=False):
            cx.leave_if(f"{text_of(own)} != {text_of(whole)}", "Python raises IndexError.")
        found += cx.items(cx.call(np.nonzero, part))
    for each in found:
        is_numeric = isinstance(each, Array | Ragged) or number_kind(each)
        if (
            not is_numeric
            or arrays.dtype_of(room_of(each) if lengths_of(each) else each).kind not in "iu"
        ):
            raise Unsupported("This index is not translated.", "Put the arrays before any slice.")
    if len(found) > len(lengths_of(array)):
        raise Raises("IndexError")
    return found


def _each_picked(
    cx: Context,
    array: Value,
    pickers: list[Value],
    outer: Any,
    use: Callable[[str, list[str]], None],
) -> None:
    """Gives `use` each chosen element, and its index in the result."""
    lengths = lengths_of(array)
    fixed = [
        None if lengths_of(each) else position(cx, each, text_of(length))
        for each, length in zip(pickers, lengths, strict=False)
    ]
    with each_index(cx, outer) as index:
        places = []
        for each, length, known in zip(pickers, lengths, fixed, strict=False):
            if known is None:
                given = cx.scalar(
                    room_of(each).dtype.type, element(each, ragged.aligned(each, index))
                )
            places.append(known or position(cx, given, text_of(length)))
        with each_index(cx, lengths[len(pickers) :]) as rest:
            use(element(array, [*places, *rest]), [*index, *rest])


def _result(cx: Context, array: Value, pickers: list[Value]) -> tuple[Value, list[Value]]:
    """An array for what is picked, and the lengths of the axes that come from the pickers."""
    most, lengths, usual = ragged.broadcast(cx, [each for each in pickers if lengths_of(each)])
    room, used = room_of(array), len(pickers)
    made = ragged.allocate(
        cx,
        room.dtype,
        (*most, *room.shape[used:]),
        (*lengths, *lengths_of(array)[used:]),
        (*usual, *ragged.usual_of(array)[used:]),
    )
    return made, lengths


def _with_parts(cx: Context, index: Value, use: Callable[[list[Value]], Value | None]) -> Value:
    def plain(part: Value) -> Value:
        if isinstance(part, Handle) and is_long_list(cx, part):
            return from_list(cx, part, None, if_empty=np.int64)
        if isinstance(part, Const | Array | Ragged) or not arrays.is_sequence(cx, part):
            return arrays.number(cx, part)
        return cx.call(np.asarray, part, None if cx.items(part) else np.int64)

    return cx.resolve(_parts(index), lambda each: cx.resolve([*map(plain, each)], use))


@special(_is_computed, operator.getitem, np.ndarray.__getitem__)
def _getitem(cx: Context, array: Value, index: Value, /) -> Value:
    def get(parts: list[Value]) -> Value:
        if not any(map(lengths_of, parts)):
            found = _view(cx, array, parts)
            return found if any(same(e, Const(...)) for e in parts) else arrays.number(cx, found)
        pickers = _pickers(cx, array, parts)
        ragged.require_c_order(part_at(array, ["0"] * len(pickers)))
        made, outer = _result(cx, array, pickers)
        _each_picked(
            cx, array, pickers, outer, lambda e, at: cx.code.emit(f"{element(made, at)} = {e};")
        )
        return made

    return _with_parts(cx, index, get)


def will_write(cx: Context, target: Value) -> None:
    room = room_of(target)
    if min(room.strides, default=0) < 0:
        raise Unsupported("Writing into a reversed slice whose shape varies is not translated.")
    cx.touch(room.roots)
    if any(root.place for root in room.roots):
        lengths = list(map(text_of, lengths_of(target)))
        reach = "".join(f" + ({n} - 1) * {s}" for n, s in zip(lengths, room.strides, strict=True))
        with cx.code.braces(f"if ({' && '.join(lengths) or 1})"):
            cx.remember(room.text, f"(1{reach})")


def _source(cx: Context, target: Value, value: Value) -> Callable[[list[str]], str]:
    """Gives the elements of a copy of the value, broadcast to the target and converted."""
    dtype, lengths = room_of(target).dtype, lengths_of(target)
    if not lengths_of(value):
        text = cx.scalar(dtype.type, arrays.reader(cx, value, dtype)([])).text
        return lambda index: text
    own = lengths_of(value)
    if len(own) > len(lengths):
        raise Unsupported("An array is assigned to one with fewer axes.")
    for given, wanted in zip(own[::-1], lengths[::-1], strict=False):
        if getattr(given, "value", 0) != 1:
            differs = f"{text_of(given)} != {text_of(wanted)}"
            cx.leave_if(differs, "Two arrays differ in their shapes.", "rare")
    copy = ragged.dense(cx, value, dtype)
    return lambda index: element(copy, ragged.aligned(copy, index))


@special(_is_computed, np.ndarray.__setitem__, pure=False)
def _setitem(cx: Context, array: Value, index: Value, value: Value, /) -> Value:
    def put(parts: list[Value], value: Value) -> None:
        if any(map(lengths_of, parts)):
            pickers = _pickers(cx, array, parts)
            shape, outer = _result(cx, array, pickers)
            source = _source(cx, shape, value)
            will_write(cx, array)
            _each_picked(
                cx, array, pickers, outer, lambda e, at: cx.code.emit(f"{e} = {source(at)};")
            )
            return
        target = _view(cx, array, parts)
        source = _source(cx, target, value)
        will_write(cx, target)
        with each_index(cx, lengths_of(target)) as at:
            cx.code.emit(f"{element(target, at)} = {source(at)};")

    if not isinstance(value, Array | Ragged) and not number_kind(value):
        value = cx.call(np.array, value, room_of(array).dtype)
    return cx.split(value, lambda each: _with_parts(cx, index, lambda parts: put(parts, each)))


@special(lambda cx, args: isinstance(args[0], Ragged), operator.setitem, pure=False)
def _set_in_ragged(cx: Context, array: Value, index: Value, value: Value, /) -> Value:
    return cx.call(np.ndarray.__setitem__, array, index, value)
