"""Whole programs for the tests to run: `python -m tests.faults.programs NAME ARGUMENT...`."""

import contextlib
import ctypes
import errno
import fcntl
import functools
import gc
import logging
import os
import resource
import shutil
import signal
import struct
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import shmvec
from shmvec.oracle import assert_same
from shmvec.transport import host
from tests.faults import tools, trap
from tests.faults.trap import orders

if __name__ == "__mp_main__" and "DIE_ON_IMPORT" in os.environ:
    os._exit(5)

say = functools.partial(print, flush=True)


def failure_of(action):
    try:
        action()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no failure"


def notebook(how, times):
    if how == "default kernel":
        host.usable_cores = lambda: 3
        name, actions = "BipedalWalker-v3", np.zeros((256, 4))
        envs, reference = shmvec.make_vec(name, 256), shmvec.make_vec(name, 256, num_workers=0)
        expected = reference.reset(seed=0)[0][:, :4]  # the rest depends on earlier episodes
    else:
        envs, actions = trap.make(how), orders()
        expected = trap.oracle().reset(seed=0)[0]
    envs.reset()
    for _ in range(int(times)):
        try:
            say("stepping")
            while True:
                envs.step(actions)
        except KeyboardInterrupt:
            say("interrupted")
        assert np.allclose(envs.reset(seed=0)[0][:, :4], expected, rtol=0, atol=1e-6)
    envs.close()


def hang(how, workers=2, fork=False):
    envs = trap.make(how, num_workers=int(workers))
    envs.reset()
    children = [os.fork()] if fork else []
    if children == [0]:
        signal.pause()
    say(*envs.worker_pids, *children)
    envs.step(orders(trap.HANG))


def build_for_ever(method):
    def announce():
        tools.eventually(lambda: len(psutil.Process().children()) >= 2 + (method == "spawn"))
        say(*(child.pid for child in psutil.Process().children()))

    threading.Thread(target=announce).start()
    shmvec.AsyncVectorEnv([lambda: time.sleep(1000)] * 2, context=method, num_workers=2)


def orphan_in_a_step(path):
    class Parricide(trap.Trap):
        def step(self, action):
            os.kill(caller, signal.SIGKILL)
            while os.getppid() == caller:
                time.sleep(0.001)
            return super().step(trap.DAWDLE)

        def close(self):
            Path(path).touch()

    caller = os.getpid()
    envs = shmvec.AsyncVectorEnv([Parricide], num_workers=1)
    envs.reset()
    envs.step([0])


def end_without_close(how, ending):
    def keep_stepping():
        while True:
            envs.step(orders())
            stepping.set()

    global envs
    options = {} if how == "kernel" else {"daemon": False}
    envs, stepping = trap.make(how, on_worker_failure="restart", **options), threading.Event()
    envs.reset()
    if ending == "daemon thread":
        threading.Thread(target=keep_stepping, daemon=True).start()
        stepping.wait()
    elif ending == "raise":
        envs.step_async(orders(trap.HANG))
        tools.await_stuck(envs.worker_pids[1])
    say(*envs.worker_pids)
    assert ending != "raise"


def busy_threads(backend):
    def churn(work):
        while not over.is_set():
            work()

    over, log, matrix = threading.Event(), logging.Logger("busy"), np.ones((200, 200))
    log.addHandler(logging.NullHandler())
    works = [lambda: log.error("%s", np.sort(matrix)), lambda: matrix @ matrix]
    with ThreadPoolExecutor(2) as pool:
        try:
            running = [pool.submit(churn, work) for work in works]
            for _ in range(2):
                with trap.make(backend) as envs:
                    tools.assert_works(envs, steps=3)
        finally:
            over.set()
    assert not any(each.exception() for each in running)


def fork_and_exit(how):
    with trap.make(how) as envs:
        tools.assert_works(envs)
        if (child := os.fork()) == 0:
            for use in (lambda: envs.step(orders()), envs.reset, lambda: envs.call("gain")):
                assert "cannot be used after a fork" in failure_of(use)
            with trap.make("kernel" if how == "kernel" else "fork") as own:
                tools.assert_works(own)
            sys.exit()  # through `close` and the exit handlers
        assert os.waitpid(child, 0)[1] == 0
        tools.assert_works(envs)


def spawn_that_dies_early():
    os.environ["DIE_ON_IMPORT"] = "1"
    ballast = bytes(2**20)
    factories = [lambda: ballast and trap.Trap()]
    failure = failure_of(lambda: shmvec.AsyncVectorEnv(factories, context="spawn", num_workers=1))
    assert failure.startswith("WorkerDiedError") and "code 5" in failure, failure


def fork_server_dies():
    with trap.make("forkserver", num_workers=1, on_worker_failure="restart") as envs:
        envs.reset()
        (pid,) = envs.worker_pids
        tools.kill(psutil.Process(pid).ppid())
        assert not envs.step(orders(trap.DAWDLE))[3].any()
        assert envs.worker_pids == [pid]
    assert not tools.runs(pid)


