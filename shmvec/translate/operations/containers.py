"""Tuples, lists, deques and dicts."""

import collections.abc
import functools
import operator
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from shmvec.translate import attributes, cursors, queues
from shmvec.translate.context import Context, Unknown
from shmvec.translate.errors import Kind, Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import Handle
from shmvec.translate.operations.indexing import position
from shmvec.translate.operations.table import attribute, operation
from shmvec.translate.survey import shared_write
from shmvec.translate.values import (
    ABSENT,
    FALSE,
    NONE,
    TRUE,
    Array,
    Const,
    Entries,
    Items,
    Live,
    Queue,
    Ref,
    Span,
    Value,
    number_kind,
    options_of,
    same,
    text_of,
)

_MOST_ARMS = 64


def _is_dict(cx: Context, value: Value) -> bool:
    return cx.kind_of(value) in (dict, collections.OrderedDict)


def _is_list(cx: Context, value: Value) -> bool:
    kind = cx.kind_of(value)
    return kind in (list, tuple, deque) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _raising(name: str) -> Callable[[], Value]:
    def run() -> Value:
        raise Raises(name)

    return run


def _own(cx: Context, value: Value) -> Any:
    """What a list or dict of this call holds, before it is changed. A list in the state becomes a
    queue instead, and the pass starts again."""
    contents = cx.contents(value)
    if isinstance(contents, Live) and contents.node.is_shared:
        raise shared_write(contents.node)
    home = contents.node.home if isinstance(contents, Live) else getattr(contents, "home", None)
    if home and cx.kind_of(value) in (list, deque):
        cx.survey.will_be_queue(home)
    if not isinstance(value, Ref) or not isinstance(contents, Items | Entries) or contents.frozen:
        raise Unsupported(f"Changing this {cx.kind_of(value).__name__} is not translated.")
    return contents


def _set_items(cx: Context, ref: Value, items: Any) -> None:
    cx.store[ref] = replace(_own(cx, ref), items=tuple(items))


def any_of(cx: Context, tests: list[Callable[[], Value]], wanted: bool = True) -> Value:
    """Whether some test has the wanted truth. They run in order, until one has."""
    found: Value = FALSE
    for test in tests:

        def tried(test: Callable[[], Value] = test) -> Value:
            return cx.truth(test()) if wanted else cx.call(operator.not_, test())

        found = cx.branch(found, lambda: TRUE, tried)
    return found


def select(
    cx: Context,
    key: Value,
    keys: list[Any],
    use: Callable[[Any], Value],
    otherwise: Callable[[], Value],
) -> Value:
    """Goes on with whichever of the constant keys equals this one."""
    try:
        known = cx.known(key)
    except Unknown:
        if len(keys) > _MOST_ARMS:
            cx.static(key, f"A key among more than {_MOST_ARMS}")
        if isinstance(key, Array | Ref):
            raise Raises("TypeError") from None
        tests = [(each, cx.truth(cx.call(operator.eq, key, each))) for each in keys]
        arms = [
            (text_of(t), functools.partial(use, each)) for each, t in tests if not same(t, FALSE)
        ]
        return cx.switch([*arms, ("", otherwise)], cx.origins_of([key]))
    if isinstance(known, list | np.ndarray):
        raise Raises("TypeError")
    return use(known) if known in keys else otherwise()


def _lookup(cx: Context, mapping: Value, key: Value, otherwise: Callable[[], Value]) -> Value:
    if isinstance(mapping, Live):
        node = mapping.node
        if isinstance(key, Const):
            return cx.present(cx.load(node.place("item", key.value)), otherwise)
        keys = list(cx.static(cx.load(node.place("keys")), "The keys of a dict"))
        return select(cx, key, keys, lambda k: _lookup(cx, mapping, Const(k), otherwise), otherwise)
    entries = cx.entries(mapping, exact=False)
    return select(cx, key, list(entries), lambda k: cx.present(entries[k], otherwise), otherwise)


