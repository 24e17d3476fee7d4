"""Compares first-ready stepping, env by env, with Gymnasium's synchronous steps."""

import numpy as np
from gymnasium.vector.utils import iterate

from shmvec.batching.infos import info_of
from shmvec.oracle import assert_same, oracle_for


def _by_value(info):
    """A column's dtype depends on which envs share its batch, and `t` on the clock."""
    return {
        key: _by_value(value) if isinstance(value, dict) else np.array(value, float)
        for key, value in info.items()
        if key not in ("t", "env_id")
    }


def _rows(space, obs, rewards, terminated, truncated, info):
    return [
        (each, rewards[row], terminated[row], truncated[row], _by_value(info_of(info, row)))
        for row, each in enumerate(iterate(space, obs))
    ]


def assert_synchronous_trajectories(envs, id, steps, **arguments):
    """Takes every env through `steps` steps, sending in shuffled order and in uneven parts."""
    count, space = envs.num_envs, envs.observation_space
    oracle = oracle_for(id, count, **arguments)
    oracle.action_space.seed(0)
    obs, info = oracle.reset(seed=3)
    no = np.zeros(count, bool)
    expected, plan = [_rows(space, obs, np.zeros(count), no, no, info)], []
    for _ in range(steps):
        plan.append(oracle.action_space.sample())
        expected.append(_rows(space, *oracle.step(plan[-1])))
    assert any(row[2] or row[3] for rows in expected for row in rows), "no episode ended"

    plan, rng, taken = np.array(plan), np.random.default_rng(0), np.zeros(count, int)
    envs.async_reset(seed=3)
    while taken.min() <= steps:
        result = envs.recv(timeout=60)
        ids = result[4]["env_id"]
        assert len(ids) == envs.batch_size
        for env, row in zip(ids, _rows(space, *result), strict=True):
            if taken[env] <= steps:
                assert_same(row, expected[taken[env]][env], f"env {env}, step {taken[env]}")
        for part in np.split(rng.permutation(ids), [rng.integers(len(ids))]):
            envs.send(plan[taken[part] % steps, part], part)
        taken[ids] += 1
