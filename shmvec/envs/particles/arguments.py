"""Takes the arguments of mpe2's constructors, which have checked them, to the kernels' fields."""

import math
from typing import Any

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels import numbers
from shmvec.kernels.twin import Fields

MOST_BODIES = 128
"""As in particles.h."""
ADJUSTABLE = frozenset(
    ("max_cycles", "local_ratio", "radius", "terminate_on_success", "dynamic_rescaling")
)
_LEAST = {
    **dict.fromkeys(("N", "num_good", "num_adversaries", "num_food"), 1),
    **dict.fromkeys(("num_collectors", "num_deposits", "num_treasures"), 1),
    **dict.fromkeys(("num_obstacles", "num_forests"), 0),
}
_FLAGS = ("continuous_actions", "benchmark_data", "curriculum", "terminate_on_success")
_MORE_BODIES = 2
"""At most, beside those that the arguments count."""


def fields(**kwargs: Any) -> Fields:
    counts = {name: _count(name, kwargs[name], _LEAST[name]) for name in _LEAST if name in kwargs}
    if sum(counts.values()) + counts.get("N", 0) + _MORE_BODIES > MOST_BODIES:
        raise NoKernelError(f"The kernel has room for {MOST_BODIES} agents and landmarks.")
    found: Fields = {**counts, **{name: bool(kwargs.get(name)) for name in _FLAGS}}
    for name in ("num_agent_neighbors", "num_landmark_neighbors"):
        found[name] = 0 if kwargs.get(name) is None else _count(name, kwargs[name], 1)
    found["masked"] = kwargs.get("knn_mode") == "masked"
    found["has_radius"] = kwargs.get("radius") is not None
    for name in ("max_cycles", "local_ratio", *["radius"] * found["has_radius"]):
        if name in kwargs:
            found[name] = _number(name, kwargs[name])
    return found


def recall(fields: Fields) -> dict[str, Any]:
    """The adjustable arguments, of which a scenario takes some."""
    cycles = fields["max_cycles"]
    return {
        "max_cycles": int(cycles) if cycles.is_integer() else cycles,
        "local_ratio": fields["local_ratio"],
        "radius": fields["radius"] if fields["has_radius"] else None,
        "terminate_on_success": fields["terminate_on_success"],
    }


def _count(name: str, value: Any, least: int) -> int:
    if not (type(value) is int or isinstance(value, np.integer)) or not (
        least <= value <= MOST_BODIES
    ):
        raise NoKernelError(
            f"The kernel takes a `{name}` from {least} to {MOST_BODIES}: {value!r}."
        )
    return int(value)


def _number(name: str, value: Any) -> float:
    is_exact = numbers.acts_as_float64(value) or type(value) in (np.int32, np.int64)
    if not is_exact or math.isnan(value):
        raise NoKernelError(f"The kernel takes a `{name}` that is an int or a float: {value!r}.")
    return float(value)
