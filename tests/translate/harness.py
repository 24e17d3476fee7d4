"""Builds vector envs on translated wrappers, and Gymnasium's own beside them."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from shmvec import oracle
from shmvec.backends.kernel.stack.backend import StackBackend
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.gate import live
from shmvec.options import Options
from shmvec.translate import translate

MODES = ["NextStep", "SameStep", "Disabled"]
ONE_MODE_QUICKLY = [pytest.param(m, marks=[pytest.mark.slow] * (m != "SameStep")) for m in MODES]


def factory(id, *layers, **kwargs):
    def make():
        env = gymnasium.make(id, **kwargs)
        for layer in layers:
            env = layer(env)
        return env

    return make


def translated(factories):
    envs = [make() for make in factories]
    blueprint = live.blueprint([live.survey(env.unwrapped) for env in envs])
    return blueprint, translate(envs, blueprint, has_masks=True)


def vector(make, count=3, **options):
    factories = make if isinstance(make, list) else [make] * count
    options.setdefault("num_workers", 0)
    backend = StackBackend(*translated(factories), Options(len(factories), **options))
    return SharedVectorEnv(backend, "")


@contextlib.contextmanager
def pair(make, count=3, autoreset_mode="NextStep", **options):
    factories = make if isinstance(make, list) else [make] * count
    theirs = oracle.Oracle(factories, autoreset_mode=autoreset_mode)
    with vector(factories, autoreset_mode=autoreset_mode, **options) as ours:
        yield ours, theirs
    theirs.close()


def departures(envs):
    return dict(envs._backend.residence.departures)


def policy(space, dtype=None, seed=0):
    """Unbounded spaces give normal draws, which go beyond what a core allows."""
    sample = oracle.random_policy(space, seed)
    rng = np.random.default_rng(seed)
    if dtype is None or getattr(space, "dtype", None) is None or space.dtype.kind != "f":
        return sample
    return lambda *_: (sample(None, None) * rng.uniform(0.99, 1)).astype(dtype)


def check(make, steps=60, dtype=None, stays_in_c=True, **options):
    """Compares with `SyncVectorEnv`, bit for bit. Gives the reasons for which envs left C."""
    with pair(make, **options) as (ours, theirs):
        oracle.compare(ours, theirs, policy(theirs.action_space, dtype), steps=steps)
        if stays_in_c:
            assert not departures(ours), departures(ours)
        return departures(ours)


def clean_rl(env):
    env = wrappers.FlattenObservation(env)
    env = wrappers.RecordEpisodeStatistics(env)
    env = wrappers.ClipAction(env)
    env = wrappers.NormalizeObservation(env)
    env = wrappers.TransformObservation(env, lambda o: np.clip(o, -10, 10), env.observation_space)
    env = wrappers.NormalizeReward(env, gamma=0.99)
    return wrappers.TransformReward(env, lambda r: np.clip(r, -10, 10))
