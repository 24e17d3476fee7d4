"""Gives a MiniGrid env the state of a kernel's.

The env makes the level again from the generator as it was then, which gives it every attribute of
that level. What has changed since is only where things are, and which doors are open.
"""

from typing import Any

import numpy as np

from shmvec import internals
from shmvec.kernels.twin import Attribute, Fields

# As in grid.h.
_COLORS = ("blue", "green", "grey", "purple", "red", "yellow")
_OPEN_DOOR, _BOXED_KEY, _LOCKED_DOOR = 4, 8, 10
_THINGS = {"key": 5, "ball": 6, "box": 7}
_PRIZE = 128
_INT_TUPLE, _ARRAY = 1, 2

Place = tuple[int, int] | None
"""`None` is in the agent's hands."""


def _has_level(fields: Fields) -> bool:
    return bool(fields["agent_dir"] >= 0)


def _step_count(fields: Fields) -> int:
    if not _has_level(fields):
        raise AttributeError("The env has no `step_count` until it has been reset.")
    return int(fields["step_count"])


def _agent_pos(fields: Fields) -> Any:
    if not _has_level(fields):
        return None
    x, y = fields["agent.x"], fields["agent.y"]
    if fields["pos_form"] == _INT_TUPLE:
        return x, y
    return np.array((x, y)) if fields["pos_form"] == _ARRAY else (np.int64(x), np.int64(y))


def _agent_dir(fields: Fields) -> Any:
    if not _has_level(fields):
        return None
    return np.int64(fields["agent_dir"]) if fields["draws_direction"] else fields["agent_dir"]


ATTRIBUTES = {
    "agent_pos": Attribute(_agent_pos),
    "agent_dir": Attribute(_agent_dir),
    "step_count": Attribute(_step_count),
}


def restore(env: Any, fields: Fields) -> None:
    if not _has_level(fields):  # Python might never finish what the kernel gave up on
        return
    _make_level(env, fields["origin"].tolist())
    cells = _cells(fields)
    _move_things(env, cells, fields)
    for place, door in _on_grid(env):
        if door.type == "door":
            kind = cells[place] >> 3
            door.is_open, door.is_locked = kind == _OPEN_DOOR, kind == _LOCKED_DOOR
    for name, attribute in ATTRIBUTES.items():
        setattr(env, name, attribute.read(fields))


def _make_level(env: Any, origin: list[int]) -> None:
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": origin[0] | origin[1] << 64, "inc": origin[2] | origin[3] << 64},
        "has_uint32": origin[4] & 0xFFFFFFFF,
        "uinteger": origin[4] >> 32,
    }
    lent = {internals.GENERATOR: np.random.Generator(bits), "render_mode": None}
    kept = {name: getattr(env, name) for name in lent}
    vars(env).update(lent)
    try:
        env.reset()
    finally:
        vars(env).update(kept)


def _cells(fields: Fields) -> dict[Place, int]:
    margin, width, height = fields["agent_view_size"] - 1, fields["width"], fields["height"]
    flat, stride = fields["cells"].tolist(), width + margin
    cells: dict[Place, int] = {None: fields["carrying"]}
    for y in range(height):
        cells.update({(x, y): flat[(y + margin) * stride + margin + x] for x in range(width)})
    return cells


def _on_grid(env: Any) -> list[tuple[tuple[int, int], Any]]:
    return [(divmod(at, env.width)[::-1], each) for at, each in enumerate(env.grid.grid) if each]


def _cell_of(env: Any, thing: Any) -> int:
    kind, shown = (_BOXED_KEY, thing.contains) if thing.contains else (_THINGS[thing.type], thing)
    return kind << 3 | _COLORS.index(shown.color) | _PRIZE * (thing is getattr(env, "obj", None))


def _move_things(env: Any, cells: dict[Place, int], fields: Fields) -> None:
    """Things that look alike are taken for each other, but for obstacles, which move in turn."""
    spots = fields["spots"].reshape(-1, 2)
    obstacles = getattr(env, "obstacles", ())
    place: Place
    loose, taken = [], set()
    for place, thing in _on_grid(env):
        if thing.type in _THINGS and (obstacles or cells[place] != _cell_of(env, thing)):
            env.grid.set(*place, None)
            loose.append(thing)
        else:
            taken.add(place)
    for obstacle, spot in zip(obstacles, spots.astype(np.int64), strict=False):
        env.put_obj(obstacle, *spot)
        taken.add(tuple(spot))

    kinds = (*_THINGS.values(), _BOXED_KEY)
    moved = [at for at, cell in cells.items() if at not in taken and cell % _PRIZE >> 3 in kinds]
    for place in sorted(moved, key=lambda at: cells[at] >> 3 != _BOXED_KEY):  # closed boxes first
        found = [*loose, *(box.contains for box in loose if box.contains)]
        thing = next(each for each in found if _cell_of(env, each) == cells[place])
        loose = [each for each in loose if thing is not each and thing is not each.contains]
        thing.cur_pos = np.array(place or (-1, -1))
        if place is None:
            env.carrying = thing
        else:
            env.grid.set(*place, thing)
