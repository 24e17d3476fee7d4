"""Python's operators, its own numbers, and `math` and `time`."""

import functools
import math
import operator
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec.translate import arrays, attributes, cursors, iteration, ragged
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.operations import containers, ufuncs
from shmvec.translate.operations.table import of_constants, operation
from shmvec.translate.values import (
    FALSE,
    NONE,
    PYTHON_NUMBERS,
    TRUE,
    Array,
    Const,
    Queue,
    Scalar,
    Value,
    identity,
    number_kind,
    same,
    text_of,
)

_FLOAT, _INT = np.dtype(np.float64), np.dtype(np.int64)

# For each operator: its ufunc, and its C for Python's ints and for its floats.
_BINARY: dict[str, tuple[Any, str | None, str | None]] = {
    "add": (np.add, "SHMVEC_CHECKED(add, int64_t, {0}, {1})", "{0} + {1}"),
    "sub": (np.subtract, "SHMVEC_CHECKED(sub, int64_t, {0}, {1})", "{0} - {1}"),
    "mul": (np.multiply, "SHMVEC_CHECKED(mul, int64_t, {0}, {1})", "{0} * {1}"),
    "truediv": (np.divide, None, "shmvec_divide({0}, {1})"),
    "floordiv": (
        np.floor_divide,
        "shmvec_floor_divide({0}, {1}, INT64_MIN)",
        "shmvec_float_floor_divide({0}, {1})",
    ),
    "mod": (np.remainder, "shmvec_modulo({0}, {1})", "shmvec_float_modulo({0}, {1})"),
    "pow": (np.power, "shmvec_power({0}, {1}, false)", "shmvec_finite(shmvec_pow({0}, {1}))"),
    "lshift": (np.left_shift, "shmvec_shift_left({0}, {1})", None),
    "rshift": (np.right_shift, "shmvec_shift_right({0}, {1})", None),
    "and": (np.bitwise_and, "{0} & {1}", None),
    "or": (np.bitwise_or, "{0} | {1}", None),
    "xor": (np.bitwise_xor, "{0} ^ {1}", None),
}
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNARY: dict[Any, tuple[Any, str, str | None]] = {
    operator.neg: (np.negative, "SHMVEC_CHECKED(sub, int64_t, 0, {0})", "-{0}"),
    operator.pos: (np.positive, "{0}", "{0}"),
    operator.invert: (np.invert, "~(int64_t){0}", None),
    abs: (np.absolute, "{0} < 0 ? SHMVEC_CHECKED(sub, int64_t, 0, {0}) : {0}", "fabs({0})"),
}


def _is_numpy(value: Value) -> bool:
    return isinstance(value, Array) or number_kind(value) not in (None, *PYTHON_NUMBERS)


def _real(value: Value, exact: bool = False) -> str:
    if number_kind(value) is int and exact:
        return f"shmvec_exact({text_of(value)})"
    return arrays.convert(text_of(value), number_kind(value), _FLOAT)


def _whole(value: Value) -> str:
    return arrays.convert(text_of(value), number_kind(value), _INT, checked=True)


def _binary(name: str, cx: Context, a: Value, b: Value) -> Value:
    result = _arithmetic(name, cx, a, b)
    is_whole = isinstance(result, Scalar) and np.dtype(result.kind).kind == "i"
    if name in ("add", "sub") and is_whole and number_kind(a) and number_kind(b):
        cx.sums[text_of(result)] = ragged.combined(cx, a, b, 1 if name == "add" else -1)
    return result


