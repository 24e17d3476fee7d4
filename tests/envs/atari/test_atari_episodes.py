"""The bare Atari kernel beside ale-py, from the seed alone."""

import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.kernels.abi import library
from shmvec.oracle import Mismatch, assert_same, compare, oracle_for, same_frames
from tests.envs.atari.stacks import GAMES
from tests.envs.ids import ATARI

BREAKOUT = "ALE/Breakout-v5"
SLOW = pytest.mark.slow


def kernel(id, count=1, **kwargs):
    return shmvec.make_vec(id, count, backend="kernel", **{"num_workers": 0, **kwargs})


def agree(id, count=1, workers=0, steps=60, run=None, **kwargs):
    with kernel(id, count, num_workers=workers, **kwargs) as envs:
        oracle = oracle_for(id, count, **kwargs)
        assert envs.single_action_space == oracle.single_action_space
        return compare(envs, oracle, steps=steps, **(run or {}))


def play(envs, steps, seed=0):
    envs.action_space.seed(seed)
    results = (envs.step(envs.action_space.sample()) for _ in range(steps))
    return [
        (obs.copy(), reward.copy(), info["frame_number"].copy())
        for obs, reward, *_, info in results
    ]


def test_every_id_but_riverraids_has_the_kernel():
    specs = gymnasium.registry.values()
    registered = {spec.id for spec in specs if spec.entry_point == "ale_py.env:AtariEnv"}
    assert {id for id in registered if "Riverraid" not in id} == ATARI
    assert {*shmvec.list_kernels()} >= ATARI


