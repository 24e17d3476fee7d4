"""Helper objects, enums, and arrays of text."""

import copy
import dataclasses
import enum
import functools
import operator
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.translate import attributes, recipes
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import Handle, is_helper
from shmvec.translate.operations.containers import select
from shmvec.translate.operations.table import (
    ATTRIBUTES,
    CLASSES,
    Operation,
    fallback,
    of_constants,
    special,
)
from shmvec.translate.texts import Coded
from shmvec.translate.values import (
    NONE,
    Array,
    Const,
    Items,
    Live,
    Union,
    Value,
    number_kind,
    text_of,
)

_LARGEST_NUMERAL = 15

# Helper objects


def _is_generated(kind: type, name: str) -> bool:
    """Whether `dataclass` has written this method, for exactly these fields."""
    method = vars(kind).get(name) if dataclasses.is_dataclass(kind) else None
    return isinstance(method, types.FunctionType) and method.__code__.co_filename == "<string>"


def _owner(kind: type, name: str) -> type:
    return next(base for base in kind.__mro__ if name in vars(base))


def _instance(cx: Context, kind: type, args: Sequence[Value], kwargs: dict[str, Value]) -> Any:
    if not is_helper(kind) or type(kind).__call__ is not type.__call__:
        return NotImplemented
    if getattr(kind, "__abstractmethods__", None):
        raise Raises("TypeError")
    made = access.create(cx, (kind, None), Const(1))
    if _is_generated(owner := _owner(kind, "__init__"), "__init__"):
        _set_fields(cx, made, owner, args, dict(kwargs))
    elif owner is not object or args or kwargs:
        cx.call(attributes.special(cx, made, "__init__"), *args, **kwargs)
    return made


def _set_fields(cx: Context, made: Handle, kind: Any, args: Sequence[Value], named: Any) -> None:
    fields = dataclasses.fields(kind)
    if len(fields) != len(kind.__dataclass_fields__):
        raise Unsupported("A dataclass with an `InitVar` or a `ClassVar` is not translated.")
    names = [each.name for each in fields if each.init and not each.kw_only]
    given = dict(zip(names, args, strict=False))
    if (
        len(args) > len(names)
        or given.keys() & named
        or named.keys() - {e.name for e in fields if e.init}
    ):
        raise Raises("TypeError")
    for each in fields:
        value = (given | named).get(each.name)
        if value is None and each.default_factory is not dataclasses.MISSING:
            value = cx.call(Const(each.default_factory))
            value = access.born(cx, value, -1, (cx.site, each.name))
        elif value is None and each.default is not dataclasses.MISSING:
            value = cx.lift(each.default)
        if value is None and each.init:
            raise Raises("TypeError")
        if value is not None and kind.__dataclass_params__.frozen:
            access.store(cx, made, each.name, "0", value, is_new=True)
        elif value is not None:
            attributes.assign(cx, made, each.name, value)
    if hasattr(kind, "__post_init__"):
        cx.call(attributes.special(cx, made, "__post_init__"))


def _is_object(cx: Context, value: Value) -> bool:
    return isinstance(value, Handle | Live) and is_helper(cx.kind_of(value))


@special(lambda cx, args: any(_is_object(cx, each) for each in args), operator.eq)
def _eq(cx: Context, a: Value, b: Value) -> Value:
    a, b = (a, b) if _is_object(cx, a) else (b, a)
    kind, other = cx.kind_of(a), cx.kind_of(b)
    owner: Any = _owner(kind, "__eq__")
    is_plain = owner is object and _owner(other, "__eq__") is object
    if kind is not other and not isinstance(b, Const) and not is_plain:
        raise Unsupported(f"Comparing a {kind.__name__} with a {other.__name__} is not translated.")
    if owner is object or (_is_generated(owner, "__eq__") and kind is not other):
        return cx.call(operator.is_, a, b)
    if not _is_generated(owner, "__eq__"):
        return cx.call(attributes.special(cx, a, "__eq__"), b)
    names = [each.name for each in dataclasses.fields(owner) if each.compare]
    return cx.call(operator.eq, *(tuple(attributes.read(cx, e, n) for n in names) for e in (a, b)))


@special(lambda cx, args: all(_is_object(cx, each) for each in args), operator.is_, pure=False)
def _is(cx: Context, a: Value, b: Value) -> Any:
    if isinstance(a, Live) and isinstance(b, Live):
        access.demand(cx, cx.lift((a, b)) if a.node is not b.node else NONE)
    return NotImplemented


@special(lambda cx, args: isinstance(args[0], Handle), copy.copy)
def _copy(cx: Context, own: Handle) -> Any:
    return cx.call(own.kind, own) if own.kind in (list, dict) else NotImplemented


@special(lambda cx, args: isinstance(args[0], Handle) and args[0].kind is list, copy.deepcopy)
def _deepcopy(cx: Context, own: Handle) -> Value:
    return cx.call(recipes.deep_copy, own)


# Enums


