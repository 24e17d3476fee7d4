"""What is known of the objects on the heap, and the layout of their cells."""

import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from shmvec.translate import sources
from shmvec.translate.code import Code
from shmvec.translate.places import Node, Place
from shmvec.translate.records import Keeper, Record, is_array, is_constant, is_tuple
from shmvec.translate.values import (
    ABSENT,
    MISSING,
    Buffer,
    Compound,
    Const,
    Items,
    Marker,
    Scalar,
    Value,
    is_number,
    parts,
)

if TYPE_CHECKING:
    from shmvec.translate.heap.transfer import Transfer
    from shmvec.translate.survey import Survey

Sort = tuple[type, Any]
"""A type, with an array's dtype and shape, a deque's `maxlen`, or the fixed keys of a dict."""
DICTS = (dict, OrderedDict, defaultdict)
GENERATORS: dict[type, int] = {np.random.Generator: 40, np.random.RandomState: 2512}  # bytes
ITEM, KEY, IS_ADDED = 0, 1, 2
"""The slots of a cell, where it has no named fields. A set is a log of additions and removals."""
_MOST_FIXED_KEYS = 64
_FOREIGN = Marker("an object that C cannot hold")


def is_generator(obj: Any) -> bool:
    return type(obj) is np.random.Generator and type(obj.bit_generator) is np.random.PCG64


def is_helper(kind: type) -> bool:
    """Whether it is a user's class whose instances are nothing but their attributes."""
    bases = [base for base in kind.__mro__[:-1] if base.__module__ not in ("abc", "typing")]
    is_python = all(base.__flags__ & 1 << 9 for base in bases) and not any(
        "__new__" in vars(b) for b in bases
    )
    is_users = bool(bases) and not any(sources.is_library(base.__module__) for base in bases)
    return is_python and is_users and not hasattr(kind, "__del__")


def field_of(obj: Any, name: str) -> Any:
    if isinstance(obj, dict):
        return obj[name]
    if isinstance(getattr(type(obj), name, None), types.MemberDescriptorType):
        return getattr(obj, name, MISSING)
    return getattr(obj, "__dict__", {}).get(name, MISSING)


@dataclass(eq=False)
class Slot:
    """A place in the state, or a part of each cell of a pool."""

    samples: list[Value] = field(default_factory=list)
    signatures: set[Any] = field(default_factory=set)
    pools: dict[Sort, "Pool"] = field(default_factory=dict)
    written: bool = False


@dataclass(eq=False)
class Pool:
    """Objects of one sort that may meet in one variable, and so must have one layout."""

    heap: "Heap"
    sort: Sort
    slots: dict[Any, Slot] = field(default_factory=dict)
    specimens: list[Any] = field(default_factory=list)
    lengths: set[int] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)
    """Of "changed", "resized" and "iterated"."""
    joined: "Pool | None" = None

    def __post_init__(self) -> None:
        node = Node([], self.kind, "", False, False, False)
        self.place = Place(node, "item", "an array in a list or object")
        """Collects what is learnt of arrays, as any other place does."""

    @property
    def root(self) -> "Pool":
        return self.joined.root if self.joined else self

    @property
    def kind(self) -> type:
        return self.sort[0]

    @property
    def keys(self) -> tuple[str, ...] | None:
        return self.sort[1] if self.kind in DICTS and isinstance(self.sort[1], tuple) else None

    @property
    def has_fields(self) -> bool:
        return self.keys is not None or is_helper(self.kind)

    @property
    def is_changed(self) -> bool:
        return "changed" in self.traits or self.place.mutated

    @property
    def fixed_length(self) -> int | None:
        is_fixed = len(self.lengths) == 1 and "resized" not in self.traits
        return min(self.lengths) if is_fixed else None


@dataclass(eq=False)
class Handle(Compound):
    """Its one part is the object's offset."""

    among: Pool

    @property
    def pool(self) -> Pool:
        return self.among.root

    @property
    def text(self) -> str:
        assert isinstance(self.parts[0], Scalar)
        return self.parts[0].text

    @property
    def kind(self) -> type:
        return self.among.kind

    @property
    def family(self) -> Hashable:
        return Handle, self.among.sort

    def meet(self, other: Compound) -> None:
        assert isinstance(other, Handle)
        self.among.heap.unite(self.pool, other.pool)

    def read(self, record: Record, memory: Any, row: int) -> Any:
        return self.among.heap.transfer.fetch(self.pool, record.number(self.text, memory, row))

    def write(self, record: Record, memory: Any, obj: Any, row: int) -> bool:
        offset = self.among.heap.transfer.place(self.pool, obj)
        record.set_number(self.text, memory, offset, row)
        return offset != 0


