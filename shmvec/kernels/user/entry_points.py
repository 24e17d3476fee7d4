"""Finds entry points. Most installations offer no kernel, and a glance at their files shows that
in a fraction of the time that `importlib.metadata` takes to be imported and to parse them all."""

import os
import sys
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def in_group(group: str) -> list["EntryPoint"]:
    finders = [each for each in sys.meta_path if hasattr(each, "find_distributions")]
    if finders == [PathFinder] and not any(_may_name(place, group.encode()) for place in sys.path):
        return []
    from importlib import metadata

    return list(metadata.entry_points(group=group))


def _may_name(place: str, group: bytes) -> bool:
    try:
        names = os.listdir(place or ".")
    except FileNotFoundError:
        return False
    except (OSError, TypeError, ValueError):  # such as an archive
        return True
    records = (name for name in names if name.lower().endswith(("dist-info", "egg-info")))
    return any(group in _content(os.path.join(place, each, "entry_points.txt")) for each in records)


def _content(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
