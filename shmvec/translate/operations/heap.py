"""Lists, deques, dicts and sets on the heap, and iterables of any length."""

import collections.abc
import dataclasses
import functools
import itertools
import operator
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shmvec.translate import cursors, recipes
from shmvec.translate.context import Context
from shmvec.translate.cursors import Cursor, wants_loop
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import DICTS, IS_ADDED, ITEM, KEY, Handle
from shmvec.translate.operations.choosing import section
from shmvec.translate.operations.containers import select
from shmvec.translate.operations.indexing import position
from shmvec.translate.operations.table import HEAP_METHODS, Test, operation, special
from shmvec.translate.values import (
    FALSE,
    NONE,
    Array,
    Const,
    Entries,
    Items,
    Live,
    Ref,
    Span,
    Value,
    parts,
    text_of,
)


def by_recipe(recipe: Any, *first: Any) -> Callable[..., Value]:
    return lambda cx, /, *args, **kwargs: cx.call(recipe, *first, *args, **kwargs)


def _on(*kinds: type, has_keys: bool = False) -> Test:
    def test(cx: Context, args: Sequence[Value]) -> bool:
        own = args[0] if args else None
        return isinstance(own, Handle) and own.kind in kinds and bool(own.pool.keys) == has_keys

    return test


def _method(test: Test, *functions: Any) -> Callable[[Any], Any]:
    """A container for which the function is not translated is then moved to the heap."""
    HEAP_METHODS.update(map(id, functions))
    return special(test, *functions, pure=False)


def _is_long(cx: Context, args: Sequence[Value]) -> bool:
    return bool(args) and wants_loop(cx, args[0])


_is_list, _is_dict, _is_set = _on(list, deque), _on(*DICTS), _on(set)
_is_record = _on(*DICTS, has_keys=True)

# The steps of the recipes


@operation(recipes.new_list, pure=False)
def _new_list(cx: Context, length: Value | None = None) -> Value:
    return access.create(cx, (list, None), length or Const(0))


def _require_unordered(cx: Context, members: Handle) -> None:
    if "iterated" in members.pool.traits:
        raise Unsupported(
            "C cannot change a set that a loop goes through.", "Use a list or a dict."
        )


@operation(recipes.new_set, pure=False)
def _new_set(cx: Context) -> Value:
    _require_unordered(cx, made := access.create(cx, (set, None), Const(0)))
    return made


operation(recipes.cell_count, pure=False)(access.length)
operation(recipes.key_at, pure=False)(lambda cx, own, at: access.load(cx, own, KEY, text_of(at)))
operation(recipes.drop_entry, pure=False)(lambda cx, own, at: access.remove(cx, own, text_of(at)))
operation(recipes.item_at, pure=False)(
    lambda cx, own, at: access.load(cx, own, IS_ADDED if own.kind is set else ITEM, text_of(at))
)
operation(recipes.set_item_at, pure=False, whole=True)(
    lambda cx, own, at, item: access.store(cx, own, ITEM, text_of(at), item)
)


@operation(recipes.add_entry, pure=False, whole=True)
def _add_entry(cx: Context, own: Handle, key: Value, item: Value) -> None:
    if own.kind is set:
        _require_unordered(cx, own)
    values = {KEY: key, IS_ADDED if own.kind is set else ITEM: item}
    access.insert(cx, own, access.length(cx, own).text, values)
    if own.kind is set and not cx.static(item):
        cx.code.emit(f"{access.head(cx, own, 'tally')} -= 2;")


@operation(recipes.require_key, pure=False)
def _require_key(cx: Context, key: Value) -> None:
    for part in parts(key, cx.store):
        kind: Any = cx.kind_of(part)
        if kind.__hash__ is None:
            raise Raises("TypeError")
        has_own_rule = access.is_instance(part) and kind.__eq__ is not object.__eq__
        if kind is np.float32 or (has_own_rule and not dataclasses.is_dataclass(kind)):
            # It may equal a key with another hash.
            raise Unsupported(f"A {kind.__name__} as a key is not translated.")


@operation(recipes.require, pure=False)
def _require(cx: Context, condition: Value) -> None:
    if isinstance(holds := cx.truth(condition), Const) and not holds.value:
        raise Unsupported("A function is not translated for these arguments.")
    cx.leave_if(f"!{text_of(holds)}", "A function is given unusual arguments.", "rare")


# Lists and deques


