"""A vector env for Tianshou's collectors."""

from shmvec.errors import require_extra as _require_extra

_require_extra("tianshou", "tianshou")

from shmvec.tianshou.vector_env import VectorEnv  # noqa: E402

__all__ = ["VectorEnv"]
