"""NumPy's elementwise functions. Those that C's operators do not give exactly run NumPy's loops."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.translate import arrays
from shmvec.translate.arrays import ask, dtype_of, reader, sample, shape_of
from shmvec.translate.context import Context, Unknown
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.operations.table import of_constants, operation
from shmvec.translate.values import (
    NONE,
    Array,
    Const,
    Dtype,
    Value,
    c_strides,
    c_type,
    literal,
    model,
    number_kind,
    same,
    strides_of,
)

_CLIP: Any = np._core.umath.clip  # type: ignore[attr-defined]

# By the kinds of dtype that the loop takes. {t} is its C type, and {f} the suffix of libm's names.
_TEMPLATES: dict[Any, dict[str, str]] = {
    np.add: {"fiu": "{0} + {1}", "b": "{0} | {1}"},
    np.subtract: {"fiu": "{0} - {1}"},
    np.multiply: {"fi": "{0} * {1}", "u": "(uint64_t){0} * {1}", "b": "{0} & {1}"},
    np.divide: {"f": "{0} / {1}"},
    np.floor_divide: {
        "i": "shmvec_floor_divide({0}, {1}, {least})",
        "u": "SHMVEC_IF({1}, {0} / {1})",
    },
    np.remainder: {"i": "shmvec_modulo({0}, {1})", "u": "SHMVEC_IF({1}, {0} % {1})"},
    np.power: {"iu": "shmvec_power({0}, {1}, true)"},
    np.square: {"fi": "{0} * {0}", "u": "(uint64_t){0} * {0}"},
    np.reciprocal: {"f": "1 / {0}"},
    np.sqrt: {"f": "sqrt{f}({0})"},
    np.negative: {"fiu": "-{0}"},
    np.positive: {"fiu": "{0}"},
    np.absolute: {"f": "fabs{f}({0})", "i": "{0} < 0 ? -{0} : {0}", "ub": "{0}"},
    np.fabs: {"f": "fabs{f}({0})"},
    np.sign: {"f": "shmvec_sign_{t}({0})", "iu": "({0} > 0) - ({0} < 0)"},
    np.copysign: {"f": "copysign{f}({0}, {1})"},
    np.floor: {"f": "floor{f}({0})", "iub": "{0}"},
    np.ceil: {"f": "ceil{f}({0})", "iub": "{0}"},
    np.trunc: {"f": "trunc{f}({0})", "iub": "{0}"},
    np.rint: {"f": "rint{f}({0})"},
    np.isnan: {"f": "isnan({0}) != 0", "iub": "false"},
    np.isinf: {"f": "isinf({0}) != 0", "iub": "false"},
    np.isfinite: {"f": "isfinite({0}) != 0", "iub": "true"},
    np.equal: {"fiub": "{0} == {1}"},
    np.not_equal: {"fiub": "{0} != {1}"},
    np.less: {"f": "isless({0}, {1})", "iub": "{0} < {1}"},
    np.less_equal: {"f": "islessequal({0}, {1})", "iub": "{0} <= {1}"},
    np.greater: {"f": "isgreater({0}, {1})", "iub": "{0} > {1}"},
    np.greater_equal: {"f": "isgreaterequal({0}, {1})", "iub": "{0} >= {1}"},
    np.logical_and: {"fiub": "({0} != 0) & ({1} != 0)"},
    np.logical_or: {"fiub": "({0} != 0) | ({1} != 0)"},
    np.logical_xor: {"fiub": "({0} != 0) ^ ({1} != 0)"},
    np.logical_not: {"fiub": "{0} == 0"},
    np.bitwise_and: {"iub": "{0} & {1}"},
    np.bitwise_or: {"iub": "{0} | {1}"},
    np.bitwise_xor: {"iub": "{0} ^ {1}"},
    np.invert: {"iu": "~{0}", "b": "!{0}"},
    np.left_shift: {"iu": "SHMVEC_IF((uint64_t){1} < 8 * sizeof({t}), (uint64_t){0} << {1})"},
    np.right_shift: {"iu": "SHMVEC_IF((uint64_t){1} < 8 * sizeof({t}), {0} >> {1})"},
    np.maximum: {"iub": "SHMVEC_PICK({0}, >, {1})"},
    np.minimum: {"iub": "SHMVEC_PICK({0}, <, {1})"},
    _CLIP: {"iub": "({t}){0} < {1} ? SHMVEC_PICK({1}, <, {2}) : SHMVEC_PICK({0}, <, {2})"},
}
# The operators of NumPy's scalars warn of an overflow, and their power is libm's.
_OF_SCALARS: dict[Any, dict[str, str]] = {
    np.add: {"iu": "SHMVEC_CHECKED(add, {t}, {0}, {1})"},
    np.subtract: {"iu": "SHMVEC_CHECKED(sub, {t}, {0}, {1})"},
    np.multiply: {"iu": "SHMVEC_CHECKED(mul, {t}, {0}, {1})"},
    np.negative: {"iu": "SHMVEC_CHECKED(sub, {t}, 0, {0})"},
    np.absolute: {"i": "{0} < 0 ? SHMVEC_CHECKED(sub, {t}, 0, {0}) : {0}"},
    np.power: {"f": "shmvec_pow{f}({0}, {1})"},
}
_BY_LOOP = """
    sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh hypot exp exp2
    expm1 log log2 log10 log1p logaddexp cbrt fmod float_power heaviside deg2rad rad2deg degrees
    radians
