"""A worker dies, and `on_worker_failure` is "raise"."""

import faulthandler
import os
import signal
import sys
import threading

import numpy as np
import psutil
import pytest

import shmvec
from shmvec import WorkerDiedError
from tests.faults import tools, trap
from tests.faults.tools import await_stuck, kill, runs, within
from tests.faults.trap import orders


def assert_reported(envs, pid, how, action, which="envs 2 to 3"):
    pids = envs.worker_pids
    with within(1), pytest.raises(WorkerDiedError, match=rf"pid {pid}\b.*{which}.*{how}"):
        action()
    with pytest.raises(WorkerDiedError, match=rf"pid {pid}\b"):
        envs.reset()
    envs.close()
    assert not any(map(tools.status, pids))


@pytest.mark.parametrize(("order", "how"), [(trap.SEGFAULT, "SIGSEGV"), (trap.EXIT, "code 7")])
def test_a_crash_in_a_step_names_the_pid_the_envs_and_the_cause(backend, order, how):
    with trap.make(backend) as envs:
        envs.reset()
        assert_reported(envs, envs.worker_pids[1], how, lambda: envs.step(orders(order)))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_crash_is_reported_under_every_start_method(method):
    with trap.make(method, num_workers=1) as envs:
        envs.reset()
        step = lambda: envs.step(orders(trap.EXIT))  # noqa: E731
        assert_reported(envs, envs.worker_pids[0], "code 7", step, "envs 0 to 3")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_killed_between_steps_is_reported(backend, number):
    with trap.make(backend) as envs:
        envs.reset()
        envs.step(orders())
        kill(pid := envs.worker_pids[1], number)
        assert_reported(envs, pid, number.name, lambda: envs.step(orders()))


def test_sigterm_ends_a_worker_though_a_c_library_handles_it_in_the_caller(backend):
    faulthandler.register(signal.SIGTERM, sys.__stderr__)  # as SDL does once pygame has started
    try:
        with trap.make(backend) as envs:
            envs.reset()
            kill(pid := envs.worker_pids[1], signal.SIGTERM)
            assert_reported(envs, pid, "SIGTERM", lambda: envs.step(orders()))
    finally:
        faulthandler.unregister(signal.SIGTERM)


def test_a_death_in_a_reset_is_reported(backend):
    with trap.make(backend) as envs:
        pid = envs.worker_pids[1]
        assert_reported(envs, pid, "SIGKILL", lambda: envs.reset(options={"victim": pid}))


def test_a_death_in_a_call_is_reported():
    with trap.make("python") as envs:
        pid = envs.worker_pids[1]
        assert_reported(envs, pid, "SIGKILL", lambda: envs.call("die_if", pid))


def test_a_death_is_reported_while_another_worker_hangs(backend):
    with trap.make(backend) as envs:
        envs.reset()
        envs.step_async(np.array([trap.HANG, 0, trap.HANG, 0]))
        for pid in envs.worker_pids:
            await_stuck(pid)
        kill(pid := envs.worker_pids[0])
        with within(1), pytest.raises(WorkerDiedError, match=f"pid {pid}"):
            envs.step_wait()
        envs.close(terminate=True)


def test_first_ready_stepping_reports_a_death_though_other_envs_are_always_ready(backend):
    def keep_stepping():
        for _ in range(10**6):
            ids = envs.recv()[4]["env_id"]
            envs.send(np.where(ids == 3, trap.EXIT, trap.GO), ids)

    with trap.make(backend, batch_size=1) as envs:
        envs.async_reset()
        assert_reported(envs, envs.worker_pids[1], "code 7", keep_stepping)


@pytest.mark.parametrize("options", [{}, {"backend": "python"}], ids=str)
def test_a_death_among_default_workers_is_reported(three_cores, options):
    count = 6 if options else 4096

    def keep_stepping():
        for _ in range(10**5):
            envs.step(np.zeros(count, np.int64))

    with shmvec.make_vec("CartPole-v1", count, **options) as envs:
        envs.reset()
        kill(pid := envs.worker_pids[-1])
        assert_reported(envs, pid, "SIGKILL", keep_stepping, rf"envs \d+ to {count - 1}")


def test_a_death_is_reported_though_the_program_reaps_its_children(backend):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with trap.make(backend) as envs:
            envs.reset()
            step = lambda: envs.step(orders(trap.EXIT))  # noqa: E731
            assert_reported(envs, envs.worker_pids[1], "itself collected", step)
    finally:
        signal.signal(signal.SIGCHLD, before)


class Quitter(trap.Trap):
    def step(self, action):
        threading.Thread(target=threading.Event().wait).start()
        sys.exit(3)


def test_an_env_that_exits_is_reported_though_its_thread_lives_on():
    with shmvec.AsyncVectorEnv([Quitter], backend="python") as envs:
        envs.reset()
        assert_reported(envs, envs.worker_pids[0], "code 3", lambda: envs.step([0]), "env 0")


class Forker(trap.Trap):
    def fork(self):
        if (pid := os.fork()) == 0:
            signal.pause()
        return pid


def test_a_death_is_reported_though_the_envs_own_child_holds_its_files():
    with shmvec.AsyncVectorEnv([Forker], backend="python") as envs:
        envs.reset()
        (child,) = envs.call("fork")
        try:
            step = lambda: envs.step([trap.EXIT])  # noqa: E731
            assert_reported(envs, envs.worker_pids[0], "code 7", step, "env 0")
        finally:
            kill(child)


@pytest.mark.parametrize("policy", ["raise", "restart"])
def test_a_death_during_construction_is_reported_and_leaves_no_process(policy):
    before = set(psutil.Process().children())
    with pytest.raises(WorkerDiedError, match="env 1, exited with code 5"):
        shmvec.AsyncVectorEnv(
            [trap.Trap, lambda: os._exit(5)], num_workers=2, on_worker_failure=policy
        )
    assert set(psutil.Process().children()) <= before


@pytest.mark.slow
def test_a_spawned_worker_that_dies_before_it_reads_a_large_factory_is_reported():
    tools.run("spawn_that_dies_early")


@pytest.mark.slow
def test_workers_that_outlive_their_fork_server_are_not_taken_for_dead():
    tools.run("fork_server_dies")


def test_the_lifelines_signal_alone_ends_no_worker(backend):
    """Before version 5.6, Linux sends it to all workers when any of them ends."""
    with trap.make(backend) as envs:
        for pid in envs.worker_pids:
            os.kill(pid, signal.SIGRTMIN + 7)
        tools.assert_works(envs)
        assert all(map(runs, envs.worker_pids))
