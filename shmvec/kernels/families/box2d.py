"""The twins of Gymnasium's LunarLander and BipedalWalker. Only the probe imports Box2D."""

import importlib
import operator
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Attribute, Fields, Trial, Twin

_PACKAGE = "gymnasium.envs.box2d"
_METADATA = {"render_modes": ["human", "rgb_array"], "render_fps": 50}
_WINDOW = frozenset({"screen", "clock", "isopen", "surf"})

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


def _figure(bodies: int) -> Attribute:
    """The engine's own numbers, with which a comparison can name the body that differs first."""
    names = [f"bodies[{b}].{member}" for b in range(bodies) for member in _BODY_MEMBERS]
    names += [f"joints[{j}].{member}" for j in range(bodies - 1) for member in _JOINT_MEMBERS]
    return Attribute(lambda fields: {name: fields[name] for name in names})


def _once_set(name: str, read: Callable[[Fields], Any] | None = None) -> Callable[[Fields], Any]:
    """Reads an attribute that Gymnasium's env first gets in `reset`."""

    def reader(fields: Fields) -> Any:
        if not fields["has_state"]:
            raise AttributeError(f"The env has no attribute {name!r} before its first reset.")
        return read(fields) if read else fields[name]

    return reader


def _write_prev_shaping(value: Any) -> Fields:
    if value is None:
        return {"has_prev_shaping": False}
    return {"has_prev_shaping": True, "prev_shaping": _float64("prev_shaping", value)}


def _float64(name: str, value: Any) -> float:
    if type(value) not in (bool, int, float, np.float64):
        raise NoKernelError(
            f"The kernel takes `{name}` as an int or a float, not as {type(value).__name__}: "
            'convert it with float(), or pass backend="python".'
        )
    return float(value)


_GAME_OVER = Attribute(
    _once_set("game_over", operator.itemgetter(_HULL_HAS_TOUCHED)),
    lambda value: {_HULL_HAS_TOUCHED: bool(value)},
)


# LunarLander


def _lander_arguments(
    continuous: Any = False,
    gravity: Any = -10.0,
    enable_wind: Any = False,
    wind_power: Any = 15.0,
    turbulence_power: Any = 1.5,
) -> Fields:
    if not -12.0 < gravity < 0.0:
        raise AssertionError(f"gravity (current value: {gravity}) must be between -12 and 0")
    powers = {"wind_power": (wind_power, 20.0), "turbulence_power": (turbulence_power, 2.0)}
    unusual = [name for name, (value, most) in powers.items() if value < 0.0 or value > most]
    fields = {
        "continuous": bool(continuous),
        "gravity": _float64("gravity", gravity),
        "enable_wind": bool(enable_wind),
        **{name: _float64(name, value) for name, (value, _) in powers.items()},
    }
    for name in unusual:  # last, or a Python env that stands in would warn a second time
        value, most = powers[name]
        gymnasium.logger.warn(
            f"{name} value is recommended to be between 0.0 and {most}, (current value: {value})"
        )
    return fields


def _wind_index(name: str) -> Attribute:
    def read(fields: Fields) -> np.int64:
        if not fields["has_wind"]:
            raise AttributeError(f"The env has no attribute {name!r} before a reset with wind.")
        return np.int64(fields[name])

    return Attribute(read, lambda value: {name: operator.index(value)})


def _recover_lander(env: Any) -> dict[str, Any]:
    names = ("continuous", "gravity", "enable_wind", "wind_power", "turbulence_power")
    return {name: getattr(env, name) for name in names}


_LUNAR_LANDER = Twin(
    kernel="lunar_lander",
    entry_point=f"{_PACKAGE}.lunar_lander:LunarLander",
    ids=("LunarLander-v3", "LunarLanderContinuous-v3"),
    metadata=_METADATA,
    arguments=_lander_arguments,
    attributes={
        "game_over": _GAME_OVER,
        "prev_shaping": Attribute(
            _once_set(
                "prev_shaping",
                lambda fields: (
                    np.float64(fields["prev_shaping"]) if fields["has_prev_shaping"] else None
                ),
            ),
            _write_prev_shaping,
        ),
        **{name: _wind_index(name) for name in ("wind_idx", "torque_idx")},
        **{name: Attribute(_once_set(name)) for name in ("helipad_x1", "helipad_x2", "helipad_y")},
        "_figure": _figure(bodies=3),
    },
    static=frozenset({"prev_reward"}),
    # Each reset builds a new world.
    inert=_WINDOW | {"world", "moon", "lander", "legs", "particles", "drawlist", "sky_polys"},
    recover=_recover_lander,
    libraries=("Box2D",),
    trial=Trial(
        steps=240, variants=({}, {"continuous": True, "enable_wind": True}), probe=require_unfused
    ),
)


# BipedalWalker

_TERRAIN_STEP = 14 / 30.0

_BIPEDAL_WALKER = Twin(
    kernel="bipedal_walker",
    entry_point=f"{_PACKAGE}.bipedal_walker:BipedalWalker",
    ids=("BipedalWalker-v3", "BipedalWalkerHardcore-v3"),
    metadata=_METADATA,
    arguments=lambda hardcore=False: {"hardcore": bool(hardcore)},
    attributes={
        "game_over": _GAME_OVER,
        "prev_shaping": Attribute(
            lambda fields: fields["prev_shaping"] if fields["has_prev_shaping"] else None
        ),
        "scroll": Attribute(_once_set("scroll")),
        "terrain_x": Attribute(
            _once_set(
                "terrain_x",
                lambda fields: [
                    i * _TERRAIN_STEP for i in range(len(fields["landscape.terrain_y"]))
                ],
            )
        ),
        "terrain_y": Attribute(
            _once_set("terrain_y", lambda fields: list(fields["landscape.terrain_y"]))
        ),
        "_figure": _figure(bodies=5),
    },
    # The world is not inert: it outlives a reset, with its gravity and its numbering of shapes.
    inert=_WINDOW,
    recover=lambda env: {"hardcore": env.hardcore},
    libraries=("Box2D",),
    trial=Trial(steps=120, variants=({"hardcore": True},), probe=require_unfused),
)

TWINS = (_LUNAR_LANDER, _BIPEDAL_WALKER)
