"""How many workers a kernel's batch is worth, and what the caller does itself."""

import math

from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.transport import host

_SMALLEST_SHARE_NS = 4000  # below this, handing a share over costs more than it saves
_POST_NS = 150
_BRIEF_NS = 4000  # no other thread could make use of the GIL in this time
MOST_PAINTERS = 8  # drawing is bound by the speed of memory


def step_ns(blueprint: Blueprint, options: Options, wrappers_ns: int = 0) -> int:
    """Roughly how long one core takes to step all envs."""
    return options.num_envs * (blueprint.kernel.step_ns + wrappers_ns)


def is_brief(blueprint: Blueprint, options: Options) -> bool:
    """Whether the caller may keep the GIL while it steps all envs."""
    return blueprint.trusted and step_ns(blueprint, options) < _BRIEF_NS


def default_workers(blueprint: Blueprint, options: Options, wrappers_ns: int) -> tuple[int, bool]:
    """How many workers to start, and whether the caller steps envs too."""
    work = step_ns(blueprint, options, wrappers_ns)
    worthwhile = min(work // _SMALLEST_SHARE_NS, math.isqrt(work // _POST_NS))
    shares = max(1, min(host.usable_cores(), options.num_envs, worthwhile))
    if blueprint.trusted and options.batch_size is None and not options.worker_timeout:
        return shares - 1, True
    return shares, False