@_method(_on(list, deque, set, *DICTS), len)
def _len(cx: Context, own: Handle, /) -> Value:
    fixed = own.pool.fixed_length
    if own.kind is set or fixed is None:
        return cx.scalar(int, access.head(cx, own, "tally" if own.kind is set else "length"))
    cx.leave_if(
        f"{access.head(cx, own, 'length')} != {fixed}", "A list has another length.", "rare"
    )
    return Const(fixed)


def _position(cx: Context, own: Handle, index: Value) -> str:
    return position(cx, index, access.length(cx, own).text)


def _section(cx: Context, own: Handle, index: Value) -> tuple[Value, Value, Value] | None:
    if not isinstance(index, Span) and cx.kind_of(index) is not slice:
        return None
    if own.kind is deque:
        raise Raises("TypeError")
    start, count, step, _ = section(cx, index, _len(cx, own))
    return start, count, Const(step)


@_method(_is_list, operator.getitem)
def _getitem(cx: Context, own: Handle, index: Value) -> Value:
    if (taken := _section(cx, own, index)) is None:
        return access.load(cx, own, ITEM, _position(cx, own, index))
    if (
        not all(isinstance(each, Const) for each in taken)
        or cx.known(taken[1]) > cursors.MOST_UNROLLED
    ):
        return cx.call(recipes.section, own, *taken)
    start, count, step = map(cx.known, taken)
    return cx.lift([access.load(cx, own, ITEM, str(start + at * step)) for at in range(count)])


@_method(_is_list, operator.setitem)
def _setitem(cx: Context, own: Handle, index: Value, item: Value) -> Value:
    def put(index: Value) -> None:
        if taken := _section(cx, own, index):
            cx.call(recipes.replace_section, own, *taken, item)
        else:
            access.store(cx, own, ITEM, _position(cx, own, index), item)

    return cx.split(index, put)


@_method(_is_list, operator.delitem)
def _delitem(cx: Context, own: Handle, index: Value) -> None:
    if taken := _section(cx, own, index):
        cx.call(recipes.delete_section, own, *taken)
    else:
        access.remove(cx, own, _position(cx, own, index))


def _append(at_front: bool, cx: Context, own: Handle, item: Value, /) -> None:
    access.insert(cx, own, "0" if at_front else access.length(cx, own).text, {ITEM: item})
    if (most := own.pool.sort[1]) is not None:
        with cx.code.braces(f"if ({access.head(cx, own, 'length')} > {most})"):
            access.remove(cx, own, str(most) if at_front else "0")


_method(_is_list, list.append, deque.append)(functools.partial(_append, False))
_method(_is_list, deque.appendleft)(functools.partial(_append, True))


@_method(_on(list), list.insert)
def _insert(cx: Context, own: Handle, index: Value, item: Value, /) -> None:
    given, length = text_of(cx.call(operator.index, index)), access.length(cx, own).text
    at = cx.scalar(int, f"shmvec_bound({given}, {length}, 0, {length})")
    access.insert(cx, own, at.text, {ITEM: item})


@_method(_is_list, list.pop, deque.pop)
def _pop(cx: Context, own: Handle, index: Value | None = None, /) -> Value:
    if index and own.kind is deque:
        raise Raises("TypeError")
    return _take(cx, own, index or Const(-1))


def _take(cx: Context, own: Handle, index: Value) -> Value:
    item = access.load(cx, own, ITEM, at := _position(cx, own, index))
    access.remove(cx, own, at)
    return item


_method(_is_list, deque.popleft)(lambda cx, own, /: _take(cx, own, Const(0)))


@_method(_on(list, deque, set, *DICTS), list.clear, deque.clear, set.clear, dict.clear)
def _clear(cx: Context, own: Handle, /) -> None:
    access.remove(cx, own, "0", access.length(cx, own).text)
    if own.kind is set:
        _require_unordered(cx, own)
        cx.code.emit(
            f"{access.head(cx, own, 'tally')} = 0;", f"{access.head(cx, own, 'clears')}++;"
        )


for _name in ("extend", "remove", "reverse"):
    _functions = getattr(list, _name), getattr(deque, _name)
    if _name == "extend":
        _test: Test = lambda cx, args: _is_list(cx, args) or _is_long(cx, args[1:])  # noqa: E731
        _method(_test, *_functions)(by_recipe(recipes.extend))
    else:
        operation(*_functions, pure=False)(by_recipe(getattr(recipes, _name)))
