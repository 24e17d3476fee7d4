"""Gymnasium's toy-text envs."""

from shmvec.envs.toy_text.twins import TWINS

__all__ = ["TWINS"]
