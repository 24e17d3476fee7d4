"""As `cases.py`, for containers on the heap, arrays whose shape is computed, and draws."""

import itertools
import math
from collections import OrderedDict, defaultdict, deque

import numpy as np


def some(o):
    return [int(each) for each in o.k if each > -3]


def legacy(o):
    return np.random.RandomState(o.i % 99)


def own(o):
    return np.random.default_rng(o.j % 2**40)


def lists(o):
    items = some(o)
    items.insert(o.i, 5)
    items.reverse()
    items.remove(5)
    items.append(o.j)
    items.sort(reverse=o.b)
    own(o).shuffle(items)
    return items[0], items.count(1), items.index(o.j), next(iter(items)), math.prod(items[:2])


def in_a_deque(o):
    items = deque(some(o))
    items.append(1)
    items.reverse()
    items.remove(1)
    items.append(2)
    return items[0], items.count(2), items.index(2), (o.i, 1).count(1)


def tables(o):
    counts, seen = defaultdict(int), set()
    for each in some(o):
        counts[each] += 1
        counts.pop(each + 1, None)
        seen.add(each)
        seen.discard(each - 1)
    return len(counts), counts.get(1), len(seen), 2 in seen, OrderedDict(a=o.x)["a"]


def in_place(o):
    a = o.p.copy()
    a.sort()
    legacy(o).shuffle(a)
    a[o.i : o.j] += 1
    return a


def first_draws(g):
    return (
        *(g.exponential(2), g.lognormal(1, 0.5), g.laplace(), g.logistic(), g.gumbel()),
        *(g.poisson(30), g.triangular(0, 1, 3), g.standard_normal(3), g.uniform(1, 2), g.random()),
        *(g.permutation(6), g.choice(7, 3, replace=False), g.choice(3, p=[0.2, 0.3, 0.5])),
    )


def other_draws(g):
    return (
        *(g.geometric(0.2), g.negative_binomial(3, 0.4), g.gamma(0.5), g.beta(2, 3), g.pareto(3)),
        *(g.vonmises(0, 2), g.rayleigh(), g.weibull(2), g.chisquare(3), g.standard_t(4)),
        *(g.standard_exponential(), g.standard_cauchy(), g.binomial(400, 0.3)),
        *(g.random(2, np.float32), g.integers(9, size=5, dtype=np.uint8)),
        g.integers(3, endpoint=True, dtype=np.int32),
    )


HEAP = (
    lists,
    tables,
    lambda o: (sum(map(abs, some(o))), len(list(filter(None, some(o)))), (1, o.b).index(1)),
    in_a_deque,
    lambda o: [a * b for a, b in itertools.product((o.x, 2), (o.y, 3))],
)
COMPUTED_SHAPES = (
    in_place,
    lambda o: (
        o.p[o.p > 0].sum(),
        len(np.nonzero(o.M > 0)[1]),
        len(o.k.nonzero()[0]),
        np.argwhere(o.M < 9)[o.b + 1],
    ),
    lambda o: (o.D[o.i % 9 : o.i % 9 + 20].mean(), np.roll(o.M, o.i, 1), np.rot90(o.M, o.j).max()),
    lambda o: (np.sort(o.p), np.argsort(o.D), np.median(o.v), len(np.unique(o.k)), np.diff(o.v)),
    lambda o: (o.M @ o.M[0].copy(), np.dot(o.F, o.L[:20].reshape(10, 2)), np.pad(o.M, 1)),
    lambda o: (np.trapezoid(o.D[: o.i % 9 + 20], dx=o.x), np.trapezoid(o.F), np.trapezoid(o.k)),
    lambda o: (np.linalg.norm(o.M, axis=1), np.linalg.norm(o.v, 1), np.isclose(o.v, o.w, 0.5)),
)
DRAWS = (
    lambda o: first_draws(own(o)),
    lambda o: first_draws(legacy(o)),
    lambda o: other_draws(own(o)),
    lambda o: ((g := legacy(o)).rand(700), g.randn(), g.normal(), g.randint(9), g.random_sample()),
    lambda o: (own(o).normal(o.x, 2), any([o.b, o.c])),
    lambda o: (
        len(str(own(o).choice(["a", "bb", "ccc"], p=[0.5, 0.3, 0.2]))),
        legacy(o).choice(("left", "right")) == "left",
        own(o).permutation(["x", "y", "z"])[1] == "z",
    ),
)
GROUPS = {name.lower(): each for name, each in dict(vars()).items() if type(each) is tuple}
