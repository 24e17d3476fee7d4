"""Every MiniGrid id with a player who solves it, and each level with others and with arguments."""

from functools import partial

import numpy as np

from shmvec.envs.minigrid import TWINS
from shmvec.oracle import assert_same
from tests.envs.cases import Case
from tests.envs.ids import MINIGRID
from tests.envs.minigrid_solver import FORWARD, Solver

# The first prefix that an id has gives the steps in which one of two envs is solved.
STEPS = {
    **dict.fromkeys(["ObstructedMaze-Full", "ObstructedMaze-2Q"], 200),
    **dict.fromkeys(["ObstructedMaze-2", "ObstructedMaze-1Q", "MultiRoom-N6", "LockedRoom"], 90),
    **dict.fromkeys(["KeyCorridor", "Obstructed", "MultiRoom", "DoorKey-16", "Blocked"], 50),
    "": 30,
}
ARGUMENTS = {
    "BlockedUnlockPickup-v0": {"agent_view_size": 3},
    "LavaCrossingS9N1-v0": {"size": 15, "num_crossings": 99, "obstacle_type": "Wall"},
    "DistShift1-v0": {"width": 11, "height": 5, "agent_start_pos": None, "strip2_row": 3},
    "DoorKey-5x5-v0": {"size": 7, "see_through_walls": True, "agent_view_size": 5},
    "Dynamic-Obstacles-5x5-v0": {"n_obstacles": 3, "agent_start_pos": (1, 3), "agent_start_dir": 3},
    "Empty-5x5-v0": {"size": 4, "agent_start_dir": 2, "agent_view_size": 9},
    "Fetch-5x5-N2-v0": {"numObjs": 7},
    "FourRooms-v0": {"agent_pos": (9, 9), "goal_pos": (9, 10)},
    "GoToDoor-5x5-v0": {"size": 11},
    "GoToObject-6x6-N2-v0": {"size": 7, "numObjs": 18},
    "KeyCorridorS3R1-v0": {"room_size": 4, "num_rows": 4, "obj_type": "key"},
    "LavaGapS5-v0": {"size": 8},
    "LockedRoom-v0": {"size": 14},
    "MemoryS7-v0": {"random_length": True},
    "MultiRoom-N2-S4-v0": {"minNumRooms": 1, "maxNumRooms": 3, "width": 16, "height": 11},
    "ObstructedMaze-1Dl-v0": {"blocked": True},
    "ObstructedMaze-Full-v0": {"num_quarters": 3, "agent_room": (0, 1), "key_in_box": False},
    "ObstructedMaze-Full-v1": {"num_quarters": 3, "agent_room": (1, 2), "blocked": False},
    "Playground-v0": {"agent_view_size": 11},
    "PutNear-6x6-N2-v0": {"size": 9, "numObjs": 5},
    "RedBlueDoors-6x6-v0": {"size": 5},
    "Unlock-v0": {"agent_view_size": 5},
    "UnlockPickup-v0": {"agent_view_size": 5},
}


def same_state(envs, oracle):
    for name in ("agent_pos", "agent_dir", "step_count", "mission"):
        assert_same(envs.get_attr(name), oracle.get_attr(name), name)


def played(id, name, steps, slips, **settings):
    return Case(id, name, steps, num_envs=2, player=partial(Solver, slips=slips), **settings)


def skilled(id):
    steps = next(n for prefix, n in STEPS.items() if id.startswith(f"MiniGrid-{prefix}"))
    return played(id, "skilled", steps, 0, terminates="Playground" not in id)


def random(id):
    kwargs = {"max_steps": 3 if "GoTo" in id else 8}
    return Case(id, "random", 20, num_envs=2, kwargs=kwargs, truncates=True, inspect=same_state)


def clumsy(id, kwargs):
    return played(
        id, "clumsy", 30, 0.3, kwargs={**kwargs, "max_steps": 12}, inspect=same_state, **ends_of(id)
    )


def ends_of(id):
    brief = ("Dynamic", "Empty", "Fetch", "FourRooms", "GoTo", "Memory", "RedBlue")
    return {"terminates" if any(name in id for name in brief) else "truncates": True}


def forward(obs, rng):
    return np.full(len(obs["image"]), FORWARD)


CASES = [
    *map(skilled, MINIGRID),
    *(random(twin.ids[-1]) for twin in TWINS),
    *(clumsy(f"MiniGrid-{id}", kwargs) for id, kwargs in ARGUMENTS.items()),
    Case("MiniGrid-Playground-v0", "forward", 8, forward, 2, {"max_steps": 5}, truncates=True),
    Case("MiniGrid-DistShift1-v0", "into-lava", 6, forward, 2, terminates=True),
    Case("MiniGrid-Dynamic-Obstacles-8x8-v0", "into-balls", 15, forward, 2, terminates=True),
]
