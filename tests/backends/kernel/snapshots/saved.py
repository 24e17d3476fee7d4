"""A snapshot per family, as users have them in checkpoints.

When a kernel's structs change, raise its `state_version` and make its family's snapshot anew:

    python -m tests.backends.kernel.snapshots.saved FAMILY...
"""

import gzip
import sys
from pathlib import Path

import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec

IDS = {
    "box2d": "LunarLander-v3",
    "classic_control": "CartPole-v1",
    "mujoco": "InvertedPendulum-v5",
    "minigrid": "MiniGrid-ObstructedMaze-1Dlhb-v0",
    "toy_text": "Taxi-v4",
}


def path(family):
    return Path(__file__).with_name(f"{family}.snapshot.gz")


def make(family):
    return shmvec.make_vec(IDS[family], 2, wrappers=[RecordEpisodeStatistics], backend="kernel")


def play_to_the_saved_step(envs):
    envs.reset(seed=0)
    for step in range(70):
        envs.step(np.reshape([0, step % 2], envs.action_space.shape))


if __name__ == "__main__":
    if not sys.argv[1:] or not IDS.keys() >= set(sys.argv[1:]):
        sys.exit(f"Name one or more of: {' '.join(IDS)}")
    for family in sys.argv[1:]:
        with make(family) as envs:
            play_to_the_saved_step(envs)
            path(family).write_bytes(gzip.compress(envs.get_state(), mtime=0))
