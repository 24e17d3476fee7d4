"""The two moves between an env's Python objects and its state in C: in, and out."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from shmvec import _quick, internals
from shmvec.errors import NoKernelError
from shmvec.translate import generators
from shmvec.translate.guards import guards
from shmvec.translate.heap.pools import is_generator
from shmvec.translate.heap.transfer import Transfer
from shmvec.translate.places import GETTERS, Node, Place, Use, container_of
from shmvec.translate.program import Program
from shmvec.translate.records import alike
from shmvec.translate.values import MISSING, UNSEEN, Scalar


class Misfit(NoKernelError):
    """An env's objects are not as the program takes them to be."""

    def __init__(self, place: Place) -> None:
        super().__init__(f"`{place.name}` is not as it was when the code was translated.")


class Moves:
    """`memory` is always one env's state struct."""

    def __init__(self, program: Program, envs: list[Any], cores: list[Any]) -> None:
        survey = program.survey
        self._record, self._envs, self._cores = survey.state, envs, cores
        self._root, self._core = survey.root, program.core.node
        self._layout, self._is_whole = program.heap, survey.is_whole
        self._transfers: dict[int, Transfer] = {}
        uses = list(survey.uses.values())
        self._checked = [
            use
            for use in uses
            if not (use.place.node.is_shared and use.place.node.is_fixed) or use.role == "parameter"
        ]
        self._changing = [use for use in uses if _changes(use)]
        self._watched = [use for use in uses if use.place.node.is_watched and not _changes(use)]
        self._common = [  # arrays that each env refers to for itself
            survey.objects(use.place)[0]
            for use in uses
            if not (use.place.node.is_shared or use.place.node.is_fixed or _changes(use))
            and len(set(map(id, survey.objects(use.place)))) == 1 < survey.count
            and isinstance(survey.objects(use.place)[0], np.ndarray)
        ]
        self._holders: list[dict[Node, Any]] = [{} for _ in envs]
        self._owned: list[list[Any]] = [[] for _ in envs]
        self._owners: dict[int, set[int]] = {}
        self.watch()

    # What the caller's own code can change between steps

    def watch(self) -> None:
        """Takes what is watched as it is now. No env may be in C, unless it is `unchanged`."""
        own = self._holders[0]
        places = [(u.place, own.get(u.place.node, u.place.node.objects[0])) for u in self._watched]
        self.guards = guards(places, self._common)

    def unchanged(self) -> bool:
        return _quick.unchanged(self.guards)

    def unwatched_objects(self) -> set[int]:
        """The identities of the objects that C changes, or reads with no guard on them, as they
        were when it was translated."""
        found = set()
        for use in self._checked:
            if _changes(use) or not use.place.node.is_watched:
                is_own = not use.place.node.is_shared or _changes(use)
                for holder in use.place.node.objects if is_own else ():
                    obj = use.place.get(holder)
                    is_guarded = use.role == "object" or any(obj is each for each in self._common)
                    found |= {id(holder), *(() if is_guarded else (id(obj),))}
        return found

    def references(self, env: int) -> list[Any]:
        """The objects that the env's latest move in has left referred to from here."""
        return [*self._holders[env].values(), *self._owned[env]]

    # In

    def state_in(self, env: int, memory: Any) -> None:
        """Raises `Misfit` unless C can go on from the objects as they are."""
        self._release(env)
        holders = {self._root: self._envs[env], self._core: self._cores[env]}
        if type(self._envs[env]) is not self._root.kind and self._root is not self._core:
            raise NoKernelError(f"Env {env} has other wrappers than most.")
        owned: list[Any] = []
        seen: list[Any] = []
        copied: list[Any] = []  # the lists and dicts that come back from C as new ones
        for use in self._checked:
            place, node = use.place, use.place.node
            holder = node.objects[0] if node.is_shared else holders[node]
            obj = GETTERS[place.access](holder, place.key)
            if place.is_heap:
                continue
            if use.role == "constant":
                fits = obj is use.expected or alike(obj, use.expected)
            elif use.role == "object":
                fits = self._bind(use.expected, obj, holders)
            elif use.role == "queue":
                fits = self._queue_in(use, obj, memory)
            elif use.role == "generator":
                fits = self._generator_in(use, obj, memory, env)
            else:
                fits = self._record.write(use.value, memory, obj)
                if not fits and isinstance(obj, str):
                    fits = self._record.write(use.value, memory, UNSEEN.value)
            if not fits:
                raise Misfit(place)
            self._take_rebound(use, memory)
            if use.role == "state" and place.written and isinstance(obj, tuple | list | dict):
                copied += _containers(obj)
                (owned if place.mutated else seen).extend(_arrays(obj))
            elif use.role in ("queue", "generator") or place.mutated:
                owned += (
                    _arrays(obj)
                    if use.role == "state"
                    else [obj]
                    if obj is not MISSING and obj is not None
                    else []
                )
            elif isinstance(obj, np.ndarray | tuple):
                seen += _arrays(obj)
            elif use.role != "object" and isinstance(obj, list | dict):
                seen += [obj, *_arrays(obj)]
        if self._layout:
            self._transfers[env] = transfer = Transfer(self._layout, holders)
            if misfit := transfer.move_in(memory):
                raise Misfit(misfit.place)
            owned += transfer.changed
            seen += transfer.unchanged()
        if copied and not _are_alone(copied, [*owned, *seen, *holders.values()]):
            raise NoKernelError(f"A list or dict that env {env} replaces has two names.")
        changed = {use.place.node: holders[use.place.node] for use in self._changing}
        self._claim(
            env,
            [_base(each) for each in (*owned, *changed.values())],
            [*map(_base, seen), *(obj for node, obj in holders.items() if node not in changed)],
        )
        self._holders[env] = holders

    def _bind(self, node: Node, obj: Any, holders: dict[Node, Any]) -> bool:
        if node.is_shared:
            return obj is node.objects[0]
        return holders.setdefault(node, obj) is obj and (
            type(obj) is node.kind or node is self._core
        )

    def _claim(self, env: int, changed: list[Any], others: list[Any]) -> None:
        """What C changes must have no second name, in this env or in another."""
        if not _are_alone(changed, others):
            raise NoKernelError(f"An object that env {env} changes has two names.")
        identities = set(map(id, changed))
        rivals = {other for each in identities for other in self._owners.get(each, ())}
        self._owned[env] = changed  # first, so that what Ctrl-C leaves of the claim is released
        for each in identities:  # even so, since a rival must not return to C either
            self._owners.setdefault(each, set()).add(env)
        if rivals:
            raise Shared(env, rivals)

    def _release(self, env: int) -> None:
        """Ctrl-C may have broken off the claim, or an earlier release."""
        for each in filter(self._owners.__contains__, map(id, self._owned[env])):
            self._owners[each].discard(env)
            if not self._owners[each]:
                del self._owners[each]
        self._owned[env] = []

    def _queue_in(self, use: Use, obj: Any, memory: Any) -> bool:
        record, exists = self._record, obj is not None and obj is not MISSING
        items = obj if exists and use.place.is_read else ()
        if not exists and not use.may_be_missing:
            return False
        if exists and (container_of(obj) != use.place.container or len(items) > use.capacity):
            return False
        record.set_number(use.start, memory, 0)
        record.set_number(use.length, memory, len(items) if exists else -1)
        if isinstance(use.value, Scalar) and use.value.kind is float:
            if not set(map(type, items)) <= {float}:
                return False
            record.rows(use.value, memory)[: len(items)] = items
            return True
        return all(record.write(use.value, memory, item, row) for row, item in enumerate(items))

    def _generator_in(self, use: Use, obj: Any, memory: Any, env: int) -> bool:
        is_cores = not self._is_whole and obj is vars(self._cores[env]).get(internals.GENERATOR)
        if not is_generator(obj) or is_cores:
            return False
        packed, offset = generators.packed(obj), self._record.members[use.expected].offset
        memory[offset : offset + len(packed)] = packed
        return True

    # Out

    def state_out(self, env: int, memory: Any) -> None:
        """Brings the objects up to date. C may go on afterwards, if they are left alone."""
        holders = self._holders[env]
        if self._layout:
            self._transfers[env].move_out(memory)
        for use in self._changing:
            place, holder = use.place, holders[use.place.node]
            if place.is_heap:
                continue
            if use.role == "queue":
                self._queue_out(use, holder, memory)
            elif use.role == "generator":
                offset = self._record.members[use.expected].offset
                generators.unpack(place.get(holder), memory, offset)
            elif place.written and self._take_rebound(use, memory):
                if (obj := self._record.read(use.value, memory)) is not UNSEEN.value:
                    place.put(holder, obj)
            elif place.mutated:
                now = _arrays(self._record.read(use.value, memory))
                for array, contents in zip(_arrays(place.get(holder)), now, strict=True):
                    array[...] = contents

    def _take_rebound(self, use: Use, memory: Any) -> bool:
        """Whether C may have assigned to the place since this was last asked."""
        if not use.is_rebound:
            return True
        is_rebound = self._record.number(use.is_rebound, memory)
        self._record.set_number(use.is_rebound, memory, 0)
        return bool(is_rebound)

    def _queue_out(self, use: Use, holder: Any, memory: Any) -> None:
        record, place = self._record, use.place
        start, length = (record.number(each, memory) for each in (use.start, use.length))
        if length < 0 or (length == 0 and not place.is_read):
            return
        if isinstance(use.value, Scalar) and use.value.kind in (float, int):
            rows = record.rows(use.value, memory)
            items = rows[start : start + length].tolist()
            items += rows[: length - len(items)].tolist()
        else:
            items = [
                record.read(use.value, memory, (start + at) % use.capacity) for at in range(length)
            ]
        assert place.container
        if place.written:
            place.put(
                holder, items if place.container[0] is list else deque(items, place.container[1])
            )
            return
        own = place.get(holder)
        if place.is_read:
            own.clear()
        else:
            record.set_number(use.start, memory, 0)
            record.set_number(use.length, memory, 0)
        own.extend(items)