def without_dev_shm():
    assert not os.path.exists("/dev/shm") or shutil.disk_usage("/dev/shm").total <= 2**16
    for how in ("kernel", "fork"):
        with trap.make(how, 512) as envs:
            tools.assert_works(envs, steps=2)


@contextlib.contextmanager
def limited(kind, value):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def pipes():
    return {int(each.name) for each in Path("/proc/self/fd").iterdir() if each.is_fifo()}


def under_limits(backend):
    def attempt(kind, value, **options):
        """The error of the construction, if there is one. If not, the envs must work."""
        made = []
        with limited(kind, value):
            failure = failure_of(lambda: made.append(trap.make(backend, **options)))
        if made:
            with made.pop() as envs:
                tools.assert_works(envs, steps=2)
        gc.collect()
        if backend == "python" and len(leaked := pipes() - own_pipes) == 2:
            for number in leaked:  # multiprocessing leaks one pipe if it cannot get a second
                os.close(number)
        assert tools.holdings() == before, (failure, tools.holdings(), before)
        return failure

    trap.make(backend).close()
    gc.freeze()
    before, own_pipes = tools.holdings(), pipes()
    for count in range(before["descriptors"] - 1, 100):
        if (failure := attempt(resource.RLIMIT_NOFILE, count)) == "no failure":
            break
        assert "too few file descriptors" in failure and "ulimit -n" in failure, failure
    assert before["descriptors"] < count < 99

    failure = attempt(resource.RLIMIT_FSIZE, 2**16, ring_size=1000)
    assert failure.startswith("MemoryError") and "ulimit -f" in failure, failure

    room = psutil.Process().memory_info().vms + 2**25
    failure = attempt(resource.RLIMIT_AS, room, num_envs=512, ring_size=4096)
    assert failure.startswith("MemoryError") and "num_envs" in failure, failure

    if os.getuid() == 0:  # who has no limit on processes
        try:
            os.setresuid(65534, 65534, 0)
        except OSError:
            return
    with limited(resource.RLIMIT_NPROC, 1):
        failure = failure_of(lambda: trap.make(backend))
    assert "too few processes" in failure and "ulimit -u" in failure, failure


def without_standard_streams(backend):
    errors = os.dup(2)
    for number in range(3):
        os.close(number)
    try:
        with trap.make(backend) as envs:
            oracle = trap.oracle()
            envs.reset(seed=0), oracle.reset(seed=0)
            for number in range(3):
                with contextlib.suppress(OSError):
                    if "memfd" in os.readlink(f"/proc/self/fd/{number}"):
                        os.write(number, b"A library prints. " * 1000)
            assert_same(envs.step(orders()), oracle.step(orders()))
    finally:
        os.dup2(errors, 2)


def with_a_sparse_python():
    for name in ("memfd_create", "MFD_CLOEXEC", "posix_fallocate", "sched_getaffinity"):
        vars(os).pop(name, None)
    vars(fcntl).pop("F_DUPFD_CLOEXEC", None)
    os.close(0)  # so that a file must be moved to a higher number
    for backend in trap.BACKENDS:
        with trap.make(backend, num_workers=None) as envs:
            tools.assert_works(envs, steps=2)


def without_close_range():
    """A seccomp filter has this process refuse the call, as Linux before 5.9 does."""
    load_number, jump_if_equal, give, close_range = 0x20, 0x15, 0x06, 436
    fail, allow = 0x00050000 | errno.ENOSYS, 0x7FFF0000
    rules = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, close_range)]
    rules += [(give, 0, 0, fail), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    libc, no_new_privileges, set_seccomp, as_filter = ctypes.CDLL(None), 38, 22, 2
    assert libc.prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    assert libc.prctl(set_seccomp, ctypes.c_long(as_filter), program) == 0
    assert libc.syscall(close_range, 5000, 5000, 0) == -1

    trap.register()
    file = os.open(os.devnull, os.O_RDONLY)
    numbers = [os.dup(file) for _ in range(400)]  # more than one listing holds
    for number in numbers[:50]:
        os.close(number)
    # The others are now past the limit, so a worker that counted up to it would miss them.
    with limited(resource.RLIMIT_NOFILE, 50), trap.make("kernel") as envs:
        tools.assert_works(envs, steps=2)
        for pid in envs.worker_pids:
            links = [each for each in Path(f"/proc/{pid}/fd").iterdir() if int(each.name) > 2]
            assert links and all(each.is_fifo() for each in links), links


def keep_results_to_the_end(backend):
    """At exit Python empties the modules that are still referred to, the earliest imported last."""
    with trap.make(backend) as closed:
        results = closed.reset()
    running = trap.make(backend)
    modules = [module for name, module in sys.modules.items() if name.startswith("shmvec")]
    sys.kept = os, modules
    os.kept = results, running, running.reset()


if __name__ == "__main__":
    # From Python 3.12 on, the programs' own forks are warned of whenever OpenBLAS has threads.
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning, "__main__")
    globals()[sys.argv[1]](*sys.argv[2:])
