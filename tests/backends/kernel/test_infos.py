"""The infos of a usual step, which C puts together."""

import copy

import numpy as np
import pytest

import shmvec
from shmvec.backends.kernel.infos import InfoReader
from shmvec.kernels.abi.records import KINDS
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


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize("slippery", [True, False])
def test_a_number_takes_its_first_values_type_without_python(monkeypatch, slippery):
    """A reset's `prob` is an int, and a step's a float."""
    oracle, rng = oracle_for("FrozenLake-v1", 1, is_slippery=slippery), np.random.default_rng(0)
    with shmvec.make_vec("FrozenLake-v1", 1, is_slippery=slippery, backend="kernel") as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        envs.step(np.zeros(1, int)), oracle.step(np.zeros(1, int))
        monkeypatch.delattr(InfoReader, "read")
        batches = rng.integers(4, size=(60, 1))
        held = [envs.step(actions)[-1] for actions in batches]
    assert_same(held, [copy.deepcopy(oracle.step(actions)[-1]) for actions in batches])
    assert {info["prob"].dtype.name for info in held} == {"int64", "float64"}


NUMBERS = """
#include <shmvec/kernel.h>
typedef struct { double value; } Value;
typedef struct { shmvec_number told; } Info;
static void reset(shmvec_env *env) { (void)env; }
static void step(shmvec_env *env) {
    const double *action = env->action;
    ((Info *)env->info)->told = (shmvec_number){action[0], action[1] < 0 ? 0 : (int)action[1]};
    env->omitted_info = action[1] < 0;
}
typedef struct { double both[2]; } Pair;
SHMVEC_KERNEL(.state = SHMVEC_RECORD(Value, SHMVEC_FIELD(Value, value)),
              .observation = SHMVEC_RECORD(Value, SHMVEC_FIELD(Value, value)),
              .action = SHMVEC_RECORD(Pair, SHMVEC_FIELD(Pair, both)),
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, told)), .reset = reset, .step = step);
"""


def test_numbers_are_narrowed_in_one_call_as_in_two(tmp_path, own_registry):
    (source := tmp_path / "numbers.c").write_text(NUMBERS)
    shmvec.register("EveryNumber-v0", source)
    values = [0.0, -0.0, 3.0, 0.5, 0.1, 2.0**24 + 1, -(2.0**63), 2.0**64, 1e300]
    rng, types = np.random.default_rng(0), set()
    with shmvec.make_vec("EveryNumber-v0", 2, num_workers=0) as envs:
        envs.reset(seed=0)
        for _ in range(300):
            actions = np.stack([rng.choice(values, 2), rng.choice([-1, *KINDS], 2)], axis=1)
            envs.step_async(actions)
            expected = envs.step_wait()[-1]
            envs.step(actions)  # the first whole step is a careful one
            assert_same(envs.step(actions)[-1], expected)
            types |= {expected["told"].dtype.name} if expected else set()
    assert types == {"int64", "float32", "float64"}