def _arithmetic(name: str, cx: Context, a: Value, b: Value) -> Value:
    ufunc, for_ints, for_floats = _BINARY[name]
    kinds = {number_kind(a), number_kind(b)}
    if not isinstance(a, Array) and not isinstance(b, Array) and None in kinds:
        return containers.binary(cx, name, a, b)
    if _is_numpy(a) or _is_numpy(b):
        return ufuncs.apply(cx, ufunc, [a, b], as_operator=True)
    is_inverse = name == "pow" and isinstance(b, Const) and b.value < 0
    if float not in kinds and for_ints and not is_inverse:
        kind = bool if kinds == {bool} and name in ("and", "or", "xor") else int
        return cx.scalar(kind, for_ints.format(_whole(a), _whole(b)))
    if for_floats is None:
        raise Raises("TypeError")
    exact = name == "truediv" and float not in kinds
    return cx.scalar(float, for_floats.format(_real(a, exact), _real(b, exact)))


def _in_place(name: str, cx: Context, a: Value, b: Value) -> Value:
    if isinstance(a, Array):
        return ufuncs.apply(cx, _BINARY[name][0], [a, b], as_operator=True, out=a)
    if (
        cx.kind_of(a) is list
        and name == "add"
        and not issubclass(cx.kind_of(b), np.ndarray | np.generic)
    ):
        cx.call(list.extend, a, b)
        return a
    if attributes.has_special(cx, a, f"__i{name}__"):
        return cx.call(attributes.special(cx, a, f"__i{name}__"), b)
    if hasattr(cx.kind_of(a), f"__i{name}__"):
        raise Unsupported(f"This operator is not translated for a {cx.kind_of(a).__name__}.")
    return cx.call(getattr(operator, f"__{name}__"), a, b)


def _compare(name: str, cx: Context, a: Value, b: Value) -> Value:
    kinds = {number_kind(a), number_kind(b)}
    if None in kinds and not isinstance(a, Array) and not isinstance(b, Array):
        return containers.compare(cx, name, a, b)
    if _is_numpy(a) or _is_numpy(b):
        return ufuncs.apply(cx, _COMPARISONS[name], [a, b], as_operator=True)
    texts = [_real(each, True) if float in kinds else _whole(each) for each in (a, b)]
    template = ufuncs.template(_COMPARISONS[name], _FLOAT if float in kinds else _INT)
    assert template
    return cx.scalar(bool, template.format(*texts))


def _unary(function: Any, cx: Context, a: Value) -> Value:
    ufunc, for_ints, for_floats = _UNARY[function]
    if _is_numpy(a):
        return ufuncs.apply(cx, ufunc, [a], as_operator=True)
    if number_kind(a) is float and for_floats:
        return cx.scalar(float, for_floats.format(text_of(a)))
    if number_kind(a) is not int and (number_kind(a) is not bool or function is operator.invert):
        raise _for_other(cx, a)
    return cx.scalar(int, for_ints.format(_whole(a)))


def _for_other(cx: Context, value: Value) -> Unsupported:
    if isinstance(value, Const) and value.value is None:
        return Raises("TypeError")
    return Unsupported(f"A number is needed here, not a {cx.kind_of(value).__name__}.")


for _name in _BINARY:
    operation(getattr(operator, f"__{_name}__"))(functools.partial(_binary, _name))
    operation(getattr(operator, f"__i{_name}__"), pure=False)(functools.partial(_in_place, _name))
for _name in _COMPARISONS:
    operation(getattr(operator, _name))(functools.partial(_compare, _name))
for _function in _UNARY:
    operation(_function)(functools.partial(_unary, _function))


@operation(operator.is_, pure=False)
def _is(cx: Context, a: Value, b: Value) -> Value:
    kinds = cx.kind_of(a), cx.kind_of(b)
    if kinds[0] is not kinds[1]:
        return FALSE
    if kinds[0] is bool:
        return cx.call(operator.eq, a, b)
    if number_kind(a) is None and kinds[0] not in (str, bytes):
        if same(a, b):
            return TRUE
        if isinstance(a, Const) and isinstance(b, Const):
            return Const(identity(a) == identity(b))
        cx.demand(NONE if kinds[0] is np.ndarray else cx.lift((a, b)))
    raise Unsupported(f"`is` is not translated for a {kinds[0].__name__}.")


