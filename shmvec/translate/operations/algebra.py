"""Products of matrices, sorting and padding, and NumPy's functions that are made of others."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.translate import arrays, ragged, recipes
from shmvec.translate.arrays import ask
from shmvec.translate.context import Context
from shmvec.translate.errors import Unsupported
from shmvec.translate.merging import address
from shmvec.translate.operations import shapes, ufuncs
from shmvec.translate.operations.heap import by_recipe
from shmvec.translate.operations.table import operation, special
from shmvec.translate.ragged import Ragged, element, lengths_of, room_of
from shmvec.translate.values import NONE, Array, Scalar, Value, model, same, text_of

for _function, _recipe in {
    math.isclose: recipes.is_close,
    math.prod: recipes.product_of,
    np.isclose: recipes.are_close,
    np.allclose: recipes.are_all_close,
    np.diff: recipes.differences,
    np.trapezoid: recipes.area,
    np.outer: recipes.outer,
    np.count_nonzero: recipes.count_nonzero,
    np.ptp: recipes.spread,
    np.isin: recipes.is_in,
    np.unravel_index: recipes.unravel,
    np.ravel_multi_index: recipes.ravel_index,
    np.interp: recipes.interpolated,
    np.searchsorted: recipes.place_among,
}.items():
    special(lambda cx, args: True, _function)(by_recipe(_recipe))


@special(lambda cx, args: True, np.pad)
def _pad(
    cx: Context,
    array: Value,
    pad_width: Value,
    mode: Value | None = None,
    *,
    constant_values: Value | None = None,
) -> Any:
    if isinstance(array, Ragged):
        return NotImplemented
    given, widths = arrays.as_array(cx, array), cx.static(pad_width, "The width of the padding")
    style: Any = cx.static(mode) if mode else "constant"
    if style in ("edge", "wrap", "reflect", "symmetric") and not constant_values:
        return shapes.gather(cx, given, ask(lambda: np.pad(shapes.offsets(given), widths, style)))
    fill = cx.static(constant_values, "The padding") if constant_values else 0
    if style != "constant" or not given.size:
        raise Unsupported("`np.pad` is not translated for this mode.")
    made = cx.lift(ask(lambda: np.pad(model(given), widths, constant_values=fill)))
    corner = np.argwhere(np.pad(np.ones(given.shape, bool), widths))[0].tolist()
    inside = tuple(slice(at, at + n) for at, n in zip(corner, given.shape, strict=True))
    cx.call(operator.setitem, made, inside, given)
    return made


def _is_computed(cx: Context, value: Value) -> bool:
    return isinstance(value, Scalar) and not value.origins


@special(lambda cx, args: isinstance(args[0], Array), np.roll)
def _roll(cx: Context, a: Array, shift: Value, axis: Value = NONE) -> Any:
    if not _is_computed(cx, shift) or not a.size:
        return NotImplemented
    along = cx.static(axis, "An axis")
    if along is None:
        return cx.call(np.reshape, cx.call(np.roll, cx.call(np.ravel, a), shift, 0), a.shape)
    answer = ask(lambda: np.roll(model(a), 1, operator.index(along)))
    length = a.shape[along]
    back = cx.scalar(int, f"shmvec_modulo(-{text_of(cx.call(operator.index, shift))}, {length})")

    def formula(index: Sequence[str]) -> str:
        moved = list(index)
        moved[along] = f"shmvec_wrap({index[along]} + {back.text}, {length})"
        return address(a, moved)

    return arrays.like(cx, answer, formula)


@special(lambda cx, args: isinstance(args[0], Array), np.rot90)
def _rot90(cx: Context, m: Value, k: Value = NONE, **axes: Value) -> Any:
    if not _is_computed(cx, k):
        return NotImplemented
    turns = text_of(cx.call(operator.index, k))
    arms = [
        (f"({turns} & 3) == {n}", functools.partial(cx.call, np.rot90, m, n, **axes))
        for n in range(4)
    ]
    return cx.switch(arms)


def _order(cx: Context, a: Value, ties_matter: bool) -> Value:
    """The stable order. NumPy's own has other ways with ties, so those are left to it."""
    lengths, dtype = lengths_of(a), room_of(a).dtype
    if len(lengths) != 1:
        raise Unsupported("Sorting is translated for arrays with one axis.")
    made = ragged.allocate(cx, np.dtype(np.int64), room_of(a).shape, lengths, ragged.usual_of(a))
    order, count = room_of(made).text, text_of(lengths[0])
    own, before = element(a, ["i"]), element(a, [f"{order}[k - 1]"])
    differs = f"{before} != {own}"
    if dtype.kind == "f" and not ties_matter:
        differs += f" || !signbit({before}) == !signbit({own})"
    is_sound = f"{own} == {own}" + (
        f" && (k == 0 || {differs})" if ties_matter or dtype.kind == "f" else ""
    )
    cx.code.emit(
        f"for (int64_t i = 0, k; i < {count}; i++) {{",
        f"for (k = i; k > 0 && {before} > {own}; k--) {order}[k] = {order}[k - 1];",
        f"{order}[k] = SHMVEC_IF({is_sound}, i);",
        "}",
    )
    return made