"""
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_QUICK_POWERS: dict[Any, Any] = {
    (int, 2): np.square,
    (float, 0.5): np.sqrt,
    (int, -1): np.reciprocal,
}


def template(ufunc: Any, dtype: Dtype, table: Any = _TEMPLATES) -> str | None:
    """C for one element, with {0}, {1} and {2} for operands of this dtype."""
    found = next((c for kinds, c in table.get(ufunc, {}).items() if dtype.kind in kinds), None)
    least = literal(np.iinfo(dtype).min) if dtype.kind == "i" else ""
    suffix = "f" if dtype == np.float32 else ""
    named = {"t": c_type(dtype), "f": suffix, "least": least}
    return None if found is None else str(found).format("{0}", "{1}", "{2}", **named)


def apply(
    cx: Context,
    ufunc: Any,
    given: Sequence[Value],
    as_operator: bool = False,
    out: Array | None = None,
) -> Value:
    operands = [arrays.operand(cx, each) for each in given]
    if ufunc is np.power and as_operator and dtype_of(operands[0]).kind == "f":
        exponent = getattr(operands[1], "value", None)
        if isinstance(operands[0], Array) and (type(exponent), exponent) in _QUICK_POWERS:
            ufunc, operands = _QUICK_POWERS[type(exponent), exponent], operands[:1]
    samples = [sample(each) for each in operands]
    if out is not None:
        ask(lambda: ufunc(*samples, out=model(out)))
    result = _elementwise(cx, ufunc, operands, ask(lambda: ufunc(*samples)), as_operator)
    if out is None:
        return result
    arrays.store(cx, out, result if isinstance(result, Array) else arrays.as_array(cx, result))
    return out


def _loop_dtypes(ufunc: Any, operands: Sequence[Value], answer: Any) -> list[Dtype]:
    own = [dtype_of(each) for each in operands]
    if ufunc in _COMPARISONS and all(each.kind in "iub" for each in own):
        if any(each == np.uint64 for each in own) and any(each.kind == "i" for each in own):
            raise Unsupported("Comparing a uint64 with a signed integer is not translated.")
        return [np.result_type(*own)] * 2
    if ufunc.__name__.startswith("logical"):
        return own
    kinds = [number_kind(each) for each in operands]
    weak = [kind if kind in (int, float) else dtype for kind, dtype in zip(kinds, own, strict=True)]
    *inputs, output = ask(lambda: ufunc.resolve_dtypes((*weak, None)))
    if output != answer.dtype or len(set(inputs)) > 1:
        raise Unsupported(f"`{ufunc.__name__}` is not translated for these types.")
    return list(inputs)


def _elementwise(
    cx: Context, ufunc: Any, operands: list[Value], answer: Any, as_operator: bool
) -> Value:
    dtypes = _loop_dtypes(ufunc, operands, answer)
    dtype, formula = dtypes[0], None
    if as_operator and not any(isinstance(each, Array) for each in operands):
        formula = template(ufunc, dtype, _OF_SCALARS)
        # Where neither scalar's type can hold the other's, the operator calls the ufunc.
        if not any(dtype_of(each) == dtype and not arrays.is_weak(each) for each in operands):
            formula = None if dtype.kind == "f" else formula
    if dtype.kind == "f" and ufunc in (np.maximum, np.minimum, _CLIP):
        formula = _extremes(cx, ufunc, operands, dtype)
    if dtype == np.float64:
        formula = formula or _of_doubles(ufunc)
    formula = formula or template(ufunc, dtype)
    if formula is None:
        return _by_loop(cx, ufunc, operands, dtype, answer)
    # An operand that the formula names twice is read from memory, not computed twice.
    readers = [
        reader(cx, each, own, fuse=formula.count(f"{{{at}}}") == 1)
        for at, (each, own) in enumerate(zip(operands, dtypes, strict=True))
    ]
    return arrays.like(cx, answer, lambda index: formula.format(*(r(index) for r in readers)))


@functools.cache
def _of_doubles(ufunc: Any) -> str | None:
    """Most builds of NumPy leave sin and cos to libm. Any other way differs at many a point."""
    if ufunc in (np.sin, np.cos):
        points, name = np.linspace(-10, 10, 4001), ufunc.__name__
        is_libms = ufunc(points).tolist() == [*map(getattr(math, name), points.tolist())]
        return f"{name}({{0}})" if is_libms else None
    return "shmvec_remainder({0}, {1})" if ufunc is np.remainder else None


def _extremes(cx: Context, ufunc: Any, operands: list[Value], dtype: Dtype) -> str:
    """Which of 0 and -0 wins depends on NumPy's build and on the operands' shapes, so ask it."""

    def has_zero(value: Value) -> bool:
        try:
            return not np.all(np.asarray(cx.known(value), dtype))
        except Unknown:
            return True

    def keeps_first(other: int, sign: float) -> set[bool]:
        fills = [sign * 0.0, -np.inf, np.inf][: len(operands)]
        fills[other] = -sign * 0.0
        probes = [
            np.full(each.shape, fill, dtype) if isinstance(each, Array) else dtype.type(fill)
            for each, fill in zip(operands, fills, strict=True)
        ]
        return set(np.ravel(np.signbit(ufunc(*probes)) == (sign < 0)).tolist())

    text, name = "{0}", c_type(dtype)
    for other, which in enumerate(("max", "min") if ufunc is _CLIP else (ufunc.__name__[:3],), 1):
        pair = [text, f"{{{other}}}"]
        if has_zero(operands[other]):
            found = keeps_first(other, 1) | keeps_first(other, -1)
            if found == {True}:
                pair.reverse()
            elif found != {False}:
                pair[0] = f"shmvec_untied_{name}({pair[0]}, {pair[1]})"
        text = f"shmvec_{which}_{name}({pair[0]}, {pair[1]})"
    return text


def _by_loop(cx: Context, ufunc: Any, operands: list[Value], dtype: Dtype, answer: Any) -> Value:
    if dtype.kind != "f":
        raise Unsupported(f"`{ufunc.__name__}` is not translated for {dtype}.")
    shape = np.shape(answer)
    made = cx.allocate(answer.dtype, shape, strides_of(np.asarray(answer)))
    pointers, strides = [], []
    for each in operands:
        is_single = not shape_of(each) or (isinstance(each, Array) and each.size < made.size)
        is_single &= np.prod(shape_of(each)) == 1
        # NumPy's loops take other ways for negative strides, and for an exponent that stands still.
        is_partial = ufunc is np.power and not is_single and shape_of(each) != shape
        if is_partial or (isinstance(each, Array) and min(each.strides, default=0) < 0):
            raise Unsupported(f"`{ufunc.__name__}` is not translated for arrays with this layout.")
        if is_single:
            each = arrays.generate(cx, dtype, (1,) * len(shape), reader(cx, each, dtype))
        elif not (
            isinstance(each, Array)
            and (each.dtype, each.shape, each.strides) == (dtype, shape, made.strides)
        ):
            each = arrays.generate(cx, dtype, shape, reader(cx, each, dtype), made.strides)
        pointers.append(each.text)
        strides.append(0 if is_single else dtype.itemsize)
    loop = cx.survey.tables.loop(ufunc, (*[dtype] * len(operands), answer.dtype))
    run_loop(cx, loop, [*pointers, made.text], [made.size], [*strides, answer.dtype.itemsize])
    return made if isinstance(answer, np.ndarray) else arrays.number(cx, made)


def run_loop(
    cx: Context, loop: str, pointers: list[str], counts: list[int], strides: list[int]
) -> None:
    lists: Any = [("void *", pointers), ("intptr_t", counts), ("intptr_t", strides)]
    listed = ", ".join(f"({kind}[]){{{', '.join(map(str, items))}}}" for kind, items in lists)
    cx.code.emit(f"shmvec_run_loop({loop}, {listed});")


def _out(out: Value) -> Array | None:
    if not same(out, NONE) and not isinstance(out, Array):
        raise Unsupported("`out` is translated only for an array.")
    return out if isinstance(out, Array) else None


def _call(ufunc: Any, cx: Context, *args: Value, out: Value = NONE) -> Value:
    if len(args) != ufunc.nin:
        raise Unsupported(f"`{ufunc.__name__}` is translated with `out` as a keyword.")
    return apply(cx, ufunc, args, out=_out(out))


for _ufunc in {*_TEMPLATES, *(getattr(np, name) for name in _BY_LOOP.split())} - {_CLIP}:
    operation(_ufunc)(functools.partial(_call, _ufunc))


@operation(np.clip, np.ndarray.clip)
def _clip(
    cx: Context,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
    out: Value = NONE,
) -> Value:
    if arrays.is_weak(a):
        a = cx.call(dtype_of(a).type, a)
    low, high = (min if same(a_min, NONE) else a_min), (max if same(a_max, NONE) else a_max)
    bounds = [each for each in (low, high) if not same(each, NONE)]
    ufunc = (np.positive, np.minimum if same(low, NONE) else np.maximum, _CLIP)[len(bounds)]
    return apply(cx, ufunc, [a, *bounds], out=_out(out))


@operation(np.where)
def _where(cx: Context, condition: Value, x: Value, y: Value, /) -> Value:
    operands = [arrays.operand(cx, each) for each in (condition, x, y)]
    answer = ask(lambda: np.where(*map(sample, operands)))
    test = reader(cx, operands[0], np.dtype(bool), fuse=False)
    yes, no = (reader(cx, each, answer.dtype, fuse=False) for each in operands[1:])
    return arrays.like(cx, answer, lambda index: f"{test(index)} ? {yes(index)} : {no(index)}")


@operation(np.round, np.around, np.ndarray.round)
def _round(cx: Context, a: Value, decimals: Value | None = None) -> Value:
    digits = cx.static(decimals, "The number of digits") if decimals else 0
    a = cx.call(dtype_of(a).type, a) if arrays.is_weak(a) else arrays.operand(cx, a)
    if dtype_of(a).kind != "f" or type(digits) is not int or not 0 <= digits <= 22:
        raise Unsupported("`np.round` is translated for floats, and 0 to 22 digits.")
    if digits == 0:
        return cx.call(np.rint, a)
    scale = 10.0**digits
    return cx.call(np.divide, cx.call(np.rint, cx.call(np.multiply, a, scale)), scale)


@operation(np.nan_to_num)
def _nan_to_num(
    cx: Context, x: Value, *, nan: Value | None = None, posinf: Value = NONE, neginf: Value = NONE
) -> Value:
    x = arrays.as_array(cx, x)
    if x.dtype.kind != "f":
        return arrays.number(cx, arrays.copy(cx, x))
    most = Const(np.finfo(x.dtype).max)
    substitutes = (
        nan or Const(0.0),
        most if same(posinf, NONE) else posinf,
        Const(-most.value) if same(neginf, NONE) else neginf,
    )
    if any(number_kind(each) is None for each in substitutes):
        raise Unsupported("`np.nan_to_num` is translated with numbers as substitutes.")
    own, (hole, top, bottom) = (
        reader(cx, x, fuse=False),
        (reader(cx, e, x.dtype)([]) for e in substitutes),
    )
    text = (
        f"isnan({{0}}) ? {hole} : {{0}} == INFINITY ? {top} : {{0}} == -INFINITY ? {bottom} : {{0}}"
    )
    return arrays.like(cx, ask(lambda: np.nan_to_num(model(x))), lambda at: text.format(own(at)))


@operation(np.digitize)
def _digitize(cx: Context, x: Value, bins: Value, right: Value | None = None) -> Value:
    edges, is_right = (
        np.asarray(cx.static(bins, "The bins"), np.float64),
        right and cx.static(right),
    )
    x = arrays.operand(cx, x)
    is_exact = all(
        dtype_of(e).itemsize < 8 or dtype_of(e).kind == "f" for e in (x, arrays.operand(cx, bins))
    )
    if edges.ndim != 1 or not np.all(np.diff(edges) >= 0) or np.isnan(edges).any() or not is_exact:
        raise Unsupported("`np.digitize` is translated for floats, and for bins that rise.")
    table, element = cx.survey.tables.pointer(edges), reader(cx, x, edges.dtype, fuse=False)
    beyond = "!islessequal" if is_right else "!isless"
    text = (
        f"({{{{ int64_t count = 0; for (int64_t k = 0; k < {len(edges)}; k++) "
        f"count += {beyond}({{0}}, {table}[k]); count; }}}})"
    )
    answer = ask(lambda: np.digitize(sample(x), edges))
    return arrays.like(cx, answer, lambda index: text.format(element(index)))


@operation(operator.matmul, np.matmul, np.dot, np.ndarray.dot)
def _dot(cx: Context, a: Value, b: Value, /) -> Value:
    """Through the loop of `matmul`, which calls the BLAS that `dot` calls."""
    first, second = arrays.as_array(cx, a), arrays.as_array(cx, b)
    if {len(first.shape), len(second.shape)} != {1}:
        raise Unsupported("Only the product of two vectors is translated.")
    if first.shape != second.shape:
        raise Raises("ValueError")
    dtype = np.result_type(first.dtype, second.dtype)
    if dtype.kind != "f":
        return cx.call(np.sum, cx.call(np.multiply, first, second), dtype=Const(dtype))
    if first.strides + second.strides != (1, 1) or not 1 < first.size <= 8192:
        raise Unsupported("A product is translated for dense vectors of 2 to 8,192 floats.")
    pointers = [
        arrays.generate(cx, dtype, e.shape, reader(cx, e, dtype)).text for e in (first, second)
    ]
    made, size = cx.allocate(dtype, (), c_strides(())), dtype.itemsize
    loop = cx.survey.tables.loop(np.matmul, (dtype,) * 3)
    strides = [0, 0, 0, 0, size, size, 0, 0, 0]
    run_loop(cx, loop, [*pointers, made.text], [1, 1, first.size, 1], strides)
    return arrays.number(cx, made)


of_constants(np.isclose, np.allclose, np.interp, np.searchsorted, np.diff, np.outer, np.cross)
