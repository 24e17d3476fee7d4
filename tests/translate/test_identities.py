"""An object is the same object, or a view of the same, after a stay in C or in a snapshot."""

import dataclasses
import functools
import types
from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec import oracle
from tests.translate.test_own_envs import Coin, Walk, departures

pytestmark = [pytest.mark.usefixtures("own_envs"), pytest.mark.slow]

COINS = [Coin(at) for at in range(5)]
SLOPES = {"flat": np.zeros(2), "steep": np.ones(2)}


class Picks(Walk):
    def __init__(self, shifts):
        self.shift, self.shifts = shifts[0], shifts

    def begin(self):
        self.coin = COINS[self.np_random.integers(5)]
        self.shift = self.shifts[self.np_random.integers(3)]
        self.slope = SLOPES["flat"] if self.np_random.random() < 0.5 else SLOPES["steep"]

    def move(self, action):
        return self.coin.at + self.shift[action] + self.slope[action] / 8


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("make", [shmvec.AsyncVectorEnv, shmvec.SyncVectorEnv])
def test_a_snapshot_says_which_shared_object_an_env_has_picked(make, count):
    made = functools.partial(Picks, [[10, 20], [30, 40], [50, 60]])
    with make([made] * count) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        for seed in range(8):
            envs.reset(seed=seed)
            state = envs.get_state()
            first = [envs.step([step % 2] * count) for step in range(40)]
            envs.set_state(state)
            oracle.assert_same([envs.step([step % 2] * count) for step in range(40)], first)
    assert [coin.at for coin in COINS] == [0, 1, 2, 3, 4]


class TwoNames(Walk):
    def begin(self):
        self.rows, self.old, self.new = [[0], [1]], [2], [3]

    def move(self, action):
        rows = [[self.t], [-self.t]]
        if action:
            rows[0] = rows[1]
        self.rows, self.old = rows, self.new
        return 0.0

    def names(self):
        return self.rows[0] is self.rows[1], self.old is self.new


def test_a_list_that_c_has_given_two_names_has_them_in_python():
    with shmvec.SyncVectorEnv([TwoNames] * 2) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        envs.reset(seed=0)
        envs.step([0, 1])
        assert envs.call("names") == ((False, True), (True, True))
        assert not departures(envs)


class Replaces(Walk):
    def begin(self):
        self.rows = [[0], [1]]

    def alias(self):
        self.rows[0] = self.rows[1]

    def names(self):
        return self.rows[0] is self.rows[1]


def test_a_list_that_python_has_given_two_names_keeps_them():
    with shmvec.SyncVectorEnv([Replaces] * 2) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        envs.reset(seed=0)
        envs.call("alias")
        envs.step([0, 1])
        assert envs.call("names") == (True, True)


class TwoOrders(Walk):
    def move(self, action):
        self.scores = {"a": 1, "b": 2} if action else {"b": 3, "a": 4}
        return 0.0


def test_a_dict_keeps_the_order_that_c_gave_it():
    with shmvec.SyncVectorEnv([TwoOrders] * 2) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        envs.reset(seed=0)
        envs.step([0, 1])
        assert [list(each) for each in envs.get_attr("scores")] == [["b", "a"], ["a", "b"]]
        assert not departures(envs)


class Labelled(Walk):
    def begin(self):
        self.label = f"level {self.np_random.integers(10**6)}"

    def move(self, action):
        if self.t % 10 == 0 and action:
            self.label = "late"
        return len(self.label) if self.t == 25 else 0


def test_a_text_that_c_has_never_met_waits_in_python():
    with shmvec.SyncVectorEnv([Labelled] * 4) as envs:
        reference = oracle.Oracle([Labelled] * 4)
        oracle.assert_same(envs.reset(seed=9), reference.reset(seed=9))
        for step in range(28):
            oracle.assert_same(envs.step([0, 1, 0, 1]), reference.step([0, 1, 0, 1]))
            assert envs.get_attr("label") == reference.get_attr("label")
            assert departures(envs).total() == 2 * (step >= 24)


class WritesThroughAView(Walk):
    def begin(self):
        self.whole, self.part = np.arange(40.0), np.zeros(4)
        self.earlier = [self.part]

    def move(self, action):
        if self.t % 5 == 0:
            self.part[1] += 100
        self.earlier[0], self.part = self.part, self.whole[self.t : self.t + 4]
        return self.whole.sum()


