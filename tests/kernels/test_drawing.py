"""A user's kernel draws through the public header, with nothing to link."""

from pathlib import Path

import pygame
import pytest
from pygame import gfxdraw

import shmvec
from shmvec.errors import NoKernelError
from shmvec.oracle import assert_same

pytestmark = pytest.mark.usefixtures("own_registry")

TRAIL = Path(__file__).parents[2] / "docs/examples/trail.c"
CLEAR = "shmvec_clear(canvas, 0xffffff);"


@pytest.fixture
def trail(tmp_path):
    def make(*edits, id="Trail-v0", **kwargs):
        text = TRAIL.read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        source = tmp_path / f"{id}.c"
        source.write_text(text)
        shmvec.register(id, source)
        envs = shmvec.make_vec(id, 2, **{"render_mode": "rgb_array", **kwargs})
        envs.reset(seed=0)
        return envs

    return make


def by_pygame(place, visited):
    surface = pygame.Surface((320, 40), depth=32)
    surface.fill("white")
    for each in visited:
        pygame.draw.circle(surface, (153, 153, 153), (20 * each + 10, 20), 3)
    gfxdraw.aacircle(surface, 20 * place + 10, 20, 8, (204, 51, 51))
    gfxdraw.filled_circle(surface, 20 * place + 10, 20, 8, (204, 51, 51))
    return pygame.surfarray.array3d(surface).swapaxes(0, 1)


def test_the_example_draws_what_pygame_draws(trail):
    with trail() as envs:
        assert envs.metadata["render_fps"] == 10
        envs.step([0, 1])
        envs.step([0, 1])
        assert_same(envs.render(), (by_pygame(6, [7, 8]), by_pygame(10, [8, 9])))


def test_it_steps_without_scenery_and_a_render_mode(trail):
    with trail(render_mode=None) as envs:
        assert envs.step([0, 1])[0].tolist() == [7, 9]


def test_a_snapshot_holds_the_scenery(trail):
    with trail() as envs:
        envs.step([0, 1])
        snapshot, frames = envs.get_state(), envs.render()
        envs.reset()
        envs.set_state(snapshot)
        assert_same(envs.render(), frames)


def test_a_snapshot_with_other_scenery_is_refused(trail):
    with trail() as envs:
        snapshot = envs.get_state()
    shmvec.kernels.user.registry.registered.clear()
    with (
        trail(("visited[PLACES]", "visited[99]")) as envs,
        pytest.raises(ValueError, match="other structs"),
    ):
        envs.set_state(snapshot)


def test_configure_may_size_the_frame(trail):
    configure = "static void configure(shmvec_setup *setup) { setup->frame_height = 7; }"
    edits = ("// clang-format off", configure), (".draw =", ".configure = configure, .draw =")
    with trail(*edits) as envs:
        assert envs.render()[0].shape == (7, 320, 3)


@pytest.mark.parametrize("height", [0, 10**5])
def test_a_frame_of_an_impossible_size_is_refused(trail, height):
    with pytest.raises(ValueError, match="frame_height"):
        trail((".frame_height = 2 * CELL", f".frame_height = {height}"))


def test_a_kernel_that_does_not_draw_has_no_render_mode(trail):
    with pytest.raises(NoKernelError, match="lacks the render mode 'rgb_array'"):
        trail((".draw = draw", ".draw = 0 ? draw : 0"))


def test_a_failure_in_draw_names_the_env_and_spares_the_episode(trail):
    fail = 'if (((State *)env->state)->place == 9) { shmvec_fail(env, "no paint"); return; }'
    with trail((CLEAR, CLEAR + fail)) as envs:
        envs.step([0, 1])
        with pytest.raises(RuntimeError, match=r"Env 1 .* no paint"):
            envs.render()
        envs.step([0, 1])
        assert_same(envs.render()[1], by_pygame(10, [8, 9]))


@pytest.mark.parametrize("policy", ["raise", "restart"])
def test_a_crash_in_draw_spares_the_caller(trail, policy):
    with (
        trail((CLEAR, "__builtin_trap();"), on_worker_failure=policy) as envs,
        pytest.raises(shmvec.WorkerDiedError),
    ):
        envs.render()
