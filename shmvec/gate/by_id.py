"""Works out what envs `gymnasium.make` would build from an id, without building one."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from shmvec.backends.python import sizes
from shmvec.envs import catalogue
from shmvec.envs.catalogue import Wrapper
from shmvec.errors import NoKernelError
from shmvec.gate import arguments, code, served
from shmvec.gate.statistics import recognise, wrapper_spec
from shmvec.kernels.abi import library
from shmvec.kernels.blueprint import Blueprint, EnvPlan, Statistics
from shmvec.kernels.twin import Twin
from shmvec.options import whole_number

_MAKERS = (
    "gymnasium.make",
    "gymnasium.envs.registration.make",
    "gymnasium.envs.registration.load_env_creator",
    *(f"gymnasium.wrappers.{name}" for name in code.STOCK_WRAPPERS),
)
_BYTES_PER_PLAN = 4096


def blueprint(
    spec: EnvSpec, num_envs: int, wrappers: Sequence[Wrapper], kwargs: dict[str, Any]
) -> Blueprint:
    """Stands for `gymnasium.make(spec, **kwargs)` under the wrappers, or raises `NoKernelError`."""
    catalogue.import_package_of(spec.id)  # a spec may come from another process
    users = catalogue.user_kernel(spec.id)
    twin = users.twin if users else twin_of(spec.entry_point)
    if twin is None:
        raise NoKernelError(f"There is no kernel for {spec.id}.")
    if spec.additional_wrappers:
        raise NoKernelError(f"The spec adds the wrapper {spec.additional_wrappers[0].name}.")
    statistics, own_wrappers, wrapper_specs = _read(twin, wrappers)
    if not users:
        code.require_stock(twin)
        code.require_original(_MAKERS)

    kwargs = {**spec.kwargs, **kwargs}
    render_mode = kwargs.pop("render_mode", None)
    spec = _as_made(
        spec, kwargs.pop("max_episode_steps", None), kwargs.pop("disable_env_checker", None)
    )
    spec.additional_wrappers = tuple(wrapper_specs)
    kernel = users or library.built_in(twin.kernel)
    if users:
        try:
            visible = [field.name for field in kernel.params.fields if not field.hidden]
            arguments.check_keywords(spec.id, kwargs, visible)
        except TypeError as error:
            if spec.entry_point is None:
                raise
            raise NoKernelError(f"The kernel for {error}") from None  # the Python env may take it
    # A Python env that a user's kernel stands in for may have more modes.
    modes = [] if users else list(twin.metadata.get("render_modes", ()))
    if modes and render_mode is not None and str(render_mode).removesuffix("_list") not in modes:
        raise ValueError(f"{spec.id} has no render mode {render_mode!r}. Its modes: {modes}.")
    arguments.check_render_mode(spec.id, twin, render_mode)

    def plan(own: dict[str, Any]) -> EnvPlan:
        given = own if render_mode is None else {**own, "render_mode": render_mode}
        fields = arguments.fields_for(spec.id, twin, own)
        made = EnvPlan(own, fields, spec.max_episode_steps, dataclasses.replace(spec, kwargs=given))
        for wrapper in own_wrappers:
            wrapper.enter(twin, made)
        return made

    each = [twin.draw_arguments(kwargs)]
    if each[0] is not None:
        sizes.require(num_envs, num_envs * (_BYTES_PER_PLAN + 2 * kernel.params.size))
        each += [twin.draw_arguments(kwargs) for _ in range(1, num_envs)]
    plans = [plan(kwargs if own is None else own) for own in each]
    traits = dict.fromkeys(("has_twin", "trusted", "prebuilt"), not users)
    return Blueprint(spec.id, kernel, twin, plans, render_mode, statistics, **traits)


def twin_of(entry_point: Any) -> Twin | None:
    """A class counts by its identity, since a decorator can give any class the stock one's name."""
    if type(entry_point) is str:
        if found := catalogue.twin_at(entry_point):
            return found
        module, _, name = entry_point.partition(":")  # a package may offer its modules' classes
        entry_point = getattr(sys.modules.get(module), "__dict__", {}).get(name, entry_point)
    for twin in catalogue.twins().values():
        if entry_point is getattr(sys.modules.get(twin.module), twin.class_name, twin):
            return twin
    return None


def _as_made(spec: EnvSpec, limit: Any, unchecked: Any) -> EnvSpec:
    """As in `gymnasium.make`, `None` means the spec's own setting, and -1 means no limit."""
    if limit is None:
        limit = spec.max_episode_steps
    elif limit == -1:
        limit = None
    return dataclasses.replace(
        spec,
        max_episode_steps=None if limit is None else whole_number("max_episode_steps", limit, 1),
        disable_env_checker=(spec.disable_env_checker if unchecked is None else unchecked)
        is not False,
    )


def _read(
    twin: Twin, wrappers: Sequence[Wrapper]
) -> tuple[Statistics | None, list[served.Served], list[WrapperSpec]]:
    """Reads one `RecordEpisodeStatistics` and the twin's own wrappers, and refuses the rest."""
    statistics, own, specs = None, [], []
    for wrapper in wrappers:
        is_maker = not isinstance(wrapper, gymnasium.Env)
        if is_maker and (found := served.recognise(twin, wrapper)):
            own.append(found)
            specs.append(found.spec())
        elif is_maker and not statistics and (statistics := recognise(wrapper)):
            specs.append(wrapper_spec(statistics))
        else:
            function = wrapper.func if type(wrapper) is functools.partial else wrapper
            name = getattr(function, "__name__", function)
            raise NoKernelError(f"The wrapper {name} needs Python envs.")
    return statistics, own, specs
