"""What `render` promises, whatever is in the frame."""

import gc
import math
import os
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium.error import DependencyNotInstalled, ResetNeeded
from gymnasium.wrappers import vector

import shmvec
from shmvec.oracle import assert_same, oracle_for

FRAME_BYTES = 400 * 600 * 3


@pytest.fixture(autouse=True)
def no_real_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def ready(id="CartPole-v1", num_envs=4, **kwargs):
    envs = shmvec.make_vec(
        id, num_envs, **{"render_mode": "rgb_array", "backend": "kernel", **kwargs}
    )
    envs.reset(seed=0)
    return envs


def push(envs, steps=1):
    for _ in range(steps):
        envs.step(np.arange(envs.num_envs) % 2)


def shared_bytes():
    """What this process's anonymous files have been given."""
    total = 0
    for entry in os.scandir("/proc/self/fd"):
        if entry.is_symlink() and "memfd:" in os.readlink(entry):
            total += entry.stat().st_blocks * 512
    return total


@pytest.mark.parametrize("num_workers", [None, 0, 3])
def test_some_envs_can_be_drawn_in_any_order(num_workers):
    with ready(num_envs=7, num_workers=num_workers) as envs:
        push(envs, 6)
        frames = envs.render()
        assert len({frame.tobytes() for frame in frames}) == 7
        assert_same(envs.call("render"), frames)
        assert_same(envs.render([5, -1, 0]), (frames[5], frames[6], frames[0]))
        assert_same(envs.render(slice(None, None, -2)), frames[::-2])
        assert_same(envs.render(3), frames[3:4])
        assert envs.render([]) == ()
        with pytest.raises(IndexError, match="no env 7"):
            envs.render([7])


def test_only_the_envs_that_are_drawn_age_and_each_once():
    oracle = oracle_for("LunarLander-v3", 3, render_mode="rgb_array")
    oracle.reset(seed=0)
    with ready("LunarLander-v3", 3, num_workers=2) as envs:
        for _ in range(4):
            envs.step([2, 2, 2])
            oracle.step([2, 2, 2])
            first, second = envs.render([1, 1])
            assert_same((first, second), (oracle.envs[1].render(),) * 2)
            assert not np.shares_memory(first, second)
        assert_same(envs.render(), oracle.render())


@pytest.mark.parametrize(
    "keep", [lambda frame: frame, lambda frame: frame[::2].T, memoryview, np.from_dlpack]
)
@pytest.mark.parametrize("copy", [True, False])
def test_a_frame_never_changes_while_it_is_kept(keep, copy):
    kept, expected = [], []
    with ready(num_envs=2, copy=copy) as envs:
        for _ in range(6):
            push(envs)
            kept += map(keep, envs.render())
            expected += [np.array(frame) for frame in kept[-2:]]
    gc.collect()
    assert_same([np.array(frame) for frame in kept], expected)


def test_frames_are_still_right_once_all_cells_are_kept():
    with ready(num_envs=40) as envs:
        push(envs, 5)
        batches = [envs.render() for _ in range(3)]
        assert batches[2][-1].flags.owndata
        assert_same(batches[2], batches[0])


def test_an_ordinary_loop_copies_no_frame_and_may_write_into_them():
    with ready() as envs:
        expected = [frame.copy() for frame in envs.render()]
        for _ in range(5):
            frames = envs.render()
            assert_same(list(frames), expected)
            assert not any(frame.flags.owndata for frame in frames)
            for frame in frames:
                frame[:] = 7


def test_frames_take_memory_only_when_asked_for():
    gc.collect()
    before = shared_bytes()
    with ready(num_envs=2000) as envs:
        idle = shared_bytes()
        assert idle - before < 2 * FRAME_BYTES
        for _ in range(5):
            envs.render([0, 1999])
        assert 2 * FRAME_BYTES <= shared_bytes() - idle < 3 * FRAME_BYTES


def test_more_frames_than_fit_in_memory_are_refused(monkeypatch):
    with ready(num_envs=100) as envs:
        monkeypatch.setattr("shmvec.transport.host.available_memory", lambda: 10**7)
        with pytest.raises(MemoryError, match=r"render\(indices\)"):
            envs.render()
        push(envs)
        assert len(envs.render([0, 1])) == 2


def test_envs_can_be_drawn_between_sends():
    with ready(batch_size=2, num_workers=2) as envs, ready() as lockstep:
        envs.async_reset(seed=0)
        for _ in range(2):
            ids = envs.recv()[-1]["env_id"]
            assert_same(envs.render(ids), lockstep.render(ids))
        envs.send(np.arange(4) % 2, np.arange(4))
        push(lockstep)
        assert_same(envs.render(), lockstep.render())
        assert sorted(np.concatenate([envs.recv()[-1]["env_id"] for _ in range(2)])) == [0, 1, 2, 3]


def test_a_restarted_worker_draws_its_frames_and_loses_no_episode():
    with ready(num_workers=2, on_worker_failure="restart") as envs:
        push(envs, 5)
        expected = envs.render()
        os.kill(envs.worker_pids[1], signal.SIGKILL)
        assert_same(envs.render(), expected)
        assert "restarted" not in envs.step([0] * 4)[-1]


def test_a_dead_worker_fails_a_render():
    with ready(num_workers=2) as envs:
        os.kill(envs.worker_pids[1], signal.SIGKILL)
        with pytest.raises(shmvec.WorkerDiedError):
            envs.render()


