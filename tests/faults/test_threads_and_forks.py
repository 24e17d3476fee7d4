"""The program around a vector env has threads, forks, and other vector envs."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.process import BaseProcess

import pytest

import shmvec
from shmvec.oracle import assert_same
from shmvec.transport import host
from tests.faults import tools, trap
from tests.faults.marks import START_METHODS, slow
from tests.faults.tools import assert_works
from tests.faults.trap import orders

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("how", ["kernel", *START_METHODS])
def test_envs_outlive_the_thread_that_made_them(how):
    with ThreadPoolExecutor(1) as pool:
        envs, thread = pool.submit(
            lambda: (trap.make(how, num_workers=1), threading.get_native_id())
        ).result()
    tools.eventually(lambda: not os.path.exists(f"/proc/self/task/{thread}"), "the thread to end")
    with envs:
        assert_works(envs)


@pytest.mark.parametrize("backend", [slow("kernel"), "python"])
def test_envs_are_made_and_stepped_beside_busy_threads(backend):
    tools.run("busy_threads", backend)


@pytest.mark.parametrize("method", START_METHODS)
def test_threads_that_start_workers_at_once_leave_the_process_as_it_was(method, monkeypatch):
    def start_slowly(process):
        seen.append(dict(os.environ))
        time.sleep(0.05)
        start(process)

    def build(workers):
        with shmvec.AsyncVectorEnv([Curious] * workers, context=method, backend="python") as envs:
            return set(envs.call("variables"))

    monkeypatch.setattr(host, "usable_cores", lambda: 1)
    monkeypatch.setenv("PMI_RANK", "3")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    seen, start = [], BaseProcess.start
    monkeypatch.setattr(BaseProcess, "start", start_slowly)
    environment, pools = dict(os.environ), trap.Trap().pool_sizes()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(build, [1, 3, 2])) == [{("1", None)}] * 3
    assert (os.environ, trap.Trap().pool_sizes()) == (environment, pools)
    assert method == "spawn" or seen == [environment] * 6


class Curious(trap.Trap):
    def variables(self):
        return os.environ.get("OMP_NUM_THREADS"), os.environ.get("PMI_RANK")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_vector_envs_close_in_any_order(order):
    every = dict(enumerate(map(trap.make, ["python", "kernel", "python"])))
    for index in order:
        envs = every.pop(index)
        pids = envs.worker_pids
        with tools.within(1):
            envs.close()
        assert not any(map(tools.status, pids))
        for other in every.values():
            assert_works(other, steps=2)


@pytest.mark.parametrize("how", ["kernel", "fork", slow("forkserver")])
def test_a_forked_child_is_refused_and_its_ordinary_exit_does_no_harm(how):
    tools.run("fork_and_exit", how)


def test_a_forked_child_keeps_its_arrays_though_the_parent_reuses_their_slot(backend):
    def child():
        for _ in range(2):
            there.recv()
            there.send(obs.copy())

    context = multiprocessing.get_context("fork")
    here, there = context.Pipe()
    with trap.make(backend) as envs:
        obs, _ = envs.reset(seed=0)
        expected = obs.copy()
        process = context.Process(target=child)
        process.start()
        envs.step(orders())
        here.send("held")
        assert_same(here.recv(), expected)
        obs = None
        envs.step(orders())
        here.send("dropped")
        assert_same(here.recv(), expected)
        process.join()
        assert_works(envs)


def test_a_second_thread_is_refused_while_one_steps(backend):
    def step_until_let_in():
        while True:
            try:
                return envs.step(orders())
            except RuntimeError as error:
                refusals.append(str(error))
                refused.set()

    refusals, refused, oracle = [], threading.Event(), trap.oracle()
    with trap.make(backend) as envs, ThreadPoolExecutor(2) as pool:
        envs.reset(seed=0), oracle.reset(seed=0)
        tools.stop(pid := envs.worker_pids[0])
        steps = [pool.submit(step_until_let_in) for _ in range(2)]
        was_refused = refused.wait(tools.PATIENCE)
        os.kill(pid, signal.SIGCONT)
        results = sorted((each.result() for each in steps), key=lambda r: r[0][0, trap.STEPS])
    assert was_refused and all("Another thread is using" in text for text in refusals)
    assert_same(results, [oracle.step(orders()) for _ in range(2)])


def test_racing_threads_corrupt_nothing(backend):
    def race():
        seen = []
        while len(seen) < 100:
            try:
                seen.append(envs.step(orders())[0].tobytes())
            except RuntimeError as error:
                assert "Another thread is using" in str(error)
                os.sched_yield()
        return seen

    oracle = trap.oracle()
    with trap.make(backend) as envs, ThreadPoolExecutor(3) as pool:
        envs.reset(seed=0), oracle.reset(seed=0)
        racers = [pool.submit(race) for _ in range(3)]
        seen = [obs for racer in racers for obs in racer.result()]
    assert sorted(seen) == sorted(oracle.step(orders())[0].tobytes() for _ in range(300))
