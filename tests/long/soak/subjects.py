"""The envs that are soaked. Each forgets its past in a seeded reset, so a shadow can rejoin it."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from mpe2 import simple_spread_v4

import shmvec
from shmvec.pettingzoo import ParallelVectorEnv
from tests.agents.envs import Arena
from tests.envs.atari.stacks import gymnasiums
from tests.translate.harness import clean_rl
from tests.translate.own_wrappers import Shaped

LIMIT = 12  # steps in an episode


class Forgetful(gymnasium.Wrapper):
    """Running statistics last through autoresets, and start again in a seeded reset."""

    def __init__(self, env):
        super().__init__(env)
        names = ("obs_rms", "return_rms", "discounted_reward")
        self.at_first = {name: copy.deepcopy(env.get_wrapper_attr(name)) for name in names}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            for name, value in self.at_first.items():
                self.env.set_wrapper_attr(name, copy.deepcopy(value))
        return self.env.reset(seed=seed, options=options)


class Ore:
    def __init__(self, at):
        self.at, self.age = at, 0


class Mine(gymnasium.Env):
    """Has a list of objects that grows and shrinks, and a rare branch that only Python can run."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.worth = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 2
        self.ores = [Ore(int(at)) for at in self.np_random.choice(5, 2, replace=False)]
        return self.observe(), {}

    def step(self, action):
        self.at = min(max(self.at + int(action) - 1, 0), 4)
        reward = 0.0
        for ore in list(self.ores):
            ore.age += 1
            if ore.at == self.at:
                self.ores.remove(ore)
                reward += self.worth / ore.age
        if self.np_random.random() < 0.3:
            self.ores.append(Ore(int(self.np_random.integers(5))))
        if self.np_random.random() < 0.02:
            reward += len(f"{reward:.2f}")
        return self.observe(), reward, not self.ores, False, {"left": len(self.ores)}

    def observe(self):
        return np.array([self.at, sum(ore.age for ore in self.ores), self.np_random.normal()])


gymnasium.register("Mine-v0", Mine)


def normalised(env):
    return Forgetful(clean_rl(env))


def preprocessed(env):
    return wrappers.TimeLimit(gymnasiums(env, noop_max=3), LIMIT)


@dataclass(frozen=True)
class Subject:
    kind: str
    id: str
    weight: float
    """Its share of the rounds, which is small where the Python env is slow."""
    most_envs: int
    attribute: str | None = None
    """A number that `set_attr` may change."""
    wrapper: Callable | None = None
    kwargs: tuple = (("max_episode_steps", LIMIT),)
    parallel_env: Callable | None = None
    backends: tuple = ("kernel", "kernel", "kernel", "python")
    is_dear: bool = False
    """It gets workers by default, and the caller then steps beside them."""
    may_truncate: bool = False
    """Before the time limit."""

    @property
    def follows_its_seed(self):
        """Whether a first observation tells which seed and reset it came from."""
        return self.kind not in ("Atari", "MiniGrid", "agents") and self.wrapper is not normalised

    def make(self):
        if self.parallel_env:
            return self.parallel_env()
        env = gymnasium.make(self.id, disable_env_checker=True, **dict(self.kwargs))
        return self.wrapper(env) if self.wrapper else env

    def vector(self, count, constructor, **options):
        if self.parallel_env:
            return ParallelVectorEnv([self.parallel_env] * count, **options)
        if constructor == "make_vec":
            layers = [self.wrapper] if self.wrapper else None
            return shmvec.make_vec(self.id, count, wrappers=layers, **dict(self.kwargs), **options)
        if constructor == "AsyncVectorEnv" and self.kind == "MiniGrid":
            options["shared_memory"] = False  # as Gymnasium demands for a mission
        return getattr(shmvec, constructor)([self.make] * count, **options)


SPREAD = functools.partial(simple_spread_v4.parallel_env, N=2, max_cycles=LIMIT)
SUBJECTS = [
    Subject("bare kernels", "CartPole-v1", 3, 12, "gravity"),
    Subject("bare kernels", "Pendulum-v1", 2, 10, "g", wrappers.RecordEpisodeStatistics),
    Subject("bare kernels", "LunarLander-v3", 1, 24, is_dear=True),
    Subject("wrappers", "Pendulum-v1", 3, 6, "g", normalised),
    Subject("wrappers", "CartPole-v1", 3, 8, "gravity", Shaped, may_truncate=True),
    Subject("own env", "Mine-v0", 6, 8, "worth"),
    Subject("MuJoCo", "Hopper-v5", 2, 6, is_dear=True),
    Subject("MuJoCo", "HalfCheetah-v5", 2, 4, wrapper=normalised, is_dear=True),
    Subject("Atari", "ALE/Breakout-v5", 0.6, 2, is_dear=True),
    Subject("Atari", "ALE/Pong-v5", 0.6, 2, None, preprocessed, (("frameskip", 1),), is_dear=True),
    Subject("MiniGrid", "minigrid:MiniGrid-DoorKey-5x5-v0", 2, 5),
    Subject("MiniGrid", "minigrid:MiniGrid-Dynamic-Obstacles-6x6-v0", 1, 5),
    Subject("agents", "simple_spread", 3, 4, parallel_env=SPREAD),
    Subject("agents", "Arena", 1, 4, parallel_env=Arena, backends=("python",)),
]
