"""Adds the wrappers' state to a snapshot of their cores.

It is taken from the Python objects, so it has what only Python touches too, and does not depend on
the translation. It is JSON: opening a snapshot builds nothing but plain data.
"""

import base64
import copy
import enum
import hashlib
import itertools
import json
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from shmvec import internals
from shmvec.backends import snapshot_format
from shmvec.backends.base import class_names
from shmvec.backends.kernel.stack import commons
from shmvec.backends.kernel.stack.stand_in import stands_in
from shmvec.batching.infos import Info
from shmvec.translate import generators
from shmvec.translate.heap.pools import is_generator, is_helper
from shmvec.translate.sources import is_library
from shmvec.wrapping import layers_of

_SUFFIX = " under wrappers"
_NOT_STATE = frozenset({internals.SAVED_KWARGS, internals.CACHED_SPEC, "_metadata"})
_PLAIN_KINDS = "biufcSU"
_OF_A_SPACE = (internals.GENERATOR, "spaces", "n", "nvec", "start")
_KEEP = ["keep"]
_LOGS = (list, dict, set, deque)  # any two of which are alike while they are empty
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, dict, set)}
_UFUNCS = {each.__name__: each for each in vars(np).values() if isinstance(each, np.ufunc)}
_PLAIN: dict[str, Callable[..., Any]] = {
    "bytes": bytes.fromhex,
    "range": range,
    "ufunc": lambda name: _UFUNCS[name],
}
_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
Restored = Iterator[tuple[int, list[Any], Info]]
"""Each env, the leaves of its observation, and its info."""


def _holders(env: Any) -> list[Any]:
    """The layers whose state no kernel has."""
    *wrappers, core = layers_of(env)
    return wrappers if stands_in(core) else [*wrappers, core]


def _members(obj: Any) -> dict[str, Any] | None:
    """What an object holds, if it is one whose state is restored in place."""
    if isinstance(obj, types.FunctionType):
        cells = () if is_library(obj.__module__) else obj.__closure__ or ()
        return {str(at): cell for at, cell in enumerate(cells)} or None
    if isinstance(obj, types.CellType):
        return {} if obj == types.CellType() else {"cell_contents": obj.cell_contents}
    if isinstance(obj, gymnasium.Space):
        return None
    module = type(obj).__module__
    is_plain = not is_library(module) or module.startswith(
        ("gymnasium.wrappers", "types", "argparse")
    )
    if not is_plain or isinstance(obj, gymnasium.Env | type):
        return None
    if slots := _slots(obj):
        own = {name: getattr(obj, name) for name in slots if hasattr(obj, name)}
        return getattr(obj, "__dict__", {}) | own
    return getattr(obj, "__dict__", None)


def _slots(obj: Any) -> list[str]:
    bases = type(obj).__mro__ if is_helper(type(obj)) else ()
    members = (item for base in bases for item in vars(base).items())
    return [name for name, each in members if isinstance(each, types.MemberDescriptorType)]


