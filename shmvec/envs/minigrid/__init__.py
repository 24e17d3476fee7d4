"""The envs of the `minigrid` package."""

from shmvec.envs.minigrid.twins import TWINS

__all__ = ["TWINS"]
