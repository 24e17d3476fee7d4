"""The wrapper stacks that papers use."""

import ale_py  # noqa: F401
import gymnasium
from gymnasium import wrappers


def gymnasiums(env, **arguments):
    return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(env, **arguments), 4)


def clean_rls(env):
    from stable_baselines3.common import atari_wrappers as sb3

    env = wrappers.RecordEpisodeStatistics(env)
    env = sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(sb3.NoopResetEnv(env, noop_max=30), skip=4))
    if "FIRE" in env.unwrapped.get_action_meanings():
        env = sb3.FireResetEnv(env)
    env = wrappers.ResizeObservation(sb3.ClipRewardEnv(env), (84, 84))
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)


def sb3s(env, **arguments):
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    return AtariWrapper(env, **arguments)


def factory(game, stack, **kwargs):
    return lambda: stack(gymnasium.make(f"ALE/{game}-v5", **{"frameskip": 1, **kwargs}))
