"""An `MjModel` as named parts: those that may differ from env to env, and the rest."""

import ctypes
import functools
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from shmvec.errors import NoKernelError
from shmvec.transport.arena import Array

Parts = dict[str, Any]
"""By their paths from the env, such as "model.opt.gravity". An array is a view of the model."""

USUAL = tuple(
    f"model.{name}"
    for name in (
        *("opt.timestep", "opt.gravity", "opt.wind", "opt.density", "opt.viscosity"),
        *("body_mass", "body_inertia", "body_ipos", "geom_friction", "actuator_gear"),
        *("dof_damping", "dof_armature", "dof_frictionloss", "jnt_stiffness"),
    )
)
"""These are always parameters. Any other part becomes one where factories make it differ."""

_SWITCHES = re.compile(
    r"model\.(opt\.\w+|\w+(_contype|_conaffinity|_condim|_priority|_matid|_group|_sameframe|limited))"
)
"""Integers that say nothing of sizes or addresses."""
_SHAPES = re.compile(r"model\.(mesh|skin|tex|oct)_")
_STATELESS = re.compile(
    r"n(q|v|u|a|B|C|D|M|Jmom|Jten|actuator|out|arena|buffer|conmax|jmax|emax|stack|tree|gravcomp"
    r"|body|bvh(static|dynamic)?|oct|jnt|geom|site|cam|light|mat|pair|exclude|eq|tendon|wrap|key"
    r"|mocap|paths|polygonmax|(mesh|skin|hfield|tex|sensor|numeric|text|tuple|user|names)\w*)"
)
"""Counts of things that carry nothing from one step to the next but `mjSTATE_INTEGRATION`."""
_STATELESS_FLAGS = ("OVERRIDE", "ENERGY", "FWDINV", "INVDISCRETE", "MULTICCD", "ISLAND")


def parts_of(model: Any) -> Parts:
    found: Parts = {"vis": _plain(model.vis)}
    for name in properties(model):
        if isinstance(value := getattr(model, name), (np.ndarray, bytes, int)):
            found[name] = value
    for group in ("opt", "stat"):
        found.update(_members(model, group))
    return {f"model.{name}": value for name, value in found.items()}


def part(model: Any, name: str) -> Array:
    """One of the parts that may differ."""
    group, _, member = name.removeprefix("model.").rpartition(".")
    value = getattr(getattr(model, group) if group else model, member)
    return value if isinstance(value, np.ndarray) else _scalar(model, group, member, value)


def _plain(struct: Any) -> Any:
    if isinstance(struct, np.ndarray | int | float):
        return np.asarray(struct).tolist()
    return [_plain(getattr(struct, name)) for name in properties(struct)]


def _members(model: Any, group: str) -> Iterator[tuple[str, Array]]:
    for member in properties(getattr(model, group)):
        yield f"{group}.{member}", part(model, f"{group}.{member}")


def properties(struct: Any) -> list[str]:
    kind: type = type(struct)
    return _properties_of(kind)


@functools.cache
def _properties_of(kind: type) -> list[str]:
    return [name for name in dir(kind) if name[0] != "_" and not callable(getattr(kind, name))]


def _scalar(model: Any, group: str, member: str, value: Any) -> Array:
    kind = ctypes.c_double if isinstance(value, float) else ctypes.c_int32
    memory: Any = kind.from_address(model._address + _offset(group, member, kind))
    memory.owner = model
    return np.frombuffer(memoryview(memory), kind).reshape(())


@functools.cache
def _offset(group: str, member: str, kind: Any) -> int:
    """The bindings give no scalar's address, so a mark is put in a spare model and looked for."""
    spare = mujoco.MjModel.from_xml_string("<mujoco/>")
    mark = kind(0x5A3C691E)
    setattr(getattr(spare, group), member, mark.value)
    last = max(spare.opt.gravity.ctypes.data, spare.stat.center.ctypes.data) - spare._address
    struct = ctypes.string_at(spare._address, last + 24) if 0 < last < 2**16 else b""
    if struct.count(bytes(mark)) != 1:
        raise NoKernelError(f"MuJoCo {mujoco.__version__} keeps `{group}.{member}` elsewhere.")
    return struct.index(bytes(mark))


def differences(parts: Parts, base: Parts) -> dict[str, Array]:
    """Copies of the parts that differ. Raises `NoKernelError` for one that may not."""
    found = {}
    for name, value in parts.items():
        if not isinstance(value, np.ndarray):
            alike, may_differ = value == base[name], False
        else:
            fits = value.shape == base[name].shape
            alike = fits and value.tobytes() == base[name].tobytes()
            is_number = value.dtype.kind == "f" and not _SHAPES.match(name)
            may_differ = fits and value.ndim <= 4 and bool(is_number or _SWITCHES.fullmatch(name))
        if not alike and not may_differ:
            raise NoKernelError(f"A kernel's envs cannot have a `{name}` of their own.")
        if not alike:
            found[name] = value.copy()
    return found


def digest(parts: Mapping[str, Any], without: Collection[str] = ()) -> str:
    whole = hashlib.sha256()
    for name, value in parts.items():
        if name not in without:
            whole.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return whole.hexdigest()[:16]


def require_stateless(model: Any) -> None:
    """All envs take turns in one `MjData`, so it may keep nothing that a state's row lacks."""
    for name in properties(model):
        count = getattr(model, name) if name[0] == "n" else None
        if type(count) is int and count > 0 and not _STATELESS.fullmatch(name):
            raise NoKernelError(f"The model's `{name}` is {count}, and a kernel needs it to be 0.")
    bits = mujoco.mjtEnableBit
    known = sum(int(getattr(bits, f"mjENBL_{name}", 0)) for name in _STATELESS_FLAGS)
    if unknown := model.opt.enableflags & ~known:
        name = bits(unknown & -unknown).name
        raise NoKernelError(f"The model enables {name}, which a kernel cannot follow.")