@operation(operator.getitem)
def _getitem(cx: Context, container: Value, index: Value) -> Value:
    if isinstance(container, Array):
        return cx.call(np.ndarray.__getitem__, container, index)
    if _is_dict(cx, container):
        return _lookup(cx, container, index, _raising("KeyError"))
    if same(container, NONE) or number_kind(container) in (int, float, bool):
        raise Raises("TypeError")
    if not _is_list(cx, container) and (
        cx.kind_of(container) is not str or isinstance(index, Span)
    ):
        return cx.call(attributes.special(cx, container, "__getitem__"), index)
    if cx.kind_of(index) is slice:
        if cx.kind_of(container) is deque:
            raise Raises("TypeError")
        bounds = [cx.static(b) for b in index.bounds] if isinstance(index, Span) else None
        part = cx.items(container)[slice(*bounds) if bounds else cx.static(index)]
        return cx.lift(part if cx.kind_of(container) is list else tuple(part))
    if isinstance(container, Queue):
        return queues.item(cx, container, position(cx, index, queues.length(cx, container).text))
    items, index = cx.items(container), cx.call(operator.index, index)
    if isinstance(index, Const):
        return (
            items[index.value]
            if -len(items) <= index.value < len(items)
            else _raising("IndexError")()
        )
    if index.origins and len({cx.kind_of(e) if number_kind(e) else id(e) for e in items}) > 1:
        cx.pin(index.origins)
    if not 0 < len(items) <= _MOST_ARMS:
        raise Unsupported(
            f"An index into a list of {len(items)} is not translated.", "Use an array."
        )
    at = position(cx, index, len(items))
    return cx.switch([(f"{at} == {n}", functools.partial(cx.lift, e)) for n, e in enumerate(items)])


@operation(operator.setitem, pure=False, whole=True)
def _setitem(cx: Context, container: Value, index: Value, value: Value) -> Value:
    return cx.resolve([container, index], lambda pair: _set(cx, pair[0], pair[1], value))


def _set(cx: Context, container: Value, index: Value, value: Value) -> Value | None:
    if same(container, NONE):
        raise Raises("TypeError")
    if isinstance(container, Array):
        return cx.call(np.ndarray.__setitem__, container, index, value)
    if isinstance(container, Live) and _is_dict(cx, container):
        node = container.node

        def write(key: Any) -> Value:
            cx.present(cx.read(place := node.place("item", key)), new_key)
            attributes.write(cx, place, value)
            return NONE

        def new_key() -> Value:
            if node.is_shared:
                raise shared_write(node)
            if cx.survey.is_whole:
                cx.demand(container)
            kind: Kind = "unsupported" if isinstance(index, Const) else "rare"
            raise Unsupported(f"The dict `{node.name}` gains a key.", "Give it all at first.", kind)

        return select(cx, index, list(cx.static(cx.load(node.place("keys")))), write, new_key)
    if _is_dict(cx, container):
        own = _own(cx, container)
        key = cx.static(index, "A new key of a dict")
        # A key that may have been missing may now be the last.
        moves = any(same(each, ABSENT) for each in options_of(own.entries.get(key, NONE)))
        entries = {**own.entries, key: value}
        cx.store[container] = replace(
            own, entries=entries, shuffled=own.shuffled or (moves and key != [*entries][-1])
        )
    elif isinstance(container, Queue):
        queues.set_item(
            cx, container, position(cx, index, queues.length(cx, container).text), value
        )
    elif cx.kind_of(container) in (list, deque):
        items = list(_own(cx, container).items)
        if cx.kind_of(index) is slice:
            raise Unsupported("Assigning to a slice is not translated for this list.")
        at = operator.index(cx.static(index, "The index into a list that is assigned to"))
        if not -len(items) <= at < len(items):
            raise Raises("IndexError")
        items[at] = value
        _set_items(cx, container, items)
    else:
        cx.call(attributes.special(cx, container, "__setitem__"), index, value)
    return None


@operation(operator.delitem, pure=False)
def _delitem(cx: Context, container: Value, index: Value) -> None:
    if cx.kind_of(index) is slice:
        raise Unsupported("Deleting a slice is not translated for this.")
    cx.call(dict.pop if _is_dict(cx, container) else list.pop, container, index)


@operation(operator.contains)
def _contains(cx: Context, container: Value, item: Value) -> Value:
    if _is_dict(cx, container):
        found = _lookup(cx, container, item, lambda: ABSENT)
        return cx.split(found, lambda each: Const(not same(each, ABSENT)))
    if isinstance(container, Array):
        return cx.call(bool, cx.call(np.any, cx.call(np.equal, container, item)))
    if attributes.has_special(cx, container, "__contains__"):
        return cx.truth(cx.call(attributes.special(cx, container, "__contains__"), item))
    if cx.kind_of(container) is str or isinstance(item, Array):
        raise Unsupported("This use of `in` is not translated.")
    if number_kind(item) and np.dtype(number_kind(item)).kind == "f":  # a NaN may be the very same
        cx.leave_if(f"isnan({text_of(item)})", "A NaN is looked for.", "rare")
    return any_of(
        cx, [functools.partial(cx.call, operator.eq, e, item) for e in cx.items(container)]
    )


