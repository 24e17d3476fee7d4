"""What the installed source of an env's module says, read without importing the module."""

import ast
import builtins
import functools
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.wrappers import common

from shmvec.kernels import cache

WRAPPERS = "gymnasium.wrappers.common"


@dataclass(frozen=True)
class Source:
    digest: str
    """Of the module's lines, less docstrings, comment lines and blank ones."""
    uses: dict[str, list[str]]
    """For each name that it defines, the dotted names of what that needs, such as `numpy.cos`."""
    attributes: list[str]
    """The names that its methods use on `self` or `self.env`."""
    members: dict[str, list[str]]
    """The names that each class defines."""
    bases: dict[str, list[str]]
    """The dotted names of each class's bases."""


def path_of(module: str) -> Path:
    """Found without an import, which may need a library that is not installed."""
    return Path(_file_of(module))


def _file_of(module: str) -> str:
    package, *names = module.split(".")
    return os.path.join(_folder_of(package), *names) + ".py"


def is_installed(package: str) -> bool:
    try:
        return bool(_folder_of(package))
    except OSError:
        return False


def _folder_of(package: str) -> str:
    if package in sys.modules:
        folders = getattr(sys.modules[package], "__path__", None)
    else:
        folders = getattr(importlib.util.find_spec(package), "submodule_search_locations", None)
    if not folders:
        raise FileNotFoundError(f"The package {package} is not installed.")
    return str(next(iter(folders)))


@functools.cache
def read(module: str) -> Source:
    """Raises `OSError` if the package is not installed, or was installed without its source."""
    text = path_of(module).read_bytes()
    key = module.encode() + text + Path(__file__).read_bytes()
    return Source(**cache.remembered("source", key, lambda: _analyse(module, text.decode())))


@functools.cache
def modules_of(module: str) -> tuple[str, ...]:
    """An env's module, and all that it depends on in its package, less Gymnasium's own core."""
    home = "gymnasium.envs." if module.startswith("gymnasium.") else f"{module.partition('.')[0]}."
    found, waiting = {module}, [module]
    while waiting:
        for uses in read(waiting.pop()).uses.values():
            new = {_module_in(use) for use in uses if use.startswith(home)} - found - {""}
            found |= new
            waiting += new
    return tuple(sorted(found))


@functools.cache
def _module_in(name: str) -> str:
    """The longest beginning of a dotted name that is a file."""
    while name and not ("." in name and os.path.isfile(_file_of(name))):
        name = name.rpartition(".")[0]
    return name


@functools.cache
def reach(roots: tuple[str, ...], modules: tuple[str, ...]) -> tuple[str, ...]:
    """The dotted names that the roots need from outside, following calls within `modules`."""
    seen, waiting, outside = set(roots), list(roots), []
    homes = tuple(f"{module}." for module in modules)
    while waiting:
        name = waiting.pop()
        if not name.startswith(homes):
            outside.append(name)
        else:
            home = next(filter(name.startswith, homes))[:-1]
            defined = name.removeprefix(f"{home}.").partition(".")[0]
            new = set(read(home).uses.get(defined, ())) - seen
            seen |= new
            waiting += new
    return tuple(sorted(outside))


@functools.cache
def own_names(entry_point: str) -> frozenset[str]:
    """Every attribute name that an env class or one of its bases defines or uses on itself."""
    module, _, name = entry_point.partition(":")
    source = read(module)
    names = {*dir(gymnasium.Env), *source.attributes, *source.members[name]}
    for base in source.bases[name]:
        home, _, base_name = base.rpartition(".")
        if home in modules_of(module):
            names |= own_names(f"{home}:{base_name}")
    return frozenset(names)


def stock_wrapper(name: str) -> Any:
    """Gymnasium's own class, also where a library has put a subclass of it under that name."""
    found = getattr(common, name, None)
    bases = reversed(found.__mro__) if isinstance(found, type) else ()
    return next(
        (each for each in bases if (each.__module__, each.__name__) == (WRAPPERS, name)), found
    )


@functools.cache
def wrapper_names() -> frozenset[str]:
    """The attributes through which the stock wrappers act."""
    return frozenset({*read(WRAPPERS).attributes, *dir(gymnasium.Wrapper), "has_reset"})


def _analyse(module: str, text: str) -> dict[str, Any]:
    tree = ast.parse(text)
    nodes = list(ast.walk(tree))
    on_self = (
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and _dotted(node.value) in ("self", "self.env")
    )
    statements = [(name, each) for each in tree.body for name in _defined(each)]
    meanings = {name: f"{module}.{name}" for name, _ in statements} | dict(_imports(nodes))
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    uses: dict[str, set[str]] = {}
    for name, statement in statements:
        used = set(_uses(statement, meanings))
        uses.setdefault(name, set()).update(used, map(_as_defined, used))
    return {
        "digest": _digest(text, nodes),
        "uses": {name: sorted(each) for name, each in uses.items()},
        "attributes": sorted(set(on_self)),
        "members": {
            node.name: [name for member in node.body for name in _defined(member)]
            for node in classes
        },
        "bases": {
            node.name: [_as_defined(name) for base in node.bases for name in _uses(base, meanings)]
            for node in classes
        },
    }


def _as_defined(name: str) -> str:
    """Follows a name that a package of Gymnasium's envs only passes on from one of its modules."""
    parts = name.split(".")
    if parts[:2] != ["gymnasium", "envs"] or len(parts) < 4:
        return name
    return ".".join(
        [_passed_on(".".join(parts[:3])).get(parts[3], ".".join(parts[:4])), *parts[4:]]
    )


@functools.cache
def _passed_on(package: str) -> dict[str, str]:
    path = path_of(f"{package}.__init__")
    return dict(_imports(ast.parse(path.read_bytes()).body)) if path.is_file() else {}


def _digest(text: str, nodes: list[ast.AST]) -> str:
    skipped: set[int] = set()
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            skipped.update(range(node.lineno, (node.end_lineno or 0) + 1))
    code = (
        line.rstrip()
        for number, line in enumerate(text.splitlines(), 1)
        if number not in skipped and line.strip()[:1] not in ("", "#")
    )
    return hashlib.sha256("\n".join(code).encode()).hexdigest()[:16]


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return []


def _imports(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, anywhere in the module, and what it stands for."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield alias.asname or alias.name, f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (package, package)


def _uses(node: ast.AST, meanings: dict[str, str]) -> Iterator[str]:
    if name := _dotted(node):
        first, dot, rest = name.partition(".")
        if first in meanings:
            yield f"{meanings[first]}{dot}{rest}"
        elif hasattr(builtins, first) and not first.startswith("_"):
            yield f"builtins.{first}"
        return
    annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from _uses(child, meanings)


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None
