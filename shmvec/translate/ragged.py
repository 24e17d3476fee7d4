"""Arrays whose shape is computed: slices with computed bounds, what masks choose, and their kin."""

import contextlib
import functools
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate.errors import Unsupported
from shmvec.translate.values import (
    Array,
    Compound,
    Const,
    Dtype,
    Scalar,
    Value,
    number_kind,
    text_of,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_MOST_SHAPES = 9
_MOST_BYTES = 1 << 20
Guess = tuple[int | None, ...]


@dataclass(eq=False)
class Ragged(Compound):
    """Its parts are an array of the largest shape that it can have, and its length on each axis.

    Only the elements within those lengths exist.
    """

    usual: Guess
    """The lengths that it is expected to have, where there is a reason to expect one."""

    can_be_copied = False

    @property
    def kind(self) -> type:
        return np.ndarray

    @property
    def family(self) -> Hashable:
        room = room_of(self)
        return Ragged, room.dtype, room.shape, room.strides

    def settled(self, cx: "Context", shape: Sequence[int] | None = None) -> Value:
        """With a fixed shape. For any other, the call leaves for Python."""
        room, lengths = room_of(self), lengths_of(self)
        if shape is not None and len(shape) == len(lengths):
            guesses = [[min(n, most)] for n, most in zip(shape, room.shape, strict=True)]
        else:
            guesses = [
                list(range(most + 1)) if guess is None else [guess]
                for guess, most in zip(self.usual, room.shape, strict=True)
            ]
        if math.prod(map(len, guesses)) > 1:
            cx.pin(cx.origins_of(lengths))
        if math.prod(map(len, guesses)) > _MOST_SHAPES:
            raise Unsupported("The shape of an array varies, and is needed here.")

        def other() -> None:
            raise Unsupported("An array has not its usual shape.", kind="rare")

        arms = [
            (
                " && ".join(f"{text_of(a)} == {b}" for a, b in zip(lengths, each, strict=True)),
                functools.partial(replace, room, shape=each),
            )
            for each in itertools.product(*guesses)
        ]
        return cx.switch([*arms, ("", other)])

    def unpacked(self, cx: "Context", count: int | None) -> list[Value]:
        room, lengths = room_of(self), lengths_of(self)
        count = self.usual[0] if count is None else count
        if count is None:
            raise Unsupported("The length of an array varies, and is needed here.")
        cx.leave_if(
            f"{text_of(lengths[0])} != {count}", "An array has not its usual shape.", "rare"
        )
        return [
            cx.call(np.ndarray.__getitem__, self, at) for at in range(min(count, room.shape[0]))
        ]


def room_of(value: Value) -> Array:
    room = value.parts[0] if isinstance(value, Ragged) else value
    assert isinstance(room, Array)
    return room


def lengths_of(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Ragged):
        return value.parts[1:]
    return tuple(map(Const, value.shape)) if isinstance(value, Array) else ()


def usual_of(value: Value) -> Guess:
    return value.usual if isinstance(value, Ragged) else getattr(value, "shape", ())


def shaped(room: Array, lengths: Sequence[Value], usual: Sequence[int | None]) -> Value:
    """An ordinary array, if all of the lengths are known."""
    known = [each.value if isinstance(each, Const) else None for each in lengths]
    shape = tuple(most if n is None else n for n, most in zip(known, room.shape, strict=True))
    room = replace(room, shape=shape, contents=None, origins=None, formula=None)
    if None not in known:
        return room
    guesses = (u if n is None else n for n, u in zip(known, usual, strict=True))
    fitting = (
        u if u is None or u <= most else None for u, most in zip(guesses, shape, strict=True)
    )
    return Ragged((room, *lengths), tuple(fitting))


def allocate(
    cx: "Context", dtype: Dtype, most: Sequence[int], lengths: Sequence[Value], usual: Any
) -> Value:
    most = list(most)
    for axis, length in enumerate(lengths):
        excess = math.prod(most) * np.dtype(dtype).itemsize / _MOST_BYTES
        if excess > 1 and not isinstance(length, Const):
            most[axis] = max(int(most[axis] / excess), usual[axis] or 1)
            cx.leave_if(f"{text_of(length)} > {most[axis]}", "An array is very long.", "rare")
    return shaped(cx.allocate(dtype, most), lengths, usual)


@contextlib.contextmanager
def each_index(cx: "Context", lengths: Sequence[Value]) -> Iterator[list[str]]:
    """A loop whose body must neither assign to a variable of Python's nor branch."""
    index = [cx.code.variable(int) for _ in lengths]
    heads = (
        f"for ({i} = 0; {i} < {text_of(n)}; {i}++)" for i, n in zip(index, lengths, strict=True)
    )
    with cx.code.braces(" ".join(heads)):
        yield index


def part_at(value: Value, index: Sequence[str], keep: bool = False) -> Array:
    """What lies at an index along the first axes. With `keep`, those stay, with a length of 1."""
    room, count = room_of(value), len(index)
    pairs = zip(index, room.strides, strict=False)
    offset = "".join(f" + {at} * {stride}" for at, stride in pairs if at != "0")
    shape = (1,) * count * keep + room.shape[count:]
    strides = room.strides if keep else room.strides[count:]
    return Array(room.dtype, shape, strides, f"({room.text}{offset})", room.roots)


def element(value: Value, index: Sequence[str]) -> str:
    return f"{part_at(value, index).text}[0]"


def aligned(value: Value, index: Sequence[str]) -> list[str]:
    """The index into an operand that has been broadcast."""
    lengths = lengths_of(value)
    own = index[len(index) - len(lengths) :]
    return ["0" if getattr(n, "value", 0) == 1 else at for at, n in zip(own, lengths, strict=True)]


def broadcast(cx: "Context", values: Sequence[Value]) -> tuple[list[int], list[Value], list[Any]]:
    """The largest shape, the lengths and the guesses. A computed length of 1 is left to Python."""
    rank = max(len(lengths_of(each)) for each in values)
    most, lengths, usual = [1] * rank, list[Value]([Const(1)] * rank), list[Any]([1] * rank)
    for value in (each for each in values if not number_kind(each)):
        own = zip(room_of(value).shape, lengths_of(value), usual_of(value), strict=True)
        for axis, (room, length, guess) in enumerate(own, rank - len(lengths_of(value))):
            if getattr(length, "value", 0) == 1:
                continue
            is_first = getattr(lengths[axis], "value", 0) == 1
            if not is_first and text_of(length) != text_of(lengths[axis]):
                differs = f"{text_of(length)} != {text_of(lengths[axis])}"
                cx.leave_if(differs, "Two arrays differ in their shapes.", "rare")
            if is_first or isinstance(length, Const):
                most[axis], lengths[axis], usual[axis] = room, length, guess
    return most, lengths, usual


def dense(cx: "Context", value: Value, dtype: Dtype | None = None) -> Value:
    """A copy in C's order."""
    room, lengths = room_of(value), lengths_of(value)
    made = allocate(cx, dtype or room.dtype, room.shape, lengths, usual_of(value))
    with each_index(cx, lengths) as index:
        converted = cx.call(np.ndarray.astype, part_at(value, index, True), room_of(made).dtype)
        cx.code.emit(f"{element(made, index)} = {room_of(converted).text}[0];")
    return made


def size_of(cx: "Context", lengths: Sequence[Value]) -> Value:
    if all(isinstance(each, Const) for each in lengths):
        return Const(math.prod(each.value for each in lengths))  # type: ignore[attr-defined]
    return cx.scalar(int, " * ".join(map(text_of, lengths)))


def flat(cx: "Context", value: Value) -> Value:
    """A copy with one axis."""
    room, lengths, usual = room_of(value), lengths_of(value), usual_of(value)
    guess = None if None in usual else math.prod(each or 0 for each in usual)
    made = allocate(cx, room.dtype, [room.size], [size_of(cx, lengths)], [guess])
    count = cx.scalar(int, "0").text
    with each_index(cx, lengths) as index:
        cx.code.emit(f"{room_of(made).text}[{count}++] = {element(value, index)};")
    return made


def require_c_order(value: Value) -> None:
    """What NumPy computes from any other has that order too, which changes its sums."""
    room = room_of(value)
    strides = [abs(s) for s, n in zip(room.strides, room.shape, strict=True) if n > 1]
    if room.dtype.kind == "f" and strides != sorted(strides, reverse=True):
        raise Unsupported("An array whose shape varies is not translated for this layout.")


# A slice from `i` to `i + 3` is expected to have three elements.


def terms_of(cx: "Context", value: Value) -> dict[Any, int]:
    """An integer as a sum of multiples of others, and under the key None of a constant."""
    if isinstance(value, Const):
        return {None: int(value.value)}
    assert isinstance(value, Scalar)
    return cx.sums.get(value.text) or {(value.text, value.origins): 1}


def combined(cx: "Context", one: Value, other: Value, sign: int) -> dict[Any, int]:
    terms = dict(terms_of(cx, one))
    for key, times in terms_of(cx, other).items():
        terms[key] = terms.get(key, 0) + sign * times
    return {None: 0} | {key: times for key, times in terms.items() if times}


def distance(cx: "Context", start: Value, stop: Value) -> int | None:
    terms = combined(cx, stop, start, -1)
    rest = [key[1] for key in terms if key]
    if rest and None not in rest:
        cx.pin(frozenset().union(*rest))
    return None if rest else terms[None]
