"""What MiniGrid's kernels do beyond the episodes of `cases/minigrid.py`."""

import os
import signal
import subprocess
import sys
from functools import partial
from inspect import signature

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import load_env_creator
from gymnasium.wrappers import RecordEpisodeStatistics
from minigrid import wrappers as mini
from minigrid.core.grid import Grid
from minigrid.core.world_object import Ball, Door, Lava, Wall
from minigrid.envs import DoorKeyEnv, FourRoomsEnv, GoToDoorEnv, LavaGapEnv
from minigrid.minigrid_env import MiniGridEnv

import shmvec
from shmvec.envs.minigrid import TWINS
from shmvec.envs.minigrid.arguments import MAX_SIDE, MAX_TILE, MAX_VIEW
from shmvec.errors import NoKernelError
from shmvec.gate import by_id
from shmvec.oracle import Mismatch, Oracle, assert_same, compare, oracle_for, same_frames
from tests.envs.minigrid_solver import FORWARD, TOGGLE, Solver, Survey
from tests.gate.factories import check, made, setting

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")

DOOR_KEY, FETCH = "MiniGrid-DoorKey-5x5-v0", "MiniGrid-Fetch-5x5-N2-v0"
MAZE, BALLS = "MiniGrid-ObstructedMaze-1Dlhb-v0", "MiniGrid-Dynamic-Obstacles-6x6-v0"
_QUICK = ("dynamic_obstacles", "fetch", "obstructed_door")
ONE_PER_LEVEL = [
    pytest.param(twin.ids[0], marks=[pytest.mark.slow] * (twin.kernel not in _QUICK))
    for twin in TWINS
]


def play(id, steps, *, inspect=None, slips=0.2, num_envs=2, ours=(), **kwargs):
    oracle = oracle_for(id, num_envs, **kwargs)
    with shmvec.make_vec(id, num_envs, **{"backend": "kernel", **dict(ours)}, **kwargs) as envs:
        return compare(envs, oracle, Solver(oracle, slips), steps=steps, inspect=inspect)


def test_every_id_has_a_kernel_but_those_of_wave_function_collapse():
    registered = {id for id in gymnasium.registry if id.startswith("MiniGrid-")}
    left = registered - set(shmvec.list_kernels())
    assert left == {id for id in registered if "-WFC-" in id}
    assert len(left) == 6


@pytest.mark.slow
def test_the_package_is_imported_only_when_one_of_its_envs_is_made():
    program = f"""
import sys, shmvec
assert {DOOR_KEY!r} in shmvec.list_kernels()
shmvec.make_vec("CartPole-v1").close()
assert "minigrid" not in sys.modules
assert shmvec.make_vec({DOOR_KEY!r}).backend == "kernel"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_importing_shmvec_loads_neither_the_package_nor_its_twins():
    program = "import sys, shmvec; assert not [name for name in sys.modules if 'minigrid' in name]"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_without_the_package_its_ids_are_not_listed():
    program = """
import sys
sys.modules["minigrid"] = None
import shmvec
assert "CartPole-v1" in shmvec.list_kernels()
assert not [id for id in shmvec.list_kernels() if "MiniGrid" in id]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_harness_catches_a_reward_off_by_one_ulp(monkeypatch):
    oracle, reward = oracle_for(DOOR_KEY, 2), MiniGridEnv._reward
    with shmvec.make_vec(DOOR_KEY, 2, backend="kernel") as envs:
        monkeypatch.setattr(MiniGridEnv, "_reward", lambda env: np.nextafter(reward(env), 2))
        with pytest.raises(Mismatch, match="reward"):
            compare(envs, oracle, Solver(oracle), steps=30)


def test_an_env_takes_under_two_kibibytes():
    for id in ("MiniGrid-DoorKey-8x8-v0", "MiniGrid-MultiRoom-N6-v0"):
        with shmvec.make_vec(id, 64, backend="kernel") as envs:
            envs.reset()
            assert len(envs.get_state()) < 64 * 2048


def test_missions_are_the_same_tuple_until_one_changes():
    with shmvec.make_vec(FETCH, 8, max_steps=2) as envs:
        first = envs.reset(seed=0)[0]["mission"]
        later = [envs.step(np.zeros(8, int))[0]["mission"] for _ in range(3)]
        assert later[0] is later[1] is first
        assert later[2] != first
        assert later[2] == envs.get_attr("mission")


# Wrappers and frames

