"""Sums, extremes and their kin. Floats are added in the order in which NumPy adds them."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec.translate import arrays
from shmvec.translate.arrays import ask, reader
from shmvec.translate.context import Context
from shmvec.translate.errors import Unsupported
from shmvec.translate.operations import ufuncs
from shmvec.translate.operations.table import of_constants, operation
from shmvec.translate.values import (
    FALSE,
    NONE,
    Array,
    Const,
    Dtype,
    Formula,
    Value,
    c_type,
    model,
)

_BUFFER = 8192  # NumPy sums what it has to convert in pieces of this many elements


@dataclass
class _Reduction:
    cx: Context
    array: Array
    axes: tuple[int, ...]
    answer: Any
    """NumPy's, for a model."""

    @property
    def count(self) -> int:
        return math.prod(self.array.shape[axis] for axis in self.axes)

    def index(self, outer: Any, inner: Any) -> list[str]:
        """Into the array, from an index into the answer and one along the reduced axes."""
        rank = len(self.array.shape)
        if len(outer) == rank:
            outer = [at for axis, at in enumerate(outer) if axis not in self.axes]
        kept, reduced = iter(outer), iter(inner)
        return [next(reduced if axis in self.axes else kept) for axis in range(rank)]

    def terms(self, element: Formula, outer: Any) -> list[str]:
        extent = [self.array.shape[axis] for axis in self.axes]
        return [element(self.index(outer, map(str, at))) for at in np.ndindex(*extent)]

    def fold(self, dtype: Dtype, first: str | None, combine: str, result: str = "r") -> Value:
        """Combines `r` with each term `x` in turn. `at` is then the term's number."""
        element = reader(self.cx, self.array, dtype, fuse=False)
        inner = [f"k{axis}" for axis in self.axes]
        heads = "".join(
            f"for (int64_t {k} = 0; {k} < {self.array.shape[axis]}; {k}++) "
            for k, axis in zip(inner, self.axes, strict=True)
        )

        def formula(outer: Any) -> str:
            start = first or element(self.index(outer, ["0"] * len(inner)))
            term = element(self.index(outer, inner))
            return (
                f"({{ {c_type(dtype)} r = {start}; int64_t at = 0, best = 0; {heads}"
                f"{{ const {c_type(dtype)} x = {term}; {combine}; at++; }} {result}; }})"
            )

        return self.plain(formula)

    def plain(self, formula: Formula) -> Value:
        made = arrays.like(self.cx, self.answer, formula)
        if isinstance(made, Array):
            made.formula = None  # its loops' counters could meet those of another
        return made


def _prepare(
    cx: Context, function: Any, a: Value, axis: Value, keepdims: Value, **named: Any
) -> _Reduction:
    array, along, keeps = arrays.as_array(cx, a), cx.static(axis, "An axis"), cx.static(keepdims)
    answer = ask(lambda: function(model(array), axis=along, keepdims=keeps, **named))
    rank = len(array.shape)
    listed = range(rank) if along is None or not rank else np.atleast_1d(along).tolist()
    return _Reduction(cx, array, tuple(sorted(each % rank for each in listed)), answer)


def _float_sum(job: _Reduction, dtype: Dtype) -> Value:
    cx, array, count = job.cx, job.array, job.count
    moving = [axis for axis, length in enumerate(array.shape) if length > 1]
    reduced = [axis for axis in moving if axis in job.axes]
    is_short = count < 8 and len(reduced) < 2 and (count < 3 or min(array.strides) >= 0)
    if is_short:
        element = reader(cx, array, dtype)
        return arrays.like(cx, job.answer, lambda at: " + ".join(["0", *job.terms(element, at)]))
    is_dense = array.is_contiguous or (len(moving) == 1 and array.strides[moving[0]] > 0)
    is_run = is_dense and reduced == [a for a in moving if reduced[0] <= a <= reduced[-1]]
    if not is_run or (array.dtype != dtype and array.size > _BUFFER):
        raise Unsupported("A sum is not translated for this layout.", "Sum a copy() of the array.")
    if reduced[-1] != moving[-1]:
        return job.fold(dtype, "0", "r += x")
    if array.dtype != dtype:
        array = arrays.generate(cx, dtype, array.shape, reader(cx, array, dtype))
    element, stride = reader(cx, array, fuse=False), array.strides[moving[-1]]
    zeros, name = ["0"] * len(job.axes), f"shmvec_sum_{c_type(dtype)}"
    return job.plain(lambda at: f"0 + {name}(&{element(job.index(at, zeros))}, {count}, {stride})")


@operation(np.sum, np.ndarray.sum)
def _sum(
    cx: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = FALSE
) -> Value:
    job = _prepare(cx, np.sum, a, axis, keepdims, dtype=arrays.static_dtype(cx, dtype))
    wide = job.answer.dtype
    return _float_sum(job, wide) if wide.kind == "f" else job.fold(wide, "0", "r += x")


