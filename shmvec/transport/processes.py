"""One worker process, of either backend: whether it lives, and how to be rid of it."""

import contextlib
import multiprocessing.process
import os
import signal
from typing import Any, Protocol

from shmvec.transport import host


class Process(Protocol):
    @property
    def pid(self) -> int | None: ...
    @property
    def exitcode(self) -> int | None: ...
    def is_alive(self) -> bool: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...
    def join(self, timeout: float | None = None) -> None: ...


def adopt(process: Any, served: bool) -> Process:
    """Takes charge of a started `multiprocessing.Process`; `served` if a fork server forked it."""
    process.shmvec_identity = None
    if served:
        import psutil  # which is slow to import, and other workers do without it

        with contextlib.suppress(psutil.NoSuchProcess):
            process.shmvec_identity = psutil.Process(process.pid)
    adopted: Process = process
    return adopted


def lives(process: Process) -> bool:
    """`multiprocessing` errs both ways: it takes a child that the program has reaped for living,
    and the children of a dead fork server for dead."""
    if isinstance(process, host.BareProcess):
        return process.is_alive()
    if process.is_alive():
        try:
            os.kill(process.pid or 0, 0)
        except (ProcessLookupError, PermissionError):
            return process.is_alive() and _is_served(process)  # its exit code is on the way
        return True
    return _outlives_its_server(process)


def _is_served(process: Any) -> bool:
    return process.shmvec_identity is not None


def _outlives_its_server(process: Any) -> bool:
    if identity := process.shmvec_identity:
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            return bool(identity.is_running() and identity.status() != "zombie")
    return False


def send(process: Process, number: signal.Signals) -> None:
    if lives(process):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid or 0, number)


def release(process: Any) -> None:
    """Frees what `multiprocessing` keeps for an ended process, which still tells its exit code."""
    if not isinstance(process, host.BareProcess) and not lives(process):
        if process.exitcode is not None:
            process._popen.close()
        _children().discard(process)


def _children() -> set[Any]:
    children: set[Any] = vars(multiprocessing.process)["_children"]
    return children


def _forget_workers() -> None:
    """When the child of a plain `os.fork` exits, `multiprocessing` ends all that it finds here."""
    for process in [each for each in _children() if hasattr(each, "shmvec_identity")]:
        _children().discard(process)
        # Its two pipes, or else the last of n workers would hold 2n. The finalizer itself does
        # nothing outside the parent.
        finalizer = process._popen.finalizer
        if finalizer.still_active():
            with contextlib.suppress(OSError):
                finalizer._callback(*finalizer._args)
            finalizer.cancel()


host.on_fork(_forget_workers)
