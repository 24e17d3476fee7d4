"""The live objects that translated code touches, and the places in them that hold values."""

import types
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from shmvec.translate.values import MISSING, Buffer, Value

Access = Literal["attribute", "field", "item", "length", "keys"]
"""An "attribute" is in the object's `__dict__`, and a "field" is one that its C type has."""
Role = Literal["constant", "object", "parameter", "state", "queue", "generator"]


@dataclass(eq=False)
class Node:
    """The objects, one in each env, that the same path leads to."""

    objects: list[Any]
    """Just one if it is shared."""
    kind: type
    name: str
    is_shared: bool
    is_fixed: bool
    """Its numbers are constants, as those of a space or a library's module are."""
    is_watched: bool
    """The caller's own code can reach it, and may change it between steps."""
    home: "Place | None" = None
    places: dict[tuple[Access, Any], "Place"] = field(default_factory=dict)

    def place(self, access: Access, key: Any = None) -> "Place":
        if (access, key) not in self.places:
            self.places[access, key] = Place(self, access, key)
        return self.places[access, key]


def _field(holder: Any, key: str) -> Any:
    try:
        return getattr(holder, key)
    except (AttributeError, ValueError):  # the latter from an empty cell
        return MISSING


def _item(holder: Any, key: Any) -> Any:
    if isinstance(holder, dict):
        return holder.get(key, MISSING)
    return holder[key] if key < len(holder) else MISSING


GETTERS: dict[Access, Callable[[Any, Any], Any]] = {
    "attribute": lambda holder, key: holder.__dict__.get(key, MISSING),
    "field": _field,
    "item": _item,
    "length": lambda holder, _: len(holder),
    "keys": lambda holder, _: tuple(holder),
}


@dataclass(eq=False)
class Place:
    """What is learnt of a place only grows, from one pass to the next."""

    node: Node
    access: Access
    key: Any

    written: bool = False
    mutated: bool = False
    """Its array is changed in place."""
    aliased: bool = False
    """Its array may have a second name."""
    pinned: bool = False
    is_heap: bool = False
    """It holds references to the heap, and no containers or arrays of its own."""
    is_queue: bool = False
    is_read: bool = False
    """C needs the queue's earlier items. Otherwise it keeps only those that it has added."""
    samples: list[Value] = field(default_factory=list)
    """What C assigns to it, or adds to its queue."""
    container: tuple[type, int | None] | None = None
    """A queue's type and `maxlen`."""
    usual_length: int | None = None
    """The length that a queue is given, as long as nothing adds to it."""
    grows: bool = False

    def get(self, holder: Any) -> Any:
        return GETTERS[self.access](holder, self.key)

    def put(self, holder: Any, obj: Any) -> None:
        if self.access == "field":
            if obj is not MISSING:
                setattr(holder, self.key, obj)
            return
        container = holder.__dict__ if self.access == "attribute" else holder
        if obj is not MISSING:
            container[self.key] = obj
        elif self.key in container:
            del container[self.key]

    @property
    def name(self) -> str:
        if self.node.kind is types.CellType:
            return self.node.name
        if self.access in ("length", "keys"):
            return self.node.name
        return self.key if isinstance(self.key, str) else f"{self.node.name}[{self.key!r}]"


@dataclass(eq=False)
class Use:
    """How one pass holds a place."""

    place: Place
    role: Role
    value: Value
    """For a queue, the form of its items."""
    expected: Any = None
    """A constant's object, or the node that an object belongs to."""
    capacity: int = 0
    start: str = ""
    length: str = ""
    """A queue's members. The length is -1 while the place holds no list."""
    may_be_missing: bool = False
    is_rebound: str = ""
    """A member that C sets when it assigns to the place, if Python's object has an identity."""
    generation: Buffer = field(default_factory=Buffer)


def container_of(obj: Any) -> tuple[type, int | None] | None:
    return (type(obj), getattr(obj, "maxlen", None)) if type(obj) in (list, deque) else None
