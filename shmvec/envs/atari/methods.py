"""What wrappers may ask of `env.ale` while the kernel runs. All of it is translated into C."""

from typing import Any

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Fields, Method


def _delivered(array: Any, buffer: Any) -> Any:
    if buffer is None:
        return array
    if not isinstance(buffer, np.ndarray) or buffer.shape != array.shape:
        raise NoKernelError("The buffer does not have the shape of what it is to hold.")
    if buffer.dtype != np.uint8 or not buffer.flags.c_contiguous:
        raise NoKernelError("The buffer is not a contiguous array of bytes.")
    buffer[...] = array
    return None


def _rgb(fields: Fields, /, buffer: Any = None) -> Any:
    return _delivered(fields["rgb"][fields["screen"]], buffer)


def _grayscale(fields: Fields, /, buffer: Any = None) -> Any:
    return _delivered(fields["gray"][fields["screen"]], buffer)


def _colors(fields: Fields, /, buffer: Any = None) -> Any:
    return _delivered(fields["screen"].copy(), buffer)


def _ram(fields: Fields, /, buffer: Any = None) -> Any:
    return _delivered(fields["ram"].copy(), buffer)


def _is_over(fields: Fields, /, with_truncation: bool = True) -> Any:
    return fields["is_over"] or (bool(with_truncation) and fields["is_truncated"])


OBSERVE: dict[str, Method] = {"rgb": _rgb, "grayscale": _grayscale, "ram": _ram}
METHODS: dict[str, Method] = {
    "ale.lives": lambda fields: fields["lives"],
    "ale.game_over": _is_over,
    "ale.game_truncated": lambda fields: fields["is_truncated"],
    "ale.getFrameNumber": lambda fields: fields["frame_number"],
    "ale.getEpisodeFrameNumber": lambda fields: fields["episode_frame_number"],
    "ale.getScreen": _colors,
    "ale.getScreenRGB": _rgb,
    "ale.getScreenGrayscale": _grayscale,
    "ale.getScreenDims": lambda fields: fields["screen"].shape,
    "ale.getRAM": _ram,
    "ale.getRAMSize": lambda fields: len(fields["ram"]),
}
