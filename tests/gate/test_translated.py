"""Wrappers keep the kernel through every constructor, and each env sees what it should."""

import dataclasses
import itertools
import multiprocessing
import random
import types
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import shmvec
from shmvec.oracle import Oracle, assert_same, compare
from shmvec.translate.translation import _warn_once
from tests.gate.factories import check, made
from tests.translate.harness import clean_rl

SCALE = 2.0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 0},
        {"num_workers": 2, "autoreset_mode": "SameStep"},
        {"context": "spawn"},
    ],
    ids=str,
)
def test_the_drop_in_class_translates(options):
    check(
        [made("Pendulum-v1", clean_rl, max_episode_steps=9)] * 3, "kernel", "translated", **options
    )


def test_make_vec_translates_and_leaves_the_global_generators_alone():
    def drawing_once(env):
        env.drawn = np.random.random()
        return clean_rl(env)

    np.random.seed(0)
    with shmvec.make_vec("Pendulum-v1", 3, wrappers=[drawing_once], max_episode_steps=9) as envs:
        assert np.random.random() == np.random.RandomState(0).random()
        assert envs.backend == "kernel", envs.backend_reason
        assert len(set(envs.get_attr("drawn"))) == 3
        compare(envs, Oracle([made("Pendulum-v1", clean_rl, max_episode_steps=9)] * 3), steps=20)


class Sharing(gymnasium.Wrapper):
    """Reads things that lie outside of it, in C and in Python."""

    made = types.SimpleNamespace(bonus=1.0)

    def __init__(self, env, settings):
        super().__init__(env)
        self.settings, self.offset = settings, 0.0

    def reset(self, *, seed=None, options=None):
        self.offset = SCALE + self.settings["table"][0]
        return super().reset(seed=seed, options=options)

    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        reward = reward * SCALE + self.offset + self.made.bonus + self.settings["shift"]
        return obs, reward, terminated, truncated, info


def test_each_env_has_the_globals_that_a_process_of_its_own_would(monkeypatch):
    settings = {"shift": 0.5, "table": np.ones(2)}
    factories = [made(then=partial(Sharing, settings=settings), max_episode_steps=4)] * 3
    theirs = gymnasium.vector.AsyncVectorEnv(factories, context="fork")
    with shmvec.AsyncVectorEnv(factories, context="fork") as ours:
        assert ours.backend == "kernel", ours.backend_reason
        for _ in range(2):
            assert_same(ours.reset(seed=0), theirs.reset(seed=0))
            for _ in range(11):
                assert_same(ours.step([0] * 3), theirs.step([0] * 3))
            monkeypatch.setitem(globals(), "SCALE", SCALE + 1)
            monkeypatch.setattr(Sharing.made, "bonus", Sharing.made.bonus + 1)
            settings["shift"] += 1
            settings["table"] += 1
        assert (SCALE, settings["shift"], settings["table"][0]) == (4.0, 2.5, 3.0)
    theirs.close()


@pytest.mark.parametrize("draw", [lambda r: r + np.random.rand(), lambda r: r + random.random()])
def test_a_draw_from_a_global_generator_keeps_the_python_envs(draw):
    factories = [made(then=lambda env: wrappers.TransformReward(env, draw))] * 2
    with shmvec.AsyncVectorEnv(factories) as envs:
        assert envs.backend == "python"
        assert "test_translated.py, line" in envs.backend_reason
    with pytest.raises(ValueError, match=r"test_translated.py, line \d+"):
        shmvec.AsyncVectorEnv(factories, backend="kernel")


@dataclasses.dataclass(slots=True)
class Settings:
    scale: float = 1.0


class Goals(gymnasium.Wrapper):
    def __init__(self, env, draw, source):
        super().__init__(env)
        self.draw, self.source, self.goal = draw, source, 0.0

    def reset(self, *, seed=None, options=None):
        self.goal = float(self.draw(self.source))
        return super().reset(seed=seed, options=options)

    def step(self, action):
        obs, _, *rest = self.env.step(action)
        return obs, self.goal, *rest


