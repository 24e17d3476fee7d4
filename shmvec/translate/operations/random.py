"""The draws of NumPy's `Generator` and `RandomState`."""

import ctypes
import functools
import inspect
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.translate import arrays, attributes, ragged, recipes
from shmvec.translate.context import Context
from shmvec.translate.errors import GLOBAL_STREAM_HINT, GlobalDraw, Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import Handle
from shmvec.translate.merging import address, loops
from shmvec.translate.operations.choosing import will_write
from shmvec.translate.operations.ragged import blank
from shmvec.translate.operations.table import operation
from shmvec.translate.ragged import Ragged, lengths_of, room_of
from shmvec.translate.texts import Coded
from shmvec.translate.values import (
    FALSE,
    NONE,
    TRUE,
    Array,
    Const,
    Rng,
    Value,
    c_type,
    number_kind,
    same,
    text_of,
)

_Generator, _Legacy = np.random.Generator, np.random.RandomState
_MOST_DISTINCT = 10_000


@dataclass
class _Source:
    cx: Context
    state: str
    is_legacy: bool

    @property
    def text(self) -> str:
        return f"((shmvec_source){{call, {self.state}, {int(self.is_legacy)}}})"

    def draw(
        self, kind: type, formula: str, check: str, given: Sequence[Value], size: Value
    ) -> Value:
        """`formula` and `check` have {0}, {1} and so on for the parameters; the first has {rng}."""
        cx, dtype = self.cx, np.dtype(kind)
        parameters = [arrays.operand(cx, each) for each in given]
        own = arrays.ask(lambda: np.broadcast_shapes(*map(arrays.shape_of, parameters)))
        if number_kind(size) and not isinstance(size, Const) and not size.origins and not own:
            made = blank(cx, size, dtype)
            head, index = f"for (int64_t k = 0; k < {text_of(size)}; k++) ", ["k"]
            extent: Any = True
        else:
            extent = cx.static(size, "The size of a draw")
            shape = (
                own
                if extent is None
                else arrays.ask(lambda: np.broadcast_to(np.empty(own), extent).shape)
            )
            made, (head, index) = cx.allocate(dtype, shape), loops(shape)
        wide = np.dtype(np.int64 if "whole" in formula else float)
        texts = [arrays.reader(cx, each, wide, fuse=False)(index) for each in parameters]
        drawn = formula.format(*texts, rng=self.text)
        if check:
            drawn = f"SHMVEC_IF({check.format(*texts)}, {drawn})"
        cx.code.emit(f"{head}{address(room_of(made), index)} = {drawn};")
        return made if own or extent is not None else cx.scalar(kind, address(room_of(made), []))


def _source(cx: Context, rng: Value) -> _Source:
    cx.effects += 1
    if isinstance(rng, Rng):
        return _Source(cx, rng.text, False)
    if not isinstance(rng, Handle):
        raise GlobalDraw("All envs draw from one generator.", GLOBAL_STREAM_HINT)
    access.will_change(cx, rng)
    cx.survey.heap.cell(rng.pool)
    state = cx.code.variable(np.uint64, is_pointer=True)
    cx.code.emit(
        f"{state} = (void *)shmvec_cells(HEAP, {rng.text});",
        f"shmvec_will_change(HEAP, {state}, sizeof(shmvec_rng));",
    )
    return _Source(cx, state, rng.kind is _Legacy)


def _require_double(cx: Context, dtype: Value) -> None:
    if arrays.static_dtype(cx, dtype) not in (None, np.dtype(float)):
        raise Unsupported("This draw is translated for float64.")


@operation(_Generator.random, _Legacy.random, _Legacy.random_sample, pure=False)
def _random(cx: Context, rng: Value, size: Value = NONE, dtype: Value = NONE) -> Value:
    if arrays.static_dtype(cx, dtype) == np.float32 and cx.kind_of(rng) is _Generator:
        made = _source(cx, rng).draw(
            np.float32, "(shmvec_draw32({rng}) >> 8) * 0x1p-24f", "", (), size
        )
        return cx.call(float, made) if same(size, NONE) else made
    _require_double(cx, dtype)
    return _source(cx, rng).draw(float, "shmvec_draw_real({rng})", "", (), size)


@operation(_Generator.standard_normal, _Legacy.standard_normal, pure=False)
def _standard_normal(cx: Context, rng: Value, size: Value = NONE, dtype: Value = NONE) -> Value:
    _require_double(cx, dtype)
    return _source(cx, rng).draw(float, "shmvec_draw_normal({rng})", "", (), size)


def _with_shape(draw: Any, cx: Context, rng: Value, *shape: Value) -> Any:
    return draw(cx, rng, cx.lift(shape) if shape else NONE)