SMALL = {"tile_size": 3}
STACKS = [
    [mini.ImgObsWrapper],
    [RecordEpisodeStatistics, mini.FlatObsWrapper],
    [mini.FullyObsWrapper],
    [mini.OneHotPartialObsWrapper],
    [mini.RGBImgObsWrapper],
    [mini.RGBImgPartialObsWrapper],
    [mini.FullyObsWrapper, partial(mini.FlatObsWrapper, maxStrLen=28)],
    [mini.OneHotPartialObsWrapper, mini.ImgObsWrapper, RecordEpisodeStatistics],
    [partial(mini.RGBImgPartialObsWrapper, **SMALL), mini.ImgObsWrapper],
    [partial(mini.RGBImgObsWrapper, **SMALL), mini.FlatObsWrapper],
]


def names(stack):
    return "+".join(getattr(each, "func", each).__name__ for each in stack)


def wrapped(stack, env):
    for wrapper in stack:
        env = wrapper(env)
    return env


@pytest.mark.parametrize("stack", STACKS, ids=names)
def test_minigrids_wrappers_keep_the_kernel(stack):
    assert play(FETCH, 12, wrappers=stack, autoreset_mode="SameStep").terminations
    play(MAZE, 30, wrappers=stack, num_envs=1, agent_view_size=5, highlight=False)
    check([made(MAZE, partial(wrapped, stack))] * 2, "kernel", steps=3, shared_memory=False)


def test_a_flat_mission_may_have_a_comma():
    play("MiniGrid-LockedRoom-v0", 5, wrappers=[mini.FlatObsWrapper], max_steps=1)


@pytest.mark.parametrize(
    ("stack", "reason"),
    [
        ([mini.FullyObsWrapper, mini.RGBImgObsWrapper], "already replaced the image"),
        ([partial(mini.FlatObsWrapper, maxStrLen=26)], "longer than the maxStrLen"),
        ([partial(mini.RGBImgObsWrapper, tile_size=np.int64(2))], "as tile_size"),
    ],
)
def test_the_kernel_does_not_serve_other_stacks(stack, reason):
    with pytest.raises(NoKernelError, match=reason):
        by_id.blueprint(gymnasium.spec(FETCH), 1, stack, {})


class Guided(gymnasium.Wrapper):
    """Its numbers depend on the mission, and on the types of the agent's attributes."""

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        bonus = np.float32(0.1) * self.unwrapped.agent_pos[0] + np.float32(0.3) * obs["direction"]
        return obs, reward + float(bonus) + (obs["mission"] == "get a blue ball"), *rest


@pytest.mark.parametrize(
    "id", [FETCH, pytest.param("MiniGrid-Empty-5x5-v0", marks=pytest.mark.slow)]
)
def test_other_wrappers_are_translated_over_the_kernel(id):
    stack = [
        Guided,
        mini.ImgObsWrapper,
        partial(gymnasium.wrappers.FrameStackObservation, stack_size=2),
    ]
    assert play(id, 60, wrappers=stack, num_envs=4, autoreset_mode="SameStep").terminations


def test_a_rollout_has_each_steps_missions():
    actions = np.random.default_rng(0).integers(7, size=(12, 3))
    oracle = oracle_for(FETCH, 3, max_steps=3)
    with shmvec.make_vec(FETCH, 3, max_steps=3, backend="kernel") as envs:
        assert_same(envs.reset(seed=0), oracle.reset(seed=0))
        seen = envs.rollout(actions).observations
        for step, batch in enumerate(actions):
            obs = oracle.step(batch)[0]
            assert tuple(seen["mission"][step]) == obs["mission"]
            assert_same(seen["image"][step], obs["image"])


@pytest.mark.parametrize("pov", [False, True])
@pytest.mark.parametrize(
    "id", [MAZE, BALLS, "MiniGrid-LavaCrossingS9N2-v0", "MiniGrid-Playground-v0"]
)
def test_frames_agree_pixel_for_pixel(id, pov):
    drawn = {"render_mode": "rgb_array", "agent_pov": pov, **SMALL}
    play(id, 30 if id == MAZE else 10, inspect=same_frames, num_envs=1, **drawn)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2, 5, 7, 16, 25, 32])
def test_tiles_of_other_sizes_agree(size):
    for id in (MAZE, "MiniGrid-LavaGapS5-v0"):
        play(id, 40, inspect=same_frames, num_envs=1, render_mode="rgb_array", tile_size=size)


