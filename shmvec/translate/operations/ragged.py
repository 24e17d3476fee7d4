"""NumPy's functions for arrays whose shape is computed. For any other, the shape is guessed."""

import dataclasses
import functools
import operator
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.translate import arrays, cursors, iteration, ragged, recipes
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import Handle
from shmvec.translate.operations.table import (
    ATTRIBUTES,
    Operation,
    fallback,
    operation,
    special,
)
from shmvec.translate.ragged import Ragged, each_index, element, lengths_of, part_at, room_of
from shmvec.translate.values import (
    NONE,
    Array,
    Const,
    Dtype,
    Scalar,
    Value,
    c_type,
    number_kind,
    text_of,
)

_LONGEST_LIST, _LONGEST_ARRAY = 4096, 1 << 15
_BINARY = "add sub mul truediv floordiv mod pow lshift rshift and or xor"
_IN_PLACE = {getattr(operator, f"__i{name}__") for name in _BINARY.split()}
_ELEMENTWISE = {
    *(getattr(operator, f"__{n}__") for n in f"{_BINARY} eq ne lt le gt ge neg pos invert".split()),
    *(abs, np.clip, np.ndarray.clip, np.where, np.round, np.around, np.nan_to_num),
}
_REDUCTIONS = "sum mean max min any all argmax argmin"


def _is_ragged(cx: Context, args: Sequence[Value]) -> bool:
    return bool(args) and isinstance(args[0], Ragged)


def is_long_list(cx: Context, value: Value) -> bool:
    if not isinstance(value, Handle) or value.kind not in (list, deque):
        return False
    return cursors.wants_loop(cx, value)


def from_list(cx: Context, source: Handle, dtype: Dtype | None, if_empty: Any = float) -> Value:
    """`np.array`. The items are gone through twice, at first only to learn their types."""
    rows: list[Array] = []

    def row_of(item: Value, use: Any) -> None:
        cx.split(cx.call(np.asarray, item, dtype), lambda each: use(arrays.as_array(cx, each)))

    def filled() -> Value:
        with cx.code.into(type(cx.code.block)()):
            row_of(cursors.item(cx, source, Scalar(int, "0")), rows.append)
        if len({each.shape for each in rows}) > 1:
            raise Unsupported("The rows of an array differ in their shapes.")
        widest, fixed = np.result_type(*(each.dtype for each in rows)), source.pool.fixed_length
        most = source.pool.sort[1] or fixed or _LONGEST_LIST
        count = access.length(cx, source)
        cx.leave_if(f"{count.text} {'!=' if fixed else '>'} {most}", "A list is very long.", "rare")
        lengths = (Const(fixed) if fixed else count, *map(Const, rows[0].shape))
        usual = (source.pool.sort[1] or fixed, *rows[0].shape)
        made = ragged.allocate(cx, widest, (most, *rows[0].shape), lengths, usual)
        is_wide = cx.scalar(bool, "false").text

        def put(at: str, row: Array) -> None:
            arrays.put(cx, part_at(made, [at]), row)
            cx.code.emit(f"{is_wide} |= {int(row.dtype == widest)};")

        def each(pair: Value) -> None:
            at, item = cx.items(pair)
            row_of(item, functools.partial(put, text_of(at)))

        iteration.for_each(cx, cursors.Cursor((source, Const(0)), "enumerate"), each, None)
        cx.leave_if(f"!{is_wide}", "A list lacks the type that it usually has.", "rare")
        return made

    def empty() -> Value:
        if rows and not rows[0].shape and {each.dtype for each in rows} == {np.dtype(wanted)}:
            most = source.pool.sort[1] or _LONGEST_LIST  # so that both have one form
            lengths = [cx.scalar(int, "0")]
            return ragged.allocate(cx, np.dtype(wanted), [most], lengths, [source.pool.sort[1]])
        return cx.allocate(wanted, (0,))

    wanted = dtype or if_empty
    if source.pool.fixed_length:
        return filled()
    return cx.branch(cx.truth(source), filled, empty)


@special(lambda cx, args: bool(args) and is_long_list(cx, args[0]), np.array, np.asarray)
def _array_of_list(cx: Context, source: Handle, dtype: Value = NONE) -> Value:
    return from_list(cx, source, arrays.static_dtype(cx, dtype))