@operation(len)
def _len(cx: Context, container: Value, /) -> Value:
    if isinstance(container, Array):
        return Const(container.shape[0]) if container.shape else _raising("TypeError")()
    if isinstance(container, Queue):
        return queues.length(cx, container)
    if isinstance(container, Live) and (_is_list(cx, container) or _is_dict(cx, container)):
        return cx.load(container.node.place("length"))
    if attributes.has_special(cx, container, "__len__"):
        return cx.call(attributes.special(cx, container, "__len__"))
    return Const(len(cx.items(container)))


def binary(cx: Context, name: str, a: Value, b: Value) -> Value:
    """An arithmetic operator, where an operand is no number or array."""
    kinds = cx.kind_of(a), cx.kind_of(b)
    if type(None) in kinds:
        raise Raises("TypeError")
    if name == "add" and kinds in ((list, list), (tuple, tuple)):
        return cx.lift(kinds[0](cx.items(a) + cx.items(b)))
    if name == "mul" and kinds in ((list, int), (tuple, int), (int, list), (int, tuple)):
        sequence, times = (a, b) if kinds[1] is int else (b, a)
        count = cx.static(times, "The number of repeats")
        if count * len(cx.items(sequence)) <= 4096:
            return cx.lift(cx.kind_of(sequence)(cx.items(sequence) * count))
    if name == "or" and kinds == (dict, dict):
        cx.call(dict.update, made := cx.call(dict, a), b)
        return made
    is_object = isinstance(a, Live) or access.is_instance(a)
    if is_object and (kinds[0] is kinds[1] or not issubclass(kinds[1], kinds[0])):
        return cx.call(attributes.special(cx, a, f"__{name}__"), b)
    raise Unsupported(
        f"This operator is not translated for a {kinds[0].__name__} and a {kinds[1].__name__}."
    )


def compare(cx: Context, name: str, a: Value, b: Value) -> Value:
    """A comparison, where an operand is no number or array."""
    kinds = cx.kind_of(a), cx.kind_of(b)
    if type(None) in kinds and name not in ("eq", "ne"):
        raise Raises("TypeError")
    if name == "ne":
        return cx.call(operator.not_, cx.call(operator.eq, a, b))
    if name == "eq" and kinds in ((list, list), (tuple, tuple)):
        first, second = cx.items(a), cx.items(b)
        if len(first) != len(second):
            return FALSE
        tests: list[Callable[[], Value]] = [
            functools.partial(cx.call, operator.contains, (x,), y)
            for x, y in zip(first, second, strict=True)
        ]
        return cx.call(operator.not_, any_of(cx, tests, wanted=False))
    simple = (type(None), str, bool, int, float, tuple, list, dict)
    is_other = kinds[0] is not kinds[1] and all(kind in simple for kind in kinds)
    if name == "eq" and is_other:
        return FALSE
    raise Unsupported(
        f"Comparing a {kinds[0].__name__} with a {kinds[1].__name__} is not translated."
    )


# Lists and deques

operation(tuple)(lambda cx, items=None, /: cx.lift(tuple(cx.items(items) if items else ())))
operation(list, list.copy)(lambda cx, items=None, /: cx.lift(cx.items(items) if items else []))


@operation(deque, pure=False)
def _deque(cx: Context, iterable: Value | None = None, maxlen: Value = NONE) -> Value:
    most = cx.static(maxlen, "A deque's `maxlen`")
    is_valid = most is None or (type(most) is int and most >= 0)
    if is_valid and iterable and cursors.wants_loop(cx, iterable, 256):
        cx.call(deque.extend, made := access.create(cx, (deque, most), Const(0)), iterable)
        return made
    if not is_valid:
        raise Unsupported("A deque's `maxlen` must be an int that is not negative.")
    return Ref(
        Items(deque, tuple(deque(cx.items(iterable) if iterable else (), most)), maxlen=most)
    )


@attribute(deque, "maxlen")
def _maxlen(cx: Context, own: Value) -> Value:
    if isinstance(own, Queue) and own.place.container:
        return Const(own.place.container[1])
    if isinstance(own, Handle):
        return Const(own.pool.sort[1])
    if isinstance(own, Live):
        return cx.read(own.node.place("field", "maxlen"))
    return cx.split(own, lambda each: Const(getattr(cx.contents(each), "maxlen", None)))


def _append(at_front: bool, cx: Context, own: Value, item: Value, /) -> None:
    def add(each: Value) -> None:
        if isinstance(each, Queue):
            queues.append(cx, each, item, at_front)
            return
        contents = _own(cx, each)
        items = deque(contents.items, contents.maxlen)
        (items.appendleft if at_front else items.append)(item)
        _set_items(cx, each, items)

    cx.split(own, add)


