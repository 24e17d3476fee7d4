"""Proves that the code in this process is the code that a kernel reproduces.

The installed source must be a verified one. The loaded modules must be as a fresh copy of them is.
And all that they take from other modules must be those modules' own.
"""

import builtins
import enum
import functools
import importlib.util
import re
import sys
import types
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from shmvec.envs import catalogue
from shmvec.errors import NoKernelError
from shmvec.gate import origins, values
from shmvec.kernels import sources
from shmvec.kernels.twin import Twin

_UNDERLYING = ("gymnasium.core", "gymnasium.utils.seeding", sources.WRAPPERS)
STOCK_WRAPPERS = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "RecordEpisodeStatistics")
_ROOTS = (
    "gymnasium.core.Env",
    "gymnasium.core.Wrapper",
    *(f"{sources.WRAPPERS}.{name}" for name in STOCK_WRAPPERS),
)
_HARMLESS = (
    "builtins.print",
    "gymnasium.envs.registration.WrapperSpec",
    "gymnasium.error.",
    "gymnasium.logger.",
    "gymnasium.utils.passive_env_checker.check_",
    "os.environ.",
    "hashlib.",
    "numpy.random.randn",  # for noise that no env with a kernel has
    "os.path.",
    "packaging.",
    "time.",
    "typing.",
    "typing_extensions.",
)
"""These have no part in a number, and test tools often replace them."""


def require_stock(twin: Twin) -> None:
    """Raises `NoKernelError` unless the twin and the stock wrappers are as verified."""
    if not catalogue.is_verified(twin):
        raise NoKernelError(
            f"{twin.class_name} in {_release(twin.package)} differs from the versions that the "
            "kernel is known to match."
        )
    classes = [each.replace(":", ".") for each in (twin.entry_point, *twin.wrappers)]
    require_unpatched((*twin.modules, *_UNDERLYING), (*classes, *_ROOTS), twin.caches)
    for library in twin.libraries:  # the env's objects give it others, which it does not name
        require_original(origins.classes_of(library))


def require_unpatched(
    modules: tuple[str, ...], roots: tuple[str, ...], caches: frozenset[str] = frozenset()
) -> None:
    """The modules must be as loaded, and so must all that the dotted names use beyond them."""
    for module in modules:
        if module in sys.modules and _change_in(module, caches):
            _fresh.cache_clear()  # the copy may have been made while another module was patched
            if change := _change_in(module, caches):
                raise NoKernelError(f"{change} has been patched.")
    uses = sources.reach(roots, modules)
    require_original(use for use in uses if not use.startswith(_HARMLESS))


def _release(package: str) -> str:
    name = "Gymnasium" if package == "gymnasium" else package
    return f"{name} {getattr(sys.modules.get(package), '__version__', '')}".strip()


def require_original(names: Iterable[str]) -> None:
    """Raises `NoKernelError` unless each dotted name stands for what its library put there."""
    for name in names:
        if change := origins.replaced(name):
            raise NoKernelError(f"{change} has been patched.")


@functools.cache
def _fresh(module: str) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(module, sources.path_of(module))
    assert spec and spec.loader
    copy = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            spec.loader.exec_module(copy)
        except Exception as error:
            raise NoKernelError(f"{module} cannot be loaded again ({error!r}).") from None
    return vars(copy)


def _change_in(module: str, caches: frozenset[str]) -> str | None:
    live, fresh = vars(sys.modules[module]), _fresh(module)
    for name in live.keys() - fresh.keys():
        if hasattr(builtins, name):
            return f"{module}.{name}"
    for name, original in fresh.items():
        if name.startswith("__"):
            continue
        if isinstance(original, type) and original.__module__ == module:
            current = sources.stock_wrapper(name) if module == sources.WRAPPERS else live.get(name)
            change = _change_in_class(original, current, live, caches)
            if change is not None:
                return f"{name}{change}"
        elif name not in live or not _acts_alike(original, live[name], live):
            return f"{module}.{name}"
    return None


def _change_in_class(
    original: type, current: Any, live: dict[str, Any], caches: frozenset[str]
) -> str | None:
    bases = tuple(
        live.get(base.__name__) if base.__module__ == original.__module__ else base
        for base in original.__bases__
    )
    if type(current) is not type(original) or current.__bases__ != bases:
        return ""
    before, now = _members(original), _members(current)
    for name in (before.keys() | now.keys()) - origins.BOOKKEEPING:
        if name not in before or name not in now:
            return f".{name}"
        if f"{original.__name__}.{name}" in caches:
            continue
        pair = before[name], now[name]
        if name == "metadata" and type(now[name]) is dict:
            # Older vector envs of Gymnasium write their mode into it.
            pair = {**pair[0], "autoreset_mode": None}, {**pair[1], "autoreset_mode": None}
        if not _acts_alike(*pair, live):
            return f".{name}"
    return None


def _members(kind: Any) -> Mapping[str, Any]:
    """An enum gives its members' values, and none of the tables that it keeps of them."""
    if not isinstance(kind, enum.EnumMeta):
        return dict(vars(kind))
    own = {name: value for name, value in vars(kind).items() if not re.fullmatch("_[^_].*_", name)}
    members: Mapping[str, enum.Enum] = kind.__members__
    return own | {name: member.value for name, member in members.items()}


def _acts_alike(original: Any, current: Any, live: dict[str, Any]) -> bool:
    """`original` is from the fresh copy of the module whose namespace is `live`."""
    kind = type(original)
    if original is current or kind is not type(current):
        return original is current
    if kind is types.FunctionType:
        is_local = original.__globals__["__name__"] == live["__name__"]  # or another made it
        return (
            current.__globals__ is (live if is_local else original.__globals__)
            and original.__code__ == current.__code__
            and values.alike(original.__defaults__, current.__defaults__)
            and values.alike(original.__kwdefaults__, current.__kwdefaults__)
        )
    if kind is property:
        parts = ("fget", "fset", "fdel")
        return all(_acts_alike(getattr(original, p), getattr(current, p), live) for p in parts)
    if kind in (staticmethod, classmethod):
        return _acts_alike(original.__func__, current.__func__, live)
    if kind is types.MemberDescriptorType:  # a slot
        return bool(original.__qualname__ == current.__qualname__)
    if kind.__module__ in ("typing", "types"):  # a type variable or an alias
        return True
    return values.alike(original, current, libraries=(kind.__module__.partition(".")[0],))
