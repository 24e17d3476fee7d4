"""Lays the heap out, and moves an env's objects into it and out of it."""

import pickle
import struct
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.translate import generators
from shmvec.translate.heap.access import plain_size
from shmvec.translate.heap.pools import (
    DICTS,
    GENERATORS,
    IS_ADDED,
    ITEM,
    KEY,
    Pool,
    field_of,
    handles_in,
    is_helper,
)
from shmvec.translate.places import Node, Use
from shmvec.translate.values import MISSING, Scalar

if TYPE_CHECKING:
    from shmvec.translate.survey import Survey

_HEAD = struct.Struct("6iq")
_MARKS = struct.Struct("4i")
_ORIGINALS, _CLOSED = 0, 1  # layouts
_SMALLEST_TABLE = 1024  # bytes of its pickle
_SMALLEST_HEAP, _LARGEST_HEAP = 1 << 16, 1 << 26


@dataclass
class Table:
    """Objects that C never changes, and that all envs with equal ones share."""

    pickled: bytes
    offset: int
    first_origin: int


class Layout:
    """The heap of a finished pass. It must be made before the state's record is closed."""

    def __init__(self, survey: "Survey") -> None:
        self.survey, self.heap = survey, survey.heap
        self.uses = [use for use in survey.uses.values() if use.place.is_heap]
        self.uses.sort(key=lambda use: not use.place.node.is_shared)
        self._cells = [line for cell in self.heap.cells.values() for line in cell.record.close()]
        self.tables: dict[Use, Table] = {}
        self.origins = 0  # those below are of objects in tables
        need = 0
        for use in self.uses:
            for obj in survey.objects(use.place)[:1]:
                need += self._measure(use, obj)
        least = max(8 * need, _SMALLEST_HEAP)
        self.size = min(1 << (least - 1).bit_length(), _LARGEST_HEAP)
        self.marks = survey.state.add("marks", np.dtype(np.int64), _MARKS.size // 8)
        self.bytes = survey.state.add("heap", np.dtype(np.int64), 2 * self.size // 8)

    def _measure(self, use: Use, obj: Any) -> int:
        """Makes it a table if it can be one, and else gives the bytes that it takes."""
        data = self.survey.tables.data
        data += bytes(64 - len(data) % 64)
        trial, pools = Transfer(self, {}, start=len(data)), [h.pool for h in handles_in(use.value)]
        try:
            offset = next(filter(None, (trial.place(pool, obj) for pool in pools)), 0)
        except (NoKernelError, KeyError):
            return 0
        pickled = b"" if trial.changed or use.place.written else _pickled(obj)
        if not offset or len(pickled) < _SMALLEST_TABLE:
            return len(trial.data)
        self.tables[use] = Table(pickled, offset, self.origins)
        for number, each in enumerate(walk(obj), self.origins):
            if id(each) in trial.offsets:
                struct.pack_into(
                    "i", trial.data, -trial.offsets[id(each)][0] - len(data) + 4, number
                )
            self.origins = number + 1
        data += trial.data
        return 0

    def cell_size(self, pool: Pool) -> int:
        return plain_size(pool) or self.heap.cells[pool].record.size

    def declarations(self) -> list[str]:
        def listed(record: Any, forms: Any) -> str:
            offsets = [record.members[h.text].offset for form in forms for h in handles_in(form)]
            return ", ".join(map(str, [*offsets, -1]))

        layouts = ["4, 0, -1", "0, -1"] + [
            f"{self.cell_size(pool)}, {listed(cell.record, cell.forms.values())}"
            for pool, cell in self.heap.cells.items()
        ]
        roots = listed(self.survey.state, [use.value for use in self.uses])
        return [
            *self._cells,
            f"#define HEAP ((shmvec_heap){{call, (void *){self.marks}, "
            f"(void *){self.bytes}, {self.size}}})",
            "static const shmvec_layout layouts[] = {",
            *(f"(const int32_t[]){{{each}}}," for each in layouts),
            "};",
            f"static const int32_t roots[] = {{{roots}}};",
        ]


def _pickled(obj: Any) -> bytes:
    try:
        return pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)
    except Exception:  # whatever a user's class raises
        return b""


def walk(root: Any) -> Iterator[Any]:
    """Each object that the heap could have of it, in an order that equal roots share."""
    stack, seen = [root], set()
    while stack:
        obj = stack.pop()
        if type(obj) in (int, float, bool, str) or id(obj) in seen:
            continue
        if not isinstance(obj, tuple):
            seen.add(id(obj))
            yield obj
        if isinstance(obj, tuple | list | deque):
            stack += obj
        elif isinstance(obj, dict):
            stack += [*obj, *obj.values()]
        elif is_helper(type(obj)):
            slots = (n for b in type(obj).__mro__ for n in vars(b).get("__slots__", ()))
            stack += [field_of(obj, name) for name in (*getattr(obj, "__dict__", ()), *slots)]


class Transfer:
    """One env's objects, from one move in to the next. Python's own are updated in place."""

    def __init__(self, layout: Layout, holders: dict[Node, Any], start: int = 0) -> None:
        """With a `start`, the objects are laid out for that offset into the tables."""
        self._layout, self._heap, self._holders, self._start = layout, layout.heap, holders, start
        self.data = bytearray(0 if start else _HEAD.size)
        self.offsets: dict[int, tuple[int, Pool]] = {}
        self.objects: list[Any] = []
        self.changed: list[Any] = []
        self._tables: dict[int, tuple[Table, Any]] = {}
        self._in_tables: dict[int, Any] | None = None
        self._logged: dict[int, tuple[int, int]] = {}  # each of Python's sets: clears, and length
        self._heap.transfer = self

    def holder_of(self, node: Node) -> Any:
        return node.objects[0] if node.is_shared else self._holders[node]

    def in_tables(self) -> dict[int, Any]:
        """The env's own objects for those in the tables, by their origin."""
        if self._in_tables is None:
            roots = self._tables.values()
            self._in_tables = {
                n: e for t, o in roots for n, e in enumerate(walk(o), t.first_origin)
            }
        return self._in_tables

    def unchanged(self) -> list[Any]:
        """Those that must not have a second name through which C changes them."""
        changed = set(map(id, self.changed))
        tables = self.in_tables().values() if changed else ()
        return [*(each for each in self.objects if id(each) not in changed), *tables]

    # In

    def move_in(self, memory: Any) -> Use | None:
        """Gives the place that does not fit, if there is one."""
        layout, state = self._layout, self._layout.survey.state
        for use in layout.uses:
            for handle in handles_in(use.value):
                state.set_number(handle.text, memory, 0)
            obj, table = use.place.get(self.holder_of(use.place.node)), layout.tables.get(use)
            if table and id(obj) not in self.offsets and _pickled(obj) == table.pickled:
                self._tables[id(obj)] = table, obj
            if not state.write(use.value, memory, obj) or (
                use.place.node.is_shared and self.changed
            ):
                return use
        originals = np.array([self.offsets[id(each)][0] for each in self.changed], np.int32)
        first = self._allocate(_ORIGINALS, -1, len(originals), 4)
        self.data[first + _HEAD.size : first + _HEAD.size + originals.nbytes] = originals.tobytes()
        used, start = len(self.data), state.members[layout.bytes].offset
        if used > layout.size * 3 // 4:
            raise NoKernelError("The env's objects have outgrown their room in C.")
        memory[start : start + used] = self.data
        limit = used + min(used + 2048, (layout.size - used) // 4)
        _MARKS.pack_into(memory, state.members[layout.marks].offset, used, used, limit, first)
        self.data = bytearray()
        return None

    def _allocate(self, number: int, origin: int, length: int, size: int) -> int:
        at = len(self.data)
        self.data += _HEAD.pack(
            number, origin, length, length, self._offset(at + _HEAD.size), length, 0
        )
        self.data += bytes((length * size + 7) // 8 * 8)
        return at

    def _offset(self, at: int) -> int:
        return -(self._start + at) if self._start else at

    def _is_of(self, pool: Pool, obj: Any) -> bool:
        if type(obj) is not pool.kind:
            return False
        is_any_dict = pool.kind in (dict, OrderedDict) and pool.keys is None
        return is_any_dict or self._heap.sort_of(obj) == pool.sort

    def place(self, pool: Pool, obj: Any) -> int:
        """Gives its offset, or 0 if it is of another sort."""
        if not self._is_of(pool, obj):
            return 0
        if id(obj) in self._tables and not pool.is_changed:
            return self._tables[id(obj)][0].offset
        if id(obj) in self.offsets:
            offset, earlier = self.offsets[id(obj)]
            if earlier is not pool:
                raise NoKernelError(
                    f"A {pool.kind.__name__} has a name that it did not have before."
                )
            return offset
        cell, origin = self._heap.cells.get(pool), self._layout.origins + len(self.objects)
        size = self._layout.cell_size(pool) if cell else 0
        is_single = pool.has_fields or plain_size(pool) is not None
        length = 1 if is_single else len(obj)
        at = self._allocate(cell.number if cell else _CLOSED, origin, length, size)
        self.offsets[id(obj)] = self._offset(at), pool
        self.objects.append(obj)
        self.changed += [obj] if pool.is_changed else []
        if cell:
            cells = self._encode(pool, obj, length, size)
            self.data[at + _HEAD.size : at + _HEAD.size + len(cells)] = cells
        if pool.kind is set:
            self._logged[origin] = 0, length
        return self._offset(at)

    def _encode(self, pool: Pool, obj: Any, length: int, size: int) -> bytes | bytearray:
        if pool.kind is np.ndarray:
            if pool.is_changed and not obj.flags.writeable:
                raise NoKernelError("An array is read-only.")
            return bytes(obj.tobytes())
        if pool.kind in GENERATORS:
            return generators.packed(obj)
        cell, cells = self._heap.cells[pool], bytearray(length * size)
        for key, form in cell.forms.items():
            if pool.has_fields:
                values = [field_of(obj, key)]
            else:
                values = obj.values() if key == ITEM and pool.kind in DICTS else obj
                values = [True] * length if key == IS_ADDED else values
            if (
                isinstance(form, Scalar)
                and form.kind is not int
                and {form.kind} >= {*map(type, values)}
            ):
                self._column(pool, form, cells, length)[:] = list(values)
                continue
            view = memoryview(cells)
            for row, each in enumerate(values):
                if form is None or not cell.record.write(form, view[row * size :], each):
                    what = f"`{key}` of a" if pool.has_fields else "An item of a"
                    raise NoKernelError(f"{what} {pool.kind.__name__} is not as it was translated.")
        return cells

    def _column(self, pool: Pool, form: Scalar, cells: Any, length: int) -> Any:
        record = self._heap.cells[pool].record
        member = record.members[form.text]
        offset = member.offset if length else 0
        return np.ndarray(length, member.dtype, cells, offset, (record.size,))

    # Out

    def move_out(self, memory: Any) -> None:
        layout, state = self._layout, self._layout.survey.state
        self._heap.transfer = self
        self._memory = memory[state.members[layout.bytes].offset :]
        self._fetched: dict[int, Any] = {}
        first = _MARKS.unpack_from(memory, state.members[layout.marks].offset)[3]
        cells = _HEAD.unpack_from(self._memory, first)[4]
        offsets = np.frombuffer(self._memory, np.int32, len(self.changed), cells).tolist()
        try:
            for obj, offset in zip(self.changed, offsets, strict=True):
                self.fetch(self.offsets[id(obj)][1], offset)
            for use in layout.uses:
                if use.place.written:
                    use.place.put(self.holder_of(use.place.node), state.read(use.value, memory))
        finally:
            del self._memory, self._fetched  # the former would keep the arena mapped

    def fetch(self, pool: Pool, offset: int) -> Any:
        if offset < 0:
            return self.in_tables()[_HEAD.unpack_from(self._layout.survey.tables.data, -offset)[1]]
        if offset in self._fetched:
            return self._fetched[offset]
        _, origin, length, _, cells, _, clears = _HEAD.unpack_from(self._memory, offset)
        obj = self.objects[origin - self._layout.origins] if origin >= 0 else _blank(pool)
        self._fetched[offset] = obj
        if origin < 0 or pool.is_changed:
            size = self._layout.cell_size(pool)
            if pool.kind is set and self._logged.get(origin, (clears, 0))[0] != clears:
                obj.clear()
                self._logged[origin] = clears, 0
            self._decode(pool, obj, origin, length, self._memory[cells : cells + length * size])
        return obj

    def _decode(self, pool: Pool, obj: Any, origin: int, length: int, cells: Any) -> None:
        cell = self._heap.cells[pool]

        def column(key: Any) -> list[Any]:
            form = cell.forms[key]
            if isinstance(form, Scalar) and form.kind in (bool, int, float):
                return list(self._column(pool, form, cells, length).tolist())
            size = cell.record.size
            return [cell.record.read(form, cells[at * size :]) for at in range(length) if form]

        if pool.kind is np.ndarray:
            obj[...] = np.ndarray(obj.shape, obj.dtype, cells)
        elif pool.kind in GENERATORS:
            generators.unpack(obj, cells)
        elif pool.has_fields:
            for name in pool.keys or list(cell.forms):
                if name in cell.forms and pool.slots[name].written:
                    _set_field(obj, name, column(name)[0])
        elif pool.kind is set:  # the same history gives the same order
            log = list(zip(column(KEY), column(IS_ADDED), strict=True))
            clears, seen = self._logged.get(origin, (0, 0))
            for key, is_added in log[seen:]:
                obj.add(key) if is_added else obj.remove(key)
            self._logged.update({origin: (clears, length)} if origin >= 0 else {})
        elif pool.kind in DICTS:
            pairs = list(zip(column(KEY), column(ITEM), strict=True))
            obj.clear()
            obj.update(pairs)
        else:
            items = column(ITEM)
            obj.clear()
            obj.extend(items)


def _blank(pool: Pool) -> Any:
    kind: Any = pool.kind
    if kind is np.ndarray:
        return np.empty(*pool.sort[1][::-1])
    if kind in GENERATORS:
        return np.random.default_rng(0) if kind is np.random.Generator else kind(0)
    if kind is deque:
        return deque(maxlen=pool.sort[1])
    if is_helper(kind):
        return object.__new__(kind)
    return kind(pool.sort[1]) if kind is defaultdict else kind()


def _set_field(obj: Any, name: str, value: Any) -> None:
    member = getattr(type(obj), name, None)
    if value is MISSING:
        return
    if isinstance(obj, dict):
        obj[name] = value
    elif isinstance(member, types.MemberDescriptorType):
        member.__set__(obj, value)
    else:
        vars(obj)[name] = value
