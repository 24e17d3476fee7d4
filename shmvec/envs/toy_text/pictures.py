"""The toy-text frames: a backdrop that is made once, and the few sprites that move over it."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.utils import colorize

from shmvec.kernels.sprites import paste, sprite
from shmvec.kernels.twin import Fields, Frame, Picture

if TYPE_CHECKING:
    from pygame import Surface

_ART = "toy_text/img/"
_CELL = 64  # pixels: the size that the tiles are drawn for


def _blank(size: tuple[int, int], color: tuple[int, int, int] = (0, 0, 0)) -> Frame:
    return np.full((size[1], size[0], 3), color, np.uint8)


def _put(frame: Frame, name: str, left: int, top: int) -> None:
    paste(frame, sprite(_ART + name), left, top)


def _caption(fields: Fields, actions: str) -> str:
    """The line that names the last action."""
    last = fields["lastaction"]
    return "\n" if last < 0 else f"  ({actions.split()[last]})\n"


# FrozenLake


def _lake_size(fields: Fields) -> tuple[int, int]:
    return min(_CELL * fields["ncol"], 512), min(_CELL * fields["nrow"], 512)


def _lake_figure(name: str, width: int, height: int, cell: tuple[int, int]) -> "Surface":
    """A figure keeps its proportions on a cell that is not square."""
    zoom = min(cell) / _CELL
    return sprite(_ART + name, (max(round(width * zoom), 1), max(round(height * zoom), 1)))


@lru_cache(maxsize=64)
def _lake(tiles: str, columns: int, size: tuple[int, int], cell: tuple[int, int]) -> Frame:
    import pygame

    lake = pygame.Surface(size, depth=32)
    width, height = cell
    inset = round(width * 0.06)
    for place, tile in enumerate(tiles):
        row, column = divmod(place, columns)
        left, top = column * width, row * height
        ground = "tile_hole" if tile == "H" else "tile_ice"
        if tile == "F":
            ground += {0: "_crack_a", 1: "_crack_b"}.get((3 * column + 5 * row) % 7, "")
        lake.blit(sprite(_ART + ground, cell), (left, top))
        if tile == "G":
            flag = _lake_figure("goal_flag", 24, 32, cell)
            foot = top + height - round(height * 0.12)
            lake.blit(flag, (left + (width - flag.get_width()) / 2, foot - flag.get_height()))
        if tile in "SG":
            letter = _lake_figure(f"letter_{tile.lower()}", 12, 20, cell)
            lake.blit(letter, (left + inset, top + inset))
        pygame.draw.rect(lake, (180, 200, 230), (left, top, width, height), width=1)
    return np.ascontiguousarray(pygame.surfarray.array3d(lake).swapaxes(0, 1))


def _lake_frame(fields: Fields, frame: Frame) -> None:
    size = _lake_size(fields)
    width, height = cell = size[0] // fields["ncol"], size[1] // fields["nrow"]
    frame[:] = _lake(fields["tiles"], fields["ncol"], size, cell)
    if fields["tiles"][fields["s"]] != "H":
        row, column = divmod(fields["s"], fields["ncol"])
        agent = _lake_figure("agent", 40, 36, cell)
        left = column * width + (width - agent.get_width()) / 2
        top = row * height + (height - agent.get_height()) / 2
        paste(frame, agent, int(left), int(top))


def _lake_text(fields: Fields) -> str:
    tiles, columns = list(fields["tiles"]), fields["ncol"]
    tiles[fields["s"]] = colorize(tiles[fields["s"]], "red", highlight=True)
    rows = ("".join(tiles[i : i + columns]) + "\n" for i in range(0, len(tiles), columns))
    return _caption(fields, "Left Down Right Up") + "".join(rows)


FROZEN_LAKE = Picture(
    size=_lake_size, compose=_lake_frame, text=_lake_text, sprites=(_ART + "tile_ice_crack_a",)
)


# CliffWalking

_CLIFF_SIZE = (12 * _CELL, 4 * _CELL)


@cache
def _cliff() -> Frame:
    frame = _blank(_CLIFF_SIZE)
    for row, column in np.ndindex(4, 12):
        _put(frame, "cliff_walking/tile_ground", column * _CELL, row * _CELL)
    edge = 3 * _CELL
    for column, part in enumerate(["left", *["mid_a", "mid_b"] * 4, "right"], start=1):
        _put(frame, f"cliff_walking/tile_cliff_{part}", column * _CELL, edge)
    _put(frame, "cliff_walking/letter_s", 8, edge + 8)
    _put(frame, "cliff_walking/letter_g", 11 * _CELL + 8, edge + 8)
    _put(frame, "cliff_walking/goal_flag", 11 * _CELL + 28, edge + 16)
    return frame


def _cliff_frame(fields: Fields, frame: Frame) -> None:
    row, column = divmod(fields["s"], 12)
    frame[:] = _cliff()
    _put(frame, "cliff_walking/agent", column * _CELL + 20, row * _CELL + 20)


def _cliff_text(fields: Fields) -> str:
    marks = list("o" * 37 + "C" * 10 + "T")
    marks[fields["s"]] = "x"
    return "".join("  ".join(marks[i : i + 12]) + "\n" for i in range(0, 48, 12)) + "\n"


CLIFF_WALKING = Picture(
    size=lambda fields: _CLIFF_SIZE,
    compose=_cliff_frame,
    text=_cliff_text,
    sprites=(_ART + "cliff_walking/tile_ground",),
)


# Taxi

_TOWN_SIZE = (536, 456)
_STANDS = ((0, 0), (0, 4), (4, 0), (4, 3))  # row and column
_ABOARD = 4
_SOUTH, _NORTH, _EAST, _WEST = range(4)


def _taxi_scene(fields: Fields) -> tuple[tuple[int, int], int, int]:
    """The taxi's row and column, the passenger's stand and the destination's."""
    rest, destination = divmod(fields["s"], 4)
    place, passenger = divmod(rest, 5)
    return divmod(place, 5), passenger, destination


