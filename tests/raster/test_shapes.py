"""The rasteriser against the installed pygame or pygame-ce, shape by shape."""

import ctypes
import math
import os
from pathlib import Path

import numpy as np
import pygame
import pytest
from pygame import draw, gfxdraw

from shmvec._binding import lib
from shmvec.kernels.pygame_rules import installed_rules, rules_of
from tests.native.toolchain import CSRC, load

TRIALS = int(os.environ.get("SHMVEC_RASTER_TRIALS", "100"))
WIDTH, HEIGHT = 61, 47
RULES = installed_rules()

# Each takes a surface, a colour, points and a size, which is a radius or a line's width.
PYGAME = {
    "clear": lambda s, c, p, size: s.fill(c),
    "polygon": lambda s, c, p, size: draw.polygon(s, c, p),
    "circle": lambda s, c, p, size: draw.circle(s, c, p[0], size),
    "open lines": lambda s, c, p, size: draw.lines(s, c, False, p, size),
    "closed lines": lambda s, c, p, size: draw.lines(s, c, True, p, size),
    "aaline": lambda s, c, p, size: draw.aaline(s, c, p[0], p[1]),
    "open aalines": lambda s, c, p, size: draw.aalines(s, c, False, p),
    "closed aalines": lambda s, c, p, size: draw.aalines(s, c, True, p),
    "filled_polygon": lambda s, c, p, size: gfxdraw.filled_polygon(s, p, c),
    "aapolygon": lambda s, c, p, size: gfxdraw.aapolygon(s, p, c),
    "filled_circle": lambda s, c, p, size: gfxdraw.filled_circle(s, *map(int, p[0]), size, c),
    "aacircle": lambda s, c, p, size: gfxdraw.aacircle(s, *map(int, p[0]), size, c),
}
SHAPES = [shape for shape in PYGAME if shape != "clear"]