class _Digests:
    """Tells apart, by their contents, the shared objects that have no address."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[str, Any]] = {}

    def __call__(self, obj: Any) -> str:
        if id(obj) not in self._known:
            text = json.dumps(_Encoder({}).encode(obj))
            self._known[id(obj)] = hashlib.sha256(text.encode()).hexdigest()[:24], obj
        return self._known[id(obj)][0]


class _Encoder:
    def __init__(
        self, common: dict[int, commons.Address], digests: Callable[[Any], str] = lambda obj: ""
    ) -> None:
        self._common, self._digests = common, digests
        self._has_spaces = self._has_views = False
        self.seen: dict[int, tuple[int, Any]] = {}

    def layers(self, env: Any) -> list[Any]:
        self._has_spaces, self._has_views = not stands_in(layers_of(env)[-1]), True
        return [self.attributes(vars(layer)) for layer in _holders(env)]

    def attributes(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(each) for name, each in members.items() if name not in _NOT_STATE}

    def encode(self, obj: Any) -> Any:
        kind = type(obj)
        if obj is None or kind in (bool, int, float, str):
            return obj
        if isinstance(obj, np.generic) and obj.dtype.kind in "biufc":
            return ["number", obj.dtype.str, obj.tobytes().hex()]
        if kind in (tuple, frozenset):
            return [kind.__name__, [self.encode(each) for each in obj]]
        if kind is bytes:
            return ["bytes", obj.hex()]
        if kind is range:
            return ["range", obj.start, obj.stop, obj.step]
        if kind is np.ufunc and obj in _UFUNCS.values():
            return ["ufunc", obj.__name__]
        if isinstance(obj, type):
            return ["class", _path(obj)]
        if isinstance(obj, np.str_ | np.bytes_):
            return [
                "text",
                isinstance(obj, bytes),
                obj.decode("latin-1") if isinstance(obj, bytes) else obj,
            ]
        if isinstance(obj, enum.Enum) and obj.name in kind.__members__:
            return ["member", _path(kind), obj.name]
        if isinstance(obj, tuple) and hasattr(obj, "_fields"):
            return ["named", _path(kind), [self.encode(each) for each in obj]]
        if (address := self._common.get(id(obj))) is not None:
            return ["common", *address] if address else ["like", self._digests(obj)]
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
        if kind is np.ndarray and obj.dtype.kind in _PLAIN_KINDS:
            if self._is_view(obj):
                offset = obj.ctypes.data - obj.base.ctypes.data
                return [
                    "view",
                    self.encode(obj.base),
                    obj.dtype.str,
                    obj.shape,
                    offset,
                    obj.strides,
                ]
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
        if kind is np.random.RandomState and str(obj).endswith("(MT19937)"):
            return ["legacy", generators.packed(obj).hex()]
        if kind in (OrderedDict, defaultdict, Counter):
            factory = getattr(getattr(obj, "default_factory", None), "__name__", kind.__name__)
            return ["mapping", self._body(dict(obj)), factory]
        if isinstance(obj, gymnasium.Space):  # an env may draw from it
            own = {name: vars(obj).get(name) for name in _OF_A_SPACE if name in vars(obj)}
            return ["space", self.attributes(own)] if self._has_spaces else _KEEP
        members = _members(obj)
        if members is None:
            return _KEEP
        return ["object", kind.__name__, self.attributes(members), _path(kind)]

    def _is_view(self, array: Any) -> bool:
        """Of an array of the env's own."""
        base = array.base
        if not self._has_views or type(base) is not np.ndarray or id(base) in self._common:
            return False
        return bool(base.flags.owndata and base.flags.c_contiguous and base.dtype == array.dtype)


def _path(kind: type) -> list[str]:
    return [kind.__module__, kind.__qualname__]


def _class_at(path: list[str], old: Any) -> Any:
    """Nothing is imported, and no code of the class runs."""
    if _path(type(old)) == path:
        return type(old)
    found: Any = sys.modules.get(path[0])
    for name in path[1].split("."):
        found = getattr(found, "__dict__", {}).get(name)
    if not isinstance(found, type):
        raise ValueError(f"The snapshot has a {path[1]}, which is not defined here.")
    return found


