"""Kernels that open an engine: sizes, workspaces, warnings, and envs that are dealt out."""

import gc
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec import cli
from shmvec.oracle import assert_same, compare

pytestmark = pytest.mark.usefixtures("own_registry")

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
RIPPLES = EXAMPLES / "ripples.c"


@pytest.fixture
def ripples():
    shmvec.register("Ripples-v0", RIPPLES)
    return "Ripples-v0"


def variant(folder, *changes, source=RIPPLES):
    text = source.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "variant.c").write_text(text)
    shmvec.register("Variant-v0", folder / "variant.c")
    return "Variant-v0"


def test_each_vector_env_has_sizes_of_its_own(ripples):
    with shmvec.make_vec(ripples, 2, cells=3) as few, shmvec.make_vec(ripples, 2, cells=70) as many:
        assert few.single_observation_space == spaces.Box(-1, 1, (3,))
        short, long = few.reset(seed=0)[0], many.reset(seed=0)[0]
        assert_same(short, long[:, :3])
        assert_same(np.float32(many.get_attr("heights")), long)
        assert np.all(long[:, 0] > 0.7)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("options", [{}, {"on_worker_failure": "restart"}])
def test_dealt_envs_give_what_one_process_gives(ripples, mode, options):
    common = {"autoreset_mode": mode, "max_episode_steps": 7}
    with (
        shmvec.make_vec(ripples, 37, num_workers=3, **common, **options) as dealt,
        shmvec.make_vec(ripples, 37, num_workers=0, **common) as alone,
    ):
        assert compare(dealt, alone, steps=60).truncations > 0


def test_others_take_the_envs_behind_a_slow_one(tmp_path):
    """Env 0's step lasts until the last env of the first half has been stepped by someone else."""
    wait = """
    for (int tries = 0; damping == 1 && tries < 5000; tries++) {
        volatile State *later = (State *)((char *)state + 9 * (sizeof(State) + 16 * 8));
        if (later->time > 5) { env->terminated = true; break; }
        usleep(1000);
    }
    state->time += 0.25;"""
    id = variant(tmp_path, ("state->time += 0.25;", wait), ("<dlfcn.h>", "<dlfcn.h>\n" + UNISTD))
    with shmvec.make_vec(id, 20, num_workers=2) as envs:
        envs.reset(seed=0)
        envs.set_attr("time", 5.0)
        assert envs.step(np.float32([1] + [0] * 19))[2][0]


UNISTD = "int usleep(unsigned);"


def test_only_the_first_warning_is_given(ripples):
    with shmvec.make_vec(ripples, 4, num_workers=2) as envs:
        envs.reset(seed=0)
        with pytest.warns(RuntimeWarning, match="Env 2 of Ripples-v0: a damping of 3") as given:
            envs.step(np.float32([0, 0, 3, 0]))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            envs.step(np.float32([3, 3, 3, 3]))
    assert len(given) == 1


def test_a_snapshot_needs_its_fingerprint(ripples, tmp_path):
    with open("/proc/self/maps", errors="replace") as mappings:
        path = next(line.split()[-1] for line in mappings if "/libm.so.6" in line)
    with shmvec.make_vec(ripples, 2) as envs, shmvec.make_vec(ripples, 2, library=path) as other:
        obs, _ = envs.reset(seed=0)
        state = envs.get_state()
        envs.reset(seed=1)
        assert_same(envs.set_state(state)[0], obs)
        with pytest.raises(ValueError, match=r"taken with libm\.so\.6, and these envs have /"):
            other.set_state(state)


def test_a_refusal_is_raised(ripples):
    with pytest.raises(ValueError, match="There is no j0 in absent"):
        shmvec.make_vec(ripples, 2, library="absent")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (("shmvec_kernel *kernel =", "abort(); shmvec_kernel *kernel ="), RuntimeError, "`open`"),
        ((".type = SHMVEC_FLOAT64", ".type = SHMVEC_TEXT"), ValueError, "cannot be added"),
        (('.member = "heights"', '.member = "spec"'), ValueError, "`spec` is reserved"),
    ],
)
def test_a_faulty_open_is_named(change, error, message, tmp_path):
    with pytest.raises(error, match=message):
        shmvec.make_vec(variant(tmp_path, change), 2)


def test_the_workspace_is_closed_once_with_its_vector_env(tmp_path):
    log = tmp_path / "log"
    note = f'FILE *log = fopen("{log}", "a"); fputs("x", log); fclose(log); free(own);'
    envs = shmvec.make_vec(variant(tmp_path, ("free(own);", note)), 2)
    envs.reset(seed=0)
    gc.collect()
    assert not os.path.exists(log)
    envs.close()
    del envs
    gc.collect()
    assert log.read_text() == "x"


@pytest.mark.slow
def test_check_passes_a_kernel_on_an_engine(capsys):
    assert cli.main(["check", str(RIPPLES), "--steps", "20"]) == 0
    assert "ok       memory errors" in capsys.readouterr().out


def test_nothing_is_read_past_a_declaration_of_version_1(tmp_path):
    older = "#undef SHMVEC_HEADER_VERSION\n#define SHMVEC_HEADER_VERSION 1\n"
    beyond = "SHMVEC_KERNEL(.open = (void *)8, "
    id = variant(tmp_path, ("SHMVEC_KERNEL(", older + beyond), source=EXAMPLES / "thermostat.c")
    shmvec.register("Thermostat-v0", EXAMPLES / "thermostat.c")
    with shmvec.make_vec(id, 3) as old, shmvec.make_vec("Thermostat-v0", 3) as new:
        assert compare(old, new, steps=20).steps == 60