def _operand(cx: Context, a: Value) -> Value:
    return a if isinstance(a, Ragged) else cx.call(np.asarray, a)


@special(lambda cx, args: True, np.argsort, np.ndarray.argsort)
def _argsort(cx: Context, a: Value, *, kind: Value = NONE) -> Value:
    is_stable = cx.static(kind) in ("stable", "mergesort")
    return cx.split(_operand(cx, a), lambda each: _order(cx, each, not is_stable))


@special(lambda cx, args: True, np.sort)
def _sort(cx: Context, a: Value, /) -> Value:
    return cx.split(_operand(cx, a), lambda e: cx.call(operator.getitem, e, _order(cx, e, False)))


@operation(np.ndarray.sort, pure=False)
def _sort_in_place(cx: Context, a: Value, /) -> None:
    cx.call(operator.setitem, a, ..., _sort(cx, a))


special(lambda cx, args: True, np.unique)(by_recipe(recipes.unique))
special(lambda cx, args: True, np.median)(by_recipe(recipes.median))


def _is_matrix(cx: Context, args: Any) -> bool:
    return any(isinstance(each, Array) and len(each.shape) == 2 for each in args)


def _product(function: Any, cx: Context, a: Value, b: Value, /) -> Any:
    """Through the loop of `matmul`, if a probe shows that this gives what the function gives."""
    if isinstance(a, Ragged) or isinstance(b, Ragged):
        return NotImplemented
    pair = [arrays.as_array(cx, each) for each in (a, b)]
    answer = ask(lambda: function(*map(model, pair)))
    dtype = answer.dtype
    if any(len(each.shape) not in (1, 2) or not each.size for each in pair):
        raise Unsupported("A product is translated for vectors and matrices.")
    if dtype.kind == "f" and (
        any(e.dtype != dtype and not e.is_contiguous for e in pair)
        or (pair[0].roots & pair[1].roots)  # BLAS has another routine for a matrix and itself
        or max(each.size for each in pair) > 4096  # it may start threads
        or not _is_like_matmul(function, pair, dtype)
    ):
        raise Unsupported("A product is not translated for these matrices.")
    first, second = (arrays.as_array(cx, cx.call(np.asarray, each, dtype)) for each in pair)
    rows, inner = (1, *first.shape)[-2:]
    columns = second.shape[1] if len(second.shape) == 2 else 1
    made = cx.allocate(dtype, answer.shape)
    strides = [
        *(0, *first.strides)[-2:],
        *(*second.strides, 0)[:2],
        columns * (len(first.shape) == 2),
        int(len(second.shape) == 2),
    ]
    loop = cx.survey.tables.loop(np.matmul, (dtype,) * 3)
    steps = [0, 0, 0, *(each * dtype.itemsize for each in strides)]
    ufuncs.run_loop(
        cx, loop, [first.text, second.text, made.text], [1, rows, inner, columns], steps
    )
    return made


def _is_like_matmul(function: Any, pair: list[Array], dtype: Any) -> bool:
    generator, probes = np.random.default_rng(0), [model(each) for each in pair]
    for _ in range(0 if function in (np.matmul, operator.matmul) else 40):
        for each in probes:
            each[...] = generator.normal(size=each.shape) * 100
        if (
            function(*probes).tobytes()
            != np.matmul(*(e.astype(dtype, copy=False) for e in probes)).tobytes()
        ):
            return False
    return True


for _multiply in (operator.matmul, np.matmul, np.dot, np.ndarray.dot):
    special(_is_matrix, _multiply)(functools.partial(_product, _multiply))


@operation(np.linalg.norm)
def _norm(cx: Context, x: Value, ord: Value = NONE, axis: Value = NONE) -> Value:
    array, order = arrays.as_array(cx, x), cx.static(ord, "The order of a norm")
    real = cx.call(np.asarray, array, array.dtype if array.dtype.kind == "f" else float)
    is_vector = len(array.shape) == 1 or type(cx.static(axis)) is int
    if same(axis, NONE) and (order is None or (order == 2 and is_vector)):
        if not array.is_contiguous and len(array.shape) > 1:
            raise Unsupported("`np.linalg.norm` is not translated for arrays with this layout.")
        flat = cx.call(np.ravel, real)
        return cx.call(np.sqrt, cx.call(np.dot, flat, flat))
    if not is_vector or order not in (None, 1, 2, np.inf) or not array.size:
        raise Unsupported(
            "`np.linalg.norm` is translated for vectors, and the orders 1, 2 and inf."
        )
    if order in (1, np.inf):
        return cx.call(np.sum if order == 1 else np.max, cx.call(np.abs, real), axis)
    return cx.call(np.sqrt, cx.call(np.sum, cx.call(np.multiply, real, real), axis))
