"""Takes SB3's plain `Monitor` off envs that can run as a kernel, and keeps its records instead.

Also keeps Gymnasium's vector `RecordEpisodeStatistics` in step with SB3's episodes.
"""

import time
import weakref
from array import array
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3.common.monitor import Monitor

from shmvec import internals
from shmvec.batching.infos import Info
from shmvec.transport.arena import Array

Env = gymnasium.Env[Any, Any]

MARK = "_shmvec_had_monitor"
"""An attribute of the envs whose `Monitor` was taken off, since that happens in the workers."""
_RECENT_STEPS = 128


def under_plain_monitor(env: Any) -> Any:
    """What a plain `Monitor` wraps. Any other env stays whole."""
    return env.env if type(env) is Monitor and _is_plain(env) else env


def _is_plain(monitor: Monitor[Any, Any]) -> bool:
    """Whether it has the default arguments, and has been neither changed nor stepped."""
    own, fresh = (
        {**vars(each), "t_start": None, "needs_reset": None, internals.CACHED_SPEC: None}
        for each in (monitor, Monitor(monitor.env))
    )
    return own == fresh


class Monitors:
    """What the `Monitor` of each marked env would have recorded.

    It keeps an episode's rewards for the built-in `sum`, as a `Monitor` does. From Python 3.12 on
    that is compensated, so a running total would differ.
    """

    def __init__(self, marked: Array) -> None:
        self.marked = marked
        self._start = time.time()
        self._recent = np.empty((_RECENT_STEPS, len(marked) * bool(marked.any())))
        self._earlier: dict[int, array[float]] = {}
        self._steps = self._first_recent = 0
        self._began = [0] * len(marked)
        self._records: dict[str, list[list[Any]]] = {
            name: [[] for _ in marked]
            for name in ("episode_returns", "episode_lengths", "episode_times")
        }

    def note_reset(self, envs: Sequence[int]) -> None:
        for env in envs:
            self._began[env] = self._steps
            self._earlier.pop(env, None)

    def count(self, rewards: Array) -> None:
        row = self._steps - self._first_recent
        if row == _RECENT_STEPS:
            self._set_aside()
            row = 0
        self._recent[row] = rewards
        self._steps += 1

    def _set_aside(self) -> None:
        for env in self.marked.nonzero()[0].tolist():
            self._earlier.setdefault(env, array("d")).frombytes(self._recent_of(env).tobytes())
        self._first_recent = self._steps

    def _recent_of(self, env: int) -> Array:
        first = self._first_recent
        return self._recent[max(0, self._began[env] - first) : self._steps - first, env]

    def finish(self, env: int) -> Info:
        """Gives the `episode` entry of the env's info."""
        rewards = self._recent_of(env).tolist()
        if env in self._earlier:
            rewards[:0] = self._earlier.pop(env)
        total, length = sum(rewards), len(rewards)
        seconds = time.time() - self._start
        for records, value in zip(self._records.values(), (total, length, seconds), strict=True):
            records[env].append(value)
        self._began[env] = self._steps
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


class VectorStatistics:
    """Starts the counts of each vector `RecordEpisodeStatistics` anew where an episode begins.

    That wrapper does not see a reset made underneath it. Up to Gymnasium 1.3 it also takes the step
    after an episode's end for an autoreset, and leaves that step out of the next episode.
    """

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._wrappers: list[weakref.ref[Any]] = []  # weak, since the env under them refers to this
        while isinstance(envs, VectorWrapper):
            if isinstance(envs, RecordEpisodeStatistics):
                self._wrappers.append(weakref.ref(envs))
            envs = envs.env

    def note_reset(self, envs: Sequence[int]) -> None:
        for reference in self._wrappers:
            if wrapper := reference():
                wrapper.episode_returns[envs] = wrapper.episode_lengths[envs] = 0
                wrapper.episode_start_times[envs] = time.perf_counter()
                wrapper.prev_dones = np.zeros_like(wrapper.prev_dones)  # the old is in an info
