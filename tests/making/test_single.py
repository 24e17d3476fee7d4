"""`shmvec.make`, and users' kernels under wrappers."""

import copy
import multiprocessing
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env

import shmvec
from shmvec.oracle import Oracle, assert_same, compare

THERMOSTAT = Path(__file__).parents[2] / "docs/examples/thermostat.c"


def is_kernel(env):
    return "_shmvec_link" in vars(env.unwrapped)


def lockstep(ours, theirs, steps):
    theirs.action_space.seed(0)
    for _ in range(steps):
        action = theirs.action_space.sample()
        assert_same(result := ours.step(action), theirs.step(action))
        if result[2] or result[3]:
            assert_same(ours.reset(), theirs.reset())


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize(
    "id", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", "FrozenLake8x8-v1", "LunarLander-v3"]
)
@pytest.mark.parametrize("make", [shmvec.make, lambda id, **k: gymnasium.make(f"shmvec/{id}", **k)])
def test_one_env_gives_gymnasiums_values_and_types(id, make):
    ours, theirs = make(id, max_episode_steps=20), gymnasium.make(id, max_episode_steps=20)
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    assert is_kernel(ours) and isinstance(ours.unwrapped, type(theirs.unwrapped))
    lockstep(ours, theirs, 50)
    assert_same(ours.np_random, theirs.np_random)


def test_it_is_changed_drawn_and_copied_as_any_env():
    envs = [make("Pendulum-v1", render_mode="rgb_array") for make in (shmvec.make, gymnasium.make)]
    for env in envs:
        env.unwrapped.m = 2.0
        env.reset(seed=0)
        env.unwrapped.state[0] = 1.0
    lockstep(*envs, 3)
    lockstep(*map(copy.deepcopy, envs), 3)
    lockstep(*envs, 3)
    assert is_kernel(envs[0])
    assert_same(*(env.render() for env in envs))


def test_without_a_kernel_it_is_gymnasiums_env_or_an_error():
    env = shmvec.make("Pendulum-v1", g=np.int8(3))
    env.reset(seed=0)
    assert not is_kernel(env)
    with pytest.raises(ValueError, match="int8"):
        shmvec.make("Pendulum-v1", g=np.int8(3), backend="kernel")


def test_after_a_fork_it_says_so():
    env = shmvec.make("CartPole-v1")
    env.reset(seed=0)

    def child():
        with pytest.raises(RuntimeError, match="after a fork"):
            env.step(0)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start(), process.join()
    assert process.exitcode == 0 and env.step(0)[1] == 1


@pytest.fixture
def thermostat(own_registry):
    shmvec.register("Thermostat-v0", source=THERMOSTAT)
    return "Thermostat-v0"


@pytest.mark.filterwarnings("ignore")
def test_a_users_kernel_is_an_env(thermostat):
    check_env(shmvec.make(thermostat).unwrapped, skip_render_check=True)
    for factory in (
        partial(shmvec.make, thermostat),
        partial(gymnasium.make, f"shmvec/{thermostat}"),
    ):
        with shmvec.make_vec(thermostat, 2) as envs:
            compare(envs, Oracle([factory] * 2), steps=250)


def talkative(env):
    return wrappers.TransformReward(env, lambda reward: eval("reward + 1"))


@pytest.mark.parametrize(
    ("wrapper", "backend"), [(wrappers.NormalizeObservation, "kernel"), (talkative, "python")]
)
def test_a_users_kernel_takes_wrappers_from_every_constructor(thermostat, wrapper, backend):
    factories = [lambda: wrapper(shmvec.make(thermostat, max_episode_steps=9))] * 2
    for envs in (
        shmvec.make_vec(thermostat, 2, wrappers=[wrapper], max_episode_steps=9),
        shmvec.AsyncVectorEnv(factories, context="fork"),
        shmvec.SyncVectorEnv(factories),
    ):
        with envs:
            assert envs.backend == backend, envs.backend_reason
            compare(envs, Oracle(factories), steps=20)
