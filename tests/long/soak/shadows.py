"""What each env must give: the results of a Python env that is stepped in this process."""

import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec.oracle import Oracle, assert_same
from shmvec.pettingzoo.oracle import Loop
from tests.long.soak.subjects import LIMIT

NOT_THE_ENVS = ("restarted", "env_id", "t")  # the last is an episode's duration


def take(batch, index):
    """Indexes the first axis of every array. A tuple of strings is a batch of text."""
    if isinstance(batch, dict):
        return {key: take(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(take(value, index) for value in batch)
    return batch[index]


def info_of(batch, row):
    """Numbers are widened, since a column's type depends on the other envs in the batch."""
    info = {}
    for key, column in batch.items():
        is_mask = isinstance(key, str) and key.startswith("_")
        if is_mask or key in NOT_THE_ENVS or (f"_{key}" in batch and not batch[f"_{key}"][row]):
            continue
        if isinstance(column, dict):
            info[key] = info_of(column, row)
        else:
            info[key] = column[row] if column.dtype == object else np.asarray(column[row], float)
    return info


def row_of(result, row):
    return (*take(tuple(result[:-1]), row), info_of(result[-1], row))


class Shadow:
    """A restarted env has a fresh seed. Its shadow is astray until it has found the env's next
    episode from that seed, or else until the next seeded reset."""

    def __init__(self, subject, mode):
        self.mode, self.has_agents = mode, bool(subject.parallel_env)
        self.may_truncate = subject.may_truncate
        if self.has_agents:
            self.original = Loop([subject.make()], AutoresetMode(mode))
        else:
            self.original = Oracle([subject.make], autoreset_mode=mode)
        self.env = self.original.envs[0]
        self.is_astray, self.ended, self.steps = True, False, 0
        self.fresh_seed = None

    def reset(self, seed, obs, info):
        self.is_astray, self.ended, self.steps = False, False, 0
        self.fresh_seed = None
        assert_same((obs, info), row_of(self.original.reset(seed=seed), 0), "reset")

    def step(self, action, result, restarted, fresh_seed):
        """`action` is a batch of one."""
        if restarted:
            self.is_astray, self.fresh_seed = True, fresh_seed
            reward, terminated, truncated = (
                list(each.values()) if self.has_agents else [each] for each in result[1:4]
            )
            assert any(truncated) and not any(terminated) and not any(reward), result
        if not self.is_astray:
            assert_same(result, row_of(self.original.step(action), 0), "step")
        elif self.fresh_seed is not None and (self.mode == "SameStep" or not restarted):
            self.rejoin(result[0])
        if not self.has_agents:
            self.check_time_limit(*result[2:4], restarted)

    def rejoin(self, obs):
        """A restart may itself reset the env, so the episode is one of the seed's first two."""
        for seed in (self.fresh_seed, None):
            if np.array_equal(self.original.reset(seed=seed)[0][0], obs):
                self.is_astray, self.fresh_seed = False, None
                return
        raise AssertionError(f"{obs} begins no episode of the fresh seed {self.fresh_seed}.")

    def check_time_limit(self, terminated, truncated, restarted):
        self.steps = 0 if self.ended and self.mode == "NextStep" else self.steps + 1
        is_due = self.steps >= LIMIT
        assert (is_due or restarted or self.may_truncate) if truncated else not is_due, self.steps
        self.ended = terminated or truncated
        if self.ended and self.mode == "SameStep":
            self.steps = 0

    def close(self):
        self.env.close()