@operation(np.prod, np.ndarray.prod)
def _prod(cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    job = _prepare(cx, np.prod, a, axis, keepdims)
    if job.answer.dtype.kind == "f" and not job.array.is_contiguous:
        raise Unsupported("A product is not translated for this layout.")
    return job.fold(job.answer.dtype, "1", "r *= x")


def _divided(cx: Context, total: Value, count: int) -> Value:
    """In doubles, and then back to the total's own type."""
    if count <= 0:
        raise Unsupported("The mean of no numbers is not translated.")
    dtype = arrays.dtype_of(total)
    element = reader(cx, total, None if count < 2**24 else np.dtype(float))
    answer = arrays.sample(total)
    return arrays.like(cx, answer, lambda at: f"({c_type(dtype)})({element(at)} / {count})")


@operation(np.mean, np.ndarray.mean)
def _mean(cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    job = _prepare(cx, np.mean, a, axis, keepdims)
    return _divided(cx, _float_sum(job, job.answer.dtype), job.count)


@operation(np.var, np.ndarray.var)
def _var(
    cx: Context, a: Value, axis: Value = NONE, *, ddof: Value | None = None, keepdims: Value = FALSE
) -> Value:
    job = _prepare(cx, np.var, a, axis, keepdims)
    fewer = operator.index(cx.static(ddof)) if ddof else 0
    deviations = cx.call(np.subtract, job.array, _mean(cx, job.array, axis, keepdims=Const(True)))
    squares = cx.call(np.square, deviations)
    return _divided(cx, _sum(cx, squares, axis, keepdims=keepdims), job.count - fewer)


@operation(np.std, np.ndarray.std)
def _std(
    cx: Context, a: Value, axis: Value = NONE, *, ddof: Value | None = None, keepdims: Value = FALSE
) -> Value:
    return cx.call(np.sqrt, _var(cx, a, axis, ddof=ddof, keepdims=keepdims))


def _extreme(
    ufunc: Any, cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE
) -> Value:
    job = _prepare(cx, np.max, a, axis, keepdims)
    dtype, name = job.array.dtype, c_type(job.array.dtype)
    if (
        dtype.kind != "f"
        and job.axes == (0,)
        and job.count == 2
        and job.array.is_contiguous
        and job.answer.size > 1
    ):
        rows = cx.items(cx.call(np.reshape, job.array, (2, -1)))  # one long loop runs in vectors
        return cx.call(np.reshape, cx.call(ufunc, *rows), job.answer.shape)
    if dtype.kind == "f":  # NumPy's order of comparisons decides between 0 and -0
        combine = f"shmvec_{ufunc.__name__[:3]}_{name}(shmvec_untied_{name}(r, x), x)"
    else:
        combine = str(ufuncs.template(ufunc, dtype)).format("r", "x")
    return job.fold(dtype, None, f"r = {combine}")


operation(np.max, np.amax, np.ndarray.max)(functools.partial(_extreme, np.maximum))
operation(np.min, np.amin, np.ndarray.min)(functools.partial(_extreme, np.minimum))


def _position(
    order: str, cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE
) -> Value:
    job = _prepare(cx, np.argmax, a, axis, keepdims)
    better = f"x {order} r"
    if job.array.dtype.kind == "f":  # the first NaN wins
        better = f"!isnan(r) && (isnan(x) || {better})"
    return job.fold(job.array.dtype, None, f"if ({better}) r = x, best = at", "best")


operation(np.argmax, np.ndarray.argmax)(functools.partial(_position, ">"))
operation(np.argmin, np.ndarray.argmin)(functools.partial(_position, "<"))


def _logical(first: str, sign: str) -> Callable[..., Value]:
    def run(cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
        return _prepare(cx, np.any, a, axis, keepdims).fold(np.dtype(bool), first, f"r {sign}= x")

    return run


operation(np.any, np.ndarray.any)(_logical("false", "|"))
operation(np.all, np.ndarray.all)(_logical("true", "&"))


@operation(np.array_equal)
def _array_equal(cx: Context, a1: Value, a2: Value) -> Value:
    first, second = arrays.as_array(cx, a1), arrays.as_array(cx, a2)
    if first.shape != second.shape:
        return FALSE
    return cx.call(bool, cx.call(np.all, cx.call(np.equal, first, second)))


@operation(np.cumsum, np.ndarray.cumsum)
def _cumsum(cx: Context, a: Value) -> Value:
    flat = cx.call(np.ravel, arrays.as_array(cx, a))
    assert isinstance(flat, Array)
    made = cx.allocate(np.cumsum(model(flat)).dtype, flat.shape)
    term = reader(cx, flat, made.dtype, fuse=False)(["k"])
    total = f"k ? {made.text}[k - 1] + {term} : {term}"
    cx.code.emit(f"for (int64_t k = 0; k < {flat.size}; k++) {made.text}[k] = {total};")
    return made


of_constants(np.median, np.count_nonzero, np.cumprod)
