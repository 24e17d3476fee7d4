"""An env hangs, and `worker_timeout` ends its worker."""

import multiprocessing
import os
import signal
import time

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.oracle import assert_same
from tests.faults import tools, trap
from tests.faults.tools import assert_works, stop, within
from tests.faults.trap import orders

pytestmark = pytest.mark.slow

LIMIT = 0.5
RESTARTING = {"on_worker_failure": "restart", "worker_timeout": LIMIT}


def assert_second_worker_is_replaced(envs, actions, caplog):
    first, second = envs.worker_pids
    start = time.monotonic()
    with within(LIMIT + 2):
        *_, truncated, info = envs.step(actions)
    assert time.monotonic() - start >= LIMIT
    assert truncated.tolist() == info["restarted"].tolist() == [False, False, True, True]
    assert envs.worker_pids[0] == first and not tools.status(second)
    assert "envs 2 to 3, gave no answer within worker_timeout=0.5" in caplog.text


def test_a_hung_worker_is_replaced_and_the_others_are_untouched(backend, caplog):
    oracle = trap.oracle()
    with trap.make(backend, **RESTARTING) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        for _ in range(2):  # the successor has a deadline too
            assert_second_worker_is_replaced(envs, orders(trap.HANG), caplog)
            oracle.step(orders())
            assert_same(envs.step(orders())[0][:2], oracle.step(orders())[0][:2])
        assert_works(envs)


class Spinner(gymnasium.Wrapper):
    def step(self, action):
        while action == 1:
            action = action * action
        return self.env.step(action)


@pytest.mark.kernels("CartPole-v1")
def test_a_translated_wrapper_that_never_returns_is_ended(caplog):
    options = {"wrappers": [Spinner], "backend": "kernel", "num_workers": 2, **RESTARTING}
    with shmvec.make_vec("CartPole-v1", 4, **options) as envs:
        envs.reset(seed=0)
        envs.step(orders())
        assert_second_worker_is_replaced(envs, orders(1), caplog)
        assert "restarted" not in envs.step(orders())[-1]


def test_without_restarts_the_step_raises(backend):
    with trap.make(backend, worker_timeout=0.1) as envs:
        envs.reset()
        with pytest.raises(shmvec.WorkerDiedError, match=r"2 to 3, gave no answer within .*=0\.1"):
            envs.step(orders(trap.HANG))


def test_first_ready_stepping_ends_a_hung_worker_while_the_other_answers(backend):
    with trap.make(backend, batch_size=2, **RESTARTING) as envs:
        envs.async_reset(seed=0)
        hung, give_up = False, time.monotonic() + 20
        while "restarted" not in (info := envs.recv()[-1]):
            assert time.monotonic() < give_up
            hangs = not hung and 3 in info["env_id"]
            envs.send(np.full(2, trap.HANG if hangs else trap.GO), info["env_id"])
            hung |= hangs
        assert info["env_id"][info["restarted"]].tolist() == [2, 3]


def test_the_limit_is_for_one_step_and_not_for_a_run_or_a_pause(backend):
    with trap.make(backend, worker_timeout=LIMIT) as envs:
        envs.reset()
        envs.rollout(actions=np.tile(orders(trap.DAWDLE), (25, 1)))
        time.sleep(LIMIT)
        assert_works(envs)


def test_a_long_suspension_does_not_use_up_the_limit():
    with trap.make("kernel", worker_timeout=LIMIT) as envs:
        envs.reset()
        stop(pid := envs.worker_pids[1])
        envs.step_async(orders())
        with pytest.raises(multiprocessing.TimeoutError):
            envs.step_wait(timeout=0.01)
        time.sleep(2 * LIMIT)  # to the watchdog, this is as if the caller had been stopped too
        envs.reset_async()
        with pytest.raises(multiprocessing.TimeoutError):
            envs.reset_wait(timeout=0.05)
        os.kill(pid, signal.SIGCONT)
        assert_works(envs)


class SlowToBuild(trap.Trap):
    def __init__(self):
        super().__init__()
        time.sleep(3 * LIMIT)


@pytest.mark.slow
def test_building_envs_may_take_longer_than_the_limit():
    with shmvec.AsyncVectorEnv(
        [SlowToBuild], backend="python", num_workers=1, **RESTARTING
    ) as envs:
        envs.reset()
        assert envs.step([trap.EXIT])[-1]["restarted"].all()


@pytest.mark.kernels("CartPole-v1")
@pytest.mark.parametrize("make", [shmvec.AsyncVectorEnv, shmvec.SyncVectorEnv])
def test_a_built_in_kernel_then_steps_in_workers_only(make):
    with make([lambda: gymnasium.make("CartPole-v1")] * 2, worker_timeout=0.1) as envs:
        envs.reset()
        stop(envs.worker_pids[0])
        with pytest.raises(shmvec.WorkerDiedError, match="gave no answer"):
            envs.step(np.zeros(2, int))


def test_envs_in_the_caller_are_said_to_have_no_deadline(caplog):
    shmvec.SyncVectorEnv([trap.Trap], backend="python", worker_timeout=1).close()
    assert "`worker_timeout` has no effect" in caplog.text
    with pytest.raises(ValueError, match="`num_workers` is 0"):
        shmvec.make_vec("CartPole-v1", num_workers=0, worker_timeout=1)


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf"), "1", True])
def test_a_bad_limit_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="`worker_timeout` must be"):
        shmvec.make_vec("CartPole-v1", worker_timeout=value)
