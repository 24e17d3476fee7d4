"""Reshaping, joining and rearranging arrays. NumPy itself says where each element goes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec.translate import arrays
from shmvec.translate.arrays import ask
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.operations.table import attribute, of_constants, operation
from shmvec.translate.values import (
    NONE,
    Array,
    Buffer,
    Const,
    Namespace,
    Value,
    c_strides,
    model,
    same,
    strides_of,
)

_LARGEST_MAP = 1 << 20


def _arranged(function: Any, cx: Context, args: Any, kwargs: Any) -> Callable[[Any], Any]:
    known = [cx.static(each) for each in args]
    named = {name: cx.static(each) for name, each in kwargs.items()}
    if "order" in named or any(isinstance(each, str) for each in known):
        raise Unsupported("Only C's order of elements is translated.")
    return lambda array: function(array, *known, **named)


def _viewing(function: Any, cx: Context, a: Value, /, *args: Value, **kwargs: Value) -> Value:
    """For functions that give a view if they can, and else a copy in C's order."""
    array, take = arrays.as_array(cx, a), _arranged(function, cx, args, kwargs)
    found = arrays.view(cx, array, take)
    found = found or arrays.view(cx, arrays.copy(cx, array, c_strides(array.shape)), take)
    if found is None or not (found.shape or isinstance(a, Array)):
        raise Unsupported(f"`{function.__name__}` is not translated for this value.")
    return found


for _name in ("reshape", "ravel", "squeeze", "transpose", "swapaxes"):
    for _function in (getattr(np, _name), getattr(np.ndarray, _name)):
        operation(_function)(functools.partial(_viewing, _function))
for _name in (
    "expand_dims",
    "moveaxis",
    "atleast_1d",
    "atleast_2d",
    "flip",
    "fliplr",
    "flipud",
    "rot90",
):
    operation(getattr(np, _name))(functools.partial(_viewing, getattr(np, _name)))
attribute(np.ndarray, "T")(lambda cx, a: cx.call(np.transpose, a))


@attribute(np.ndarray, "flags")
def _flags(cx: Context, a: Value) -> Value:
    def flag(name: str) -> Value:
        if name != "c_contiguous" or not (isinstance(a, Array) and a.size):
            raise Unsupported(f"An array's `flags.{name}` is not translated.")
        return Const(a.is_contiguous)

    return Namespace(flag)


@operation(np.ndarray.flatten)
def _flatten(cx: Context, a: Value) -> Value:
    array = arrays.as_array(cx, a)
    return cx.call(np.ravel, arrays.copy(cx, array, c_strides(array.shape)))


def offsets(array: Array) -> Any:
    """An array of the same shape and layout, of where each element lies."""
    if array.size > _LARGEST_MAP:
        raise Unsupported(
            f"An array of more than {_LARGEST_MAP:,} elements is rearranged.", kind="limit"
        )
    found = np.zeros_like(model(array), np.int64)
    for index, stride in zip(np.indices(array.shape, sparse=True), array.strides, strict=True):
        found += index * stride
    return found


def gather(cx: Context, array: Array, places: Any) -> Array:
    """A new array of the elements at these offsets."""
    table = cx.survey.tables.constant(np.array(places, np.int32), Buffer())
    assert isinstance(table, Array)
    at = arrays.reader(cx, table)
    return arrays.generate(
        cx, array.dtype, table.shape, lambda index: f"{array.text}[{at(index)}]", table.strides
    )


def _copying(function: Any, cx: Context, a: Value, /, *args: Value, **kwargs: Value) -> Value:
    """For functions that only move elements about, into a new array."""
    array, take = arrays.as_array(cx, a), _arranged(function, cx, args, kwargs)
    places = ask(lambda: take(offsets(array)))
    made = gather(cx, array, places)
    return made if isinstance(places, np.ndarray) else arrays.number(cx, made)


for _function in (np.roll, np.tile, np.repeat, np.ndarray.repeat, np.delete):
    operation(_function)(functools.partial(_copying, _function))


def _join(
    cx: Context,
    sequence: Value,
    shaped: Callable[[Value], Value],
    axis_of: Callable[[Array], Any],
    out: Value = NONE,
    dtype: Value = NONE,
) -> Value:
    """Concatenates the items, once each has been `shaped`."""
    wanted = arrays.static_dtype(cx, dtype)

    def join(parts: list[Any]) -> Value:
        axis = axis_of(parts[0])
        if isinstance(out, Array):
            ask(lambda: np.concatenate([model(each) for each in parts], axis, model(out)))
            parts = [arrays.copy(cx, each) if each.roots & out.roots else each for each in parts]
            arrays.will_write(cx, made := out)
        else:
            answer = ask(
                lambda: np.concatenate([model(each) for each in parts], axis, dtype=wanted)
            )
            made = cx.allocate(answer.dtype, answer.shape, strides_of(answer))
        start = 0
        for part in parts:
            index = (
                *[slice(None)] * (axis % len(made.shape)),
                slice(start, start + part.shape[axis]),
            )
            section = arrays.view(cx, made, lambda whole, index=index: whole[index])  # type: ignore[misc]
            assert section
            arrays.put(cx, section, part)
            start += part.shape[axis]
        return made

    if not isinstance(out, Array) and not same(out, NONE):
        raise Unsupported("`out` is translated only for an array.")
    if not (items := cx.items(sequence)):
        raise Raises("ValueError")
    return cx.resolve([shaped(each) for each in items], join)


@operation(np.concatenate)
def _concatenate(
    cx: Context, seq: Value, /, axis: Value | None = None, *, out: Value = NONE, dtype: Value = NONE
) -> Value:
    along = cx.static(axis, "An axis") if axis else 0
    if along is None and any(map(arrays.is_weak, cx.items(seq))):
        raise Unsupported("`np.concatenate` is not translated for Python's numbers.")
    shaped = functools.partial(cx.call, np.ravel if along is None else np.asarray)
    return _join(cx, seq, shaped, lambda _: along or 0, out, dtype)


@operation(np.stack)
def _stack(
    cx: Context, arrays: Value, axis: Value | None = None, *, out: Value = NONE, dtype: Value = NONE
) -> Value:
    along = cx.static(axis, "An axis") if axis else 0
    return _join(
        cx, arrays, lambda each: cx.call(np.expand_dims, each, along), lambda _: along, out, dtype
    )


@operation(np.hstack)
def _hstack(cx: Context, tup: Value, *, dtype: Value = NONE) -> Value:
    shaped = functools.partial(cx.call, np.atleast_1d)
    return _join(cx, tup, shaped, lambda first: min(1, len(first.shape) - 1), dtype=dtype)


@operation(np.vstack)
def _vstack(cx: Context, tup: Value, *, dtype: Value = NONE) -> Value:
    return _join(cx, tup, functools.partial(cx.call, np.atleast_2d), lambda _: 0, dtype=dtype)


@operation(np.append)
def _append(cx: Context, arr: Value, values: Value, axis: Value = NONE) -> Value:
    along = cx.static(axis, "An axis")
    shaped = functools.partial(cx.call, np.ravel if along is None else np.asarray)
    return _join(cx, cx.lift((arr, values)), shaped, lambda _: along or 0)


of_constants(np.pad, np.sort, np.argsort, np.unique, np.meshgrid, np.diag, np.flatnonzero)
