"""What the twins of the Box2D envs share. Only the probe imports Box2D."""

import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Attribute, Fields

PACKAGE = "gymnasium.envs.box2d"
METADATA = {"render_modes": ["human", "rgb_array"], "render_fps": 50}
WINDOW = frozenset({"screen", "clock", "isopen", "surf"})

_MOTION = ("center.x", "center.y", "angle", "velocity.x", "velocity.y", "spin")
_BODY_MEMBERS = (*_MOTION, "awake", "contact_count")
_JOINT_MEMBERS = ("impulse.x", "impulse.y", "limit_impulse", "motor_impulse")
_HULL_HAS_TOUCHED = "bodies[0].has_touched"


def require_unfused() -> None:
    """A vector's cross product with itself is 0 only if both of its terms are rounded."""
    box2d = importlib.import_module("Box2D")
    vector = box2d.b2Vec2(0.1, 0.3)
    if box2d.b2Cross(vector, vector):
        raise NoKernelError(
            "This Box2D was compiled with fused multiply-adds, and gives other numbers than the "
            "kernel. Build it with -ffp-contract=off, or uninstall it."
        )


def figure(bodies: int) -> Attribute:
    """The engine's own numbers, with which a comparison can name the body that differs first."""
    names = [f"bodies[{b}].{member}" for b in range(bodies) for member in _BODY_MEMBERS]
    names += [f"joints[{j}].{member}" for j in range(bodies - 1) for member in _JOINT_MEMBERS]
    return Attribute(lambda fields: {name: fields[name] for name in names})


def once_set(name: str, read: Callable[[Fields], Any] | None = None) -> Callable[[Fields], Any]:
    """Reads an attribute that Gymnasium's env first gets in `reset`."""

    def reader(fields: Fields) -> Any:
        if not fields["has_state"]:
            raise AttributeError(f"The env has no attribute {name!r} before its first reset.")
        return read(fields) if read else fields[name]

    return reader


def write_prev_shaping(value: Any) -> Fields:
    if value is None:
        return {"has_prev_shaping": False}
    return {"has_prev_shaping": True, "prev_shaping": float64("prev_shaping", value)}


def float64(name: str, value: Any) -> float:
    if type(value) not in (bool, int, float, np.float64):
        raise NoKernelError(
            f"The kernel takes `{name}` as an int or a float, not as {type(value).__name__}: "
            'convert it with float(), or pass backend="python".'
        )
    return float(value)


GAME_OVER = Attribute(
    once_set("game_over", operator.itemgetter(_HULL_HAS_TOUCHED)),
    lambda value: {_HULL_HAS_TOUCHED: bool(value)},
)


# LunarLander
