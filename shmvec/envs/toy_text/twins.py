"""FrozenLake, CliffWalking, Taxi and Blackjack."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shmvec.envs.toy_text import pictures
from shmvec.errors import NoKernelError
from shmvec.kernels.twin import Attribute, Fields, Trial, Twin, attributes_suffice

_MAX_TILES = 4096
_MAX_CARDS = 22
_NO_ACTION = -1


def _number(name: str, value: Any, *also: type) -> Any:
    """Passes a number that the kernel computes with as Python does."""
    if type(value) not in (int, float, np.float64, *also) or float(value) != value:
        raise NoKernelError(f"The kernel does not reproduce {name}={value!r}.")
    return value


def _last_action(count: int) -> Attribute:
    def read(fields: Fields) -> int | None:
        return None if fields["lastaction"] == _NO_ACTION else int(fields["lastaction"])

    def write(action: Any) -> Fields:
        if action is not None and action not in range(count):
            raise ValueError(f"lastaction must be None or 0 to {count - 1}, not {action!r}.")
        return {"lastaction": _NO_ACTION if action is None else int(action)}

    return Attribute(read, write)


def _tiles(desc: Any) -> np.ndarray[Any, Any]:
    widths = sorted({len(row) for row in desc})
    if len(widths) > 1:
        raise ValueError(f"The map is ragged: its rows have {widths} tiles. Make them all as long.")
    tiles = np.asarray(desc, dtype="c")
    if tiles.ndim != 2:
        raise ValueError(f"The map must be a list of rows, such as ['SF', 'HG'], not {desc!r}.")
    if not (tiles == b"S").any():
        raise ValueError("The map has no start. Mark at least one tile with 'S'.")
    if tiles.size > _MAX_TILES:
        raise NoKernelError(f"The map has {tiles.size} tiles, and the kernel holds {_MAX_TILES}.")
    if not tiles.tobytes().isascii() or 0 in tiles.tobytes():
        raise NoKernelError("The map has a tile that is not an ASCII character.")
    return tiles


def _random_map(kwargs: Mapping[str, Any]) -> dict[str, Any] | None:
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    if kwargs.get("desc") is None and kwargs.get("map_name", "4x4") is None:
        return {**kwargs, "desc": generate_random_map()}
    return None


def _frozen_lake(
    desc: Any = None,
    map_name: str | None = "4x4",
    is_slippery: bool = True,
    success_rate: float = 1.0 / 3.0,
    reward_schedule: Sequence[Any] = (1, 0, 0),
) -> Fields:
    from gymnasium.envs.toy_text.frozen_lake import MAPS, generate_random_map

    if desc is None:
        desc = generate_random_map() if map_name is None else MAPS[map_name]
    tiles = _tiles(desc)
    if isinstance(reward_schedule, Mapping) or len(reward_schedule) != 3:
        raise NoKernelError("The kernel needs a sequence of three rewards as reward_schedule.")
    # In a sum with floats, an int64 acts as a float64 does.
    rewards = [np.float64(r) if type(r) is np.int64 else r for r in reward_schedule]
    return {
        "nrow": tiles.shape[0],
        "ncol": tiles.shape[1],
        "tiles": tiles.tobytes().decode(),
        "is_slippery": bool(is_slippery),
        "success_rate": _number("success_rate", success_rate),
        "goal_reward": _number("reward_schedule[0]", rewards[0], np.float32),
        "hole_reward": _number("reward_schedule[1]", rewards[1], np.float32),
        "ice_reward": _number("reward_schedule[2]", rewards[2], np.float32),
    }


def _recall_lake(fields: Fields) -> dict[str, Any]:
    tiles, width = fields["tiles"], fields["ncol"]
    return {
        "desc": [tiles[start : start + width] for start in range(0, len(tiles), width)],
        "is_slippery": fields["is_slippery"],
        "success_rate": fields["success_rate"],
        "reward_schedule": tuple(fields[f"{tile}_reward"] for tile in ("goal", "hole", "ice")),
    }


def _cliff_walking(is_slippery: bool = False) -> Fields:
    return {"is_slippery": bool(is_slippery)}


def _taxi(
    is_rainy: bool = False,
    fickle_passenger: bool = False,
    rainy_probability: float = 0.8,
    fickle_probability: float = 0.3,
) -> Fields:
    return {
        "is_rainy": bool(is_rainy),
        "fickle_passenger": bool(fickle_passenger),
        "rainy_probability": _number("rainy_probability", rainy_probability),
        "fickle_probability": _number("fickle_probability", fickle_probability),
    }


def _blackjack(natural: bool = False, sab: bool = False) -> Fields:
    return {"natural": bool(natural), "sab": bool(sab)}


def _hand(who: str) -> Attribute:
    def read(fields: Fields) -> list[int]:
        return [int(card) for card in fields[f"{who}_cards"][: fields[f"{who}_count"]]]

    def write(hand: Any) -> Fields:
        if not 0 < len(hand) <= _MAX_CARDS or any(card not in range(1, 11) for card in hand):
            raise ValueError(f"{who} must be 1 to {_MAX_CARDS} cards of 1 to 10, not {hand!r}.")
        cards = np.zeros(_MAX_CARDS, np.uint8)
        cards[: len(hand)] = hand
        return {
            f"{who}_cards": cards,
            f"{who}_count": len(hand),
            f"{who}_aces": int((cards == 1).sum()),
            f"{who}_points": int(cards.sum()),
        }

    return Attribute(read, write)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


TWINS = (
    Twin(
        kernel="frozen_lake",
        entry_point="gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv",
        ids=("FrozenLake-v1", "FrozenLake8x8-v1"),
        metadata={"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 4},
        arguments=_frozen_lake,
        restore=attributes_suffice,
        picture=pictures.FROZEN_LAKE,
        attributes={"lastaction": _last_action(4)},
        static=_names("P initial_state_distrib desc nrow ncol reward_range window_size cell_size"),
        inert=_names(
            "window_surface clock ice_img ice_crack_imgs hole_img agent_img goal_flag_img "
            "letter_s_img letter_g_img"
        ),
        float32_safe=_names("goal_reward hole_reward ice_reward"),
        recover=lambda env: {"desc": env.desc},
        recall=_recall_lake,
        draw_arguments=_random_map,
    ),
    Twin(
        kernel="cliff_walking",
        entry_point="gymnasium.envs.toy_text.cliffwalking:CliffWalkingEnv",
        ids=("CliffWalking-v1", "CliffWalkingSlippery-v1"),
        metadata={"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4},
        arguments=_cliff_walking,
        restore=attributes_suffice,
        picture=pictures.CLIFF_WALKING,
        attributes={"lastaction": _last_action(4)},
        static=_names(
            "P initial_state_distrib shape start_state_index nS nA _cliff window_size cell_size"
        ),
        inert=_names(
            "window_surface clock agent_img start_img goal_img goal_flag_img cliff_imgs ground_img"
        ),
        recover=lambda env: {"is_slippery": env.is_slippery},
        recall=lambda fields: {"is_slippery": fields["is_slippery"]},
        trial=Trial(variants=({"is_slippery": True},)),
    ),
    Twin(
        kernel="taxi",
        entry_point="gymnasium.envs.toy_text.taxi:TaxiEnv",
        ids=("Taxi-v4",),
        metadata={"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 4},
        arguments=_taxi,
        restore=attributes_suffice,
        picture=pictures.TAXI,
        attributes={"lastaction": _last_action(6)},
        static=_names(
            "P initial_state_distrib desc locs locs_colors max_row max_col cell_size "
            "_rainy_lateral_probability encode decode action_mask"
        ),
        inert=_names(
            "window clock taxi_imgs taxi_full_imgs passenger_img destination_img house_img "
            "background_img"
        ),
        recover=lambda env: {
            "is_rainy": len(env.P[0][0]) > 1,
            "rainy_probability": env.rainy_probability,
        },
        recall=lambda fields: {name: fields[name] for name in ("is_rainy", "rainy_probability")},
        trial=Trial(variants=({"is_rainy": True, "fickle_passenger": True},)),
    ),
    Twin(
        kernel="blackjack",
        entry_point="gymnasium.envs.toy_text.blackjack:BlackjackEnv",
        ids=("Blackjack-v1",),
        metadata={"render_modes": ["human", "rgb_array"], "render_fps": 4},
        arguments=_blackjack,
        restore=attributes_suffice,
        picture=pictures.BLACKJACK,
        attributes={"player": _hand("player"), "dealer": _hand("dealer")},
        inert=_names("screen clock"),
    ),
)
