"""A set of worker processes and the hand-off to them: starting, watching, replacing, ending."""

import contextlib
import errno
import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from multiprocessing import util
from typing import Any

from shmvec._binding import lib
from shmvec.errors import WorkerDiedError
from shmvec.transport import forks, host
from shmvec.transport.arena import Arena, Layout
from shmvec.transport.processes import Process, lives, release, send
from shmvec.transport.watchdog import Watchdog

logger = logging.getLogger("shmvec")

SLICE_NS = 20_000_000
"""The longest wait in C. Between slices, Python handles signals and looks for dead workers."""
COUNTER_ORIGIN = 2**32 - 64
"""Just short of the limit, so that every run, and every test, crosses the wrap-around."""

_SECONDS_TO_ANSWER = 3.0
_SECONDS_TO_CLOSE_ENVS = 20.0
# A crash loop is this many deaths in a row of workers that each did fewer than that many jobs.
# An env that fails in every step gets through two: the truncation and the autoreset.
_CRASH_LOOPS = ((5, 3), (25, 100))


def shares_of(num_envs: int, channels: int) -> list[range]:
    """The envs of each channel."""
    bounds = [lib.shmvec_share(num_envs, channels, index) for index in range(channels + 1)]
    return [range(*pair) for pair in pairwise(bounds)]


def crash_loop(lifetimes: Sequence[int]) -> int:
    """How many of the latest lives, counted in jobs, make a crash loop. If they do not, 0."""
    for deaths, jobs in _CRASH_LOOPS:
        if len(lifetimes) >= deaths and max(lifetimes[-deaths:]) < jobs:
            return deaths
    return 0


class Workers:
    """They end with `close`, with this object, or when the program exits."""

    def __init__(self, count: int, *, contested: bool = False, tidy: bool = False) -> None:
        """With `tidy`, closing asks the workers to leave before it kills them."""
        self.count = count
        layout = Layout()
        layout.add("handoff", (lib.shmvec_handoff_size(count),))
        self.arena = Arena(layout)
        self.handoff = self.arena.pointer("handoff", "shmvec_handoff")
        # Spinning pays only while each process has a core, and under a quota it is billed.
        crowded = count + 1 > host.usable_cores()
        waiting = (0, 50, 0) if crowded else (5_000, 50, 100_000)
        lib.shmvec_handoff_init(self.handoff, count, contested, *waiting, COUNTER_ORIGIN)

        self.lifeline = host.Lifeline()
        self.processes: list[Process] = []
        self._lifetimes: list[list[int]] = [[] for _ in range(count)]
        self._born_at = [COUNTER_ORIGIN] * count
        self._watchdog: Watchdog | None = None
        self._owned = (self.processes, self.arena, self.lifeline, tidy)
        # Unlike atexit, this runs before multiprocessing joins its non-daemonic children.
        self._finalize = util.Finalize(self, _end, (*self._owned, 1.0), exitpriority=20)

    def start(self, start: Callable[[int], Process]) -> None:
        for channel in range(self.count):
            with host.interrupts_held():
                self.processes.append(start(channel))

    def busy(self, channel: int) -> bool:
        return bool(lib.shmvec_busy(self.handoff, channel))

    def job(self, channel: int) -> Any:
        return lib.shmvec_job_of(self.handoff, channel)

    def limit_jobs(self, seconds: float, seconds_to_start: float = 0.0) -> None:
        """From now on, `dead` kills a worker whose job has taken longer, and then finds it."""
        self._watchdog = Watchdog(self.handoff, self.count, seconds, seconds_to_start)

    def dead(self) -> list[int]:
        for channel in self._watchdog.look() if self._watchdog and not self.ended else ():
            send(self.processes[channel], signal.SIGKILL)
        return [channel for channel, process in enumerate(self.processes) if not lives(process)]

    def obituary(self, channel: int, envs: Sequence[int]) -> str:
        process = self.processes[channel]
        code = process.exitcode
        if self._watchdog and channel in self._watchdog.overdue:
            how = f"gave no answer within worker_timeout={self._watchdog.seconds:g} and was killed"
        elif code is None:
            how = "ended, and the program itself collected its exit code"
        elif code >= 0:
            how = f"exited with code {code}"
        else:
            names = {number.value: number.name for number in signal.Signals}
            how = f"was killed by {names.get(-code, 'a signal')} (signal {-code})"
            if code == -signal.SIGKILL:
                how += ", as when memory runs out"
        which = f"env {envs[0]}" if len(envs) == 1 else f"envs {envs[0]} to {envs[-1]}"
        return f"Worker {channel} (pid {process.pid}), which ran {which}, {how}."

    def replace(self, channel: int, start: Callable[[int], Process], obituary: str) -> None:
        """Starts a successor, which takes up the channel's unfinished job."""
        done = lib.shmvec_jobs_done(self.handoff, channel)
        lifetimes = [*self._lifetimes[channel][-100:], (done - self._born_at[channel]) % 2**32]
        if deaths := crash_loop(lifetimes):
            raise WorkerDiedError(
                f"{obituary} It died {deaths} times in a row soon after it started, "
                "which is a crash loop, so it is not restarted again."
            )
        logger.warning("%s Restarting it.", obituary)
        lib.shmvec_reopen(self.handoff, channel)
        with host.interrupts_held():
            predecessor, self.processes[channel] = self.processes[channel], start(channel)
            release(predecessor)
            self._lifetimes[channel], self._born_at[channel] = lifetimes, done
            if self._watchdog:
                self._watchdog.start_anew(channel)

    @property
    def ended(self) -> bool:
        """True from the moment that they are told to end, as they are when the program exits."""
        return not self._finalize.still_active()

    def close(self, timeout: float | None = None) -> None:
        if not self.ended:
            self._finalize.cancel()
            _end(*self._owned, timeout)


