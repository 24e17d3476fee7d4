"""A vector env's step as an operation of JAX."""

from shmvec.errors import require_extra as _require_extra

_require_extra("jax", "jax")

from shmvec.jax.binding import bind  # noqa: E402

__all__ = ["bind"]
