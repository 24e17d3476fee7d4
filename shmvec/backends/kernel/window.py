"""The window of the render mode "human": the first envs side by side, at a steady pace."""

import math
from collections.abc import Sequence

from shmvec.kernels.twin import Frame

MOST_SHOWN = 16
_LARGEST = (1280, 800)  # pixels; a larger grid is scaled down


class Window:
    """It opens with its first picture. pygame has one display, which all windows take turns on."""

    def __init__(self, title: str, frames_per_second: float) -> None:
        import pygame

        self._title, self._rate = title, frames_per_second
        self._clock = pygame.time.Clock()
        self._opened = False

    def show(self, frames: Sequence[Frame]) -> None:
        """Waits until a frame's time has passed since the last call."""
        import pygame

        columns = math.ceil(math.sqrt(len(frames)))
        rows = math.ceil(len(frames) / columns)
        height, width, _ = frames[0].shape
        zoom = min(1, _LARGEST[0] / (columns * width), _LARGEST[1] / (rows * height))
        tile = max(1, int(width * zoom)), max(1, int(height * zoom))
        size = columns * tile[0], rows * tile[1]

        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size or not self._opened:
            screen = pygame.display.set_mode(size)
            pygame.display.set_caption(self._title)
            self._opened = True
        screen.fill((0, 0, 0))
        for place, frame in enumerate(frames):
            image = pygame.image.frombuffer(frame.data, frame.shape[1::-1], "RGB")
            if image.get_size() != tile:
                image = pygame.transform.smoothscale(image, tile)
            screen.blit(image, (place % columns * tile[0], place // columns * tile[1]))
        pygame.event.pump()
        self._clock.tick(self._rate)
        pygame.display.flip()

    def close(self) -> None:
        if self._opened:
            import pygame

            self._opened = False
            pygame.display.quit()
