"""Stable-Baselines3's PPO on 16 LunarLanders, with the settings of the RL Baselines3 Zoo.

pip install "shmvec[sb3]" "gymnasium[box2d]"
python docs/examples/sb3_lunar_lander.py --steps 1000000
"""

import argparse

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import shmvec


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains SB3's PPO on shmvec.")
    parser.add_argument("--steps", type=int, default=1_000_000)
    steps = parser.parse_args().steps
    torch.set_num_threads(1)  # so small a network gains nothing from more

    venv = make_vec_env("LunarLander-v3", n_envs=16, vec_env_cls=shmvec.sb3.VecEnv)
    print(venv.vector_env.backend_reason)
    settings = {"n_steps": 1024, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98}
    model = PPO("MlpPolicy", venv, ent_coef=0.01, seed=0, device="cpu", verbose=1, **settings)
    model.learn(steps)
    mean, spread = evaluate_policy(model, venv, n_eval_episodes=32)
    print(f"Mean return: {mean:.0f} ± {spread:.0f}")
    venv.close()


if __name__ == "__main__":
    main()
