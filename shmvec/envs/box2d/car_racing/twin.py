"""The twin of Gymnasium's CarRacing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shmvec.envs.box2d.car_racing.picture import require_known_pixels, score_font
from shmvec.envs.box2d.engine import require_unfused
from shmvec.errors import NoKernelError
from shmvec.kernels.sprites import require_pygame
from shmvec.kernels.twin import Attribute, Fields, Picture, Trial, Twin

_STATION_SIZE = 6  # numbers, of which Gymnasium keeps the first four


def _arguments(
    verbose: Any = False,
    lap_complete_percent: Any = 0.95,
    domain_randomize: Any = False,
    continuous: Any = True,
) -> Fields:
    require_pygame("CarRacing")
    require_known_pixels()
    if type(lap_complete_percent) not in (bool, int, float, np.float64):
        raise NoKernelError(f"The kernel does not reproduce {lap_complete_percent=}.")
    return {
        "verbose": bool(verbose),
        "lap_complete_percent": float(lap_complete_percent),
        "domain_randomize": bool(domain_randomize),
        "continuous": bool(continuous),
        **score_font(),
    }


def _options(options: Mapping[str, Any]) -> Fields:
    return {"randomize": bool(options.get("randomize", True))}


def _color(part: str, brightest: float = 255) -> Attribute:
    def read(fields: Fields) -> Any:
        channels = fields[f"{part}_rgb"]
        return channels if (channels % 1).any() else channels.astype(int)

    def write(color: Any) -> Fields:
        channels = np.asarray(color)
        if channels.shape != (3,) or not (channels.dtype.kind in "iu" or channels.dtype == float):
            raise TypeError(f"{part}_color must be 3 integers or float64 numbers, not {color!r}.")
        if not ((channels >= 0) & (channels <= brightest)).all():
            raise ValueError(f"{part}_color must lie from 0 to {brightest}, not {color!r}.")
        return {f"{part}_rgb": channels.astype(float), "has_own_colors": True}

    return Attribute(read, write)


def _read_track(fields: Fields) -> list[tuple[float, ...]]:
    if fields["track_length"] == 0:
        raise AttributeError("The env has no attribute 'track' before its first reset.")
    stations = fields["stations"].reshape(-1, _STATION_SIZE)[: fields["track_length"], :4]
    return [tuple(station) for station in stations.tolist()]


def _recover(env: Any) -> dict[str, Any]:
    names = ("verbose", "lap_complete_percent", "domain_randomize", "continuous")
    return {name: getattr(env, name) for name in names}


TWIN = Twin(
    kernel="car_racing",
    entry_point="gymnasium.envs.box2d.car_racing:CarRacing",
    ids=("CarRacing-v3",),
    metadata={"render_modes": ["human", "rgb_array", "state_pixels"], "render_fps": 50},
    arguments=_arguments,
    options=_options,
    attributes={
        "road_color": _color("road", brightest=250),  # a tile's shade adds up to 5.1
        "bg_color": _color("bg"),
        "grass_color": _color("grass"),
        "track": Attribute(_read_track),
    },
    # The world is not inert: it outlives a reset, with its numbering of shapes.
    inert=frozenset({"screen", "surf", "clock", "isopen", "contactListener_keepref"}),
    recover=_recover,
    picture=Picture(other_modes={"state_pixels": (96, 96), "human": (1000, 800)}),
    libraries=("Box2D", "pygame"),
    trial=Trial(num_envs=1, steps=30, watched=("track",), probe=require_unfused),
)
