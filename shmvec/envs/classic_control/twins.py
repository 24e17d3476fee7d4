"""The twins of Gymnasium's classic-control envs."""

import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import utils

from shmvec.envs.classic_control.pendulum_picture import PENDULUM
from shmvec.errors import KernelTypeError, NoKernelError
from shmvec.kernels.numbers import acts_as_float64
from shmvec.kernels.twin import Attribute, Fields, Trial, Twin, attributes_suffice

_Number = float | np.float32 | np.float64

_PACKAGE = "gymnasium.envs.classic_control"
_WINDOW = frozenset({"screen", "clock", "isopen", "surf"})
_TRIAL = Trial(num_envs=64, watched=("state",))


def _metadata(render_fps: int) -> dict[str, Any]:
    return {"render_modes": ["human", "rgb_array"], "render_fps": render_fps}


def _number(name: str, value: Any) -> _Number:
    """`value` as one of the types that a kernel tells apart."""
    if type(value) is np.ndarray and value.ndim == 0:
        value = value[()]
    if not (type(value) is np.float32 or acts_as_float64(value)):
        kind = KernelTypeError if isinstance(value, numbers.Real) else TypeError
        raise kind(f"{name} must be an int, a float, np.float32 or np.float64, not {value!r}.")
    number: _Number = np.float64(value) if isinstance(value, np.integer) else value
    return number


def _numbers(name: str, values: Any, count: int) -> list[_Number]:
    is_flat = type(values) in (list, tuple) or (type(values) is np.ndarray and values.ndim == 1)
    if not is_flat or len(values) != count:
        raise ValueError(f"{name} must be a sequence of {count} numbers, not {values!r}.")
    return [_number(f"Each element of {name}", value) for value in values]


def _refuse_float32(name: str, values: Sequence[_Number]) -> None:
    if any(isinstance(value, np.float32) for value in values):
        raise KernelTypeError(
            f"With a float32 {name}, Gymnasium computes partly in float32, which this kernel "
            f"does not reproduce. Convert it to float64, or pass backend='python'."
        )


def _argument(name: str, value: Any) -> _Number:
    try:
        return _number(name, value)
    except TypeError as error:
        raise NoKernelError(str(error)) from None


def _check_range(low: Any, high: Any) -> None:
    """Raises what NumPy raises for a range that is reversed or not finite."""
    np.random.default_rng(0).uniform(low, high)


def _reset_bounds(low: float, high: float) -> Callable[[Mapping[str, Any]], Fields]:
    def parse(options: Mapping[str, Any]) -> Fields:
        if "low" not in options and "high" not in options:
            return {}
        bounds = utils.maybe_parse_reset_bounds(dict(options), low, high)
        _check_range(*bounds)
        return {"low": bounds[0], "high": bounds[1]}

    return parse


def _require_reset(fields: Fields, name: str) -> None:
    if not fields["has_state"]:
        raise AttributeError(f"The env has no attribute {name!r} before its first reset.")


def _float64_state(members: Sequence[str], state: Any) -> Fields:
    values = _numbers("state", state, len(members))
    _refuse_float32("state", values)
    return dict(zip(members, map(float, values), strict=True), has_state=True)


# CartPole

_CARTPOLE_STATE = ("x", "x_dot", "theta", "theta_dot")


def _cartpole_arguments(sutton_barto_reward: Any = False) -> Fields:
    return {"_sutton_barto_reward": bool(sutton_barto_reward)}


def _read_cartpole_state(fields: Fields) -> Any:
    return np.array([fields[name] for name in _CARTPOLE_STATE]) if fields["has_state"] else None


def _write_steps_beyond_terminated(steps: Any) -> Fields:
    if steps is None:
        return {"has_fallen": False, "steps_since_fall": 0}
    return {"has_fallen": True, "steps_since_fall": operator.index(steps)}


