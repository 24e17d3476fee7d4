"""A kernel's spaces may be binary, and their shapes may follow a parameter."""

import functools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec import oracle
from shmvec.cli import check
from shmvec.kernels.user import registry


class Lamps(gymnasium.Env):
    def __init__(self, count, wasted=0):
        glow, self.wasted = spaces.Box(0, 16, (2, count), np.float32), wasted
        self.action_space = spaces.MultiBinary(count)
        self.observation_space = spaces.Dict(glow=glow, lit=spaces.MultiBinary(count))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = np.eye(1, self.action_space.n, dtype=np.int8)[0]
        self.np_random.shuffle(self.lit)
        self.np_random.random(self.wasted)
        return self._observe(), {}

    def step(self, action):
        self.lit = self.lit ^ action
        return self._observe(), 0.0, bool(self.lit[0]), False, {}

    def _observe(self):
        glow = self.lit * np.arange(2 * len(self.lit)).reshape(2, -1)
        return {"glow": glow.astype(np.float32), "lit": self.lit}


@pytest.fixture(scope="module", autouse=True)
def lamps():
    shmvec.register("Lamps-v0", Path(__file__).with_name("lamps.c"))
    yield
    del registry.registered["Lamps-v0"]


@pytest.mark.parametrize("count", [1, 5, 8])
def test_the_kernel_equals_its_python_env(count):
    reference = oracle.Oracle([functools.partial(Lamps, count)] * 3, autoreset_mode="SameStep")
    with shmvec.make_vec("Lamps-v0", 3, count=count, autoreset_mode="SameStep") as envs:
        assert oracle.compare(envs, reference, steps=20).episodes
        with pytest.raises(ValueError, match="2"):
            envs.step(np.full((3, count), 2, np.int8))


@pytest.mark.parametrize("count", [0, -1, 9, 2**40])
def test_a_shape_that_does_not_fit_is_refused(count):
    with pytest.raises(ValueError, match="`lit` has no room"):
        shmvec.make_vec("Lamps-v0", count=count)


def test_a_draw_too_many_is_named_as_drift():
    reference = oracle.Oracle([functools.partial(Lamps, 3, wasted=1)])
    with shmvec.make_vec("Lamps-v0") as envs, pytest.raises(oracle.Mismatch, match="drifted"):
        oracle.compare(envs, reference, steps=1, inspect=check._same_draws)
