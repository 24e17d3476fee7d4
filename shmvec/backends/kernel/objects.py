"""Python envs that are given a kernel's state, for whatever the kernel itself cannot do."""

import contextlib
import copy
import dataclasses
import pickle
from collections import deque
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import DependencyNotInstalled

from shmvec import internals
from shmvec.backends import paths
from shmvec.backends.kernel.attributes import Attributes
from shmvec.errors import BeyondKernelError
from shmvec.kernels import sources
from shmvec.kernels.blueprint import Blueprint

Env = gymnasium.Env[Any, Any]


class PythonObjects:
    """Only to be used while no worker is stepping.

    A method raises `BeyondKernelError` if there is no Python class, or it cannot take the state.
    """

    def __init__(self, blueprint: Blueprint, attributes: Attributes) -> None:
        self._blueprint, self._attributes = blueprint, attributes

    def can_fill(self, env: int) -> bool:
        blueprint = self._blueprint
        return blueprint.has_twin and bool(blueprint.twin.restore or not self._has_reset(env))

    def fill_core(self, env: int, core: Any) -> None:
        """Brings an instance of the twin, which was built from the env's arguments, up to date."""
        self._require_fillable(env)
        attributes, twin = self._attributes, self._blueprint.twin
        for name in attributes.of_core(env):
            with contextlib.suppress(AttributeError):  # an env gets some in its first reset
                value = attributes.read(env, name)
                if paths.is_path(core, name):
                    paths.write(core, name, value)
                elif not _same_number(getattr(core, name, None), value):
                    setattr(core, name, value)
        core.np_random = attributes.read(env, "np_random")
        setattr(core, internals.SEED, attributes.read(env, "np_random_seed"))
        if twin.restore and (twin.engine_objects or self._has_reset(env)):
            twin.restore(core, attributes.fields(env))

    def fill_wrappers(self, env: int, outermost: Any) -> None:
        """The same, for the wrappers whose work the runtime does."""
        layer = outermost
        while isinstance(layer, gymnasium.Wrapper):
            own = vars(layer)
            for name in own.keys() & self._attributes.of_wrappers:
                value = self._attributes.read(env, name)
                if isinstance(own[name], deque):  # the caller may hold it
                    own[name].clear()
                    own[name].extend(value)
                else:
                    own[name] = value
            if type(layer) is sources.stock_wrapper("PassiveEnvChecker") and self._has_reset(env):
                own.update({name: True for name in own if name.startswith("checked_")})
            layer = layer.env

    def core(self, env: int) -> Any:
        self._require_fillable(env)
        blueprint, twin = self._blueprint, self._blueprint.twin
        plan = blueprint.plan(env)
        kwargs = {**plan.kwargs, **twin.recall(self._attributes.fields(env))}
        if blueprint.render_mode is not None:
            kwargs["render_mode"] = blueprint.render_mode
        try:
            core: Any = load_env_creator(twin.entry_point)(**copy.deepcopy(kwargs))
        except (DependencyNotInstalled, ImportError) as error:
            raise BeyondKernelError(f"{twin.class_name} cannot be built: {error}") from error
        constants = copy.deepcopy(plan.constants)
        if plan.wrappers:  # it is the outermost one's
            constants.pop("observation_space", None)
        vars(core).update(constants)
        core.spec = plan.spec and dataclasses.replace(
            plan.spec,
            max_episode_steps=None,
            order_enforce=False,
            disable_env_checker=True,
            additional_wrappers=(),
        )
        self.fill_core(env, core)
        return core

    def whole(self, env: int) -> Env:
        statistics = self._blueprint.statistics
        limit = self._attributes.read(env, internals.MAX_EPISODE_STEPS)
        arguments: dict[type, dict[str, Any]] = {
            sources.stock_wrapper("TimeLimit"): {"max_episode_steps": limit},
            sources.stock_wrapper("RecordEpisodeStatistics"): vars(statistics)
            if statistics
            else {},
            **self._blueprint.plan(env).wrappers,
        }
        found: Env = self.core(env)
        for wrapper in self._blueprint.wrappers(env):
            found = wrapper(found, **arguments.get(wrapper, {}))
        self.fill_wrappers(env, found)
        return found

    def call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, ...]:
        """Reads an attribute, or calls a method that changes nothing."""
        results = []
        for env in envs:
            whole = self.whole(env)
            found = paths.read(whole, name)
            if callable(found):
                before = _state_of(whole)
                found = found(*copy.deepcopy(args), **copy.deepcopy(kwargs))
                if before is None or before != _state_of(whole):
                    raise BeyondKernelError(f"`{name}` may change the env.")
            results.append(found)
        return tuple(results)

    def _has_reset(self, env: int) -> bool:
        return bool(self._attributes.read(env, "has_reset"))

    def _require_fillable(self, env: int) -> None:
        if not self.can_fill(env):
            raise BeyondKernelError(f"No Python env can take the state of {self._blueprint.name}.")


def _same_number(old: Any, new: Any) -> bool:
    """A kernel gives back as a float what was set as an int."""
    return type(old) is int and type(new) is float and repr(float(old)) == repr(new)


def _state_of(env: Any) -> bytes | None:
    layers = [vars(env)]
    while "env" in layers[-1]:
        layers.append(vars(layers[-1]["env"]))
    try:
        return pickle.dumps([{**each, "env": None, internals.CACHED_SPEC: None} for each in layers])
    except Exception:
        return None
