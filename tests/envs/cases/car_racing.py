"""Short runs, as Gymnasium draws slowly. tests/envs/test_car_racing.py drives whole episodes."""

from shmvec.oracle import assert_same
from tests.envs.cases import Case

ID = "CarRacing-v3"
ATTRIBUTES = ("reward", "prev_reward", "t", "tile_visited_count", "new_lap")
ATTRIBUTES += ("road_color", "bg_color", "grass_color")


def same_attributes(envs, oracle):
    for name in ATTRIBUTES:
        assert_same(envs.get_attr(name), oracle.get_attr(name), name)


def beyond_the_bounds(obs, rng):
    return rng.uniform([-3, -1, -3], [3, 3, 1.2], (len(obs), 3))


CASES = [
    Case(ID, "float32", steps=11, num_envs=2, kwargs={"max_episode_steps": 4}, truncates=True),
    Case(ID, "float64", steps=60, num_envs=1, policy=beyond_the_bounds, modes=("NextStep",)),
    Case(
        ID,
        "discrete-random-colors",
        steps=16,
        num_envs=2,
        kwargs={"continuous": False, "domain_randomize": True, "max_episode_steps": 6},
        inspect=same_attributes,
        truncates=True,
        modes=("SameStep",),
    ),
    Case(
        ID,
        "instant-lap",
        steps=4,
        num_envs=2,
        kwargs={"max_episode_steps": 2},
        attributes={"lap_complete_percent": [0.0, 0.95]},
        inspect=same_attributes,
        terminates=True,
    ),
]
