"""More Python envs than fit in memory are refused before most of them are built."""

import mmap
import resource
from functools import partial

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import shmvec
from shmvec.transport import host
from tests.backends.python.envs import Scripted

MIB = 2**20


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Counts the envs built on a machine that always has 512 MiB free. No process may be left."""
    monkeypatch.setattr(host, "available_memory", lambda: 512 * MIB)
    before = set(psutil.Process().children())
    (log := tmp_path / "built").touch()
    yield log
    assert set(psutil.Process().children()) <= before


class Costly(Scripted):
    def __init__(self, log, held=0, observed=2):
        super().__init__(observation_space=spaces.Box(0, 255, (observed,), np.uint8))
        self.held = mmap.mmap(-1, held + 1, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        with open(log, "a") as file:
            file.write(".")


def from_spec(factory, count, **options):
    return shmvec.make_vec(EnvSpec("Costly-v0", factory), count, **options)


def from_factories(factory, count, **options):
    return shmvec.AsyncVectorEnv([factory] * count, context="fork", **options)


constructors = pytest.mark.parametrize("make", [from_spec, from_factories])


@constructors
def test_the_count_alone_can_rule_a_size_out(built, make):
    with pytest.raises(MemoryError, match=r"1,000,000 envs need .* Lower num_envs"):
        make(partial(Costly, built), 10**6)
    assert built.read_text() == ""


@constructors
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(("cost", "most"), [({"observed": 10**5}, 2), ({"held": 4 * MIB}, 16)])
def test_a_few_envs_show_that_the_rest_cannot_fit(built, make, workers, cost, most):
    with pytest.raises(MemoryError, match="Lower num_envs") as caught:
        make(partial(Costly, built, **cost), 10**4, num_workers=workers)
    assert "10,000 envs need" in str(caught.value)
    assert 0 < len(built.read_text()) <= most


@pytest.mark.parametrize(
    ("count", "cost", "most"),
    [(1000, {}, 1), (400, {"observed": 10**6}, 200), (400, {"held": 8 * MIB}, 200)],
)
def test_too_many_processes_are_refused_before_most_start(built, count, cost, most):
    with pytest.raises(MemoryError, match="Lower num_envs"):
        from_factories(partial(Costly, built, **cost), count)
    assert len(built.read_text()) <= most


def test_a_limit_on_address_space_is_named(built):
    def make():
        if not built.read_text():
            room = psutil.Process().memory_info().vms + 1024 * MIB
            resource.setrlimit(resource.RLIMIT_AS, (room, room))
        env = Costly(built)
        env.reserved = mmap.mmap(-1, 32 * MIB)
        return env

    with pytest.raises(MemoryError, match=r"`ulimit -v`.* Lower num_envs"):
        from_factories(make, 1000, num_workers=1)


def test_what_only_the_first_envs_take_is_not_multiplied(built):
    def make():
        return Costly(built, held=32 * MIB * (len(built.read_text()) < 2))

    with from_factories(make, 200, num_workers=1) as envs:
        assert envs.reset()[0].shape == (200, 2)