@special(_is_ragged, np.array, np.ndarray.astype, np.ndarray.copy, np.copy)
def _copy(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    ragged.require_c_order(a)
    return ragged.dense(cx, a, arrays.static_dtype(cx, dtype))


@special(_is_ragged, np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    wanted = arrays.static_dtype(cx, dtype)
    return a if wanted is None or wanted == room_of(a).dtype else _copy(cx, a, dtype)


special(_is_ragged, len)(lambda cx, a, /: lengths_of(a)[0])
special(_is_ragged, np.ndarray.flatten)(lambda cx, a, /: ragged.flat(cx, a))
special(_is_ragged, np.ndarray.tolist)(
    lambda cx, a, /: cx.call(recipes.rows_of if len(lengths_of(a)) > 1 else recipes.numbers_of, a)
)


@special(_is_ragged, np.ndarray.item)
def _item(cx: Context, a: Ragged, /) -> Value:
    return cx.call(np.ndarray.item, a.settled(cx, [1] * len(lengths_of(a))))


@special(_is_ragged, np.ravel, np.ndarray.ravel, np.reshape, np.ndarray.reshape)
def _reshape(cx: Context, a: Value, /, *shape: Value) -> Any:
    if [cx.static(each) for each in shape] not in ([], [-1], [(-1,)]):
        return NotImplemented
    lengths, room = lengths_of(a), room_of(a)
    if all(getattr(each, "value", 0) == 1 for each in lengths[:-1]) and room.strides[-1] == 1:
        row = part_at(a, ["0"] * (len(lengths) - 1))
        return ragged.shaped(row, lengths[-1:], ragged.usual_of(a)[-1:])
    made = ragged.flat(cx, a)
    cx.freeze([*room.roots, *room_of(made).roots])  # NumPy may have given a view
    return made


_ABOUT: dict[str, Any] = {
    "shape": lambda cx, a: cx.lift(lengths_of(a)),
    "size": lambda cx, a: ragged.size_of(cx, lengths_of(a)),
    "ndim": lambda cx, a: Const(len(lengths_of(a))),
    "dtype": lambda cx, a: Const(room_of(a).dtype),
}
for _name, _read in _ABOUT.items():
    ATTRIBUTES[Ragged, _name] = _read
    if _name != "dtype":
        special(_is_ragged, getattr(np, _name))(_read)


@special(_is_ragged, np.ndarray.fill, pure=False)
def _fill(cx: Context, a: Value, value: Value, /) -> None:
    cx.call(operator.setitem, a, ..., value)


def _elementwise(cx: Context, function: Any, args: Sequence[Value], kwargs: Any) -> Value:
    """Applies the function to arrays of one element, so that it is exactly the usual one."""
    operands = [e if isinstance(e, Ragged | Const) else arrays.operand(cx, e) for e in args]
    shaped: list[Value] = [each for each in operands if isinstance(each, Ragged | Array)]
    if function in (operator.pow, operator.ipow, np.power) and operands[1] in shaped:
        raise Unsupported("An array of exponents whose shape varies is not translated.")
    for at, each in enumerate(operands):
        if each in shaped:
            ragged.require_c_order(each)
        if function in _IN_PLACE and at and each in shaped:
            operands[at] = shaped[at] = ragged.dense(cx, each)
    most, lengths, usual = ragged.broadcast(cx, shaped)
    if function in _IN_PLACE and ragged.aligned(operands[0], ["i"] * len(most)) != [
        "0" if getattr(each, "value", 0) == 1 else "i" for each in lengths
    ]:
        raise Raises("ValueError")
    start = cx.code.reserve()
    with each_index(cx, lengths) as index:
        given = [part_at(e, ragged.aligned(e, index), True) if e in shaped else e for e in operands]
        result = room_of(cx.call(function, *given, **kwargs))
        if function in _IN_PLACE:
            return operands[0]
        with cx.code.into(start):
            made = ragged.allocate(cx, result.dtype, most, lengths, usual)
        cx.code.emit(f"{element(made, index)} = {result.text}[0];")
    return made


def _by_rows(cx: Context, function: Any, a: Value, axis: int, kwargs: Any) -> Value:
    """A reduction along an axis of fixed length, where only the number of rows varies."""
    ragged.require_c_order(a)
    start, count = cx.code.reserve(), lengths_of(a)[0]
    with each_index(cx, [count]) as index:
        row = room_of(cx.call(function, part_at(a, index, True), axis=axis, **kwargs))
        with cx.code.into(start):
            rest = row.shape[1:]
            most, usual = (room_of(a).shape[0], *rest), (ragged.usual_of(a)[0], *rest)
            made = ragged.allocate(cx, row.dtype, most, (count, *map(Const, rest)), usual)
        arrays.put(cx, part_at(made, index, True), row)
    return made


def _reduce(name: str, cx: Context, a: Value, axis: Value = NONE, **kwargs: Value) -> Any:
    along, lengths, dtype = cx.static(axis, "An axis"), lengths_of(a), room_of(a).dtype
    function = np.linalg.norm if name == "norm" else getattr(np, name)
    if along is not None and (len(lengths) > 1 or along not in (0, -1)):
        is_plain = type(along) is int and along % len(lengths) and 0 < abs(along) < len(lengths)
        if is_plain and all(isinstance(each, Const) for each in lengths[1:]):
            return _by_rows(cx, function, a, along, kwargs)
        return NotImplemented
    if kwargs or name == "norm":
        return NotImplemented
    answer = type(function(np.ones(1, dtype)))
    wide = np.dtype(answer if name in ("sum", "mean") else dtype)
    terms = ragged.flat(cx, a if wide == dtype else ragged.dense(cx, a, wide))
    count, first, own = text_of(lengths_of(terms)[0]), room_of(terms).text, c_type(wide)

    def fold(start: str, combine: str, result: str = "r") -> Value:
        loop = f"for (int64_t k = 0; k < {count}; k++) {{ const {own} x = {first}[k]; {combine}; }}"
        return cx.scalar(answer, f"({{ {own} r = {start}; int64_t best = 0; {loop} {result}; }})")

    if name in ("any", "all"):
        return fold(
            "0", "r = r || x" if name == "any" else "r = r || !x", "!" * (name == "all") + "r"
        )
    if name != "sum":
        cx.leave_if(f"{count} == 0", "Python raises, or warns of, an empty array.")
    if name in ("sum", "mean") and wide.kind == "f":
        if len(lengths) > 1 or wide != dtype or room_of(a).strides[0] < 0:
            # NumPy adds in another order, which makes no difference to small whole numbers.
            is_odd = fold("0", f"best |= x != rint(x) || !(fabs(x) * {count} < 0x1p24)", "best")
            cx.leave_if(text_of(is_odd), "A sum depends on the order of its terms.", "rare")
        total = f"(0 + shmvec_sum_{own}({first}, {count}, 1))"
        return cx.scalar(answer, f"{total} / {count}" if name == "mean" else total)
    if name == "sum":
        return fold("0", "r += x")
    better = f"x {'>' if 'max' in name else '<'} r"
    if dtype.kind == "f":  # NumPy has its own ways with NaN, and with 0 against -0
        better = f"SHMVEC_IF(x == x, (shmvec_untied_{own}(r, x), {better}))"
    return fold(f"{first}[0]", f"if ({better}) r = x, best = k", "best" if "arg" in name else "r")


for _name in _REDUCTIONS.split():
    _functions = [getattr(np, _name), getattr(np.ndarray, _name)]
    _functions += [getattr(np, f"a{_name}")] if _name in ("max", "min") else []
    special(_is_ragged, *_functions)(functools.partial(_reduce, _name))
special(_is_ragged, np.linalg.norm)(
    lambda cx, a, *, axis=NONE, **kwargs: _reduce("norm", cx, a, axis, **kwargs)
)


def _has_ragged_item(cx: Context, args: Sequence[Value]) -> bool:
    items = getattr(cx.contents(args[0]), "items", ())
    return any(isinstance(each, Ragged) or is_long_list(cx, each) for each in items)


def _joined(
    stacks: bool, cx: Context, seq: Value, /, axis: Value | None = None, **named: Value
) -> Value:
    """Along the first axis, or a new first one."""

    def join(items: list[Value]) -> Value:
        is_plain = not named and (axis is None or cx.static(axis) == 0)
        is_plain &= len({len(lengths_of(each)) for each in items}) == 1 and bool(
            lengths_of(items[0])
        )
        if not is_plain or not any(isinstance(each, Ragged) for each in items):
            plain = [each.settled(cx) if isinstance(each, Ragged) else each for each in items]
            return cx.call(np.stack if stacks else np.concatenate, plain, axis or 0, **named)
        for each in items:
            ragged.require_c_order(each)
        if stacks:
            items = [cx.call(operator.getitem, each, None) for each in items]
        lengths, guesses = [lengths_of(e) for e in items], [ragged.usual_of(e)[0] for e in items]
        for own in lengths[1:]:
            for a, b in zip(own[1:], lengths[0][1:], strict=True):
                cx.leave_if(f"{text_of(a)} != {text_of(b)}", "Python raises ValueError.")
        total = cx.call(sum, [own[0] for own in lengths])
        made = ragged.allocate(
            cx,
            np.result_type(*(room_of(each).dtype for each in items)),
            (sum(room_of(each).shape[0] for each in items), *room_of(items[0]).shape[1:]),
            (total, *lengths[0][1:]),
            (
                None if None in guesses else sum(filter(None, guesses)),
                *ragged.usual_of(items[0])[1:],
            ),
        )
        start = cx.scalar(int, "0").text
        for item, own in zip(items, lengths, strict=True):
            with each_index(cx, own) as index:
                target = element(made, [f"({start} + {index[0]})", *index[1:]])
                cx.code.emit(f"{target} = {element(item, index)};")
            cx.code.emit(f"{start} += {text_of(own[0])};")
        return made

    return cx.resolve([cx.call(np.asarray, each) for each in cx.items(seq)], join)


special(_has_ragged_item, np.concatenate)(functools.partial(_joined, False))
special(_has_ragged_item, np.stack)(functools.partial(_joined, True))
special(_has_ragged_item, np.array, np.asarray)(
    lambda cx, a, dtype=NONE: cx.call(np.asarray, _joined(True, cx, a), dtype)
)
special(_has_ragged_item, np.column_stack)(
    lambda cx, columns, /: cx.call(np.array, cx.call(np.transpose, _joined(True, cx, columns)))
)


@special(_is_ragged, np.transpose)
def _transpose(cx: Context, a: Value, /) -> Value:
    room = room_of(a)
    turned = dataclasses.replace(room, shape=room.shape[::-1], strides=room.strides[::-1])
    return ragged.shaped(turned, lengths_of(a)[::-1], ragged.usual_of(a)[::-1])


ATTRIBUTES[Ragged, "T"] = _transpose


@special(_is_ragged, np.cumsum, np.ndarray.cumsum)
def _cumsum(cx: Context, a: Value, /) -> Value:
    made = ragged.flat(cx, ragged.dense(cx, a, np.cumsum(np.ones(1, room_of(a).dtype)).dtype))
    count, terms = text_of(lengths_of(made)[0]), room_of(made).text
    cx.code.emit(f"for (int64_t k = 1; k < {count}; k++) {terms}[k] += {terms}[k - 1];")
    return made


def _is_computed(cx: Context, args: Sequence[Value]) -> bool:
    """Whether it is a length that no constant follows from."""
    length = args[0]
    return isinstance(length, Scalar) and not (length.origins or length.text in cx.survey.guesses)


def blank(cx: Context, length: Value, dtype: Any) -> Value:
    count = cx.call(operator.index, length)
    cx.leave_if(f"{text_of(count)} < 0", "A length is negative.", "rare")
    cx.leave_if(f"{text_of(count)} > {_LONGEST_ARRAY}", "An array is very long.", "rare")
    return ragged.allocate(cx, np.dtype(dtype), [_LONGEST_ARRAY], [count], [None])


@special(_is_computed, np.arange)
def _arange(cx: Context, stop: Value, /) -> Value:
    made = blank(cx, stop, np.result_type(np.int64, arrays.dtype_of(stop)))
    with each_index(cx, lengths_of(made)) as index:
        cx.code.emit(f"{element(made, index)} = {index[0]};")
    return made


@special(_is_computed, np.full)
def _full(cx: Context, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    made = blank(cx, shape, arrays.static_dtype(cx, dtype) or arrays.dtype_of(fill_value))
    _fill(cx, made, fill_value)
    return made


for _function, _number in {np.zeros: 0.0, np.ones: 1.0}.items():
    special(_is_computed, _function)(
        functools.partial(
            lambda n, cx, shape, dtype=NONE: _full(cx, shape, Const(n), dtype), _number
        )
    )


@operation(np.nonzero, np.ndarray.nonzero)
def nonzero(cx: Context, a: Value) -> Value:
    found = _argwhere(cx, a)
    columns = range(room_of(found).shape[1])
    return cx.lift(tuple(cx.call(operator.getitem, found, (slice(None), n)) for n in columns))


@operation(np.argwhere)
def _argwhere(cx: Context, a: Value) -> Value:
    a = a if isinstance(a, Ragged) else arrays.as_array(cx, a)
    if not (rank := len(lengths_of(a))):
        raise Unsupported("`nonzero` is not translated for a number.")
    count, made = cx.scalar(int, "0"), cx.allocate(np.int64, (room_of(a).size, rank))
    with each_index(cx, lengths_of(a)) as index, cx.code.braces(f"if ({element(a, index)} != 0)"):
        cx.code.emit(
            *(f"{element(made, [count.text, str(n)])} = {i};" for n, i in enumerate(index))
        )
        cx.code.emit(f"{count.text}++;")
    return ragged.shaped(made, (cx.scalar(int, count.text), Const(rank)), (None, rank))


special(_is_ragged, np.nonzero, np.ndarray.nonzero)(nonzero)
special(_is_ragged, np.argwhere)(_argwhere)
special(lambda cx, args: len(args) == 1, np.where)(lambda cx, a, /: cx.call(np.nonzero, a))
special(lambda cx, args: True, np.flatnonzero)(
    lambda cx, a: cx.call(operator.getitem, cx.call(np.nonzero, cx.call(np.ravel, a)), 0)
)


def _is_numpys(function: Any) -> bool:
    owner = getattr(function, "__objclass__", function)
    module = getattr(owner, "__module__", None) or ""
    return isinstance(function, np.ufunc) or module.startswith("numpy")


@fallback
def _any_other(cx: Context, called: Operation, args: Sequence[Value], kwargs: Any) -> Any:
    function, values = called.function, [*args, *kwargs.values()]
    has_array = any(isinstance(each, Ragged | Array) for each in values)
    is_operator = function in _ELEMENTWISE or function in _IN_PLACE or function is operator.matmul
    is_numeric = _is_numpys(function) or (
        has_array and (is_operator or function in (bool, int, float))
    )
    is_numeric &= called.pure or function in _IN_PLACE
    if not is_numeric or function in (np.stack, np.vstack, np.hstack, np.concatenate):
        return NotImplemented

    def again(given: list[Value]) -> Value:
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        return cx.call(function, *given[: len(args)], **named)

    is_list_operator = function in _IN_PLACE and isinstance(args[0], Handle)
    listed = [e for e in values if is_long_list(cx, e) or _has_ragged_item(cx, [e])]
    if listed and not is_list_operator and function is not np.ndarray.__getitem__:
        return again([cx.call(np.asarray, each) if each in listed else each for each in values])
    if not any(isinstance(each, Ragged) for each in values) or is_list_operator:
        return NotImplemented
    if function in _IN_PLACE and number_kind(args[0]):
        return cx.call(getattr(operator, f"__{function.__name__[1:]}__"), *args)
    is_elementwise = isinstance(function, np.ufunc) or is_operator
    is_elementwise &= function not in (np.matmul, operator.matmul)
    if is_elementwise and all(isinstance(each, Const) for each in kwargs.values()):
        return _elementwise(cx, function, args, kwargs)
    shapes = [each.shape for each in values if isinstance(each, Array)]
    is_pairing = function in (np.array_equal, np.dot) and shapes
    shape = shapes[0] if is_pairing else None
    return again([e.settled(cx, shape) if isinstance(e, Ragged) else e for e in values])
