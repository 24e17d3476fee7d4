"""Discs that are stepped one by one against Box2D's, which share a world."""

import ctypes
import os
from pathlib import Path

import Box2D
import numpy as np
import pytest

from tests.native.toolchain import CSRC, load

WORLDS = int(os.environ.get("SHMVEC_DISC_WORLDS", "5"))
DISCS, STEPS = 20, 400


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("disc") / "disc.so"
    parts = [
        CSRC / f"physics/{name}.c" for name in ("disc", "impact", "distance", "ground", "polygon")
    ]
    return load(path, [Path(__file__).with_name("disc_path.c"), *parts], "-O1")


def box2d_paths(edges, densities, launches):
    world = Box2D.b2World(gravity=(0, -10))
    ground = world.CreateStaticBody()
    for x1, y1, x2, y2, friction in edges.tolist():
        ground.CreateEdgeFixture(vertices=[(x1, y1), (x2, y2)], friction=friction)
    discs = []
    for density, (center, impulse) in zip(densities, launches.tolist(), strict=True):
        disc = world.CreateDynamicBody(position=center)
        disc.CreateCircleFixture(
            radius=2 / 30,
            density=density,
            friction=0.1,
            restitution=0.3,
            categoryBits=2,
            maskBits=1,
        )
        disc.ApplyLinearImpulse(impulse, center, True)
        discs.append(disc)
    centers = []
    for _ in range(STEPS):
        world.Step(1 / 50, 180, 60)
        centers.append([tuple(disc.position) for disc in discs])
    return np.array(centers, np.float32).swapaxes(0, 1), sum(not disc.awake for disc in discs)


def test_discs_bounce_roll_and_sleep_as_box2ds_do(library):
    rng = np.random.default_rng(0)
    sleepers = 0
    for _ in range(WORLDS):
        heights = rng.uniform(0, 4, 11)
        heights[4:7] = 2
        chain = [(2 * i, heights[i], 2 * i + 2, heights[i + 1], 0.1) for i in range(10)]
        edges = np.array([(0, 0, 20, 0, 0.2), *chain], np.float32)
        densities = rng.choice([3.5, 0.7], DISCS).tolist()
        centers = rng.uniform((-0.2, 0), (20.2, 6), (DISCS, 2))
        impulses = rng.normal(size=(DISCS, 2)) * rng.choice([0, 0.02, 0.3, 1.5], (DISCS, 1))
        launches = np.stack([centers, impulses], axis=1).astype(np.float32)

        expected, asleep = box2d_paths(edges, densities, launches)
        sleepers += asleep
        for density, launch, wanted in zip(densities, launches, expected, strict=True):
            path = np.empty((STEPS, 2), np.float32)
            ground = edges.ctypes, len(edges)
            library.follow_disc(*ground, ctypes.c_float(density), launch.ctypes, path.ctypes, STEPS)
            np.testing.assert_array_equal(path, wanted)
    assert sleepers > 0
