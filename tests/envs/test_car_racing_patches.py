"""CarRacing's band painter against pygame-ce, on random quadrilaterals."""

import os
from pathlib import Path

import numpy as np
import pygame
import pytest
from pygame import gfxdraw

from tests.native.toolchain import CSRC, load

TRIALS = int(os.environ.get("SHMVEC_RASTER_TRIALS", "150")) // 25
WINDOW = (1000, 800)

# Each gives the corners of one patch. Many of them cross themselves.
CORNERS = {
    "clipped": lambda rng: rng.integers(-400, 1400, (4, 2)),
    "small": lambda rng: rng.integers(0, WINDOW) + rng.integers(-12, 12, (4, 2)),
    "flat or upright": lambda rng: (
        rng.integers(0, WINDOW) + rng.integers(-3, 4, (4, 2)) * rng.permutation([1, 170])
    ),
    "on a grid": lambda rng: rng.integers(0, WINDOW) + rng.integers(-1, 2, (4, 2)) * 90,
    "on the border": lambda rng: (
        rng.integers(0, 2, (4, 2)) * (1000, 700) + (0, 100) + rng.integers(-3, 3, (4, 2))
    ),
    "as large as the field": lambda rng: rng.integers(-8000, 8000, (4, 2)),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("patches") / "patches.so"
    sources = [Path(__file__).with_name("car_racing_patches.c"), CSRC / "raster/smoothscale.c"]
    sources += [CSRC / f"envs/box2d/car_racing/{job}.c" for job in ("band", "shrink")]
    return load(path, sources, "-O1")


@pytest.mark.parametrize("kind", CORNERS)
def test_window_and_observation_are_pygames(library, kind):
    rng = np.random.default_rng(0)
    for _ in range(TRIALS):
        surface, patches = pygame.Surface(WINDOW, depth=32), []
        for _ in range(8):
            corners, color = CORNERS[kind](rng), rng.bytes(3)
            gfxdraw.aapolygon(surface, corners.tolist(), tuple(color))
            gfxdraw.filled_polygon(surface, corners.tolist(), tuple(color))
            patches.append([*corners.ravel(), int.from_bytes(color, "big")])
        surface.fill(0, (0, 0, 1000, 100))
        surface = pygame.transform.flip(surface, False, True)
        shrunk = pygame.transform.smoothscale(surface, (96, 96))

        obs, window = np.empty(96 * 96 * 3, np.uint8), np.empty(1000 * 800 * 3, np.uint8)
        library.paint(np.array(patches, np.int32).ctypes, len(patches), obs.ctypes, window.ctypes)
        for ours, theirs in ((window, surface), (obs, shrunk)):
            expected = np.frombuffer(pygame.image.tobytes(theirs, "RGB"), np.uint8)
            assert np.count_nonzero(ours != expected) == 0, patches
