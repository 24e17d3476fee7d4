"""Random, constant and skilled runs of the classic-control envs, to each way an episode ends."""

from functools import partial

import numpy as np

from shmvec.oracle import assert_same
from tests.envs import cases


def same_state(envs, oracle):
    """Observations are float32, so only the state shows an error in the last bit at once."""
    assert_same(envs.get_attr("state"), oracle.get_attr("state"), "state")


Case = partial(cases.Case, inspect=same_state)


def constant(action):
    return lambda obs, rng: np.array([action] * len(obs))


def as_float32(policy):
    return lambda obs, rng: policy(obs, rng).astype(np.float32)


def as_list(policy):
    return lambda obs, rng: policy(obs, rng).tolist()


def uniform(limit):
    return lambda obs, rng: rng.uniform(-limit, limit, (len(obs), 1))


def balance(obs, rng):
    return (obs @ [0.05, 0.1, 1, 0.5] > 0).astype(np.int64)


def lean(obs, rng):
    """Holds the pole at a tilt, so that the cart runs off the track, to either side."""
    tilt = np.resize([0.1, -0.1], len(obs))
    return (obs[:, 2] + 0.3 * obs[:, 3] > tilt).astype(np.int64)


def swing_up(obs, rng):
    cos, sin, speed = obs.astype(np.float64).T
    missing_energy = 15 * (1 - cos) - speed**2 / 2
    return np.where(cos > 0.9, -12 * sin - 2.5 * speed, missing_energy * speed)[:, None]


def pump_elbow(obs, rng):
    return np.where(obs[:, 5] > 0, 2, 0)


def rock(obs, rng):
    return np.where(obs[:, 1] > 0, 2, 0)


def rock_smoothly(obs, rng):
    """Some forces are beyond the limit and some within, which Gymnasium computes differently."""
    return np.where(obs[:, 1:] > 0, 1, -1) * rng.uniform(0.7, 1.2, (len(obs), 1))


WIDE = {"low": -0.2, "high": 0.15}
CAR, CONTINUOUS_CAR = "MountainCar-v0", "MountainCarContinuous-v0"

CASES = [
    Case("CartPole-v1", "random", 100, num_envs=13, options=WIDE, terminates=True),
    Case("CartPole-v1", "constant", 30, constant(1), terminates=True),
    Case("CartPole-v1", "skilled", 505, balance, num_envs=2, truncates=True),
    Case("CartPole-v1", "off-the-track", 160, lean, num_envs=2, terminates=True),
    Case("CartPole-v0", "skilled", 205, balance, num_envs=2, truncates=True),
    Case("CartPole-v0", "sutton-barto", 60, kwargs={"sutton_barto_reward": True}, terminates=True),
    Case("Pendulum-v1", "random", 205, truncates=True),
    Case("Pendulum-v1", "constant", 205, constant([2.5]), num_envs=2, truncates=True),
    Case("Pendulum-v1", "skilled", 205, as_float32(swing_up), num_envs=3, truncates=True),
    Case("Pendulum-v1", "float64", 60, uniform(3), options={"x_init": 30, "y_init": 10}),
    Case("Pendulum-v1", "list", 60, as_list(uniform(3)), kwargs={"g": 9.81}),
    Case("Pendulum-v1", "float32-g", 30, kwargs={"g": np.float32(3.7)}),
    Case("Acrobot-v1", "random", 100, options={"low": -3, "high": 3}, terminates=True),
    Case("Acrobot-v1", "constant", 505, constant(2), num_envs=1, truncates=True),
    Case("Acrobot-v1", "skilled", 200, pump_elbow, terminates=True),
    Case(
        "Acrobot-v1",
        "noisy-nips",
        130,
        pump_elbow,
        num_envs=3,
        attributes={"torque_noise_max": 0.3, "book_or_nips": "nips"},
        terminates=True,
    ),
    Case(CAR, "random", 205, options={"low": -1.2, "high": 0.5}, truncates=True),
    Case(CAR, "constant", 205, constant(2), num_envs=2, truncates=True),
    Case(CAR, "skilled", 200, rock, terminates=True),
    Case(CAR, "too-slow", 205, rock, num_envs=2, kwargs={"goal_velocity": 0.08}, truncates=True),
    Case(CONTINUOUS_CAR, "random", 100, options={"low": -1.2, "high": 0.5}),
    Case(CONTINUOUS_CAR, "constant", 1002, constant([0.3]), num_envs=1, truncates=True),
    Case(CONTINUOUS_CAR, "skilled", 150, as_float32(rock_smoothly), terminates=True),
    Case(CONTINUOUS_CAR, "float64", 150, rock_smoothly, terminates=True),
    Case(CONTINUOUS_CAR, "list", 150, as_list(rock_smoothly), terminates=True),
    Case(CONTINUOUS_CAR, "too-slow", 200, rock_smoothly, num_envs=2, kwargs={"goal_velocity": 1}),
]
