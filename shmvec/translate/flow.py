"""Paths through the program: branches, loops, where they meet, and where they leave for Python.

A path that has left is still followed, without any C, to learn what Python may do to the state.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from shmvec.translate.code import Block, Code
from shmvec.translate.errors import Exit, Foreign, GlobalDraw, Kind, PathEnded, Refusal, Unsupported
from shmvec.translate.merging import Copier, Holder, Store, unboxed
from shmvec.translate.places import Place
from shmvec.translate.records import detached
from shmvec.translate.survey import Survey
from shmvec.translate.values import (
    ABSENT,
    LOST,
    NONE,
    Array,
    Buffer,
    Const,
    Entries,
    Items,
    Origins,
    Ref,
    Scalar,
    Union,
    Value,
    makers_of,
    options_of,
    parts,
    same,
    serials,
    text_of,
)

Arm = Callable[[], Value | None]
_RESULT, _LEFT = ("result", ""), ("left", "")
_MOST_WIDENINGS = 6
_LARGE = 1024  # elements
_MOST_LENGTHS = 3  # that a list may have off the heap


@dataclass
class Join:
    """A point that several paths lead to."""

    label: str | None
    """None if the paths simply run into it."""
    origins: Origins = None
    arrivals: list[tuple[Block, Store]] = field(default_factory=list)
    leavers: list[tuple[Block, Store]] = field(default_factory=list)
    """The paths that have left. They are followed on only if there is no other."""


class Flow:
    """The store has what this path has assigned: variables, lists and dicts, and places."""

    def __init__(self, survey: Survey, exits: dict[Exit, int]) -> None:
        self.survey, self.exits = survey, exits
        self.code = Code(lambda: self.has_left)
        self.store: Store = {}
        self.where = ("", 0)
        self.taken: list[Exit] = []
        """The exits that paths ran into, in order."""
        self.final_gaps: set[Exit] = set()
        """Those of them that no further pass can close."""
        self.effects = 0
        """Counts the changes to anything that outlives the call."""
        self.last_fork = next(serials)
        """Anything with a higher serial was made since paths last parted or met."""
        self._lessons: list[Buffer] = []  # those that were frozen or first written, in order

    def read(self, key: Any, store: Store | None = None) -> Value:
        store = self.store if store is None else store
        if key in store:
            return store[key]
        if isinstance(key, tuple):
            return ABSENT
        return key.initial if isinstance(key, Ref) else self.survey.value(key)

    def contents(self, value: Value) -> Value:
        found = unboxed(value, self.store)
        if found is LOST:
            self.demand(value)
            raise Unsupported("This list or dict has two names, and is used through both.")
        return found

    def demand(self, value: Value) -> None:
        """Starts the pass again with this on the heap, if it can be and is not."""
        raise NotImplementedError

    def scalar(self, kind: type, text: str) -> Scalar:
        variable = self.code.variable(kind)
        self.code.emit(f"{variable} = {text};")
        return Scalar(kind, variable)

    # Buffers

    def freeze(self, roots: Iterable[Buffer]) -> None:
        """Notes that C has copied what Python would only have referred to."""
        for root in roots:
            if not root.frozen:
                self._lessons.append(root)
            root.frozen = True
            if root.place:
                self.survey.note(root.place, "aliased")

    def freeze_all(self, value: Value) -> None:
        arrays = [part for part in parts(value, self.store) if isinstance(part, Array)]
        self.freeze(root for array in arrays for root in array.roots)

    def touch(self, roots: Iterable[Buffer]) -> None:
        """Must come before a write into an array."""
        for root in roots:
            if source := root.place or root.item_of:
                self.survey.in_place[source] = self.where
            if root.place:
                self.effects += 1
                if root.pool:
                    self.survey.note(root.place, "mutated")
                else:
                    self.survey.will_mutate(root.place)
            if root.frozen or (root.place and root.place.aliased):
                if not self.has_left:
                    self.survey.demand(*makers_of([root]))
                raise Unsupported(
                    "An array that has two names is changed in place.",
                    "Keep a copy() under one of them.",
                )
            if root.pristine:
                self._lessons.append(root)
            root.pristine = False
        self.code.epoch += 1

    # Leaving

    @property
    def has_left(self) -> bool:
        return _LEFT in self.store

    def _exit(self, condition: str, found: Exit) -> None:
        if not self.has_left:
            number = self.exits.setdefault(found, len(self.exits))
            self.code.emit(f"{condition}return SHMVEC_LEAVES_AT + {number};")

    def leave_if(self, condition: str, reason: str, kind: Kind = "raises") -> None:
        self._exit(f"if ({condition}) ", Exit(kind, reason, *self.where))

    def leave(self, gap: Unsupported) -> None:
        found = Exit(gap.kind, gap.reason, *self.where, gap.hint)
        if gap.fatal or (self.survey.is_whole and isinstance(gap, GlobalDraw)):
            raise Refusal(found) from None
        if gap.kind == "shared":
            self.survey.shared_writes[gap.subject] = found
        if not self.has_left:
            self.taken.append(found)
            self.final_gaps.update([found] if isinstance(gap, Foreign) else [])
            self._exit("", found)
            self.store[_LEFT] = NONE
            for place in [key for key in self.store if isinstance(key, Place)]:
                self.foresee(place)

    def foresee(self, place: Place) -> None:
        """Makes room for what Python will assign to a place, on a path that has left."""
        with contextlib.suppress(Unsupported):
            value = self.store[place]
            self.survey.admit(place, value if place.is_heap else detached(value, self.store))

    def pin(self, origins: Origins, if_settled: bool = False) -> None:
        if origins and not self.has_left:
            self.survey.pin(origins, if_settled)

    def attempt(self, arm: Arm, join: Join) -> None:
        """Translates a path up to the join, or to wherever it ends."""
        where = self.where
        if not join.label:
            self.last_fork = next(serials)
        try:
            self.arrive(join, arm() or NONE)
        except PathEnded:
            pass
        except Unsupported as gap:
            self.leave(gap)
            if gap.kind not in ("raises", "rare"):
                self.arrive(join, ABSENT)
        self.where = where

    # Meeting

    def join(self) -> Join:
        return Join(self.code.label())

    def arrive(self, join: Join, value: Value = NONE) -> None:
        arrivals = join.leavers if self.has_left else join.arrivals
        arrivals.append((self.code.reserve(), {**self.store, _RESULT: value}))
        if join.label and not self.has_left:
            self.code.block.lines.append(f"goto {join.label};")

    def land(self, join: Join, forget: Callable[[Any], bool] | None = None) -> Value:
        """Goes on from the join, and gives the value that the paths brought."""
        arrivals = join.arrivals or join.leavers
        if not arrivals:
            raise PathEnded
        if join.label:
            self.code.block.lines.append(f"{join.label}:;")
        stores = [store for _, store in arrivals]
        if forget:
            stores = [{k: v for k, v in store.items() if not forget(k)} for store in stores]
        self.store = stores[0]
        if len(stores) > 1:
            self.last_fork = next(serials)
            holder = Holder(self.code, join.origins)
            self.store, changed = self._merge(holder, stores, [k for s in stores for k in s])
            for (block, _), store in zip(arrivals, stores, strict=True):
                with self.code.into(block):
                    for key in changed:
                        holder.assign(changed[key], self.read(key, store), store)
        return self.store.pop(_RESULT)

    def _merge(
        self, holder: Holder, stores: Sequence[Store], keys: list[Any], unroll: Origins = None
    ) -> tuple[Store, Store]:
        """The store after the meeting, and the part of it that needs assigning."""
        merged: Store = {}
        changed: Store = {}
        for key in dict.fromkeys(keys):
            values = [self.read(key, store) for store in stores]
            if all(same(values[0], value) for value in values):
                merged[key] = values[0]
            elif any(value is LOST for value in values):
                merged[key] = LOST
            else:
                merged[key] = changed[key] = holder.cover(list(zip(values, stores, strict=True)))
                if isinstance(key, Ref) and len(options_of(merged[key])) > _MOST_LENGTHS:
                    self.pin(unroll)
                    self.demand(key)
        if holder.boxes:
            self._settle_boxes(holder, merged)
        return merged, {key: each for key, each in changed.items() if merged[key] is not LOST}

    def _settle_boxes(self, holder: Holder, merged: Store) -> None:
        """A merged list or dict replaces its sources, unless one of those has another name."""
        named = [value for key, value in merged.items() if not isinstance(key, Ref)]
        visible = {part for value in named for part in parts(value, merged)}
        uses = Counter(ref for group in holder.boxes for ref in set(group))
        for group, box in holder.boxes.items():
            if any(ref in visible or uses[ref] > 1 for ref in group):
                box.initial = frozen(box.initial)
            for ref in group:
                merged[ref] = frozen(unboxed(ref, merged)) if ref in visible else LOST

    # Branches

    def switch(self, arms: Sequence[tuple[str, Arm]], origins: Origins = None) -> Value:
        """Takes the first arm whose condition holds. The last one's is taken for granted."""
        before, join, taken = self.store, Join(None, origins), len(self.taken)
        for at, (condition, arm) in enumerate(arms):
            head = "else" if at == len(arms) - 1 else f"{'else ' if at else ''}if ({condition})"
            self.store = dict(before)
            with self.code.braces(head if len(arms) > 1 else ""):
                self.attempt(arm, join)
        self.store = before
        if any(each.is_gap for each in self.taken[taken:]):
            self.pin(origins, if_settled=True)  # it may be a path that is never taken
        result = self.land(join)
        merged = [value for key, value in self.store.items() if value is not before.get(key)]
        if origins and any(map(_has_several_large_forms, [result, *merged])):
            self.pin(origins, if_settled=True)
        return result

    def branch(self, condition: Value, then: Arm, otherwise: Arm) -> Value:
        """The condition is a `bool`."""
        if isinstance(condition, Const):
            return (then if condition.value else otherwise)() or NONE
        return self.switch([(text_of(condition), then), ("", otherwise)], condition.origins)

    def split(self, value: Value, use: Callable[[Value], Value | None]) -> Value:
        """Translates `use` once for each type that the value may have."""
        inner = self.contents(value)
        if not isinstance(inner, Union):
            return use(value) or NONE

        def arm(option: Value) -> Arm:
            def run() -> Value | None:
                if inner is value:
                    return self.split(option, use)
                self.store[value] = option
                return use(value)

            return run

        return self.switch([(f"{inner.tag} == {at}", arm(o)) for at, o in enumerate(inner.options)])

    # Loops

    def loop(self, body: Callable[[Join], None], unroll: Origins = None) -> None:
        """Repeats the body until it jumps to the join that it is given.

        It is translated again until the variables at the loop's head can hold all that reaches it.
        """
        entry, serial, place = self.store, next(serials), self.code.reserve()
        samples, taken = [entry], len(self.taken)

        def outer(store: Store) -> list[Any]:
            return [key for key in store if not isinstance(key, Ref) or key.serial < serial]

        for _ in range(_MOST_WIDENINGS):
            place.lines.clear()
            del self.taken[taken:]
            self.store = entry
            holder, done, again = Copier(self.code), self.join(), Join(None)
            keys = [key for each in samples for key in outer(each)]
            head, carried = self._merge(holder, samples, keys, unroll)
            with self.code.into(place):
                self._carry(holder, carried, entry)
                self.store, lessons = dict(head), len(self._lessons)
                with self.code.forever():
                    self.attempt(functools.partial(body, done), again)
            settled, self.store = True, entry
            for block, store in again.leavers if self.has_left else again.arrivals:
                del store[_RESULT]
                pairs = [(self.read(key, head), self.read(key, store)) for key in outer(store)]
                if all(own is LOST or holder.fits(own, value, store) for own, value in pairs):
                    with self.code.into(block):
                        self._carry(holder, carried, store)
                else:
                    samples.append(store)
                    settled = False
            if settled and all(each.serial > serial for each in self._lessons[lessons:]):
                self.land(done)
                return
        place.lines.clear()
        self.pin(unroll)
        self.demand(Items(tuple, tuple(each for each in carried.values() if isinstance(each, Ref))))
        raise Unsupported("A list grows in a loop whose length is not known beforehand.")

    def _carry(self, holder: Copier, carried: Store, store: Store) -> None:
        pairs = [(target, self.read(key, store)) for key, target in carried.items()]
        for target, value in pairs:
            kept = set(parts(target, {}))
            for part in parts(value, store):
                if isinstance(part, Array) and part not in kept and holder.copies_array(part):
                    self.freeze(part.roots)
        holder.assign_at_once(pairs, store)


def _has_several_large_forms(value: Value) -> bool:
    """The state would need room for each of them, and C would copy them all."""
    return sum(isinstance(each, Array) and each.size > _LARGE for each in options_of(value)) > 1


def frozen(contents: Value) -> Value:
    if isinstance(contents, Union):
        return Union(contents.tag, tuple(map(frozen, contents.options)))
    return replace(contents, frozen=True) if isinstance(contents, Items | Entries) else contents
