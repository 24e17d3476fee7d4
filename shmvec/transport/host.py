"""Everything that the Python side asks of Linux."""

import contextlib
import fcntl
import functools
import math
import mmap
import os
import re
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from multiprocessing import reduction
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from shmvec._binding import ffi, lib


def c_error(doing: str) -> OSError:
    """The error of the C call that just failed."""
    return OSError(ffi.errno, f"{os.strerror(ffi.errno)} while {doing}")


def _checked(result: int) -> int:
    """Raises as a function of `os` would, if the C call that gave this result failed."""
    if result < 0:
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    return result


class Descriptor:
    """An open file that closes when dropped, and can be an argument of a new process.

    A forked child closes it at once, unless it is forked under `passing_on`.
    """

    def __init__(self, number: int) -> None:
        if number <= 2:  # the program closed a standard stream, and a library may yet print to it
            low = number
            try:
                number = _checked(lib.shmvec_duplicate(low))
            finally:
                os.close(low)
        self.number = number
        self.close = weakref.finalize(self, os.close, number)
        self.close.atexit = False  # workers are closed at exit, and need theirs until then
        _descriptors.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_descriptor, (reduction.DupFd(self.number),)


_descriptors: weakref.WeakSet[Descriptor] = weakref.WeakSet()
_passing = threading.local()


@contextlib.contextmanager
def passing_on(*descriptors: Descriptor) -> Iterator[None]:
    """A child that this thread forks in the block keeps these open."""
    _passing.descriptors = descriptors
    try:
        yield
    finally:
        _passing.descriptors = ()


def _close_inherited() -> None:
    """An open file stays in memory, and an open lifeline hides the death of the parent."""
    kept, _passing.descriptors = getattr(_passing, "descriptors", ()), ()
    for descriptor in set(_descriptors).difference(kept):
        with contextlib.suppress(OSError):  # the program has closed it behind our back
            descriptor.close()


os.register_at_fork(after_in_child=_close_inherited)


def _receive_descriptor(sent: Any) -> Descriptor:
    number = sent.detach()
    os.set_inheritable(number, False)
    return Descriptor(number)


def memory_file() -> Descriptor:
    """An empty file in memory. It has no name to leak, and takes no room in /dev/shm."""
    return Descriptor(_checked(lib.shmvec_memory_file(b"shmvec")))


def commit(file: Descriptor, offset: int, size: int) -> None:
    """Gives a part of a file in memory its pages."""
    while True:
        with contextlib.suppress(InterruptedError):
            _checked(lib.shmvec_commit(file.number, offset, size))
            return


def take_permit(file: Descriptor, permits: int, preferred: int) -> int:
    """A permit is a lock on one of the file's bytes from 1 on, so a worker's death returns it."""
    for permit in range(1, permits + 1):
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file.number, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, permit)
            return permit
    permit = 1 + preferred % permits
    fcntl.lockf(file.number, fcntl.LOCK_EX, 1, permit)
    return permit


def return_permit(file: Descriptor, permit: int) -> None:
    fcntl.lockf(file.number, fcntl.LOCK_UN, 1, permit)


class Lifeline:
    """A pipe whose write end only this process holds, so that workers learn of its death."""

    def __init__(self) -> None:
        self.watched, self.held = (Descriptor(number) for number in os.pipe())

    def close(self) -> None:
        self.held.close()
        self.watched.close()


class ProcessLock:
    """To be made once. A forked child finds `lock` free, whoever held it in the parent."""

    def __init__(self) -> None:
        self._renew()
        os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()


class BareProcess:
    """A forked child that runs only C, with the methods of `multiprocessing.Process`."""

    daemon = True

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._exitcode: int | None = None
        self._gone = False

    def is_alive(self) -> bool:
        if not self._gone:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # the program ignores SIGCHLD, or reaps children itself
                self._gone = True
            else:
                if pid:
                    self._gone, self._exitcode = True, os.waitstatus_to_exitcode(status)
        return not self._gone

    @property
    def exitcode(self) -> int | None:
        self.is_alive()
        return self._exitcode

    def kill(self) -> None:
        if self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    terminate = kill  # it has nothing to tidy

    def join(self, timeout: float | None = None) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.0002)


def _text(folder: Path, name: str) -> str:
    """It may hold paths, which may be any bytes."""
    with open(f"{folder}/{name}", "rb", buffering=0) as file:
        return os.fsdecode(file.read())


def _unescaped(path: str) -> str:
    """In the list of mounts, a path's blanks and backslashes are written in octal."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), path)


def _cgroups(controller: str, proc: Path) -> tuple[Path, ...]:
    """This process's cgroup and its ancestors, in each hierarchy that may have the controller."""
    try:
        return tuple(_cgroups_in(controller, _text(proc, "cgroup"), _text(proc, "mountinfo")))
    except OSError:
        return ()


@functools.lru_cache(maxsize=4)
def _cgroups_in(controller: str, cgroup: str, mountinfo: str) -> list[Path]:
    memberships = [line.split(":", 2) for line in cgroup.split("\n")[:-1]]
    found: list[Path] = []
    for mount in (line.split(" ") for line in mountinfo.split("\n") if " cgroup" in line):
        kind, options = mount[-3], mount[-1].split(",")
        for _, controllers, path in memberships:
            unified = kind == "cgroup2" and not controllers
            if unified or (
                kind == "cgroup" and controller in {*options} & {*controllers.split(",")}
            ):
                own, (root, place) = PurePosixPath(path), map(_unescaped, mount[3:5])
                inner = own.relative_to(root) if own.is_relative_to(root) else Path()
                found += (Path(place, part) for part in (inner, *inner.parents))
    return found


