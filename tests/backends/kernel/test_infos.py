"""The infos of a usual step, which C puts together."""

import copy

import numpy as np
import pytest

import shmvec
from shmvec.backends.kernel.infos import InfoReader
from shmvec.oracle import assert_same, oracle_for


@pytest.mark.kernels("Taxi-v4")
def test_they_need_no_python_and_stay_right_while_held_beyond_the_ring(monkeypatch):
    oracle, rng = oracle_for("Taxi-v4", 3), np.random.default_rng(0)
    with shmvec.make_vec("Taxi-v4", 3, ring_size=2, backend="kernel") as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        envs.step(np.zeros(3, int)), oracle.step(np.zeros(3, int))
        monkeypatch.delattr(InfoReader, "read")
        batches = rng.integers(4, size=(8, 3))
        held = [envs.step(actions)[-1] for actions in batches]
    expected = [copy.deepcopy(oracle.step(actions)[-1]) for actions in batches]
    assert_same(held, expected)
    assert list(held[0]) == list(expected[0]) == ["prob", "_prob", "action_mask", "_action_mask"]
