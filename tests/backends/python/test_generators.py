"""Envs that draw from generators other than their own `np_random`."""

import os
import random
import signal
import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import shmvec
from shmvec.oracle import assert_same
from tests.backends.python.envs import Scripted

NOISE = np.random.default_rng(0)
DICE = random.Random(0)


@pytest.fixture(autouse=True)
def own_global_generators():
    states = np.random.get_state(), random.getstate()
    yield
    np.random.set_state(states[0])
    random.setstate(states[1])


class Global(gymnasium.Env):
    observation_space = spaces.Box(0, 1, (3,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.layout = np.random.rand()

    def draw(self):
        return np.array([self.layout, np.random.rand(), random.random()])

    def reset(self, *, seed=None, options=None):
        return self.draw(), {}

    def step(self, action):
        return self.draw(), 0.0, False, False, {}


SPEC = EnvSpec("Global-v0", Global, disable_env_checker=True)


def first_draws(seed, **options):
    np.random.seed(seed)
    random.seed(seed)
    with shmvec.make_vec(SPEC, 4, num_workers=2, **options) as envs:
        return envs.reset()[0]


@pytest.mark.filterwarnings("error::UserWarning")
def test_make_vecs_workers_have_their_own_streams_which_the_callers_seed_repeats():
    draws = first_draws(1)
    assert len({*draws.flat, *first_draws(2).flat}) == 24
    assert_same(first_draws(1), draws)
    assert (np.random.rand(), random.random()) == (
        np.random.RandomState(1).rand(),
        random.Random(1).random(),
    )


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_streams_do_not_depend_on_the_start_method(method):
    assert_same(first_draws(1, start_method=method), first_draws(1, start_method="fork"))


def test_a_start_method_is_used_and_checked_and_leaves_context_to_the_env():
    def make(context):
        env = Scripted()
        env.context = context
        return env

    spec = EnvSpec("Contextual-v0", make)
    with shmvec.make_vec(spec, start_method="spawn", context="maze") as envs:
        assert type(envs.processes[0]).__name__ == "SpawnProcess"
        assert envs.get_attr("context") == ("maze",)
        assert envs.spec.kwargs["start_method"] == "spawn"
    with pytest.raises(ValueError, match="`start_method` must be one of"):
        shmvec.make_vec("CartPole-v1", start_method="thread")


def test_a_restarted_worker_does_not_replay_its_streams():
    with shmvec.make_vec(SPEC, on_worker_failure="restart") as envs:
        before = envs.reset()[0]
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        assert envs.reset()[0][0, 0] != before[0, 0]


def clone_warnings(factories, steps=3):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with shmvec.AsyncVectorEnv(factories, context="fork") as envs:
            results = [envs.reset(seed=0)[0]]
            results += [envs.step([0] * len(factories))[0] for _ in range(steps)]
    texts = [str(each.message) for each in caught]
    return results, [text for text in texts if "same random numbers" in text]


def test_async_vector_env_keeps_gymnasiums_clones_and_warns_once():
    np.random.seed(3)
    ours, texts = clone_warnings([Global] * 3)
    assert len(texts) == 1 and "`np.random`" in texts[0]
    np.random.seed(3)
    theirs = gymnasium.vector.AsyncVectorEnv([Global] * 3, context="fork")
    assert_same(ours[0][:, :2], theirs.reset()[0][:, :2])
    theirs.close()


class Noisy(Scripted):
    def step(self, action):
        self.noise = [NOISE.random() for _ in range(2)]
        return super().step(action)


class Shared(Scripted):
    legacy = np.random.RandomState(0)

    def reset(self, **kwargs):
        self.legacy.rand()
        return super().reset(**kwargs)


def capturing():
    captured = np.random.default_rng()
    return lambda: Scripted(lambda *_: {"reward": captured.random()})


@pytest.mark.parametrize(
    ("factory", "name"),
    [
        (Noisy, "NOISE"),
        (Shared, "Shared.legacy"),
        (capturing(), "captured"),
        (partial(Scripted, lambda *_: {"reward": DICE.random()}), "DICE"),
        (partial(gymnasium.make, f"{__name__}:Noisy-v0"), "NOISE"),
    ],
)
def test_any_inherited_generator_is_named(factory, name, own_registry):
    gymnasium.register("Noisy-v0", f"{__name__}:Noisy")
    assert [f"`{name}`" in text for text in clone_warnings([factory] * 3)[1]] == [True]


class Reseeding(Global):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()


@pytest.mark.parametrize(
    "factories",
    [[Scripted] * 3, [Reseeding] * 3, [Global], [Noisy, Scripted]],
    ids=["own-generators", "reseeded", "one-env", "one-user"],
)
def test_envs_that_are_no_clones_get_no_warning(factories):
    assert clone_warnings(factories)[1] == []
