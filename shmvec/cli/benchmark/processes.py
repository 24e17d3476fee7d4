"""A process group for each contender, so that it can be frozen while another is timed.

That also confines a crash or a hang to one row. The groups are forked from one template process
per library, so each library is imported once, and none runs with another's modules loaded.
"""

import contextlib
import importlib
import importlib.util
import os
import signal
import subprocess
import sys
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from shmvec.cli.benchmark.contenders import Contender, NotApplicableError
from shmvec.cli.benchmark.stopwatch import Stopwatch
from shmvec.cli.benchmark.work import Work, action_space, find_factory

# The caller's path, whole: `-c` would put the working directory first, which may hide a package.
_TEMPLATE = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as p; p.serve(sys.argv[1])"


class ContenderError(Exception):
    """A contender gave no figure. `status` is "missing", "skipped" or "failed"."""

    def __init__(self, status: str, note: str) -> None:
        super().__init__(status, note)
        self.status, self.note = status, note


def _receive(connection: Connection, timeout: float) -> Any:
    try:
        if not connection.poll(timeout):
            raise ContenderError("failed", f"no answer in {timeout:g} s")
        answer = connection.recv()
    except (EOFError, OSError):
        raise ContenderError("failed", "its process died") from None
    if isinstance(answer, ContenderError):
        raise answer
    return answer


class Entrant:
    """A contender's processes. Its requests name methods of `Stopwatch`."""

    def __init__(self, connection: Connection, group: int, timeout: float) -> None:
        self._connection, self._group, self._timeout = connection, group, timeout
        self._awaited = False
        self._ended = False

    def request(self, method: str, *args: Any) -> None:
        self._signal(signal.SIGCONT)
        self._awaited = True
        with contextlib.suppress(OSError):  # `answer` reports a death
            self._connection.send((method, args))

    def answer(self) -> Any:
        """Waits for the answer, then freezes the group."""
        answer = _receive(self._connection, self._timeout)
        self._awaited = False
        self._signal(signal.SIGSTOP)
        return answer

    def ask(self, method: str, *args: Any) -> Any:
        self.request(method, *args)
        return self.answer()

    def close(self) -> None:
        try:
            if not self._awaited and not self._ended:
                with contextlib.suppress(ContenderError):
                    self.ask("close")
        finally:
            self._signal(signal.SIGKILL)
            self._ended = True
            self._connection.close()

    def _signal(self, number: int) -> None:
        if not self._ended:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._group, number)


class Launcher(contextlib.AbstractContextManager["Launcher"]):
    """Owns the template processes. `timeout` bounds the wait for any one answer."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._templates: dict[str, tuple[subprocess.Popen[bytes], Connection]] = {}

    def launch(self, contender: Contender, work: Work) -> Entrant:
        if importlib.util.find_spec(contender.module) is None:
            raise ContenderError("missing", "not installed")
        space = action_space(work.env)
        process, template = self._template(contender.module)
        near, far = Pipe()
        try:
            with far, contextlib.suppress(OSError):  # `_receive` reports a death
                template.send((contender, work, space))
                reduction.send_handle(template, far.fileno(), process.pid)
            return Entrant(near, _receive(template, self._timeout), self._timeout)
        except BaseException:
            near.close()
            self._drop(contender.module)
            raise

    def _template(self, module: str) -> tuple[subprocess.Popen[bytes], Connection]:
        if module not in self._templates:
            near, far = Pipe()
            with far:
                process = subprocess.Popen(
                    [sys.executable, "-c", _TEMPLATE, str(far.fileno()), *sys.path],
                    pass_fds=[far.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # an error comes back as an answer
                )
            self._templates[module] = process, near
        return self._templates[module]

    def _drop(self, module: str) -> None:
        process, connection = self._templates.pop(module)
        connection.close()
        process.kill()
        process.wait()

    def start_afresh(self) -> None:
        """Ends the templates, and with them the modules that earlier work has loaded."""
        for module in list(self._templates):
            self._drop(module)

    def __exit__(self, *exception: object) -> None:
        self.start_afresh()


def _as_answer(error: Exception) -> ContenderError:
    if isinstance(error, NotApplicableError):
        return ContenderError("skipped", str(error))
    return ContenderError("failed", f"{type(error).__name__}: {error}".splitlines()[0])


def serve(descriptor: str) -> None:
    """A template's life. It outlasts a launcher that is killed, to end the groups that are left."""
    os.setpgid(0, 0)  # out of reach of a signal to the whole job
    launcher = Connection(int(descriptor))
    del sys.argv[1:]  # a user's module may parse them
    groups: set[int] = set()  # their leaders have yet to be collected, so no id has been reused
    with contextlib.suppress(EOFError, OSError):
        while True:
            contender, work, space = launcher.recv()
            with Connection(reduction.recv_handle(launcher)) as connection:
                try:
                    _preload(contender, work)
                except Exception as error:
                    launcher.send(_as_answer(error))
                    continue
                with contextlib.suppress(ChildProcessError):
                    while ended := os.waitpid(-1, os.WNOHANG)[0]:
                        groups.discard(ended)
                if (pid := os.fork()) == 0:
                    launcher.close()
                    _answer_requests(connection, contender, work, space)
                os.setpgid(pid, pid)
                groups.add(pid)
            launcher.send(pid)
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def _preload(contender: Contender, work: Work) -> None:
    """Imports come before the fork, so that they are in nobody's start-up time."""
    importlib.import_module(contender.module)
    if not contender.own_envs and not find_factory(work.env):
        spec = gymnasium.registry.get(work.env.rpartition(":")[2])
        if spec and isinstance(spec.entry_point, str):
            with contextlib.suppress(gymnasium.error.DependencyNotInstalled):  # a kernel needs none
                load_env_creator(spec.entry_point)


def _answer_requests(
    connection: Connection, contender: Contender, work: Work, space: gymnasium.Space[Any]
) -> None:
    try:
        os.setpgid(0, 0)
        os.register_at_fork(after_in_child=connection.close)  # or workers would hide a death
        stopwatch = None
        while True:
            method, args = connection.recv()
            try:
                stopwatch = stopwatch or Stopwatch(contender, work, space)
                answer = getattr(stopwatch, method)(*args)
            except Exception as error:
                answer = _as_answer(error)
            connection.send(answer)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
