"""Looks at the live objects as the code reaches them, and decides how C is to hold each place.

A place starts as a constant or a parameter. When a pass finds code that changes it, or needs its
value to be known, the survey notes that, and the translation is done again.
"""

import contextlib
import copy
import types
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from shmvec.translate import sources, texts
from shmvec.translate.code import Code
from shmvec.translate.errors import Exit, Restart, Unsupported
from shmvec.translate.heap.pools import Heap, is_generator
from shmvec.translate.places import Node, Place, Use, container_of
from shmvec.translate.records import Keeper, Record, alike, describe, is_data
from shmvec.translate.tables import Tables
from shmvec.translate.values import (
    MISSING,
    NONE,
    UNSEEN,
    Array,
    Buffer,
    Const,
    Entries,
    Items,
    Live,
    Queue,
    Rng,
    Scalar,
    Union,
    Value,
    is_number,
    options_of,
    parts,
)

_LARGEST_PARAMETER = 256  # elements
_LARGEST_QUEUE = 1 << 20  # bytes, unless it has a `maxlen` or is already longer
_RNG_WORDS = 5
Flag = Literal["written", "mutated", "aliased", "is_queue", "is_read", "grows"]


class Survey:
    def __init__(self, envs: Sequence[Any], fresh: Sequence[Any] | None = None) -> None:
        """`fresh` is given where the whole env is translated: the arrays that a reset has made."""
        self.count, self.is_whole = len(envs), fresh is not None
        self._fresh = set(map(id, fresh or ()))
        self._holders: dict[int, set[Place]] = {}  # of each array and generator
        self.heap = Heap(self)
        self.carried: set[tuple[str, str]] = set()
        """By file and name, the variables that are read after the round that assigned them."""
        self._nodes: dict[int, Node] = {}
        self._objects: dict[Place, list[Any]] = {}
        self._uniform: dict[Place, bool] = {}
        self.unrolled: set[Any] = set()
        self.root = self.own_node(envs)
        self.begin()

    def begin(self) -> None:
        """Starts a pass."""
        self.changed = False
        self.shared_writes: dict[Any, Exit] = {}
        self.in_place: dict[Any, tuple[str, int]] = {}
        """Where the array in a place, or in any attribute of a name, may be written into."""
        self.read_in_c: set[Place | Node] = set()
        self.uses: dict[Place, Use] = {}
        """In the order of their first use, so an object comes before the places in it."""
        self.state, self.tables = Record("state"), Tables()
        self.heap.begin()
        self.guesses: dict[str, int] = {}
        """Integers in the state that all envs agree on, as a size that `reset` assigns."""

    # Objects

    def own_node(self, objects: Sequence[Any]) -> Node:
        """For objects that each env has to itself."""
        node = Node(list(objects), type(objects[0]), type(objects[0]).__name__, False, False, False)
        return self._nodes.setdefault(id(objects[0]), node)

    def shared_node(self, obj: Any) -> Node:
        """For a module, class or function."""
        return self._nodes.get(id(obj)) or self._node([obj], None)

    def node_of(self, obj: Any) -> Node | None:
        return next((n for n in self._nodes.values() if any(obj is e for e in n.objects)), None)

    def _node(self, objects: list[Any], home: Place | None) -> Node:
        first = objects[0]
        if any(type(each) is not type(first) for each in objects):
            raise Unsupported(
                f"The envs have objects of different types in `{home and home.name}`."
            )
        is_shared = home is None or home.node.is_shared or self.count > 1
        is_shared &= all(each is first for each in objects)
        module = _module_of(first)
        is_shared |= self.count == 1 and module is not None and not getattr(first, "__closure__", 0)
        if node := self._nodes.get(id(first)):
            theirs = node.objects * (self.count // len(node.objects))
            if any(a is not b for a, b in zip(theirs, objects * self.count, strict=False)):
                self.demand([each for each in (home, node.home) if each and self.is_whole])
                raise Unsupported(
                    f"The envs share `{node.name}` unevenly.", kind="shared", fatal=True
                )
            return node
        is_library = sources.is_library(module)
        if module is None and home:
            is_library = home.node.is_fixed
        is_fixed = (is_library and (is_shared or module is None)) or isinstance(first, spaces.Space)
        is_watched = not is_fixed and is_shared
        if self.count == 1 and home and not is_fixed:  # one env cannot show what envs would share
            is_watched |= home.node.is_watched or (module is not None and not is_library)
        name = home.name if home else getattr(first, "__name__", "")
        kept = objects[:1] if is_shared else objects
        node = Node(kept, type(first), name, is_shared, is_fixed, is_watched, home)
        return self._nodes.setdefault(id(first), node)

    def objects(self, place: Place) -> list[Any]:
        if place not in self._objects:
            self._objects[place] = [place.get(holder) for holder in place.node.objects]
        return self._objects[place]

    # Learning

    def note(self, place: Place, flag: Flag) -> bool:
        """Gives whether that is news."""
        if getattr(place, flag):
            return False
        if flag in ("written", "mutated", "grows") and place.node.is_shared:
            raise shared_write(place)
        setattr(place, flag, True)
        self.changed = True
        return True

    def demand(self, places: Iterable[Place], sites: Iterable[Hashable] = ()) -> None:
        """Starts the pass again with what these hold and make on the heap, if that is news."""
        places, sites = [each for each in places if not each.is_heap], set(sites) - self.heap.sites
        for place in places:
            self._move_to_heap(place)
        if places or sites:
            self.heap.sites |= sites
            self.unrolled.clear()  # a list may have been the only reason
            raise Restart

    def _move_to_heap(self, place: Place) -> None:
        place.is_heap, place.samples, self.changed = True, [], True
        place.is_queue = place.mutated = place.aliased = place.grows = False

    def forget(self) -> None:
        """Drops what has been learnt of the heap's types."""
        self.heap.forget()
        for place in self._objects:
            place.samples = []

    def _prefers_heap(self, place: Place) -> bool:
        """A queue is quicker, but its items can have no identity."""
        is_stock = place.node.kind.__module__.startswith("gymnasium.wrappers")
        return self.is_whole and not is_stock

    def will_mutate(self, place: Place) -> None:
        if len(self._holders.get(id(self.objects(place)[0]), ())) > 1:
            self.demand([place])
        if len(set(map(id, self.objects(place)))) < self.count and not place.written:
            raise shared_write(place)
        if self.note(place, "mutated") and self.uses[place].role != "state":
            raise Restart

    def will_be_queue(self, place: Place, container: tuple[type, int | None] | None = None) -> None:
        """Starts the pass again, unless the place is a queue already."""
        if place.is_queue:
            return
        if self._prefers_heap(place):
            self.demand([place])
        objects = self.objects(place)
        containers = {
            container_of(each) for each in objects if each is not None and each is not MISSING
        }
        containers |= {container} if container else {(list, None)} if not containers else set()
        if len(containers) > 1 or None in containers:
            raise Unsupported(f"`{place.name}` is not always the same kind of list.")
        for each in objects:
            describe(list(each) if container_of(each) else None)
        place.container, place.samples = containers.pop(), []
        if container_of(objects[0]) and len(objects[0]):
            place.usual_length = len(objects[0])
        self.note(place, "is_queue")
        raise Restart

    def pin(self, origins: Iterable[Any], if_settled: bool = False) -> None:
        """Starts the pass again with these parameters as constants, and these loops unrolled.

        With `if_settled` it does so only if no method is seen to assign to any of them.
        """
        places = [each for each in origins if isinstance(each, Place)]
        loops = set(origins) - set(places)
        if any(place.written or place.mutated for place in places):
            return
        if if_settled and (loops or any(p.key in sources.reassigned(p.node.kind) for p in places)):
            return
        if loops - self.unrolled or not all(place.pinned for place in places):
            self.unrolled |= loops
            for place in places:
                place.pinned = True
            raise Restart

    def admit(self, place: Place, value: Value) -> bool:
        """Whether this pass has room for the value in the place. If not, the next one will."""
        use = self.use(place)
        has_room = use.role in ("state", "queue") and (place.samples or use.value is not NONE)
        if has_room and Keeper(Code(), self.state, "").fits(use.value, value, {}):
            return True
        place.samples.append(value)
        self.changed = True
        return False

    # Holding

    def value(self, place: Place) -> Value:
        use = self.use(place)
        return Queue(place, use.generation) if use.role == "queue" else use.value

    def use(self, place: Place) -> Use:
        if place not in self.uses:
            self.uses[place] = self._decide(place, self.objects(place))
        return self.uses[place]

    def _decide(self, place: Place, objects: list[Any]) -> Use:
        first = objects[0]
        if isinstance(first, np.ndarray | np.random.Generator):
            self._holders.setdefault(id(first), set()).add(place)
        if not place.is_heap and self._belongs_on_heap(place, objects):
            self._move_to_heap(place)
        if place.is_heap:
            samples = [*self.heap.samples_of(place, objects), *place.samples]
            form = Keeper(Code(), self.state, place.name).form(samples) if samples else NONE
            return Use(place, "state" if place.written else "parameter", form)
        if all(map(texts.is_text, objects)) and not place.written:
            return self._text(place, objects)
        if (
            type(first) is deque
            and not self._prefers_heap(place)
            and not place.node.is_shared
            and first is not objects[-1]
        ):
            with contextlib.suppress(Restart, Unsupported):  # as it would nearly always turn out
                self.will_be_queue(place)
        if place.is_queue:
            return self._queue(place, objects)
        if place.written or place.mutated:
            form = self._form(place, objects)
            if any(isinstance(each, Entries) and each.shuffled for each in parts(form, {})):
                self.demand([place])  # or Python would get its keys back in another order
            if self.is_whole and isinstance(form, Scalar) and form.kind in (int, np.int64):
                self.guesses.update({form.text: first} if len(set(objects)) == 1 else {})
            use = Use(place, "state", _at_home(form, place))
            if place.written and _can_stay(form, place):
                use.is_rebound = self.state.add(place.name, np.dtype(np.uint8), None)
            return use
        if all(map(is_data, objects)):
            return self._data(place, objects)
        if all(map(is_generator, objects)):
            if place.node.is_shared or len(set(map(id, objects))) < self.count:
                raise Unsupported(
                    f"All envs draw from the generator `{place.name}`.",
                    "Draw from `self.np_random`.",
                    "shared",
                    fatal=True,
                )
            words = self.state.add(place.name, np.dtype(np.uint64), _RNG_WORDS)
            return Use(place, "generator", Rng(f"(shmvec_rng *){words}", place), words)
        node = self._node(objects, place)
        if node.is_shared and node.kind is types.FunctionType:
            return Use(place, "constant", Const(first), first)
        return Use(place, "object", Live(node), node)

    def _belongs_on_heap(self, place: Place, objects: list[Any]) -> bool:
        first = objects[0]
        if any(map(self.heap.holds, objects)):
            return True
        if type(first) is np.random.RandomState or is_generator(first):
            is_own = not place.node.is_shared and len(set(map(id, objects))) == self.count
            return is_own and (not is_generator(first) or len(self._holders[id(first)]) > 1)
        is_mixed = len(set(map(type, objects))) > 1 and not all(map(is_data, objects))
        return self.is_whole and is_mixed and not place.written

    def _text(self, place: Place, objects: list[Any]) -> Use:
        sample = texts.sample_of(objects)
        if not all(alike(objects[0], each) for each in objects) or id(objects[0]) in self._fresh:
            return Use(place, "parameter", Keeper(Code(), self.state, place.name).form([sample]))
        return Use(place, "constant", texts.constant(self.tables, objects[0]), objects[0].copy("K"))

    def _form(self, place: Place, objects: Iterable[Any], rows: int | None = None) -> Value:
        keeper = Keeper(Code(), self.state, place.name, rows, Buffer(place))
        samples = [*map(describe, _distinct(objects)), *place.samples]
        if rows is None and place.written and any(map(_may_be_text, samples)):
            samples.append(UNSEEN)
        return keeper.form(samples) if samples else NONE

    def _data(self, place: Place, objects: list[Any]) -> Use:
        first = objects[0]
        if place not in self._uniform:
            self._uniform[place] = all(alike(first, each) for each in objects)
        is_uniform = self._uniform[place] and id(first) not in self._fresh
        is_constant = place.pinned or place.node.is_fixed or place.access in ("length", "keys")
        is_constant |= isinstance(place.key, str) and place.key.isupper()
        if is_uniform and (is_constant or not 0 < _elements(first) <= _LARGEST_PARAMETER):
            is_small = isinstance(first, np.ndarray) and first.nbytes <= 1 << 16
            expected = copy.copy(first) if is_small and first.flags.forc else first
            return Use(place, "constant", self.tables.constant(first, Buffer(place)), expected)
        form = self._form(place, objects)
        for part in parts(form, {}) if is_uniform else ():
            if isinstance(part, Scalar | Array):
                part.origins = frozenset({place})
        return Use(place, "parameter", form)

    def _queue(self, place: Place, objects: list[Any]) -> Use:
        assert place.container
        lists = [each for each in objects if container_of(each)]
        items = [item for each in lists for item in each] if place.is_read else []
        samples = [*map(describe, _distinct(items)), *place.samples]
        size = max([1, *(_bytes(each) for each in samples)])
        kind, maxlen = place.container
        longest = max([place.usual_length or 0, *map(len, lists)]) if place.is_read else 0
        if maxlen is not None and (place.is_read or maxlen * size <= 4096):
            capacity = maxlen
        elif not place.grows:
            capacity = longest
        else:
            usual = 2048 if kind is list and place.is_read else 64
            capacity = max(min(usual, _LARGEST_QUEUE // size), 2 * longest, 1)
            capacity = max(capacity, _hinted_length(place) if place.is_read else 0)
            capacity = min(capacity, capacity if maxlen is None else maxlen)
        use = Use(place, "queue", self._form(place, items, max(1, capacity)), capacity=capacity)
        use.may_be_missing = len(lists) < len(objects)
        use.start, use.length = (
            self.state.add(f"{place.name}_{part}", np.dtype(np.int64), None)
            for part in ("start", "length")
        )
        return use


def shared_write(subject: Place | Node) -> Unsupported:
    """Python makes such a change. If C read the subject too, the envs' order would matter."""
    gap = Unsupported(
        f"`{subject.name}` is changed, and all envs share it.",
        "Give each env its own, as an attribute of the wrapper.",
        "shared",
    )
    gap.subject = subject
    return gap


def _module_of(obj: Any) -> str | None:
    """The module that a function, class, module or namespace belongs to."""
    if isinstance(obj, types.FunctionType):
        obj = obj.__globals__
    if type(obj) is dict and "__builtins__" in obj:
        return str(obj.get("__name__"))
    if isinstance(obj, types.ModuleType):
        return obj.__name__
    return obj.__module__ if isinstance(obj, type) else None


def _elements(obj: Any) -> int:
    if isinstance(obj, tuple):
        return sum(map(_elements, obj))
    return obj.size if isinstance(obj, np.ndarray) else int(is_number(obj))


def _bytes(value: Value) -> int:
    arrays = [part for part in parts(value, {}) if isinstance(part, Array | Scalar)]
    return sum(each.size * each.dtype.itemsize if isinstance(each, Array) else 8 for each in arrays)


def _distinct(objects: Iterable[Any]) -> Iterable[Any]:
    """Leaves out numbers and arrays of a type that has been seen."""

    def kind(obj: Any) -> Any:
        if isinstance(obj, np.ndarray):
            return type(obj), obj.dtype, obj.shape, obj.strides
        return type(obj) if is_number(obj) else id(obj)

    return {kind(each): each for each in objects}.values()


def _hinted_length(place: Place) -> int:
    """A list is often bounded by a number beside it, such as a delay or the size of a window."""
    holders = place.node.objects if place.access == "attribute" else ()
    beside = (each for holder in holders for each in vars(holder).values())
    return max([0, *(each + 2 for each in beside if type(each) is int and each <= 4096)])


def _may_be_text(value: Value) -> bool:
    return any(isinstance(e, Const) and isinstance(e.value, str) for e in options_of(value))


def _can_stay(form: Value, place: Place) -> bool:
    """Whether it has an identity, which Python's object can keep until C assigns another."""
    options = options_of(form)
    if place.mutated and any(isinstance(each, Items | Entries) for each in options):
        return False
    return any(isinstance(each, Array | Items | Entries) for each in options)


def _at_home(form: Value, place: Place) -> Value:
    if isinstance(form, Union):
        return Union(form.tag, tuple(_at_home(each, place) for each in form.options))
    if isinstance(form, Items):
        return replace(form, items=tuple(_at_home(each, place) for each in form.items), home=place)
    if isinstance(form, Entries):
        entries = {key: _at_home(each, place) for key, each in form.entries.items()}
        return replace(form, entries=entries, home=place)
    return form
