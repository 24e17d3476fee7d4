"""MiniGrid's observation wrappers, which the kernels serve themselves.

Each function has its wrapper's arguments, with the fields so far in place of the env.
"""

import enum
import functools
from collections.abc import Callable

from shmvec.envs.minigrid.arguments import MAX_TILE, integer
from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Fields

_MOST_LETTERS = 4096

# As in grid.h.
_Image = enum.IntEnum("_Image", "VIEW ONE_HOT_VIEW MAP VIEW_PIXELS MAP_PIXELS", start=0)
_Packing = enum.IntEnum("_Packing", "DICT IMAGE_ALONE FLAT", start=0)


def _packed(fields: Fields, packing: _Packing) -> Fields:
    if fields.get("packing", _Packing.DICT) != _Packing.DICT:
        raise NoKernelError("It needs the dict that an earlier wrapper has taken apart.")
    return {"packing": packing.value}


def _shown(fields: Fields, image: _Image) -> Fields:
    if fields.get("image", _Image.VIEW) != _Image.VIEW:
        raise NoKernelError("An earlier wrapper has already replaced the image.")
    return {**_packed(fields, _Packing.DICT), "image": image.value}


def _one_hot(fields: Fields, tile_size: int = 8) -> Fields:
    return _shown(fields, _Image.ONE_HOT_VIEW)


def _pixels(image: _Image, fields: Fields, tile_size: int = 8) -> Fields:
    size = integer("tile_size", tile_size, 1, MAX_TILE)
    return {**_shown(fields, image), "image_tile_size": size}


def _flat(fields: Fields, maxStrLen: int = 96) -> Fields:
    letters = integer("maxStrLen", maxStrLen, 1, _MOST_LETTERS)
    return {**_packed(fields, _Packing.FLAT), "mission_letters": letters}


_BY_NAME: dict[str, Callable[..., Fields]] = {
    "ImgObsWrapper": lambda fields: _packed(fields, _Packing.IMAGE_ALONE),
    "FlatObsWrapper": _flat,
    "FullyObsWrapper": lambda fields: _shown(fields, _Image.MAP),
    "OneHotPartialObsWrapper": _one_hot,
    "RGBImgObsWrapper": functools.partial(_pixels, _Image.MAP_PIXELS),
    "RGBImgPartialObsWrapper": functools.partial(_pixels, _Image.VIEW_PIXELS),
}
WRAPPERS = {f"minigrid.wrappers:{name}": function for name, function in _BY_NAME.items()}