POINTS = {
    "inside": lambda rng, n: rng.uniform(0, (WIDTH, HEIGHT), (n, 2)),
    "clipped": lambda rng, n: rng.uniform(-40, 100, (n, 2)),
    "whole": lambda rng, n: rng.integers(-5, 65, (n, 2)),
    "tiny": lambda rng, n: rng.uniform(-2, 60, 2) + rng.uniform(-2, 2, (n, 2)),
    "degenerate": lambda rng, n: rng.choice([-3, 7, 7.5, 30], (n, 2)),
    "on the border": lambda rng, n: (
        rng.integers(0, 2, (n, 2)) * (WIDTH, HEIGHT) + rng.integers(-8, 5, (n, 2)) / 4
    ),
    "far": lambda rng, n: rng.uniform(-1, 1, (n, 2)) * rng.choice([60, 900, 16000], (n, 1)),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("raster") / "shapes.so"
    sources = [Path(__file__).with_name("shapes.c"), CSRC / "raster/painter.c"]
    sources.append(CSRC / "raster/aalines.c")
    return load(path, sources, "-O1")


def paint(library, shape, frame, color, points, size, left=0, flipped=False, rules=RULES):
    points = np.ascontiguousarray(points, np.float64)
    height, width, _ = frame.shape
    rgb = int.from_bytes(bytes(color), "big")
    place = frame.ctypes, width, height, left, ctypes.c_bool(flipped)
    figure = rgb, points.ctypes, len(points), ctypes.c_double(size)
    library.paint(shape.encode(), *place, *figure, rules)


def assert_same(library, rng, shape, points, size, left=0, flipped=False, extent=(WIDTH, HEIGHT)):
    """Draws over noise, so that every blend shows. True if the shape changed a pixel."""
    noise = rng.integers(0, 256, (*extent, 3), np.uint8)
    color = rng.integers(0, 256, 3).tolist()
    surface = pygame.Surface(extent, depth=32)
    pygame.surfarray.blit_array(surface, noise)
    PYGAME[shape](surface, color, points.tolist(), size)

    window = np.s_[:: -1 if flipped else 1, left:]
    before = noise.transpose(1, 0, 2)[window]
    frame = before.copy()
    paint(library, shape, frame, color, points, size, left, flipped)
    expected = pygame.surfarray.array3d(surface).transpose(1, 0, 2)[window]
    assert np.array_equal(frame, expected), (points.tolist(), size, left, flipped)
    return not np.array_equal(frame, before)


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize("shape", PYGAME)
def test_random_shapes_equal_pygames(library, shape, kind):
    rng = np.random.default_rng(0)
    visible = 0
    for _ in range(TRIALS):
        points = POINTS[kind](rng, rng.integers(3, 8))
        size = int(rng.integers(0, 45) if "circle" in shape else rng.choice([0, 1, 1, 2, 3, 6]))
        if RULES & lib.SHMVEC_CLIPPED_LINES and "lines" in shape:
            size = min(size, 1)  # no built-in kernel draws a wider one
        left, flipped = int(rng.choice([0, 0, 17])), bool(rng.integers(2))
        visible += assert_same(library, rng, shape, points, size, left, flipped)
    assert visible > TRIALS // 20


@pytest.mark.parametrize("shape", ["circle", "filled_circle", "aacircle"])
def test_circles_of_every_radius_equal_pygames(library, shape):
    rng = np.random.default_rng(0)
    for radius in range(1, 100):
        assert assert_same(library, rng, shape, np.array([[101, 101]]), radius, extent=(203, 203))
    for radius in range(100, 800, 7):
        angle = rng.uniform(0, 2 * math.pi)
        center = np.array([[30 + radius * math.cos(angle), 23 + radius * math.sin(angle)]])
        assert assert_same(library, rng, shape, center, radius)


def test_an_outline_wraps_around_at_16_bits_as_in_gfxdraw(library):
    rng = np.random.default_rng(0)
    for _ in range(TRIALS):
        points = rng.uniform(0, 40, (4, 2)) + np.array([0, rng.choice([32750, 65536])])
        assert_same(library, rng, "aapolygon", points, 0)


@pytest.mark.parametrize("rules", [0, rules_of("pygame", "2.6.1"), rules_of("pygame", "2.5.2")])
@pytest.mark.parametrize("shape", SHAPES)
def test_wild_coordinates_stay_inside_the_frame(library, shape, rules):
    rng = np.random.default_rng(0)
    wild = [0, 5.5, 40, 32767, 32768, 1e6, 2**29, 2**31, 1e19, 1e300, 1e-30, math.inf, math.nan]
    guarded = np.zeros((3, HEIGHT, WIDTH, 3), np.uint8)
    for _ in range(10 * TRIALS):
        points = rng.choice(wild, (5, 2), p=[0.13] * 7 + [0.015] * 6) * rng.choice([-1, 1], (5, 2))
        size = rng.choice(wild) if "circle" in shape else rng.choice([-1, 1, 2, 2**31 - 1])
        paint(library, shape, guarded[1], (255, 255, 255), points, size, rules=rules)
    assert guarded[1].any()
    assert not guarded[::2].any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("value", [math.nan, math.inf, -1e18])
def test_a_shape_that_has_no_place_is_left_out(library, shape, value):
    frame = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    paint(library, shape, frame, (255, 255, 255), [(value, 5), (9, value), (30, 30)], 3)
    assert not frame.any()


def test_rotation_equals_vector2s(library):
    rng = np.random.default_rng(0)
    quarters = np.arange(-9, 10)[:, None] * math.pi / 2 + [0, 9e-7, -9e-7, 1.1e-6, -1.1e-6]
    for angle in [*quarters.flat, *rng.uniform(-50, 50, 1000)]:
        point = rng.uniform(-100, 100, 2)
        expected = pygame.Vector2(*point).rotate_rad(angle)
        library.rotate(point.ctypes, ctypes.c_double(angle))
        assert point.tolist() == list(expected)