def _member(cx: Context, kind: type, args: Sequence[Value], kwargs: dict[str, Value]) -> Any:
    if not isinstance(kind, enum.EnumMeta) or len(args) != 1 or kwargs:
        return NotImplemented
    members: dict[Any, Any] = {each.value: each for each in kind}  # type: ignore[var-annotated]

    def otherwise() -> Value:
        raise Raises("ValueError")

    def find(given: Value) -> Value:
        if cx.kind_of(given) is kind:
            return given
        return select(cx, given, list(members), lambda key: Const(members[key]), otherwise)

    return cx.split(args[0], find)


CLASSES.extend((_instance, _member))
_PASS_THEM_ON = (operator.is_, operator.setitem, operator.contains, operator.delitem)


def _is_whole(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, enum.IntEnum)


@fallback
def _with_enums(cx: Context, called: Operation, args: Sequence[Value], kwargs: Any) -> Any:
    """An `IntEnum` is an int to Python, but an int64 to NumPy."""
    function, values = called.function, [*args, *kwargs.values()]
    inner = [e for v in values for e in (v.items if isinstance(v, Items) else (v,))]
    if function in (operator.eq, operator.ne) and not any(map(_is_whole, values)):
        kinds = [cx.kind_of(each) for each in values]
        plain = [k for k in kinds if issubclass(k, enum.Enum) and k.__eq__ is object.__eq__]
        if len(plain) == 1 and not any(isinstance(each, Array | Live | Handle) for each in values):
            return Const(function is operator.ne)
    if not any(map(_is_whole, inner)):
        return NotImplemented
    module = getattr(getattr(function, "__objclass__", function), "__module__", None) or "numpy"
    is_numpys = module.startswith("numpy")
    is_operator = module in ("_operator", "math") and function not in _PASS_THEM_ON
    if function is operator.getitem and issubclass(cx.kind_of(args[0]), dict | tuple):
        is_operator = _is_whole(args[1]) and issubclass(cx.kind_of(args[0]), tuple)
    if not (is_numpys or is_operator or function in (range, slice, abs, divmod)):
        return NotImplemented
    kinds = [cx.kind_of(each) for each in values]
    is_wide = is_numpys or any(issubclass(each, np.ndarray | np.generic) for each in kinds)
    whole = np.int64 if is_wide and function is not np.ndarray.__setitem__ else int

    def plain_(value: Value) -> Value:
        if isinstance(value, Items) and is_numpys:
            return dataclasses.replace(value, items=tuple(map(plain_, value.items)))
        return Const(whole(cx.known(value))) if _is_whole(value) else value

    given = [plain_(each) for each in values]
    if not any(map(_is_whole, values)) and not is_numpys:
        return NotImplemented
    return cx.call(
        function, *given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True))
    )


# Texts


def _is_whole_number(cx: Context, args: Sequence[Value]) -> bool:
    kind = number_kind(args[0]) if len(args) == 1 and not isinstance(args[0], Const) else None
    return kind is not None and np.dtype(kind).kind in "iu"


@special(_is_whole_number, str)
def _numeral(cx: Context, number: Value, /) -> Value:
    """C holds only texts that it knows beforehand."""

    def otherwise() -> Value:
        raise Unsupported(f"`str` is translated for the numbers from 0 to {_LARGEST_NUMERAL}.")

    return select(cx, number, [*range(_LARGEST_NUMERAL + 1)], lambda n: Const(str(n)), otherwise)


# Arrays of text


def _is_coded(cx: Context, args: Sequence[Value]) -> bool:
    return bool(args) and isinstance(args[0], Coded)


def _rearranged(function: Any, cx: Context, a: Coded, /, *args: Value) -> Value:
    def decoded(codes: Value) -> Value:
        if not number_kind(codes):
            return dataclasses.replace(a, parts=(codes,))
        if len(a.words) > 64:
            raise Unsupported("An array has more than 64 different texts.", kind="limit")
        return (
            Union(text_of(codes), tuple(map(Const, a.words)))
            if len(a.words) > 1
            else Const(a.words[0])
        )

    return cx.split(cx.call(function, a.parts[0], *args), decoded)


for _function in (operator.getitem, np.ndarray.ravel, np.ndarray.flatten, np.ndarray.reshape):
    special(_is_coded, _function)(functools.partial(_rearranged, _function))
special(_is_coded, len)(lambda cx, a, /: cx.call(len, a.parts[0]))
for _name in ("shape", "size", "ndim"):
    ATTRIBUTES[Coded, _name] = functools.partial(
        lambda name, cx, a: attributes.read(cx, a.parts[0], name), _name
    )


def _compared(function: Any, cx: Context, a: Coded, b: Value) -> Value:
    answers = function(a.words, cx.static(b, "What an array of text is compared with"))
    if np.shape(answers) != a.words.shape or np.ndim(cx.static(b)):
        raise Unsupported("An array of text is compared with something other than a text.")
    return cx.call(operator.getitem, cx.lift(answers), a.parts[0])


for _function in (operator.eq, operator.ne):
    special(_is_coded, _function)(functools.partial(_compared, _function))
of_constants(bytes, ord, chr, format, bytes.decode, str.encode, str.strip, str.index, str.find)
of_constants(str.isdigit, str.isalpha, str.isupper, str.islower, str.replace, str.count)
