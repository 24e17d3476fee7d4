"""Takes SB3's plain `Monitor` off envs that can run as a kernel, and keeps its records instead."""

import time
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor

from shmvec.infos import Info
from shmvec.transport.arena import Array

Env = gymnasium.Env[Any, Any]

MARK = "_shmvec_had_monitor"
"""An attribute of the envs whose `Monitor` was taken off, since that happens in the workers."""


def under_plain_monitor(env: Any) -> Any:
    """What a plain `Monitor` wraps. Any other env stays whole."""
    return env.env if type(env) is Monitor and _is_plain(env) else env


def _is_plain(monitor: Monitor[Any, Any]) -> bool:
    """Whether it has the default arguments, and has been neither changed nor stepped."""
    own, fresh = (
        {**vars(each), "t_start": None, "needs_reset": None, "_cached_spec": None}
        for each in (monitor, Monitor(monitor.env))
    )
    return own == fresh


class Monitors:
    """What the `Monitor` of each marked env would have recorded."""

    def __init__(self, marked: Array) -> None:
        self.marked = marked
        self._start = time.time()
        self._totals = np.zeros(len(marked))
        self._steps = 0
        self._began = [0] * len(marked)
        self._records: dict[str, list[list[Any]]] = {
            name: [[] for _ in marked]
            for name in ("episode_returns", "episode_lengths", "episode_times")
        }

    def reset(self, envs: Iterable[int]) -> None:
        for env in envs:
            self._totals[env], self._began[env] = 0, self._steps

    def count(self, rewards: Array) -> None:
        self._totals += rewards
        self._steps += 1

    def finish(self, env: int) -> Info:
        """Gives the `episode` entry of the env's info."""
        total, length = self._totals.item(env), self._steps - self._began[env]
        seconds = time.time() - self._start
        for records, value in zip(self._records.values(), (total, length, seconds), strict=True):
            records[env].append(value)
        self.reset([env])
        return {"r": round(total, 6), "l": length, "t": round(seconds, 6)}

    def attributes(self, env: int) -> dict[str, Any]:
        """The records and methods of the env's `Monitor`, by name. None, unless it is marked."""
        if not self.marked[env]:
            return {}
        records = {name: each[env] for name, each in self._records.items()}
        return {
            **records,
            "t_start": self._start,
            "total_steps": self._steps,
            "get_total_steps": lambda: self._steps,
            "get_episode_rewards": records["episode_returns"].copy,
            "get_episode_lengths": records["episode_lengths"].copy,
            "get_episode_times": records["episode_times"].copy,
        }