operation(list.sort, pure=False)(by_recipe(recipes.sort))
operation(list.index, tuple.index, deque.index)(by_recipe(recipes.position_of))
operation(list.count, tuple.count, deque.count)(by_recipe(recipes.count_of))


def _both(*kinds: type) -> Test:
    return lambda cx, args: len(args) == 2 and cx.kind_of(args[0]) is cx.kind_of(args[1]) in kinds


def _either_is_long(cx: Context, args: Sequence[Value]) -> bool:
    return _both(list)(cx, args) and any(wants_loop(cx, each) for each in args)


def _is_long_repeat(cx: Context, args: Sequence[Value]) -> bool:
    if cx.kind_of(args[0]) is not list or cx.kind_of(args[1]) is not int:
        return False
    if isinstance(args[1], Const):
        return bool(args[1].value > 256 or wants_loop(cx, args[0]))
    return args[1].origins is None


special(_either_is_long, operator.add)(by_recipe(recipes.joined))
special(_either_is_long, operator.eq)(by_recipe(recipes.are_equal))
special(_is_long_repeat, operator.mul)(by_recipe(recipes.repeated))
for _order in (operator.lt, operator.le, operator.gt, operator.ge):
    special(_both(list, tuple), _order)(by_recipe(recipes.are_in_order, _order))


@special(lambda cx, args: all(isinstance(each, Handle) for each in args), operator.is_, pure=False)
def _is(cx: Context, a: Handle, b: Handle) -> Value:
    if a.family != b.family:
        return FALSE
    a.meet(b)
    cx.survey.heap.note(a.pool, "changed")  # so that there is no copy of it in a table
    return cx.scalar(bool, f"{a.text} == {b.text}")


# Any iterable

_method(_is_dict, operator.contains)(by_recipe(recipes.has_key))
_method(_is_set, operator.contains)(by_recipe(recipes.is_member))
special(
    lambda cx, args: _is_long(cx, args) and cx.kind_of(args[0]) is not np.ndarray, operator.contains
)(by_recipe(recipes.contains))
special(_is_long, any)(by_recipe(recipes.any_true))
special(_is_long, all)(by_recipe(recipes.all_true))
special(lambda cx, args: True, sorted)(by_recipe(recipes.sorted_list))
HEAP_METHODS.update(map(id, (sum, any, all, min, max, enumerate, zip, reversed)))
for _function, _order in ((min, operator.lt), (max, operator.gt)):
    special(lambda cx, args: len(args) == 1 and _is_long(cx, args), _function)(
        by_recipe(recipes.extreme, _order)
    )


@_method(_is_long, list, list.copy)
def _list(cx: Context, items: Value, /) -> Any:
    if isinstance(items, Array | Const) and not wants_loop(cx, items, 256):
        return NotImplemented
    if isinstance(items, Handle) and items.kind is deque and (most := items.pool.sort[1]):
        lengths = set(map(len, items.pool.specimens))
        if lengths <= {most} or not cx.survey.is_whole:  # a window that is always full
            return NotImplemented
    if isinstance(items, Handle) and items.kind is list:
        return cx.call(recipes.section, items, 0, _len(cx, items), 1)
    return cx.call(recipes.listed, items)


def _eagerly(recipe: Any, cx: Context, *args: Value) -> Value:
    """An iterator that is run at once, which is the same if it has no effect."""
    effects, made = cx.effects, cx.call(recipe, *args)
    if cx.effects != effects:
        raise Unsupported("An iterator with effects is not translated.")
    return cx.split(made, lambda each: iterator(cx, each))


def iterator(cx: Context, source: Value) -> Value:
    if wants_loop(cx, source):
        return Cursor((source,), "iter")
    return Items(collections.abc.Iterator, tuple(cx.items(source)))


operation(map, pure=False)(functools.partial(_eagerly, recipes.mapped))
operation(filter, pure=False)(functools.partial(_eagerly, recipes.filtered))
operation(iter, pure=False)(lambda cx, source, /: iterator(cx, source))


@operation(next, pure=False)
def _next(cx: Context, source: Value, /, *default: Value) -> Value:
    if cx.kind_of(source) is not collections.abc.Iterator:
        raise Unsupported("`next` is translated for a generator expression or `iter`.")
    return cx.call(recipes.first, source, *default)