operation(_Legacy.rand, pure=False)(functools.partial(_with_shape, _random))
operation(_Legacy.randn, pure=False)(functools.partial(_with_shape, _standard_normal))


def _lent(cx: Context, name: str, result: str, parameters: str) -> str:
    """C for one of the functions with which NumPy itself draws."""
    try:
        function = getattr(
            ctypes.CDLL(sys.modules[_Generator.__module__].__file__), f"random_{name}"
        )
    except (AttributeError, OSError):
        raise Unsupported(f"This NumPy does not lend out its code for `{name}`.") from None
    pointer = cx.survey.tables.function(ctypes.cast(function, ctypes.c_void_p).value or 0)
    return f"(({result} (*)(shmvec_bits *{parameters})){pointer})"


def _distribution(
    name: str,
    parameters: str,
    check: str,
    kind: type = float,
    formula: str = "",
    legacy: bool = False,
) -> None:
    """Without a formula, NumPy's function of that name is called. The check may be too strict."""
    declared = [each.partition("=") for each in parameters.split()]
    place = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [
            inspect.Parameter(
                own, place, default=Const(float(default)) if default else inspect.Parameter.empty
            )
            for own, _, default in declared
        ]
        + [inspect.Parameter("size", place, default=NONE)]
    )

    def run(cx: Context, rng: Value, /, *args: Value, **kwargs: Value) -> Value:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            raise Unsupported(f"`{name}` is not translated with these arguments.") from None
        bound.apply_defaults()
        *given, size = bound.arguments.values()
        text = formula
        if not text:
            function = _lent(cx, name, c_type(kind), ", double" * len(given))
            listed = "".join(f", {{{at}}}" for at in range(len(given)))
            text = f"{function}(SHMVEC_BITS({{rng}}){listed})"
        return _source(cx, rng).draw(kind, text, check, given, size)

    kinds = (_Generator, _Legacy) if legacy else (_Generator,)
    operation(*(getattr(each, name) for each in kinds), pure=False)(run)


_SPAN = "isfinite({1} - {0}) && !signbit({1} - {0})"
_distribution(
    "uniform", "low=0 high=1", _SPAN, float, "{0} + ({1} - {0}) * shmvec_draw_real({rng})", True
)
_distribution(
    "normal", "loc=0 scale=1", "!signbit({1})", float, "{0} + {1} * shmvec_draw_normal({rng})", True
)
_distribution(
    "lognormal",
    "mean=0 sigma=1",
    "!signbit({1})",
    float,
    "exp({0} + {1} * shmvec_draw_normal({rng}))",
    True,
)
_distribution("poisson", "lam=1", "{0} >= 0 && {0} < 1e18", int, legacy=True)
_distribution("triangular", "left mode right", "{0} <= {1} && {1} <= {2} && {0} < {2}", legacy=True)
_distribution("geometric", "p", "{0} > 0 && {0} <= 1", int)
_distribution("negative_binomial", "n p", "{0} > 0 && {0} < 1e9 && {1} > 1e-6 && {1} <= 1", int)
_distribution("gamma", "shape scale=1", "{0} > 0 && {1} > 0")
_distribution("beta", "a b", "{0} > 0 && {1} > 0")
_distribution("vonmises", "mu kappa", "{1} > 0")
for _name in ("laplace", "logistic", "gumbel"):
    _distribution(_name, "loc=0 scale=1", "!signbit({1})", legacy=True)
for _name, _parameter in {
    "exponential": "scale=1",
    "rayleigh": "scale=1",
    "weibull": "a",
    "pareto": "a",
    "chisquare": "df",
    "standard_t": "df",
}.items():
    _distribution(_name, _parameter, "{0} > 0")
for _name in ("standard_exponential", "standard_cauchy"):
    _distribution(_name, "", "")


@operation(_Legacy.exponential, pure=False)
def _exponential(cx: Context, rng: Value, scale: Value | None = None, size: Value = NONE) -> Value:
    formula = "{0} * -log(1 - shmvec_draw_real({rng}))"
    return _source(cx, rng).draw(float, formula, "!signbit({0})", [scale or Const(1.0)], size)


def _require_whole(cx: Context, *values: Value) -> None:
    for each in values:
        if arrays.dtype_of(arrays.operand(cx, each)).kind not in "ib":
            raise Unsupported("This draw is translated for signed integers.")


@operation(_Generator.binomial, pure=False)
def _binomial(cx: Context, rng: Value, n: Value, p: Value, size: Value = NONE) -> Value:
    _require_whole(cx, n)
    function = _lent(cx, "binomial", "int64_t", ", double, int64_t, void *")
    formula = f"{function}(SHMVEC_BITS({{rng}}), {{1}}, {{0}}, (double[32]){{{{0}}}})"
    check = "{0} >= 0 && {0} < 0x1p53 && {1} >= 0 && {1} <= 1"
    return _source(cx, rng).draw(int, formula, check, (n, p), size)


