"""Opens a MuJoCo kernel: builds a stock env, and links the kernel to its model and data."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.registration import load_env_creator

from shmvec.envs.mujoco import library, models, objects
from shmvec.errors import NoKernelError
from shmvec.kernels.abi.engine import Link
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.abi.records import Field
from shmvec.kernels.blueprint import Blueprint, EnvPlan
from shmvec.kernels.twin import Attribute, Fields, Twin

_DATA = (
    *("qpos", "qvel", "ctrl", "xpos", "xipos", "site_xpos", "cinert", "cvel", "cfrc_ext"),
    *("qfrc_actuator", "qfrc_constraint", "ten_length", "ten_velocity"),
)
_REALS = (int, float, np.float64)


def open_kernel(blueprint: Blueprint) -> tuple[Kernel, Twin]:
    """The first env's stock model and data become the workspace."""
    declared, twin, plans = blueprint.kernel, blueprint.twin, blueprint.plans
    first = _build(twin, plans[0])
    try:
        base = models.parts_of(first.model)
        for plan, fields in zip(plans, _stock_fields(blueprint, first, base), strict=True):
            plan.fields = {**fields, **plan.fields}
            plan.fields.pop(objects.ORIGIN, None)
        varied = {name for plan in plans for name in plan.fields if name in base}
        parameters = {name: base[name] for name in sorted({*models.USUAL, *varied})}
        defaults = {name: value.copy() for name, value in parameters.items()}
        for plan in plans:
            plan.fields = {**defaults, **plan.fields}
        _require_one_shape(declared, plans)
        fingerprint = f"MuJoCo {mujoco.__version__} and the model {models.digest(base, parameters)}"
        links = {**library.symbols(declared.library), **_links(first, fingerprint), **parameters}
        kernel = declared.opened(plans[0].fields, links)
    except NoKernelError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise NoKernelError(
            f"The kernel does not fit this model under MuJoCo {mujoco.__version__}: {error}"
        ) from error
    if kernel.configure(plans[0].fields).observation.space() != first.observation_space:
        raise NoKernelError("With this model, the observations do not fit Gymnasium's space.")
    attributes = dict(_attributes(declared))
    return kernel, dataclasses.replace(twin, metadata=first.metadata, attributes=attributes)


def _build(twin: Twin, plan: EnvPlan) -> Any:
    """Raises what the class raises, unless a factory has already built one from these arguments."""
    try:
        return load_env_creator(twin.entry_point)(**copy.deepcopy(plan.kwargs))
    except (OSError, ValueError) as error:
        if objects.ORIGIN not in plan.fields:
            raise
        raise NoKernelError(f"The model cannot be loaded again: {error}") from error


def _stock_fields(blueprint: Blueprint, first: Any, base: models.Parts) -> Iterator[Fields]:
    """For each plan, those of an env that is built from its arguments and then left alone."""
    known: dict[str, tuple[str, Fields]] = {}
    for plan in blueprint.plans:
        with np.printoptions(floatmode="unique"):
            key = repr(plan.kwargs)
        if key not in known:
            env = _build(blueprint.twin, plan) if known else first
            models.require_stateless(env.model)
            parts = models.parts_of(env.model) if known else base
            fields = {**_arguments(blueprint.kernel, env), **models.differences(parts, base)}
            known[key] = models.digest(parts), fields
        origin, fields = known[key]
        if plan.fields.get(objects.ORIGIN, origin) != origin:
            raise NoKernelError("The model's file has changed since the env was built.")
        yield fields


def _arguments(kernel: Kernel, env: Any) -> Fields:
    visible = [field for field in kernel.params.fields if not field.hidden]
    fields = {field.name: _checked(field, getattr(env, field.name)) for field in visible}
    if "main_body_id" in kernel.params.by_name:
        fields["main_body_id"] = env.model.body(getattr(env, "_main_body", "torso")).id
    initial = {"init_qpos": env.init_qpos, "init_qvel": env.init_qvel}
    return {**fields, **initial, **objects.state_of(env.model, env.data)}


def _checked(field: Field, value: Any) -> Any:
    if field.shape:
        return _pair(field.name, value)
    kinds: tuple[type, ...] = {"b": (bool,), "i": (int, np.int64)}.get(field.dtype.kind, _REALS)
    if type(value) not in kinds or (field.bounded and not field.low <= value <= field.high):
        raise NoKernelError(f"The kernel cannot take {value!r} as `{field.name.lstrip('_')}`.")
    field.encode(value)
    return value


def _pair(name: str, value: Any) -> tuple[float, ...]:
    is_pair = type(value) in (tuple, list, np.ndarray) and np.shape(value) == (2,)
    if not is_pair or any(type(each) not in _REALS or math.isnan(each) for each in value):
        raise NoKernelError(f"The kernel takes two numbers as `{name.lstrip('_')}`: {value!r}.")
    return tuple(map(float, value))


def _require_one_shape(kernel: Kernel, plans: Sequence[EnvPlan]) -> None:
    """The observation is laid out for the first env."""
    for field in kernel.params.fields:
        if field.read_only and len({plan.fields[field.name] for plan in plans}) > 1:
            raise NoKernelError(f"The envs differ in their `{field.name.lstrip('_')}`.")


def _links(env: Any, fingerprint: str) -> dict[str, Link]:
    """The views keep the model and the data alive."""
    model, data = env.model, env.data
    bodies = {f"body {model.body(id).name}": data.xpos[id] for id in range(model.nbody)}
    return {
        **{name: getattr(data, name) for name in _DATA},
        **bodies,
        "body_mass": model.body_mass,
        "timestep": models.part(model, "opt.timestep"),
        "mjModel": model._address,
        "mjData": data._address,
        "mjSTATE_INTEGRATION": int(objects.STATE),
        "physics": objects.state_of(model, data)["physics"],
        "action_low": env.action_space.low.astype(np.float64),
        "action_high": env.action_space.high.astype(np.float64),
        "fused_dot": int(_dot_is_fused()),
        "fingerprint": np.frombuffer(f"{fingerprint}\0".encode(), np.uint8),
    }


def _dot_is_fused() -> bool:
    """BLAS picks its code by processor. Only with one rounding does 0.1 x 10 exceed 1."""
    return bool(np.dot([-1.0, 0.1], [1.0, 10.0]) != 0)


def _attributes(kernel: Kernel) -> Iterator[tuple[str, Attribute]]:
    yield "dt", Attribute(_dt)
    for field in kernel.params.fields:
        if field.shape:
            yield field.name, _guarded(field.name, _pair, lambda pair: tuple(pair.tolist()))
        elif field.name == "_healthy_reward":  # whose type reaches the info
            yield field.name, _guarded(field.name, lambda _, value, own=field: _checked(own, value))
    if "cylinder_pos" in kernel.state.by_name:
        yield "init_qpos", _guarded("init_qpos", objects.initial)


def _guarded(
    name: str, check: Callable[..., Any], show: Callable[[Any], Any] = copy.copy
) -> Attribute:
    return Attribute(lambda fields: show(fields[name]), lambda value: {name: check(name, value)})


def _dt(fields: Fields) -> float:
    return float(fields["model.opt.timestep"] * fields["frame_skip"])
