"""A user's own env runs in C through every constructor, and stays a Python env to its user."""

import enum
import functools
import multiprocessing
import os
import random
import signal
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import shmvec
from shmvec import oracle
from shmvec.front import access
from tests.translate import programs

pytestmark = pytest.mark.usefixtures("own_envs")


class Coin:
    def __init__(self, at):
        self.at, self.age = at, 0


class Collector(gymnasium.Env):
    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    observation_space = spaces.Dict(at=spaces.Discrete(9), near=spaces.MultiBinary(3))
    action_space = spaces.Discrete(3)

    def __init__(self, worth=1.0, render_mode=None):
        self.worth, self.render_mode, self.total = worth, render_mode, 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = (options or {}).get("at", 4)
        self.coins = [Coin(int(at)) for at in self.np_random.choice(9, 3, replace=False)]
        return self._observe(), {}

    def step(self, action):
        self.at = min(max(self.at + (-1, 0, 1)[action], 0), 8)
        reward = 0.0
        for coin in list(self.coins):
            coin.age += 1
            if coin.at == self.at:
                self.coins.remove(coin)
                reward += self.worth / coin.age
        self.total *= 2
        return self._observe(), reward, not self.coins, False, {"left": len(self.coins)}

    def _observe(self):
        near = [any(coin.at == self.at + step for coin in self.coins) for step in (-1, 0, 1)]
        return {"at": self.at, "near": np.array(near, np.int8)}

    def action_masks(self):
        return [self.at > 0, True, self.at < 8]

    def render(self):
        return f"{self.at} {[coin.at for coin in self.coins]}"


class Walk(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (), np.float64)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.begin()
        return np.array(0.0), {}

    def step(self, action):
        self.t += 1
        return np.array(self.move(action), float), 0.0, False, self.t >= 30, {}

    def begin(self):
        pass

    def move(self, action):
        return self.np_random.normal() + action


def factories(kind=Collector, **kwargs):
    return [functools.partial(kind, 1.0 + env, **kwargs) for env in range(3)]


def departures(envs):
    return access.translated(envs).residence.departures


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("make", [shmvec.AsyncVectorEnv, shmvec.SyncVectorEnv])
def test_an_env_gives_its_own_numbers_even_past_64_bits(make, mode):
    with make(factories(), autoreset_mode=mode) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        reference = oracle.Oracle(factories(), autoreset_mode=mode)
        oracle.compare(envs, reference, steps=30)
        assert not departures(envs)
        assert oracle.compare(envs, reference, steps=100).episodes
        assert envs.get_attr("total") == reference.get_attr("total")


def test_an_id_is_translated_and_can_be_kept_in_python(monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry, "Walk-v0", gymnasium.envs.registration.EnvSpec("Walk-v0", Walk)
    )
    with shmvec.make_vec("Walk-v0", 3) as envs:
        assert envs.backend == "kernel"
        oracle.compare(envs, oracle.oracle_for("Walk-v0", 3), steps=70)
    monkeypatch.setenv("SHMVEC_OWN_ENVS", "python")
    with shmvec.make_vec("Walk-v0", 1) as envs:
        assert envs.backend == "python"


def test_methods_attributes_options_and_errors_are_those_of_python():
    made = factories(render_mode="ansi")
    with shmvec.AsyncVectorEnv(made) as envs:
        assert envs.backend == "kernel"
        reference = oracle.Oracle(made)
        oracle.compare(envs, reference, steps=5, options={"at": 0})
        for each in (envs, reference):
            each.set_attr("worth", [np.float32(2), 3, 0.5])
            each.set_attr("coins", [[Coin(env), Coin(7)] for env in range(3)])
        for _ in range(12):
            oracle.assert_same(envs.step([2, 2, 1]), reference.step([2, 2, 1]))
            assert envs.call("action_masks") == reference.call("action_masks")
            assert envs.render() == reference.render()
        envs.reset(seed=0)
        with pytest.raises(IndexError):
            envs.step(np.array([0, 3, 0]))


