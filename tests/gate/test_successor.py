"""What a kernel cannot do, Python envs do from the kernel's state."""

import copy
import logging

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.envs import catalogue
from shmvec.oracle import Oracle, assert_same
from tests.envs.ids import typical

IDS = [twin.ids[-1] for twin in catalogue.twins().values() if twin.restore]
WITHOUT_TIMES = {"t", "_t"}


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if key not in WITHOUT_TIMES}
    return tuple(map(timeless, value)) if isinstance(value, tuple) else value


def both(id, mode="NextStep", count=4, options=None, **kwargs):
    def factory():
        return RecordEpisodeStatistics(gymnasium.make(id, max_episode_steps=7, **kwargs))

    ours = shmvec.AsyncVectorEnv([factory] * count, autoreset_mode=mode, **(options or {}))
    theirs = Oracle([factory] * count, autoreset_mode=mode)
    assert ours.backend == "kernel", ours.backend_reason
    ours.action_space.seed(0)
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    return ours, theirs


def walk(ours, theirs, steps, convert=copy.copy):
    for _ in range(steps):
        actions = convert(ours.action_space.sample())
        assert_same(timeless(ours.step(actions)), timeless(theirs.step(actions)))


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize(("mode", "steps"), [("NextStep", 7), ("SameStep", 10)])
@pytest.mark.parametrize("id", typical(IDS))
def test_python_envs_carry_every_episode_on(id, mode, steps):
    ours, theirs = both(id, mode, options={"num_workers": 0, "shared_memory": False})
    with ours:
        walk(ours, theirs, steps)
        latest = ours.observations
        for envs in (ours, theirs):
            envs.set_attr(
                "np_random", [np.random.Generator(np.random.Philox(1)), *envs.np_random[1:]]
            )
        assert ours.backend == "python" and "PCG64" in ours.backend_reason
        assert_same(ours.observations, latest)
        walk(ours, theirs, 12)
        for name in ("return_queue", "episode_count"):
            assert ours.get_attr(name) == theirs.get_attr(name)


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("id", [id for id in IDS if id.startswith(("Black", "Taxi", "Pend"))])
def test_the_next_frame_is_the_python_envs(id):
    ours, theirs = both(id, count=2, options={"num_workers": 0}, render_mode="rgb_array")
    with ours:
        for _ in range(3):
            walk(ours, theirs, 1)
            assert_same(ours.render(), theirs.render())
        ours.set_attr("metadata", theirs.envs[0].metadata)
        assert ours.backend == "python"
        assert_same(ours.render(), theirs.render())


@pytest.mark.parametrize(
    ("id", "name", "value"),
    [
        ("MountainCar-v0", "max_speed", 0),
        ("CartPole-v1", "force_mag", np.int8(100)),
        ("CartPole-v1", "tau", np.float32(0.02)),
        ("CartPole-v1", "state", np.full(4, 0.01, np.float32)),
        ("CartPole-v1", "screen_width", 300),
    ],
)
def test_a_value_that_the_kernel_cannot_follow_is_followed(id, name, value, caplog):
    ours, theirs = both(id)
    with ours, caplog.at_level(logging.WARNING, "shmvec"):
        walk(ours, theirs, 2)
        ours.set_attr("mine", [1, 2, 3, 4])
        for envs in (ours, theirs):
            envs.set_attr(name, value)
        walk(ours, theirs, 9)
        assert ours.get_attr("mine") == (1, 2, 3, 4)
        assert_same(ours.get_attr("spec")[0].max_episode_steps, 7)
        assert [name in record.getMessage() for record in caplog.records] == [True]


@pytest.mark.parametrize("steps", [0, 2])
def test_half_precision_actions_are_computed_with_as_gymnasium_does(steps):
    ours, theirs = both("Pendulum-v1")
    with ours:
        walk(ours, theirs, steps)
        walk(ours, theirs, 3, lambda actions: actions.astype(np.float16))


def test_reading_costs_no_kernel():
    ours, theirs = both("Pendulum-v1")
    with ours:
        walk(ours, theirs, 2)
        assert_same(ours.call("_get_obs"), theirs.call("_get_obs"))
        assert_same(ours.get_attr("unwrapped")[1].state, theirs.envs[1].unwrapped.state)
        assert ours.backend == "kernel"
        walk(ours, theirs, 2)


def test_where_python_cannot_take_the_state_the_error_names_the_way_out():
    ours, theirs = both("LunarLander-v3", count=1)
    with ours:
        with pytest.raises(AttributeError, match='backend="python"'):
            ours.set_attr("world", None)
        walk(ours, theirs, 2)
    with (
        shmvec.make_vec("CartPole-v1", backend="kernel") as envs,
        pytest.raises(AttributeError, match='backend="python"'),
    ):
        envs.set_attr("screen_width", 300)