@operation(operator.not_)
def _not(cx: Context, a: Value) -> Value:
    truth = cx.truth(a)
    return (
        Const(not truth.value)
        if isinstance(truth, Const)
        else cx.scalar(bool, f"!{text_of(truth)}")
    )


@operation(bool)
def _bool(cx: Context, a: Value, /) -> Value:
    if isinstance(a, Array):
        if a.size != 1:
            raise Raises("ValueError")
        return cx.scalar(bool, f"{a.text}[0] != 0")
    if number_kind(a):
        return cx.scalar(bool, f"{text_of(a)} != 0")
    if attributes.has_special(cx, a, "__bool__"):
        return cx.call(attributes.special(cx, a, "__bool__"))
    return (
        cx.call(bool, cx.call(len, a))
        if hasattr(cx.kind_of(a), "__len__")
        else _plainly_true(cx, a)
    )


def _plainly_true(cx: Context, a: Value) -> Value:
    if hasattr(cx.kind_of(a), "__bool__"):
        raise Unsupported(f"The truth of a {cx.kind_of(a).__name__} is not translated.")
    return TRUE


def _number(cx: Context, value: Value) -> Value:
    value = arrays.number(cx, value)
    if number_kind(value) is None:
        raise _for_other(cx, value)
    return value


@operation(float)
def _float(cx: Context, a: Value, /) -> Value:
    return cx.scalar(float, _real(_number(cx, a)))


@operation(int)
def _int(cx: Context, a: Value, /) -> Value:
    made = cx.scalar(int, _whole(a := _number(cx, a)))
    if arrays.dtype_of(a).kind == "i":
        cx.sums[made.text] = ragged.terms_of(cx, a)
    return made


@operation(operator.index)
def _index(cx: Context, a: Value, /) -> Value:
    a = _number(cx, a)
    arrays.ask(lambda: operator.index(arrays.sample(a)))
    return a if number_kind(a) is int else cx.call(int, a)


@operation(round)
def _round(cx: Context, number: Value, ndigits: Value = NONE) -> Value:
    digits = cx.static(ndigits, "The number of digits")
    if isinstance(number, Array):
        raise Raises("TypeError")
    is_real = arrays.dtype_of(_number(cx, number)).kind == "f"
    if digits is None and number_kind(number) is not np.bool_:
        return cx.call(int, cx.scalar(float, f"rint({_real(number)})") if is_real else number)
    if _is_numpy(number) and is_real:
        return cx.call(np.round, number, ndigits)
    if _is_numpy(number) or type(digits) is not int or not 0 <= digits <= 22:
        raise Unsupported("`round` is translated for 0 to 22 digits.")
    if not is_real:
        return cx.call(int, number)
    return cx.scalar(float, f"shmvec_round({text_of(number)}, {digits})")


@operation(pow)
def _pow(cx: Context, base: Value, exp: Value) -> Value:
    return cx.call(operator.pow, base, exp)


@operation(divmod)
def _divmod(cx: Context, a: Value, b: Value, /) -> Value:
    return cx.lift((cx.call(operator.floordiv, a, b), cx.call(operator.mod, a, b)))


def _extreme(better: Any, cx: Context, *args: Value, key: Value = NONE) -> Value:
    items = cx.items(args[0]) if len(args) == 1 else list(args)
    if not items:
        raise Raises("ValueError")
    ranks = items if same(key, NONE) else [cx.call(key, item) for item in items]
    best = cx.lift((items[0], ranks[0]))
    for pair in zip(items[1:], ranks[1:], strict=True):
        wins = cx.truth(cx.call(better, pair[1], cx.items(best)[1]))
        best = cx.branch(wins, functools.partial(cx.lift, pair), functools.partial(cx.lift, best))
    return cx.items(best)[0]


