"""Watches what the program took from objects that the caller can change between steps."""

import gc
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from shmvec.translate.heap.pools import is_helper
from shmvec.translate.heap.transfer import walk
from shmvec.translate.places import Place
from shmvec.translate.values import MISSING

LARGEST_WATCHED = 1 << 20
"""The bytes of an array. A larger one is watched by its identity alone."""
_MOST_ON_HEAP = 512  # items of a table that are watched
_SETTLED = (
    "__globals__",
    "__closure__",
    "__func__",
    "__self__",
    "func",
    "args",
    "keywords",
    "maxlen",
)


def guards(places: Iterable[tuple[Place, Any]], arrays: Iterable[Any]) -> tuple[Any, ...]:
    """For `_quick.unchanged`: these places of these holders, and these arrays, as they are now."""
    found = [guard for place, holder in places for guard in _of_place(place, holder)]
    found += [guard for each in arrays for guard in _of_contents(each)]
    return (MISSING, *(part for guard in found for part in guard))


def _of_place(place: Place, holder: Any) -> Iterator[tuple[Any, Any, Any]]:
    obj = place.get(holder)
    if place.access in ("length", "keys"):
        yield holder, MISSING, len(holder)
        for key in obj if place.access == "keys" else ():
            yield holder, key, holder[key]
        return
    if place.access == "attribute":
        own = holder.__dict__
        # A class shows only a proxy, which is slow to say that it lacks a name.
        yield own if isinstance(own, dict) else gc.get_referents(own)[0], place.key, obj
    elif not isinstance(holder, tuple) and not (place.access == "field" and _is_settled(place)):
        yield holder, place.key, obj
    yield from _of_contents(obj)
    if place.is_heap:
        yield from itertools.islice(_of_objects(obj), _MOST_ON_HEAP)


def _of_objects(root: Any) -> Iterator[tuple[Any, Any, Any]]:
    for obj in walk(root):
        inner = vars(obj) if is_helper(type(obj)) and hasattr(obj, "__dict__") else obj
        if isinstance(inner, list | dict | set | deque):
            yield inner, MISSING, len(inner)
        if isinstance(inner, list | dict):
            pairs = inner.items() if isinstance(inner, dict) else enumerate(inner)
            yield from ((inner, key, item) for key, item in pairs)
        yield from _of_contents(obj)


def _is_settled(place: Place) -> bool:
    """Whether Python itself keeps it from being assigned to."""
    return place.key in _SETTLED and place.node.kind.__module__ in (
        "builtins",
        "functools",
        "collections",
    )


def _of_contents(obj: Any) -> Iterator[tuple[Any, Any, Any]]:
    if isinstance(obj, tuple):
        for each in obj:
            yield from _of_contents(each)
    elif isinstance(obj, np.ndarray):
        whole = obj if obj.flags.forc or not isinstance(obj.base, np.ndarray) else obj.base
        if whole.flags.forc and whole.nbytes <= LARGEST_WATCHED:
            yield whole, None, whole.tobytes("A")
