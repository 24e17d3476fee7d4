"""Keeps the tests that run on every id quick.

The MuJoCo envs share all but their rewards, and MiniGrid's all but their levels.
"""

import pytest

from shmvec.envs import catalogue, minigrid, mujoco

MUJOCO = [twin.ids[0] for twin in mujoco.TWINS]
MINIGRID = [id for twin in minigrid.TWINS for id in twin.ids]
_LIKE_OTHERS = {*MUJOCO, *MINIGRID} - {"Hopper-v5", "Reacher-v4", "MiniGrid-KeyCorridorS6R3-v0"}

catalogue.import_package_of(MINIGRID[0])  # so that `gymnasium.make` knows them


def typical(ids):
    return [id for id in ids if id not in _LIKE_OTHERS]


def with_slow(ids):
    return [pytest.param(id, marks=[pytest.mark.slow] * (id in _LIKE_OTHERS)) for id in ids]


def without_mujoco(ids):
    return [id for id in ids if id not in MUJOCO]
