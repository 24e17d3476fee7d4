"""Keeps the tests that run on every id quick. The MuJoCo envs share all but their rewards."""

import pytest

from shmvec.envs import mujoco

MUJOCO = [twin.ids[0] for twin in mujoco.TWINS]
_LIKE_OTHERS = set(MUJOCO) - {"Hopper-v5", "Reacher-v4"}


def typical(ids):
    return [id for id in ids if id not in _LIKE_OTHERS]


def with_slow(ids):
    return [pytest.param(id, marks=[pytest.mark.slow] * (id in _LIKE_OTHERS)) for id in ids]


def without_mujoco(ids):
    return [id for id in ids if id not in MUJOCO]
