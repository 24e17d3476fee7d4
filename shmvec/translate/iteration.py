"""Goes through a range, array or list: with a loop in C where it can, and else item by item."""

import operator
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from shmvec.translate import cursors, queues
from shmvec.translate.code import Block
from shmvec.translate.errors import PathEnded, Raises
from shmvec.translate.flow import Join
from shmvec.translate.heap.pools import Handle
from shmvec.translate.values import (
    Array,
    Compound,
    Const,
    Live,
    Queue,
    Ref,
    Scalar,
    Span,
    Value,
    literal,
    text_of,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_POSITIONAL = (list, deque, np.ndarray, Iterator, Collection)
_MOST_ROUNDS = 10**9
_MOST_COPIES = 64  # of a body, just so that a list can stay off the heap


def for_each(cx: "Context", source: Value, body: Callable[[Value], None], site: Hashable) -> None:
    """`site` names the loop, so that it can be unrolled if the body needs to know the item."""
    if isinstance(source, Queue):
        length = cx.survey.use(source.place).length
        queues.length(cx, source)
        _count(cx, "0", length, 1, None, lambda at: body(queues.item(cx, source, at.text)))
        return
    is_open = isinstance(source, Handle) and cursors.is_indexed(source)
    is_open |= isinstance(source, Compound) and cursors.wants_loop(cx, source)
    if is_open and site not in cx.survey.unrolled:
        _follow(cx, source, body, site)
        return
    bounds: tuple[Value, ...] = ()
    if isinstance(source, Const) and type(source.value) is range:
        bounds = tuple(Const(getattr(source.value, name)) for name in ("start", "stop", "step"))
    elif isinstance(source, Span) and source.kind is range:
        bounds = source.bounds
    elif isinstance(source, Array) and source.shape:
        bounds = Const(0), Const(source.shape[0]), Const(1)
    if not bounds or site in cx.survey.unrolled:
        one_by_one(cx, source, body)
        return
    step = operator.index(cx.static(bounds[2], "The step of a range"))
    if step == 0:
        raise Raises("ValueError")
    origins = cx.origins_of(bounds)

    def round_(at: Scalar) -> None:
        body(cx.call(operator.getitem, source, at) if isinstance(source, Array) else at)

    start, stop = text_of(bounds[0]), text_of(bounds[1])
    if not all(isinstance(each, Const) for each in bounds):
        far = f"fabs((double){stop} - (double){start}) > {_MOST_ROUNDS}"
        cx.leave_if(far, "A loop goes on for very long.", "rare")
    _count(cx, start, stop, step, None if origins is None else origins | {site}, round_)


def one_by_one(cx: "Context", source: Value, body: Callable[[Value], None]) -> None:
    """Each item is read when its turn comes, since the body may have changed it."""
    with cx.code.into(Block()):
        store, count = dict(cx.store), len(cx.items(source))
    cx.store = store
    if isinstance(source, Compound | Array | Ref | Live) and cx.kind_of(source) in _POSITIONAL:
        for at in range(count + 1):
            _require_length(cx, source, count)
            if at < count:
                body(cursors.item(cx, source, Const(at)))
        return
    for item in cx.items(source):
        body(item)
        if isinstance(source, Ref | Handle):
            _require_length(cx, source, count)


def _require_length(cx: "Context", source: Value, count: int) -> None:
    length = cursors.length(cx, source)
    if not isinstance(length, Const) or length.value != count:
        cx.demand(source)
        cx.leave_if(
            f"{text_of(cx.call(int, length))} != {count}", "A list has another length.", "rare"
        )


def _follow(cx: "Context", source: Value, body: Callable[[Value], None], site: Hashable) -> None:
    """The source is asked afresh in each round, since the body may change it."""
    is_fixed = isinstance(cursors.length(cx, source), Const)
    marks = [f"{each} != {cx.scalar(int, each).text}" for each in cursors.watched(cx, source)]
    counter, origins = cx.scalar(int, "0").text, frozenset({site}) if is_fixed else None

    def round_(done: Join) -> None:
        def finish() -> None:
            cx.arrive(done)
            raise PathEnded

        for each in marks:
            cx.leave_if(each, "Python raises RuntimeError.")
        cx.branch(Scalar(bool, cursors.is_over(cx, source, counter)), finish, lambda: None)
        body(cursors.item(cx, source, Scalar(int, cx.scalar(int, f"{counter}++").text, origins)))

    cx.loop(round_, None if cursors.wants_loop(cx, source, _MOST_COPIES) else origins)


def _count(
    cx: "Context",
    start: str,
    stop: str,
    step: int,
    origins: frozenset[Hashable] | None,
    body: Callable[[Scalar], None],
) -> None:
    counter = cx.scalar(int, start).text

    def round_(done: Join) -> None:
        def finish() -> None:
            cx.arrive(done)
            raise PathEnded

        cx.branch(
            Scalar(bool, f"{counter} {'>=' if step > 0 else '<='} {stop}"), finish, lambda: None
        )
        at = Scalar(int, cx.scalar(int, counter).text, origins)
        cx.code.emit(f"{counter} += {literal(step)};")
        body(at)

    is_long = start.isdigit() and stop.isdigit() and int(stop) - int(start) > _MOST_COPIES
    cx.loop(round_, None if is_long else origins)