@pytest.mark.parametrize(
    ("mode", "isa", "workers"),
    [
        ("NextStep", -1, 2),
        pytest.param("SameStep", 0, 0, marks=SLOW),
        pytest.param("Disabled", -1, 1, marks=SLOW),
    ],
)
def test_games_agree_to_their_end(mode, isa, workers, monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", library.usable_instruction_sets()[isa])
    tally = agree(BREAKOUT, 2, workers, 600, {"episodes": 2}, autoreset_mode=mode)
    assert tally.terminations == 2


def follow_the_ball(ram, rng):
    ball, paddle = ram[:, 99].astype(int), ram[:, 72].astype(int)
    return np.where(ram[:, 101] == 0, 1, np.where(ball > paddle + 8, 2, 3))


@SLOW
def test_a_skilled_policy_and_the_ram():
    rewards = []

    def note(envs, oracle):
        rewards.append(oracle._rewards.sum())

    run = {"policy": follow_the_ball, "inspect": note}
    agree("BreakoutNoFrameskip-v4", steps=1500, run=run, obs_type="ram")
    assert sum(rewards) >= 4


@pytest.mark.parametrize(
    ("id", "kwargs"),
    [
        ("Pong-v0", {"obs_type": "grayscale", "max_num_frames_per_episode": 70}),
        ("ALE/Pong-v5", {"continuous": True, "continuous_action_threshold": 0.3}),
        ("ALE/Adventure-v5", {"mode": 2, "difficulty": 3, "full_action_space": True}),
        pytest.param("ALE/DoubleDunk-v5", {"mode": 9}, marks=SLOW),
        pytest.param("ALE/Seaquest-v5", {"continuous": True, "frameskip": (1, 9)}, marks=SLOW),
    ],
)
def test_arguments(id, kwargs):
    assert agree(id, max_episode_steps=28, **kwargs).truncations == 2


@SLOW
def test_frames_of_a_game_with_a_taller_screen():
    agree("ALE/AirRaid-v5", steps=8, run={"inspect": same_frames}, render_mode="rgb_array")


@SLOW
@pytest.mark.parametrize("game", GAMES[::8])
def test_a_short_run_of_games(game):
    """tests/long/atari_games.py runs them all, and under the wrappers."""
    agree(f"ALE/{game}-v5", steps=40, max_episode_steps=25)


@pytest.mark.parametrize("change", [{"repeat_action_probability": 0.2}, {"frameskip": (2, 6)}])
def test_the_harness_catches_other_draws(change):
    with kernel("Breakout-v0", **change) as envs, pytest.raises(Mismatch, match="at step"):
        compare(envs, oracle_for("Breakout-v0", 1), steps=200)


@SLOW
def test_seeds_for_some_envs_and_none_for_others():
    with kernel(BREAKOUT, 2) as envs:
        oracle = oracle_for(BREAKOUT, 2)
        compare(envs, oracle, steps=3, seed=2**70)
        for seed, mask in [([None, 4], None), (9, [True, False]), (None, None)]:
            results = (
                each.reset(seed=seed, options=mask and {"reset_mask": np.array(mask)})
                for each in (envs, oracle)
            )
            assert_same(*results)
            assert envs.np_random_seed == oracle.np_random_seed
            assert_same(play(envs, 20), play(oracle, 20))


@SLOW
def test_envs_without_a_seed_differ_in_their_sticky_actions():
    with kernel(BREAKOUT, 2) as envs:
        assert "seeds" not in envs.reset()[1]
        frames = [envs.step([2 + step // 2 % 2] * 2)[0].copy() for step in range(60)]
        assert any((one != other).any() for one, other in frames)


@SLOW
def test_first_ready_stepping_gives_each_env_its_own_episode():
    oracle = oracle_for(BREAKOUT, 2)
    with kernel(BREAKOUT, 2, num_workers=2, batch_size=1) as envs:
        envs.async_reset(seed=5)
        expected = [env.reset(seed=5 + at) for at, env in enumerate(oracle.envs)]
        for turn in range(40):
            obs, *_, info = envs.recv()
            (env,) = info["env_id"]
            assert_same(obs[0], expected[env][0])
            assert info.get("seeds", [None])[0] == expected[env][-1].get("seeds")
            envs.send([turn % 4], [env])
            expected[env] = oracle.envs[env].step(turn % 4)


@SLOW
def test_a_killed_worker_is_replaced():
    options = {"num_workers": 1, "on_worker_failure": "restart"}
    with kernel(BREAKOUT, **options) as envs:
        envs.reset(seed=0)
        os.kill(envs.worker_pids[0], signal.SIGSTOP)
        envs.step_async([1])
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        *_, truncated, info = envs.step_wait()
        assert truncated.all() and info["restarted"].all()
        assert [each[2].item() for each in play(envs, 3)] == [0, 4, 8]

        os.kill(envs.worker_pids[0], signal.SIGSTOP)
        envs.reset_async(seed=3)
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        oracle = oracle_for(BREAKOUT, 1)
        assert envs.reset_wait()[1]["seeds"][0] == oracle.reset(seed=3)[1]["seeds"][0]
        assert_same(play(envs, 40), play(oracle, 40))


def test_a_snapshot_goes_on_in_another_env_and_in_another_process(tmp_path):
    """The emulator's own saved states lose the sticky action, and a part of this game."""
    id, saved = "ALE/Qbert-v5", tmp_path / "saved"
    with kernel(id, 2) as envs:
        envs.reset(seed=0)
        play(envs, 90)
        saved.write_bytes(envs.get_state([1]))
        actions = [step * 7 % 6 for step in range(150)]
        expected = np.array([envs.step([each] * 2)[0][1] for each in actions])
        envs.set_state(saved.read_bytes(), [0])
        assert_same(np.array([envs.step([each] * 2)[0][0] for each in actions]), expected)
    program = f"""
import sys, shmvec
with shmvec.make_vec({id!r}, 1, backend="kernel") as envs:
    envs.set_state(open({str(saved)!r}, "rb").read())
    for action in {actions}:
        sys.stdout.buffer.write(envs.step([action])[0].tobytes())
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == expected.tobytes()
    with kernel(BREAKOUT) as other, pytest.raises(ValueError, match="game=qbert"):
        other.set_state(saved.read_bytes())
