"""Watching processes, and running the programs in programs.py."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from shmvec.oracle import compare
from tests.faults import trap

PATIENCE = 60.0
"""Seconds. Only a failing test waits this long."""


def eventually(condition, what="the condition", seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.002)


def slack():
    """What to multiply a promised time by: a busy machine delays every wake-up."""
    return 1 + 2 * max(os.getloadavg()[0] / len(os.sched_getaffinity(0)), 1)


@contextlib.contextmanager
def within(seconds):
    start = time.monotonic()
    yield
    assert time.monotonic() - start < seconds * slack()


def status(pid):
    try:
        return psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return None


def runs(pid):
    return status(pid) not in (None, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


def await_end(pids):
    """A process closes its streams before it ends, so their end does not show that it has."""
    eventually(lambda: not any(map(runs, pids)), f"{pids} to end")


def kill(pid, number=signal.SIGKILL):
    os.kill(pid, number)
    await_end([pid])


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: status(pid) == psutil.STATUS_STOPPED, f"{pid} to stop")


def await_stuck(pid):
    eventually(lambda: Path(f"/proc/{pid}/comm").read_text() == "stuck\n", f"{pid} to hang")


def assert_works(envs, steps=10):
    """From a reset on, the envs give what Gymnasium's do."""
    oracle = trap.oracle(envs.num_envs, envs.autoreset_mode)
    compare(envs, oracle, lambda *_: trap.orders(trap.GO, 0, envs.num_envs), steps=steps)


def holdings():
    """This process's descriptors, children and shared mappings."""
    mappings = Path("/proc/self/maps").read_text().count("memfd:shmvec")
    own = psutil.Process()
    return {"descriptors": own.num_fds(), "children": len(own.children()), "mappings": mappings}


class Program(contextlib.AbstractContextManager):
    """A function of programs.py, in a process group of its own as under a shell."""

    def __init__(self, name, *arguments, prefix=()):
        command = [*prefix, sys.executable, "-m", "tests.faults.programs", name, *arguments]
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            preexec_fn=_as_a_foreground_job,
        )

    def line(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "The program is silent."
        line = self.process.stdout.readline().decode()
        assert line, self.finish()
        return line.strip()

    def pids(self):
        return [int(word) for word in self.line().split()]

    def proceed(self):
        self.process.stdin.write(b"\n")

    def signal_group(self, number):
        os.killpg(self.process.pid, number)

    def finish(self):
        """Its exit code and error output, once no process holds its streams."""
        errors = self.process.communicate(timeout=PATIENCE)[1]
        return self.process.returncode, errors.decode()

    def __exit__(self, *exception):
        if not self.process.stderr.closed:  # some process of the group may live
            with contextlib.suppress(ProcessLookupError):
                self.signal_group(signal.SIGKILL)
            self.process.communicate()


def _as_a_foreground_job():
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it


def run(name, *arguments, prefix=()):
    """Runs a program that makes its own assertions."""
    with Program(name, *arguments, prefix=prefix) as program:
        assert program.finish() == (0, "")
