"""The draws of `numpy.random.Generator`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.translate import arrays
from shmvec.translate.context import Context
from shmvec.translate.errors import Unsupported
from shmvec.translate.merging import address, loops
from shmvec.translate.operations.table import operation
from shmvec.translate.values import NONE, Array, Const, Rng, Value, number_kind, same, text_of

_Generator = np.random.Generator


def _draw(
    cx: Context,
    rng: Value,
    kind: type,
    formula: str,
    check: str,
    given: Sequence[Value],
    size: Value,
) -> Value:
    """`formula` and `check` have {0} and {1} for the parameters, and the first has {rng}."""
    assert isinstance(rng, Rng)
    cx.effects += 1
    extent, dtype = cx.static(size, "The size of a draw"), np.dtype(kind)
    parameters = [arrays.operand(cx, each) for each in given]
    if dtype.kind == "i" and any(
        isinstance(e, Array) or arrays.dtype_of(e).kind == "f" for e in parameters
    ):
        raise Unsupported("`integers` is translated for bounds that are integers.")
    own = arrays.ask(lambda: np.broadcast_shapes(*map(arrays.shape_of, parameters)))
    shape = (
        own if extent is None else arrays.ask(lambda: np.broadcast_to(np.empty(own), extent).shape)
    )
    made = cx.allocate(dtype, shape)
    head, index = loops(shape)
    texts = [arrays.reader(cx, each, dtype, fuse=False)(index) for each in parameters]
    drawn = formula.format(*texts, rng=rng.text)
    if check:
        drawn = f"SHMVEC_IF({check.format(*texts)}, {drawn})"
    cx.code.emit(f"{head}{address(made, index)} = {drawn};")
    return made if shape or extent is not None else cx.scalar(kind, address(made, []))


@operation(_Generator.random, pure=False)
def _random(cx: Context, rng: Value, size: Value = NONE) -> Value:
    return _draw(cx, rng, float, "shmvec_random({rng})", "", (), size)


@operation(_Generator.uniform, pure=False)
def _uniform(
    cx: Context, rng: Value, low: Value | None = None, high: Value | None = None, size: Value = NONE
) -> Value:
    bounds = low or Const(0.0), high or Const(1.0)
    check = "isfinite({1} - {0}) && !signbit({1} - {0})"
    return _draw(cx, rng, float, "shmvec_uniform({rng}, {0}, {1})", check, bounds, size)


@operation(_Generator.standard_normal, pure=False)
def _standard_normal(cx: Context, rng: Value, size: Value = NONE) -> Value:
    return _draw(cx, rng, float, "shmvec_standard_normal({rng})", "", (), size)


@operation(_Generator.normal, pure=False)
def _normal(
    cx: Context,
    rng: Value,
    loc: Value | None = None,
    scale: Value | None = None,
    size: Value = NONE,
) -> Value:
    given = loc or Const(0.0), scale or Const(1.0)
    return _draw(cx, rng, float, "shmvec_normal({rng}, {0}, {1})", "!signbit({1})", given, size)


@operation(_Generator.integers, pure=False)
def _integers(cx: Context, rng: Value, low: Value, high: Value = NONE, size: Value = NONE) -> Value:
    bounds = (Const(0), low) if same(high, NONE) else (low, high)
    return _draw(cx, rng, np.int64, "shmvec_integers({rng}, {0}, {1})", "{0} < {1}", bounds, size)


@operation(_Generator.choice, pure=False)
def _choice(cx: Context, rng: Value, a: Value, size: Value = NONE, *, p: Value = NONE) -> Value:
    items: Any = None if number_kind(a) else arrays.as_array(cx, a)
    count = a if items is None else cx.call(len, items)
    if same(p, NONE):
        picked = _integers(cx, rng, count, NONE, size)
    else:
        given = arrays.as_array(cx, p)
        weights = cx.call(np.array, given, float)
        if not isinstance(weights, Array) or weights.shape != (cx.static(count),):
            raise Unsupported("`p` must have one probability for each item.")
        # NumPy allows a little more than this, and Python decides on what lies between.
        error = 1e-4 if given is p and given.dtype == np.float32 else 1e-8
        total, least = (text_of(cx.call(each, weights)) for each in (np.sum, np.min))
        check = f"{least} >= 0 && fabs({total} - 1) < {error}"
        formula = f"shmvec_weighted_choice({{rng}}, {weights.size}, {weights.text})"
        picked = _draw(cx, rng, np.int64, formula, check, (), size)
    if items is None:
        return picked if isinstance(picked, Array) else cx.call(int, picked)
    return cx.call(np.ndarray.__getitem__, items, picked)
