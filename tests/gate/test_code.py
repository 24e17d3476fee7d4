"""Whatever code a program replaces, both constructors notice."""

import builtins
import contextlib
import functools
import inspect
import math
from unittest import mock

import Box2D
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv, acrobot, pendulum

import shmvec
from tests.gate.factories import check, made

ON_THE_MOON = functools.partialmethod(PendulumEnv.__init__, g=1.62)


@contextlib.contextmanager
def replaced(owner, name, value):
    before = inspect.getattr_static(owner, name, None)
    if name.startswith("__"):
        before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name) if before is None else setattr(owner, name, before)


def disguised(function, change):
    return functools.wraps(function)(lambda *args: change(function(*args)))


@functools.wraps(CartPoleEnv, updated=())
class Mirrored(CartPoleEnv):
    def step(self, action):
        return super().step(1 - action)


class EndsOutright(wrappers.TimeLimit):
    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated or truncated, False, info


class Base(gymnasium.Env):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=0)


def stepping_less(world, dt, velocity, position, step=Box2D.b2World.Step):
    return step(world, dt, 8, 3)


@pytest.mark.parametrize(
    ("id", "owner", "name", "value"),
    [
        (
            "Pendulum-v1",
            PendulumEnv,
            "__init__",
            ON_THE_MOON,
        ),
        ("Pendulum-v1", PendulumEnv.__init__, "__defaults__", (None, 1.6)),
        ("Pendulum-v1", PendulumEnv, "__bases__", (Base,)),
        ("Pendulum-v1", pendulum.angle_normalize, "__code__", (lambda x: x).__code__),
        ("Pendulum-v1", np, "sin", np.arctan),
        ("Pendulum-v1", np, "pi", 3.0),
        ("Pendulum-v1", np, "clip", disguised(np.clip, lambda x: x / 2)),
        ("Pendulum-v1", np, "cos", mock.Mock(wraps=np.cos)),
        ("Pendulum-v1", np.random, "PCG64", np.random.Philox),
        ("Pendulum-v1", spaces.Box, "contains", lambda space, x: True),
        ("MountainCar-v0", math, "cos", disguised(math.cos, abs)),
        ("Acrobot-v1", acrobot, "min", max),
        ("Acrobot-v1", builtins, "max", functools.partial(max)),
        ("LunarLander-v3", Box2D.b2World, "Step", stepping_less),
        ("LunarLander-v3", Box2D.b2Body, "angle", property(lambda body: 0.0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_replaced_part_keeps_the_python_envs_until_it_is_put_back(id, owner, name, value):
    made(id)()
    with replaced(owner, name, value):
        check([made(id)], "python", "has been patched", steps=3)
        with shmvec.make_vec(id, 1, num_workers=0) as envs:
            assert "has been patched" in envs.backend_reason
    with shmvec.make_vec(id, 1) as envs:
        assert envs.backend == "kernel", envs.backend_reason


def test_a_subclass_with_the_stock_name_is_no_stock_env(own_registry):
    gymnasium.register("Mirrored-v0", Mirrored)
    gymnasium.register("Stock-v0", CartPoleEnv)
    check([Mirrored], "python", "no kernel")
    for id, backend in (("Mirrored-v0", "python"), ("Stock-v0", "kernel")):
        with shmvec.make_vec(id, 1, num_workers=0) as envs:
            assert envs.backend == backend


def test_a_replaced_time_limit_is_the_one_that_runs(monkeypatch):
    monkeypatch.setattr(wrappers, "TimeLimit", EndsOutright)
    with shmvec.make_vec("CartPole-v1", 1, max_episode_steps=1, num_workers=0) as envs:
        assert envs.backend_reason == "gymnasium.wrappers.TimeLimit has been patched."
        envs.reset(seed=0)
        assert envs.step([0])[2].tolist() == [True]


def test_a_subclass_under_the_time_limits_name_is_translated(monkeypatch):
    for module in (wrappers, wrappers.common):  # as the RL Baselines3 Zoo does
        monkeypatch.setattr(module, "TimeLimit", EndsOutright)
    check([made(max_episode_steps=3)] * 2, "kernel", "translated", steps=8)


def test_a_silenced_logger_costs_no_kernel(monkeypatch):
    monkeypatch.setattr(gymnasium.logger, "warn", lambda *args, **kwargs: None)
    check([made()], "kernel", steps=3)