class _Decoder:
    def __init__(self, tables: dict[str, Any], common: Container[int], digests: _Digests) -> None:
        self._tables, self._common, self._digests = tables, common, digests
        self._seen: dict[int, Any] = {}
        self._taken: dict[int, Any] = {}  # the objects that have been restored in place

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
        if tag == "common":
            return commons.find(self._tables, rest)
        if tag == "like":
            return self._like(old, rest[0])
        if tag in _PLAIN:
            return _PLAIN[tag](*rest)
        if tag == "class":
            return (
                old if isinstance(old, type) and _path(old) == rest[0] else _class_at(rest[0], None)
            )
        if tag == "view":
            base, dtype, shape, offset, strides = rest
            return np.ndarray(shape, _dtype(dtype), self.decode(base), offset, strides)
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
            is_free = is_generator(old) and id(old) not in self._taken
            generator = old if is_free else np.random.default_rng(0)
            self._taken[id(generator)] = generator
            generator.bit_generator.state = rest[0]
            return generator
        if tag in ("text", "member", "named", "legacy", "mapping", "space"):
            return self._unusual(old, tag, *rest)
        if tag == "object":
            return self._object(old, *rest)
        olds = list(old) if isinstance(old, list | tuple | deque) else []
        items = [
            self.decode(each, olds[at] if at < len(olds) else None)
            for at, each in enumerate(rest[0])
        ]
        return deque(items, rest[1]) if tag == "deque" else _SEQUENCES[tag](items)

    def _like(self, old: Any, digest: str) -> Any:
        """If no shared object has those contents, then the env's own has changed since."""
        shared = (obj for obj, _ in commons.walk(self._tables) if id(obj) in self._common)
        candidates = itertools.chain([old], (e for e in shared if e.__class__ not in _LOGS or e))
        return next((each for each in candidates if self._digests(each) == digest), old)

    def _unusual(self, old: Any, tag: str, first: Any, second: Any = None) -> Any:
        if tag == "text":
            return np.bytes_(second.encode("latin-1")) if first else np.str_(second)
        if tag == "member":
            return _class_at(first, old).__members__[second]
        if tag == "named":
            return tuple.__new__(_class_at(first, old), map(self.decode, second))
        if tag == "legacy":
            generators.unpack(legacy := np.random.RandomState(0), bytes.fromhex(first))
            return legacy
        if tag == "mapping":
            entries = self.decode(first, old)
            made = copy.copy(old) if isinstance(old, dict) else _empty_mapping(second)
            made.clear()
            for key, each in entries.items():
                made[key] = each
            return made
        for name, each in first.items() if isinstance(old, gymnasium.Space) else ():
            if name in vars(old):
                vars(old)[name] = self.decode(each, vars(old)[name])
        return old

    def _object(self, old: Any, name: str, coded: dict[str, Any], path: list[str]) -> Any:
        is_taken = id(old) in self._taken or id(old) in self._common or _path(type(old)) != path
        if is_taken and path[0] != "builtins" and is_helper(kind := _class_at(path, old)):
            old = object.__new__(kind)
        self._taken[id(old)] = old
        self._seen[max(self._seen)] = old  # what it holds may lead back to it
        members = _members(old)
        if members is None or type(old).__name__ != name:
            raise ValueError(f"The snapshot has a {name} where these wrappers have {old!r}.")
        self.attributes(members, coded)
        if isinstance(old, types.CellType) and members:
            old.cell_contents = members["cell_contents"]
        for key, each in members.items() if _slots(old) else ():
            object.__setattr__(old, key, each)
        return old


def _empty_mapping(name: str) -> dict[Any, Any]:
    """By the name of its class, or of a `defaultdict`'s factory."""
    if name in _FACTORIES:
        return defaultdict(_FACTORIES[name])
    if name not in ("Counter", "OrderedDict"):
        raise ValueError("The snapshot has a `defaultdict` that the env has yet to make: reset it.")
    return Counter() if name == "Counter" else OrderedDict()


def _dtype(name: str) -> Any:
    if np.dtype(name).kind not in _PLAIN_KINDS:
        raise ValueError("The snapshot is corrupt: it has an array that is not of numbers.")
    return np.dtype(name)


def _numbers(tag: str, name: str, *rest: Any) -> Any:
    dtype = _dtype(name)
    if tag == "number":
        return np.frombuffer(bytes.fromhex(rest[0]), dtype)[0]
    shape, axes, data = rest
    stored = np.frombuffer(base64.b64decode(data), dtype).reshape([shape[axis] for axis in axes])
    return stored.copy().transpose(np.argsort(axes).tolist())


def _names(env: Any) -> list[str]:
    return [min(class_names([type(layer)])) for layer in _holders(env)]


def _common(every: Sequence[Any]) -> dict[int, commons.Address]:
    """What the envs have in common, which is the caller's and no env's state."""
    named = commons.addresses(every)
    if len(every) == 1:
        return named
    one, other = encoders = [_Encoder(named) for _ in range(2)]
    for encoder, env in zip(encoders, every[-2:], strict=True):
        encoder.layers(env)
    return dict.fromkeys(one.seen.keys() & other.seen.keys(), ()) | named


def add(
    cores: bytes,
    every: Sequence[Any],
    envs: Sequence[int],
    observations: list[Any],
    infos: list[Info],
) -> bytes:
    snapshot, common, digests = snapshot_format.decode(cores), _common(every), _Digests()
    for name in ("kernel", "id"):
        snapshot.header[name] += _SUFFIX
    snapshot.header["wrappers"] = [
        [
            _names(every[env]),
            _Encoder(common, digests).layers(every[env]),
            _Encoder({}).encode((obs, info)),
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
        common, digests = _common(every), _Digests()
        for env, (_, layers, latest) in pairs:
            decoder = _Decoder(commons.tables_of(every[env]), common, digests)
            for layer, coded in zip(layers_of(every[env]), layers, strict=False):
                decoder.attributes(vars(layer), coded)
            leaves, info = _Decoder({}, (), digests).decode(latest)
            yield env, leaves, info

    return snapshot_format.encode(snapshot), restore
