"""Python that is easy to get wrong. C may leave it to Python, but must not differ."""

import copy
from collections import deque

import gymnasium
import numpy as np


def zero_less_zero(o):
    return 0.0 - o.i * 0, 0 - abs(o.x * 0), np.float32(0) - o.s * 0, 0.0 + -np.abs(o.p * 0)


def late_binding(o):
    functions = [lambda: at * o.x for at in range(3)]  # noqa: B023
    return functions[0]()


def list_with_two_names(o):
    a, b = [o.x], [o.y]
    chosen = a if o.b else b
    chosen.append(1)
    return a, b


def dict_with_two_names(o):
    a = {"k": 1}
    b = a if o.b else {"k": 2}
    a["k"] = 3
    return b["k"]


def array_with_two_names(o):
    a, b = o.p.copy(), o.q.copy()
    chosen = a if o.b else b
    chosen[0] = 7
    return a, b


def array_carried_by_a_loop(o):
    first = np.zeros(2)
    now = first
    for _ in range(o.u % 3):
        now[0] += 1
        now = np.ones(2)
    return first, now


def arrays_kept_from_rounds(o):
    before = now = np.zeros(1)
    for at in range(o.u % 4):
        before, now = now, np.array([at + o.x])
    return before, now


def constant_changed_in_a_loop(o):
    a, total = np.zeros(2), 0.0
    for _ in range(o.u % 4):
        total += a[0]
        a[0] += 1
    return total


def constant_changed_before_a_return(o):
    def change(a):
        if o.b:
            return
        a[0] = 5

    change(a := np.zeros(2))
    return a[0] + 1


def formula_outlives_its_source(o):
    a = o.L.copy()
    doubled = a * 2
    a[:] = 0
    return doubled + 1


def formula_in_a_branch(o):
    doubled = o.L * 2
    return (doubled + 1 if o.b else doubled - 1), doubled


def overlapping_operands(o):
    a = o.p.copy()
    a[1:] += a[:-1]
    a[::-1] = a
    return a


def element_read_before_a_write(o):
    a = o.p.copy()
    a[0], a[1] = a[1], a[0]
    m = o.M.copy()
    m[0], m[1] = m[1], m[0]
    return a, m


def repeated_rows(o):
    rows = [[0]] * 2
    rows[0].append(o.i)
    return rows


def copy_of_shared_rows(o):
    row = [o.x]
    rows = copy.deepcopy([row, row])
    rows[0].append(1)
    return rows[1]


def default_that_changes(o, seen=[]):  # noqa: B006
    return len(seen) + o.i


def order_of_keys(o):
    own = {"a": 1, "b": 2} if o.b else {"b": 2, "a": 1}
    return list(own.values())


def key_that_returns(o):
    own = {"a": 1, "b": 2}
    own.pop("a")
    own["a"] = 3
    return list(own.values())


def caught(o):
    try:
        return [1, 2][o.i]
    except IndexError:
        return None


def loop_variable_survives(o):
    at = -1
    for at in range(o.u % 4):
        at += 10
    return at


def bound_read_once(o):
    count, rounds = o.u % 4, 0
    for _ in range(count):
        count, rounds = count + 1, rounds + 1
    return rounds


def unbound(o):
    if o.b:
        value = 1
    return value


def walrus_in_a_comprehension(o):
    last = 0
    [last := each for each in (o.x, o.y)]
    return last


def zero_dimensional(o):
    a = np.array(o.x)
    b = a
    a += 1
    return b, a + 1, a[()], type(a * 2) is np.float64


def scalar_in_place(o):
    a = b = o.f
    a += 1
    return a, b


def array_in_a_tuple(o):
    pair = (o.p.copy(), 1)
    first, _ = pair
    first *= 2
    return pair[0], np.asarray(first) is first


