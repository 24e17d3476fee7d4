"""Pendulum's torque arrow, and the axle that lies over it. The kernel draws the rod."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from shmvec.kernels.sprites import paste, patch, sprite
from shmvec.kernels.twin import Fields, Frame, Picture

if TYPE_CHECKING:
    from pygame import Surface

_ARROW = "classic_control/assets/clockwise"
_LARGEST_ARROW = 4096  # pixels; a torque of 72


@lru_cache(maxsize=256)
def _arrow(side: int, anticlockwise: bool) -> "Surface":
    from pygame import transform

    return transform.flip(transform.smoothscale(sprite(_ARROW), (side, side)), anticlockwise, False)


def _compose(fields: Fields, frame: Frame) -> None:
    from pygame import gfxdraw

    extent = len(frame)
    scale, middle = extent / 4.4, extent // 2
    torque = fields["torque"] if fields["has_torque"] else 0.0
    length = scale * np.abs(torque) / 2  # in the torque's own precision
    if 1 <= length <= _LARGEST_ARROW:
        side = int(length)
        corner = middle - side // 2
        paste(frame, _arrow(side, bool(torque > 0)), corner, extent - corner - side)

    radius = int(0.05 * scale)
    reach = radius + 1
    corner = middle - reach
    with patch(frame, corner, extent - 1 - middle - reach, 2 * reach + 1, 2 * reach + 1) as surface:
        gfxdraw.aacircle(surface, reach, reach, radius, (0, 0, 0))
        gfxdraw.filled_circle(surface, reach, reach, radius, (0, 0, 0))


PENDULUM = Picture(compose=_compose, sprites=(_ARROW,))
