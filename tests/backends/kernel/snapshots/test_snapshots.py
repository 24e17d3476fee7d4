"""`get_state` and `set_state`."""

import json
import os
import pickle
import struct
import subprocess
import sys
import time
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, ResetNeeded
from gymnasium.vector.utils import iterate
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.oracle import assert_same, oracle_for
from tests.envs.ids import typical

ROOT = Path(__file__).parents[4]
IDS = typical(shmvec.list_kernels())
STATISTICS = {"wrappers": [RecordEpisodeStatistics]}


def started(id, num_envs, **kwargs):
    envs = shmvec.make_vec(id, num_envs, backend="kernel", **kwargs)
    envs.reset(seed=0)
    return envs


def play(envs, steps):
    envs.action_space.seed(steps)
    return [envs.step(envs.action_space.sample()) for _ in range(steps)]


def rows(envs, step):
    return list(zip(iterate(envs.observation_space, step[0]), *step[1:4], strict=True))


def resume_all(states):
    """Runs in the other process."""
    results = {}
    for id, state in states.items():
        with shmvec.make_vec(id, 3, num_workers=3, **STATISTICS) as envs:
            results[id] = envs.set_state(state)[0], play(envs, 40)
    return results


@pytest.mark.slow
def test_every_kernel_continues_in_another_process_build_and_worker_count():
    states, expected = {}, {}
    for id in IDS:
        with started(id, 3, num_workers=0, max_episode_steps=90, **STATISTICS) as envs:
            obs = play(envs, 70)[-1][0]
            states[id] = envs.get_state()
            expected[id] = obs, play(envs, 40)
    code = (
        f"import pickle, sys; from {__name__} import resume_all\n"
        "pickle.dump(resume_all(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    answer = subprocess.check_output(
        [sys.executable, "-c", code],
        input=pickle.dumps(states),
        cwd=ROOT,
        env={**os.environ, "SHMVEC_ISA": "baseline", "PYGAME_HIDE_SUPPORT_PROMPT": "1"},
    )
    assert_same(pickle.loads(answer), expected)


@pytest.mark.parametrize("id", IDS)
def test_one_env_copied_into_many_acts_alike_in_each(id):
    with started(id, 2) as source, started(id, 3) as copies:
        play(source, 30)
        play(copies, 7)
        copies.set_state(source.get_state(1))
        source.single_action_space.seed(0)
        for _ in range(30):
            action = source.single_action_space.sample()
            ours, theirs = copies.step([action] * 3), source.step([action] * 2)
            assert_same(rows(copies, ours), rows(source, theirs)[1:] * 3)


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_run_restored_at_every_step_is_still_gymnasiums(mode):
    common = {"autoreset_mode": mode, "max_episode_steps": 6, **STATISTICS}
    oracle = oracle_for("FrozenLake-v1", 5, **common)
    oracle.reset(seed=0)
    oracle.action_space.seed(0)
    with (
        started("FrozenLake-v1", 5, **common) as envs,
        shmvec.make_vec("FrozenLake-v1", 5, autoreset_mode=mode, **STATISTICS) as other,
    ):
        for _ in range(40):
            actions = oracle.action_space.sample()
            theirs = oracle.step(actions)
            assert_same(envs.step(actions), theirs)
            obs, info = other.set_state(envs.get_state())
            assert_same((obs, info["prob"]), (theirs[0], theirs[4]["prob"]))
            envs, other = other, envs
            if mode == "Disabled" and (ended := theirs[2] | theirs[3]).any():
                for each in (envs, oracle):
                    each.reset(options={"reset_mask": ended})
        for name in ("return_queue", "length_queue", "episode_count", "np_random_seed"):
            assert envs.get_attr(name) == oracle.get_attr(name)


def test_the_bytes_do_not_depend_on_the_worker_count():
    states = set()
    for workers in (0, 1, 3):
        with started("Acrobot-v1", 11, num_workers=workers) as envs:
            play(envs, 20)
            states.add(envs.get_state())
    assert len(states) == 1


@pytest.mark.kernels("Taxi-v4")
def test_only_the_named_envs_change_and_only_they_have_an_info():
    with started("Taxi-v4", 4) as envs:
        before = play(envs, 5)[-1][0]
        obs, info = envs.set_state(envs.get_state([3, 3]), indices=[2, 0])
        assert obs.tolist() == before[[3, 1, 3, 3]].tolist()
        assert info["_action_mask"].tolist() == [True, False, True, False]
        assert envs.np_random_seed == (3, 1, 3, 3)


