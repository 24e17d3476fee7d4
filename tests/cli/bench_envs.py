"""Envs of known behaviour for the benchmark's tests."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

not_a_function = 3


class Napping(gymnasium.Env):
    observation_space = spaces.Discrete(2)
    action_space = spaces.Dict(push=spaces.Box(-1, 1, (2,)), gear=spaces.Discrete(3))

    def __init__(self):
        print("a chatty env")

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        time.sleep(0.002)
        return 0, 0.0, False, False, {}


class Broken(Napping):
    def step(self, action):
        raise RuntimeError("the wheels came off")


class Hanging(Napping):
    def step(self, action):
        Path(os.environ["HANGING"]).touch()
        time.sleep(600)


def raises():
    raise KeyError("no map")


class Standin:
    """A vector env that behaves as told, and logs the process, the time and the actions."""

    def __init__(self, folder, name, work):
        self.name = name
        self.log = (Path(folder) / name).open("a", buffering=1)
        if name == "spinner" and os.fork() == 0:
            while True:
                print(os.getpid(), time.monotonic(), file=self.log)
                time.sleep(0.001)
        while name == "spinner" and not os.path.getsize(self.log.name):
            time.sleep(0.001)

    def reset(self, seed):
        return None, {}

    def step(self, actions):
        if self.name == "raises":
            raise RuntimeError("out of luck")
        if self.name == "dies":
            os._exit(1)
        print(os.getpid(), time.monotonic(), *np.ravel(actions), file=self.log)
        time.sleep(600 if self.name == "hangs" else 0.001)
