"""LunarLander and BipedalWalker. Batches are odd in size, so that packs of lanes are left open."""

from types import SimpleNamespace

import numpy as np

from tests.envs.cases import Case
from tests.envs.figures import same_figures


def landing(continuous, convert=np.array):
    """Gymnasium's heuristic."""
    env = SimpleNamespace(unwrapped=SimpleNamespace(continuous=continuous))

    def policy(obs, rng):
        from gymnasium.envs.box2d.lunar_lander import heuristic

        return convert([heuristic(env, each) for each in obs])

    return policy


class Walking:
    """Gymnasium's heuristic, with a little noise in every other env. Its actions are float64."""

    def __init__(self):
        self.walkers = {}

    def __call__(self, obs, rng):
        from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics

        actions = rng.normal(0, 0.1, (len(obs), 4))
        actions[::2] = 0
        for index, each in enumerate(obs):
            if index not in self.walkers:
                self.walkers[index] = BipedalWalkerHeuristics()
                self.walkers[index].a = np.zeros(4)  # the class shares one array
            actions[index] += self.walkers[index].step_heuristic(each)
        return actions


class Walking32(Walking):
    def __call__(self, obs, rng):
        return super().__call__(obs, rng).astype(np.float32)


def constant(*choices):
    """Each env keeps to one of the actions."""
    return lambda obs, rng: np.array([choices[i % len(choices)] for i in range(len(obs))])


def wild_lists(size):
    """Python floats, many of them out of range or exactly zero."""

    def policy(obs, rng):
        shape = (len(obs), size)
        return (rng.normal(0, 2, shape) * (rng.random(shape) < 0.8)).tolist()

    return policy


def case(id, name, steps, policy=None, modes=("NextStep",), **more):
    more = {"terminates": True, "inspect": same_figures, **more}
    return Case(id, name, steps, policy, modes=modes, **more)


LANDER, CONTINUOUS = "LunarLander-v3", "LunarLanderContinuous-v3"
WALKER, HARDCORE = "BipedalWalker-v3", "BipedalWalkerHardcore-v3"
ALL_MODES = ("NextStep", "SameStep", "Disabled")
STORM = {"enable_wind": True, "wind_power": 19.5, "turbulence_power": 2, "gravity": -11.5}

CASES = [
    case(LANDER, "random", 160, modes=ALL_MODES),
    case(LANDER, "random-wide", 110, num_envs=43),
    case(LANDER, "heuristic", 330, landing(False), ALL_MODES, num_envs=3),
    case(LANDER, "heuristic-storm", 300, landing(False), kwargs=STORM, num_envs=3),
    case(
        LANDER,
        "constant",
        150,
        constant(0, 1, 2, 3),
        ("SameStep",),
        kwargs={"max_episode_steps": 70},
        truncates=True,
    ),
    case(CONTINUOUS, "random-wind", 160, modes=ALL_MODES, kwargs={"enable_wind": True}),
    case(CONTINUOUS, "heuristic", 300, landing(True), num_envs=3),
    case(
        CONTINUOUS,
        "lists-own-parameters",
        160,
        wild_lists(2),
        ("Disabled",),
        num_envs=3,
        attributes={"gravity": [-3.0, -10.0, -30.0], "enable_wind": [True, False, True]},
    ),
    case(WALKER, "random", 120, modes=ALL_MODES, num_envs=3),
    case(WALKER, "random-wide", 90, num_envs=19),
    case(WALKER, "heuristic", 350, Walking, num_envs=3),
    case(
        WALKER,
        "constant",
        170,
        constant([0, 0, 0, 0], [1, -1, -1, 1], [1, 1, 1, 1]),
        ("SameStep",),
        num_envs=3,
        kwargs={"max_episode_steps": 130},
        truncates=True,
    ),
    case(HARDCORE, "heuristic", 350, Walking32, ALL_MODES, num_envs=3),
    case(HARDCORE, "lists", 120, wild_lists(4), ("SameStep",), num_envs=3),
]
