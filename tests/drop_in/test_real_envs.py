"""Simulators and emulators agree step for step."""

import ale_py
import gymnasium
import pytest
from gymnasium import wrappers

import shmvec
from shmvec.oracle import Oracle, compare, oracle_for

gymnasium.register_envs(ale_py)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("id", ["HalfCheetah-v5", "Hopper-v5"])
def test_mujoco(id, mode):
    common = {"autoreset_mode": mode, "max_episode_steps": 40}
    with shmvec.make_vec(id, 3, backend="python", **common) as envs:
        assert compare(envs, oracle_for(id, 3, **common), steps=100).episodes >= 6


def pong():
    env = gymnasium.make("ALE/Pong-v5", frameskip=1, max_episode_steps=240)
    env = wrappers.AtariPreprocessing(wrappers.RecordEpisodeStatistics(env))
    return wrappers.FrameStackObservation(env, 4)


def test_pong_under_the_usual_wrappers():
    with shmvec.AsyncVectorEnv([pong] * 2, backend="python") as envs:
        assert compare(envs, Oracle([pong] * 2), steps=130).episodes >= 2
