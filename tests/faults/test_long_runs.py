"""Nothing grows, and nothing changes when a counter wraps around."""

import gc
import multiprocessing
import os
import signal

import numpy as np
import psutil
import pytest

import shmvec
from shmvec._binding import lib
from tests.faults import tools, trap
from tests.faults.tools import assert_works, holdings
from tests.faults.trap import orders


def memory(pids=()):
    """Resident MiB, of this process and of these."""
    return np.array([psutil.Process(pid).memory_info().rss for pid in (None, *pids)]) / 2**20


def assert_flat(work, times, pids=()):
    for _ in range(max(1, times // 10)):
        work()
    gc.collect()
    before, resident = holdings(), memory(pids)
    for _ in range(times):
        work()
    assert holdings() == before
    gc.collect()
    assert (memory(pids) - resident < 4).all()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("times", [10, pytest.param(1000, marks=pytest.mark.slow)])
def test_creating_and_closing_leaks_nothing(backend, times):
    def cycle():
        with trap.make(backend) as envs:
            envs.reset()
            envs.step(orders())

    assert_flat(cycle, times)


def test_a_closed_env_holds_nothing_though_it_is_kept(backend):
    gc.collect()
    before = holdings()
    envs = trap.make(backend)
    assert_works(envs)
    envs.close()
    assert holdings() == before


@pytest.mark.timeout(600)
@pytest.mark.parametrize("times", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_restarts_leak_nothing(backend, times):
    def crash():
        assert envs.step(orders(trap.EXIT))[3].any()
        for _ in range(100):
            envs.step(orders())
        envs.reset()

    with trap.make(backend, on_worker_failure="restart") as envs:
        envs.reset()
        assert_flat(crash, times)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("options", "count", "env_steps"),
    [
        ({"num_workers": 2}, 100, 10**8),
        ({"autoreset_mode": "SameStep", "final_obs": "dense"}, 4096, 10**8),
        ({"backend": "python", "num_workers": 2}, 16, 10**6),
    ],
    ids=["kernel", "default kernel", "python"],
)
def test_stepping_leaks_nothing(options, count, env_steps):
    actions = np.arange(count) % 2
    with shmvec.make_vec("CartPole-v1", count, **options) as envs:
        envs.reset(seed=0)
        assert_flat(lambda: envs.step(actions), -(-env_steps // count), envs.worker_pids)


@pytest.mark.parametrize("origin", [2**31 - 3, 2**32 - 3])
def test_the_hand_offs_counters_wrap_around_without_effect(backend, origin, monkeypatch):
    monkeypatch.setattr("shmvec.transport.workers.COUNTER_ORIGIN", origin - 5)
    with trap.make(backend, on_worker_failure="restart") as envs:
        assert_works(envs, steps=20)
        done = lib.shmvec_jobs_done(envs._backend.workers.handoff, 0)
        assert 0 < (done - origin) % 2**32 < 100
        envs.step(orders(trap.EXIT))
        assert_works(envs)


def test_the_count_of_abandoned_steps_wraps_around_without_effect():
    with trap.make("python") as envs:
        envs._backend._generation = 2**16 - 2
        for _ in range(3):
            assert_works(envs, steps=2)
            tools.stop(pid := envs.worker_pids[0])
            envs.step_async(orders())
            with pytest.raises(multiprocessing.TimeoutError):
                envs.step_wait(timeout=0)
            os.kill(pid, signal.SIGCONT)
        assert_works(envs)
        assert envs._backend._generation == 1


def test_an_episode_without_a_limit_is_not_truncated_after_four_billion_steps():
    with shmvec.make_vec("Pendulum-v1", 2, max_episode_steps=-1) as envs:
        envs.reset()
        envs._backend.memory.arrays["elapsed"][:] = 2**32 - 4
        assert not any(envs.step(np.zeros((2, 1)))[3].any() for _ in range(8))