@pytest.mark.kernels("FrozenLake-v1")
@pytest.mark.parametrize(
    ("indices", "seed", "seeds"),
    [(None, 10, [10, 11, 12]), ([2, 1], 10, [0, 11, 12]), ([2, 1], [7, None], [0, 0, 7])],
)
def test_a_seed_gives_the_copies_their_own_generators(indices, seed, seeds):
    with started("FrozenLake-v1", 3) as envs:
        (original,) = envs.get_attr("np_random", 0)
        envs.set_state(envs.get_state(0), indices, seed=seed)
        assert list(envs.np_random_seed) == seeds
        assert_same(
            envs.np_random, tuple(np.random.default_rng(s) if s else original for s in seeds)
        )


def test_parameters_travel_with_each_env():
    with started("CartPole-v1", 3) as source, started("CartPole-v1", 3) as envs:
        source.set_attr("gravity", 5.0)
        envs.set_state(source.get_state(0), 1)
        assert envs.get_attr("gravity") == (9.8, 5.0, 9.8)
        source.set_state(envs.get_state())
        assert source.get_attr("gravity") == (9.8, 5.0, 9.8)
        assert_same(play(source, 30), play(envs, 30))


@pytest.mark.kernels("FrozenLake-v1")
def test_a_restored_map_shows_in_the_attributes():
    with (
        started("FrozenLake-v1", 2, desc=["SH", "FG"], is_slippery=False) as source,
        started("FrozenLake-v1", 2, desc=["GFFS"]) as envs,
    ):
        (own,) = envs.get_attr("P", 0)
        envs.set_state(source.get_state(0), 1)
        assert envs.get_attr("P") == (own, source.get_attr("P")[0])
        assert envs.get_attr("ncol") == (4, 2)


def test_frames_continue_too():
    make = partial(started, "LunarLander-v3", 1, render_mode="rgb_array")
    with make() as source, make() as envs, started("LunarLander-v3", 1) as blind:
        for _ in range(10):
            source.step([2])
        for each in (envs, blind):
            each.set_state(source.get_state())
        assert_same(envs.render(), source.render())
        assert_same(play(blind, 5), play(source, 5))


def test_an_episodes_duration_leaves_out_the_time_on_disk(monkeypatch):
    with started("CartPole-v1", 1, max_episode_steps=1, **STATISTICS) as envs:
        now = time.monotonic()
        with monkeypatch.context() as patch:  # as if taken an hour into the episode
            patch.setattr(time, "monotonic", lambda: now + 3600)
            state = envs.get_state()
        envs.set_state(state)
        assert 3600 <= envs.step([0])[4]["episode"]["t"][0] < 3660


@pytest.mark.kernels("Taxi-v4")
def test_it_counts_as_a_reset():
    with started("Taxi-v4", 2) as source, shmvec.make_vec("Taxi-v4", 2) as envs:
        state = source.get_state()
        with pytest.raises(ResetNeeded, match="env 0"):
            envs.get_state()
        envs.set_state(state)
        envs.set_attr("s", -1)
        with pytest.raises(RuntimeError):
            envs.step([0, 0])
        with pytest.raises(ResetNeeded):
            envs.get_state()
        envs.set_state(state)
        assert_same(play(envs, 3), play(source, 3))

        envs.step_async([0, 0])
        for call in (envs.get_state, partial(envs.set_state, state)):
            with pytest.raises(AlreadyPendingCallError):
                call()
        envs.step_wait()


@pytest.mark.kernels("Taxi-v4")
def test_first_ready_stepping_resumes_with_a_send():
    with started("Taxi-v4", 4) as plain, shmvec.make_vec("Taxi-v4", 4, batch_size=4) as envs:
        envs.async_reset(seed=0)
        state = envs.get_state()
        with pytest.raises(ValueError, match="truncated"):
            envs.set_state(state[:-1])
        envs.send([0] * 4, envs.recv()[4]["env_id"])
        envs.set_state(state)
        envs.send([1] * 4, range(4))
        obs, *_, info = envs.recv()
        assert_same(obs, plain.step([1] * 4)[0][info["env_id"]])


