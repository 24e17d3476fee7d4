"""A wrapped env and a user's env: in C given a compiler, else in Python and with the reason."""

import shutil

import gymnasium
import numpy as np
from gymnasium.wrappers import ClipAction, NormalizeObservation

import shmvec
from shmvec.oracle import Oracle, compare


class Corridor(gymnasium.Env):
    def __init__(self):
        self.observation_space = gymnasium.spaces.Box(-5, 5, (1,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        return np.array([self.x], np.float32), {}

    def step(self, action):
        self.x += 0.5 if action else -0.5
        return np.array([self.x], np.float32), -abs(self.x), abs(self.x) > 3, False, {}


def wrapped():
    return NormalizeObservation(ClipAction(gymnasium.make("Pendulum-v1")))


if __name__ == "__main__":
    for factory in (wrapped, Corridor):
        with shmvec.AsyncVectorEnv([factory] * 4) as envs:
            if shutil.which("cc"):
                assert envs.backend == "kernel", envs.backend_reason
            else:
                assert envs.backend == "python"
                assert "a C compiler" in envs.backend_reason, envs.backend_reason
            assert compare(envs, Oracle([factory] * 4), steps=250).episodes >= 4
