"""Waiting in slices, between which Python handles signals and a backend looks for the dead."""

import multiprocessing
import time
from collections.abc import Callable

from gymnasium.error import ClosedEnvironmentError

from shmvec._binding import lib
from shmvec.backends.base import Backend, Deadline
from shmvec.transport.workers import SLICE_NS

WAITING: int = lib.SHMVEC_WAITING
CLOSED_MEANWHILE = "The vector env was closed while this call waited."


def wait(
    backend: Backend, attempt: Callable[[int], int], deadline: Deadline, slice_ns: int = SLICE_NS
) -> int:
    """Repeats a wait of so many nanoseconds until it gives something other than a status."""
    while True:
        left = slice_ns if deadline is None else (deadline - time.monotonic()) * 1e9
        if backend.closed:  # by a signal handler or another thread
            raise ClosedEnvironmentError(CLOSED_MEANWHILE)
        result = attempt(int(min(max(left, 0), slice_ns)))
        if result >= 0:
            return result
        if result == WAITING:
            backend.check_workers()
        if left <= 0:
            raise multiprocessing.TimeoutError
