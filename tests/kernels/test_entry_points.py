"""The glance that spares most programs `importlib.metadata` must miss nothing that it finds."""

import shutil

import pytest

from shmvec.kernels.user import entry_points


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("place", "record"),
    [("site", "rooms-1.dist-info"), ("site", "Rooms.EGG-INFO"), ("rooms-1.egg", "EGG-INFO")],
)
def test_each_form_of_installation_is_found(tmp_path, monkeypatch, place, record, zipped):
    assert entry_points.in_group("shmvec.rooms") == []
    (folder := tmp_path / place / record).mkdir(parents=True)
    (folder / "PKG-INFO").write_text("Name: rooms\nVersion: 1\n")
    (folder / "entry_points.txt").write_text("[shmvec.rooms]\nRoom-v0 = rooms:add\n")
    if zipped:
        archive = shutil.make_archive(tmp_path / "archive", "zip", folder.parent)
        shutil.rmtree(folder.parent)
        shutil.move(archive, folder.parent)
    monkeypatch.syspath_prepend(folder.parent)
    assert [each.name for each in entry_points.in_group("shmvec.rooms")] == ["Room-v0"]
