"""Starts a Python worker, and is its main loop."""

import contextlib
import ctypes
import gc
import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from multiprocessing import forkserver, resource_tracker
from multiprocessing.reduction import ForkingPickler
from typing import Any, cast

import threadpoolctl
from gymnasium.vector.utils import clear_mpi_env_vars

from shmvec._binding import lib
from shmvec._quick import Routine
from shmvec.backends.python.group import EnvGroup
from shmvec.backends.python.messages import HAS_REPORT, SIZE_SHIFT, Mailbox, Report
from shmvec.backends.python.setup import Setup
from shmvec.transport import host
from shmvec.transport.arena import Arena, Layout
from shmvec.transport.processes import Process, adopt
from shmvec.transport.workers import Workers

logger = logging.getLogger("shmvec")

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_OMP_PAUSE_SOFT = 1

_starting = host.ProcessLock()
"""One thread at a time, or else one would restore what another has set for its workers."""


class Launcher:
    def __init__(self, context: str | None, daemon: bool, workers: int) -> None:
        self._context: Any = multiprocessing.get_context(context)
        self._method = self._context.get_start_method()
        self._daemon = daemon
        self._threads = max(1, host.usable_cores() // max(1, workers))

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        """Sets up what workers inherit, and restores it for the caller."""
        with _starting.lock, contextlib.ExitStack() as restore:
            # Started here, these two long-lived helpers inherit none of it.
            if self._method != "fork":
                resource_tracker.ensure_running()
            if self._method == "forkserver":
                forkserver.ensure_running()
            if self._method == "spawn":  # it loads libraries before any of our code runs
                _set_environment(self._threads, restore)
            pools = restore.enter_context(contextlib.ExitStack())
            if self._method == "fork":
                # Before the fork: resizing OpenBLAS's pool in the child would start it.
                _cap_pools(self._threads, pools, forking=True)
                if threading.active_count() > 1:
                    # A fork deadlocks in OpenBLAS while another thread is using its pool.
                    _cap_pools(1, pools, only="openblas")
                    host.await_running_calls(seconds=5)
            try:
                yield
            except BlockingIOError:
                pools.pop_all()  # OpenBLAS would find no threads either, and raise SIGINT
                raise

    def start(self, setup: Setup, workers: Workers, mailbox: Mailbox) -> Process:
        control = (workers.arena.layout, workers.arena.file, workers.lifeline.watched)
        process: Any = self._context.Process(
            target=_main,
            args=(_Parcel(setup), mailbox, *control, self._threads, self._method),
            name=f"Worker<AsyncVectorEnv>-{setup.channel}",
            daemon=self._daemon,
        )
        with host.passing_on(setup.file, mailbox.file, *control[1:]):
            process.start()
        return adopt(process, served=self._method == "forkserver")


class _Parcel:
    """Carries a setup to a new interpreter through a file.

    `multiprocessing` would write it to a pipe. One that does not fit blocks the caller until the
    worker reads it, and for ever if the worker dies first.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup: Setup | None = setup
        self._file: Mailbox | None = None
        self._size = 0

    def __getstate__(self) -> dict[str, Any]:
        # Only while a process is being started can a factory's queues and locks be pickled.
        self._file = Mailbox()
        size = self._file.write(bytes(ForkingPickler.dumps(self._setup)))
        return {"_setup": None, "_file": self._file, "_size": size}

    def open(self) -> Setup:
        file, self._file = self._file, None
        setup: Any = file.read(self._size) if file else self._setup
        return cast(Setup, setup)


def _set_environment(threads: int, restore: contextlib.ExitStack) -> None:
    """Hides MPI as Gymnasium does, and caps the BLAS and OpenMP pools of libraries yet to load."""
    restore.enter_context(clear_mpi_env_vars())
    for name in _THREAD_VARIABLES:
        before = os.environ.get(name)
        if before is None:
            restore.callback(os.environ.pop, name, None)
        elif before.isdigit() and 0 < int(before) <= threads:
            continue
        else:
            restore.callback(os.environ.__setitem__, name, before)
        os.environ[name] = str(threads)


def _cap_pools(
    threads: int, restore: contextlib.ExitStack, only: str | None = None, forking: bool = False
) -> None:
    try:
        libraries = threadpoolctl.ThreadpoolController().lib_controllers
    except UnicodeDecodeError as error:
        logger.warning("Thread pools are not capped: the path %r is not UTF-8.", error.object)
        return
    for library in libraries:
        most = 1 if forking and not _ready_for_fork(library) else threads
        if (library.num_threads or 0) > most and only in (None, library.internal_api):
            restore.callback(_resize, library, library.num_threads)
            _resize(library, most)


def _resize(library: Any, threads: int) -> None:
    """To no more than the pool has had. A fork ends OpenBLAS's threads until they are needed, but
    its setter would start them, to spin for 0.1 s on the cores that the workers need."""
    if library.internal_api == "openblas" and library.threading_layer == "pthreads":
        with contextlib.suppress(AttributeError, ValueError):  # a build may hide the variable
            ctypes.c_int.in_dll(library.dynlib, "blas_cpu_number").value = threads
    if library.num_threads != threads:
        library.set_num_threads(threads)


def _ready_for_fork(library: Any) -> bool:
    """Ends the idle threads of GNU OpenMP, for which a forked child would wait for ever. Each
    process starts new ones when it needs them. A version before GCC 9 cannot do this."""
    if library.prefix != "libgomp":
        return True
    pause = getattr(library.dynlib, "omp_pause_resource_all", None)
    return pause is not None and pause(_OMP_PAUSE_SOFT) == 0


def _cap_torch(threads: int) -> None:
    """It has counts of its own, one of them for a BLAS that is linked into it."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(min(threads, torch.get_num_threads()))


def _main(
    parcel: _Parcel,
    mailbox: Mailbox,
    layout: Layout,
    control_file: host.Descriptor,
    lifeline: host.Descriptor,
    threads: int,
    method: str,
) -> None:
    host.take_worker_signals()
    if lib.shmvec_watch_parent(lifeline.number) < 0:
        raise host.c_error("tying a worker's life to the caller's")
    gc.freeze()  # a collection would touch, and so copy, every page that the fork shares
    for_life = contextlib.ExitStack()  # never unwound
    _set_environment(threads, for_life)
    setup = parcel.open()
    if method == "forkserver":
        _cap_pools(threads, for_life)
    if method == "fork":
        _cap_torch(threads)
    control = Arena(layout, control_file, create=False)
    with _failing_promptly():
        group = EnvGroup(setup, caught=(Exception, KeyboardInterrupt))
    with contextlib.closing(group), _failing_promptly():
        _serve(group, mailbox, control, setup.channel)


@contextlib.contextmanager
def _failing_promptly() -> Iterator[None]:
    """A worker that serves no more must end, for the caller to notice, whatever its envs' threads
    and `close` methods are doing."""
    try:
        yield
    except BaseException as error:
        code = error.code if isinstance(error, SystemExit) else 1
        timer = threading.Timer(0.5, os._exit, (code if isinstance(code, int) else 1,))
        timer.daemon = True
        timer.start()
        raise


def _serve(group: EnvGroup, mailbox: Mailbox, control: Arena, channel: int) -> None:
    handoff, memory = control.pointer("handoff", "shmvec_handoff"), control.array("handoff")
    job = lib.shmvec_job_of(handoff, channel)

    def reply(flags: int, report: Report | None) -> int:
        if report is None:
            return flags
        return flags | HAS_REPORT | mailbox.write(report.packed(), job.message_size) << SIZE_SHIFT

    def conclude() -> int:
        return reply(*group.conclude())

    routine: Routine | None = None
    while True:
        if routine:
            has_job = routine.serve(memory, channel, conclude)
        else:
            has_job = bool(lib.shmvec_take(handoff, channel))
        if not has_job:
            if lib.shmvec_orphaned():
                return
            continue
        if job.op == lib.SHMVEC_OP_EXIT:
            lib.shmvec_complete(handoff, channel, 0)
            return
        size, replacements = job.message_size, group.replacements
        answer = reply(*group.run(job, mailbox.read(size) if size else None))
        if not size and not job.selective:  # a whole step, of a kind that `serve` does not know
            routine = group.routine()
        elif group.replacements != replacements:
            routine = None
        lib.shmvec_complete(handoff, channel, answer)
