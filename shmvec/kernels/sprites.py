"""Images from the installed Gymnasium, and their pasting onto frames with pygame-ce."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium
from gymnasium.error import DependencyNotInstalled

from shmvec.kernels.twin import Frame

if TYPE_CHECKING:
    from pygame import Surface


def require_pygame(purpose: str) -> None:
    try:
        import pygame  # noqa: F401
    except ImportError as error:
        raise DependencyNotInstalled(
            f'{purpose} needs pygame-ce. Run `pip install "shmvec[render]"`.'
        ) from error


def sprite_path(name: str) -> Path:
    return Path(gymnasium.__file__).parent / "envs" / f"{name}.png"


@lru_cache(maxsize=256)
def sprite(name: str, size: tuple[int, int] | None = None) -> "Surface":
    """The image, stretched to `size` without smoothing. It is shared: do not draw on it."""
    import pygame

    image = pygame.image.load(sprite_path(name))
    return image if size is None else pygame.transform.scale(image, size)


@contextmanager
def patch(frame: Frame, left: int, top: int, width: int, height: int) -> Iterator["Surface"]:
    """Lends a rectangle of the frame as a 32-bit surface, since blending depends on the depth."""
    import pygame

    height_of_frame, width_of_frame, _ = frame.shape
    whole = pygame.image.frombuffer(frame.data, (width_of_frame, height_of_frame), "RGB")
    surface = pygame.Surface((width, height), depth=32)
    surface.blit(whole, (-left, -top))
    yield surface
    whole.blit(surface, (left, top))


def paste(frame: Frame, image: "Surface", left: int, top: int) -> None:
    with patch(frame, left, top, *image.get_size()) as surface:
        surface.blit(image, (0, 0))
