"""Declarations that are easy to write, and that must work or be refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import shmvec

pytestmark = pytest.mark.usefixtures("own_registry")

ECHO = """
#include <shmvec/kernel.h>
#include <stdlib.h>
typedef struct { int64_t side, sizes[2]; float rate; } Params;
typedef struct { int64_t cell[2]; } Cell;
static void configure(shmvec_setup *setup) { Params *params = setup->params; /* configure */ }
static void reset(shmvec_env *env) {}
static void step(shmvec_env *env) { *(Cell *)env->obs = *(const Cell *)env->action; }
static void draw(shmvec_env *env, shmvec_canvas *canvas) { shmvec_clear(canvas, 0); }
SHMVEC_KERNEL(
    .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, side, .value = 3),
                            SHMVEC_FIELD(Params, rate, .low = 0, .high = 0.1)),
    .state = SHMVEC_OPAQUE(Cell),
    .observation = SHMVEC_RECORD(Cell, SHMVEC_FIELD(Cell, cell, .low = 0, .high = 9)),
    .action = SHMVEC_RECORD(Cell, SHMVEC_FIELD(Cell, cell, .n = 9)),
    .configure = configure, .reset = reset, .step = step, .draw = draw);
"""


@pytest.fixture
def register(tmp_path):
    def run(*edits, configure=""):
        text = ECHO.replace("/* configure */", configure)
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "echo.c").write_text(text)
        shmvec.register("Echo-v0", tmp_path / "echo.c")

    return run


@pytest.mark.parametrize("array", ["static int64_t sizes[2];", "int64_t *sizes = params->sizes;"])
def test_each_vector_env_keeps_the_sizes_that_configure_gave_it(register, array):
    register(configure=array + "sizes[0] = sizes[1] = params->side; setup->action[0].nvec = sizes;")
    with shmvec.make_vec("Echo-v0", side=3) as small, shmvec.make_vec("Echo-v0", side=8) as large:
        assert small.single_action_space == spaces.MultiDiscrete([3, 3])
        small.reset()
        large.reset()
        assert large.step([[7, 7]])[0].tolist() == [[7, 7]]
        with pytest.raises(ValueError, match="not in MultiDiscrete"):
            small.step([[7, 7]])


@pytest.mark.parametrize(
    ("configure", "message"),
    [
        ("setup->action[0].nvec = (int64_t[]){params->side, 2};", ".nvec of `cell` must outlive"),
        ("double top[] = {5, 6}; setup->observation[0].highs = top;", ".highs of `cell` must"),
        ("setup->observation[0].size *= 2;", "`cell` lies outside the struct"),
    ],
)
def test_a_space_that_configure_left_unsound_is_refused(register, configure, message):
    with pytest.raises(ValueError, match=message):
        register(configure=configure)


@pytest.mark.parametrize("member", ["float *rate", "char *rate"])
def test_a_pointer_cannot_be_a_field(register, member):
    with pytest.raises(RuntimeError, match="must be a number or a flat array"):
        register(("float rate", member))


@pytest.mark.parametrize(
    ("setting", "message"),
    [(".flags = SHMVEC_HIDDEN", "has .flags"), (".start = 1", "has .start")],
)
def test_a_setting_that_would_do_nothing_is_refused(register, setting, message):
    with pytest.raises(ValueError, match=message):
        register((".high = 9", f".high = 9, {setting}"))


@pytest.mark.parametrize("high", ["INFINITY", "INT64_MAX"])
def test_a_box_of_integers_may_be_open_on_one_side(register, high):
    register((".high = 9", f".high = {high}"))
    with shmvec.make_vec("Echo-v0") as envs:
        assert envs.single_observation_space == spaces.Box(0, np.inf, (2,), np.int64)


@pytest.mark.parametrize("member", ["float rate", "const float rate"])
def test_a_float_at_its_bound_can_be_read_and_set_again(register, member):
    register(("float rate", member))
    with shmvec.make_vec("Echo-v0", rate=0.1) as envs:
        envs.set_attr("rate", envs.get_attr("rate"))
        assert envs.get_attr("rate") == (float(np.float32(0.1)),)
        with pytest.raises(ValueError, match="must be from"):
            envs.set_attr("rate", 0.1000001)


@pytest.mark.parametrize("kwargs", [{"render_mode": "ansi"}, {"is_slippery": False}])
def test_the_python_env_runs_for_what_its_stand_in_lacks(register, kwargs):
    gymnasium.register("Echo-v0", "gymnasium.envs.toy_text:FrozenLakeEnv")
    register()
    with shmvec.make_vec("Echo-v0", num_workers=0, **kwargs) as envs:
        assert envs.backend == "python"
        assert next(iter(kwargs)).replace("render_mode", "ansi") in envs.backend_reason


def test_a_snapshot_with_frames_of_another_size_is_refused_by_envs_that_draw(register):
    register(configure="setup->frame_width = setup->frame_height = params->side;")
    with (
        shmvec.make_vec("Echo-v0", side=8) as large,
        shmvec.make_vec("Echo-v0", side=3) as blind,
        shmvec.make_vec("Echo-v0", side=3, render_mode="rgb_array") as small,
    ):
        large.reset()
        blind.set_state(large.get_state())
        with pytest.raises(ValueError, match=r"frames of \[8, 8\] pixels"):
            small.set_state(large.get_state())


@pytest.mark.parametrize("status", [0, 3])
def test_exit_in_configure_is_a_dead_worker(register, status):
    with pytest.raises(shmvec.WorkerDiedError, match="exit code"):
        register(configure=f"exit({status});")


def test_exit_in_step_is_a_dead_worker(register):
    register(("{ *(Cell *)env->obs", "{ exit(3); *(Cell *)env->obs"))
    with shmvec.make_vec("Echo-v0") as envs:
        envs.reset()
        envs.step_async([[0, 0]])
        with pytest.raises(shmvec.WorkerDiedError, match="exited with code 3"):
            envs.step_wait(30)
