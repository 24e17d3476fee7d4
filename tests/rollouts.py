"""Compares a rollout with the loop of steps that it stands for."""

from pathlib import Path

import numpy as np

import shmvec
from shmvec.batching.infos import info_of
from shmvec.batching.series import mapped
from shmvec.oracle import assert_same


def row(value, step):
    return mapped(lambda array: array[step], value)


def sampled(envs, steps, seed=0):
    """Time-major actions."""
    envs.action_space.seed(seed)
    return stacked([envs.action_space.sample() for _ in range(steps)])


def kitchen(count, **options):
    """Envs of a user's kernel with nested spaces, and actions that neither fail nor crash it."""
    if "Kitchen-v0" not in shmvec.list_kernels():
        shmvec.register("Kitchen-v0", Path(__file__).parent / "kernels/kitchen.c")
    envs = shmvec.make_vec("Kitchen-v0", count, **options)
    envs.reset(seed=0)
    actions = sampled(envs, 8)
    actions["command"][:] = -1
    return envs, actions


def stacked(batches):
    if isinstance(batches[0], dict):
        return {key: stacked([each[key] for each in batches]) for key in batches[0]}
    if isinstance(batches[0], tuple):
        return tuple(map(stacked, zip(*batches, strict=True)))
    return np.stack(batches)


def _by_value(value, key=None):
    """A column's dtype depends on which values share it, and an episode's `t` on the clock."""
    if isinstance(value, dict):
        return {name: _by_value(each, name) for name, each in value.items() if name != "t"}
    if isinstance(value, tuple):
        return [*map(_by_value, value)]
    array = np.asarray(value)
    return array.astype(float) if array.dtype.kind in "biuf" else value


def _each_envs(info, count):
    info, finals = dict(info), [None] * count
    if "final_obs" in info:
        final, ended = info.pop("final_obs"), info.pop("_final_obs")
        finals = [_by_value(row(final, env)) if ended[env] else None for env in range(count)]
    return [(_by_value(info_of(info, env)), finals[env]) for env in range(count)]


def _comparable(obs):
    """A space without a fixed size has a tuple in a step, and an array of objects in a rollout."""
    return mapped(lambda leaf: tuple(leaf) if leaf.dtype == object else leaf, obs)


def assert_equals_steps(rollout, reference):
    """Takes `reference` through the rollout's actions. Gives how many episodes ended."""
    count = reference.num_envs
    for step in range(len(rollout.rewards)):
        obs, *outcomes, info = reference.step(row(rollout.actions, step))
        if rollout.observations is None:
            info = {key: each for key, each in info.items() if "final_obs" not in key}
        else:
            assert_same(_comparable(row(rollout.observations, step)), obs, f"obs {step}")
        own = [each[step] for each in (rollout.rewards, rollout.terminations, rollout.truncations)]
        assert_same(own, outcomes, f"outcomes {step}")
        ours = _each_envs(row(rollout.infos, step), count)
        assert_same(ours, _each_envs(info, count), f"info {step}")
    return int((rollout.terminations | rollout.truncations).sum())