@dataclass(eq=False)
class Fixture(Compound):
    """An object that is always the same one, such as the env, to which the heap refers."""

    heap: "Heap"
    node: Node

    @property
    def kind(self) -> type:
        return self.node.kind

    @property
    def family(self) -> Hashable:
        return self.node

    def read(self, record: Record, memory: Any, row: int) -> Any:
        return self.heap.transfer.holder_of(self.node)

    def write(self, record: Record, memory: Any, obj: Any, row: int) -> bool:
        return obj is self.read(record, memory, row)


@dataclass
class Cell:
    """How one pass lays a pool out."""

    number: int
    record: Record
    forms: dict[Any, Value | None] = field(default_factory=dict)
    """None for a slot that nothing has been seen in."""


class Heap:
    transfer: "Transfer"
    """Of the env that is being moved."""

    def __init__(self, survey: "Survey") -> None:
        self._survey = survey
        self.sites: set[Hashable] = set()
        """The expressions that make their objects here."""
        self.loose_keys: set[str] = set()
        """Those of dicts that gain or lose keys."""
        self.forget()

    def forget(self) -> None:
        self._pools: dict[Hashable, Pool] = {}
        self._members: dict[int, Pool] = {}
        self._homes: dict[Place, Slot] = {}

    def begin(self) -> None:
        self.cells: dict[Pool, Cell] = {}
        self._buffers: dict[Pool, Buffer] = {}

    # Sorts

    def sort_of(self, obj: Any) -> Sort | None:
        kind = type(obj)
        if kind in (list, set, deque):
            return kind, getattr(obj, "maxlen", None)
        if kind is defaultdict:
            return (kind, obj.default_factory) if is_constant(obj.default_factory) else None
        if kind in DICTS:
            return kind, self.fixed_keys(obj)
        if kind is np.ndarray:
            is_plain = is_array(obj) and obj.flags.c_contiguous
            return (kind, (obj.dtype, obj.shape)) if is_plain else None
        if kind is np.random.RandomState:
            return (kind, None) if str(obj).endswith("(MT19937)") else None
        return (kind, None) if is_generator(obj) or is_helper(kind) else None

    def fixed_keys(self, keys: Any) -> tuple[str, ...] | None:
        """A dict with a few words for keys is laid out as an instance is."""
        is_few = 0 < len(keys) <= _MOST_FIXED_KEYS and self.loose_keys.isdisjoint(keys)
        return tuple(keys) if is_few and all(type(key) is str for key in keys) else None

    def pool(self, sort: Sort, site: Hashable) -> Pool:
        """Only containers without fields are told apart by where they come from."""
        is_general = sort[0] in (list, set, deque, *DICTS) and not isinstance(sort[1], tuple)
        key = sort, site if is_general else None
        if key not in self._pools:
            self._pools[key], self._survey.changed = Pool(self, sort), True
        return self._pools[key].root

    @property
    def is_used(self) -> bool:
        return bool(self._pools or self._homes)

    # Learning

    def note(self, pool: Pool, trait: str) -> None:
        if trait not in pool.traits:
            pool.traits.add(trait)
            self._survey.changed = True

    def unite(self, kept: Pool, other: Pool) -> None:
        kept, other = kept.root, other.root
        if kept is other:
            return
        other.joined, self._survey.changed = kept, True
        kept.traits |= other.traits
        kept.lengths |= other.lengths
        kept.specimens += other.specimens
        for key, slot in other.slots.items():
            own = kept.root.slots.setdefault(key, Slot())
            own.samples += slot.samples
            for sort, pool in list(slot.pools.items()):
                self.unite(own.pools.setdefault(sort, pool), pool)

    def holds(self, obj: Any) -> bool:
        """Whether the object, or a part of this tuple, has been seen on the heap."""
        return any(map(self.holds, obj)) if is_tuple(obj) else id(obj) in self._members

    def samples_of(self, place: Place, objects: list[Any]) -> list[Value]:
        if place not in self._homes:
            self._homes[place], self._survey.changed = Slot(), True
            for each in objects:
                self._adopt(self._homes[place], each)
        return self._homes[place].samples

    def slot(self, pool: Pool, key: Any) -> Slot:
        """A field is looked at only once C needs it. Python's object keeps the others."""
        if key not in pool.slots:
            slot = pool.slots[key] = Slot()
            if pool.has_fields:
                slot.samples += [] if pool.keys else [ABSENT]  # first, as a new cell is blank
                for each in list(pool.specimens):
                    self._adopt(slot, field_of(each, key))
        return pool.slots[key]

    def _adopt(self, slot: Slot, obj: Any) -> None:
        signature = self._signature(slot, obj)
        if signature not in slot.signatures:
            slot.signatures.add(signature)
            slot.samples.append(self._sample(slot, obj))
            self._survey.changed = True

    def _signature(self, slot: Slot, obj: Any) -> Any:
        if is_number(obj):
            return type(obj)
        if is_tuple(obj):
            return type(obj), *(self._signature(slot, each) for each in obj)
        if not (sort := self.sort_of(obj)):
            return (type(obj), obj) if isinstance(obj, str) else id(obj)
        if sort not in slot.pools:
            slot.pools[sort] = self.pool(sort, slot)
        self._enrol(slot.pools[sort].root, obj)
        return sort

    def _sample(self, slot: Slot, obj: Any) -> Value:
        if is_number(obj):
            return Scalar(type(obj), "")
        if is_tuple(obj):
            return Items(type(obj), tuple(self._sample(slot, each) for each in obj), frozen=True)
        if sort := self.sort_of(obj):
            return Handle((Scalar(np.int32, ""),), slot.pools[sort])
        if is_constant(obj) or (isinstance(obj, types.FunctionType) and not obj.__closure__):
            return Const(obj)
        if isinstance(obj, gymnasium.Env | gymnasium.Space) and (node := self._survey.node_of(obj)):
            return Fixture((), self, node)
        return Const(_FOREIGN)

    def _enrol(self, pool: Pool, obj: Any) -> None:
        if id(obj) in self._members:
            self.unite(self._members[id(obj)], pool)
            return
        self._members[id(obj)], self._survey.changed = pool, True
        pool.specimens.append(obj)
        if pool.has_fields:
            for name, slot in list(pool.slots.items()):
                self._adopt(slot, field_of(obj, name))
        elif pool.kind in (list, set, deque, *DICTS):
            pool.lengths.add(len(obj))
            for key, each in contents_of(obj):
                self._adopt(self.slot(pool.root, key), each)

    # One pass

    def cell(self, pool: Pool) -> Cell:
        if pool not in self.cells:
            number = len(self.cells) + 2  # after the list of originals, and what C never opens
            cell = self.cells[pool] = Cell(number, Record(f"cell_{number}", is_tight=True))
            if not pool.has_fields and pool.kind in (list, set, deque, *DICTS):
                keys = [KEY, IS_ADDED] if pool.kind is set else [ITEM]
                for key in [*keys, *([KEY] if pool.kind in DICTS else [])]:
                    cell.forms[key] = self._new_form(pool, key)
        return self.cells[pool]

    def form(self, pool: Pool, key: Any) -> Value | None:
        forms = self.cell(pool).forms
        if key not in forms:
            forms[key] = self._new_form(pool, key)
        return forms[key]

    def _new_form(self, pool: Pool, key: Any) -> Value | None:
        samples = [Scalar(bool, "")] if key == IS_ADDED else self.slot(pool, key).samples
        name = key if isinstance(key, str) else ("item", "key", "is_added")[key]
        keeper = Keeper(Code(), self.cells[pool].record, name)
        return keeper.form(list(samples)) if samples else None

    def admit(self, pool: Pool, key: Any, value: Value) -> Value | None:
        """The slot's form, if this pass has room for the value. If not, the next one will."""
        form = self.form(pool, key)
        if form and Keeper(Code(), self.cell(pool).record, "").fits(form, value, {}):
            return form
        self.slot(pool.root, key).samples.append(value)
        self._survey.changed = True
        return None

    def buffer(self, pool: Pool) -> Buffer:
        """What all arrays of the pool lie in, since any two of them may be one."""
        return self._buffers.setdefault(pool, Buffer(pool.place, pristine=False, pool=pool))


def contents_of(container: Any) -> Iterator[tuple[int, Any]]:
    for each in container:
        yield KEY if isinstance(container, set | dict) else ITEM, each
    for each in container.values() if isinstance(container, dict) else ():
        yield ITEM, each


def handles_in(form: Value | None) -> list[Handle]:
    return [part for part in parts(form, {}) if isinstance(part, Handle)] if form else []
