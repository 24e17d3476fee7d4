"""Gymnasium's classic-control envs."""

from shmvec.envs.classic_control.twins import TWINS

__all__ = ["TWINS"]
