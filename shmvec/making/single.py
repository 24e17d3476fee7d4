"""`shmvec.make`: one Gymnasium env on a kernel."""

import dataclasses
import functools
import logging
import pickle
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from shmvec import gate
from shmvec.envs import catalogue
from shmvec.errors import NoKernelError
from shmvec.gate import by_id, shells
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.blueprint import Blueprint
from shmvec.making.specs import find_spec
from shmvec.options import Options

logger = logging.getLogger("shmvec")

Env = gymnasium.Env[Any, Any]


def make(id: str | EnvSpec, *, backend: str = "auto", **kwargs: Any) -> Env:
    """`gymnasium.make`, with the env's kernel beneath the usual wrappers if it has one.

    >>> env = gymnasium.wrappers.ClipReward(shmvec.make("LunarLander-v3"), -1, 1)
    >>> obs, info = env.reset(seed=0)

    Args:
        id: Any id that `gymnasium.make` or `shmvec.register` knows.
        backend: `"auto"`, `"kernel"` (an error if none fits) or `"python"`.
        **kwargs: As for `gymnasium.make`: `max_episode_steps`, `render_mode`, the env's own.
    """
    Options(1, backend)
    spec = find_spec(id)
    if backend == "python":
        require_python_env(spec, 'backend="python" was asked for.')
        return gymnasium.make(spec, **kwargs)
    env = gymnasium.make(with_users_kernel(spec, kwargs, backend), **kwargs)
    core = env.unwrapped
    _arm(core, core.spec.kwargs if core.spec else {}, backend)
    if backend == "kernel":
        gate.require_single(core)
    return env


def require_python_env(spec: EnvSpec, reason: str) -> None:
    if spec.entry_point is None and catalogue.user_kernel(spec.id):
        raise NoKernelError(f"{reason} But {spec.id} is only a kernel: no Python env has that id.")


def with_users_kernel(spec: EnvSpec, kwargs: dict[str, Any], backend: str = "auto") -> EnvSpec:
    """A spec from which `gymnasium.make` builds the user's kernel, if one fits the arguments."""
    if not catalogue.user_kernel(spec.id):
        return spec
    try:
        by_id.blueprint(dataclasses.replace(spec, additional_wrappers=()), 1, (), kwargs)
    except NoKernelError:
        if spec.entry_point is None or backend == "kernel":
            raise
        return spec
    return dataclasses.replace(spec, entry_point=functools.partial(_users_core, spec.id))


def registered_core(id: str, **kwargs: Any) -> Env:
    """The entry point of the ids under `shmvec/`, around which Gymnasium puts its wrappers."""
    spec = with_users_kernel(find_spec(id), kwargs)
    kwargs, creator = {**spec.kwargs, **kwargs}, spec.entry_point
    assert creator is not None
    core: Any = (creator if callable(creator) else load_env_creator(creator))(**kwargs)
    return _arm(core, kwargs, "auto")


def _users_core(id: str, /, **kwargs: Any) -> Env:
    made = _configured(catalogue.user_kernel(id), id, pickle.dumps(kwargs))
    return _arm(shells.KernelEnv(*made), kwargs, "kernel")


@functools.lru_cache(4)
def _configured(kernel: Any, id: str, kwargs: bytes) -> tuple[Blueprint, Configuration]:
    """Kept for the next env, since a user's `configure` is first tried in a child process."""
    blueprint = by_id.blueprint(EnvSpec(id), 1, (), pickle.loads(kwargs))
    if blueprint.has_agents:
        raise TypeError(f"{id} has several agents. Use shmvec.pettingzoo.make_vec.")
    return blueprint, blueprint.kernel.configure(blueprint.plans[0].fields)


def _arm(core: Env, kwargs: dict[str, Any], backend: str) -> Env:
    if "reset" not in vars(core):
        vars(core)["reset"] = shells.FirstReset(core, kwargs, functools.partial(_bind, backend))
    return core


def _bind(backend: str, core: Env) -> None:
    try:
        reason = gate.admit_single(core, Options(1, backend, num_workers=0))
    except NoKernelError as refusal:
        if backend == "kernel":
            raise
        logger.info("An env runs in Python: %s", refusal)
    else:
        logger.info("An env runs as a kernel: %s", reason)
