"""Envs for the tests of Ray."""

import os
import time

import gymnasium
import numpy as np
import ray
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import shmvec


def odd_spec():
    """An env that exists only in this process, with spaces and infos of every awkward kind."""

    class Odd(gymnasium.Env):
        observation_space = spaces.Dict(
            place=spaces.Box(0, 1, (2,)), pair=spaces.Tuple([spaces.Discrete(99), spaces.Text(9)])
        )
        action_space = spaces.Dict(move=spaces.Discrete(4), push=spaces.Box(0, 1, ()))
        level = 0

        def observe(self):
            place = self.np_random.random(2, np.float32)
            return {"place": place, "pair": (self.count, "x" * (1 + self.count % 5))}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.count = (options or {}).get("count", 0)
            return self.observe(), {"level": self.level}

        def step(self, action):
            self.count += 1
            draw = self.np_random.integers(6)
            info = [{}, {"n": 1}, {"n": 0.5}, {"a": {"b": np.ones(2)}}, {"text": "hi"}, {"a": {}}]
            reward = action["move"] + action["push"]
            return self.observe(), reward, self.np_random.random() < 0.2, False, info[draw]

    return EnvSpec("Odd-v0", Odd, disable_env_checker=True)


def counter_spec():
    class Counter(gymnasium.Env):
        """Action 1 raises, 2 ends the process, and 3 waits for a second."""

        observation_space = spaces.Box(0, 1e6, (1,))
        action_space = spaces.Discrete(4)
        stride = 1

        def __init__(self):
            self.node_id = ray.get_runtime_context().get_node_id()

        def node(self):
            return self.node_id

        def pid(self):
            return os.getpid()

        def reset(self, *, seed=None, options=None):
            self.count = (options or {}).get("start", 0)
            return np.float32([self.count]), {}

        def step(self, action):
            if action == 1:
                raise KeyError("asked to fail")
            if action == 2:
                os._exit(1)
            time.sleep(1 if action == 3 else 0)
            self.count += self.stride
            return np.float32([self.count]), 1.0, False, False, {}

    return EnvSpec("Counter-v0", Counter, disable_env_checker=True)


def counters(num_envs, num_shards, **options):
    return shmvec.ray.make_vec(
        counter_spec(), num_envs, num_shards=num_shards, **{"cpus_per_shard": 1, **options}
    )
