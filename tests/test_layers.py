"""Imports run one way, from the commands down to the binding."""

import ast
from pathlib import Path

import pytest

import shmvec
from shmvec import internals

PACKAGE = Path(shmvec.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"", "sb3", "ray", "jax", "pettingzoo", "tianshou"},
    {"backends.ray"},  # each of its actors makes a whole vector env
    {"making"},
    {"drop_in"},
    {"gate"},
    {"front", "oracle"},
    {"backends.kernel", "backends.python"},
    {"backends"},
    {"translate"},
    {"envs"},
    {"kernels"},
    {"agents"},
    {"batching"},
    {"transport"},
    {"options"},
    {"errors", "internals", "originals", "wrapping", "_binding", "_quick"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def part_of(module):
    """The package itself is the part with no name."""
    names = module.split(".")[1:]
    return next(part for n in (2, 1) if (part := ".".join(names[:n])) in DEPTH or n == 1)


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Imports are absolute."
            for alias in node.names:
                is_public = node.module == "shmvec" and alias.name in shmvec.__all__
                yield node.module if is_public else f"{node.module}.{alias.name}"


def upward(module, source):
    own = part_of(module)
    used = {part_of(name) for name in imports_of(source) if name.partition(".")[0] == "shmvec"}
    if own == "":  # it hands out the adapters on first use
        used -= LAYERS[DEPTH[own]]
    return sorted(part for part in used - {own} if DEPTH[part] <= DEPTH[own])


def test_no_module_imports_from_above_or_beside_it():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        found[module] = upward(module.removesuffix(".__init__"), path.read_text())
    assert len(found) > 100
    assert {module: parts for module, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        ("from shmvec import gate", ["gate"]),
        ("def later():\n    from shmvec.backends.python import worker", ["backends.python"]),
        ("import shmvec", [""]),
        ("from shmvec.backends.base import Backend", []),
    ],
)
def test_a_wrong_import_is_found(source, parts):
    assert upward("shmvec.backends.kernel.memory", source) == parts


PRIVATE = {value for name, value in vars(internals).items() if name.isupper()}
PRIVATE |= {"_find_spec", "_add_info"}


def private_names(source):
    """Those of Gymnasium's that it spells out. A class may have members of the same names."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in PRIVATE:
            yield node.value
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            yield from {node.attr} & PRIVATE


def test_only_one_module_has_gymnasiums_private_names():
    users = [path for path in PACKAGE.rglob("*.py") if any(private_names(path.read_text()))]
    assert users == [PACKAGE / "internals.py"]
    assert [*private_names("env._has_reset, '_np_random'")] == ["_has_reset", "_np_random"]