def _street_corner(place: tuple[int, int], right: int = 0, down: int = 0) -> tuple[int, int]:
    return 48 + 88 * place[1] + right, 128 + 56 * place[0] + down


@cache
def _town() -> Frame:
    frame = _blank(_TOWN_SIZE, (250, 250, 246))
    _put(frame, "taxi/background", 0, 80)
    _put(frame, "taxi/house", 403, 36)
    return frame


def _taxi_frame(fields: Fields, frame: Frame) -> Fields:
    from pygame import transform

    place, passenger, destination = _taxi_scene(fields)
    frame[:] = _town()
    _put(frame, "taxi/marker_destination", *_street_corner(_STANDS[destination]))
    if passenger != _ABOARD:
        _put(frame, "taxi/passenger", *_street_corner(_STANDS[passenger], 35, 19))

    moved = _SOUTH <= fields["lastaction"] <= _WEST
    heading = fields["lastaction"] if moved else fields["taxi_orientation"]
    view, offset = ("h", (15, 9)) if heading >= _EAST else ("v", (25, 0))
    cab = sprite(f"{_ART}taxi/taxi_{view}{'_full' if passenger == _ABOARD else ''}")
    cab = transform.flip(cab, heading == _WEST, heading == _SOUTH)
    paste(frame, cab, *_street_corner(place, *offset))
    return {"taxi_orientation": heading}


def _taxi_text(fields: Fields) -> str:
    from gymnasium.envs.toy_text.taxi import MAP

    grid = [list(line) for line in MAP]

    def mark(place: tuple[int, int], color: str, blank: str = " ", **style: bool) -> None:
        line, at = grid[place[0] + 1], 2 * place[1] + 1
        line[at] = colorize(blank if line[at] == " " else line[at], color, **style)

    place, passenger, destination = _taxi_scene(fields)
    if passenger == _ABOARD:
        mark(place, "green", blank="_", highlight=True)
    else:
        mark(place, "yellow", highlight=True)
        mark(_STANDS[passenger], "blue", bold=True)
    mark(_STANDS[destination], "magenta")
    town = "".join("".join(line) + "\n" for line in grid)
    return town + _caption(fields, "South North East West Pickup Dropoff")


TAXI = Picture(
    size=lambda fields: _TOWN_SIZE,
    compose=_taxi_frame,
    text=_taxi_text,
    sprites=(_ART + "taxi/taxi_v_full",),
)


# Blackjack

_TABLE_SIZE = (384, 376)


def _width(name: str) -> int:
    return sprite(_ART + name).get_width()


def _centered(width: int) -> int:
    """The left edge, on the art's grid of four pixels."""
    return (_TABLE_SIZE[0] - width) // 8 * 4


def _write(frame: Frame, number: int, font: str, gap: int, left: int, top: int) -> None:
    for digit in str(number):
        glyph = f"blackjack/digit_{font}_{digit}"
        _put(frame, glyph, left, top)
        left += _width(glyph) + gap


@cache
def _table() -> Frame:
    frame = _blank(_TABLE_SIZE, (196, 216, 158))
    _put(frame, "blackjack/label_dealer", 40, 32)
    _put(frame, "blackjack/card_back", 208, 72)
    _put(frame, "blackjack/label_player", 40, 208)
    return frame


def _blackjack_frame(fields: Fields, frame: Frame) -> None:
    soft = fields["player_aces"] > 0 and fields["player_points"] <= 11
    total = fields["player_points"] + 10 * soft
    card = fields["dealer_top_card_value_str"] + fields["dealer_top_card_suit"]

    frame[:] = _table()
    _write(frame, fields["dealer_cards"][0], "small", 4, 52 + _width("blackjack/label_dealer"), 32)
    _put(frame, f"blackjack/card_{card}", 96, 72)
    span = len(str(total)) * (_width("blackjack/digit_big_0") + 12) - 12
    _write(frame, total, "big", 12, _centered(span), 248)
    if soft:
        label = "blackjack/label_usable_ace"
        _put(frame, label, _centered(_width(label)), 328)


BLACKJACK = Picture(
    size=lambda fields: _TABLE_SIZE,
    compose=_blackjack_frame,
    sprites=(_ART + "blackjack/label_usable_ace",),
)
