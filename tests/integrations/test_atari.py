"""Atari under the wrappers of SB3, as `make_atari_env` and CleanRL arrange them."""

import contextlib

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

import shmvec
from tests.envs.atari.stacks import agree, clean_rls, factory

torch.set_num_threads(1)


def test_clean_rls_stack_through_lost_lives_and_a_game_over():
    lives = []

    def note(envs, oracle):
        lives.append(oracle.envs[0].unwrapped.ale.lives())

    agree(factory("Breakout", clean_rls), 2, "SameStep", 2, steps=300, inspect=note)
    assert 5 in lives[lives.index(1) :]


def test_make_atari_env_trains_to_identical_weights():
    models = []
    for own in ({"vec_env_cls": shmvec.sb3.VecEnv, "vec_env_kwargs": {"backend": "kernel"}}, {}):
        sticky = {"action_repeat_probability": 0.25}
        venv = make_atari_env("BreakoutNoFrameskip-v4", 2, seed=0, wrapper_kwargs=sticky, **own)
        with contextlib.closing(VecFrameStack(venv, 4)) as stacked:
            model = PPO("CnnPolicy", stacked, n_steps=128, n_epochs=1, seed=0, device="cpu")
            models.append(model.learn(512))
    ours, theirs = (model.policy.state_dict() for model in models)
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)
    ours, theirs = ([(each["r"], each["l"]) for each in m.ep_info_buffer] for m in models)
    assert ours == theirs != []