@operation(_Generator.integers, _Legacy.randint, pure=False)
def _integers(
    cx: Context,
    rng: Value,
    low: Value,
    high: Value = NONE,
    size: Value = NONE,
    dtype: Value | None = None,
    endpoint: Value = FALSE,
) -> Value:
    bounds = [Const(0), low] if same(high, NONE) else [low, high]
    _require_whole(cx, *bounds)
    is_legacy = cx.kind_of(rng) is _Legacy
    kind = cx.static(dtype, "A dtype") if dtype else int if is_legacy else np.int64
    wide = np.iinfo(arrays.static_dtype(cx, Const(kind)) or int)
    if is_legacy and endpoint is not FALSE:
        raise Raises("TypeError")
    if wide.bits < 32:
        return _narrow(cx, rng, bounds, size, wide, cx.static(endpoint))
    most = "{1}" if cx.static(endpoint) else "{1} - 1"
    least, top = max(wide.min, -(2**62)), min(wide.max, 2**62)
    check = f"{{0}} >= {least} && {{1}} >= {{0}} && {{0}} <= {most} && {most} <= {top}"
    formula = f"shmvec_draw_whole({{rng}}, {{0}}, {most} + 1)"
    return _source(cx, rng).draw(
        int if kind is int else wide.dtype.type, formula, check, bounds, size
    )


def _narrow(
    cx: Context, rng: Value, bounds: list[Value], size: Value, info: Any, endpoint: bool
) -> Value:
    """NumPy cuts several of these from one draw."""
    low, high = (text_of(cx.call(operator.index, each)) for each in bounds)
    most, own = cx.scalar(int, f"{high} - {int(not endpoint)}").text, f"uint{info.bits}_t"
    cx.leave_if(
        f"{low} < {info.min} || {low} > {most} || {most} > {info.max}", "Python raises ValueError."
    )
    extent = cx.static(size, "The size of a draw")
    made = cx.allocate(
        info.dtype, arrays.ask(lambda: np.empty(extent or (), bool).shape if extent != 0 else (0,))
    )
    fill = _lent(
        cx, f"bounded_uint{info.bits}_fill", "void", f", {own}, {own}, intptr_t, bool, void *"
    )
    source = _source(cx, rng)
    arguments = f"{low}, {most} - {low}, {made.size}, {int(source.is_legacy)}, {made.text}"
    cx.code.emit(f"{fill}(SHMVEC_BITS({source.text}), {arguments});")
    return arrays.number(cx, made) if extent is None else made


def _seeded(kind: type, cx: Context, seed: Value = NONE) -> Value:
    if cx.kind_of(seed) is _Generator is kind:
        return seed
    if same(seed, NONE) and kind is _Legacy:
        raise Unsupported("A RandomState without a seed is not translated.")
    given = "-1" if same(seed, NONE) else text_of(cx.call(operator.index, seed))
    if not same(seed, NONE):
        most = 2**32 - 1 if kind is _Legacy else 2**63 - 1
        cx.leave_if(f"{given} < 0 || {given} > {most}", "Python raises ValueError.")
    made, name = access.create(cx, (kind, None), Const(1)), "twister" if kind is _Legacy else "pcg"
    if kind is _Generator:
        seeder = int(ffi.cast("uintptr_t", ffi.addressof(lib, "shmvec_seed")))
        given += f", {cx.survey.tables.function(seeder)}"
    cx.code.emit(f"shmvec_seed_{name}((void *)shmvec_cells(HEAP, {made.text}), {given});")
    return made


operation(np.random.default_rng, pure=False)(functools.partial(_seeded, _Generator))
operation(_Legacy, pure=False)(functools.partial(_seeded, _Legacy))


@operation(recipes.interval, pure=False)
def _interval(cx: Context, rng: Value, most: Value) -> Value:
    return cx.scalar(int, f"shmvec_draw_interval({_source(cx, rng).text}, {text_of(most)})")


@operation(_Generator.shuffle, _Legacy.shuffle, pure=False)
def _shuffle(cx: Context, rng: Value, x: Value) -> None:
    if cx.kind_of(x) is list:
        cx.demand(x)
        cx.call(recipes.shuffle, rng, x)
        return
    if not isinstance(x, Array | Ragged) or not lengths_of(x):
        raise Unsupported("A shuffle is translated for a list or an array.")
    will_write(cx, x)
    source, lengths, at = _source(cx, rng), lengths_of(x), cx.code.variable(int)
    with cx.code.braces(f"for ({at} = {text_of(lengths[0])} - 1; {at} > 0; {at}--)"):
        other = cx.scalar(int, f"shmvec_draw_interval({source.text}, {at})").text
        with ragged.each_index(cx, lengths[1:]) as rest:
            a, b = (ragged.element(x, [each, *rest]) for each in (at, other))
            held = cx.scalar(room_of(x).dtype.type, a).text
            cx.code.emit(f"{a} = {b};", f"{b} = {held};")


