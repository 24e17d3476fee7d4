"""Every kernel's frames beside Gymnasium's, pixel for pixel.

`python -m tests.long.long_run ID --frames` does the same for all of an id's cases.
"""

import inspect
import itertools

import numpy as np
import pytest

import shmvec
from shmvec.oracle import Mismatch, assert_same, compare, oracle_for, same_frames
from tests.envs.cases import all_cases
from tests.envs.cases.box2d import Walking
from tests.envs.ids import typical, without_mujoco

CASES = {str(case): case for case in all_cases()}
IDS = without_mujoco(typical(shmvec.list_kernels()))  # whose frames its own renderer draws

# The case whose episode is followed, and for how many steps at most.
EPISODES = {
    "CartPole-v0": ("sutton-barto", 30),
    "CartPole-v1": ("off-the-track", 160),
    "Pendulum-v1": ("skilled", 60),
    "Acrobot-v1": ("skilled", 90),
    "MountainCar-v0": ("skilled", 125),
    "MountainCarContinuous-v0": ("skilled", 100),
    "FrozenLake-v1": ("random", 20),
    "FrozenLake8x8-v1": ("random", 30),
    "CliffWalking-v1": ("skilled", 15),
    "CliffWalkingSlippery-v1": ("random", 10),
    "Taxi-v4": ("clumsy", 60),
    "Blackjack-v1": ("skilled", 40),
    "LunarLander-v3": ("heuristic", 200),
    "LunarLanderContinuous-v3": ("random-wind", 90),
    "BipedalWalker-v3": ("random", 60),
    "BipedalWalkerHardcore-v3": ("heuristic", 30),
    "CarRacing-v3": ("float32", 6),
    "MiniGrid-KeyCorridorS6R3-v0": ("random", 6),
}


def run(
    id, steps, policy=None, *, num_envs=1, check=same_frames, attributes=(), options=None, **kwargs
):
    kwargs = {"render_mode": "rgb_array", **kwargs}
    oracle = oracle_for(id, num_envs, **kwargs)
    with shmvec.make_vec(id, num_envs, backend="kernel", **kwargs) as envs:
        for name, value in dict(attributes).items():
            envs.set_attr(name, value)
            oracle.set_attr(name, value)
        policy = policy() if inspect.isclass(policy) else policy
        return compare(envs, oracle, policy, steps=steps, options=options, inspect=check)


def every(period):
    """Compares only some frames. The others are not drawn, which shows in those that are."""
    calls = itertools.count()
    return lambda envs, oracle: next(calls) % period or same_frames(envs, oracle)


@pytest.mark.parametrize("id", IDS)
def test_frames_agree_along_an_episode(id):
    name, steps = EPISODES[id]
    case = CASES[f"{id}-{name}"]
    limit = {"max_episode_steps": steps - 2}  # so that the next episode's first frames are seen
    run(id, steps, case.policy, options=case.options, **{**limit, **case.kwargs})


@pytest.mark.parametrize("id", IDS)
def test_the_portable_build_draws_the_same_in_workers(id, monkeypatch):
    def frames(**options):
        with shmvec.make_vec(id, 3, render_mode="rgb_array", backend="kernel", **options) as envs:
            envs.reset(seed=1)
            envs.action_space.seed(1)
            for _ in range(12):
                envs.step(envs.action_space.sample())
            return envs.render()

    expected = frames(num_workers=0)
    monkeypatch.setenv("SHMVEC_ISA", "baseline")
    assert_same(frames(num_workers=2), expected)


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize(
    "name", ["FrozenLake-v1-many-starts", "CliffWalking-v1-skilled", "Taxi-v4-clumsy"]
)
def test_text_agrees(name):
    case = CASES[name]
    assert run(case.id, 150, case.policy, num_envs=3, render_mode="ansi", **case.kwargs).episodes


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize("rows", [["SG"], ["SFH", "FFF", "HFS"] * 4, ["FSFFHFFGF?F" * 2] * 9])
def test_a_lake_of_any_shape_agrees(rows):
    run("FrozenLake-v1", 4, desc=rows)


@pytest.mark.parametrize(
    ("id", "attributes"),
    [
        ("CartPole-v1", {"length": [0.2, 1.3], "x_threshold": [1.0, 7.7]}),
        ("Acrobot-v1", {"LINK_LENGTH_1": [0.3, 2.0], "LINK_LENGTH_2": [0.4, 1.7]}),
        ("MountainCar-v0", {"min_position": [-2.0, -0.7], "goal_position": [0.1, 0.9]}),
        ("MountainCarContinuous-v0", {"max_position": [np.float64(0.7), 2.0]}),
    ],
)
def test_frames_follow_each_envs_parameters(id, attributes):
    run(id, 5, num_envs=2, attributes=attributes)


def test_pendulums_arrow_agrees_at_any_torque():
    torques = iter([0, 0.017, 0.02, -0.04, 0.5, -2, 5.9, -12])
    run(
        "Pendulum-v1",
        8,
        lambda obs, rng: np.array([[next(torques)]]),
        attributes={"max_torque": 20.0},
    )


def test_exhaust_that_lay_unseen_appears_where_it_came_to_rest():
    case = CASES["LunarLanderContinuous-v3-heuristic"]
    assert run(case.id, 300, case.policy, check=every(97)).terminations


def test_the_view_scrolls_with_a_walker_past_obstacles():
    run("BipedalWalker-v3", 500, Walking, check=every(25))
    run("BipedalWalkerHardcore-v3", 300, Walking, num_envs=2, check=every(30))


def test_the_harness_catches_a_frame_drawn_twice():
    def draw_twice(envs, oracle):
        oracle.render()
        same_frames(envs, oracle)

    with pytest.raises(Mismatch, match=r"frame\[0\]"):
        run("LunarLander-v3", 5, lambda obs, rng: np.array([2]), check=draw_twice)
