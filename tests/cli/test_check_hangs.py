"""`shmvec check` gives up on an env that hangs, and leaves no process however it ends."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import psutil
import pytest

from shmvec.cli import check, main
from shmvec.kernels.user import compiler
from tests.faults.tools import await_end, eventually

pytestmark = pytest.mark.usefixtures("own_registry")

KERNEL = """#include <shmvec/kernel.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>
typedef struct { int32_t caller; } State;
typedef struct { int32_t a; } Action;
typedef struct { float x[1]; } Obs;
static void hang(void) { prctl(PR_SET_NAME, "stuck"); for (;;) usleep(1000); }
static void configure(shmvec_setup *setup) { CONFIGURE; }
static void observe(shmvec_env *env) { *(Obs *)env->obs = (Obs){{0}}; }
static void reset(shmvec_env *env) { observe(env); RESET; }
static void step(shmvec_env *env) { observe(env); STEP; }
static void draw(shmvec_env *env, shmvec_canvas *canvas) { shmvec_clear(canvas, 0); DRAW; }
SHMVEC_KERNEL(
    .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, caller)),
    .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, x, .low = -1, .high = 1)),
    .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, a, .n = 2)),
    .configure = configure, .reset = reset, .step = step,
    .draw = draw, .frame_width = 4, .frame_height = 4);
"""
ONLY_AFTER_A_RESTORE = {
    "RESET": "((State *)env->state)->caller = getppid()",
    "STEP": "if (((State *)env->state)->caller != getppid()) hang()",
}
HANGS = "did not return in 1 s. Look for an endless loop, or raise --timeout."


def write_kernel(folder, bodies, prebuilt=False):
    """A prebuilt kernel skips the sanitizers, so it hangs in a worker."""
    text = KERNEL
    for name in ("CONFIGURE", "RESET", "STEP", "DRAW"):
        text = text.replace(f"{name};", f"{bodies.get(name, '')};")
    source = folder / "loop.c"
    source.write_text(text)
    return str(compiler.build(compiler.read_sources([source])) if prebuilt else source)


@pytest.fixture
def run_check(capsys, monkeypatch):
    monkeypatch.setattr(check, "_TIMED_SECONDS", 0.01)

    def run(file, *arguments):
        status = main(["check", file, "--steps", "3", "--timeout", "1", *arguments])
        assert [each for each in psutil.Process().children(True) if is_stuck(each)] == []
        return status, "".join(capsys.readouterr())

    return run


def is_stuck(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.name() == "stuck"
    return False


def test_an_endless_loop_is_shown_by_its_line_and_ends_the_check(tmp_path, run_check):
    status, printed = run_check(write_kernel(tmp_path, {"STEP": "for (;;) {}"}))
    assert status == 1
    assert printed.startswith("FAILED   memory errors")
    assert HANGS in printed
    assert "loop.c:12" in printed
    assert printed.count("the env hangs") == 6


@pytest.mark.parametrize(
    ("bodies", "test"),
    [
        ({"STEP": "hang()"}, "spaces"),
        pytest.param({"RESET": "hang()"}, "spaces", marks=pytest.mark.slow),
        pytest.param({"DRAW": "hang()"}, "frames", marks=pytest.mark.slow),
        pytest.param(ONLY_AFTER_A_RESTORE, "snapshots", marks=pytest.mark.slow),
    ],
)
def test_a_worker_that_hangs_fails_its_test(bodies, test, tmp_path, run_check):
    status, printed = run_check(write_kernel(tmp_path, bodies, prebuilt=True))
    assert (status, printed.count("FAILED")) == (1, 1)
    assert f"FAILED   {test}:\n         A call of the env {HANGS}" in printed


def test_a_configure_that_hangs_keeps_the_check_from_starting(tmp_path, run_check):
    status, printed = run_check(write_kernel(tmp_path, {"CONFIGURE": "hang()"}))
    assert (status, printed) == (2, f"shmvec: A call of the env {HANGS}\n")


class Sleeper(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, **_):
        while True:
            with contextlib.suppress(Exception):
                signal.pause()


@pytest.mark.slow
def test_a_python_env_that_hangs_fails_the_comparison(tmp_path, run_check):
    gymnasium.register("Sleeper-v0", Sleeper)
    status, printed = run_check(write_kernel(tmp_path, {}, True), "--against", "Sleeper-v0")
    assert status == 1
    assert f"FAILED   against Sleeper-v0:\n         A call of the env {HANGS}" in printed


@pytest.mark.slow
def test_the_timeout_is_for_one_call_and_not_for_a_test(tmp_path, run_check):
    slow_at_first = "static int calls; if (++calls < 250) usleep(5000)"
    file = write_kernel(tmp_path, {"STEP": slow_at_first})
    status, printed = run_check(file, "--steps", "40", "--num-envs", "1")
    assert status == 0, printed


@pytest.mark.parametrize(
    ("bodies", "prebuilt"),
    [
        pytest.param({"STEP": "hang()"}, False, id="sanitizers"),
        pytest.param(ONLY_AFTER_A_RESTORE, True, id="restore"),
        pytest.param({"STEP": "hang()"}, True, id="worker", marks=pytest.mark.slow),
        pytest.param({"CONFIGURE": "hang()"}, True, id="configure", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_check_that_is_killed_leaves_no_process(bodies, prebuilt, tmp_path):
    file = write_kernel(tmp_path, bodies, prebuilt)
    command = subprocess.Popen(
        [sys.executable, "-m", "shmvec", "check", file, "--steps=3", "--timeout=100"],
        cwd=Path(__file__).parents[2],
        start_new_session=True,
    )
    try:
        watched = psutil.Process(command.pid)
        eventually(lambda: any(map(is_stuck, watched.children(True))), "the kernel to hang")
        family = watched.children(True)
        command.kill()
        await_end([each.pid for each in family])
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        command.wait()
