"""A user's own env, which is translated with its wrappers, over a kernel that does nothing."""

import os
import time
import types
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium

from shmvec.kernels.abi import library
from shmvec.kernels.blueprint import Blueprint, EnvPlan
from shmvec.kernels.twin import Twin
from shmvec.translate import sources
from shmvec.translate.errors import Exit, Refusal

_VACANT = Twin(kernel="vacant", entry_point="", ids=(), metadata={}, arguments=dict)
_MOST_SPECIMENS = 4
_OF_A_PROCESS = {
    "getpid",
    "getppid",
    "current_process",
    "_exit",
    "kill",
    "sleep",
    "environ",
    "fork",
}


def blueprint_for(envs: Sequence[Any]) -> Blueprint:
    core = envs[0].unwrapped
    name = core.spec.id if getattr(core, "spec", None) else type(core).__name__
    kernel, plans = library.built_in(_VACANT.kernel), [EnvPlan({}, {}, None)]
    return Blueprint(name, kernel, _VACANT, plans, has_twin=False)


def is_whole(blueprint: Blueprint) -> bool:
    return blueprint.twin is _VACANT


def specimens(items: Sequence[Any]) -> list[Any]:
    """A few, from the first to the last."""
    last, gaps = len(items) - 1, _MOST_SPECIMENS - 1
    return [items[at] for at in sorted({last * n // gaps for n in range(gaps + 1)})]


def require_possible(core: Any) -> None:
    """What can be told quickly, from the class and without running the env."""
    kind = type(core)
    if not isinstance(core, gymnasium.Env):
        raise Refusal(f"{kind.__name__} is not a gymnasium.Env.")
    steps = (vars(base).get(name) for base in kind.__mro__ for name in ("step", "reset"))
    names = {
        name for each in steps for name in getattr(getattr(each, "__code__", None), "co_names", ())
    }
    if core.render_mode == "human" and any("render" in name for name in names):
        raise Refusal('An env with `render_mode="human"` draws in each step.')
    for function in _methods(kind):
        for code in sources.nested_code(function.__code__):
            for name in _OF_A_PROCESS.intersection(code.co_names):
                if _leads_outside(function, code, name):
                    reason = f"`{function.__name__}` uses `{name}`, so it needs a process."
                    raise Refusal(Exit("shared", reason, code.co_filename, code.co_firstlineno))


def _methods(kind: type) -> Iterator[types.FunctionType]:
    """Those that draw may wait, or set a library up."""
    for base in kind.__mro__:
        if not sources.is_library(base.__module__):
            yield from (f for f in sources.methods_of(base) if "render" not in f.__name__)


def _leads_outside(function: types.FunctionType, code: types.CodeType, name: str) -> bool:
    scope = function.__globals__
    holders = [
        scope,
        *(vars(scope[n]) for n in code.co_names if isinstance(scope.get(n), types.ModuleType)),
    ]
    found = [each[name] for each in holders if name in each]
    is_imported_here = not {"os", "time", "multiprocessing"}.isdisjoint(code.co_varnames)
    return is_imported_here or any(
        each in (os.environ, time.sleep) or sources.is_library(getattr(each, "__module__", None))
        for each in found
    )
