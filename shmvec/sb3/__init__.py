"""Stable-Baselines3's vector interface, over shmvec."""

from shmvec.errors import require_extra as _require_extra

_require_extra("sb3", "stable_baselines3")

from shmvec.sb3.vec_env import VecEnv  # noqa: E402

__all__ = ["VecEnv"]
