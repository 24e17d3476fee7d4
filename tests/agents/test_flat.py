"""The flat view is an ordinary vector env, with a row for each agent."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from shmvec.oracle import assert_same
from shmvec.pettingzoo import ParallelVectorEnv
from shmvec.pettingzoo.oracle import Loop
from tests.agents.envs import Arena, Gallery

ENVS = 4


def rows(by_agent):
    stacked = np.stack(list(by_agent.values()), axis=1)
    return stacked.reshape(-1, *stacked.shape[2:])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_rows_are_agents_whose_episodes_end_with_their_envs(mode):
    flat = ParallelVectorEnv([Gallery] * ENVS, autoreset_mode=mode, num_workers=0).flat()
    assert isinstance(flat, gymnasium.vector.VectorEnv) and flat.num_envs == 3 * ENVS
    loop = Loop([Gallery() for _ in range(ENVS)], mode)
    assert_same(flat.reset(seed=3)[0], rows(loop.reset(3)[0]))
    flat.action_space.seed(0)
    early = 0
    for _ in range(30):
        actions = flat.action_space.sample()
        obs, reward, terminated, truncated, info = flat.step(actions)
        theirs = loop.step(dict(zip(loop.agents, actions.reshape(ENVS, 3).T, strict=True)))
        ended = loop.ended.repeat(3)
        assert_same((obs, reward), (rows(theirs[0]), rows(theirs[1])))
        assert_same((flat.present, flat.acting), (rows(loop.present), rows(loop.acting)))
        assert_same((terminated | truncated, truncated), (ended, rows(theirs[3])))
        early += (rows(theirs[2]) & ~ended).sum()
        chose = info.get("_chose")
        if chose is not None:
            assert_same(info["chose"][chose], actions[chose])
        if mode is AutoresetMode.SAME_STEP:
            for row in np.flatnonzero(rows(theirs[3])):
                own = theirs[4][loop.agents[row % 3]]
                assert_same(info["final_obs"][row], own["final_obs"][row // 3])
                assert info["final_info"]["chose"][row] == actions[row]
    assert early > 5
    flat.close()


def test_observations_are_not_copied():
    with ParallelVectorEnv([Gallery] * ENVS, num_workers=0, copy=False) as envs:
        by_agent, _ = envs.reset(seed=0)
        obs, _ = envs.flat().reset(seed=0)
        assert obs.flags.c_contiguous and np.shares_memory(obs, by_agent["right"])


def test_gymnasiums_vector_wrappers_work_on_it():
    with ParallelVectorEnv([Gallery] * 2, num_workers=0) as envs:
        flat = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs.flat())
        flat.reset(seed=0)
        for _ in range(5):
            info = flat.step(np.array([0, 1, 2] * 2))[-1]
        assert info["episode"]["r"].tolist() == [0, 5, 10] * 2


def test_what_is_an_envs_is_asked_of_it_once():
    with ParallelVectorEnv([Gallery] * 2, num_workers=0) as envs:
        flat = envs.flat()
        flat.reset(seed=0)
        flat.set_attr("time", 2, indices=4)
        assert flat.get_attr("time") == (0, 0, 0, 2, 2, 2)
        with pytest.raises(ValueError, match="env 1 are reset together"):
            flat.reset(options={"reset_mask": np.arange(6) > 3})
        flat.reset(options={"reset_mask": np.arange(6) > 2})
        assert flat.get_attr("time") == (0,) * 6
        with pytest.raises(ValueError, match=r"6 rows need \(6,\)"):
            flat.step(np.zeros(2, int))


def test_unequal_spaces_are_refused():
    with (
        ParallelVectorEnv([Arena], num_workers=0) as envs,
        pytest.raises(ValueError, match=r"equal spaces.*'archer'"),
    ):
        envs.flat()
