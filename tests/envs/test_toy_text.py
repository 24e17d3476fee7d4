"""What the toy-text kernels promise beyond whole episodes from a seed."""

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.oracle import assert_same, compare, oracle_for


def step_both(envs, oracle, actions):
    assert_same(envs.step(np.array(actions)), oracle.step(np.array(actions)))


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize(
    ("desc", "message"),
    [
        (["SFF", "FG"], "ragged"),
        ([["S", "F"], ["G"]], "ragged"),
        (["FF", "FG"], "no start"),
        ([], "list of rows"),
        ("SFFG", "list of rows"),
    ],
)
def test_a_bad_map_is_refused(desc, message):
    with pytest.raises(ValueError, match=message):
        shmvec.make_vec("FrozenLake-v1", 2, desc=desc)


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize(
    ("kwargs", "reason"),
    [({"desc": ["S" * 4097]}, "4097 tiles"), ({"success_rate": np.float32(0.5)}, "success_rate")],
)
def test_what_the_kernel_cannot_reproduce_is_left_to_python(kwargs, reason):
    with pytest.raises(ValueError, match=reason):
        shmvec.make_vec("FrozenLake-v1", 2, backend="kernel", **kwargs)


@pytest.mark.kernels("FrozenLake-v1")
def test_each_env_draws_its_own_random_map():
    with shmvec.make_vec("FrozenLake-v1", 3, map_name=None, backend="kernel") as envs:
        maps = envs.get_attr("desc")
        assert len({desc.tobytes() for desc in maps}) == 3
        oracle = oracle_for("FrozenLake-v1", 3, desc=maps[0])
        oracle.envs[1:] = [oracle_for("FrozenLake-v1", 1, desc=desc).envs[0] for desc in maps[1:]]
        assert compare(envs, oracle, steps=200).terminations > 0


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize(
    ("id", "kwargs"),
    [
        ("FrozenLake-v1", {"desc": ["SFS", "HFG"], "reward_schedule": (5, -1, 0.5)}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {"is_rainy": True, "fickle_passenger": True}),
        ("Blackjack-v1", {}),
    ],
)
def test_the_drop_in_class_switches_to_the_kernel(id, kwargs):
    with shmvec.AsyncVectorEnv([lambda: gymnasium.make(id, **kwargs)] * 2) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        compare(envs, oracle_for(id, 2, **kwargs), steps=30)


def test_prob_keeps_a_third_beside_an_env_that_has_just_reset():
    with shmvec.make_vec("FrozenLake-v1", 2) as envs:
        assert envs.reset(seed=0)[1]["prob"].dtype == np.int64
        envs.set_attr("s", [5, 0])  # a hole
        envs.step([0, 0])
        assert envs.step([0, 0])[4]["prob"].tolist() == pytest.approx([1, 1 / 3])


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize(
    ("id", "kwargs", "tries"),
    [
        ("FrozenLake8x8-v1", {"reward_schedule": (5, -3, -1)}, 40),
        ("CliffWalkingSlippery-v1", {}, 40),
        ("Taxi-v4", {}, 1),
        ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.4}, 40),
    ],
)
def test_every_transition_of_the_table_agrees(id, kwargs, tries):
    table = oracle_for(id, 1, **kwargs).envs[0].unwrapped.P
    with shmvec.make_vec(id, len(table), backend="kernel", **kwargs) as envs:
        envs.reset(seed=0)
        envs.set_attr("s", list(table))
        in_every_state = envs.get_state()
        for action in table[0]:
            seen = set()
            for attempt in range(tries):
                envs.set_state(in_every_state, seed=attempt * len(table))
                obs, reward, ended, _, info = envs.step(np.full(len(table), action))
                columns = (column.tolist() for column in (info["prob"], obs, reward, ended))
                seen.update(zip(table, *columns, strict=True))
            assert seen == {(s, *outcome) for s in table for outcome in table[s][action]}


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("id", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
@pytest.mark.parametrize("s", [-1, 500])
def test_a_state_that_does_not_exist_is_an_error(id, s):
    with shmvec.make_vec(id, 2) as envs:
        envs.reset(seed=0)
        envs.set_attr("s", s, indices=1)
        with pytest.raises(RuntimeError, match=f"Env 1 .* s is {s}"):
            envs.step([0, 0])


@pytest.mark.kernels("Blackjack-v1")
def test_blackjack_plays_on_from_hands_that_were_set():
    oracle = oracle_for("Blackjack-v1", 3)
    with shmvec.make_vec("Blackjack-v1", 3) as envs:
        for each in (envs, oracle):
            each.reset(seed=0)
            each.set_attr("player", [[1] * 21, [10, 1], [1, 10]])
            each.set_attr("dealer", [[2, 3], [1, 10], [7, 7, 7]])
        step_both(envs, oracle, [1, 0, 0])
        with pytest.raises(ValueError, match="cards of 1 to 10"):
            envs.set_attr("player", [[11]] * 3)


@pytest.mark.kernels("Taxi-v4")
def test_the_transition_table_and_taxis_helpers_are_served():
    twin = oracle_for("Taxi-v4", 1, is_rainy=True).envs[0].unwrapped
    with shmvec.make_vec("Taxi-v4", 1, is_rainy=True) as envs:
        assert envs.get_attr("P") == (twin.P,)
        assert envs.call("decode", 328) == ((3, 1, 2, 0),)
