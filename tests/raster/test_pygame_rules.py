"""Built-in kernels draw by the rules of the pygame that is installed.

`other_pygames.sh` compares with real installations of other versions.
"""

import itertools
import sys

import gymnasium
import numpy as np
import pygame
import pytest

import shmvec
from shmvec._binding import lib
from shmvec.kernels import pygame_rules

UNJOINED = lib.SHMVEC_UNJOINED_AALINES
ORIGINAL = UNJOINED | lib.SHMVEC_CLIPPED_LINES | lib.SHMVEC_TRUNCATED_CROSSINGS


def install(folder, name, version):
    """Leaves the package's first file and its metadata, as pip would."""
    source = f"# {name} {version}\n"
    (folder / "pygame").mkdir(exist_ok=True)
    (folder / "pygame/__init__.py").write_text(source)
    info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "RECORD").write_text(f"pygame/__init__.py,,{len(source)}\n")


@pytest.mark.parametrize(
    ("installs", "rules"),
    [
        ([], 0),
        ([("pygame-ce", "2.5.2")], 0),
        ([("pygame-ce", "2.10.0.dev1")], 0),
        ([("pygame-ce", "2.4.1")], UNJOINED),
        ([("pygame", "2.5.2")], ORIGINAL | lib.SHMVEC_INTEGER_CROSSINGS),
        ([("pygame-ce", "2.5.8"), ("pygame", "2.6.1")], ORIGINAL),
        ([("pygame", "2.6.1"), ("pygame-ce", "2.4.1")], UNJOINED),
    ],
)
def test_the_last_install_decides_and_is_not_imported(installs, rules, tmp_path, monkeypatch):
    for name, version in installs:
        install(tmp_path, name, version)
    monkeypatch.delitem(sys.modules, "pygame")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert pygame_rules.installed_rules.__wrapped__() == rules
    assert "pygame" not in sys.modules


def test_frames_that_workers_draw_follow_the_rules(monkeypatch):
    def frames(make, **options):
        envs = make("MountainCar-v0", 2, render_mode="rgb_array", **options)
        envs.reset(seed=0)
        drawn = np.array(envs.render())
        envs.close()
        return drawn

    def segment_by_segment(surface, points, closed, color):
        for start, end in itertools.pairwise(points):
            pygame.draw.aaline(surface, color, start, end)

    with monkeypatch.context() as patch:
        patch.setattr(pygame.draw, "aalines", segment_by_segment)
        expected = frames(gymnasium.make_vec, vectorization_mode="sync")
    assert not np.array_equal(frames(shmvec.make_vec, backend="kernel"), expected)
    monkeypatch.setattr(pygame_rules, "installed_rules", lambda: UNJOINED)
    assert np.array_equal(frames(shmvec.make_vec, backend="kernel", num_workers=2), expected)
