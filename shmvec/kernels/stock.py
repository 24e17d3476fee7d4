"""Proves that a Gymnasium env class is the one that a kernel reproduces.

Three things can differ. The installed source may be another version's, which a digest of its code
shows. The program may have patched the loaded module, which shows beside a fresh copy. And Box2D
may have been compiled to round otherwise.
"""

import ast
import functools
import hashlib
import importlib.util
import inspect
import json
import re
import sys
import types
import warnings
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Twin

DIGESTS = Path(__file__).with_name("verified_sources.json")
"""For each module, the digests of the versions that the kernels were shown to match."""
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_UNDERLYING = ("gymnasium.core", "gymnasium.utils.seeding", "gymnasium.wrappers.common")


def module_of(twin: Twin) -> tuple[str, str]:
    module, _, name = twin.entry_point.partition(":")
    return module, name


def _path(module: str) -> Path:
    """Found without an import, which for Box2D's envs would need Box2D."""
    return Path(gymnasium.__file__).parent.joinpath(*module.split(".")[1:]).with_suffix(".py")


@functools.cache
def _parsed(module: str) -> tuple[list[str], ast.Module]:
    source = _path(module).read_text(encoding="utf-8")
    return source.splitlines(), ast.parse(source)


@functools.cache
def sources(module: str) -> tuple[str, ...]:
    """An env's module, and those beside it that it imports."""
    found = {module}
    for node in ast.walk(_parsed(module)[1]):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("gymnasium.envs."):
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                if name and _path(name).is_file():
                    found.add(name)
    return tuple(sorted(found))


@functools.cache
def digest(module: str) -> str:
    """Of the module's lines, less docstrings, comment lines and blank ones."""
    lines, tree = _parsed(module)
    skipped: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            skipped.update(range(node.lineno, (node.end_lineno or 0) + 1))
    code = (
        line.rstrip()
        for number, line in enumerate(lines, 1)
        if number not in skipped and line.strip()[:1] not in ("", "#")
    )
    return hashlib.sha256("\n".join(code).encode()).hexdigest()[:16]


@functools.cache
def _verified() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = json.loads(DIGESTS.read_text())
    return table


@functools.cache
def own_names(twin_entry_point: str) -> frozenset[str]:
    """Every attribute name that the twin's code defines or uses on itself."""
    module, _, name = twin_entry_point.partition(":")
    names = set(dir(gymnasium.Env))
    for node in ast.walk(_parsed(module)[1]):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "self.env"):
            names.add(node.attr)
        elif isinstance(node, ast.ClassDef) and node.name == name:
            for member in node.body:
                targets = getattr(member, "targets", None) or [getattr(member, "target", member)]
                names.update(getattr(each, "id", getattr(each, "name", "")) for each in targets)
    return frozenset(names)


@functools.cache
def wrapper_names() -> frozenset[str]:
    """The attributes through which the stock wrappers act."""
    nodes = ast.walk(_parsed(_UNDERLYING[-1])[1])
    used = {
        n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "self"
    }
    return frozenset({*used, *dir(gymnasium.Wrapper), "has_reset"})


def is_verified(twin: Twin) -> bool:
    """Whether the installed source of the twin is one that the kernel is known to match."""
    try:
        return all(
            digest(each) in _verified().get(each, {}) for each in sources(module_of(twin)[0])
        )
    except OSError:  # installed without its source
        return False


def require_stock(twin: Twin) -> None:
    """Raises `NoKernelError` unless this process's twin and wrappers are as verified."""
    module, name = module_of(twin)
    if not is_verified(twin):
        raise NoKernelError(
            f"{name} in Gymnasium {gymnasium.__version__} differs from the versions that the "
            "kernel is known to match."
        )
    for each in (*sources(module), *_UNDERLYING):
        if each in sys.modules:  # what was never imported was never patched
            _require_unpatched(each)
    if module.startswith("gymnasium.envs.box2d.") and _box2d_fuses():
        raise NoKernelError(
            "This Box2D was compiled with fused multiply-adds, and gives other numbers than the "
            "kernel. Build it with -ffp-contract=off, or uninstall it."
        )


def _box2d_fuses() -> bool:
    """A vector's cross product with itself is 0 only if both of its terms are rounded."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about SWIG's types
            box2d = importlib.import_module("Box2D")
    except ImportError:  # then there is nothing to differ from
        return False
    vector = box2d.b2Vec2(0.1, 0.3)
    return bool(box2d.b2Cross(vector, vector))


@functools.cache
def _fresh(module: str) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(module, _path(module))
    assert spec and spec.loader
    copy = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        spec.loader.exec_module(copy)
    return vars(copy)


def _require_unpatched(module: str) -> None:
    live = vars(sys.modules[module])
    for name, original in _fresh(module).items():
        if name.startswith("__"):
            continue
        current = live.get(name)
        if inspect.isclass(original) and original.__module__ == module:
            changed = _changed_member(original, current)
            if changed is not None:
                raise NoKernelError(f"{name}{changed} has been patched.")
        elif not alike(original, current):
            raise NoKernelError(f"{module}.{name} has been changed.")


def _changed_member(original: type, current: Any) -> str | None:
    if not inspect.isclass(current) or current.__qualname__ != original.__qualname__:
        return ""
    for name in {*vars(original), *vars(current)}:
        before, now = vars(original).get(name), vars(current).get(name)
        # Python itself adds and changes dunder members, and of those only methods act.
        if name.startswith("__") and not inspect.isfunction(now):
            continue
        if name == "metadata" and isinstance(before, dict) and isinstance(now, dict):
            # Older vector envs of Gymnasium write their mode into it.
            before, now = ({**each, "autoreset_mode": None} for each in (before, now))
        if not alike(before, now):
            return f".{name}"
    return None


def alike(a: Any, b: Any, depth: int = 8) -> bool:
    """Whether two values would act the same, down to the types of their numbers."""
    if a is b:
        return True
    if type(a) is not type(b) or depth == 0:
        return False
    if isinstance(a, np.ndarray | np.generic):
        return bool(a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes())
    if isinstance(a, list | tuple | deque):
        return len(a) == len(b) and all(alike(x, y, depth - 1) for x, y in zip(a, b, strict=True))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(alike(a[key], b[key], depth - 1) for key in a)
    if isinstance(a, types.FunctionType):
        return a.__code__ == b.__code__ and alike(
            (a.__defaults__, a.__kwdefaults__), (b.__defaults__, b.__kwdefaults__), depth - 1
        )
    if isinstance(a, property):
        return alike((a.fget, a.fset), (b.fget, b.fset), depth - 1)
    if isinstance(a, types.MemberDescriptorType):  # a slot
        return a.__qualname__ == str(b.__qualname__)
    if isinstance(a, staticmethod | classmethod):
        return alike(a.__func__, b.__func__, depth - 1)
    if type(a).__module__.startswith("Box2D"):  # its text lists every member, and addresses
        return _ADDRESS.sub("", repr(a)) == _ADDRESS.sub("", repr(b))
    return bool(a == b) or type(a).__name__ in ("TypeVar", "_abc_data")
