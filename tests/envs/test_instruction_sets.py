"""Every build gives the same bits, in a batch that needs lanes of every width."""

import numpy as np
import pytest

import shmvec
from shmvec.kernels.abi.library import usable_instruction_sets
from shmvec.oracle import assert_same

EVERY_WIDTH = 64 + 8 + 4 + 1  # a bundle, a wide group, a narrow one and a padded one


@pytest.mark.parametrize(
    ("id", "count", "steps"),
    [
        ("CartPole-v1", EVERY_WIDTH, 100),
        ("Acrobot-v1", EVERY_WIDTH, 200),
        ("Pendulum-v1", EVERY_WIDTH, 200),
        ("MountainCar-v0", EVERY_WIDTH, 200),
        ("MountainCarContinuous-v0", EVERY_WIDTH, 200),
        ("LunarLander-v3", 2 * EVERY_WIDTH, 200),
        ("BipedalWalkerHardcore-v3", 25, 200),
        ("CarRacing-v3", 2, 20),
    ],
)
def test_steps_and_snapshots_are_the_same_in_every_build(id, count, steps, monkeypatch):
    def run(isa):
        monkeypatch.setenv("SHMVEC_ISA", isa)
        with shmvec.make_vec(
            id, count, backend="kernel", num_workers=0, max_episode_steps=150
        ) as envs:
            envs.action_space.seed(0)
            envs.reset(seed=0)
            seen = [envs.step(envs.action_space.sample())[:4] for _ in range(steps)]
            return [np.stack(each) for each in zip(*seen, strict=True)], envs.get_state()

    portable, *others = usable_instruction_sets()
    if not others:
        pytest.skip("this CPU runs only the portable build")
    expected, snapshot = run(portable)
    for isa in others:
        seen, own_snapshot = run(isa)
        assert_same(seen, expected, isa)
        assert own_snapshot == snapshot, isa
