"""A small Python env, which docs/writing-a-kernel.md ports to thermostat.c."""

import gymnasium
import numpy as np

OUTSIDE = [-5.0, 5.0, 15.0]
WEATHER_ODDS = [0.2, 0.5, 0.3]


class Thermostat(gymnasium.Env):
    """Keep a draughty room near a target temperature, with a heater that has three settings."""

    def __init__(self, target=20.0):
        self.target = target
        self.observation_space = gymnasium.spaces.Box(-50, 50, (2,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inside = self.np_random.uniform(15.0, 25.0)
        self.outside = OUTSIDE[self.np_random.choice(3, p=WEATHER_ODDS)]
        self.energy = 0
        return self._observe(), {"energy": self.energy}

    def step(self, action):
        draught = self.np_random.normal(0.0, 0.3)
        self.inside += 0.05 * (self.outside - self.inside) + 0.75 * int(action) + draught
        self.energy += int(action)
        error = abs(self.inside - self.target)
        reward = -error - 0.1 * int(action)
        return self._observe(), reward, error > 10.0, False, {"energy": self.energy}

    def _observe(self):
        return np.array([self.inside, self.outside], np.float32)


gymnasium.register("PyThermostat-v0", entry_point=Thermostat, max_episode_steps=200)
