"""FrozenLake, CliffWalking, Taxi and Blackjack."""

import functools

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from shmvec.oracle import assert_same
from tests.envs.cases import Case

STATE = {
    "Frozen": ("s", "lastaction"),
    "Cliff": ("s", "lastaction"),
    "Taxi": ("s", "lastaction", "fickle_step", "taxi_orientation"),
    "Blackjack": ("player", "dealer", "dealer_top_card_suit", "dealer_top_card_value_str"),
}


def planner(id, **kwargs):
    """The best policy, by value iteration over Gymnasium's own transition table."""

    @functools.cache
    def best_actions():
        table = gymnasium.make(id, **kwargs).unwrapped.P
        rows = [(s, a, *outcome) for s in table for a in table[s] for outcome in table[s][a]]
        state, action, prob, successor, reward, ends = map(np.array, zip(*rows, strict=True))
        worth = np.zeros((len(table), len(table[0])))
        for _ in range(200):
            returns = prob * (reward + 0.99 * worth.max(axis=1)[successor] * ~ends)
            worth[:] = 0
            np.add.at(worth, (state, action), returns)
        return worth.argmax(axis=1)

    return lambda obs, rng: best_actions()[obs]


def clumsy(policy, choices):
    """Reaches what neither a planner nor chance does, such as a drop-off at the wrong stand."""

    def act(obs, rng):
        slips = rng.random(len(obs)) < 0.4
        return np.where(slips, rng.integers(choices, size=len(obs)), policy(obs, rng))

    return act


def always(action):
    return lambda obs, rng: np.full(len(obs[0] if isinstance(obs, tuple) else obs), action)


def hit_below(total):
    return lambda obs, rng: (obs[0] < total).astype(int)


def case(id, name, steps, policy=None, **settings):
    def same_state(envs, oracle):
        """By value: in Gymnasium these are Python's or NumPy's scalars by turns."""
        for name in next(names for prefix, names in STATE.items() if id.startswith(prefix)):
            theirs = tuple(np.asarray(value).tolist() for value in oracle.get_attr(name))
            assert_same(envs.get_attr(name), theirs, name)

    return Case(id, name, steps, policy, inspect=same_state, **settings)


ENDS = {"terminates": True}
TIMES_OUT = {"truncates": True}
MANY_STARTS = {"desc": ["FSFS.", "SHFFS", "SSFGS"], "success_rate": 0.75}
PAID = {"reward_schedule": (10, np.float32(-1.1), -0.01)}
LARGEST = {"desc": generate_random_map(64, p=0.97, seed=0)}
STORMY = {"is_rainy": True, "fickle_passenger": True}
ONE_MODE = {"modes": ("NextStep",)}

CASES = [
    case("FrozenLake-v1", "random", 100, **ENDS),
    case("FrozenLake-v1", "skilled", 150, planner("FrozenLake-v1"), **ENDS),
    case("FrozenLake-v1", "up", 110, always(3), **TIMES_OUT),
    case("FrozenLake-v1", "dry", 60, kwargs={"is_slippery": False}, **ENDS),
    case("FrozenLake-v1", "many-starts", 300, kwargs={**MANY_STARTS, **PAID}, **ENDS),
    case("FrozenLake-v1", "integer-rate", 60, kwargs={"success_rate": 1}, **ENDS),
    case("FrozenLake-v1", "impossible-rate", 60, kwargs={"success_rate": -0.5}, **ONE_MODE),
    case("FrozenLake-v1", "largest", 110, kwargs=LARGEST, num_envs=2, **ONE_MODE),
    case("FrozenLake8x8-v1", "random", 100, **ENDS),
    case("FrozenLake8x8-v1", "skilled", 210, planner("FrozenLake8x8-v1"), **ENDS),
    case("CliffWalking-v1", "random", 100, kwargs={"max_episode_steps": 70}, **TIMES_OUT),
    case("CliffWalking-v1", "skilled", 40, planner("CliffWalking-v1"), **ENDS),
    case("CliffWalking-v1", "off-the-cliff", 10, always(1)),
    case("CliffWalkingSlippery-v1", "random", 100),
    case("CliffWalkingSlippery-v1", "skilled", 150, planner("CliffWalkingSlippery-v1"), **ENDS),
    case("Taxi-v4", "random", 210, **TIMES_OUT),
    case("Taxi-v4", "skilled", 60, planner("Taxi-v4"), **ENDS),
    case("Taxi-v4", "south", 10, always(0), **ONE_MODE),
    case("Taxi-v4", "clumsy", 250, clumsy(planner("Taxi-v4"), 6), kwargs=STORMY, **ENDS),
    case(
        "Taxi-v4",
        "own-odds",
        100,
        planner("Taxi-v4"),
        kwargs={**STORMY, "rainy_probability": 0.6, "fickle_probability": 0.9},
        attributes={"fickle_passenger": [True, False, True, True, False]},
        **ENDS,
    ),
    case("Taxi-v4", "starts", 200, kwargs={"max_episode_steps": 1}, modes=("SameStep",)),
    case("Blackjack-v1", "random", 100, **ENDS),
    case("Blackjack-v1", "hit", 50, always(1), **ENDS),
    case("Blackjack-v1", "skilled", 100, hit_below(17), kwargs={"natural": True}, **ENDS),
    case("Blackjack-v1", "plain", 100, hit_below(17), kwargs={"sab": False}, **ENDS),
    case("Blackjack-v1", "casino", 100, always(0), kwargs={"sab": False, "natural": True}, **ENDS),
]
