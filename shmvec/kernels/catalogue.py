"""Which kernel, if any, stands for an env id and its arguments."""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import RecordEpisodeStatistics

from shmvec.errors import NoKernelError
from shmvec.kernels import families, library, stock, user
from shmvec.kernels.blueprint import Blueprint, EnvPlan, Statistics
from shmvec.kernels.twin import Fields, Twin
from shmvec.options import NAMES as OPTION_NAMES
from shmvec.options import whole_number

Wrapper = Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]


@functools.cache
def twins() -> dict[str, Twin]:
    """The built-in kernels' twins, by entry point."""
    names = (
        f"{families.__name__}.{found.name}" for found in pkgutil.iter_modules(families.__path__)
    )
    return {
        twin.entry_point: twin for name in names for twin in importlib.import_module(name).TWINS
    }


def built_in_ids() -> set[str]:
    return {id for twin in twins().values() for id in twin.ids if id in gymnasium.registry}


def known_ids() -> set[str]:
    return {*built_in_ids(), *user.registered, *user.installed()}


def list_kernels() -> list[str]:
    """The ids that have a kernel: built in, registered, or offered by an installed package."""
    stale = {id for twin in twins().values() if not stock.is_verified(twin) for id in twin.ids}
    return sorted(known_ids() - (stale & built_in_ids()))


def user_kernel(id: str) -> user.UserKernel | None:
    """No package can take over the id of a built-in kernel."""
    return None if id in built_in_ids() else user.find(id)


def blueprint(
    spec: EnvSpec, num_envs: int, wrappers: Sequence[Wrapper], kwargs: dict[str, Any]
) -> Blueprint:
    """Stands for `gymnasium.make(spec, **kwargs)` under the wrappers, or raises `NoKernelError`."""
    entry: Any = spec.entry_point
    entry = f"{entry.__module__}:{entry.__name__}" if inspect.isclass(entry) else entry
    users = user_kernel(spec.id)
    twin = users.twin if users else twins().get(entry)
    if twin is None:
        raise NoKernelError(f"There is no kernel for {spec.id}.")
    if spec.additional_wrappers:
        raise NoKernelError(f"The spec adds the wrapper {spec.additional_wrappers[0].name}.")
    statistics = statistics_of(wrappers)
    if not users:
        stock.require_stock(twin)

    kwargs = {**spec.kwargs, **kwargs}
    kwargs.pop("disable_env_checker", None)
    render_mode = kwargs.pop("render_mode", None)
    limit = time_limit(kwargs.pop("max_episode_steps", None), spec.max_episode_steps)
    kernel = users or library.built_in(twin.kernel)
    if users:
        try:
            check_keywords(spec.id, kwargs, [f.name for f in kernel.params.fields if not f.hidden])
        except TypeError as error:
            if entry is None:
                raise
            raise NoKernelError(f"The kernel for {error}") from None  # the Python env may take it
    # A Python env that a user's kernel stands in for may have more modes.
    modes = [] if users else list(twin.metadata.get("render_modes", ()))
    if modes and render_mode is not None and str(render_mode).removesuffix("_list") not in modes:
        raise ValueError(f"{spec.id} has no render mode {render_mode!r}. Its modes: {modes}.")
    check_render_mode(spec.id, twin, render_mode)

    def plan(own: dict[str, Any]) -> EnvPlan:
        given = own if render_mode is None else {**own, "render_mode": render_mode}
        made = dataclasses.replace(spec, kwargs=given, max_episode_steps=limit)
        return EnvPlan(own, fields_for(spec.id, twin, own), limit, made)

    drawn = twin.draw_arguments(kwargs)
    each = (
        [kwargs]
        if drawn is None
        else [drawn, *(twin.draw_arguments(kwargs) for _ in range(1, num_envs))]
    )
    plans = [plan(own or {}) for own in each]
    return Blueprint(spec.id, kernel, twin, plans, not users, render_mode, statistics)


def check_render_mode(name: str, twin: Twin, render_mode: str | None) -> None:
    modes = list(twin.metadata.get("render_modes", ()))
    if render_mode is not None and render_mode not in modes:
        raise NoKernelError(
            f"The kernel for {name} lacks the render mode {render_mode!r}. Its modes: {modes}."
        )


def fields_for(name: str, twin: Twin, kwargs: dict[str, Any]) -> Fields:
    known = inspect.signature(twin.arguments).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        check_keywords(name, kwargs, list(known))
    return twin.arguments(**kwargs)


def check_keywords(name: str, kwargs: dict[str, Any], known: Sequence[str]) -> None:
    for key in kwargs:
        if key not in known:
            near = library.did_you_mean(
                key, [*known, *OPTION_NAMES, "max_episode_steps", "render_mode"]
            )
            raise TypeError(
                f"{name} got an unexpected keyword argument {key!r}.{near} "
                f"Its own arguments: {', '.join(known) or 'none'}."
            )


def time_limit(given: Any, default: int | None) -> int | None:
    """As in `gymnasium.make`, `None` means the default and -1 means no limit."""
    if given is None:
        return default
    return None if given == -1 else whole_number("max_episode_steps", given, 1)


def statistics_of(wrappers: Sequence[Wrapper]) -> Statistics | None:
    """Reads a lone `RecordEpisodeStatistics`, or a `functools.partial` of it; refuses the rest."""
    found = None
    for wrapper in wrappers:
        bound = isinstance(wrapper, functools.partial) and not wrapper.args
        function, keywords = (wrapper.func, wrapper.keywords) if bound else (wrapper, {})  # type: ignore[attr-defined]
        if function is not RecordEpisodeStatistics or found:
            name = getattr(function, "__name__", function)
            raise NoKernelError(f"The wrapper {name} needs Python envs.")
        inspect.signature(RecordEpisodeStatistics).bind(None, **keywords)
        found = checked_statistics(Statistics(**keywords))
    return found


def checked_statistics(statistics: Statistics) -> Statistics:
    if not isinstance(statistics.buffer_length, int) or not 0 <= statistics.buffer_length <= 10**5:
        raise NoKernelError(f"A kernel keeps no queue of {statistics.buffer_length} episodes.")
    return statistics
