"""Wrappers as users write them. They are apart from the tests, whose asserts pytest rewrites."""

import math
from collections import deque
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces


class Shaped(gymnasium.Wrapper):
    """Reads the core, keeps numbers whose types change, and adds to the info."""

    def reset(self, **kwargs):
        self.best, self.__steps = None, 0
        obs, info = self.env.reset(**kwargs)
        info["start"] = obs.copy()
        return obs, info

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        x, _, angle, _ = self.unwrapped.state
        bonus = 1 - abs(angle) / self.unwrapped.theta_threshold_radians
        self.__steps += 1
        if self.best is None or bonus > self.best:
            self.best = bonus
            info["record"] = {"at": self.__steps, "kind": "best", "pair": (x, True)}
        info["upright"] = bonus > 0.5
        info["count"] = self.__steps if x > 0 else 0.5
        return obs, reward + math.exp(-x * x) * bonus, terminated, truncated or x > 0.1, info


class Noisy(gymnasium.ObservationWrapper):
    def __init__(self, env, seed=3):
        super().__init__(env)
        self.rng = np.random.default_rng(seed)

    def observation(self, obs):
        obs = obs + self.np_random.normal(0, 0.1, size=obs.shape)
        if self.rng.random() < 0.2:
            obs[self.rng.integers(len(obs))] = 0
        return obs


class NoopsAndSkips(gymnasium.Wrapper):
    """Calls the core a number of times that differs between envs."""

    def reset(self, *, seed=None, options=None):
        obs, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.unwrapped.np_random.integers(1, 14)):
            obs, _, terminated, truncated, info = self.env.step(0)
            if terminated or truncated:
                obs, info = self.env.reset()
        return obs, info

    def step(self, action):
        total, done = 0, False
        while not done:
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            done = terminated or truncated or self.np_random.random() < 0.5
        return obs, total, terminated, truncated, info


class History(gymnasium.Wrapper):
    """Lists, deques, a dict of counts, and arrays that change in place."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (12 + 2,))
        self.frames, self.window = deque(maxlen=3), []
        self.visits = np.zeros((40, 40), np.int32)
        self.counts = {0: 0, 1: 0}
        self.totals = []

    def reset(self, **kwargs):
        obs, info = self.env.reset(**kwargs)
        self.rewards, self.position = [], [0, 0.0]
        for _ in range(3):
            self.frames.append(obs)
        return self._observe(), info

    def _observe(self):
        return np.concatenate([*self.frames, self.position]).astype(np.float32)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.frames.append(obs)
        self.counts[action] += 1
        self.position[0] += 1
        self.position[1] -= 0.5
        cell = tuple(np.clip(obs[:2] * 10 + 20, 0, 39).astype(int))
        self.visits[cell] += 1
        self.window.append(float(obs[2]))
        if len(self.window) > 5:
            self.window.pop(0)
        self.rewards.append(reward / math.sqrt(self.visits[cell]) + self.window[0])
        if terminated or truncated:
            self.totals.append(sum(self.rewards))
        return self._observe(), self.rewards[-1], terminated, truncated, info


@dataclass
class Filter:
    rate: float
    value: object = 0.0

    def __call__(self, new):
        self.value += self.rate * (new - self.value)
        return self.value


class Smoothed(gymnasium.ActionWrapper):
    def __init__(self, env, rate=0.3):
        super().__init__(env)
        self.filter, self.enabled = Filter(rate), True

    def action(self, action):
        return self.filter(action) if self.enabled else action

    def rate_times(self, factor):
        self.filter.rate *= factor
        return self.filter.rate


class Chatty(gymnasium.Wrapper):
    """Changes its state, and then now and then does what only Python can."""

    def __init__(self, env, lines):
        super().__init__(env)
        self.write, self.steps, self.big = lines.append, 0, np.zeros(5000)

    def step(self, action):
        self.steps += 1
        self.big[self.steps] += self.np_random.random()
        result = self.env.step(action)
        if self.steps % 13 == 0:
            self.write(f"{self.steps}: {result[1]} {self.big.sum()}")
        return result


class Randomised(gymnasium.Wrapper):
    """Sets the core's attributes at each reset, one of them in place."""

    def reset(self, **kwargs):
        obs, info = self.env.reset(**kwargs)
        self.unwrapped.gravity = self.np_random.uniform(5, 15)
        self.unwrapped.state[1] = 0.25
        return obs, info


class Failing(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.left = 3

    def reward(self, reward):
        self.left -= 1
        return reward / self.left


class Doubling(gymnasium.RewardWrapper):
    """Its integer outgrows 64 bits in every episode."""

    def reset(self, **kwargs):
        self.number = 2**40
        return self.env.reset(**kwargs)

    def reward(self, reward):
        self.number *= 3
        return self.number % 7


class Reusing(gymnasium.ObservationWrapper):
    """Returns the same array each time, which a frame stack above it then holds many times."""

    def __init__(self, env):
        super().__init__(env)
        self.out = np.zeros(4, np.float32)

    def observation(self, obs):
        self.out[:] = obs
        return self.out


class Aliased(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.start = np.zeros(2)

    def reset(self, **kwargs):
        self.position = self.start
        return self.env.reset(**kwargs)

    def reward(self, reward):
        self.position[0] += 1
        return self.start[0]


class Twins(gymnasium.RewardWrapper):
    """Has two names for one array from the start."""

    def __init__(self, env):
        super().__init__(env)
        self.a = self.b = np.zeros(2)

    def reward(self, reward):
        self.a += 1
        return self.b[0]


class Endless(gymnasium.RewardWrapper):
    def reward(self, reward):
        while reward > 0:
            reward += 1
        return reward


class Counting(gymnasium.RewardWrapper):
    calls = 0

    def reward(self, reward):
        Counting.calls += 1
        return reward


class GlobalNoise(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + np.random.rand()


class Prying(gymnasium.RewardWrapper):
    def reward(self, reward):
        print(self.unwrapped.lander.position)


SCALE = 2.0
settings = {"shift": 1.0, "weights": np.ones(4)}


def scaled(reward):
    return reward * SCALE + settings["shift"] + settings["weights"].sum()