def test_no_sample_of_a_tile_is_near_enough_to_a_slanted_edge_for_rounding_to_matter():
    """MiniGrid finds these edges in single precision, which moves them by less than 1e-7."""
    for size in range(1, MAX_TILE + 1):
        y, x = (np.mgrid[: 3 * size, : 3 * size] + 0.5) / (3 * size)
        agent = np.minimum(x - 0.12, 0.31 * (0.87 - x) / 0.75 - abs(y - 0.5))
        assert abs(agent).min() > 2e-7, size
        for stroke, wave in np.ndindex(4, 3):
            run = 0.2 + (-0.1j if stroke % 2 else 0.1j)
            offset = x + 1j * y - (0.2 + 0.2 * stroke + (0.35 + 0.2 * wave) * 1j - run / 2)
            distance = abs(offset - run * (offset / run).real.clip(0, 1))
            assert abs(distance - 0.03).min() > 2e-7, size


# Arguments


@pytest.mark.parametrize(
    ("id", "kwargs"),
    [
        (DOOR_KEY, {"agent_view_size": 4}),
        (DOOR_KEY, {"max_steps": 1.5}),
        (DOOR_KEY, {"size": 2}),
        (DOOR_KEY, {"size": 4}),
        (DOOR_KEY, {"size": "8"}),
        (DOOR_KEY, {"colour": "red"}),
        ("MiniGrid-LavaCrossingS9N1-v0", {"size": 8}),
        ("MiniGrid-LavaCrossingS9N1-v0", {"obstacle_type": "ice"}),
        ("MiniGrid-MemoryS7-v0", {"size": 8}),
        ("MiniGrid-Empty-5x5-v0", {"agent_start_pos": (0, 1)}),
        ("MiniGrid-KeyCorridorS3R1-v0", {"obj_type": "door"}),
        ("MiniGrid-MultiRoom-N6-v0", {"maxNumRooms": 2}),
        (FETCH, {"numObjs": 0}),
    ],
    ids=str,
)
def test_arguments_that_minigrid_refuses_are_refused_with_its_error(id, kwargs):
    with pytest.raises(Exception) as theirs:
        gymnasium.make(id, **kwargs).reset()
    with pytest.raises(theirs.type) as ours, shmvec.make_vec(id, num_workers=0, **kwargs) as envs:
        envs.reset()
    assert str(theirs.value).startswith(str(ours.value))


@pytest.mark.parametrize(
    ("id", "kwargs", "reason"),
    [
        (FETCH, {"numObjs": 9}, "no free cell"),
        ("MiniGrid-Empty-Random-5x5-v0", {"size": 3}, "no free cell"),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", {"size": 4, "n_obstacles": 3}, "no free cell"),
        ("MiniGrid-GoToObject-8x8-N2-v0", {"numObjs": 19}, "only 18 objects"),
        ("MiniGrid-PutNear-6x6-N2-v0", {"numObjs": 1}, "needs two objects"),
        ("MiniGrid-PutNear-6x6-N2-v0", {"numObjs": 5}, "no free cell"),
        ("MiniGrid-MultiRoom-N6-v0", {"width": 8, "height": 8}, "do not fit"),
    ],
    ids=str,
)
def test_a_level_that_cannot_be_generated_raises_and_names_the_env(id, kwargs, reason):
    with shmvec.make_vec(id, 300, backend="kernel", render_mode="rgb_array", **kwargs) as envs:
        with pytest.raises(RuntimeError, match=f"Env 0 of {id} .* cannot be generated.*{reason}"):
            envs.reset(seed=0)
        with pytest.raises((RuntimeError, gymnasium.error.ResetNeeded), match="reset"):
            envs.step(np.zeros(300, int))


@pytest.mark.slow
def test_the_largest_grid_and_view_agree():
    sizes = {"size": MAX_SIDE, "agent_view_size": MAX_VIEW, "num_crossings": 60}
    oracle = oracle_for("MiniGrid-SimpleCrossingS9N1-v0", 1, **sizes)
    with shmvec.make_vec("MiniGrid-SimpleCrossingS9N1-v0", 1, backend="kernel", **sizes) as envs:
        compare(envs, oracle, steps=8)


@pytest.mark.parametrize(
    "kwargs", [{"size": MAX_SIDE + 1}, {"agent_view_size": MAX_VIEW + 2}, {"highlight": 1}], ids=str
)
def test_arguments_beyond_the_kernel_run_in_python(kwargs):
    with shmvec.make_vec(DOOR_KEY, num_workers=0, **kwargs) as envs:
        assert envs.backend == "python"
        assert "The kernel needs" in envs.backend_reason