class WritesThroughALocalName(Walk):
    def begin(self):
        self.table = self.np_random.random((3, 2))
        self.goal = self.table[1]

    def move(self, action):
        if self.t % 10 == 0:
            for row in self.table:
                row += np.linalg.solve(np.eye(2), np.ones(2))
        return self.goal[action]


class WritesInAnotherMethod(Walk):
    def __init__(self):
        self.goals = np.arange(6.0).reshape(3, 2)

    def begin(self):
        self.goal = self.goals[self.np_random.integers(3)]

    def move(self, action):
        return self.goal[action]

    def widen(self):
        self.goals *= 1.5


@pytest.mark.parametrize(
    "kind", [WritesThroughAView, WritesThroughALocalName, WritesInAnotherMethod]
)
def test_a_write_that_a_copy_would_miss_keeps_the_env_in_python(kind):
    with shmvec.SyncVectorEnv([kind] * 2) as envs:
        assert envs.backend == "python"
        assert "has two names" in envs.backend_reason


class Painted(Walk):
    def begin(self):
        self.grid = np.zeros(4)
        self.name = f"episode {self.np_random.integers(1000)}"
        self.painter = Coin(self.grid)

    def move(self, action):
        self.grid[self.t % 4] += 1
        return 0.0

    def picture(self):
        return self.painter.at.tolist()


class Viewed(Walk):
    def __init__(self):
        self.grid = np.zeros(4)
        self.painter = Coin(self.grid[:])

    move, picture = Painted.move, Painted.picture


@pytest.mark.parametrize("kind", [Painted, Viewed])
def test_a_helper_sees_what_c_writes_into_the_envs_array(kind):
    with shmvec.SyncVectorEnv([kind] * 2, backend="kernel") as envs:
        envs.reset(seed=0)
        envs.step([0, 0])
        assert envs.call("picture") == ([0, 1, 0, 0],) * 2
        envs.set_state(envs.get_state())
        envs.step([0, 0])
        assert envs.call("picture") == ([0, 1, 1, 0],) * 2


class Levelled(Walk):
    def __init__(self, settings, levels):
        self.settings, self.levels = settings, list(levels)

    def begin(self):
        self.one = self.settings.levels[self.np_random.integers(3)]
        self.other = self.levels[self.np_random.integers(3)]

    def move(self, action):
        return 10 * self.one.at + self.other.at


def levelled():
    one, other = ([Coin(at) for at in range(first, first + 3)] for first in (0, 3))
    return functools.partial(Levelled, types.SimpleNamespace(levels=one), other)


@dataclasses.dataclass(slots=True)
class Body:
    x: float


class Varied(Walk):
    def begin(self):
        draw = int(self.np_random.integers(1, 9))
        self.body, self.map = Body(draw / 2), np.asarray([".G", "G."][draw % 2], dtype="c")
        self.walls, self.span, self.counts = frozenset({draw}), range(draw), Counter(a=draw)
        self.wave, self.kind = (np.sin, int) if draw % 2 else (np.cos, float)
        self.moves = spaces.Discrete(draw)

    def parts(self):
        names = ("body", "map", "walls", "span", "counts", "wave", "kind", "moves")
        return repr([getattr(self, name) for name in names])


def test_a_snapshot_finds_the_entry_of_a_table_that_each_env_has_copied():
    with shmvec.SyncVectorEnv([levelled()] * 3, backend="kernel") as envs:
        for seed in range(4):
            envs.reset(seed=seed)
            state = envs.get_state()
            first = [envs.step([0] * 3) for _ in range(40)]
            envs.set_state(state)
            oracle.assert_same([envs.step([0] * 3) for _ in range(40)], first)


def test_a_snapshot_holds_the_rarer_kinds_of_data():
    with shmvec.SyncVectorEnv([Varied] * 3, backend="kernel") as envs:
        envs.reset(seed=0)
        state, parts = envs.get_state(), envs.call("parts")
        envs.reset(seed=7)
        assert envs.call("parts") != parts
        envs.set_state(state)
        assert envs.call("parts") == parts