@contextlib.contextmanager
def shortages_explained(workers: int) -> Iterator[None]:
    """Says what to do about an error that means that a limit was met."""
    limits = {errno.EMFILE: "ulimit -n", errno.ENFILE: "fs.file-max", errno.EAGAIN: "ulimit -u"}
    try:
        yield
    except OSError as error:
        if error.errno not in limits or "__notes__" in vars(error):  # an env's own has a note
            raise
        what = "processes" if error.errno == errno.EAGAIN else "file descriptors"
        raise OSError(
            error.errno,
            f"{error.strerror}: too few {what} for {workers} workers. "
            f"Raise `{limits[error.errno]}`, or lower num_workers.",
        ) from error


def _end(
    processes: list[Process],
    control: Arena,
    lifeline: host.Lifeline,
    tidy: bool,
    timeout: float | None,
) -> None:
    try:
        if tidy and timeout != 0:
            _ask_to_leave(processes, control.pointer("handoff", "shmvec_handoff"), timeout)
        for process in processes:
            send(process, signal.SIGTERM if tidy else signal.SIGKILL)
        _join(processes, time.monotonic() + 0.5)
    finally:
        for process in processes:
            send(process, signal.SIGKILL)
        _join(processes, time.monotonic() + 5)
        for process in processes:
            release(process)
        lifeline.close()
        control.file.close()
        forks.drop_copies()


def _join(processes: Sequence[Process], deadline: float) -> None:
    # Process.join watches a pipe, which an env's own children may hold open.
    while any(map(lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.0003)


def _ask_to_leave(processes: list[Process], handoff: Any, timeout: float | None) -> None:
    """A worker completes the exit job first and closes its envs after, which may take long."""
    start = time.monotonic()
    deadline = start + (_SECONDS_TO_ANSWER if timeout is None else timeout)
    silent, asked, leaving = dict(enumerate(processes)), set(), []
    while silent and time.monotonic() < deadline:
        for channel, process in list(silent.items()):
            if not lives(process):
                del silent[channel]
            elif lib.shmvec_busy(handoff, channel):
                continue
            elif channel in asked:
                leaving.append(silent.pop(channel))
            else:
                lib.shmvec_job_of(handoff, channel).op = lib.SHMVEC_OP_EXIT
                lib.shmvec_post(handoff, channel)
                asked.add(channel)
        time.sleep(0.0003)
    _join(leaving, start + (_SECONDS_TO_CLOSE_ENVS if timeout is None else timeout))
    for process in filter(lives, processes):
        logger.warning("Worker pid %s did not close its envs in time; ending it.", process.pid)