def _population(cx: Context, a: Value) -> tuple[Value | None, Value]:
    """The array, unless it is a range, and its length."""
    if number_kind(a):
        return None, cx.call(operator.index, a)
    count = cx.call(len, a)
    if isinstance(count, Const) and count.value and cx.kind_of(a) in (list, tuple):
        first = cx.call(operator.getitem, a, 0)
        if isinstance(first, Const) and type(first.value) is str:
            a = cx.lift(np.array([cx.static(each, "A list of texts") for each in cx.items(a)]))
    return a, count


def _as_array(cx: Context, items: Value) -> Value:
    return items if isinstance(items, Coded) else cx.call(np.asarray, items)


@operation(_Generator.permutation, _Legacy.permutation, pure=False)
def _permutation(cx: Context, rng: Value, x: Value) -> Value:
    items, count = _population(cx, x)
    _shuffle(cx, rng, order := cx.call(np.arange, count))
    return cx.call(operator.getitem, _as_array(cx, items), order) if items else order


def _distinct(cx: Context, rng: Value, count: Value, size: Value) -> Value:
    wanted = Const(1) if same(size, NONE) else cx.call(operator.index, size)
    cx.leave_if(
        f"{text_of(wanted)} > {text_of(count)} || {text_of(wanted)} < 0",
        "Python raises ValueError.",
    )
    cx.leave_if(f"{text_of(count)} < 1", "There is nothing to choose from.", "rare")
    if cx.kind_of(rng) is _Legacy:
        made = cx.call(operator.getitem, _permutation(cx, rng, count), cx.call(slice, wanted))
    else:
        is_many = (
            f"{text_of(count)} > {_MOST_DISTINCT} && {text_of(wanted)} > {text_of(count)} / 50"
        )
        cx.leave_if(is_many, "Very many items are chosen.", "rare")
        made = cx.call(np.arange, wanted)
        will_write(cx, made)
        arguments = f"{text_of(count)}, {text_of(wanted)}, {room_of(made).text}"
        cx.code.emit(f"shmvec_choose_distinct((void *){_source(cx, rng).state}, {arguments});")
    return cx.call(operator.getitem, made, 0) if same(size, NONE) else made


def _weighted(cx: Context, rng: Value, count: Value, size: Value, p: Value) -> Value:
    weights = cx.call(np.array, p, float)
    if not isinstance(weights, Array | Ragged) or len(lengths_of(weights)) != 1:
        raise Unsupported("`p` must have one probability for each item.")
    # NumPy allows a little more than this, and Python decides on what lies between.
    is_single = isinstance(p, Array | Ragged) and room_of(p).dtype == np.float32
    total, least = (text_of(cx.call(each, weights)) for each in (np.sum, np.min))
    check = f"{least} >= 0 && fabs({total} - 1) < {1e-4 if is_single else 1e-8}"
    check += f" && {text_of(lengths_of(weights)[0])} == {text_of(count)}"
    formula = f"shmvec_draw_weighted({{rng}}, {text_of(count)}, {room_of(weights).text})"
    return _source(cx, rng).draw(np.int64, formula, check, (), size)


@operation(_Generator.choice, _Legacy.choice, pure=False)
def _choice(
    cx: Context, rng: Value, a: Value, size: Value = NONE, replace: Value = TRUE, p: Value = NONE
) -> Value:
    items, count = _population(cx, a)
    if not cx.static(replace):
        if not same(p, NONE):
            raise Unsupported("`choice` is not translated with both `p` and `replace=False`.")
        picked = _distinct(cx, rng, count, size)
    elif same(p, NONE):
        picked = _integers(cx, rng, count, NONE, size, Const(np.int64))
    else:
        picked = cx.split(p, lambda each: _weighted(cx, rng, count, size, each))
    if items is None:
        return cx.call(int, picked) if same(size, NONE) else picked

    def take(array: Value) -> Value:
        if cx.kind_of(rng) is _Legacy and cx.static(attributes.read(cx, array, "ndim")) != 1:
            raise Raises("ValueError")
        found = cx.call(operator.getitem, array, picked)
        return arrays.copy(cx, found) if isinstance(found, Array) and same(size, NONE) else found

    return cx.split(_as_array(cx, items), take)
