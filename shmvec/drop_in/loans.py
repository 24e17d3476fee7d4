"""Keeps Python objects that the caller holds in step with the kernel that runs their envs."""

import contextlib
import enum
import gc
import inspect
import itertools
import operator
import sys
import types
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from shmvec import internals
from shmvec.errors import NoKernelError
from shmvec.wrapping import layers_of

_CONTAINERS = (list, dict, set, deque, np.ndarray, np.random.Generator)
_APART = (type, types.ModuleType, gymnasium.Space, EnvSpec, types.FrameType, enum.Enum)
_MOST_OBJECTS, _MOST_PARTS, _MOST_ITEMS = 4096, 256, 32


class Teller(Protocol):
    """Moves state between a kernel's envs and their Python objects."""

    def look(self, env: int) -> None:
        """Brings the objects up to date, to be read."""

    def state_out(self, env: int) -> None:
        """Brings them up to date, and minds what happens to them from now on."""

    def state_back(self, env: int, is_held: bool) -> None:
        """Raises `BeyondKernelError` if they have been changed in a way that it cannot follow."""

    def refresh(self, env: int) -> None:
        """`state_out` again, after the env has moved."""

    def changing(self, parts: Sequence[set[int]]) -> list[int]:
        """The envs whose steps may change one of these parts, which are given by identity."""

    def references(self, env: int) -> Iterable[Any]:
        """The env's objects that the backend refers to for now, once for each reference."""

    def python_env(self, env: int) -> Any:
        """The objects, which from now on step the env."""

    def closing(self, is_whole: bool) -> AbstractContextManager[None]:
        """Around the backend's `close`. Unless the state `is_whole`, it is not read."""


class Loans:
    """An env is on loan from when the caller is given it, or a part of it, until no reference to
    any of its parts is left that was not there before."""

    def __init__(self, teller: Teller, envs: Sequence[Any]) -> None:
        self.teller, self._envs = teller, envs
        self.lent: dict[int, tuple[list[Any], list[int]] | None] = {}
        """By env, its parts and their reference counts at the time. `None` is for good."""

    def lend(self, env: int, for_good: bool = False) -> None:
        self.teller.state_out(env)
        parts, counts = loan = self.lent.setdefault(env, ([], [])) or ([], [])
        if for_good or self.lent[env] is not loan:
            self.lent[env] = None
            return
        known, first = set(map(id, parts)), len(parts)
        if len(self._envs) > 1:  # what envs share is no one env's part
            known.update(map(id, _parts(self._envs[env - 1])))
        parts += [part for part in _parts(self._envs[env]) if id(part) not in known]
        counts += self._counts(env, parts)[first:]

    def _counts(self, env: int, parts: list[Any]) -> list[int]:
        """Less the backend's own references, which come and go."""
        own = Counter(map(id, self.teller.references(env)))
        return [
            count - own[part] for count, part in zip(_counts(parts), map(id, parts), strict=True)
        ]

    def collect(self) -> None:
        """Before the envs move."""
        for env, loan in list(self.lent.items()):
            is_held = loan is None or any(map(operator.gt, self._counts(env, loan[0]), loan[1]))
            self.teller.state_back(env, is_held)
            if not is_held:
                del self.lent[env]

    def refresh(self) -> None:
        """After they have moved."""
        for env in self.lent:
            self.teller.refresh(env)


def _counts(parts: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, parts))


def _parts(env: Any) -> Iterator[Any]:
    """The layers, and what can be changed in place in them, in their containers and helpers."""
    waiting, seen = deque(layers_of(env)), set[int]()
    while waiting and len(seen) < _MOST_PARTS:
        value = waiting.popleft()
        is_ours = getattr(type(value), "__module__", "").startswith("shmvec.backends")
        if id(value) in seen or isinstance(value, _APART) or callable(value) or is_ours:
            continue
        if hasattr(value, "__dict__") or isinstance(value, _CONTAINERS):
            seen.add(id(value))
            yield value
        if isinstance(value, list | tuple | dict | deque):
            items = value.values() if isinstance(value, dict) else value
            waiting += itertools.islice(items, _MOST_ITEMS)
        else:
            own = getattr(value, "__dict__", {})
            waiting += (each for name, each in own.items() if name != internals.SAVED_KWARGS)


def is_part(env: Any, values: Iterable[Any]) -> bool:
    """Whether the env has kept one of these objects."""
    return not set(map(id, values)).isdisjoint(map(id, _parts(env)))


def held_parts(envs: list[Any]) -> list[set[int]]:
    """For each env, the identities of the parts to which something else refers.

    Raises `NoKernelError` if that is the env itself, a wrapper, or its generator.
    """
    held = [_held(envs, env) for env in range(len(envs))]
    if any(_is_vital(env, parts) for env, parts in zip(envs, held, strict=True)):
        _clear_finished_frames(envs)
        gc.collect()  # it may be only garbage that refers to it
        held = [_held(envs, env) for env in range(len(envs))]
    for index, (env, parts) in enumerate(zip(envs, held, strict=True)):
        if _is_vital(env, parts):
            raise NoKernelError(f"The caller holds env {index}, or its generator.")
    return held


def _clear_finished_frames(envs: list[Any]) -> None:
    """A library that keeps an exception from its import keeps the frames of the first factory."""
    suspends = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    for each in gc.get_referrers(*layers_of(envs[0])):
        if isinstance(each, types.FrameType) and not each.f_code.co_flags & suspends:
            with contextlib.suppress(RuntimeError):  # it is still running
                each.clear()


def _is_vital(env: Any, parts: set[int]) -> bool:
    layers = layers_of(env)
    generators = (
        each for each in vars(layers[-1]).values() if isinstance(each, np.random.Generator)
    )
    return not parts.isdisjoint(map(id, (*layers, *generators)))


def _held(envs: list[Any], env: int) -> set[int]:
    parts = list({id(each): each for each in _parts(envs[env])}.values())
    known = _references_within(envs[env])
    known[id(envs[env])] += 1
    unreferenced = _counts([[]])[0]
    counted = zip(_counts(parts), map(id, parts), strict=True)
    return {part for count, part in counted if count > unreferenced + known[part]}


def _references_within(env: Any) -> Counter[int]:
    references: Counter[int] = Counter()
    waiting, seen = [env], {id(env)}
    while waiting and len(seen) < _MOST_OBJECTS:
        holder = waiting.pop(0)
        is_function = isinstance(holder, types.FunctionType)
        found = (holder.__closure__, holder.__defaults__) if is_function else None
        for each in found or gc.get_referents(holder):
            references[id(each)] += 1
            holds = gc.is_tracked(each) or type(each) in (dict, tuple)
            if holds and id(each) not in seen and not isinstance(each, _APART):
                seen.add(id(each))
                waiting.append(each)
    return references
