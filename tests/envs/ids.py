"""Keeps the tests that run on every id quick.

The MuJoCo envs share all but their rewards, and MiniGrid's all but their levels. The Atari
games are one class, which has tests of its own.
"""

import pytest

import shmvec
from shmvec.envs import atari, catalogue, minigrid, mujoco

ATARI = {*atari.TWINS[0].ids}
MUJOCO = [twin.ids[0] for twin in mujoco.TWINS]
MINIGRID = [id for twin in minigrid.TWINS for id in twin.ids]
_LIKE_OTHERS = {*ATARI, *MUJOCO, *MINIGRID} - {
    "Hopper-v5",
    "Reacher-v4",
    "MiniGrid-KeyCorridorS6R3-v0",
}

catalogue.import_package_of(MINIGRID[0])  # so that `gymnasium.make` knows them


def without_atari():
    return [id for id in shmvec.list_kernels() if id not in ATARI]


def typical(ids):
    return [id for id in ids if id not in _LIKE_OTHERS]


def with_slow(ids):
    return [pytest.param(id, marks=[pytest.mark.slow] * (id in _LIKE_OTHERS)) for id in ids]


def without_mujoco(ids):
    return [id for id in ids if id not in MUJOCO]
