"""RL Baselines3 Zoo's `train`, on shmvec's kernels. It takes the zoo's own arguments.

pip install rl-zoo3
python docs/examples/zoo.py --algo ppo --env CartPole-v1
"""

import functools

from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.train import train

import shmvec

if __name__ == "__main__":
    # Leave the backend out for an env that has no kernel.
    ExperimentManager.default_vec_env_cls = functools.partial(shmvec.sb3.VecEnv, backend="kernel")
    train()
