"""Reads the wrappers whose work the runtime does itself."""

from collections.abc import Sequence
from typing import Any

from shmvec import internals
from shmvec.errors import NoKernelError
from shmvec.gate import code, served, values
from shmvec.gate.statistics import recognise
from shmvec.kernels import sources
from shmvec.kernels.blueprint import EnvPlan, Statistics
from shmvec.kernels.twin import Twin
from shmvec.options import whole_number

_WITHOUT_EFFECT = {
    "env",
    internals.CACHED_SPEC,
    internals.SAVED_KWARGS,
    # PassiveEnvChecker's notes of what it has warned about
    *("checked_reset", "checked_step", "checked_render", "checked_data_reuse"),
    *("close_called", internals.PREVIOUS_DATA),
}
_CARRIED_OVER = {
    internals.HAS_RESET,
    internals.ELAPSED_STEPS,
    internals.MAX_EPISODE_STEPS,
    "episode_start_time",
}


def read(twin: Twin, layers: Sequence[Any], plan: EnvPlan) -> Statistics | None:
    """Enters into the plan what the wrappers, from the inside out, do and hold."""
    known = [sources.stock_wrapper(name) for name in code.STOCK_WRAPPERS]
    statistics = None
    for layer in layers:
        kind = type(layer)
        if own := served.recognise(twin, layer):
            own.enter(twin, plan)
            _compare(twin, layer, vars(kind(layer.env, **own.arguments)), plan)
            continue
        if kind not in known:
            raise NoKernelError(f"The wrapper {kind.__name__} needs Python envs.")
        known.remove(kind)
        arguments: dict[str, Any] = {}
        if kind is sources.stock_wrapper("OrderEnforcing"):
            plan.has_reset |= bool(getattr(layer, internals.HAS_RESET))
        elif kind is sources.stock_wrapper("TimeLimit"):
            if statistics:
                raise NoKernelError("The time limit is outside of RecordEpisodeStatistics.")
            _read_time_limit(layer, plan)
            arguments = {"max_episode_steps": 1}
        elif recognised := recognise(layer):
            statistics, arguments = recognised, vars(recognised)
        _compare(twin, layer, vars(kind(layer.env, **arguments)), plan)
    return statistics


def users_own(name: str, value: Any) -> Any:
    """Plain data moves to the caller. Anything else might refer to the env, or act on it."""
    if name in sources.wrapper_names():
        raise NoKernelError(f"`{name}` has been set where its wrapper does not see it.")
    if not values.is_data(value):
        raise NoKernelError(f"The env's `{name}` is a {type(value).__name__}, not plain data.")
    return value


def _read_time_limit(layer: Any, plan: EnvPlan) -> None:
    for name in (internals.MAX_EPISODE_STEPS, internals.ELAPSED_STEPS):
        if type(count := getattr(layer, name)) not in (int, type(None)):
            raise NoKernelError(f"The time limit's `{name}` is a {type(count).__name__}.")
    limit = getattr(layer, internals.MAX_EPISODE_STEPS)
    plan.max_episode_steps = whole_number(internals.MAX_EPISODE_STEPS, limit, 1)
    if (elapsed := getattr(layer, internals.ELAPSED_STEPS)) is not None:
        plan.has_reset = True
        plan.attributes[internals.ELAPSED_STEPS] = elapsed


def _compare(twin: Twin, layer: Any, model: dict[str, Any], plan: EnvPlan) -> None:
    name, own = type(layer).__name__, vars(layer)
    for key in {**model, **own}:
        if key in own and key in model and key in (*_WITHOUT_EFFECT, *_CARRIED_OVER):
            continue
        if key in model or hasattr(type(layer), key):
            if (
                key not in own
                or key not in model
                or not values.alike(model[key], own[key], twin.libraries)
            ):
                raise NoKernelError(f"The `{key}` of the wrapper {name} has been replaced.")
        elif key in sources.own_names(twin.entry_point) or key in plan.attributes:
            raise NoKernelError(f"The wrapper {name} hides the env's `{key}`.")
        else:  # set on the wrapper, where the env never sees it
            plan.attributes[key] = users_own(key, own[key])