def reshape_is_a_view(o):
    a = o.M.copy()
    a.reshape(-1)[0] = 9
    a.T.reshape(-1)[1] = 9
    a.ravel()[2] = 9
    a.flatten()[3] = 9
    a[[1]][0] = 9
    np.asarray(a, np.float32)[2] = 9
    a.astype(float, copy=False)[2, 2] = 9
    return a


def writes_ahead_of_enumerate(o):
    a = o.p.copy()
    for at, each in enumerate(a[:-1]):
        a[at + 1] = each + 1
    return a


def writes_ahead_of_zip(o):
    items = [o.x, o.y, 0.0]
    for at, each in zip(range(2), items, strict=False):
        items[at + 1] = each * 2
    return items


def writes_ahead_of_a_comprehension(o):
    a = o.p.copy()

    def bump(each):
        a[-1] = each
        return each

    return [bump(each) for each in a]


def iterator_used_twice(o):
    pairs = zip(o.v, o.w, strict=True)
    return len(list(pairs)), len(list(pairs))


def view_of_a_dict(o):
    own = {"a": o.x}
    values = own.values()
    own["a"] = o.y
    return list(values)


FUNCTIONS = tuple(
    each for name, each in dict(vars()).items() if getattr(each, "__module__", 0) == __name__
)
FUNCTIONS += (
    lambda o: (True + o.b, o.b / 2, o.t + o.t, o.b * o.t, -7 // (o.u + 1), 2**o.b),
    lambda o: (str(o.i), str(o.u) == "3", str(o.n % 12)),
    lambda o: (o.i == 2.0**53, 2**70 + o.i),
    lambda o: (o.x * 1e308 * 10, o.x == o.x, [o.x] == [o.x], o.x in [o.x]),
    lambda o: (
        max(0.0, -0.0),
        min(o.x * 0, 0),
        max(o.b, 0),
        sum([]),
        sum([-0.0]),
        np.sum([o.x * -0.0]),
    ),
    lambda o: (o.v == None, o.f == None, o.f != "a"),  # noqa: E711
    lambda o: ([o.x] * (o.n % 3), o.f * [1], [1] + o.v[:1]),  # noqa: RUF005
    lambda o: (np.float32(2**24 + 1) == 2**24 + o.i, o.f == o.x, o.v + 1e300),
    lambda o: (np.array([o.x], int), np.full(2, o.x, int), np.array(o.i, bool)),
    lambda o: (np.where(o.B, o.S, 300), np.clip(o.U, -5, 300), np.maximum(o.u, o.i)),
    lambda o: (o.k / o.k, o.k**-1),
    lambda o: (o.B - o.B, 0),
    lambda o: (o.B**2, o.B.sum(), np.square(o.B), o.B.mean(), abs(o.t), np.sqrt(o.U)),
    lambda o: (o.v[o.b], 0),
    lambda o: (o.M[1, o.k % 4], o.U[o.i % 2, :, [0, 1]], o.U[0, :, [0, 1]]),
    lambda o: (
        o.F.T.sum(),
        o.F[:, ::2].sum(),
        o.F[::-1].sum(0),
        (o.F.T * 2).sum(1),
        o.L[::-1].sum(),
    ),
    lambda o: (
        o.F[[0, 2]].sum(),
        o.F[:, [0, 2, 3]].sum(),
        np.roll(o.F.T, 1, 0).sum(),
        o.F.T.copy().sum(),
    ),
    lambda o: (np.concatenate([o.F.T, o.F.T]).sum(0), np.where(o.F.T > 0, o.F.T, 0).sum(0)),
    lambda o: (np.array([o.F.T, o.F.T]).sum(1), np.stack([o.F.T, o.F.T]).sum(1)),
    lambda o: (
        o.L.reshape(100, 3)[:, :2].sum(),
        o.L[:6].reshape(2, 3).sum(),
        o.L.reshape(4, 75).T.sum(0),
    ),
    lambda o: (np.dot(o.v, o.k), np.dot(o.B, o.B), np.dot(o.v * 0, -abs(o.w))),
    lambda o: (float(o.O), int(o.k[:1]), bool(o.O), bool(o.v)),
    lambda o: (o.f.clip(0, 1), o.f.round(1), o.f.mean(), o.n.max(), o.f.reshape(1), o.f.flatten()),
    lambda o: (np.mean(o.x), np.max(o.i), np.any(o.x), np.concatenate([o.x, o.y])),
    lambda o: (np.isscalar("a" if o.b else None), np.size([o.x, o.y]), np.zeros_like(o.x)),
    lambda o: (o.z**2, o.z // 3, -o.z, np.negative(o.u), o.z > -1, o.z + 1.0),
)


# What must stay right from one step to the next


class KeepsThePrevious(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.a, self.b, self.c = (np.zeros(4, np.float32) for _ in range(3))

    def observation(self, obs):
        oldest = self.c
        self.a, self.b, self.c = obs, self.a[::-1], self.b
        return oldest + self.c


class ChangesWhatItKept(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.kept = deque([np.zeros(4, np.float32)], maxlen=2)

    def observation(self, obs):
        self.kept.append(obs)
        if obs[0] > 0.03:
            obs *= 2
        return self.kept[0].copy()


class ChangesAnOldItem(ChangesWhatItKept):
    def observation(self, obs):
        self.kept.append(obs.copy())
        if obs[0] > 0.03:
            self.kept[-1][0] = 0
        return self.kept[0].copy()


class PythonSeesAnAlias(gymnasium.ObservationWrapper):
    """C gives one array two names, and only Python then changes it."""

    def __init__(self, env):
        super().__init__(env)
        self.a, self.b, self.steps = np.zeros(4, np.float32), np.zeros(4, np.float32), 0

    def observation(self, obs):
        self.steps += 1
        if self.steps % 12 == 0:
            np.putmask(self.a, self.a > -9, 1)
        result = self.b + 0
        self.a = self.b = obs
        return result


class ChangesAnAliasLater(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.a, self.b = np.zeros(4, np.float32), np.zeros(4, np.float32)

    def observation(self, obs):
        if obs[0] > 0.03:
            self.a[0] = 1
        result = self.b + 0
        self.a = self.b = obs
        return result


class ChangesOneOfManyItems(ChangesWhatItKept):
    def observation(self, obs):
        if obs[0] > 0.03:
            self.kept[0][0] = 1
        result = self.kept[-1] + 0
        self.kept.extend([obs, obs])
        return result


class KeepsTheInfo(gymnasium.Wrapper):
    def reset(self, **kwargs):
        obs, self.info = self.env.reset(**kwargs)
        self.info["count"] = 0
        return obs, {}

    def step(self, action):
        *results, info = self.env.step(action)
        info["count"], self.info = self.info["count"] + 1, info
        return (*results, dict(info))


class HandsOnAList(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.now, self.before = [], []

    def reward(self, reward):
        self.now.append(reward)
        if len(self.now) == 11:
            self.before, self.now = self.now, []
        return len(self.before) + len(self.now)


class ChangesTheAction(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.last = np.zeros(4, np.float32)

    def step(self, action):
        before = self.unwrapped.state
        obs, reward, *rest = self.env.step(action)
        self.last += obs
        obs -= self.last
        return (obs, reward + (self.unwrapped.state - before)[0], *rest)


class HoldsTheGenerator(gymnasium.RewardWrapper):
    def reset(self, **kwargs):
        result = self.env.reset(**kwargs)
        self.rng = self.np_random
        return result

    def reward(self, reward):
        return self.rng.random()


class GainsAnAttribute(gymnasium.RewardWrapper):
    def reward(self, reward):
        self.total = getattr(self, "total", 0) + reward
        if self.total > 15:
            del self.total
        return hasattr(self, "total") and self.total


WRAPPERS = [
    each
    for each in dict(vars()).values()
    if isinstance(each, type) and issubclass(each, gymnasium.Wrapper)
]
