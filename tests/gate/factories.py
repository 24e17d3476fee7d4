"""Factories of stock envs with a change, and the comparison that each must pass."""

import gymnasium

import shmvec
from shmvec.oracle import Oracle, compare


def made(id="CartPole-v1", then=None, **kwargs):
    """A factory. `then` may change the env, or give another in its place."""

    def factory():
        env = gymnasium.make(id, **kwargs)
        result = then and then(env)
        return result if isinstance(result, gymnasium.Env) else env

    return factory


def setting(name, value):
    return lambda env: setattr(env.unwrapped, name, value)


def check(factories, backend, reason="", steps=40, **options):
    with shmvec.AsyncVectorEnv(factories, **options) as envs:
        assert envs.backend == backend, envs.backend_reason
        assert reason in envs.backend_reason
        mode = options.get("autoreset_mode", "NextStep")
        compare(envs, Oracle(factories, autoreset_mode=mode), steps=steps)


def doubled(step):
    def patched(*args):
        obs, reward, *rest = step(*args)
        return obs, 2 * reward, *rest

    return patched
