"""Ctrl-C, and the signals of a job scheduler."""

import contextlib
import gc
import itertools
import os
import random
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec import oracle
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


class Ledger(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sums, self.entries = np.zeros(2), []
        return self.sums.copy(), {}

    def step(self, action):
        self.entries.append(self.np_random.random())
        self.sums[action] += sum(self.entries)
        return self.sums.copy(), 0.0, len(self.entries) > 20, False, {}


def stacked():
    return gymnasium.wrappers.FrameStackObservation(gymnasium.make("CartPole-v1"), 2)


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

    @pytest.mark.usefixtures("own_envs")
    @pytest.mark.parametrize("make", [Ledger, stacked], ids=["own env", "wrappers"])
    def test_translated_envs_are_exact_after_an_interrupted_move(self, make, stride, monkeypatch):
        """A seeded reset takes the envs to Python, and the next step takes them back to C."""
        monkeypatch.setattr("shmvec.backends.kernel.stack.residence._SOON", 0)  # with no rest
        theirs = oracle.Oracle([make])
        expected = theirs.reset(seed=1), theirs.step([0]), theirs.step([1])
        with shmvec.SyncVectorEnv([make], backend="kernel", num_workers=0) as envs:

            def play():
                return envs.reset(seed=1), envs.step([0]), envs.step([1])

            for point in points(stride):
                is_interrupted = interrupt_at(point, play)
                oracle.assert_same(play(), expected, f"after point {point}")
                assert not envs._backend.residence.out
                if not is_interrupted:
                    break
        assert point > 100

    @pytest.mark.parametrize("twice", [False, True], ids=["once", "twice"])
    def test_an_interrupted_rollout_leaves_no_mapping(self, stride, twice, monkeypatch):
        """A rollout of another length drops the last one's memory, and maps its own."""

        class Interrupts:
            def __rmul__(self, _):
                raise KeyboardInterrupt

        def mappings():
            gc.collect()
            return Path("/proc/self/maps").read_text().count("memfd:shmvec")

        before = mappings()
        with shmvec.make_vec("CartPole-v1", 2, num_workers=1) as envs:
            for point in points(stride):
                envs.reset(seed=0)
                with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
                    if twice:  # when its job is done, and it still has the memory in use
                        patch.setattr("shmvec.backends.kernel.rollouts._JOB_SECONDS", Interrupts())
                    envs.rollout(np.zeros((1, 2), int))
                envs.reset(seed=0)
                if not interrupt_at(point, lambda: envs.rollout(np.zeros((2, 2), int))):
                    break
        assert point > 100 and mappings() <= before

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