@pytest.mark.skipif(not hasattr(vector, "RecordVideo"), reason="an older Gymnasium lacks it")
def test_record_video_writes_the_frames(tmp_path):
    from moviepy import VideoFileClip

    envs = vector.RecordVideo(
        shmvec.make_vec("CartPole-v1", 2, render_mode="rgb_array", backend="kernel"),
        str(tmp_path),
        step_trigger=lambda step: step == 0,
        video_length=5,
    )
    envs.reset(seed=0)
    push(envs, 7)
    envs.close()
    (path,) = tmp_path.glob("*.mp4")
    with VideoFileClip(path) as clip:
        assert math.prod(clip.size) == 2 * 400 * 600
        assert clip.get_frame(0).min() < 30 < 225 < clip.get_frame(0).mean()


def test_the_human_window_follows_each_step_at_the_envs_pace():
    with (
        ready("MountainCar-v0", 2, render_mode="human") as envs,
        ready("MountainCar-v0", 2) as twin,
    ):
        started = time.monotonic()
        push(envs, 7)
        assert time.monotonic() - started > 6 / envs.metadata["render_fps"] * 0.9
        push(twin, 7)
        window = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        assert np.array_equal(window, np.hstack(twin.render()))
        assert envs.render() == (None, None)
    assert pygame.display.get_surface() is None


def test_the_human_window_of_a_large_batch_fits_a_screen():
    with ready(num_envs=3000, render_mode="human"):
        assert pygame.display.get_surface().get_size() == (1200, 800)


def test_rendering_before_a_reset_names_the_env():
    with shmvec.make_vec("CartPole-v1", 3, render_mode="rgb_array") as envs:
        with pytest.raises(ResetNeeded, match="env 1"):
            envs.render([1])
        envs.reset()
        assert len(envs.render()) == 3


def test_rendering_without_a_mode_warns():
    with ready(render_mode=None) as envs, pytest.warns(UserWarning, match="render mode"):
        assert envs.render() == (None,) * 4


@pytest.mark.parametrize("mode", ["rgb", "ansi", 3])
def test_an_unknown_mode_lists_the_valid_ones(mode):
    with pytest.raises(ValueError, match=r"\['human', 'rgb_array'\]"):
        shmvec.make_vec("CartPole-v1", render_mode=mode)


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("id", ["Pendulum-v1", "Taxi-v4"])
def test_a_missing_pygame_names_the_extra(id, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with ready(id) as envs, pytest.raises(DependencyNotInstalled, match=r"shmvec\[render\]"):
        envs.render()
    with pytest.raises(DependencyNotInstalled, match=r"shmvec\[render\]"):
        ready(id, render_mode="human")


@pytest.mark.kernels("Taxi-v4")
def test_frames_without_images_and_text_need_no_pygame():
    script = """
import sys
sys.modules["pygame"] = sys.modules["Box2D"] = None
import shmvec
for id, mode in ("CartPole-v1", "rgb_array"), ("LunarLander-v3", "rgb_array"), ("Taxi-v4", "ansi"):
    envs = shmvec.make_vec(id, render_mode=mode, backend="kernel")
    envs.reset()
    assert len(envs.render()[0]) > 100
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("id", "size", "parameter"),
    [
        ("CartPole-v1", 4, "x_threshold"),
        ("CartPole-v1", 4, "length"),
        ("Pendulum-v1", 2, "last_u"),
        ("Acrobot-v1", 4, "LINK_LENGTH_1"),
        ("MountainCar-v0", 2, "min_position"),
        ("MountainCarContinuous-v0", 2, "goal_position"),
    ],
)
def test_a_wild_state_spoils_no_other_frame(id, size, parameter):
    with ready(id, 3) as envs:
        calm = [frame.copy() for frame in envs.render()]
        for value in [0.0, -0.2, 300.0, -1e5, 4e6, 1e300, math.inf, -math.inf, math.nan]:
            for name, given in [("state", np.full(size, value)), (parameter, value)]:
                envs.set_attr(name, [given], indices=[1])
                frames = envs.render()
                assert np.array_equal(frames[0], calm[0])
                assert np.array_equal(frames[2], calm[2])
                assert frames[1].shape == calm[1].shape


def test_an_exhaust_beyond_its_capacity_keeps_the_newest():
    def last_frame(first_drawn):
        with ready(
            "LunarLanderContinuous-v3", 1, autoreset_mode="Disabled", max_episode_steps=-1
        ) as envs:
            for step in range(1100):
                envs.step([[1.0, 1.0]])
                if step == first_drawn:
                    for _ in range(8):  # ages all particles away
                        envs.render()
            return envs.render()

    assert_same(last_frame(first_drawn=None), last_frame(first_drawn=1100 - 1024 - 1))


def test_frame_lists_come_from_python_envs():
    with ready(num_envs=2, render_mode="rgb_array_list", backend="auto") as envs:
        assert envs.backend == "python"
        assert "rgb_array_list" in envs.backend_reason
        push(envs, 2)
        assert [len(frames) for frames in envs.render()] == [3, 3]


def test_the_drop_in_class_takes_the_kernel_with_a_render_mode():
    makers = [lambda: gymnasium.make("CartPole-v1", render_mode="rgb_array")] * 2
    oracle = gymnasium.vector.SyncVectorEnv(makers)
    oracle.reset(seed=0)
    with shmvec.AsyncVectorEnv(makers) as envs:
        assert envs.backend == "kernel"
        envs.reset(seed=0)
        assert_same(envs.render(), oracle.render())
