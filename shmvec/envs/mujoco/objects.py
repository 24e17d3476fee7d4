"""Moves an env between Gymnasium's objects and a kernel's fields, in both directions."""

import contextlib
import copy
import inspect
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from shmvec.envs.mujoco import holders, models
from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Fields
from shmvec.transport.arena import Array

STATE = mujoco.mjtState.mjSTATE_INTEGRATION
ORIGIN = "origin"
"""Among adopted fields: the digest of the stock model from which the others are differences."""

_NOT_BEGUN = -1
_latest_stock: list[Any] = []  # with its parts and their digest, since it serves many factories
_FIXED_BY_CONSTRUCTOR = ("_exclude_", "_include_", "_use_contact_forces", "_main_body")


def state_of(model: Any, data: Any) -> Fields:
    row = np.empty(mujoco.mj_stateSize(model, STATE))
    mujoco.mj_getState(model, data, row, STATE)
    return {
        "physics": row,
        "earlier": row,
        "substeps": 0 if data.xquat.any() else _NOT_BEGUN,
        "xpos": data.xpos.flatten(),
        "xipos": data.xipos.flatten(),
    }


def recover(env: Any) -> dict[str, Any]:
    """For an env that no spec describes. Other arguments are taken over as attributes."""
    if env.spec is not None:
        return {}
    found = {
        name[1:]: value
        for name, value in vars(env).items()
        if name.startswith(_FIXED_BY_CONSTRUCTOR)
    }
    found |= {name: getattr(env, name) for name in ("width", "height", "camera_id", "camera_name")}
    optional = {"xml_file": env.fullpath, "frame_skip": env.frame_skip}
    known = inspect.signature(type(env)).parameters
    return found | {name: value for name, value in optional.items() if name in known}


def adopt(env: Any, stock: Mapping[str, Any]) -> Fields:
    """What a factory has made of the model and the data, beside a stock env's attributes."""
    _require_own_objects(env, stock)
    holders.require_none(vars(env), stock)
    models.require_stateless(env.model)
    if not (latest := _latest_stock[:]) or latest[0] is not stock:
        parts = models.parts_of(copy.copy(stock["model"]))  # which must gain no holder
        _latest_stock[:] = latest = [stock, parts, models.digest(parts)]
    _, base, origin = latest
    changes = models.differences(models.parts_of(env.model), base)
    return {ORIGIN: origin, **changes, **state_of(env.model, env.data)}


def _require_own_objects(env: Any, stock: Mapping[str, Any]) -> None:
    model, data, renderer = env.model, env.data, env.mujoco_renderer
    names = ("model", "data", "mujoco_renderer")
    if any(type(getattr(env, name)) is not type(stock[name]) for name in names) or not (
        data.model is model is renderer.model and data is renderer.data
    ):
        raise NoKernelError("The env's model, data or renderer has been replaced.")
    if _settings(renderer) != _settings(stock["mujoco_renderer"]):
        raise NoKernelError("The env's renderer has been used or changed.")
    if env.render_mode is not None and data.time != 0:
        raise NoKernelError("The env has been stepped, and a kernel could not draw that step.")
    for name in ("init_qpos", "init_qvel"):
        if initial(name, getattr(env, name)).base is not None:
            raise NoKernelError(f"The env's `{name}` is a view of another array.")


def initial(name: str, value: Any) -> Array:
    """Pusher writes into its `init_qpos`, so the type of that array would round its results."""
    if type(value) is not np.ndarray or value.dtype != np.float64:
        raise NoKernelError(f"The kernel takes `{name}` only as an array of float64.")
    return value


def _settings(renderer: Any) -> str:
    with np.printoptions(floatmode="unique"):
        return repr({**vars(renderer), "model": None, "data": None})


def restore(env: Any, fields: Fields) -> None:
    """Repeats the kernel's last call of MuJoCo, which gives all of `data` as it was after that."""
    model, data, substeps = env.model, env.data, fields["substeps"]
    mujoco.mj_resetData(model, data)
    mujoco.mj_setState(model, data, fields["earlier"], STATE)
    with contextlib.suppress(mujoco.FatalError):  # the kernel has raised it
        if substeps == 0:
            mujoco.mj_forward(model, data)
        elif substeps > 0:
            mujoco.mj_step(model, data, nstep=substeps)
            mujoco.mj_rnePostConstraint(model, data)
    # The model may have been changed since, and the next step must not feel that yet.
    mujoco.mj_setState(model, data, fields["physics"], STATE)
    data.xpos.flat, data.xipos.flat = fields["xpos"], fields["xipos"]


def render(env: Any) -> Any:
    """Gymnasium leaves the latest OpenGL context current, which may be another env's."""
    if viewer := env.mujoco_renderer.viewer:
        viewer.make_context_current()
    return env.render()