def _numbers(folder: Path, *names: str) -> list[int]:
    """The files' numbers; none if a file is missing or says "max"."""
    try:
        return [int(word) for name in names for word in _text(folder, name).split()]
    except (OSError, ValueError):
        return []


_granted_cores = sys.maxsize


def limit_cores(cores: int) -> None:
    """For a process whose scheduler grants it fewer cores than Linux would let it use."""
    global _granted_cores
    _granted_cores = cores


def usable_cores(proc: Path = Path("/proc/self")) -> int:
    """How many cores this process can keep busy, by its affinity mask and its cgroup's quota."""
    # Python's function also reads a mask of over 1,024 cores, but a build may lack it.
    has_mask = hasattr(os, "sched_getaffinity")
    cores = min(len(os.sched_getaffinity(0)) if has_mask else lib.shmvec_cores(), _granted_cores)
    for folder in _cgroups("cpu", proc):
        quota = _numbers(folder, "cpu.max") or _numbers(
            folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if quota and quota[0] > 0:
            cores = min(cores, max(1, quota[0] // quota[1]))
    return cores


class Memory(NamedTuple):
    mapped: int
    resident: int


def own_memory() -> Memory:
    """This process's, in bytes."""
    with open("/proc/self/statm", "rb") as file:
        mapped, resident, *_ = map(int, file.read().split())
    return Memory(mapped * mmap.PAGESIZE, resident * mmap.PAGESIZE)


def private_memory(pid: int) -> int:
    """Bytes that a process shares with no other, or 0 if that cannot be learnt."""
    path, names = f"/proc/{pid}/smaps", b"Private_Clean|Private_Dirty"
    return _bytes_listed(f"{path}_rollup", names) or _bytes_listed(path, names)  # before Linux 4.14


def _bytes_listed(path: str, names: bytes) -> int:
    try:
        with open(path, "rb") as file:
            return 1024 * sum(map(int, re.findall(rb"\n(?:%b): +(\d+) kB" % names, file.read())))
    except OSError:
        return 0


def available_memory(proc: Path = Path("/proc/self")) -> int:
    """Bytes that this process could still take without meeting the out-of-memory killer."""
    available = _bytes_listed("/proc/meminfo", b"MemAvailable")
    if not available:  # a container's imitation of the file may lack it
        import psutil  # which is slow to import

        available = psutil.virtual_memory().available
    for folder in _cgroups("memory", proc):
        figures = _numbers(folder, "memory.max", "memory.current") or _numbers(
            folder, "memory.limit_in_bytes", "memory.usage_in_bytes"
        )
        if figures and figures[0] - figures[1] < available:
            available = min(available, figures[0] - figures[1] + _file_cache(folder))
    return available


def _file_cache(folder: Path) -> int:
    """The part of a cgroup's usage that the kernel gives back on demand."""
    try:
        stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    names = ("active_file", "inactive_file")
    return sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in names)


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """Puts off Ctrl-C until the block is over. Processes that start meanwhile have it blocked."""
    # The mask alone holds nothing back: another thread takes the signal, and Python then runs the
    # handler in the main one.
    handler = signal.getsignal(signal.SIGINT)
    main = threading.current_thread() is threading.main_thread()
    handler = handler if main and callable(handler) else None
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    held: list[Any] = []
    try:
        if handler:
            signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        if handler:
            signal.signal(signal.SIGINT, handler)
            if held:
                handler(*held[0])


def await_running_calls(seconds: float) -> None:
    """Waits until each other thread has slept or moved on, and so has left any computation in C
    that it is in now."""

    def places() -> dict[int, tuple[int, int]]:
        return {key: (id(at), at.f_lasti) for key, at in sys._current_frames().items()}

    def runs(thread: threading.Thread) -> bool:
        with contextlib.suppress(OSError):
            stat = Path(f"/proc/self/task/{thread.native_id}/stat").read_bytes()
            return stat.rpartition(b") ")[2].startswith(b"R")
        return False

    deadline, first = time.monotonic() + seconds, places()
    others = [each for each in threading.enumerate() if each is not threading.current_thread()]
    while (others := list(filter(runs, others))) and time.monotonic() < deadline:
        time.sleep(0.001)
        now = places()
        others = [each for each in others if now.get(each.ident or 0) == first.get(each.ident or 0)]


def take_worker_signals() -> None:
    """Leaves Ctrl-C to the caller, and drops the handlers that a fork inherited from it."""
    signal.set_wakeup_fd(-1)
    # A scheduler sends these to a job's every process. If the caller survives one, so must we.
    notices = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN if number in notices else signal.SIG_DFL)
    if signal.getsignal(signal.SIGTERM) is not signal.SIG_IGN:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Python cannot see a C handler, like SDL's
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def on_fork(
    in_child: Callable[[], None],
    before: Callable[[], None] = lambda: None,
    in_parent: Callable[[], None] = lambda: None,
) -> None:
    """Callbacks for every fork that Python makes."""
    os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)
