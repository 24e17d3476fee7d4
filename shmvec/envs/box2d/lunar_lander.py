"""The twin of Gymnasium's LunarLander."""

import operator
from typing import Any

import gymnasium
import numpy as np

from shmvec.envs.box2d import engine
from shmvec.kernels.twin import Attribute, Fields, Trial, Twin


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
        "gravity": engine.float64("gravity", gravity),
        "enable_wind": bool(enable_wind),
        **{name: engine.float64(name, value) for name, (value, _) in powers.items()},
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


TWIN = Twin(
    kernel="lunar_lander",
    entry_point=f"{engine.PACKAGE}.lunar_lander:LunarLander",
    ids=("LunarLander-v3", "LunarLanderContinuous-v3"),
    metadata=engine.METADATA,
    arguments=_lander_arguments,
    attributes={
        "game_over": engine.GAME_OVER,
        "prev_shaping": Attribute(
            engine.once_set(
                "prev_shaping",
                lambda fields: (
                    np.float64(fields["prev_shaping"]) if fields["has_prev_shaping"] else None
                ),
            ),
            engine.write_prev_shaping,
        ),
        **{name: _wind_index(name) for name in ("wind_idx", "torque_idx")},
        **{
            name: Attribute(engine.once_set(name))
            for name in ("helipad_x1", "helipad_x2", "helipad_y")
        },
        "_figure": engine.figure(bodies=3),
    },
    static=frozenset({"prev_reward"}),
    # Each reset builds a new world.
    inert=engine.WINDOW | {"world", "moon", "lander", "legs", "particles", "drawlist", "sky_polys"},
    recover=_recover_lander,
    libraries=("Box2D",),
    trial=Trial(
        steps=240,
        variants=({}, {"continuous": True, "enable_wind": True}),
        probe=engine.require_unfused,
    ),
)


# BipedalWalker
