"""Finds the workers whose job has taken too long, from the looks of a caller that waits."""

import time
from typing import Any

from shmvec._binding import lib

# The time between two looks counts for at most this part of the limit. A long gap may mean that
# the whole program was suspended, and its workers with it.
_LONGEST_GAP = 0.25


class Watchdog:
    """A job's clock starts at the first look that finds it, so quick jobs cost nothing."""

    def __init__(self, handoff: Any, channels: int, seconds: float, seconds_to_start: float):
        self.seconds = seconds
        self.overdue: set[int] = set()
        self._handoff, self._seconds_to_start = handoff, seconds_to_start
        self._jobs: list[int | None] = [None] * channels  # by the count of jobs done before them
        self._left = [seconds] * channels
        self._looked_at = time.monotonic()

    def look(self) -> list[int]:
        """The channels that have become overdue."""
        now = time.monotonic()
        gap, self._looked_at = min(now - self._looked_at, _LONGEST_GAP * self.seconds), now
        found = []
        for channel, seen in enumerate(self._jobs):
            job = lib.shmvec_jobs_done(self._handoff, channel)
            if not lib.shmvec_busy(self._handoff, channel):
                continue
            if job != seen:
                self._jobs[channel], self._left[channel] = job, self.seconds
                continue
            self._left[channel] -= gap
            if self._left[channel] <= 0 and channel not in self.overdue:
                found.append(channel)
        self.overdue.update(found)
        return found

    def start_anew(self, channel: int) -> None:
        """For a successor, which has to build its envs before its first job."""
        self.overdue.discard(channel)
        self._jobs[channel] = lib.shmvec_jobs_done(self._handoff, channel)
        self._left[channel] = self.seconds + self._seconds_to_start
        self._looked_at = time.monotonic()