operation(min)(functools.partial(_extreme, operator.lt))
operation(max)(functools.partial(_extreme, operator.gt))


@operation(sum)
def _sum(cx: Context, iterable: Value, /, start: Value | None = None) -> Value:
    total, lost = (object(), "total"), (object(), "lost")
    cx.store[total], cx.store[lost] = start or Const(0), Const(0.0)

    def add(values: list[Value]) -> None:
        kinds = [number_kind(each) for each in values]
        if sys.version_info >= (3, 12) and kinds[0] is float:
            if kinds[1] is float:
                more = cx.scalar(float, f"shmvec_lost_in_sum({', '.join(map(text_of, values))})")
                cx.store[lost] = cx.call(operator.add, cx.store[lost], more)
            else:
                cx.leave_if(f"{text_of(cx.store[lost])} != 0", "A sum mixes types.", "rare")
        cx.store[total] = cx.call(operator.add, *values)

    def each(item: Value) -> None:
        cx.resolve([cx.store[total], item], add)

    if isinstance(iterable, Queue | Array) or cursors.wants_loop(cx, iterable):
        iteration.for_each(cx, iterable, each, None)
    else:
        for item in cx.items(iterable):
            each(item)
    result, rest = cx.store.pop(total), cx.store.pop(lost)
    if isinstance(rest, Const):
        return result
    is_lost = cx.scalar(bool, f"{text_of(rest)} != 0")
    return cx.branch(is_lost, lambda: cx.call(operator.add, result, rest), lambda: result)


# math. Its `hypot`, `fsum` and gamma functions are not libm's.


def _libm(name: str, count: int) -> Callable[..., Value]:
    def run(cx: Context, *args: Value) -> Value:
        if len(args) != count:
            raise Unsupported(f"`math.{name}` is translated for {count} arguments.")
        listed = ", ".join(_real(_number(cx, each)) for each in args)
        return cx.scalar(float, f"shmvec_finite({name}({listed}))")

    return run


for _name in "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split():  # noqa: SIM905
    operation(getattr(math, _name))(_libm(_name, 1))
for _name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "fabs", "erf", "erfc"):
    operation(getattr(math, _name))(_libm(_name, 1))
for _name in ("atan2", "pow", "fmod", "copysign"):
    operation(getattr(math, _name))(_libm(_name, 2))


def _formula(kind: type, template: str) -> Callable[..., Value]:
    return lambda cx, a, /: cx.scalar(kind, template.format(_real(_number(cx, a))))


for _name in ("isnan", "isinf", "isfinite"):
    operation(getattr(math, _name))(_formula(bool, f"{_name}({{0}})"))
operation(math.degrees)(_formula(float, f"{{0}} * {180 / math.pi!r}"))
operation(math.radians)(_formula(float, f"{{0}} * {math.pi / 180!r}"))


def _rounding(name: str, cx: Context, a: Value, /) -> Value:
    a = _number(cx, a)
    if number_kind(a) in (int, bool):
        return cx.call(int, a)
    if name == "trunc" and not hasattr(cx.kind_of(a), "__trunc__"):
        raise Raises("TypeError")
    real = _real(a) if arrays.dtype_of(a).kind == "f" else f"shmvec_exact({_whole(a)})"
    return cx.call(int, Scalar(float, f"{name}({real})"))


for _name in ("floor", "ceil", "trunc"):
    operation(getattr(math, _name))(functools.partial(_rounding, _name))
of_constants(math.hypot, math.prod, math.gcd, math.factorial, math.comb, math.gamma, math.isclose)


def _clock(name: str, cx: Context) -> Value:
    return cx.scalar(float, f"shmvec_clock({name})")


operation(time.perf_counter, time.monotonic, pure=False)(
    functools.partial(_clock, "CLOCK_MONOTONIC")
)
operation(time.time, pure=False)(functools.partial(_clock, "CLOCK_REALTIME"))
