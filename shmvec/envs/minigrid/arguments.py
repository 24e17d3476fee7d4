"""Reads a kernel's fields off a MiniGrid env, which has applied its defaults and its checks.

What MiniGrid refuses only in `reset` is left to the Python env, so that the error is its own.
"""

import inspect
from collections.abc import Callable
from typing import Any

from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Fields

Reader = Callable[[Any], Fields]
"""Takes an env, and gives fields or raises `NoKernelError`."""

MAX_SIDE, MAX_VIEW, MAX_TILE = 127, 31, 64
_ANYWHERE = (-1, -1)
_SHARED_ARGUMENTS = ("max_steps", "agent_view_size", "highlight", "tile_size", "agent_pov")
_KEPT_AS = {"size": "height", "agent_pos": "_agent_default_pos", "goal_pos": "_goal_default_pos"}


def integer(name: str, value: Any, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise NoKernelError(f"The kernel needs an int from {low} to {high} as {name}: {value!r}.")
    return value


def integers(**ranges: tuple[int, int]) -> Reader:
    return lambda env: {
        name: integer(name, getattr(env, name), *bounds) for name, bounds in ranges.items()
    }


def flags(*names: str) -> Reader:
    def read(env: Any) -> Fields:
        for name in names:
            if type(value := getattr(env, name)) is not bool:
                raise NoKernelError(f"The kernel needs True or False as {name}: {value!r}.")
        return {name: getattr(env, name) for name in names}

    return read


def sides(least: int, square: bool = False, odd: bool = False) -> Reader:
    def read(env: Any) -> Fields:
        fields = integers(width=(least, MAX_SIDE), height=(least, MAX_SIDE))(env)
        if (square and env.width != env.height) or (odd and env.height % 2 == 0):
            raise NoKernelError(f"The level does not fit a grid of {env.width} x {env.height}.")
        return fields

    return read


def shared(env: Any) -> Fields:
    numbers = integers(max_steps=(1, 2**53), agent_view_size=(3, MAX_VIEW), tile_size=(1, MAX_TILE))
    switches = flags("see_through_walls", "highlight", "agent_pov")
    return {**sides(3)(env), **numbers(env), **switches(env), "draws_direction": True}


def faces_east(env: Any) -> Fields:
    return {"draws_direction": False}


def start(env: Any) -> Fields:
    if env.agent_start_pos is None:
        return {"agent_start_pos": _ANYWHERE}
    return {
        "agent_start_pos": _within_walls(env, "agent_start_pos"),
        "agent_start_dir": integer("agent_start_dir", env.agent_start_dir, 0, 3),
        "draws_direction": False,
    }


def chosen_places(env: Any) -> Fields:
    return {
        name: _ANYWHERE if getattr(env, name) is None else _within_walls(env, name)
        for name in ("_agent_default_pos", "_goal_default_pos")
    }


def second_strip(env: Any) -> Fields:
    return integers(strip2_row=(1, env.height - 2))(env)


def obstacle(env: Any) -> Fields:
    from minigrid.core.world_object import Lava, Wall

    if env.obstacle_type is not Lava and env.obstacle_type is not Wall:
        raise NoKernelError(f"The kernel has obstacles of lava or wall: {env.obstacle_type!r}.")
    return {"has_lava": env.obstacle_type is Lava}


def corridor(env: Any) -> Fields:
    things = ("key", "ball", "box")
    if type(env.obj_type) is not str or env.obj_type not in things:
        raise NoKernelError(f"The kernel needs one of {things} as obj_type: {env.obj_type!r}.")
    integers(num_cols=(3, 3), num_rows=(1, MAX_SIDE))(env)
    return {**integers(room_size=(3, MAX_SIDE))(env), "obj_type": things.index(env.obj_type)}


def agent_room(env: Any) -> Fields:
    return {"agent_room": _pair("agent_room", env.agent_room, 0, (2, 2))}


def recover(env: Any) -> dict[str, Any]:
    """The constructor's arguments that the env has kept."""
    names = (*inspect.signature(type(env)).parameters, *_SHARED_ARGUMENTS)
    kept = {name: _KEPT_AS.get(name, name) for name in names}
    return {
        name: vars(env)[attribute] for name, attribute in kept.items() if attribute in vars(env)
    }


def _within_walls(env: Any, name: str) -> tuple[int, int]:
    return _pair(name, getattr(env, name), 1, (env.width - 2, env.height - 2))


def _pair(name: str, value: Any, low: int, high: tuple[int, int]) -> tuple[int, int]:
    if type(value) is not tuple or len(value) != 2:
        raise NoKernelError(f"The kernel needs a tuple of two ints as {name}: {value!r}.")
    x, y = (integer(f"{name}[{axis}]", value[axis], low, high[axis]) for axis in (0, 1))
    return x, y