def any_arguments(kind, rng):
    """Small ones, so that many of them do not fit."""

    def number(low, high):
        return int(rng.integers(low, high + 1))

    def place():
        return None if number(0, 2) == 0 else (number(1, 5), number(1, 5))

    least = 5 if kind is GoToDoorEnv else 3  # below which the constructor raises
    flags = ("random_length", "key_in_box", "blocked")
    choices = {
        **{name: number(least, 17) for name in ("size", "width", "height")},
        **{name: number(1, 5) for name in ("numObjs", "num_rows", "num_quarters", "strip2_row")},
        **{name: number(0, 6) for name in ("num_crossings", "n_obstacles")},
        **{name: place() for name in ("agent_start_pos", "agent_pos", "goal_pos")},
        **{name: bool(number(0, 1)) for name in flags},
        "agent_start_dir": number(0, 3),
        "agent_room": (number(0, 2), number(0, 2)),
        "obj_type": ("key", "ball", "box")[number(0, 2)],
        "obstacle_type": (Lava, Wall)[number(0, 1)],
        "room_size": number(3, 7),
        "minNumRooms": number(1, 2),
        "maxNumRooms": number(2, 3),
        "maxRoomSize": number(4, 7),
    }
    own = {name: choices[name] for name in signature(kind).parameters if name in choices}
    return {**own, "agent_view_size": 2 * number(1, 4) + 1, "max_steps": number(1, 40)}


@pytest.mark.slow
@pytest.mark.parametrize("twin", TWINS, ids=lambda twin: twin.kernel)
def test_any_arguments_agree_or_are_refused(twin):
    rng, agreed = np.random.default_rng(0), 0
    for _ in range(12):
        kwargs = any_arguments(load_env_creator(twin.entry_point), rng)
        kwargs["wrappers"] = [mini.FullyObsWrapper] * int(rng.integers(2))
        try:
            play(twin.ids[0], 40, slips=0.3, autoreset_mode="SameStep", **kwargs)
            agreed += 1
        except NoKernelError:
            pass
        except RuntimeError as error:  # the kernel goes first, so MiniGrid never gets to hang
            assert "cannot be generated" in str(error)
    assert agreed


def test_walking_off_the_grid_after_the_end_raises():
    id = "MiniGrid-GoToDoor-5x5-v0"
    env = gymnasium.make(id).unwrapped
    env.reset(seed=0)
    with shmvec.make_vec(id, 1, autoreset_mode="Disabled", backend="kernel") as envs:
        envs.reset(seed=0)
        for action in (*Survey(env, None).go([env.target_pos], TOGGLE), FORWARD):
            assert_same(envs.step([action])[0]["image"][0], env.step(action)[0]["image"])
        with pytest.raises(AssertionError):
            env.step(FORWARD)
        with pytest.raises(RuntimeError, match="faces the edge"):
            envs.step([FORWARD])


# The gate


@pytest.mark.parametrize("id", ONE_PER_LEVEL)
def test_every_level_switches_from_a_factory(id):
    check([made(id)], "kernel", steps=2, shared_memory=False, num_workers=0)


def test_envs_without_a_spec_switch_and_may_differ_in_max_steps():
    factories = [partial(FourRoomsEnv, (2, 3), max_steps=steps) for steps in (4, 7)]
    check(factories, "kernel", steps=10, shared_memory=False)


def test_the_kernel_does_not_serve_a_wrapper_that_has_been_changed():
    def tamper(env):
        env = mini.FullyObsWrapper(env)
        env.observation = lambda obs: {**obs, "image": env.unwrapped.grid.encode()}
        return env

    check([made(DOOR_KEY, tamper)], "python", "grid", steps=3, shared_memory=False, num_workers=0)


@pytest.mark.parametrize(
    ("factories", "reason"),
    [
        ([partial(DoorKeyEnv, 5), partial(DoorKeyEnv, 6)], "differ in their `width`"),
        ([partial(LavaGapEnv, 5, Ball)], "obstacles of lava or wall"),
        ([made("MiniGrid-FourRooms-v0", setting("mission", "roam"))], "`mission` has been changed"),
        ([made(DOOR_KEY, setting("see_through_walls", True))], "`see_through_walls` has been"),
        ([made(DOOR_KEY, lambda env: env.reset(seed=1))], "has been changed"),
    ],
)
def test_changed_envs_stay_in_python(factories, reason):
    check(factories, "python", reason, steps=3, shared_memory=False, num_workers=0)


@pytest.mark.parametrize(
    ("owner", "name"),
    [(Door, "see_behind"), (Grid, "encode"), (MiniGridEnv, "step"), (mini.ImgObsWrapper, "step")],
)
def test_a_patch_anywhere_in_the_package_is_found(owner, name, monkeypatch):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: original(*args), raising=False)
    with shmvec.make_vec(DOOR_KEY, num_workers=0) as envs:
        assert f"{owner.__name__}.{name} has been patched" in envs.backend_reason


