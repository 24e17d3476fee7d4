"""A twin for each of MiniGrid's level generators."""

from collections.abc import Iterable, Mapping
from typing import Any

from gymnasium.envs.registration import load_env_creator

from shmvec.envs.minigrid import arguments as read
from shmvec.envs.minigrid import objects
from shmvec.envs.minigrid.opening import open_level
from shmvec.envs.minigrid.wrappers import WRAPPERS
from shmvec.kernels.twin import Fields, Trial, Twin

_STATIC = frozenset(
    {"width", "height", "agent_view_size", "see_through_walls", "actions", "reward_range"}
    | {"highlight", "tile_size", "agent_pov"}
)
_TRIAL = {"tile_size": 4, "max_steps": 15}  # MiniGrid paints large tiles slowly
_MANY = 2**31 - 1


def _level(
    kernel: str,
    entry_point: str,
    names: Iterable[str],
    *readers: read.Reader,
    drawn: tuple[str, ...] = (),
    trial: Mapping[str, Any] | None = None,
) -> Twin:
    """`drawn` are attributes that the constructor sets at random or anew, and a reset replaces."""
    entry_point = f"minigrid.envs.{entry_point}"

    def arguments(**kwargs: Any) -> Fields:
        env = load_env_creator(entry_point)(**kwargs)
        return {k: v for reader in (read.shared, *readers) for k, v in reader(env).items()}

    ids = (name if "-v" in name else f"{name}-v0" for name in names)
    return Twin(
        kernel=kernel,
        entry_point=entry_point,
        ids=tuple(f"MiniGrid-{id}" for id in ids),
        metadata={"render_modes": ["human", "rgb_array"], "render_fps": 10},
        arguments=arguments,
        attributes=objects.ATTRIBUTES,
        static=_STATIC,
        inert=frozenset({"grid", *drawn}),
        recover=read.recover,
        restore=objects.restore,
        libraries=("minigrid",),
        caches=frozenset({"Grid.tile_cache"}),
        wrappers=WRAPPERS,
        trial=Trial(variants=({**_TRIAL, **(trial or {})},)),
        open=open_level,
    )


def _each(pattern: str, parts: str) -> list[str]:
    return [pattern.format(part) for part in parts.split()]


_MISSION = ("mission",)
_OBSTRUCTIONS = read.flags("key_in_box", "blocked")
_NINE_ROOMS = (_OBSTRUCTIONS, read.agent_room, read.integers(num_quarters=(1, 4)))

