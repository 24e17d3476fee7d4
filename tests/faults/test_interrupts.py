"""Ctrl-C, and the signals of a job scheduler."""

import contextlib
import gc
import itertools
import os
import random
import signal
import sys
import time

import pytest

from tests.faults import tools, trap
from tests.faults.marks import START_METHODS, slow
from tests.faults.tools import Program, assert_works, within
from tests.faults.trap import orders


@pytest.mark.parametrize("how", ["kernel", slow("default kernel"), *START_METHODS])
def test_ctrl_c_raises_once_and_a_reset_then_works(how):
    pauses = random.Random(0)
    with Program("notebook", how, 5) as program:
        for _ in range(5):
            assert program.line() == "stepping"
            time.sleep(pauses.uniform(0, 0.02))
            with within(0.2):
                program.signal_group(signal.SIGINT)
                assert program.line() == "interrupted"
        assert program.finish() == (0, "")


def test_ctrl_c_ends_a_program_that_waits_for_a_hung_env_with_one_traceback(backend):
    with Program("hang", backend) as program:
        workers = program.pids()
        tools.await_stuck(workers[1])
        with within(2):
            program.signal_group(signal.SIGINT)
            code, errors = program.finish()
            tools.await_end(workers)
    assert code == -signal.SIGINT
    assert errors.count("Traceback") == errors.count("KeyboardInterrupt") == 1


@pytest.mark.parametrize("method", ["fork", slow("spawn")])
def test_ctrl_c_while_workers_start_gives_one_traceback(method):
    with Program("build_for_ever", method) as program:
        workers = program.pids()
        program.signal_group(signal.SIGINT)
        code, errors = program.finish()
    assert code == -signal.SIGINT
    assert errors.count("Traceback") == errors.count("KeyboardInterrupt") == 1
    with within(2):  # spawn's resource tracker is among them, and ends only after the program
        tools.await_end(workers)


def test_workers_survive_a_notice_that_the_caller_handles(backend):
    notices = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    with contextlib.ExitStack() as stack:
        for number in notices:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        envs = stack.enter_context(trap.make(backend))
        envs.reset()
        for pid, number in itertools.product(envs.worker_pids, notices):
            os.kill(pid, number)
        assert_works(envs)


@pytest.fixture
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt_at(point, action):
    """Runs the handler of SIGINT at the action's n-th chance, as Python would whatever the mask:
    on entry to a function or after a call to C. Says whether the action had that many."""
    chances, pid, swallowed = itertools.count(), os.getpid(), []

    def profile(frame, event, argument):
        if event in ("call", "c_return") and os.getpid() == pid and next(chances) == point:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)

    hook, sys.unraisablehook = sys.unraisablehook, lambda _: swallowed.append(True)
    try:
        sys.setprofile(profile)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        sys.unraisablehook = hook
    assert swallowed or next(chances) <= point, "The interrupt was lost."  # only a finalizer may
    return bool(swallowed)


def points(stride):
    """Densely at first, since most calls are short."""
    point = 0
    while True:
        yield point
        point += 1 + point // stride


def send_and_receive(envs):
    envs.async_reset()
    ids = envs.recv()[4]["env_id"]
    envs.send(orders()[:2], ids)
    envs.recv()


CALLS = {
    "step": lambda envs: envs.step(orders()),
    "reset": lambda envs: envs.reset(seed=1),
    "get_attr": lambda envs: envs.get_attr("gain"),
    "set_attr": lambda envs: envs.set_attr("gain", 1.0),
    "first-ready": send_and_receive,
}
THOROUGHNESS = [pytest.param(4, id="some"), pytest.param(1000, id="all", marks=pytest.mark.slow)]


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("default_handler")
@pytest.mark.parametrize("stride", THOROUGHNESS)
class TestAtEveryPoint:
    @pytest.mark.parametrize("call", CALLS)
    def test_a_reset_works_after_an_interrupted_call(self, backend, call, stride):
        with trap.make(backend, batch_size=2 if call == "first-ready" else None) as envs:
            for point in points(stride):
                assert_works(envs, steps=2)
                if not interrupt_at(point, lambda: CALLS[call](envs)):
                    break
        assert point > 5

    def test_an_interrupted_restart_leaves_one_successor(self, backend, stride, monkeypatch):
        monkeypatch.setattr("shmvec.transport.workers._CRASH_LOOPS", ())
        with trap.make(backend, on_worker_failure="restart") as envs:
            children = tools.holdings()["children"]
            for point in points(min(stride // 2, 30)):
                envs.reset()  # which may be the one to tell of the restart
                assert_works(envs, steps=2)
                assert tools.holdings()["children"] == children
                tools.kill(envs.worker_pids[1])
                if not interrupt_at(point, lambda: envs.step(orders())):
                    break

    def test_interrupted_construction_leaves_no_process(self, backend, stride):
        children = tools.holdings()["children"]
        for point in points(min(stride // 2, 30)):
            if not interrupt_at(point, lambda: trap.make(backend).close()):
                break
            if tools.holdings()["children"] > children:
                gc.collect()
            assert tools.holdings()["children"] == children, point
