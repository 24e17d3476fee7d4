"""For each operation of the translator, functions that use it. `probe.py` names the operands."""

import copy
import enum
import functools
import math
import operator
import time
import typing
from collections import deque, namedtuple

import numpy as np
from gymnasium import spaces

PYTHON_NUMBERS = (
    lambda o: (o.x + o.y, o.x - o.i, o.b * o.y, -o.x, +o.x, abs(o.x)),
    lambda o: o.x / o.y,
    lambda o: o.i / o.j,
    lambda o: o.x // o.y,
    lambda o: o.x % o.y,
    lambda o: (o.x // 0.1, o.x % -3, divmod(o.x, 2)),
    lambda o: o.x**2,
    lambda o: abs(o.x) ** o.y,
    lambda o: o.x**o.i,
    lambda o: o.i**-2,
    lambda o: pow(o.i, abs(o.j) % 20),
    lambda o: o.i + o.j,
    lambda o: o.i - o.j,
    lambda o: o.i * o.j,
    lambda o: (o.i // o.j, o.i % o.j),
    lambda o: (-o.i, abs(o.i), ~o.i, -o.b, o.b + o.c),
    lambda o: (o.i & o.j, o.i | o.b, o.i ^ o.j, o.b & o.c, o.b ^ o.c),
    lambda o: o.i << (o.j % 40),
    lambda o: o.i >> o.j,
    lambda o: (o.x < o.y, o.x <= o.y, o.x > o.y, o.x >= o.y, o.x == o.y, o.x != o.y),
    lambda o: (o.i < o.x, o.i == o.x, o.i >= o.j, o.b == o.i, -1 < o.x < 1),
    lambda o: (bool(o.x), not o.i, o.x and o.i, o.b or o.f, o.b is True, o.x is None),
    lambda o: (float(o.i), float(o.f), float(o.Z), float(o.z), int(o.b), operator.index(o.u)),
    lambda o: int(o.x),
    lambda o: (int(o.f), int(o.z)),
    lambda o: (round(o.x), round(o.f), round(o.i), round(o.n), round(o.i, 2)),
    lambda o: (
        round(o.x, 2),
        round(o.x, 0),
        round(o.y, 6),
        round(o.x / 8, 1),
        round(o.y * 1e-9, 15),
    ),
    lambda o: (round(o.d, 2), round(o.f, 1)),
    lambda o: (min(o.x, o.y), max(o.x, o.i), max(o.f, 0), min([o.x, o.y, 0.0])),
    lambda o: max((o.x, o.y, o.d), key=abs),
    lambda o: (sum([o.x, o.y, 0.1, o.x]), sum([o.i, o.x]), sum(o.v), sum([o.b, o.c], 0.5)),
)
MATH = (
    lambda o: (math.sin(o.x), math.cos(o.x), math.tan(o.x)),
    lambda o: (math.asin(o.x / 9), math.acos(o.x / 9), math.atanh(o.x / 9)),
    lambda o: (math.atan(o.x), math.asinh(o.f), math.tanh(o.i), math.atan2(o.x, o.y)),
    lambda o: (math.sinh(o.x), math.cosh(o.x), math.exp(o.x), math.expm1(o.x)),
    lambda o: (math.acosh(o.x), math.log1p(o.x)),
    lambda o: (math.log(o.x), math.log2(o.x), math.log10(o.x)),
    lambda o: math.log(o.i),
    lambda o: math.sqrt(o.x),
    lambda o: (math.erf(o.x), math.erfc(o.x), math.fabs(o.x), math.copysign(o.x, o.y)),
    lambda o: math.pow(o.x, o.i),
    lambda o: math.fmod(o.x, o.y),
    lambda o: (math.isnan(o.x), math.isinf(o.f), math.isfinite(o.x), math.isnan(o.i)),
    lambda o: (math.degrees(o.x), math.radians(o.x)),
    lambda o: (math.floor(o.x), math.ceil(o.x), math.trunc(o.x)),
    lambda o: (math.floor(o.f), math.ceil(o.i)),
    lambda o: (0 <= time.perf_counter() - time.monotonic() + 1 < 2, time.time() > 1e9),
    lambda o: o.x * math.hypot(3, 4.1) + math.factorial(4),
)
SCALARS = (
    lambda o: (o.f + o.g, o.f - o.x, o.i * o.f, o.f * o.d, o.x + o.d, o.b + o.f),
    lambda o: (o.f / o.g, o.x / o.f),
    lambda o: (o.n / o.m, o.u / o.s),
    lambda o: (o.f + o.n, o.f * o.u, o.f - o.h, o.t + o.x, 1 - o.t, o.t * o.f),
    lambda o: (o.f // o.g, o.d // o.e),
    lambda o: (o.f % o.g, o.d % 6.25, o.x % o.d),
    lambda o: (o.d**2, o.f**2, o.d**3, o.f**-1),
    lambda o: (abs(o.d) ** o.e, abs(o.f) ** 0.5, 2**o.d, 1.5**o.f),
    lambda o: (abs(o.f) ** o.n, abs(o.n) ** 0.5, o.u**o.f),
    lambda o: (o.n + o.m, o.n - o.i, o.n * o.m),
    lambda o: (o.s + o.s, o.s * o.u, o.h - o.s),
    lambda o: o.u + o.i,
    lambda o: (o.u * 20, o.z + o.u, o.z * o.n),
    lambda o: (o.n // o.m, o.n % o.m, o.s // -1),
    lambda o: (o.u // o.z, o.z % o.u),
    lambda o: (o.n**2, o.s**o.u),
    lambda o: (-o.f, -o.n, abs(o.s), ~o.u, ~o.t, +o.d),
    lambda o: (o.n & o.m, o.u | o.s, o.t ^ o.b, o.h << 3, o.s >> 2, o.u << o.u % 8),
    lambda o: (o.f < o.x, o.f == 0.1, o.f >= o.d, o.n > o.x, o.u < o.i, o.s != 300, o.z > o.u),
    lambda o: (np.float32(o.x), np.float32(o.i), np.float32(o.n), np.float64(o.f), np.bool_(o.x)),
    lambda o: (np.int64(o.x), np.int32(o.f), np.int16(o.s), np.int8(o.i)),
    lambda o: (np.uint8(abs(o.x)), np.uint16(o.u), np.uint32(o.z), np.uint64(abs(o.d))),
    lambda o: (o.f.item(), o.n.item(), o.O.item(), o.f.astype(float), o.d.copy(), o.f.dtype),
    lambda o: (np.sqrt(o.x), np.add(o.i, o.x), np.abs(o.i), np.power(o.x, 2), np.square(o.x)),
    lambda o: (
        np.clip(o.x, -1, 1),
        np.clip(o.i, 0, 2),
        np.clip(o.f, -1, o.y),
        np.clip(o.i, 0.5, 2),
    ),
    lambda o: (np.clip(o.x, 0, 1), np.clip(o.d, -1, 0), np.maximum(o.x, 0), np.minimum(o.f, o.g)),
)
ELEMENTWISE = (
    lambda o: (o.v + o.w, o.v - o.p, o.v * o.x, o.i * o.v, o.v * o.d, o.k + 0.5, o.v + o.Z),
    lambda o: (o.v / o.w, o.k / 3, o.U / 255.0),
    lambda o: (o.k + o.k, o.k * o.n, o.S * o.S, o.U - 7, o.U * o.U, o.B + o.B, o.B * o.t, -o.S),
    lambda o: (o.k // o.n, o.k % o.n, o.U // 3, o.U % 7),
    lambda o: (o.v // o.w, o.p % o.x),
    lambda o: (o.v**2, o.p**3, o.k**2, o.v**2.0),
    lambda o: (abs(o.v) ** 0.5, o.p**-1, abs(o.L) ** 1.5, 2.0**o.p, abs(o.O) ** o.f),
    lambda o: (np.power(abs(o.p), o.q), np.float_power(abs(o.v), 2), np.reciprocal(o.v)),
    lambda o: (o.M + o.M[0], o.M[:, :1] * o.M[1], o.M.T * 2, o.v + [1, 2, 3, 4, 5], o.Z * 2),  # noqa: RUF005
    lambda o: (o.v < o.w, o.v <= 0.1, o.k > o.S, o.p >= o.v, o.U == 3, o.i != o.S),
    lambda o: (
        np.less(o.v, 0),
        np.less_equal(o.k, 0),
        np.greater(o.x, o.v),
        np.not_equal(o.v, o.w),
    ),
    lambda o: (
        np.greater_equal(o.v, o.w),
        np.equal(o.B, o.b),
        np.subtract(o.v, 1),
        np.divide(o.v, 3),
    ),
    lambda o: (np.multiply(o.U, o.v[:3]), np.floor_divide(o.k, 2), np.remainder(o.v, 2)),
    lambda o: (
        np.negative(o.v),
        np.positive(o.k),
        np.fabs(o.v),
        abs(o.S),
        np.sign(o.v),
        np.sign(o.k),
    ),
    lambda o: (np.floor(o.v), np.ceil(o.p), np.trunc(o.v), np.rint(o.p), np.copysign(o.v, o.w)),
    lambda o: (np.isnan(o.v), np.isinf(o.p), np.isfinite(o.v), np.isnan(o.k)),
    lambda o: (np.logical_and(o.v, o.B), np.logical_or(o.b, o.k), np.logical_xor(o.B, o.p)),
    lambda o: (np.logical_not(o.v), ~o.B, np.invert(o.k), o.k & 6, o.B | o.t, o.k ^ o.S),
    lambda o: (np.bitwise_and(o.k, o.n), np.bitwise_or(o.U, 1), np.bitwise_xor(o.B, True)),
    lambda o: (np.left_shift(o.S, 3), np.right_shift(o.k, 2), o.U >> 1),
    lambda o: (np.maximum(o.v, o.w), np.minimum(o.p, 0), np.maximum(0, o.L), np.maximum(o.U, o.u)),
    lambda o: (np.clip(o.v, 0, 1), np.clip(o.p, o.q, 1), o.L.clip(-1, 0), np.clip(o.v, o.w, o.O)),
    lambda o: (np.clip(o.k, -1, o.i), np.clip(o.v, None, 0), o.p.clip(min=0), np.clip(o.U, 9, 5)),
    lambda o: (np.where(o.B, o.v, 0), np.where(o.v > 0, o.k, o.v), np.where(o.b, 1, o.x)),
    lambda o: (np.round(o.v), o.p.round(3), np.around(o.v, 2), np.round(o.x, 1)),
    lambda o: (np.nan_to_num(o.v), np.nan_to_num(o.p, nan=1, posinf=o.x), np.nan_to_num(o.x)),
    lambda o: (np.digitize(o.v, [-1, 0, 0.5]), np.digitize(o.x, [0.0, 1.0], right=True)),
    lambda o: (o.v @ o.w, np.dot(o.p, o.v), o.L.dot(o.L), np.matmul(o.D, o.D), np.dot(o.k, o.S)),
    lambda o: (np.linalg.norm(o.v), np.linalg.norm(o.M), np.linalg.norm([o.x, o.y])),
    lambda o: np.multiply(o.U, np.array([0.2125, 0.7154, 0.0721])).sum(-1).astype(np.uint8),
    lambda o: ((o.L * 2 + o.f) * o.L - 1).astype(np.float64) / 3,
)
BY_LOOPS = (
    lambda o: (np.sin(o.L), np.cos(o.D), np.tan(o.v), np.sin(o.x), np.cos(o.f), np.sin(o.k)),
    lambda o: (np.arcsin(o.v / 9), np.arccos(o.p / 9), np.arctanh(o.x / 9)),
    lambda o: (np.arctan(o.D), np.arctan2(o.v, o.w), np.arctan2(o.x, o.p), np.hypot(o.v, o.f)),
    lambda o: (np.sinh(o.v), np.cosh(o.p), np.arcsinh(o.f), np.arccosh(abs(o.v) + 1)),
    lambda o: (np.tanh(o.L), np.tanh(o.D), np.tanh(o.x), np.tanh(o.M.T), np.tanh(o.D[::3])),
    lambda o: (np.exp(o.L), np.exp(o.D), np.exp(o.f), np.exp2(o.p), np.expm1(o.v), np.exp(o.Z)),
    lambda o: (np.log(abs(o.L)), np.log(abs(o.x)), np.log2(abs(o.p)), np.log10(abs(o.v))),
    lambda o: np.log1p(o.v),
    lambda o: (np.logaddexp(o.v, o.w), np.cbrt(o.p), np.fmod(o.v, 2), np.heaviside(o.v, 0.5)),
    lambda o: (np.deg2rad(o.v), np.rad2deg(o.p), np.degrees(o.x), np.radians(o.f)),
)
REDUCTIONS = (
    lambda o: (o.v.sum(), np.sum(o.L), np.sum(o.D), o.M.sum(), o.F.sum(), np.sum(o.O), o.f.sum()),
    lambda o: (o.F.sum(0), o.F.sum(1), o.M.sum(-1, keepdims=True), np.sum(o.F, (0, 1))),
    lambda o: (o.L.reshape(10, 3, 10).sum(1), o.L.reshape(3, 10, 10).sum((1, 2)), o.D[::2].sum()),
    lambda o: (o.L.reshape(300, 1).sum(0), o.L.reshape(150, 2).sum(0), o.M.T.sum(0), o.M.T.sum(1)),
    lambda o: (o.k.sum(), o.U.sum(2), o.B.sum(), np.sum([o.x, o.y]), o.L.sum(dtype=float)),
    lambda o: (o.v.prod(), np.prod(o.k), np.prod(o.M, 0), o.M.prod(1)),
    lambda o: (o.v.mean(), np.mean(o.L), o.F.mean(0), np.mean(o.U), o.U.mean(2), np.mean([o.x, 1])),
    lambda o: (o.v.var(), np.var(o.D), o.F.var(0), np.var(o.k), np.var(o.F, 1, ddof=1)),
    lambda o: (o.L.std(), np.std(o.M, 1), np.std(o.U, 0)),
    lambda o: (o.v.max(), np.max(o.L), np.amax(o.M, 0), o.U.max(0), np.max([o.x, o.f])),
    lambda o: (o.p.min(), np.min(o.F, 1), np.amin(o.k), o.B.min()),
    lambda o: (o.v.argmax(), np.argmin(o.L), np.argmax(o.M, 1), o.U.argmin(), o.M.T.argmax()),
    lambda o: (o.B.any(), np.any(o.v > 1), np.all(o.k), (o.M > 0).all(0), np.any([o.b, o.c])),
    lambda o: (np.array_equal(o.v, o.w), np.array_equal(o.k, o.k), np.array_equal(o.v, o.M)),
    lambda o: (np.cumsum(o.v), o.S.cumsum(), np.cumsum(o.M)),
)


def stores(o):
    a, m = o.v.copy(), np.zeros((3, 4), np.float32)
    a[0], a[o.i % 5] = o.x, o.n
    a[1:] = a[:-1]
    m[1], m[:, -1], m[2, 1:3] = a[:4], o.f, [o.x, 2]
    m[o.j % 3, ...] += 1
    return a, m


def stores_by_arrays(o):
    a, k = np.array(o.p), o.k.copy()
    a[a < 0] = 0
    a[[0, 2]] = o.q[:2]
    k[o.S % 5] = o.i
    k[np.array([True, False, True, False, False])] = 7
    return a, k


def in_place(o):
    a, k = o.v.copy(), o.k % 9
    view = a[1:3]
    a += o.p
    view *= 2
    a -= o.x
    a /= 3
    a **= 2
    k //= 2
    k %= 3
    k <<= 2
    k >>= 1
    k |= 9
    k &= 13
    k ^= 1
    np.add(a, 1, out=a)
    np.clip(a, 0, 3, out=a)
    return a, view, k


def filled(o):
    a, b, c = np.empty(3, np.int32), np.empty_like(o.v), np.zeros(4)
    a.fill(o.i)
    b[...] = o.w
    c[1:3] = 2
    if o.b:
        c[0] = 5
    np.stack([o.v, o.w], out=(d := np.zeros((2, 5))))
    return a, b, c, c.sum(), d


ARRAYS = (
    lambda o: (np.array([o.x, o.i]), np.array([o.f, o.g]), np.array([o.f, o.x]), np.array(o.b)),
    lambda o: (np.array([o.v, o.w]), np.array([[o.i, 1], [o.j, o.n]]), np.array((o.x, o.i), "f4")),
    lambda o: np.array([o.x, o.f], np.int32),
    lambda o: np.array([abs(o.i), o.u], np.uint8),
    lambda o: np.array([max(o.x, 0), min(o.f, 1), o.b or 2]),
    lambda o: (
        np.asarray(o.v, float),
        np.asanyarray(o.x),
        np.ascontiguousarray(o.M.T),
        np.copy(o.k),
    ),
    lambda o: (o.p.astype(np.float32), o.k.astype("i1"), o.v.astype(bool), np.float32(o.p)),
    lambda o: (o.v.astype(int), abs(o.p).astype(np.uint8)),
    lambda o: (np.full((2, 2), o.f), np.full(3, o.x, "f4"), np.ones(2, int) + np.zeros(2) + o.x),
    lambda o: (
        np.zeros_like(o.k),
        np.ones_like(o.M, "f4"),
        np.full_like(o.v, o.x),
        np.zeros(o.v.shape),
    ),
    lambda o: (np.arange(5) * o.x, np.linspace(0, 1, 5) + o.v, np.eye(3)[o.i % 3]),
    lambda o: (o.M.shape, o.M.ndim, o.f.size, np.shape(o.x), np.ndim(o.v), np.size(o.U), len(o.M)),
    lambda o: (
        o.v.tolist(),
        o.U[0, :2].tolist(),
        np.isscalar(o.x),
        np.isscalar(o.Z),
        o.v.dtype == "f4",
    ),
    lambda o: (
        o.M.reshape(2, -1),
        np.reshape(o.M.T, 12),
        o.M.ravel(),
        np.ravel(o.x),
        o.M.T.flatten(),
    ),
    lambda o: (o.O.squeeze(), np.squeeze(o.M[:1]), o.U.transpose(2, 0, 1), np.transpose(o.M)),
    lambda o: (o.U.swapaxes(0, 1), np.swapaxes(o.M, 0, 1), np.moveaxis(o.U, -1, 0)),
    lambda o: (np.expand_dims(o.v, 0), np.atleast_1d(o.x), np.atleast_2d(o.k), np.flip(o.v)),
    lambda o: (np.fliplr(o.U), np.flipud(o.M), np.rot90(o.U)),
    lambda o: (np.roll(o.v, 2), np.roll(o.M, -1, axis=0), np.tile(o.k, 2), np.repeat(o.v, 2)),
    lambda o: (o.M.repeat(2, 1), np.delete(o.v, 1)),
    lambda o: (np.concatenate([o.v, o.k, [o.x]]), np.concatenate((o.M, o.M), axis=-1)),
    lambda o: (np.concatenate([o.M, o.v], None), np.concatenate([o.v, o.p], dtype=np.float32)),
    lambda o: (
        np.stack([o.v, o.p], 1),
        np.stack([o.x, o.f]),
        np.hstack([o.v, o.x]),
        np.vstack([o.v, o.w]),
    ),
    lambda o: (np.append(o.v, o.x), np.append(o.M, o.M, 0), np.append(o.v, [o.f, o.g])),
    lambda o: (o.v[0], o.v[-1], o.M[1, 2], o.M[1], o.v[::-2], o.U[1:, ..., 0], o.v[None], o.Z[()]),
    lambda o: o.v[o.i],
    lambda o: (o.M[o.i % 3, o.n], o.U[..., o.u % 3], o.M[None, :, o.h]),
    lambda o: (o.v[[3, 0]], o.M[[0, 2], [1, 1]], o.M[:, [1, 0]], o.v[np.arange(5) > 1]),
    lambda o: (o.v[o.k], o.M[o.S % 3], o.M[o.S % 3, o.k % 4]),
    stores,
    stores_by_arrays,
    in_place,
    filled,
)
DRAWS = (
    lambda o: (o.rng.random(), o.rng.random(3), o.rng.random((2, 2))),
    lambda o: (o.rng.uniform(), o.rng.uniform(-1, 2, 3), o.rng.uniform(high=abs(o.v))),
    lambda o: o.rng.uniform(o.x, o.y),
    lambda o: (o.rng.standard_normal(), o.rng.standard_normal(40), o.rng.normal(size=o.v.shape)),
    lambda o: o.rng.normal(o.v, o.x),
    lambda o: (
        o.rng.integers(5),
        o.rng.integers(-3, 2**40),
        o.rng.integers(0, 7, 3),
        o.rng.integers(1),
    ),
    lambda o: o.rng.integers(o.i, o.j),
    lambda o: (o.rng.choice(4), o.rng.choice(o.v), o.rng.choice([1, 5], 3), o.rng.choice(3, 2)),
    lambda o: (
        o.rng.choice(3, p=[0.2, 0.5, 0.3]),
        o.rng.choice(o.k, 2, p=abs(o.p) / abs(o.p).sum()),
    ),
)

Pair = namedtuple("Pair", ["first", "second"])
TABLE = {0: 1.5, 1: "one", 3: (1, 2)}
BOX = spaces.Dict(a=spaces.Discrete(3, start=-1), b=spaces.Box(-1, 1, (5,)))


class Colour(enum.Enum):
    RED, BLUE = 1, 2


def lists(o):
    items = [o.x, 1]
    same = items
    items.append(o.i)
    items += [o.f]
    items.extend((2, 3))
    items[1] = o.v
    del items[2]
    first, *rest = items.copy()
    return same.pop(), items.pop(0), same, first, rest, len(items)


def queues(o):
    recent = deque([o.x, o.y], maxlen=3)
    recent.append(o.i)
    recent.append(o.f)
    recent.appendleft(0)
    recent.extend([o.d])
    found = recent.popleft(), recent.pop(), list(recent), recent.maxlen
    recent.clear()
    (other := [1]).clear()
    return found, len(recent), other


def dicts(o):
    info = {"a": o.x}
    if o.b:
        info["b"] = o.i
    more = {**info, "c": 1} | dict(d=o.f)
    more.update(e=2)
    more.setdefault("b", -1)
    del more["c"]
    return (
        "b" in info,
        info.get("b"),
        more["b"],
        more.pop("a"),
        more.pop("z", 0),
        info.copy().get("a"),
    )


def views(o):
    own = {"x": o.x, "v": o.v}
    return list(own), list(own.keys()), [*own.values()], [pair for pair in own.items()]


def loops(o):
    total, count = 0, 0
    for at in range(o.i % 6, 9, 2):
        if o.v[at % 5] > 1:
            continue
        total += o.v[at % 5] * at
        if total > 8:
            break
    else:
        count = -1
    while count < o.u:
        count += 3
    for row in o.M:
        total = total + row[1]
    return total, count


def carried(o):
    before, now = o.p, o.q
    for _ in range(o.u % 5):
        before, now = now, before + now
    grown = []
    for at in range(3):
        grown.append(o.x * at)
    return before, now, grown


def closures(o):
    total = o.x

    def add(step, times=2, *more, scale=1.0, **named):
        nonlocal total
        total += step * times * scale + sum(more) + named.get("extra", 0)

    add(o.y)
    add(1, 3, o.i, scale=0.5, extra=o.f)
    return total, (lambda k=o.b: not k)()


def guarded(o):
    import math as inner

    try:
        assert o.x != 0.5, "a half"
        with np.errstate(all="ignore"):
            return inner.floor(o.x)
    except ValueError:
        raise KeyError from None


def copies(o):
    inner = {"v": o.v.copy(), "pair": Pair(o.x, [o.i])}
    deep, shallow = copy.deepcopy(inner), copy.copy(inner)
    inner["v"][0] = 9
    return deep["v"], shallow["v"], deep["pair"].second


def attributes(o):
    setattr(o, "note", o.x)  # noqa: B010
    return getattr(o, "note"), getattr(o, "none", 3), hasattr(o, "v"), o.get_wrapper_attr("gravity")  # noqa: B009


def scaled(value, by):
    return value * by


TRIPLE = functools.partial(scaled, by=3)
LANGUAGE = (
    lambda o: (
        (o.x, o.y)[o.i],
        [1, 2.5, None][o.u % 3],
        (1, 2, o.x)[1:],
        [o.x] * 2 + [1],
        tuple(o.k),
    ),
    lambda o: (TABLE[o.i % 2], TABLE.get(o.n), o.i in TABLE, o.i in (1, 2), o.j not in {0, 3}),
    lambda o: (o.x in o.p, (o.i, o.j) == (1, 2), [o.b] != [o.c], o.x == "a", (o.b or None) == 1),
    lambda o: [a * b for a, b in zip(o.v, (1, 2, 3), strict=False) for _ in range(2)],
    lambda o: (
        {str(k): each for k, each in enumerate(reversed([o.x, o.i]), 1)},
        [e for e in (o.x, o.y) if e > 0],
    ),
    lambda o: (any(e > 1 for e in o.v), all([o.b, o.x]), sum(e * e for e in o.p), o.v[slice(2)]),
    lambda o: (
        isinstance(o.d, float),
        isinstance(o.v, (int, np.ndarray)),
        type(o.b or o.x) is float,
    ),
    lambda o: (Pair(o.x, second=o.i).second, typing.cast(float, o.x), TRIPLE(o.v)),
    lambda o: (
        (c := Colour.RED if o.b else Colour.BLUE) is Colour.RED,
        c.value,
        c == Colour.BLUE,
        c,
    ),
    lambda o: (
        spaces.flatten(BOX, {"a": o.i % 3 - 1, "b": o.v}),
        list(BOX),
        [*BOX.keys()],
        len([*BOX.values()]),
    ),
    lists,
    queues,
    dicts,
    views,
    loops,
    carried,
    closures,
    guarded,
    copies,
    attributes,
)
GROUPS = {name.lower(): each for name, each in dict(vars()).items() if type(each) is tuple}