TWINS = (
    _level(
        "blocked_unlock_pickup",
        "blockedunlockpickup:BlockedUnlockPickupEnv",
        ["BlockedUnlockPickup"],
        drawn=_MISSION,
    ),
    _level(
        "crossing",
        "crossing:CrossingEnv",
        [
            *_each("LavaCrossing{}", "S9N1 S9N2 S9N3 S11N5"),
            *_each("SimpleCrossing{}", "S9N1 S9N2 S9N3 S11N5"),
        ],
        read.sides(5, square=True, odd=True),
        read.integers(num_crossings=(0, _MANY)),
        read.obstacle,
        read.faces_east,
        trial={"num_crossings": 3},
    ),
    _level(
        "dist_shift",
        "distshift:DistShiftEnv",
        _each("DistShift{}", "1 2"),
        read.start,
        read.second_strip,
    ),
    _level(
        "door_key",
        "doorkey:DoorKeyEnv",
        _each("DoorKey-{}", "5x5 6x6 8x8 16x16"),
        read.sides(5),
    ),
    _level(
        "dynamic_obstacles",
        "dynamicobstacles:DynamicObstaclesEnv",
        _each("Dynamic-Obstacles-{}", "5x5 Random-5x5 6x6 Random-6x6 8x8 16x16"),
        read.start,
        read.integers(n_obstacles=(0, 32)),
    ),
    _level(
        "empty",
        "empty:EmptyEnv",
        _each("Empty-{}", "5x5 Random-5x5 6x6 Random-6x6 8x8 16x16"),
        read.start,
    ),
    _level(
        "fetch",
        "fetch:FetchEnv",
        _each("Fetch-{}", "5x5-N2 6x6-N2 8x8-N3"),
        read.integers(numObjs=(1, 256)),
        drawn=_MISSION,
    ),
    _level("four_rooms", "fourrooms:FourRoomsEnv", ["FourRooms"], read.chosen_places),
    _level(
        "go_to_door",
        "gotodoor:GoToDoorEnv",
        _each("GoToDoor-{}", "5x5 6x6 8x8"),
        drawn=_MISSION,
    ),
    _level(
        "go_to_object",
        "gotoobject:GoToObjectEnv",
        _each("GoToObject-{}", "6x6-N2 8x8-N2"),
        read.integers(numObjs=(1, _MANY)),
        drawn=_MISSION,
    ),
    _level(
        "key_corridor",
        "keycorridor:KeyCorridorEnv",
        _each("KeyCorridor{}", "S3R1 S3R2 S3R3 S4R3 S5R3 S6R3"),
        read.corridor,
        drawn=_MISSION,
    ),
    _level(
        "lava_gap",
        "lavagap:LavaGapEnv",
        _each("LavaGap{}", "S5 S6 S7"),
        read.sides(5),
        read.obstacle,
        read.faces_east,
        trial={"size": 6},
    ),
    _level(
        "locked_room",
        "lockedroom:LockedRoomEnv",
        ["LockedRoom"],
        read.sides(10),
        drawn=_MISSION,
    ),
    _level(
        "memory",
        "memory:MemoryEnv",
        _each("Memory{}", "S17Random S13Random S13 S11 S9 S7"),
        read.sides(7, odd=True),
        read.flags("random_length"),
        read.faces_east,
        trial={"size": 9, "random_length": True},
    ),
    _level(
        "multi_room",
        "multiroom:MultiRoomEnv",
        _each("MultiRoom-{}", "N2-S4 N4-S5 N4-S5-v1 N6"),
        read.integers(minNumRooms=(1, 256), maxNumRooms=(1, 256), maxRoomSize=(4, 1024)),
        trial={"minNumRooms": 2, "maxNumRooms": 4},
    ),
    _level(
        "obstructed_door",
        "obstructedmaze:ObstructedMaze_1Dlhb",
        _each("ObstructedMaze-{}", "1Dl 1Dlh 1Dlhb"),
        _OBSTRUCTIONS,
        drawn=("obj",),
    ),
    _level(
        "obstructed_maze",
        "obstructedmaze:ObstructedMaze_Full",
        _each("ObstructedMaze-{}", "2Dl 2Dlh 2Dlhb 1Q 2Q Full"),
        *_NINE_ROOMS,
        drawn=("obj",),
    ),
    _level(
        "obstructed_maze_v1",
        "obstructedmaze_v1:ObstructedMaze_Full_V1",
        _each("ObstructedMaze-{}-v1", "2Dlhb 1Q 2Q Full"),
        *_NINE_ROOMS,
        drawn=("obj",),
    ),
    _level("playground", "playground:PlaygroundEnv", ["Playground"]),
    _level(
        "put_near",
        "putnear:PutNearEnv",
        _each("PutNear-{}", "6x6-N2 8x8-N3"),
        read.integers(numObjs=(1, _MANY)),
        drawn=_MISSION,
    ),
    _level(
        "red_blue_doors",
        "redbluedoors:RedBlueDoorEnv",
        _each("RedBlueDoors-{}", "6x6 8x8"),
    ),
    _level("unlock", "unlock:UnlockEnv", ["Unlock"]),
    _level("unlock_pickup", "unlockpickup:UnlockPickupEnv", ["UnlockPickup"], drawn=_MISSION),
)
