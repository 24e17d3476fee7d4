"""All that the kernel backend does in place of `RecordEpisodeStatistics`.

The counting itself is in csrc/runtime/statistics.c.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec.backends.kernel.numbers import NARROW, narrowed
from shmvec.batching.infos import Info
from shmvec.kernels.abi.records import KINDS, dtype_of
from shmvec.kernels.blueprint import Statistics
from shmvec.transport.arena import Array, Layout
from shmvec.transport.ring import Rows, Slot

_EPISODE, _STATISTICS = dtype_of("shmvec_episode"), dtype_of("shmvec_statistics")

TABLES = ("statistics", "history")
"""The arena's per-env arrays, under the names that they also have in a snapshot."""


class Recorder:
    end_masks = ("_episode", "_r", "_l", "_t")
    """The columns that the runtime is to fill with the mask of the episodes that ended."""

    def __init__(self, arguments: Statistics, num_envs: int, c: Any) -> None:
        """`c` is the `shmvec_recorder` to fill in."""
        self._key, self._mask_key = arguments.stats_key, f"_{arguments.stats_key}"
        self._count, self._c = num_envs, c
        self._length = c.history_length = arguments.buffer_length

    # Memory

    def add_columns(self, outcome: Layout) -> None:
        c, shape = self._c, (self._count,)
        c.total = outcome.add("r", shape, np.float64)
        c.kind = outcome.add("r_kinds", shape)
        c.length = outcome.add("l", shape, np.int64)
        c.seconds = outcome.add("t", shape, np.float64)

    def add_tables(self, layout: Layout) -> None:
        layout.add("statistics", (self._count,), _STATISTICS)
        layout.add("history", (self._count, self._length), _EPISODE)

    def start_clock(self, arrays: dict[str, Array], envs: slice) -> None:
        """For envs that were reset before the kernel took them over."""
        arrays["statistics"]["current"]["seconds"][envs] = time.monotonic()

    # What the caller sees

    def report(self, info: Info, slot: Slot | Rows, summary: int) -> None:
        """Adds to the info of a step in which episodes ended."""
        hand, arrays = slot.hand, slot.arrays
        totals = hand(arrays["r"])
        if summary & NARROW:
            totals = narrowed(totals, arrays["r_kinds"], arrays["_r"])
        info[self._key] = {
            "r": totals,
            "_r": hand(arrays["_r"]),
            "l": hand(arrays["l"]),
            "_l": hand(arrays["_l"]),
            "t": hand(arrays["t"]),
            "_t": hand(arrays["_t"]),
        }
        info[self._mask_key] = hand(arrays["_episode"])

    def attributes(self, arrays: dict[str, Array]) -> dict[str, Callable[[int], Any]]:
        """A reader for each of the wrapper's attributes."""
        statistics, history, length = arrays["statistics"], arrays["history"], self._length
        current = statistics["current"]

        def queue(read: Callable[[Any], Any]) -> Callable[[int], deque[Any]]:
            def of(env: int) -> deque[Any]:
                end = int(statistics["finished"][env])
                kept = range(max(0, end - length), end)
                return deque((read(history[env, episode % length]) for episode in kept), length)

            return of

        return {
            "episode_count": lambda env: int(statistics["finished"][env]),
            "episode_returns": lambda env: _total(current[env]),
            "episode_lengths": lambda env: int(current["length"][env]),
            "episode_start_time": lambda env: float(current["seconds"][env]) or -1,
            "return_queue": queue(_total),
            "length_queue": queue(lambda episode: int(episode["length"])),
            "time_queue": queue(lambda episode: float(episode["seconds"])),
        }

    # Snapshots, whose tables are rows of bytes

    def check_snapshot(self, tables: dict[str, Array]) -> None:
        if (
            "history" not in tables
            or tables["history"].shape[1] != self._length * _EPISODE.itemsize
        ):
            raise ValueError(
                "These envs record episode statistics, and the snapshot has none, or has them "
                "with another buffer_length."
            )

    def turn_clock(self, tables: dict[str, Array]) -> None:
        """Turns the clock at each episode's start into the time since, and the reverse."""
        turned = tables["statistics"] = tables["statistics"].copy()
        seconds = turned.view(_STATISTICS)["current"]["seconds"]
        seconds[:] = time.monotonic() - seconds


def _total(episode: Any) -> Any:
    return KINDS[int(episode["total"]["kind"])](episode["total"]["value"])
