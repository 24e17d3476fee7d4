"""What CarRacing needs of the installed pygame-ce: its typeface, and that it draws as we do."""

import hashlib
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Fields

if TYPE_CHECKING:
    from pygame.font import Font

# As in csrc/envs/box2d/car_racing/scene.h.
_CHARACTERS = "0123456789-"
_GLYPH_WIDTH, _GLYPH_HEIGHT, _GLYPH_MARGIN = 32, 64, 8

_PROBE_DIGEST = "afe24252872923d8"
"""Of `_probe()` under pygame-ce 2.5.8, with the SSE2 back end of smoothscale."""


def _probe() -> bytes:
    """A small picture made with each pygame function that an observation depends on."""
    import pygame
    from pygame import gfxdraw

    surface = pygame.Surface((125, 100), depth=32)
    for i in range(24):
        color = (i * 53 % 256, i * 101 % 256, i * 197 % 256)
        corners = [
            (n * n * 37 % 165 - 20.5, n * n * 59 % 141 - 20.5) for n in range(4 * i, 4 * i + 4)
        ]
        if i % 3:
            gfxdraw.aapolygon(surface, corners, color)
            gfxdraw.filled_polygon(surface, corners, color)
        else:
            pygame.draw.polygon(surface, color, corners)
    shrunk = pygame.transform.smoothscale(surface, (96, 96))
    return pygame.image.tobytes(surface, "RGB") + pygame.image.tobytes(shrunk, "RGB")


def require_known_pixels() -> None:
    """Refuses a pygame that would give Gymnasium other observations than the kernel's."""
    import pygame

    if hashlib.sha256(_probe()).hexdigest()[:16] != _PROBE_DIGEST:
        raise NoKernelError(
            f"The kernel gives the pixels of pygame-ce 2.5.8 with its SSE2 or NEON smoothscale, "
            f"and this pygame ({pygame.version.ver}, "
            f"{pygame.transform.get_smoothscale_backend()}) draws others."
        )


def _brightness(font: "Font", text: str) -> NDArray[np.uint8]:
    """By column, then by row."""
    import pygame

    image = font.render(text, True, (255, 255, 255), (0, 0, 0))
    return np.asarray(pygame.surfarray.array3d(image)[..., 0], np.uint8)


def _advances(font: "Font") -> NDArray[np.int32]:
    """Kerned, in 64ths of a pixel. pygame tells only whole pixels, so this measures 64 repeats."""

    def length(text: str) -> int:
        return font.size(f"{text}|" * 65)[0] - font.size(f"{text}|")[0]

    alone = {text: length(text) for text in [*_CHARACTERS, ""]}
    return np.array([[length(a + b) - alone[b] for b in alone] for a in _CHARACTERS], np.int32)


def _typeset(
    text: str, glyphs: NDArray[np.uint8], advances: NDArray[np.int32]
) -> NDArray[np.uint8]:
    """The kernel's way to set a line of text."""
    indices = [_CHARACTERS.index(character) for character in text]
    lefts = np.cumsum([0, *advances[indices, [*indices[1:], -1]]]) // 64
    line = np.zeros((lefts[-1] + _GLYPH_WIDTH, _GLYPH_HEIGHT), np.uint8)
    for index, left in zip(indices, lefts, strict=False):
        line[left : left + _GLYPH_WIDTH] |= glyphs[index]
    return line[: lefts[-1]]


@cache
def score_font() -> Fields:
    """The kernel's fields for the typeface of the score."""
    import pygame

    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), 42)
    refusal = NoKernelError("The kernel cannot set the score as this pygame's font does.")
    every_pair = "".join(a + b for a in _CHARACTERS for b in _CHARACTERS)
    expected = _brightness(font, every_pair)
    height = expected.shape[1]
    rows = slice(_GLYPH_MARGIN, _GLYPH_MARGIN + height)

    glyphs = np.zeros((len(_CHARACTERS), _GLYPH_WIDTH, _GLYPH_HEIGHT), np.uint8)
    for glyph, character in zip(glyphs, _CHARACTERS, strict=True):
        image = _brightness(font, character)
        if (
            len(image) > _GLYPH_WIDTH
            or image.shape[1] != height
            or rows.stop > _GLYPH_HEIGHT - _GLYPH_MARGIN
        ):
            raise refusal
        glyph[: len(image), rows] = image
    advances = _advances(font)
    if not np.array_equal(_typeset(every_pair, glyphs, advances)[:, rows], expected):
        raise refusal
    return {"glyphs": glyphs.ravel(), "advances": advances.ravel(), "text_height": height}
