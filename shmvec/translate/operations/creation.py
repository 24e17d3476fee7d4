"""Making arrays and NumPy's scalars, and converting between their types."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec.translate import arrays, values
from shmvec.translate.arrays import ask, sample, static_dtype
from shmvec.translate.context import Context
from shmvec.translate.errors import Unsupported
from shmvec.translate.operations.table import attribute, of_constants, operation
from shmvec.translate.values import (
    C_TYPES,
    NONE,
    TRUE,
    Array,
    Const,
    Dtype,
    Entries,
    Ref,
    Value,
    c_strides,
    model,
    number_kind,
    strides_of,
)


def _converted(cx: Context, array: Array, dtype: Dtype | None, always_copy: bool) -> Array:
    if dtype is None or dtype == array.dtype:
        return arrays.copy(cx, array) if always_copy else array
    strides = strides_of(np.empty_like(model(array)))
    return arrays.generate(cx, dtype, array.shape, arrays.reader(cx, array, dtype), strides)


@operation(np.array)
def _array(cx: Context, object: Value, dtype: Value = NONE, *, copy: Value = TRUE) -> Value:
    wanted, copies = static_dtype(cx, dtype), cx.static(copy)
    if copies is False:
        raise Unsupported("`copy=False` is not translated.", "Use np.asarray.")
    if isinstance(object, Array):
        return _converted(cx, object, wanted, bool(copies))
    tree = arrays.nested(cx, object)
    if wanted is not None:
        return arrays.assemble(cx, tree, wanted)

    def assemble(leaves: list[Value]) -> Value:
        rest = iter(leaves)
        return arrays.assemble(cx, arrays.mapped(tree, lambda _: next(rest)), None)

    return cx.resolve(arrays.leaves(tree), assemble)


@operation(np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    return _array(cx, a, dtype, copy=NONE)


@operation(np.ascontiguousarray)
def _ascontiguousarray(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    def laid_out(array: Value) -> Value:
        assert isinstance(array, Array)
        return cx.call(np.atleast_1d, array if array.is_contiguous else _copy(cx, array))

    return cx.split(_asarray(cx, a, dtype), laid_out)


@operation(np.ndarray.astype)
def _astype(cx: Context, a: Value, dtype: Value, *, copy: Value = TRUE) -> Value:
    made = _converted(cx, arrays.as_array(cx, a), static_dtype(cx, dtype), cx.static(copy))
    return made if isinstance(a, Array) else arrays.number(cx, made)


def _scalar_type(kind: type, cx: Context, a: Value, /) -> Value:
    if number_kind(a):
        return cx.scalar(kind, arrays.reader(cx, a, np.dtype(kind))([]))
    return arrays.number(cx, _asarray(cx, a, Const(kind)))


for _dtype in C_TYPES:
    operation(_dtype.type)(functools.partial(_scalar_type, _dtype.type))


@operation(np.ndarray.copy)
def _copy(cx: Context, a: Value) -> Value:
    return arrays.copy(cx, a, c_strides(a.shape)) if isinstance(a, Array) else a


operation(np.copy)(lambda cx, a: _array(cx, a))


@operation(np.full)
def _full(cx: Context, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    extent, wanted = cx.static(shape, "An array's shape"), static_dtype(cx, dtype)
    fill = arrays.operand(cx, fill_value)
    answer = ask(lambda: np.full(extent, sample(fill), wanted))
    return arrays.like(cx, answer, arrays.reader(cx, fill, answer.dtype))


def _filled(fill: int, cx: Context, shape: Value, dtype: Value = NONE) -> Value:
    return _full(cx, shape, Const(fill), Const(static_dtype(cx, dtype) or np.dtype(float)))


@operation(np.full_like)
def _full_like(cx: Context, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    original, wanted = arrays.as_array(cx, a), static_dtype(cx, dtype)
    fill = arrays.operand(cx, fill_value)
    answer = ask(lambda: np.full_like(model(original), sample(fill), wanted))
    return arrays.like(cx, answer, arrays.reader(cx, fill, answer.dtype))


def _filled_like(fill: int, cx: Context, a: Value, dtype: Value = NONE) -> Value:
    return _full_like(cx, a, Const(fill), dtype)


operation(np.zeros)(functools.partial(_filled, 0))
operation(np.ones)(functools.partial(_filled, 1))
operation(np.empty, pure=False)(functools.partial(_filled, 0))
operation(np.zeros_like)(functools.partial(_filled_like, 0))
operation(np.ones_like)(functools.partial(_filled_like, 1))
operation(np.empty_like, pure=False)(functools.partial(_filled_like, 0))
of_constants(np.iinfo, np.finfo, np.can_cast, np.indices, np.tril, np.triu)
of_constants(np.arange, np.linspace, np.eye, np.identity, np.dtype, np.issubdtype, np.result_type)


@operation(np.ndarray.fill, pure=False)
def _fill(cx: Context, a: Value, value: Value, /) -> None:
    if not isinstance(a, Array) or number_kind(value) is None:
        raise Unsupported("`fill` is translated for an array and a number.")
    arrays.store(cx, a, value)


@operation(np.ndarray.item)
def _item(cx: Context, a: Value) -> Value:
    kind = type(ask(lambda: sample(a).item()))
    if isinstance(a, Array):
        a = cx.scalar(a.dtype.type, f"{a.text}[0]")
    return cx.call(kind, a)


@operation(np.ndarray.tolist)
def _tolist(cx: Context, a: Value) -> Value:
    if isinstance(a, Array) and a.shape:
        return cx.lift([_tolist(cx, row) for row in cx.items(a)])
    return _item(cx, a)


@operation(np.isscalar)
def _isscalar(cx: Context, element: Value) -> Value:
    return Const(number_kind(element) is not None)


def _about(read: Callable[[Any], Any], cx: Context, a: Value) -> Value:
    return cx.lift(read(sample(arrays.operand(cx, a))))


for _function in (np.shape, np.ndim, np.size):
    operation(_function)(functools.partial(_about, _function))
    for _kind in (np.ndarray, np.generic):
        attribute(_kind, _function.__name__)(functools.partial(_about, _function))
for _kind in (np.ndarray, np.generic):
    attribute(_kind, "dtype")(lambda cx, a: Const(arrays.dtype_of(a)))


def _copied(deep: bool, cx: Context, x: Value) -> Value:
    kind = cx.kind_of(x)
    if isinstance(x, Array):
        return arrays.copy(cx, x)
    if isinstance(x, Const) or number_kind(x):
        return x

    def part(each: Value) -> Value:
        return cx.call(copy.deepcopy, each) if deep else each

    parts = list(cx.entries(x, exact=False).values()) if kind is dict else cx.items(x)
    shared = [each for each in values.parts(x, cx.store) if isinstance(each, Array | Ref)]
    if deep and len(set(shared)) < len(shared):
        raise Unsupported("`deepcopy` meets one array or list under two names.")
    if kind is dict:
        made = cx.call(dict, x)
        for key, each in cx.entries(x, exact=False).items() if deep else ():
            cx.call(dict.update, made, Entries({key: part(each)}))
        return made
    if kind is list or (kind is tuple or hasattr(kind, "_fields")):
        items = [part(each) for each in parts]
        return cx.call(kind, *items) if hasattr(kind, "_fields") else cx.lift(kind(items))
    raise Unsupported(f"Copying a {kind.__name__} is not translated.")


operation(copy.copy)(functools.partial(_copied, False))
operation(copy.deepcopy)(functools.partial(_copied, True))
