"""Goes through a range, array or list: with a loop in C where it can, and else item by item."""

import operator
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from shmvec.translate import queues
from shmvec.translate.errors import PathEnded, Raises, Unsupported
from shmvec.translate.flow import Join
from shmvec.translate.values import Array, Const, Queue, Ref, Scalar, Span, Value, literal, text_of

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_MOST_ROUNDS = 10**9


def for_each(cx: "Context", source: Value, body: Callable[[Value], None], site: Hashable) -> None:
    """`site` names the loop, so that it can be unrolled if the body needs to know the item."""
    if isinstance(source, Queue):
        length = cx.survey.use(source.place).length
        queues.length(cx, source)
        _count(cx, "0", length, 1, None, lambda at: body(queues.item(cx, source, at.text)))
        return
    bounds: tuple[Value, ...] = ()
    if isinstance(source, Const) and type(source.value) is range:
        bounds = tuple(Const(getattr(source.value, name)) for name in ("start", "stop", "step"))
    elif isinstance(source, Span) and source.kind is range:
        bounds = source.bounds
    elif isinstance(source, Array) and source.shape:
        bounds = Const(0), Const(source.shape[0]), Const(1)
    if not bounds or site in cx.survey.unrolled:
        before = cx.contents(source)
        for item in cx.items(source):
            body(item)
            if isinstance(source, Ref) and cx.contents(source) is not before:
                raise Unsupported("A list or dict changes while a loop goes through it.")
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

    cx.loop(round_, origins)
