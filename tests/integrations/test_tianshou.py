"""`shmvec.tianshou.VectorEnv` gives what Tianshou's own `DummyVectorEnv` gives."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import NormalizeObservation
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net

import shmvec
from shmvec.oracle import assert_same


class Nested(gymnasium.Env):
    def __init__(self):
        self.observation_space = spaces.Dict(
            place=spaces.Box(0, 1, (2,)), count=spaces.Discrete(99)
        )
        self.action_space = spaces.Dict(move=spaces.Discrete(4), push=spaces.Box(0, 1, (2,)))

    def observe(self):
        return {"count": np.int64(self.count), "place": self.np_random.random(2, np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = (options or {}).get("count", 0)
        return self.observe(), {"options": options is not None}

    def step(self, action):
        self.count += 1
        reward = float(action["move"] + action["push"].sum())
        return self.observe(), reward, False, False, {"odd": 1} if self.count % 2 else {}


def pair(id, count=6, wrappers=(), make_vec=shmvec.make_vec, **options):
    def make():
        env = gymnasium.make(id)
        return wrappers[0](env) if wrappers else env

    envs = make_vec(id, count, autoreset_mode="Disabled", wrappers=wrappers, **options)
    return shmvec.tianshou.VectorEnv(envs), DummyVectorEnv([make] * count)


def assert_same_for_any_envs(ours, theirs):
    assert ours.seed(3) == theirs.seed(3)
    rng, held = np.random.default_rng(0), []
    for turn in range(40):
        ids = rng.permutation(len(ours))[: rng.integers(1, len(ours) + 1)] if turn % 4 else None
        for venv in (ours, theirs):
            if turn % 5 == 0:
                held.append(venv.reset(ids, **{"seed": 1, "options": {}} if turn == 20 else {}))
            else:
                actions = np.array(
                    [each.sample() for each in venv.get_env_attr("action_space", ids)]
                )
                *results, infos = venv.step(actions, ids)
                held.append((*results, [{**info, "env_id": int(info["env_id"])} for info in infos]))
    assert_same(held[::2], held[1::2])
    ours.close()


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize(
    ("id", "options"),
    [
        ("CartPole-v1", {}),
        ("Pendulum-v1", {"num_workers": 2, "copy": False}),
        ("Pendulum-v1", {"wrappers": [NormalizeObservation], "batch_size": 2}),
        ("Pendulum-v1", {"wrappers": [NormalizeObservation]}),
        ("Pendulum-v1", {"backend": "python", "num_workers": 2, "copy": False}),
        (EnvSpec("Nested-v0", Nested, disable_env_checker=True), {"num_workers": 0}),
    ],
)
def test_any_of_the_envs_are_stepped_and_reset_in_any_order(id, options):
    assert_same_for_any_envs(*pair(id, **options))


def test_a_collector_gathers_the_same_steps_and_whole_episodes():
    torch.manual_seed(0)
    policy = DiscreteQLearningPolicy(
        model=Net(state_shape=4, action_shape=2), action_space=spaces.Discrete(2)
    )
    factories, results = [lambda: gymnasium.make("CartPole-v1")] * 5, []
    for venv in (shmvec.tianshou.VectorEnv(factories), DummyVectorEnv(factories)):
        venv.seed(0)
        buffer = VectorReplayBuffer(5000, 5)
        collector = Collector(policy, venv, buffer)
        collector.reset()
        collector.collect(n_step=100, random=True)
        lengths = collector.collect(n_episode=13, random=True).lens
        collector.collect(n_episode=3)
        columns = [getattr(buffer, name) for name in ("obs", "act", "rew", "done", "obs_next")]
        results.append([lengths, *columns, buffer.info.env_id])
        assert len(lengths) == 13
        venv.close()
    assert_same(*results)


def test_attributes_and_bad_input():
    ours, _ = pair("Pendulum-v1", 3)
    ours.reset()
    ours.set_env_attr("g", 2.0, [1])
    assert ours.get_env_attr("g") == [10.0, 2.0, 10.0]
    assert ours.spec[0].id == "Pendulum-v1"
    with pytest.raises(ValueError, match="more than once"):
        ours.step(np.zeros((2, 1)), [1, 1])
    with pytest.raises(ValueError, match="shape"):
        ours.step(np.zeros((3, 1)), [0, 1])
    with pytest.raises(IndexError, match="no env 3"):
        ours.reset([3])
    assert len(ours.step(np.zeros((1, 1)), 2)[0]) == 1
    ours.close()
    with shmvec.make_vec("CartPole-v1", 2) as envs, pytest.raises(ValueError, match="Disabled"):
        shmvec.tianshou.VectorEnv(envs)
