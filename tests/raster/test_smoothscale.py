"""The shrinker against pygame-ce's smoothscale."""

from pathlib import Path

import numpy as np
import pygame
import pytest

from tests.native.toolchain import CSRC, ISA_FLAGS, load

BUILDS = {**ISA_FLAGS, "portable": ["-U__SSE2__"]}


@pytest.fixture(scope="module", params=BUILDS)
def shrink(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("smoothscale") / "driver.so"
    sources = [Path(__file__).with_name("smoothscale_driver.c"), CSRC / "raster/smoothscale.c"]
    library = load(path, sources, "-O1", *BUILDS[request.param])

    def call(image, width, height):
        guarded = np.full(width * height * 3 + 32, 0xA5, np.uint8)
        library.shrink(image.ctypes, image.shape[1], image.shape[0], guarded.ctypes, width, height)
        assert (guarded[-32:] == 0xA5).all()
        return guarded[:-32].reshape(height, width, 3)

    return call


def smoothscale(image, width, height):
    surface = pygame.Surface(image.shape[1::-1], depth=32)
    pygame.surfarray.blit_array(surface, image.swapaxes(0, 1))
    scaled = pygame.transform.smoothscale(surface, (width, height))
    return pygame.surfarray.array3d(scaled).swapaxes(0, 1)


def test_random_images_shrink_to_pygames_pixels_at_any_ratio(shrink):
    rng = np.random.default_rng(0)
    for trial in range(400):
        shape = rng.integers(1, 70, 2)
        height, width = (int(rng.integers(1, side + 1)) for side in shape)
        image = rng.integers(0, 256, (*shape, 3), np.uint8)
        if trial % 4 == 0:
            image = np.where(image < 16, 0, 255).astype(np.uint8)
        np.testing.assert_array_equal(
            shrink(image, width, height), smoothscale(image, width, height), f"{shape=}"
        )


@pytest.mark.parametrize("size", [(96, 96), (600, 400), (1000, 800), (4, 4)])
def test_a_car_racing_window_shrinks_to_pygames_pixels(shrink, size):
    image = np.random.default_rng(1).integers(0, 256, (800, 1000, 3), np.uint8)
    image[:400, :500] = 255
    np.testing.assert_array_equal(shrink(image, *size), smoothscale(image, *size))


def test_pygames_generic_back_end_rounds_differently(shrink):
    """So CarRacing's kernel must be refused under it."""
    image = np.random.default_rng(2).integers(0, 256, (800, 1000, 3), np.uint8)
    default = pygame.transform.get_smoothscale_backend()
    pygame.transform.set_smoothscale_backend("GENERIC")
    try:
        assert (shrink(image, 96, 96) != smoothscale(image, 96, 96)).any()
    finally:
        pygame.transform.set_smoothscale_backend(default)
