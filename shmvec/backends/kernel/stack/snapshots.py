"""Adds the wrappers' state to a snapshot of their cores.

It is taken from the Python objects, so it has what only Python touches too, and does not depend on
the translation. It is JSON: opening a snapshot builds nothing but plain data.
"""

import base64
import types
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from shmvec import internals
from shmvec.backends import snapshot_format
from shmvec.backends.base import class_names
from shmvec.batching.infos import Info
from shmvec.translate.sources import is_library
from shmvec.translate.survey import is_generator
from shmvec.translate.translation import layers_of

_SUFFIX = " under wrappers"
_NOT_STATE = frozenset({internals.SAVED_KWARGS, internals.CACHED_SPEC, "_metadata"})
_KEEP = ["keep"]
_SEQUENCES = {"list": list, "tuple": tuple, "set": set}
Restored = Iterator[tuple[int, list[Any], Info]]
"""Each env, the leaves of its observation, and its info."""


def _members(obj: Any) -> dict[str, Any] | None:
    """What an object holds, if it is one whose state is restored in place."""
    if isinstance(obj, types.FunctionType):
        cells = () if is_library(obj.__module__) else obj.__closure__ or ()
        return {str(at): cell for at, cell in enumerate(cells)} or None
    if isinstance(obj, types.CellType):
        return {} if obj == types.CellType() else {"cell_contents": obj.cell_contents}
    module = type(obj).__module__
    is_plain = not is_library(module) or module.startswith(
        ("gymnasium.wrappers", "types", "argparse")
    )
    if (
        not is_plain
        or not hasattr(obj, "__dict__")
        or isinstance(obj, gymnasium.Env | gymnasium.Space | type)
    ):
        return None
    members: dict[str, Any] = vars(obj)
    return members


