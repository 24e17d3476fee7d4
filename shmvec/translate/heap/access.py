"""The C that makes, reads and changes objects on the heap, and the marking of what goes there."""

import itertools
import math
from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate.errors import Raises, Restart, Unsupported
from shmvec.translate.heap.pools import (
    DICTS,
    GENERATORS,
    ITEM,
    KEY,
    Fixture,
    Handle,
    Pool,
    Sort,
    is_helper,
)
from shmvec.translate.merging import Copier, copy_array, unboxed
from shmvec.translate.places import Place
from shmvec.translate.records import Keeper, is_constant
from shmvec.translate.values import (
    ABSENT,
    LOST,
    Array,
    Compound,
    Const,
    Entries,
    Items,
    Live,
    Queue,
    Ref,
    Rng,
    Scalar,
    Union,
    Value,
    c_strides,
    c_type,
    makers_of,
    number_kind,
    options_of,
    parts,
    text_of,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_HEAVY = 32
_FULL = "The env's objects have filled their room in C."

# Marking


def demand(cx: "Context", value: Value, holder: Place | None = None) -> None:
    """Starts the pass again with this container, and those in it, on the heap, if that is news."""
    if cx.has_left:
        return
    survey, sites, places = cx.survey, set[Hashable](), [holder]
    for part in parts(value, cx.store):
        if isinstance(part, Ref):
            sites |= part.sites
        elif isinstance(part, Array) and not _pool_of(part):
            own = makers_of(root for root in part.roots if root.shape in (part.shape, None))
            places, sites = [*places, *own[0]], sites | own[1]
        elif isinstance(part, Live) and survey.heap.sort_of(part.node.objects[0]):
            places.append(part.node.home)
        elif isinstance(part, Queue):
            places.append(part.place)
        elif isinstance(part, Items | Entries | Rng):
            places.append(part.home)
    survey.demand([each for each in places if each], sites)


def loosen(cx: "Context", handle: Handle) -> None:
    """For a dict that was taken to have fixed keys."""
    cx.survey.heap.loose_keys.update(handle.pool.keys or ())
    cx.survey.forget()
    raise Restart


def born(cx: "Context", value: Value, since: int, site: Hashable) -> Value:
    """Notes the site of what an expression has made, and moves that to the heap if it is marked."""
    numbers, found = itertools.count(), list[Value]()
    for part in parts(value, cx.store):
        if isinstance(part, Ref) and part.serial > since and not part.sites:
            part.sites = frozenset({own := (site, next(numbers))})
            found += [part] if own in cx.survey.heap.sites else []
        elif isinstance(part, Array) and len(part.roots) == 1 and part.is_contiguous:
            (root,) = part.roots
            is_new = root.serial > since and not (root.site or root.place or root.frozen)
            if is_new and cx.code.variables.get(part.text):
                root.site, root.shape = (site, next(numbers)), part.shape
                found += [part] if root.site in cx.survey.heap.sites else []
    return _moved(cx, value, dict.fromkeys(found)) if found else value


def _moved(cx: "Context", value: Value, marked: dict[Value, Any]) -> Value:
    if marked.get(value):
        return marked[value]  # type: ignore[no-any-return]
    if not any(part in marked for part in parts(value, cx.store)):
        return value
    if isinstance(value, Union):
        return cx.split(value, lambda each: _moved(cx, each, dict(marked)))
    if isinstance(value, Items):
        return replace(value, items=tuple(_moved(cx, each, marked) for each in value.items))
    if isinstance(value, Entries):
        return replace(value, entries={k: _moved(cx, e, marked) for k, e in value.entries.items()})
    if isinstance(value, Array):
        marked[value] = made = opened(cx, _copied(cx, value))
        cx.freeze(value.roots)
        return made
    if not isinstance(value, Ref):
        return value
    cx.store[value] = _moved(cx, cx.contents(value), marked)
    if value not in marked:
        return value
    marked[value] = made = cx.split(value, lambda each: _filled(cx, each, value.sites))
    cx.store[value] = LOST
    return made


def _filled(cx: "Context", ref: Value, site: Hashable) -> Handle:
    contents, heap = cx.contents(ref), cx.survey.heap
    if isinstance(contents, Items):
        made = create(cx, (contents.kind, contents.maxlen), Const(len(contents.items)), site)
        for at, item in enumerate(contents.items):
            store(cx, made, ITEM, str(at), item, is_new=True)
        return made
    entries = cx.entries(ref)
    keys = heap.fixed_keys(entries)
    made = create(cx, (cx.kind_of(ref), keys), Const(1 if keys else len(entries)), site)
    for at, (key, item) in enumerate(entries.items()):
        store(cx, made, key if keys else ITEM, "0" if keys else str(at), item, is_new=True)
        if not keys:
            store(cx, made, KEY, str(at), cx.lift(key), is_new=True)
    return made


# Values on their way in and out


def _pool_of(array: Array) -> Pool | None:
    """That of an array which is one of the heap's, and no view."""
    pools = {root.pool for root in array.roots}
    pool: Pool | None = pools.pop() if len(pools) == 1 else None
    is_whole = pool and pool.sort[1] == (array.dtype, array.shape) and array.is_contiguous
    return pool if is_whole else None


def _copied(cx: "Context", array: Array) -> Handle:
    made = create(cx, (np.ndarray, (array.dtype, array.shape)), Const(1))
    target = opened(cx, made)
    assert isinstance(target, Array)
    copy_array(cx.code, target, array)
    return made


def needs_heap(cx: "Context", value: Value) -> bool:
    """Whether a place that is given this value has to hold references."""
    return any(
        isinstance(part, Handle | Rng | Live | Queue)
        or (isinstance(part, Array) and _pool_of(part))
        for part in parts(value, cx.store)
    )


def is_heavy(cx: "Context", value: Value) -> bool:
    """Whether it is a list or dict that would take very many variables."""
    return cx.kind_of(value) in (list, *DICTS) and weight(cx, value) > _HEAVY


def settled(cx: "Context", value: Value) -> Value:
    """With a fixed shape for an array that has none."""
    if all(getattr(each, "can_be_copied", True) for each in options_of(value)):
        return value
    return cx.split(value, lambda each: each.settled(cx) if isinstance(each, Compound) else each)


def kept(cx: "Context", value: Value) -> Value:
    """The value as the heap holds it."""
    if isinstance(value, Union):
        if all(isinstance(e, Scalar | Handle) or _is_plain(e) for e in options_of(value)):
            return value
        return cx.split(value, lambda each: kept(cx, each))
    if isinstance(value, Scalar | Handle) or _is_plain(value):
        return value
    if isinstance(value, Items) and issubclass(value.kind, tuple):
        return Items(value.kind, tuple(kept(cx, each) for each in value.items), frozen=True)
    if isinstance(value, Compound) and (fixed := value.settled(cx)) is not value:
        return kept(cx, fixed)
    if isinstance(value, Array) and (pool := _pool_of(value)):
        return Handle((cx.scalar(np.int32, f"shmvec_array_at(HEAP, {value.text})"),), pool)
    demand(cx, value)
    if isinstance(value, Array):  # a view, of which the heap can only have a copy
        if len(value.shape) > 1 and value.dtype.kind == "f" and not value.is_contiguous:
            raise Unsupported("A slice with gaps cannot be kept.", "Keep a copy() of it.")
        made = _copied(cx, value)
        cx.freeze([*value.roots, cx.survey.heap.buffer(made.pool)])
        return made
    if isinstance(value, Live) and not cx.survey.heap.sort_of(value.node.objects[0]):
        return Fixture((), cx.survey.heap, value.node)
    raise Unsupported(f"This {cx.kind_of(value).__name__} cannot be kept in C.")


def _is_plain(value: Value) -> bool:
    if not isinstance(value, Const):
        return False
    return bool(number_kind(value) or is_constant(value.value) or callable(value.value))


def opened(cx: "Context", value: Value) -> Value:
    """The reverse of `kept`."""
    if isinstance(value, Handle) and value.kind is np.ndarray:
        dtype, shape = value.pool.sort[1]
        pointer = cx.code.variable(dtype, is_pointer=True)
        cx.code.emit(f"{pointer} = ({c_type(dtype)} *)(shmvec_head_of(HEAP, {value.text}) + 1);")
        cx.survey.heap.cell(value.pool)
        roots = frozenset({cx.survey.heap.buffer(value.pool)})
        return Array(dtype, shape, c_strides(shape), pointer, roots)
    if isinstance(value, Fixture):
        return Live(value.node)
    if isinstance(value, Union):
        return Union(value.tag, tuple(opened(cx, each) for each in value.options))
    if isinstance(value, Items):
        return replace(value, items=tuple(opened(cx, each) for each in value.items))
    return value


# Objects


def cell_size(cx: "Context", pool: Pool) -> str:
    name = cx.survey.heap.cell(pool).record.name
    return str(plain_size(pool) or f"sizeof({name}_record)")


def plain_size(pool: Pool) -> int | None:
    """The bytes of an object that has no slots."""
    if pool.kind is np.ndarray:
        return int(max(8, math.prod(pool.sort[1][1]) * pool.sort[1][0].itemsize))
    return GENERATORS.get(pool.kind)


def create(cx: "Context", sort: Sort, length: Value, site: Hashable = None) -> Handle:
    """An object of blank cells, which must all be filled."""
    heap = cx.survey.heap
    pool = heap.pool(sort, site or (cx.site, cx.where))
    if not isinstance(length, Const):
        heap.note(pool, "resized")
    elif length.value not in pool.lengths:
        pool.lengths.add(length.value)
        cx.survey.changed = True
    arguments = f"{heap.cell(pool).number}, {cell_size(cx, pool)}, {text_of(length)}"
    offset = cx.scalar(np.int32, f"shmvec_new(HEAP, {arguments})")
    cx.leave_if(f"!{offset.text}", _FULL, "rare")
    cx.made.add(offset.text)
    return Handle((offset,), pool)


def head(cx: "Context", handle: Handle, member: str) -> str:
    cx.survey.heap.cell(handle.pool)
    return f"shmvec_head_of(HEAP, {handle.text})->{member}"


def length(cx: "Context", handle: Handle) -> Scalar:
    """The number of its cells."""
    return cx.scalar(int, head(cx, handle, "length"))


def _in_cell(form: Value, name: str, pointer: str) -> Any:
    if isinstance(form, Scalar):
        return Scalar(form.kind, form.text.replace(name, pointer, 1))
    if isinstance(form, Union):
        options = tuple(_in_cell(each, name, pointer) for each in form.options)
        return Union(form.tag.replace(name, pointer, 1), options)
    if isinstance(form, Items):
        return replace(form, items=tuple(_in_cell(each, name, pointer) for each in form.items))
    if isinstance(form, Compound):
        return replace(form, parts=tuple(_in_cell(each, name, pointer) for each in form.parts))
    return form


def _cell(cx: "Context", handle: Handle, at: str) -> tuple[str, str]:
    """The name that its forms have for a cell, and a pointer to this one."""
    name, bytes_ = (
        cx.survey.heap.cell(handle.pool).record.name,
        cx.code.variable(np.uint8, None, True),
    )
    cx.code.emit(f"{bytes_} = (void *)(({name}_record *)shmvec_cells(HEAP, {handle.text}) + {at});")
    return name, f"(({name}_record *){bytes_})"


def load(cx: "Context", handle: Handle, key: Any, at: str = "0") -> Value:
    """The position must be in range."""
    form = cx.survey.heap.form(handle.pool, key)
    if form is None:
        raise Raises("IndexError")
    stored, copier = _in_cell(form, *_cell(cx, handle, at)), Copier(cx.code)
    copy = copier.cover([(stored, {})], may_keep=False)
    copier.assign(copy, stored, {})
    return opened(cx, copy)


def will_change(cx: "Context", handle: Handle, resizes: bool = False) -> None:
    cx.effects += handle.text not in cx.made
    cx.survey.heap.note(handle.pool, "changed")
    if resizes:
        cx.survey.heap.note(handle.pool, "resized")


def store(
    cx: "Context", handle: Handle, key: Any, at: str, value: Value, is_new: bool = False
) -> None:
    value, heap = kept(cx, value), cx.survey.heap
    heap.slot(handle.pool, key).written = True
    if (form := heap.admit(handle.pool, key, value)) is None:
        return
    name, pointer = _cell(cx, handle, at)
    if not is_new:
        will_change(cx, handle)
        cx.code.emit(f"shmvec_will_change(HEAP, {pointer}, sizeof({name}_record));")
    Keeper(cx.code, cx.survey.state, "").assign(_in_cell(form, name, pointer), value, {})


def insert(cx: "Context", handle: Handle, at: str, values: dict[int, Value]) -> None:
    """Adds a cell, at a position from 0 to the length."""
    values = {key: kept(cx, each) for key, each in values.items()}
    will_change(cx, handle, resizes=True)
    size = cell_size(cx, handle.pool)
    cx.leave_if(f"!shmvec_insert(HEAP, {handle.text}, {size}, {at})", _FULL, "rare")
    for key, each in values.items():
        store(cx, handle, key, at, each, is_new=True)


def remove(cx: "Context", handle: Handle, at: str, count: str = "1") -> None:
    will_change(cx, handle, resizes=True)
    size = cell_size(cx, handle.pool)
    cx.code.emit(f"shmvec_remove(HEAP, {handle.text}, {size}, {at}, {count});")


def items(cx: "Context", handle: Handle, count: int | None = None) -> list[Value]:
    """All of them, on a guess at their number. With any other, the call leaves for Python."""
    pool = handle.pool
    if pool.keys:
        return [Const(key) for key in pool.keys]
    if pool.kind not in (list, deque, *DICTS):
        raise Unsupported(f"Going through this {pool.kind.__name__} is not translated.")
    seen = {len(each) for each in pool.specimens}
    guesses = (count, pool.fixed_length, pool.sort[1] if pool.kind is deque else None)
    count = next((each for each in guesses if each is not None), None)
    if count is None and not (len(seen) == 1 and (count := seen.pop())):
        raise Unsupported(f"The length of a {pool.kind.__name__} varies, and is needed here.")
    cx.leave_if(
        f"{head(cx, handle, 'length')} != {count}", f"A list has not {count} items.", "rare"
    )
    return [load(cx, handle, KEY if pool.kind in DICTS else ITEM, str(at)) for at in range(count)]


def entries(cx: "Context", handle: Handle, exact: bool) -> dict[Any, Value]:
    if handle.pool.keys:
        return {key: load(cx, handle, key) for key in handle.pool.keys}
    form = cx.survey.heap.form(handle.pool, KEY)
    keys = options_of(form) if form else ()
    if exact or not all(isinstance(each, Const) for each in keys):
        raise Unsupported("The keys of this dict vary, and are needed here.")
    return {cx.known(key): cx.call(dict.get, handle, key, ABSENT) for key in keys}


def is_instance(value: Value) -> bool:
    return isinstance(value, Handle) and is_helper(value.kind)


def weight(cx: "Context", value: Value) -> int:
    """Roughly how many variables it would take, off the heap."""

    def of(obj: Any, depth: int = 0) -> int:
        if type(obj) not in (list, tuple, deque, *DICTS) or depth > 4:
            return 1
        first = itertools.islice(obj.values() if isinstance(obj, dict) else obj, 40)
        return sum(of(each, depth + 1) for each in first)

    if isinstance(value, Live):
        return max(map(of, value.node.objects))
    inner = unboxed(value, cx.store)
    return sum(isinstance(part, Scalar | Const | Array) for part in parts(inner, cx.store))
