"""What the backends share whose workers are processes on this machine, and write into rings."""

import abc
import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from gymnasium.error import ClosedEnvironmentError

from shmvec._binding import ffi, lib
from shmvec.backends.base import Backend, Deadline
from shmvec.backends.waiting import CLOSED_MEANWHILE, wait
from shmvec.batching.trees import Tree
from shmvec.errors import WorkerDiedError
from shmvec.options import Options
from shmvec.transport.arena import Array
from shmvec.transport.ring import Ring, Rows, Slot
from shmvec.transport.workers import Workers, shares_of, shortages_explained


class LocalBackend(Backend):
    """First-ready stepping goes through the rings' staging slots."""

    workers: Workers
    obs_tree: Tree
    obs_ring: Ring
    outcome_ring: Ring

    def __init__(self, options: Options, num_workers: int) -> None:
        self.options, self.num_envs = options, options.num_envs
        self.shares = shares_of(self.num_envs, max(1, num_workers))
        self.failure, self.closed = None, False
        self._next_look = 0.0

    @property
    def processes(self) -> list[Any]:
        return self.workers.processes

    def finished(self, channels: Iterable[int]) -> list[int]:
        workers = self.workers
        return [channel for channel in channels if not (workers.count and workers.busy(channel))]

    def await_channel(self, wanted: Array, deadline: Deadline) -> int:
        if self.workers.count == 0:
            return 0
        marks = ffi.from_buffer("uint8_t[]", wanted)
        return wait(
            self, lambda ns: lib.shmvec_await_any(self.workers.handoff, marks, ns), deadline
        )

    def watch_workers(self) -> None:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + 0.1
            self.check_workers()

    def close(self, timeout: float | None) -> None:
        self.closed = True
        self.workers.close(timeout)

    @abc.abstractmethod
    def _revive(self, channel: int, obituary: str) -> None:
        """Replaces a dead worker."""

    def _envs_of(self, channel: int) -> range:
        return self.shares[channel]

    def check_workers(self) -> None:
        dead = self.workers.dead()
        if self.closed or self.workers.ended:  # the latter at exit, under a daemon thread
            raise ClosedEnvironmentError(CLOSED_MEANWHILE)
        try:
            for channel in dead:
                obituary = self.workers.obituary(channel, self._envs_of(channel))
                if self.options.on_worker_failure == "raise":
                    raise WorkerDiedError(obituary)
                self._revive(channel, obituary)
        except WorkerDiedError as error:
            self.failure = WorkerDiedError(*error.args)  # without the frames that hold the arena
            raise

    @contextlib.contextmanager
    def _constructing(self, workers: int) -> Iterator[None]:
        """Leaves no process behind if construction fails."""
        try:
            with shortages_explained(workers):
                yield
        except BaseException as error:
            if hasattr(self, "workers"):
                self.close(1.0 if isinstance(error, Exception) else 0)
            raise

    def _free_slots(self) -> tuple[Slot, Slot]:
        return self.obs_ring.free(), self.outcome_ring.free()

    def _staging_slots(self) -> tuple[Slot, Slot]:
        return self.obs_ring.staging, self.outcome_ring.staging

    def _select(self, selected: Array, channel: int, envs: Array) -> bool:
        """Marks the envs for the channel's next job, unless they are all of its envs."""
        share = self.shares[channel]
        if len(envs) == len(share):
            return False
        selected[share.start : share.stop] = False
        selected[envs] = True
        return True

    def _gather(self, envs: Array) -> tuple[Rows, Rows]:
        return self.obs_ring.gather(envs), self.outcome_ring.gather(envs)


def outcomes(slot: Slot | Rows) -> tuple[Array, Array, Array]:
    """Rewards, terminations and truncations, for the caller to keep."""
    hand, columns = slot.hand, slot.columns
    return hand(columns[0]), hand(columns[1]), hand(columns[2])