class Shared(NoKernelError):
    """An env changes an object that other envs, which are in C, change too."""

    def __init__(self, env: int, others: set[int]) -> None:
        super().__init__(f"Envs {min(others)} and {env} change the same object.")
        self.others = others


def _changes(use: Use) -> bool:
    place = use.place
    return use.role == "generator" or place.written or place.mutated or place.grows


def _arrays(obj: Any) -> Iterator[Any]:
    if isinstance(obj, np.ndarray):
        yield obj
    elif isinstance(obj, tuple | list | dict):
        for each in obj.values() if isinstance(obj, dict) else obj:
            yield from (
                _arrays(each) if isinstance(obj, tuple) or isinstance(each, np.ndarray) else ()
            )


def _containers(obj: Any) -> Iterator[Any]:
    if isinstance(obj, list | dict):
        yield obj
    for each in obj.values() if isinstance(obj, dict) else obj:
        if isinstance(each, tuple | list | dict):
            yield from _containers(each)


def _are_alone(objects: list[Any], others: list[Any]) -> bool:
    identities = set(map(id, objects))
    return len(identities) == len(objects) and identities.isdisjoint(map(id, others))


def _base(obj: Any) -> Any:
    return _base(obj.base) if isinstance(obj, np.ndarray) and obj.base is not None else obj
