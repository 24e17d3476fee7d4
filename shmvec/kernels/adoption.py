"""Decides whether envs that a user's factories built can run as a kernel, with no result changed.

`survey` runs beside each env, in its worker. It builds a stock env from the same arguments and
lists how the two differ. Whatever the kernel cannot take over keeps the Python envs.
"""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import wrappers

from shmvec.errors import NoKernelError
from shmvec.kernels import catalogue, library, stock
from shmvec.kernels.blueprint import Blueprint, EnvPlan, Statistics
from shmvec.kernels.twin import Twin
from shmvec.options import whole_number

Env = gymnasium.Env[Any, Any]
_STOCK_WRAPPERS = (
    wrappers.PassiveEnvChecker,
    wrappers.OrderEnforcing,
    wrappers.TimeLimit,
    wrappers.RecordEpisodeStatistics,
)
_OVERRIDES = ("_action_space", "_observation_space", "_metadata")
_HANDLED = {
    "spec",
    "render_mode",
    "_np_random",
    "_np_random_seed",
    "_ezpickle_args",
    "_ezpickle_kwargs",
}


@dataclass
class Survey:
    """One env, as a kernel would need it."""

    entry_point: str
    plan: EnvPlan
    render_mode: str | None
    statistics: Statistics | None


def survey(env: Env) -> Survey | str:
    """Gives the reason in a sentence, if the env must stay in Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the factory has given them once
            found: Survey = cloudpickle.loads(cloudpickle.dumps(_survey(env)))
            return found
    except NoKernelError as refusal:
        return str(refusal)
    except Exception as error:  # an env that cannot be understood is one that must stay
        return f"The env could not be compared with a stock one ({error!r})."


def blueprint(surveys: Sequence[Survey | str]) -> Blueprint:
    """Raises `NoKernelError` unless one kernel stands for all of the envs."""
    found = []
    for env, each in enumerate(surveys):
        if isinstance(each, str):
            raise NoKernelError(each if env == 0 else f"Env {env}: {each}")
        found.append(each)
    first = found[0]
    for env, each in enumerate(found):
        for name in ("entry_point", "render_mode", "statistics"):
            if getattr(each, name) != getattr(first, name):
                raise NoKernelError(f"Envs 0 and {env} differ in their {name.replace('_', ' ')}.")
    twin = catalogue.twins()[first.entry_point]
    name = first.plan.spec.id if first.plan.spec else stock.module_of(twin)[1]
    catalogue.check_render_mode(name, twin, first.render_mode)
    plans = [each.plan for each in found]
    kernel = library.built_in(twin.kernel)
    return Blueprint(name, kernel, twin, plans, True, first.render_mode, first.statistics)


def _layers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def _survey(env: Env) -> Survey:
    *layers, core = _layers(env)
    kind: Any = type(core)
    twin = catalogue.twins().get(f"{kind.__module__}:{kind.__qualname__}")
    if twin is None or kind is not gymnasium.envs.registration.load_env_creator(twin.entry_point):
        raise NoKernelError(f"There is no kernel for {kind.__qualname__}.")
    stock.require_stock(twin)
    plan = _plan(twin, core)
    statistics = None
    seen: list[type] = []
    for layer in reversed(layers):
        name = type(layer).__name__
        if type(layer) not in _STOCK_WRAPPERS or type(layer) in seen:
            raise NoKernelError(f"The wrapper {name} needs Python envs.")
        if statistics and type(layer) is wrappers.TimeLimit:
            raise NoKernelError("The time limit is outside of RecordEpisodeStatistics.")
        seen.append(type(layer))
        statistics = _read_wrapper(twin, layer, plan) or statistics
    if wrappers.OrderEnforcing not in seen:  # then only the env's state tells
        state = {*library.built_in(twin.kernel).state.by_name, *twin.attributes}
        plan.has_reset |= not state.isdisjoint(plan.attributes)
    plan.spec = env.spec
    plan.constants = {name: getattr(env, name) for name in ("action_space", "observation_space")}
    return Survey(twin.entry_point, plan, core.render_mode, statistics)


def _arguments(twin: Twin, core: Any) -> dict[str, Any]:
    kwargs = dict(core.spec.kwargs) if core.spec else {}
    kwargs.pop("render_mode", None)
    return {**kwargs, **twin.recover(core)}


def _plan(twin: Twin, core: Any) -> EnvPlan:
    kwargs = _arguments(twin, core)
    plan = EnvPlan(kwargs, catalogue.fields_for(type(core).__name__, twin, kwargs), None)
    model = vars(type(core)(**copy.deepcopy(kwargs)))
    kernel = library.built_in(twin.kernel)
    fields = {**kernel.params.by_name, **kernel.state.by_name}
    settable = {name for name, field in fields.items() if not (field.hidden or field.read_only)}
    settable -= twin.attributes.keys()
    settable |= {name for name, attribute in twin.attributes.items() if attribute.write}

    if missing := model.keys() - vars(core).keys():
        raise NoKernelError(f"The env's `{min(missing)}` has been deleted.")
    for name, value in vars(core).items():
        if name in _HANDLED or name in twin.inert:
            continue
        if name in model and _same(model[name], value):
            continue
        if name not in settable and (name in model or name in stock.own_names(twin.entry_point)):
            raise NoKernelError(f"The env's `{name}` has been changed, and a kernel cannot follow.")
        plan.attributes[name] = value if name in settable else _users_own(name, value)
    if core._np_random is not None:
        plan.attributes["np_random"], plan.seed = core._np_random, core._np_random_seed
    return plan


def _same(model: Any, value: Any) -> bool:
    if isinstance(model, gymnasium.spaces.Box) and type(value) is type(model):
        return stock.alike((model.low, model.high), (value.low, value.high))
    return stock.alike(model, value)


def _users_own(name: str, value: Any) -> Any:
    """Plain data moves to the caller. Anything else might refer to the env, or act on it."""
    if name in stock.wrapper_names():
        raise NoKernelError(f"`{name}` has been set where its wrapper does not see it.")
    if not _is_data(value):
        raise NoKernelError(f"The env's `{name}` is a {type(value).__name__}, not plain data.")
    return value


def _is_data(value: Any) -> bool:
    if type(value) in (list, tuple, set, frozenset):
        return all(map(_is_data, value))
    if type(value) is dict:
        return _is_data(list(value.items()))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return not value.dtype.hasobject
    return value is None or type(value) in (bool, int, float, complex, str, bytes)


def _read_wrapper(twin: Twin, layer: Any, plan: EnvPlan) -> Statistics | None:
    kind, name = type(layer), type(layer).__name__
    model = vars(kind(layer.env, 1) if kind is wrappers.TimeLimit else kind(layer.env))
    for key, value in vars(layer).items():
        if (key in _OVERRIDES and value is not None) or (key not in model and hasattr(kind, key)):
            raise NoKernelError(f"The `{key}` of the wrapper {name} has been replaced.")
        if key not in model:  # set on the wrapper, where the env never sees it
            if key in stock.own_names(twin.entry_point) or key in plan.attributes:
                raise NoKernelError(f"The wrapper {name} hides the env's `{key}`.")
            plan.attributes[key] = _users_own(key, value)

    if kind is wrappers.OrderEnforcing:
        plan.has_reset |= layer.has_reset
    elif kind is wrappers.TimeLimit:
        plan.max_episode_steps = whole_number("_max_episode_steps", layer._max_episode_steps, 1)
        if layer._elapsed_steps is not None:
            plan.has_reset = True
            plan.attributes["_elapsed_steps"] = layer._elapsed_steps
    elif kind is wrappers.RecordEpisodeStatistics:
        if layer.episode_count or layer.episode_lengths:
            raise NoKernelError("RecordEpisodeStatistics has already counted steps.")
        return catalogue.checked_statistics(Statistics(layer.return_queue.maxlen, layer._stats_key))
    return None
