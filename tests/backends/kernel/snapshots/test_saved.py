"""Snapshots that an earlier build wrote still mean the same."""

import gzip

import pytest

from shmvec.envs import catalogue
from shmvec.oracle import assert_same
from tests.backends.kernel.snapshots import saved


def test_every_family_has_a_saved_snapshot():
    """But for Atari, whose snapshots hold the game's ROM."""
    families = {folder.name for folder, twins in catalogue.families().items() if twins}
    assert families - {"atari"} == set(saved.IDS)


@pytest.mark.parametrize("isa", ["", "baseline"])
@pytest.mark.parametrize(
    "family", [pytest.param(name, marks=pytest.mark.kernels(id)) for name, id in saved.IDS.items()]
)
def test_a_saved_snapshot_continues_as_the_run_that_it_was_taken_from(family, isa, monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", isa)
    with saved.make(family) as restored, saved.make(family) as replayed:
        saved.play_to_the_saved_step(replayed)
        obs, _ = restored.set_state(gzip.decompress(saved.path(family).read_bytes()))
        assert_same(obs, replayed.observations)
        replayed.action_space.seed(0)
        for _ in range(200):
            actions = replayed.action_space.sample()
            assert_same(restored.step(actions), replayed.step(actions))