_CARTPOLE = Twin(
    kernel="cartpole",
    entry_point=f"{_PACKAGE}.cartpole:CartPoleEnv",
    ids=("CartPole-v0", "CartPole-v1"),
    metadata=_metadata(render_fps=50),
    arguments=_cartpole_arguments,
    restore=attributes_suffice,
    options=_reset_bounds(-0.05, 0.05),
    attributes={
        "state": Attribute(
            _read_cartpole_state, lambda state: _float64_state(_CARTPOLE_STATE, state)
        ),
        "steps_beyond_terminated": Attribute(
            lambda fields: fields["steps_since_fall"] if fields["has_fallen"] else None,
            _write_steps_beyond_terminated,
        ),
    },
    static=frozenset({"screen_width", "screen_height"}),
    inert=_WINDOW,
    trial=_TRIAL,
    # Not tau or the thresholds, which meet no float64 if the state was set to Python numbers.
    float32_safe=frozenset(
        {"gravity", "masscart", "masspole", "length", "total_mass", "polemass_length", "force_mag"}
    ),
    recover=lambda env: {"sutton_barto_reward": env._sutton_barto_reward},
)


# Pendulum

_PENDULUM_STATE = ("theta", "theta_dot")


def _pendulum_arguments(g: Any = 10.0) -> Fields:
    return {"g": _argument("g", g), "max_speed": 8}


def _pendulum_options(options: Mapping[str, Any]) -> Fields:
    names = [name for name in ("x_init", "y_init") if name in options]
    limits = {name: utils.verify_number_and_cast(options[name]) for name in names}
    if limits:
        high = np.array(list(limits.values()))
        _check_range(-high, high)
    return limits


def _read_pendulum_state(fields: Fields) -> Any:
    _require_reset(fields, "state")
    state = [fields[name] for name in _PENDULUM_STATE]
    return state if fields["is_python"] else np.array(state)


def _write_pendulum_state(state: Any) -> Fields:
    fields = _float64_state(_PENDULUM_STATE, state)
    return fields | {"is_python": all(type(value) in (float, int, bool) for value in state)}


def _read_last_u(fields: Fields) -> Any:
    if fields["has_torque"]:
        return fields["torque"]
    _require_reset(fields, "last_u")
    return None


def _write_last_u(torque: Any) -> Fields:
    if torque is None:
        return {"has_torque": False}
    return {"has_torque": True, "torque": _number("last_u", torque)}


_PENDULUM = Twin(
    kernel="pendulum",
    entry_point=f"{_PACKAGE}.pendulum:PendulumEnv",
    ids=("Pendulum-v1",),
    metadata=_metadata(render_fps=30),
    arguments=_pendulum_arguments,
    restore=attributes_suffice,
    options=_pendulum_options,
    picture=PENDULUM,
    attributes={
        "state": Attribute(_read_pendulum_state, _write_pendulum_state),
        "last_u": Attribute(_read_last_u, _write_last_u),
    },
    static=frozenset({"screen_dim"}),
    inert=_WINDOW,
    trial=_TRIAL,
    float32_safe=frozenset({"g", "m", "l", "dt", "max_speed", "max_torque"}),
    negated=frozenset({"max_speed", "max_torque"}),
    recover=lambda env: {"g": env.g},
)


# Acrobot

_ACROBOT_STATE = ("theta1", "theta2", "dtheta1", "dtheta2")
_TORQUES = ("torque_0", "torque_1", "torque_2")


def _acrobot_arguments() -> Fields:
    return {"torque_2": 1}  # an int in Gymnasium


def _read_acrobot_state(fields: Fields) -> Any:
    if not fields["has_state"]:
        return None
    dtype = np.float32 if fields["is_float32"] else np.float64
    return np.array([fields[name] for name in _ACROBOT_STATE], dtype=dtype)


def _write_acrobot_state(state: Any) -> Fields:
    values = _numbers("state", state, len(_ACROBOT_STATE))
    return dict(
        zip(_ACROBOT_STATE, map(float, values), strict=True),
        is_float32=all(isinstance(value, np.float32) for value in values),
        has_state=True,
    )


def _write_torques(torques: Any) -> Fields:
    values = _numbers("AVAIL_TORQUE", torques, len(_TORQUES))
    _refuse_float32("AVAIL_TORQUE", values)
    return dict(zip(_TORQUES, values, strict=True))