SOURCES = {
    "iterator": (next, lambda: itertools.cycle([1, 2, 3]), None),
    "global generator": (lambda source: source.random(), lambda: np.random, None),
    "long list": (lambda tasks: tasks.pop(), lambda: [*range(2000)], None),
    "slots": (lambda own: own.scale, Settings, lambda own: setattr(own, "scale", 9.0)),
    "shared memory": (
        lambda levels: levels[0],
        lambda: np.frombuffer(multiprocessing.RawArray("d", 1)),
        lambda levels: levels.fill(5),
    ),
}


@pytest.mark.filterwarnings("ignore:Envs in different workers")
@pytest.mark.parametrize("kind", SOURCES)
def test_what_each_worker_would_have_to_itself_is_not_shared(kind):
    draw, make, change = SOURCES[kind]
    found = []
    for constructor in (shmvec.AsyncVectorEnv, gymnasium.vector.AsyncVectorEnv):
        np.random.seed(0)
        source = make()
        envs = constructor(
            [made(then=partial(Goals, draw=draw, source=source))] * 2, context="fork"
        )
        if change:
            change(source)
        envs.reset(seed=0)
        found.append((envs.step([0, 0])[1], np.random.random()))
        envs.close()
    assert_same(*found)


def test_python_envs_that_take_over_keep_their_own_globals(monkeypatch):
    scaled = made("Pendulum-v1", lambda env: wrappers.TransformReward(env, lambda r: r * SCALE))
    theirs = gymnasium.vector.AsyncVectorEnv([scaled] * 2, context="fork")
    with shmvec.AsyncVectorEnv([scaled] * 2, context="fork") as ours:
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        monkeypatch.setitem(globals(), "SCALE", 9.0)
        ours._fall_back(ValueError("The test asks for it."))
        assert ours.backend == "python"
        assert_same(*(envs.step(np.ones((2, 1), np.float32)) for envs in (ours, theirs)))
    theirs.close()


def test_factories_with_a_counter_keep_their_processes():
    counter = itertools.count(1)
    factory = made(then=lambda env: wrappers.ClipReward(env, 0, 1 / next(counter)))
    with shmvec.AsyncVectorEnv([factory] * 3, context="fork") as envs:
        assert "such as a counter" in envs.backend_reason
        envs.reset(seed=0)
        assert envs.step([0] * 3)[1].tolist() == [0.5] * 3


@pytest.mark.parametrize(
    "lack", [{"CC": "no-such-compiler"}, {"SHMVEC_CACHE_DIR": "/proc/nowhere"}]
)
def test_without_a_compiler_or_a_cache_the_python_envs_run(lack, monkeypatch, tmp_path, caplog):
    for name, value in {"SHMVEC_CACHE_DIR": str(tmp_path), **lack}.items():
        monkeypatch.setenv(name, value)
    clipped = made(then=lambda env: wrappers.ClipReward(env, 0, 0.375))
    _warn_once.cache_clear()
    for _ in range(2):
        check([clipped] * 2, "python", "cannot be compiled", steps=3)
    assert caplog.text.count("The envs run in Python.") == 1


def test_a_video_of_the_first_env_costs_the_others_no_kernel(tmp_path):
    def factory(index, folder):
        if index:
            return wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
        env = gymnasium.make("CartPole-v1", render_mode="rgb_array")
        return wrappers.RecordEpisodeStatistics(wrappers.RecordVideo(env, folder))

    ours, theirs = ([partial(factory, i, tmp_path / name) for i in range(3)] for name in "ab")
    with pytest.warns(match="Overwriting|render mode"), shmvec.AsyncVectorEnv(ours) as envs:
        assert (envs.backend, envs.render_mode) == ("kernel", "rgb_array"), envs.backend_reason
        oracle = Oracle(theirs)
        compare(envs, oracle, steps=15)
        for _ in range(9):
            assert_same(envs.step([0] * 3)[0], oracle.step([0] * 3)[0])
        assert envs._backend.residence.out == {0}
        assert_same(envs.render(), oracle.render())
    oracle.close()
    videos = [[path.read_bytes() for path in sorted((tmp_path / name).iterdir())] for name in "ab"]
    assert videos[0] == videos[1] != []
