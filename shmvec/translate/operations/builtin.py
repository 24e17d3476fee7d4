"""Python's built-in functions for types, attributes and iteration."""

import collections.abc
import functools
import operator
import typing

from shmvec.translate import arrays, attributes, cursors
from shmvec.translate.context import Context
from shmvec.translate.cursors import Cursor, positional
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.operations.containers import any_of
from shmvec.translate.operations.table import of_constants, operation
from shmvec.translate.values import (
    ABSENT,
    FALSE,
    NONE,
    Const,
    Span,
    Union,
    Value,
    number_kind,
    options_of,
    same,
)


@operation(range)
def _range(cx: Context, *args: Value) -> Value:
    if not 1 <= len(args) <= 3:
        raise Raises("TypeError")
    bounds = [cx.call(operator.index, each) for each in args]
    start, stop, step = (*([Const(0), *bounds] if len(args) == 1 else bounds), Const(1))[:3]
    return Span(range, (start, stop, step))


@operation(slice, whole=True)
def _slice(cx: Context, *args: Value) -> Value:
    if not 1 <= len(args) <= 3:
        raise Raises("TypeError")

    def made(bounds: list[Value]) -> Value:
        start, stop, step = (*([NONE, *bounds] if len(bounds) == 1 else bounds), NONE)[:3]
        return Span(slice, (start, stop, step))

    def narrowed(bound: Value) -> Value:
        """Integers of several types, as an action is, would give as many slices."""
        is_mixed = isinstance(bound, Union) and all(map(number_kind, options_of(bound)))
        return cx.call(operator.index, bound) if is_mixed else bound

    return cx.resolve([narrowed(each) for each in args], made)


@operation(enumerate, pure=False)
def _enumerate(cx: Context, iterable: Value, start: Value | None = None) -> Value:
    return Cursor((positional(cx, iterable), cx.call(operator.index, start or 0)), "enumerate")


@operation(zip, pure=False)
def _zip(cx: Context, first: Value, /, *others: Value, strict: Value = FALSE) -> Value:
    sources = tuple(positional(cx, each) for each in (first, *others))
    for each in sources[1:] if cx.static(strict) else ():
        differs = cx.call(operator.ne, cursors.length(cx, sources[0]), cursors.length(cx, each))
        cx.branch(differs, _unequal, lambda: None)
    return Cursor(sources, "zip")


def _unequal() -> None:
    raise Raises("ValueError")


@operation(reversed, pure=False)
def _reversed(cx: Context, sequence: Value, /) -> Value:
    if cx.kind_of(sequence) in (set, frozenset, collections.abc.Iterator):
        raise Raises("TypeError")
    source = positional(cx, sequence)
    return Cursor((source, cursors.length(cx, source)), "reversed")


def _some(wanted: bool, cx: Context, iterable: Value, /) -> Value:
    found = any_of(cx, [functools.partial(cx.lift, each) for each in cx.items(iterable)], wanted)
    return found if wanted else cx.call(operator.not_, found)


operation(any)(functools.partial(_some, True))
operation(all)(functools.partial(_some, False))


@operation(isinstance, pure=False)
def _isinstance(cx: Context, obj: Value, kinds: Value, /) -> Value:
    own, wanted = cx.kind_of(obj), cx.static(kinds)
    if own in (object, collections.abc.Iterator, collections.abc.Collection):
        raise Unsupported("The type of this value is not known.")
    return Const(arrays.ask(lambda: issubclass(own, wanted)))


@operation(type, pure=False)
def _type(cx: Context, obj: Value, /) -> Value:
    _isinstance(cx, obj, Const(object))
    return Const(cx.kind_of(obj))


@operation(getattr, pure=False)
def _getattr(cx: Context, obj: Value, name: Value, default: Value | None = None, /) -> Value:
    if default is None:
        return attributes.read(cx, obj, cx.static(name))
    return attributes.read(cx, obj, cx.static(name), lambda: default)


@operation(hasattr, pure=False)
def _hasattr(cx: Context, obj: Value, name: Value, /) -> Value:
    return cx.split(_getattr(cx, obj, name, ABSENT), lambda each: Const(not same(each, ABSENT)))


@operation(setattr, pure=False)
def _setattr(cx: Context, obj: Value, name: Value, value: Value, /) -> None:
    attributes.assign(cx, obj, cx.static(name), value)


operation(object.__init__, pure=False)(lambda cx, own, /: None)
operation(typing.cast, pure=False, whole=True)(lambda cx, kind, value: value)
of_constants(str, repr, sorted, frozenset, issubclass)
of_constants(str.startswith, str.endswith, str.lower, str.upper, str.format, str.split, str.join)