_ACROBOT = Twin(
    kernel="acrobot",
    entry_point=f"{_PACKAGE}.acrobot:AcrobotEnv",
    ids=("Acrobot-v1",),
    metadata=_metadata(render_fps=15),
    arguments=_acrobot_arguments,
    restore=attributes_suffice,
    options=_reset_bounds(-0.1, 0.1),
    attributes={
        "state": Attribute(_read_acrobot_state, _write_acrobot_state),
        "AVAIL_TORQUE": Attribute(
            lambda fields: [fields[name] for name in _TORQUES], _write_torques
        ),
    },
    static=frozenset({"SCREEN_DIM", "action_arrow", "domain_fig", "actions_num"}),
    inert=_WINDOW,
    trial=_TRIAL,
    float32_safe=frozenset({"MAX_VEL_1", "MAX_VEL_2", "torque_noise_max"}),
    negated=frozenset({"MAX_VEL_1", "MAX_VEL_2"}),
)


# MountainCar and MountainCarContinuous

_CAR_STATE = ("position", "velocity")
_CAR_LIMITS = frozenset(
    {"min_position", "max_position", "max_speed", "goal_position", "goal_velocity"}
)
_CAR_STATIC = frozenset({"screen_width", "screen_height", "_height"})


def _car_arguments(goal_velocity: Any = 0) -> Fields:
    return {"goal_velocity": _argument("goal_velocity", goal_velocity)}


def _recover_car(env: Any) -> dict[str, Any]:
    return {"goal_velocity": env.goal_velocity}


def _read_car_state(fields: Fields) -> Any:
    _require_reset(fields, "state")
    state = np.array([fields[name] for name in _CAR_STATE])
    if fields["is_tuple"]:
        return (state[0], 0 if fields["hit_wall"] else state[1])
    return state


def _write_car_state(state: Any) -> Fields:
    fields = _float64_state(_CAR_STATE, state)
    stopped = type(state[1]) is int and state[1] == 0
    return fields | {"is_tuple": isinstance(state, tuple), "hit_wall": stopped}


def _read_continuous_car_state(fields: Fields) -> Any:
    _require_reset(fields, "state")
    position, velocity = (fields[name] for name in _CAR_STATE)
    if isinstance(position, np.floating) and type(velocity) is type(position):
        return np.array([position, velocity])
    return [position, velocity]  # an array would change their types, and so the next step


def _write_continuous_car_state(state: Any) -> Fields:
    values = _numbers("state", state, len(_CAR_STATE))
    return dict(zip(_CAR_STATE, values, strict=True), has_state=True)


_MOUNTAIN_CAR = Twin(
    kernel="mountain_car",
    entry_point=f"{_PACKAGE}.mountain_car:MountainCarEnv",
    ids=("MountainCar-v0",),
    metadata=_metadata(render_fps=30),
    arguments=_car_arguments,
    restore=attributes_suffice,
    options=_reset_bounds(-0.6, -0.4),
    attributes={"state": Attribute(_read_car_state, _write_car_state)},
    static=_CAR_STATIC | {"low", "high", "get_keys_to_action"},
    inert=_WINDOW,
    trial=_TRIAL,
    float32_safe=_CAR_LIMITS,
    negated=frozenset({"max_speed"}),
    recover=_recover_car,
)

_MOUNTAIN_CAR_CONTINUOUS = Twin(
    kernel="mountain_car_continuous",
    entry_point=f"{_PACKAGE}.continuous_mountain_car:Continuous_MountainCarEnv",
    ids=("MountainCarContinuous-v0",),
    metadata=_metadata(render_fps=30),
    arguments=_car_arguments,
    restore=attributes_suffice,
    options=_reset_bounds(-0.6, -0.4),
    attributes={"state": Attribute(_read_continuous_car_state, _write_continuous_car_state)},
    observed="state",
    negated=frozenset({"max_speed"}),
    static=_CAR_STATIC | {"low_state", "high_state"},
    inert=_WINDOW,
    trial=_TRIAL,
    float32_safe=_CAR_LIMITS | {"min_action", "max_action", "power"},
    recover=_recover_car,
)

TWINS = (_CARTPOLE, _PENDULUM, _ACROBOT, _MOUNTAIN_CAR, _MOUNTAIN_CAR_CONTINUOUS)