def test_a_changed_table_is_found(monkeypatch):
    monkeypatch.setitem(mini.OBJECT_TO_IDX, "goal", 11)
    with shmvec.make_vec(DOOR_KEY, num_workers=0) as envs:
        assert "OBJECT_TO_IDX has been patched" in envs.backend_reason


# Attributes, snapshots and the other ways to step


def test_attributes_and_methods_are_served_from_the_kernels_state():
    def inspect(envs, oracle):
        for name in ("pprint_grid", "front_pos", "steps_remaining", "width", "mission"):
            assert_same(envs.call(name), oracle.call(name), name)
        for each in (envs, oracle):
            held.append([thing and thing.encode() for thing in each.get_attr("carrying")])
        assert held[-1] == held[-2]
        assert envs.get_attr("grid") == oracle.get_attr("grid")
        assert envs.backend == "kernel"

    held = []
    play(MAZE, 25, inspect=inspect, slips=0, num_envs=1, ours={"backend": "auto"})
    assert len({thing for (thing,) in held}) >= 3


@pytest.mark.parametrize("id", ONE_PER_LEVEL)
def test_python_envs_take_over_in_the_middle_of_an_episode(id):
    def inspect(envs, oracle):
        backends.append(envs.backend)
        if len(backends) == 9:
            for each in (envs, oracle):
                each.set_attr("see_through_walls", True)

    backends = []
    stack = [mini.FullyObsWrapper] if id in (BALLS, FETCH) else []
    play(
        id,
        20,
        inspect=inspect,
        slips=0.1,
        wrappers=stack,
        ours={"backend": "auto", "num_workers": 0},
    )
    assert backends[8:10] == ["kernel", "python"]


@pytest.mark.parametrize("stack", [[], [mini.OneHotPartialObsWrapper]], ids=["bare", "one-hot"])
def test_one_env_of_a_sync_vector_env_can_be_stepped_and_its_grid_changed(stack):
    factories = [made(DOOR_KEY, partial(wrapped, stack))] * 2
    with shmvec.SyncVectorEnv(factories) as envs:
        oracle = Oracle(factories)
        compare(envs, oracle, steps=3)
        assert envs.backend == "kernel"
        assert_same(envs.envs[1].step(1), oracle.envs[1].step(1))
        for each in (envs, oracle):
            each.envs[0].unwrapped.grid.set(1, 0, Ball())
        for _ in range(4):
            assert_same(envs.step([0, 0]), oracle.step([0, 0]))


def test_max_steps_can_be_set():
    oracle = oracle_for(DOOR_KEY, 2)
    with shmvec.make_vec(DOOR_KEY, 2, backend="kernel") as envs:
        for each in (envs, oracle):
            each.set_attr("max_steps", [3, 17])
        tally = compare(envs, oracle, Solver(oracle), steps=20)
    assert tally.terminations and tally.truncations


def test_a_snapshot_fits_only_envs_with_the_same_arguments():
    id = "MiniGrid-DistShift1-v0"
    with shmvec.make_vec(id) as source, shmvec.make_vec(id, strip2_row=3) as other:
        source.reset()
        with pytest.raises(ValueError, match=r"strip2_row=2.*strip2_row=3"):
            other.set_state(source.get_state())


def test_first_ready_stepping_gives_each_env_its_own_mission():
    oracle = oracle_for(FETCH, 4)
    missions = oracle.reset(seed=0)[0]["mission"]
    with shmvec.make_vec(FETCH, 4, batch_size=2, num_workers=2, backend="kernel") as envs:
        envs.async_reset(seed=0)
        for _ in range(6):
            obs, *_, info = envs.recv()
            assert obs["mission"] == tuple(missions[env] for env in info["env_id"])
            envs.send(np.zeros(2, int), info["env_id"])


def test_a_worker_that_is_restarted_paints_its_own_tiles():
    stack, restart = [mini.RGBImgPartialObsWrapper], {"on_worker_failure": "restart"}
    oracle = oracle_for(FETCH, 2, wrappers=stack)
    with shmvec.make_vec(FETCH, 2, wrappers=stack, num_workers=2, **restart) as envs:
        compare(envs, oracle, steps=3)
        before = envs.worker_pids
        os.kill(before[0], signal.SIGKILL)
        envs.reset()
        compare(envs, oracle, steps=3, seed=1)
        assert envs.backend == "kernel" and envs.worker_pids != before
