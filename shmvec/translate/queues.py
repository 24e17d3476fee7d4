"""Lists and deques in the state, as circular buffers."""

from dataclasses import replace
from typing import TYPE_CHECKING

from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.merging import Copier
from shmvec.translate.places import Place, Use
from shmvec.translate.records import Keeper, detached
from shmvec.translate.values import (
    NONE,
    Array,
    Entries,
    Items,
    Queue,
    Scalar,
    Union,
    Value,
    parts,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context


def _use(cx: "Context", queue: Queue, reads: bool = True) -> Use:
    if queue.generation.frozen:
        raise Unsupported(f"The list that `{queue.place.name}` held before is still in use.")
    if reads:
        cx.survey.note(queue.place, "is_read")
    return cx.survey.use(queue.place)


def _in_row(form: Value, row: str) -> Value:
    if isinstance(form, Scalar):
        return Scalar(form.kind, f"{form.text}[{row}]")
    if isinstance(form, Array):
        return replace(form, text=f"({form.text} + {row} * {form.size})")
    if isinstance(form, Union):
        return Union(f"{form.tag}[{row}]", tuple(_in_row(each, row) for each in form.options))
    if isinstance(form, Items):
        return replace(form, items=tuple(_in_row(each, row) for each in form.items))
    if isinstance(form, Entries):
        return replace(form, entries={k: _in_row(each, row) for k, each in form.entries.items()})
    return form


def _row(cx: "Context", use: Use, position: str) -> str:
    return cx.scalar(int, f"shmvec_wrap({use.start} + {position}, {use.capacity})").text


def _put(cx: "Context", use: Use, row: str, value: Value) -> None:
    if access.needs_heap(cx, value):
        access.demand(cx, value, use.place)
    value = detached(value, cx.store)
    cx.freeze_all(value)
    if any(isinstance(part, Array) for part in parts(value, {})):
        cx.survey.note(use.place, "aliased")
    if not cx.survey.admit(use.place, value):
        return
    target = _in_row(use.value, row)
    for part in parts(target, {}):
        if isinstance(part, Array):
            cx.remember(part.text, part.size)
        elif isinstance(part, Scalar | Union):
            cx.remember(f"&{part.tag if isinstance(part, Union) else part.text}", 1)
    Keeper(cx.code, cx.survey.state, "").assign(target, value, {})


def length(cx: "Context", queue: Queue) -> Scalar:
    return cx.scalar(int, _use(cx, queue).length)


def item(cx: "Context", queue: Queue, position: str) -> Value:
    """A copy of the item at a position that is in range."""
    use = _use(cx, queue)
    if use.value is NONE and not use.place.samples:
        raise Raises("IndexError")
    stored, copier = _in_row(use.value, _row(cx, use, position)), Copier(cx.code)
    copy = copier.cover([(stored, {})], may_keep=False)
    copier.assign(copy, stored, {})
    for root in (
        root for part in parts(copy, {}) if isinstance(part, Array) for root in part.roots
    ):
        root.item_of = use.place
    return copy


def set_item(cx: "Context", queue: Queue, position: str, value: Value) -> None:
    use = _use(cx, queue)
    cx.survey.note(use.place, "mutated")
    cx.effects += 1
    _put(cx, use, _row(cx, use, position), value)


def append(cx: "Context", queue: Queue, value: Value, at_front: bool = False) -> None:
    use = _use(cx, queue, reads=at_front)
    cx.effects += 1
    cx.survey.note(use.place, "grows")
    assert use.place.container
    maxlen, room = use.place.container[1], use.capacity
    if maxlen == 0:
        return
    if maxlen != room:
        cx.leave_if(
            f"{use.length} >= {room}", f"`{use.place.name}` has filled its room in C.", "rare"
        )
    if at_front:
        cx.code.emit(f"{use.start} = {_row(cx, use, str(room - 1))};")
    _put(cx, use, _row(cx, use, "0" if at_front else use.length), value)
    dropped = "" if at_front else f" else {use.start} = shmvec_wrap({use.start} + 1, {room});"
    cx.code.emit(f"if ({use.length} < {room}) {use.length}++;{dropped}")


def pop(cx: "Context", queue: Queue, from_front: bool) -> Value:
    use = _use(cx, queue)
    cx.survey.note(use.place, "mutated")
    cx.effects += 1
    cx.leave_if(f"{use.length} == 0", "Python raises IndexError.")
    value = item(cx, queue, "0" if from_front else f"{use.length} - 1")
    if from_front:
        cx.code.emit(f"{use.start} = {_row(cx, use, '1')};")
    cx.code.emit(f"{use.length}--;")
    return value


def clear(cx: "Context", queue: Queue) -> None:
    use = _use(cx, queue)
    cx.survey.note(use.place, "mutated")
    cx.effects += 1
    cx.code.emit(f"{use.start} = {use.length} = 0;")


def rebind(cx: "Context", place: Place, contents: Items) -> None:
    """Gives the place a new list."""
    if (contents.kind, contents.maxlen) != place.container:
        raise Unsupported(f"`{place.name}` is not always the same kind of list.")
    use, count = cx.survey.use(place), len(contents.items)
    cx.survey.note(place, "is_read")
    cx.freeze([use.generation])
    use.generation = type(use.generation)()
    if count > (place.usual_length or 0):
        place.usual_length, cx.survey.changed = count, True
    cx.code.emit(f"{use.start} = 0;", f"{use.length} = {count};")
    for row, value in enumerate(contents.items):
        _put(cx, use, str(row), value)


def items(cx: "Context", queue: Queue) -> list[Value]:
    """All of them, on a guess at their number. With any other, the call leaves for Python."""
    use = _use(cx, queue)
    assert use.place.container
    count = use.place.container[1] or use.place.usual_length
    if count is None:
        raise Unsupported(
            f"The length of `{use.place.name}` varies, and is needed here.",
            "Use a deque with a `maxlen`, or an array.",
        )
    cx.leave_if(f"{use.length} != {count}", f"`{use.place.name}` has not {count} items.", "rare")
    return [item(cx, queue, str(position)) for position in range(count)]
