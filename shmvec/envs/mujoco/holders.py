"""Finds out whether something besides an env refers to its model or data, or to a part of them.

A kernel leaves those objects behind, so a wrapper that held one would read and write in vain.
"""

import gc
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shmvec.envs.mujoco import models
from shmvec.errors import NoKernelError

_NAMED = {"body": "nbody", "joint": "njnt", "geom": "ngeom", "site": "nsite", "actuator": "nu"}
_NAMED |= {"sensor": "nsensor", "tendon": "ntendon", "camera": "ncam"}


def require_none(env: Mapping[str, Any], stock: Mapping[str, Any]) -> None:
    """Takes the attributes of two envs, the second of which no program has seen."""
    if any(_held(env, stock)):
        gc.collect()  # it may be only garbage that refers to it
        if name := next(_held(env, stock), None):
            raise NoKernelError(f"Something besides the env holds its `{name}`.")


def _held(env: Mapping[str, Any], stock: Mapping[str, Any]) -> Iterator[str]:
    for name in ("model", "data"):
        if sys.getrefcount(env[name]) > sys.getrefcount(stock[name]):
            yield name
    unheld = sys.getrefcount(stock["data"].qpos)  # the bindings keep each array that they make
    for name, array in (("model", "qpos0"), ("data", "qpos")):
        for path, owner in _owners(name, env, stock, array):
            for member in models.properties(owner):
                is_array = isinstance(getattr(owner, member), np.ndarray)
                if is_array and sys.getrefcount(getattr(owner, member)) > unheld:
                    yield f"{path}.{member}"


def _owners(
    name: str, env: Mapping[str, Any], stock: Mapping[str, Any], array: str
) -> Iterator[tuple[str, Any]]:
    own = env[name]
    yield name, own
    if name == "model":
        yield "model.opt", own.opt
    # Access by name, as in `data.body("foot").xpos`, makes further arrays on the same base.
    ours, theirs = (sys.getrefcount(getattr(each[name], array).base) for each in (env, stock))
    for kind, count in _NAMED.items() if ours != theirs else ():
        for index in range(getattr(env["model"], count)):
            yield f"{name}.{kind}({index})", getattr(own, kind)(index)