@pytest.mark.parametrize("call", ["step", "reset"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_restarted_env_replays_no_episode(mode, call):
    """Its objects go back to when Python last had them, and so would their generator."""
    options = {"num_workers": 1, "on_worker_failure": "restart", "autoreset_mode": mode}
    with shmvec.AsyncVectorEnv([Walk], backend="kernel", **options) as envs:
        envs.reset(seed=0)
        walked = [envs.step([0])[0].item() for _ in range(10)]
        (worker,) = envs.worker_pids
        os.kill(worker, signal.SIGSTOP)
        os.waitid(os.P_PID, worker, os.WSTOPPED)
        envs.step_async([0]) if call == "step" else envs.reset_async()
        os.kill(worker, signal.SIGKILL)
        assert getattr(envs, f"{call}_wait")()[-1]["restarted"].all()
        assert {envs.step([0])[0].item() for _ in range(5)}.isdisjoint(walked)


def test_a_snapshot_brings_back_objects_that_have_gone():
    with shmvec.AsyncVectorEnv(factories()) as envs, shmvec.AsyncVectorEnv(factories()) as other:
        assert envs.backend == "kernel"
        envs.reset(seed=1)
        envs.step(np.array([0, 1, 2]))
        state, actions = envs.get_state(), np.random.default_rng(0).integers(3, size=(30, 3))
        first = [envs.step(each) for each in actions]
        for each in (envs, other):
            each.set_state(state)
            oracle.assert_same([each.step(action) for action in actions], first)
        envs.set_state(state, seed=5)
        assert envs.get_attr("np_random")[1].random() == np.random.default_rng(6).random()


class Rotates(Walk):
    def move(self, action):
        cosine, sine, turned = np.cos(self.t), np.sin(self.t), np.zeros((8, 2))
        points = self.np_random.uniform(-1, 1, (8, 2))
        for at in range(8):
            x, y = points[at]
            turned[at, 0], turned[at, 1] = x * cosine - y * sine, y * cosine + x * sine
        return turned.sum()


def test_the_compiler_does_not_fuse_a_rotation():
    with shmvec.SyncVectorEnv([Rotates] * 3, backend="kernel") as envs:
        oracle.compare(envs, oracle.Oracle([Rotates] * 3), steps=20)


def test_a_subclass_of_a_stock_env_keeps_its_table_once():
    class Lake(FrozenLakeEnv):
        pass

    with shmvec.SyncVectorEnv([Lake] * 3) as envs:
        oracle.compare(envs, oracle.Oracle([Lake] * 3), steps=100)
        assert not departures(envs)
        assert len(access.translated(envs).translation.program.heap.tables) == 1


def test_a_reset_that_c_cannot_do_stays_in_python_and_keeps_its_effects(capsys):
    class Chatty(Walk):
        def begin(self):
            print("reset")
            self.offset = float(np.linalg.det(self.np_random.random((2, 2))))

        def move(self, action):
            return self.offset * action

    with shmvec.SyncVectorEnv([Chatty] * 2) as envs:
        assert envs.backend == "kernel"
        tally = oracle.compare(envs, oracle.Oracle([Chatty] * 2), steps=70)
        assert departures(envs).total() == tally.episodes == 4
    assert capsys.readouterr().out.count("reset") == 2 * 6


class Phase(enum.Enum):
    EARLY, LATE = range(2)


class Teller(Walk):
    def __init__(self):
        self.phase = Phase.EARLY

    def step(self, action):
        *result, _ = super().step(action)
        draw = self.np_random.integers(3)
        self.phase = Phase.LATE if draw else Phase.EARLY
        info = {"at": (self.t, draw), "phase": self.phase, "up": result[0] > 0}
        info["inner"] = {"name": ("left", "right")[action], "gain": 0.5 if draw else 0.0 * draw}
        if draw:
            info["pair"] = (1.5 if action else None, [self.t]) if draw == 1 else "none"
        return *result, info


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_infos_of_any_type_and_an_enum_keep_the_envs_in_c(mode):
    with shmvec.SyncVectorEnv([Teller] * 6, autoreset_mode=mode) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        envs.reset(seed=0)
        envs.step([0] * 6)
        assert not access.translated(envs).residence.out
        oracle.compare(envs, oracle.Oracle([Teller] * 6, autoreset_mode=mode), steps=70)
        assert not departures(envs)


class Global(Walk):
    def move(self, action):
        return random.random() if self.t > 1000 else 0.0


class SeedsGlobally(Walk):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)
        return super().reset(seed=seed)


class KnowsItsProcess(Walk):
    def pid(self):
        return os.getpid()


class Sleeps(Walk):
    def begin(self):
        time.sleep(0)


class Huge(Walk):
    def move(self, action):
        return self.deeper(0)

    def deeper(self, depth):
        return self.deeper(depth + 1) if depth < 100 else 0.0


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Global, "Draw from `self.np_random`"),
        (SeedsGlobally, "global generator"),
        (KnowsItsProcess, "getpid"),
        (Sleeps, "sleep"),
        (Huge, "more than 60 deep"),
    ],
)
def test_an_env_stays_in_python_and_is_told_why(kind, reason):
    with shmvec.SyncVectorEnv([kind] * 2) as envs:
        assert envs.backend == "python"
        assert reason in envs.backend_reason


def test_a_dict_action_has_the_order_of_the_batch():
    class Car(Walk):
        action_space = spaces.Dict(steer=spaces.Discrete(9), gas=spaces.Discrete(9))

        def move(self, action):
            return next(iter(action.values()))

    with shmvec.SyncVectorEnv([Car] * 2, backend="kernel") as envs:
        oracle.compare(envs, oracle.Oracle([Car] * 2), steps=5)


def test_a_list_as_a_flag_is_left_to_python():
    class Listy(Walk):
        def step(self, action):
            return np.array(0.0), 0.0, [False], False, {}

    with shmvec.SyncVectorEnv([Listy]) as envs:
        assert "as a flag" in envs.backend_reason


def test_the_trial_leaves_no_trace(tmp_path):
    counter = multiprocessing.RawValue("i")

    class Counts(Walk):
        def begin(self):
            counter.value += 1

    class Writes(Walk):
        def begin(self):
            (tmp_path / "log").write_text("reset")

    for kind in (Counts, Writes):
        with shmvec.SyncVectorEnv([kind] * 2) as envs:
            assert envs.backend == "python"
    assert counter.value == 0
    assert not list(tmp_path.iterdir())


def test_an_endless_loop_can_be_interrupted():
    class Stuck(Walk):
        action_space = spaces.Discrete(1)

        def move(self, action):
            while action == 1:
                self.t ^= 1
            return 0.0

    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with shmvec.SyncVectorEnv([Stuck] * 2) as envs:
            assert envs.backend == "kernel"
            envs.reset(seed=0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
            with pytest.raises(KeyboardInterrupt):
                envs.step(np.array([1, 1]))
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in (*range(4, 40), 12718))]
)
def test_a_random_program_agrees_with_python(seed):
    programs.check(seed)


def test_the_comparison_of_programs_can_fail(monkeypatch):
    load, ends = programs.load, iter(["self.t >= 2", "self.t >= 1"])  # the kernel's, the oracle's
    monkeypatch.setattr(
        programs,
        "load",
        lambda source, name: load(source.replace("self.t >= 25", next(ends)), name),
    )
    with pytest.raises(AssertionError, match="step 0"):
        programs.check(0)
