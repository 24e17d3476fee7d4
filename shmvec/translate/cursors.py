"""What a loop in C can go through, one position at a time."""

import collections.abc
import operator
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from shmvec.translate.errors import Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import DICTS, ITEM, KEY, Handle
from shmvec.translate.ragged import Ragged
from shmvec.translate.values import Array, Compound, Const, Live, Queue, Span, Value, text_of

if TYPE_CHECKING:
    from shmvec.translate.context import Context

MOST_UNROLLED = 16


@dataclass(eq=False)
class Cursor(Compound):
    """An iterator, or a view of a dict. Its parts are what it goes through, and any number."""

    mode: Literal["iter", "enumerate", "zip", "reversed", "keys", "values", "items"]

    @property
    def kind(self) -> type:
        is_view = self.mode in ("keys", "values", "items")
        return collections.abc.Collection if is_view else collections.abc.Iterator

    @property
    def family(self) -> Hashable:
        return self

    def unpacked(self, cx: "Context", count: int | None) -> list[Value]:
        sources = self.parts if self.mode == "zip" else self.parts[:1]
        most = min(len(cx.items(each, count)) for each in sources)
        return [item(cx, self, Const(at)) for at in range(most)]


def is_indexed(value: Value) -> bool:
    """Whether a loop in C suits it."""
    if isinstance(value, Cursor):
        return any(map(is_indexed, value.parts))
    if isinstance(value, Handle):
        return value.kind in (list, deque, set, *DICTS) and not value.pool.keys
    if isinstance(value, Const | Span):
        return (value.kind if isinstance(value, Span) else type(value.value)) is range
    return isinstance(value, Ragged | Queue) or bool(getattr(value, "shape", ()))


def wants_loop(cx: "Context", value: Value, most: int = MOST_UNROLLED) -> bool:
    """Whether it has an unknown number of items, or too many to take one by one."""
    if not is_indexed(value) or isinstance(value, Queue):
        return False
    if isinstance(value, Handle):
        length = value.pool.fixed_length
        return length is None or length > most or value.kind is set
    if isinstance(value, Cursor):
        return any(wants_loop(cx, each, most) for each in value.parts)
    if isinstance(value, Span):
        return cx.origins_of(value.bounds) is None
    if isinstance(value, Const | Array):
        return (len(value.value) if isinstance(value, Const) else value.shape[0]) > most
    return True


def positional(cx: "Context", source: Value) -> Value:
    """Something with the same items, which has each at a position."""
    if is_indexed(source) or cx.kind_of(source) in (list, tuple, deque):
        return source
    if isinstance(source, Cursor) and source.kind is collections.abc.Iterator:
        return source
    return cx.lift(tuple(cx.items(source)))


def length(cx: "Context", source: Value) -> Value:
    """As it is now."""
    if isinstance(source, Cursor):
        if source.mode == "reversed":
            return source.parts[1]
        sources = source.parts if source.mode == "zip" else source.parts[:1]
        lengths = [length(cx, each) for each in sources]
        return cx.call(min, *lengths) if len(lengths) > 1 else lengths[0]
    if isinstance(source, Live) and access.is_heavy(cx, source):
        cx.demand(source)
    return cx.call(len, source)


def item(cx: "Context", source: Value, at: Value) -> Value:
    if isinstance(source, Handle) and is_indexed(source):
        if source.kind is set:
            cx.survey.heap.note(source.pool, "iterated")
        return access.load(cx, source, ITEM if source.kind in (list, deque) else KEY, text_of(at))
    if isinstance(source, Span | Const) and is_indexed(source):
        start, _, step = bounds_of(source)
        return cx.call(operator.add, start, cx.call(operator.mul, at, step))
    if not isinstance(source, Cursor):
        return cx.call(operator.getitem, source, at)
    inner = source.parts[0]
    if source.mode == "iter":
        return item(cx, inner, at)
    if source.mode == "zip":
        return cx.lift(tuple(item(cx, each, at) for each in source.parts))
    if source.mode == "enumerate":
        return cx.lift((cx.call(operator.add, at, source.parts[1]), item(cx, inner, at)))
    if source.mode == "reversed":
        at = cx.call(operator.sub, cx.call(operator.sub, source.parts[1], 1), at)
        return item(cx, inner, at)
    slots = {"keys": [KEY], "values": [ITEM], "items": [KEY, ITEM]}[source.mode]
    if isinstance(inner, Handle) and is_indexed(inner):
        found = [access.load(cx, inner, slot, text_of(at)) for slot in slots]
    else:
        key = cx.items(inner)[cx.static(at)]
        found = [key if slot == KEY else cx.call(operator.getitem, inner, key) for slot in slots]
    return cx.lift(tuple(found)) if len(found) > 1 else found[0]


def is_over(cx: "Context", source: Value, at: str) -> str:
    """C for whether there is no item at that position. A list may have shrunk meanwhile."""
    if isinstance(source, Cursor) and source.mode == "reversed":
        first, now = text_of(source.parts[1]), text_of(length(cx, source.parts[0]))
        return f"{at} >= {first} || {first} - {at} > {now}"
    if isinstance(source, Cursor):
        sources = source.parts if source.mode == "zip" else source.parts[:1]
        return " || ".join(is_over(cx, each, at) for each in sources)
    return f"{at} >= {text_of(length(cx, source))}"


def watched(cx: "Context", source: Value) -> list[str]:
    """C for what must not change during the loop, or Python would raise."""
    if isinstance(source, Cursor):
        return [each for part in source.parts for each in watched(cx, part)]
    if isinstance(source, Handle) and source.kind is not list:
        return [access.head(cx, source, "tally")]
    return []


def bounds_of(source: Any) -> tuple[Value, Value, Value]:
    if isinstance(source, Span):
        return source.bounds
    return Const(source.value.start), Const(source.value.stop), Const(source.value.step)


def require_no_iterator(cx: "Context", value: Value) -> None:
    """One that has a name could be gone through twice, and would then be empty."""
    if getattr(value, "kind", None) in (collections.abc.Iterator, collections.abc.Collection):
        raise Unsupported(
            "An iterator, or a view of a dict, is kept in a variable.", "Make a list of it."
        )
