"""CarRacing's whole episodes, its frames, and what it needs of pygame-ce."""

import subprocess
import sys

import gymnasium
import numpy as np
import pygame
import pytest

import shmvec
from shmvec.errors import NoKernelError
from shmvec.oracle import Oracle, assert_same, compare, oracle_for
from tests.envs.car_racing_races import ID, dawdler, hooligan, novice, race, racer, runaway

pytestmark = pytest.mark.kernels("CarRacing-v3")


def kernel(num_envs, **kwargs):
    return shmvec.make_vec(ID, num_envs, backend="kernel", num_workers=0, **kwargs)


def test_a_finished_lap_agrees():
    seen = race([racer], steps=920, draw_every=40, seed=8)
    assert seen["laps"] == 1


def test_leaving_the_field_skidding_and_sleeping_agree_in_video_too():
    drivers = [runaway, hooligan, dawdler]
    seen = race(drivers, steps=330, draw_every=22, dtype=np.float64, render_mode="rgb_array")
    assert seen["exits"] and seen["naps"] and seen["frames with skid marks"]


def test_discrete_actions_and_small_frames_agree_without_avx2(monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", "baseline")
    kwargs = {"continuous": False, "domain_randomize": True, "render_mode": "state_pixels"}
    seen = race([racer, novice], steps=120, draw_every=20, **kwargs)
    assert seen["frames"] == 12


def test_earlier_episodes_decide_the_order_in_which_tiles_are_counted():
    """At this threshold a lap ends at once, but only if tile 0 is not the first to be counted."""
    kwargs = {"lap_complete_percent": 0.005, "max_episode_steps": 1}
    seen = race([novice], steps=60, draw_every=100, **kwargs)
    assert 5 < seen["laps"] < 25


def test_the_human_window_shows_gymnasiums_pixels():
    def window_after_a_skid(envs):
        envs.reset(seed=3)
        for _ in range(12):
            envs.step(np.array([[1, 1, 0]], np.float32))
        window = pygame.surfarray.array3d(pygame.display.get_surface())
        envs.close()
        return window

    ours = window_after_a_skid(kernel(1, render_mode="human"))
    assert_same(ours, window_after_a_skid(oracle_for(ID, 1, render_mode="human")))


def test_painting_only_the_cells_with_edges_changes_no_pixel():
    """A frame paints every cell. In this mode it differs from the observation only in score."""
    rng = np.random.default_rng(0)
    with kernel(
        4, render_mode="state_pixels", domain_randomize=True, max_episode_steps=250
    ) as envs:
        envs.reset(seed=0)
        for _ in range(400):
            obs = envs.step(rng.uniform([-0.3, 0, -4], [0.3, 1, 0.5], (4, 3)))[0]
            differs = obs != np.array(envs.render())
            differs[:, 87:93, :12] = False
            assert not differs.any()


def test_the_reset_option_keeps_or_redraws_the_colors():
    oracle = oracle_for(ID, 1, domain_randomize=True)
    with kernel(1, domain_randomize=True) as envs:
        colors = []
        for seed, options in enumerate([None, {"randomize": False}, {"randomize": True}]):
            assert_same(*(each.reset(seed=seed, options=options) for each in (envs, oracle)))
            colors.append(envs.get_attr("road_color")[0].tolist())
    assert colors[0] == colors[1] != colors[2]


def test_a_first_reset_that_keeps_the_colors_has_random_ones_and_gymnasiums_track():
    oracle = oracle_for(ID, 2, domain_randomize=True)
    with kernel(2, domain_randomize=True) as envs:
        for each in (envs, oracle):
            each.reset(seed=0, options={"randomize": False})
        for name in ("track", "np_random"):
            assert_same(envs.get_attr(name), oracle.get_attr(name), name)
        first, second = envs.get_attr("bg_color")
    assert (first != second).all()


@pytest.mark.parametrize("unwrapped", [False, True])
def test_the_drop_in_class_takes_over_the_colors_that_the_constructor_drew(unwrapped):
    def make():
        env = gymnasium.make(ID, domain_randomize=True)
        env.unwrapped.np_random = np.random.default_rng(5)
        env.unwrapped._init_colors()
        return env.unwrapped if unwrapped else env

    with shmvec.AsyncVectorEnv([make]) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        compare(envs, Oracle([make]), steps=2, options={"randomize": False})


def test_colors_can_be_set_but_the_roads_needs_a_reset():
    oracle, action = oracle_for(ID, 1), np.zeros((1, 3), np.float32)
    with kernel(1) as envs:
        for each in (envs, oracle):
            each.set_attr("road_color", [np.array([250, 0, 7.9])])
        compare(envs, oracle, steps=1)
        for each in (envs, oracle):
            each.set_attr("grass_color", [np.array([255, 0, 9])])
        assert_same(envs.step(action), oracle.step(action))

        with pytest.raises(ValueError, match="0 to 255"):
            envs.set_attr("bg_color", [np.array([0, 256, 0])])
        envs.set_attr("road_color", [np.array([1, 2, 3])])
        with pytest.raises(RuntimeError, match="road_color was set during an episode"):
            envs.step(action)


def test_infinite_actions_act_as_in_gymnasium():
    def wild(env, rng):
        return rng.choice([-np.inf, 0, 1e30, np.inf], 3)

    assert race([wild], steps=60, draw_every=20, dtype=np.float64)["observations"] == 3


def test_verbose_changes_no_result(capfd):
    with kernel(1) as quiet, kernel(1, verbose=True) as verbose:
        assert_same(quiet.reset(seed=0), verbose.reset(seed=0))
        assert verbose.get_attr("verbose") == (True,)
    assert capfd.readouterr().out == ""


def test_a_pygame_that_draws_other_pixels_gets_no_kernel():
    default = pygame.transform.get_smoothscale_backend()
    pygame.transform.set_smoothscale_backend("GENERIC")
    try:
        with pytest.raises(NoKernelError, match="GENERIC"):
            kernel(1)
        with shmvec.make_vec(ID, 1, num_workers=0) as envs:
            assert envs.backend == "python"
    finally:
        pygame.transform.set_smoothscale_backend(default)


def test_a_float32_threshold_gets_no_kernel():
    with pytest.raises(NoKernelError, match="lap_complete_percent"):
        kernel(1, lap_complete_percent=np.float32(0.5))


def run_without(module):
    program = (
        f"import sys; sys.modules[{module!r}] = None; import shmvec\n"
        f"with shmvec.make_vec({ID!r}, 1) as envs: envs.reset(seed=0); print(envs.backend)"
    )
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_the_kernel_runs_without_box2d():
    assert run_without("Box2D").stdout.split()[-1:] == ["kernel"]


def test_a_missing_pygame_names_the_extra():
    assert "shmvec[render]" in run_without("pygame").stderr
