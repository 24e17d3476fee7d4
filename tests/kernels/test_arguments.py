"""Arguments in a form that a built-in kernel would misread."""

import pytest

import shmvec


@pytest.mark.kernels("FrozenLake-v1")
def test_a_reward_schedule_that_is_a_dict_gives_its_values_and_not_its_keys():
    schedule = {0: 10, 1: -5, 2: -1}
    with shmvec.make_vec("FrozenLake-v1", reward_schedule=schedule, num_workers=0) as envs:
        envs.reset(seed=0)
        assert envs.step([0])[1].tolist() == [-1]
