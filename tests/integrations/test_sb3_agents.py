"""`shmvec.sb3.VecEnv` over the flat view of envs with several agents."""

import numpy as np
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from shmvec.pettingzoo import ParallelVectorEnv
from shmvec.sb3 import VecEnv
from tests.agents.envs import Gallery


def test_each_row_ends_with_its_own_observation_and_info():
    envs = ParallelVectorEnv([Gallery] * 2, autoreset_mode="SameStep", num_workers=0)
    venv = VecEnv(envs.flat())
    venv.seed(5)
    venv.reset()
    twin = Gallery()
    twin.reset(seed=8)  # that of the second env's first row
    for _ in range(5):
        _, rewards, dones, infos = venv.step(np.array([1, 2, 3] * 2))
        last, *_ = twin.step({"left": 1, "middle": 2, "right": 3})
    assert dones.all() and rewards.tolist() == [info["chose"] for info in infos] == [1, 2, 3] * 2
    assert np.array_equal(infos[4]["terminal_observation"], last["middle"])
    assert infos[4]["TimeLimit.truncated"]
    venv.close()
    assert envs.closed


def test_ppo_trains_one_policy_for_all_agents():
    with ParallelVectorEnv([simple_spread_v4.parallel_env] * 4, autoreset_mode="SameStep") as envs:
        model = PPO("MlpPolicy", VecMonitor(VecEnv(envs.flat())), n_steps=32, n_epochs=1)
        model.learn(12 * 32)
    assert [episode["l"] for episode in model.ep_info_buffer] == [25] * 12
