"""A program pays for the translator and the Python backend only if it needs them."""

import subprocess
import sys

import pytest

from shmvec.envs import catalogue

PRELUDE = """
import functools, sys, gymnasium, numpy as np, shmvec
from shmvec.oracle import compare, oracle_for
"""


def run(code):
    subprocess.run([sys.executable, "-c", PRELUDE + code], check=True, timeout=100)


@pytest.mark.kernels("CartPole-v1")
def test_a_stock_env_does_not_import_the_translator():
    run("""
shmvec.make_vec("CartPole-v1", 2).reset()
unneeded = {"psutil", "shmvec.backends.python.backend", "shmvec.envs.minigrid"}
assert not unneeded & sys.modules.keys()
factories = [lambda: gymnasium.make("CartPole-v1")] * 2
made = shmvec.AsyncVectorEnv(factories), shmvec.SyncVectorEnv(factories)
for envs in (*made, shmvec.make_vec("CartPole-v1", 2)):
    envs.reset()
    assert envs.backend == "kernel"
shmvec.make("CartPole-v1").reset()
assert not {"psutil", "shmvec.translate"} & sys.modules.keys()
""")


def test_every_twin_is_found_by_its_entry_point_alone():
    assert all(catalogue.twin_at(name) is twin for name, twin in catalogue.twins().items())


@pytest.mark.kernels("CartPole-v1")
def test_what_is_patched_before_the_translator_loads_is_not_taken_for_the_original():
    run("""
np.floor, np.tanh = np.ceil, functools.partial(np.multiply, 2)
def backend_under(function):
    wrappers = [lambda env: gymnasium.wrappers.TransformObservation(env, function, None)]
    with shmvec.make_vec("CartPole-v1", 2, wrappers=wrappers, num_workers=0) as envs:
        compare(envs, oracle_for("CartPole-v1", 2, wrappers=wrappers), steps=20)
        return envs.backend
for name in ("floor", "ceil", "tanh"):
    backend_under(getattr(np, name))
assert backend_under(np.abs) == "kernel"
""")


def test_openblas_keeps_its_size_and_has_no_thread_to_spin_while_workers_start():
    run("""
import os, threadpoolctl, time
threadpoolctl.threadpool_limits(len(os.sched_getaffinity(0)) + 1)
before, square = threadpoolctl.threadpool_info(), np.ones((300, 300))
with shmvec.make_vec("CartPole-v1", 2, backend="python", start_method="fork"):
    for _ in range(100):  # a thread that has been joined is listed a moment longer
        if len(threads := os.listdir("/proc/self/task")) == 1:
            break
        time.sleep(0.1)
    assert len(threads) == 1
    assert threadpoolctl.threadpool_info() == before
    assert (square @ square == 300).all()
""")