@operation(itertools.product, pure=False)
def _product(cx: Context, *sources: Value, repeat: Value | None = None) -> Value:
    lists = [cx.items(each) for each in sources] * (cx.static(repeat) if repeat else 1)
    if np.prod([float(len(each)) for each in lists]) > 256:
        raise Unsupported("`itertools.product` is translated for up to 256 items.")
    return Items(collections.abc.Iterator, tuple(map(cx.lift, itertools.product(*lists))))


@special(lambda cx, args: isinstance(args[0], Span | Cursor), len)
def _count(cx: Context, source: Value, /) -> Value:
    if isinstance(source, Cursor) and source.kind is collections.abc.Collection:
        return cursors.length(cx, source)
    if not isinstance(source, Span) or source.kind is not range:
        raise Raises("TypeError")
    start, stop, step = source.bounds
    if not (stride := cx.static(step, "The step of a range")):
        raise Raises("ValueError")
    return cx.scalar(int, f"shmvec_count({text_of(start)}, {text_of(stop)}, {stride})")


def _is_heavy(cx: Context, args: Sequence[Value]) -> bool:
    """A large table is better looked into on the heap."""
    own, is_computed = args[0], len(args) == 2 and not cx.is_known(args[1])
    is_table = isinstance(own, Live | Ref | Items | Entries) and not isinstance(args[-1], Span)
    if is_computed and is_table and access.is_heavy(cx, own):
        access.demand(cx, own)
    return False


special(_is_heavy, operator.getitem, operator.contains)(lambda cx, *args: NotImplemented)

# Dicts


def _field(cx: Context, own: Handle, key: Value, use: Any, otherwise: Callable[[], Value]) -> Value:
    return cx.split(key, lambda each: select(cx, each, list(own.pool.keys or ()), use, otherwise))


def _no_key() -> Value:
    raise Raises("KeyError")


@_method(_is_record, operator.getitem)
def _get_field(cx: Context, own: Handle, key: Value) -> Value:
    return _field(cx, own, key, functools.partial(access.load, cx, own), _no_key)


@_method(_is_record, dict.get)
def _get_field_or(cx: Context, own: Handle, key: Value, default: Value = NONE, /) -> Value:
    return _field(cx, own, key, functools.partial(access.load, cx, own), lambda: default)


@_method(_is_record, operator.setitem)
def _set_field(cx: Context, own: Handle, key: Value, item: Value) -> Value:
    def add() -> Value:
        access.loosen(cx, own)
        return NONE

    return _field(cx, own, key, lambda name: access.store(cx, own, name, "0", item), add)


_method(_is_record, len)(lambda cx, own, /: Const(len(own.pool.keys)))
_method(_is_record, operator.contains)(
    lambda cx, own, key: _field(cx, own, key, lambda _: Const(True), lambda: FALSE)
)
_method(_is_record, operator.delitem, dict.pop, dict.clear)(
    lambda cx, own, *_: access.loosen(cx, own)
)


@_method(_is_dict, operator.getitem)
def _look_up(cx: Context, own: Handle, key: Value) -> Value:
    return cx.call(recipes.look_up, own, key, Const(own.pool.sort[1]))


@operation(defaultdict, pure=False)
def _defaultdict(cx: Context, factory: Value, /) -> Value:
    return access.create(cx, (defaultdict, cx.static(factory, "The factory")), Const(0))


def _is_any_dict(cx: Context, args: Sequence[Value]) -> bool:
    return _is_dict(cx, args) or _is_record(cx, args)


_method(_is_dict, dict.get)(by_recipe(recipes.get))
_method(_is_dict, operator.setitem)(by_recipe(recipes.put))
_method(_is_dict, operator.delitem, dict.pop)(by_recipe(recipes.take))
_method(_is_any_dict, dict.setdefault)(by_recipe(recipes.set_default))
_method(_is_any_dict, dict.update)(by_recipe(recipes.update))
_method(lambda cx, args: _is_dict(cx, args) or _is_long(cx, args), dict, dict.copy)(
    by_recipe(recipes.dict_of)
)
for _mode in ("keys", "values", "items"):
    special(lambda cx, args: True, getattr(dict, _mode), getattr(OrderedDict, _mode), pure=False)(
        functools.partial(lambda mode, cx, own, /: Cursor((own,), mode), _mode)
    )

# Sets

operation(set, pure=False)(by_recipe(recipes.set_of))
for _set_method, _recipe in {
    set.add: recipes.add,
    set.discard: recipes.discard,
    set.remove: recipes.remove_member,
    set.update: recipes.add_all,
}.items():
    _method(_is_set, _set_method)(by_recipe(_recipe))
