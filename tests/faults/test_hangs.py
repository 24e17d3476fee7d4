"""An env hangs, or a worker is stopped."""

import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

import shmvec
from shmvec.oracle import assert_same
from tests.faults import tools, trap
from tests.faults.tools import assert_works, await_stuck, stop, within
from tests.faults.trap import orders


def assert_times_out(wait):
    start = time.monotonic()
    with within(0.2), pytest.raises(multiprocessing.TimeoutError, match=r"after 0\.05 second"):
        wait(timeout=0.05)
    assert time.monotonic() - start >= 0.05


def assert_closes(envs, seconds, **how):
    pids = envs.worker_pids
    with within(seconds):
        envs.close(**how)
    assert not any(map(tools.status, pids))


def test_a_timeout_bounds_the_whole_call_and_every_later_one(backend):
    with trap.make(backend, 16, num_workers=16) as envs:
        envs.reset()
        envs.step_async(np.full(16, trap.HANG))
        assert_times_out(envs.step_wait)
        with pytest.raises(ResetNeeded, match="timeout"):
            envs.step(np.zeros(16, int))
        envs.reset_async()
        assert_times_out(envs.reset_wait)
        envs.call_async("gain")
        assert_times_out(envs.call_wait)
        assert_closes(envs, 1, timeout=0.05)


def test_a_timeout_bounds_recv_and_loses_nothing(backend):
    with trap.make(backend, batch_size=4) as envs:
        stop(pid := envs.worker_pids[1])
        envs.async_reset(seed=0)
        assert_times_out(envs.recv)
        os.kill(pid, signal.SIGCONT)
        obs, *_, info = envs.recv()
        assert_same(obs, trap.oracle().reset(seed=0)[0][info["env_id"]])


def test_a_reset_works_once_a_stopped_worker_is_continued(backend):
    with trap.make(backend) as envs:
        envs.reset()
        stop(pid := envs.worker_pids[1])
        envs.step_async(orders())
        assert_times_out(envs.step_wait)
        os.kill(pid, signal.SIGCONT)
        assert_works(envs)


def test_the_caller_does_the_work_of_a_stopped_default_worker(three_cores):
    actions = np.ones(4096, np.int64)
    reference = shmvec.make_vec("CartPole-v1", 4096, num_workers=0)
    with shmvec.make_vec("CartPole-v1", 4096) as envs:
        assert_same(envs.reset(seed=0), reference.reset(seed=0))
        stop(envs.worker_pids[0])
        for _ in range(20):
            assert_same(envs.step(actions), reference.step(actions))
        assert_closes(envs, 1)


@pytest.mark.filterwarnings("ignore:.*pending call")
@pytest.mark.parametrize(
    ("how", "seconds"),
    [({"terminate": True}, 1), pytest.param({}, 4, marks=pytest.mark.slow)],
    ids=["terminate", "plain"],
)
def test_close_ends_hung_and_stopped_workers(backend, how, seconds):
    envs = trap.make(backend)
    envs.reset()
    stop(envs.worker_pids[0])
    envs.step_async(orders(trap.HANG))
    await_stuck(envs.worker_pids[1])
    assert_closes(envs, seconds, **how)


class Lingerer(trap.Trap):
    def close(self):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self.step(trap.HANG)


def test_close_ends_a_worker_whose_env_will_not_close(caplog):
    envs = shmvec.AsyncVectorEnv([Lingerer], num_workers=1)
    assert_closes(envs, 1, timeout=0.1)
    assert "did not close its envs in time" in caplog.text


def test_close_from_another_thread_frees_a_waiting_step(backend):
    def close_once_stuck():
        await_stuck(pid)
        envs.close(terminate=True)

    envs = trap.make(backend, on_worker_failure="restart")
    envs.reset()
    pid, before = envs.worker_pids[1], tools.holdings()["children"]
    closer = threading.Thread(target=close_once_stuck)
    closer.start()
    with pytest.raises(ClosedEnvironmentError):
        envs.step(orders(trap.HANG))
    closer.join()
    assert tools.holdings()["children"] == before - 2