@pytest.mark.kernels("CliffWalking-v1")
def test_the_format_is_as_documented():
    with started("CliffWalking-v1", 2) as envs:
        state = envs.get_state()
    magic, version, header_size, size = struct.unpack_from("<8sIIQ", state)
    assert (magic, version, size) == (b"SHMVSNAP", 1, len(state))
    assert zlib.crc32(state[:-4]).to_bytes(4, "little") == state[-4:]
    header = json.loads(state[24 : 24 + header_size])
    assert header["tables"][:2] == [["params", 1, 1], ["state", 2, 8]]
    assert struct.unpack_from("<4i", state, 24 + header_size + 1) == (36, -1, 36, -1)
    assert 24 + header_size + sum(rows * width for _, rows, width in header["tables"]) + 4 == size


def refused(envs, state, error, message, *args, **kwargs):
    before = envs.get_state()
    with pytest.raises(error, match=message):
        envs.set_state(state, *args, **kwargs)
    assert envs.get_state() == before


def test_every_truncation_and_every_changed_byte_is_refused():
    with started("CartPole-v1", 1) as envs:
        state = envs.get_state()
        play(envs, 3)
        for at in range(len(state)):
            refused(envs, state[:at], ValueError, "truncated")
            refused(envs, state[:at] + bytes([state[at] ^ 4]) + state[at + 1 :], ValueError, "snap")
        refused(envs, state + b"\0", ValueError, "corrupt")


@pytest.mark.kernels("FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4")
def test_a_snapshot_that_does_not_fit_is_refused():
    def state_of(id, num_envs=3, steps=0, **kwargs):
        with started(id, num_envs, **kwargs) as other:
            play(other, steps)
            return other.get_state()

    lake = partial(state_of, "FrozenLake-v1")
    with started("FrozenLake-v1", 3) as envs:
        play(envs, 2)
        refused(envs, state_of("Taxi-v4"), ValueError, "is of Taxi-v4")
        refused(envs, state_of("FrozenLake8x8-v1"), ValueError, "other spaces")
        refused(envs, lake(2), ValueError, "holds 2 envs, and 3")
        ended = lake(steps=1, max_episode_steps=1, autoreset_mode="Disabled")
        refused(envs, ended, ValueError, "its own autoreset_mode")
        refused(envs, pickle.dumps(lake()), ValueError, "not a snapshot")
        refused(envs, {"state": 1}, TypeError, "not a dict")
        refused(envs, lake(1), ValueError, "more than once", [1, 1])
        refused(envs, lake(1), ValueError, "names no env", [])
        refused(envs, lake(1), IndexError, "no env 3", [3])
        refused(envs, lake(), ValueError, "greater or equal", seed=-1)
        refused(envs, lake(), ValueError, "length", seed=[1])
        envs.set_state(lake(autoreset_mode="Disabled", **STATISTICS))
    with (
        started("FrozenLake-v1", 3, **STATISTICS) as envs,
        pytest.raises(ValueError, match="statistics"),
    ):
        envs.set_state(lake())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".step = step,", ".step = step, .state_version = 2,", "version 0 of the state"),
        ("double inside, outside;", "double outside, inside;", "other structs"),
    ],
)
def test_a_changed_kernel_refuses_older_snapshots(old, new, message, own_registry, tmp_path):
    source = ROOT / "docs/examples/thermostat.c"
    shmvec.register("Room-v0", source)
    with started("Room-v0", 1) as envs:
        state = envs.get_state()
    del shmvec.kernels.user.registry.registered["Room-v0"]
    (tmp_path / "room.c").write_text(source.read_text().replace(old, new))
    shmvec.register("Room-v0", tmp_path / "room.c")
    with started("Room-v0", 1) as envs:
        refused(envs, state, ValueError, message)


def test_the_state_alone_leaves_each_targets_parameters_and_time_limit():
    push, gravities = np.ones((3, 1), np.float32), [2.0, 10.0, 30.0]
    with (
        shmvec.make_vec("Pendulum-v1", 1, g=5.0) as source,
        shmvec.make_vec("Pendulum-v1", 3, max_episode_steps=4) as models,
        shmvec.make_vec("Pendulum-v1", 3) as expected,
    ):
        source.reset(seed=0)
        source.step(push[:1])
        models.set_attr("g", gravities)
        models.set_state(source.get_state(), keep_parameters=True)
        expected.set_state(source.get_state())
        assert expected.get_attr("g") == (5.0,) * 3
        expected.set_attr("g", gravities)
        for left in (2, 1, 0):
            obs, _, _, truncated, _ = models.step(push)
            assert_same(obs, expected.step(push)[0])
            assert truncated.tolist() == [left == 0] * 3
        assert len(set(obs[:, 2])) == 3
