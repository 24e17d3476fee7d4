"""Small Python envs for the tests."""

import copy
import zlib

import gymnasium
import numpy as np
from gymnasium import spaces


class Scripted(gymnasium.Env):
    """`on_step(env, action)` and `on_reset(env)` may override parts of a result."""

    def __init__(self, on_step=None, on_reset=None, observation_space=None, action_space=None):
        self.observation_space = copy.deepcopy(observation_space or spaces.Box(-9, 9, (2,)))
        self.action_space = action_space or spaces.Discrete(3)
        self.on_step, self.on_reset = on_step, on_reset
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**30)))
        self.steps, self.options = 0, options
        result = {"obs": self.observation_space.sample(), "info": {}}
        return tuple({**result, **((self.on_reset and self.on_reset(self)) or {})}.values())

    def step(self, action):
        self.steps += 1
        obs = self.observation_space.sample()
        result = {"obs": obs, "reward": 1.0, "terminated": False, "truncated": False, "info": {}}
        return tuple({**result, **((self.on_step and self.on_step(self, action)) or {})}.values())


def fingerprint(value):
    """Differs with any difference in value, dtype or Python type."""
    if isinstance(value, dict):
        text = {key: fingerprint(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        text = [fingerprint(item) for item in value]
    elif isinstance(value, np.ndarray):
        text = (value.dtype, value.shape, value.tobytes())
    else:
        text = value
    return zlib.crc32(f"{type(value)} {text!r}".encode())
