"""The wrapper stacks that papers use, and a comparison under them."""

import ale_py
import gymnasium
from gymnasium import wrappers

import shmvec
from shmvec.oracle import Oracle, compare

gymnasium.register_envs(ale_py)

GAMES = [id[4:-3] for id in gymnasium.registry if id.startswith("ALE/") and "Riverraid" not in id]


def bare(env):
    return env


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


def factory(game, stack=bare, **kwargs):
    kwargs = kwargs if stack is bare else {"frameskip": 1, **kwargs}
    return lambda: stack(gymnasium.make(f"ALE/{game}-v5", **kwargs))


def departures(envs):
    """Why the wrappers have left C."""
    return list(map(str, envs._backend.residence.departures))


def agree(make, count=1, mode="NextStep", workers=0, **run):
    """On the kernel, and with no wrapper in Python after the first reset."""
    factories = [make] * count
    with shmvec.AsyncVectorEnv(
        factories, autoreset_mode=mode, backend="kernel", num_workers=workers
    ) as envs:
        tally = compare(envs, Oracle(factories, autoreset_mode=mode), **run)
        assert not hasattr(envs._backend, "residence") or not departures(envs), departures(envs)
        return tally
