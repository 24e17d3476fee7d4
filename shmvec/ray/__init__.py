"""One vector env over the nodes of a Ray cluster."""

from shmvec.errors import require_extra as _require_extra

_require_extra("ray", "ray")

from shmvec.ray.make import make_vec  # noqa: E402

__all__ = ["make_vec"]