operation(list.append, deque.append, pure=False, whole=True)(functools.partial(_append, False))
operation(deque.appendleft, pure=False, whole=True)(functools.partial(_append, True))


@operation(list.extend, deque.extend, pure=False)
def _extend(cx: Context, own: Value, items: Value, /) -> None:
    for item in cx.items(items):
        _append(False, cx, own, item)


@operation(list.pop, deque.pop, pure=False)
def _pop(cx: Context, own: Value, index: Value | None = None, /) -> Value:
    at = cx.static(index, "The index of `pop`") if index else -1
    if isinstance(own, Queue):
        if at not in (0, -1):
            raise Unsupported("Only the first or last item of this list can be removed.")
        return queues.pop(cx, own, from_front=at == 0)
    items = list(_own(cx, own).items)
    if type(at) is not int or not -len(items) <= at < len(items):
        raise Raises("IndexError")
    item: Value = items.pop(at)
    _set_items(cx, own, items)
    return item


operation(deque.popleft, pure=False)(lambda cx, own, /: _pop(cx, own, Const(0)))


@operation(list.clear, deque.clear, pure=False)
def _clear(cx: Context, own: Value, /) -> None:
    if isinstance(own, Queue):
        queues.clear(cx, own)
    else:
        _set_items(cx, own, ())


# Dicts


@operation(collections.OrderedDict, pure=False, whole=True)
def _ordered(cx: Context, *args: Value, **named: Value) -> Value:
    made = _dict(cx, *args, **named)
    cx.store[made] = replace(_own(cx, made), kind=collections.OrderedDict)
    return made


@operation(dict, dict.copy, pure=False, whole=True)
def _dict(cx: Context, source: Value | None = None, /, **named: Value) -> Value:
    _update(cx, made := Ref(Entries({})), source, **named)
    return made


@operation(dict.update, pure=False, whole=True)
def _update(cx: Context, own: Value, source: Value | None = None, /, **named: Value) -> None:
    def update(pair: list[Value]) -> None:
        target, given = pair
        if _is_dict(cx, given):
            entries = cx.entries(given, exact=False)
        else:
            pairs = [cx.items(each) for each in cx.items(given)]
            entries = {cx.static(key, "A new key of a dict"): value for key, value in pairs}
        for key, value in entries.items():
            if isinstance(target, Ref):  # a key that may be missing stays so, without a branch
                old = _own(cx, target).entries.get(key, ABSENT)
                value = (
                    value
                    if same(old, ABSENT)
                    else cx.present(value, functools.partial(cx.lift, old))
                )
                _set(cx, target, cx.lift(key), value)
            else:
                put = functools.partial(_set, cx, target, cx.lift(key))
                cx.split(value, lambda each, put=put: None if same(each, ABSENT) else put(each))  # type: ignore[misc]
        if isinstance(target, Ref) and getattr(cx.contents(given), "shuffled", False):
            cx.store[target] = replace(_own(cx, target), shuffled=True)

    for each in (source, Entries(named) if named else None):
        if each:
            cx.resolve([own, each], update)


@operation(dict.get)
def _get(cx: Context, own: Value, key: Value, default: Value = NONE, /) -> Value:
    return _lookup(cx, own, key, lambda: default)


@operation(dict.setdefault, pure=False)
def _setdefault(cx: Context, own: Value, key: Value, default: Value = NONE, /) -> Value:
    _set(cx, own, key, found := _get(cx, own, key, default))
    return found


@operation(dict.pop, pure=False)
def _pop_key(cx: Context, own: Value, key: Value, default: Value | None = None, /) -> Value:
    name, contents = cx.static(key, "The key that is removed"), _own(cx, own)
    found = _lookup(cx, own, key, (lambda: default) if default else _raising("KeyError"))
    cx.store[own] = replace(
        contents, entries={k: v for k, v in contents.entries.items() if k != name}
    )
    return found


def _listing(pick: Callable[[Value, Value], Any], cx: Context, own: Value, /) -> Value:
    """Stands for a view of the dict as it is now."""
    pairs = [(key, cx.call(operator.getitem, own, key)) for key in cx.items(own)]
    return Items(collections.abc.Collection, tuple(cx.lift(pick(*pair)) for pair in pairs))


operation(collections.abc.KeysView, pure=False)(functools.partial(_listing, lambda k, v: k))
for _name, _pick in {
    "keys": lambda k, v: k,
    "values": lambda k, v: v,
    "items": lambda k, v: (k, v),
}.items():
    operation(getattr(collections.abc.Mapping, _name), pure=False)(
        functools.partial(_listing, _pick)
    )