class _Encoder:
    def __init__(self, shared: set[int]) -> None:
        self._shared = shared
        self.seen: dict[int, tuple[int, Any]] = {}

    def layers(self, env: Any) -> list[Any]:
        return [self.attributes(vars(layer)) for layer in layers_of(env)[:-1]]

    def attributes(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(each) for name, each in members.items() if name not in _NOT_STATE}

    def encode(self, obj: Any) -> Any:
        kind = type(obj)
        if obj is None or kind in (bool, int, float, str):
            return obj
        if isinstance(obj, np.generic) and obj.dtype.kind in "biufc":
            return ["number", obj.dtype.str, obj.tobytes().hex()]
        if kind is tuple:
            return ["tuple", [self.encode(each) for each in obj]]
        if id(obj) in self._shared:
            return _KEEP
        if id(obj) in self.seen:
            return ["same", self.seen[id(obj)][0]]
        self.seen[id(obj)] = number, _ = len(self.seen), obj
        body = self._body(obj)
        if body is _KEEP:
            del self.seen[id(obj)]
            return _KEEP
        return ["first", number, body]

    def _body(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is np.ndarray and obj.dtype.kind in "biufc":
            axes = np.argsort([-abs(each) for each in obj.strides], stable=True).tolist()
            data = base64.b64encode(obj.transpose(axes).tobytes()).decode()
            return ["array", obj.dtype.str, obj.shape, axes, data]
        if kind in (list, set, deque):
            return [
                kind.__name__,
                [self.encode(each) for each in obj],
                getattr(obj, "maxlen", None),
            ]
        if kind is dict:
            return ["dict", [[self.encode(key), self.encode(each)] for key, each in obj.items()]]
        if is_generator(obj):
            return ["generator", obj.bit_generator.state]
        members = _members(obj)
        return _KEEP if members is None else ["object", kind.__name__, self.attributes(members)]


class _Decoder:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def attributes(self, members: dict[str, Any], coded: dict[str, Any]) -> None:
        for name, each in coded.items():
            if each != _KEEP:
                members[name] = self.decode(each, members.get(name))
        for name in members.keys() - coded.keys() - _NOT_STATE:
            del members[name]

    def decode(self, coded: Any, old: Any = None) -> Any:
        """`old` is what the env has in that place now."""
        if not isinstance(coded, list):
            return coded
        tag, *rest = coded
        if tag == "keep":
            return old
        if tag == "same":
            return self._seen[rest[0]]
        if tag == "first":
            self._seen[rest[0]] = old  # an object, which is restored in place, may lead to itself
            made = self._seen[rest[0]] = self.decode(rest[1], old)
            return made
        if tag in ("number", "array"):
            return _numbers(tag, *rest)
        if tag == "dict":
            keys = [self.decode(key) for key, _ in rest[0]]
            own = old if isinstance(old, dict) else {}
            return {
                key: self.decode(each, own.get(key))
                for key, (_, each) in zip(keys, rest[0], strict=True)
            }
        if tag == "generator":
            generator = old if is_generator(old) else np.random.default_rng(0)
            generator.bit_generator.state = rest[0]
            return generator
        if tag == "object":
            return self._object(old, *rest)
        olds = list(old) if isinstance(old, list | tuple | deque) else []
        items = [
            self.decode(each, olds[at] if at < len(olds) else None)
            for at, each in enumerate(rest[0])
        ]
        return deque(items, rest[1]) if tag == "deque" else _SEQUENCES[tag](items)

    def _object(self, old: Any, name: str, coded: dict[str, Any]) -> Any:
        members = _members(old)
        if members is None or type(old).__name__ != name:
            raise ValueError(f"The snapshot has a {name} where these wrappers have {old!r}.")
        self.attributes(members, coded)
        if isinstance(old, types.CellType) and members:
            old.cell_contents = members["cell_contents"]
        return old


def _numbers(tag: str, dtype: str, *rest: Any) -> Any:
    if np.dtype(dtype).kind not in "biufc":
        raise ValueError("The snapshot is corrupt: it has an array that is not of numbers.")
    if tag == "number":
        return np.frombuffer(bytes.fromhex(rest[0]), dtype)[0]
    shape, axes, data = rest
    stored = np.frombuffer(base64.b64decode(data), dtype).reshape([shape[axis] for axis in axes])
    return stored.copy().transpose(np.argsort(axes).tolist())


def _names(env: Any) -> list[str]:
    return [min(class_names([type(layer)])) for layer in layers_of(env)[:-1]]


def _shared(every: Sequence[Any]) -> set[int]:
    """The identities of what the envs have in common, which is the caller's and no env's state."""
    encoders = [_Encoder(set()) for _ in every[-2:]]
    for encoder, env in zip(encoders, every[-2:], strict=True):
        encoder.layers(env)
    return encoders[0].seen.keys() & encoders[1].seen.keys() if len(encoders) > 1 else set()


def add(
    cores: bytes,
    every: Sequence[Any],
    envs: Sequence[int],
    observations: list[Any],
    infos: list[Info],
) -> bytes:
    snapshot, shared = snapshot_format.decode(cores), _shared(every)
    for name in ("kernel", "id"):
        snapshot.header[name] += _SUFFIX
    snapshot.header["wrappers"] = [
        [
            _names(every[env]),
            _Encoder(shared).layers(every[env]),
            _Encoder(set()).encode((obs, info)),
        ]
        for env, obs, info in zip(envs, observations, infos, strict=True)
    ]
    return snapshot_format.encode(snapshot)


def split(
    state: Any, every: Sequence[Any], envs: Sequence[int]
) -> tuple[bytes, Callable[[], Restored]]:
    """The snapshot of the cores, and a function that restores the wrappers."""
    snapshot = snapshot_format.decode(state)
    stored = snapshot.header.pop("wrappers", None)
    if stored is None:
        raise ValueError(
            f"The snapshot is of {snapshot.header['id']} without these envs' wrappers."
        )
    snapshot.header["kernel"] = snapshot.header["kernel"].removesuffix(_SUFFIX)
    pairs = list(zip(envs, stored * len(envs) if len(stored) == 1 else stored, strict=False))
    for env, (names, _, _) in pairs:
        if names != _names(every[env]):
            theirs = ", ".join(name.rpartition(".")[2] for name in names)
            raise ValueError(f"The snapshot has other wrappers than env {env}: {theirs}.")

    def restore() -> Restored:
        for env, (_, layers, latest) in pairs:
            decoder = _Decoder()
            for layer, coded in zip(layers_of(every[env]), layers, strict=False):
                decoder.attributes(vars(layer), coded)
            leaves, info = _Decoder().decode(latest)
            yield env, leaves, info

    return snapshot_format.encode(snapshot), restore
