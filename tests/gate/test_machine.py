"""The lockstep that tells whether this machine gives Gymnasium the kernel's numbers."""

import dataclasses
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import shmvec
from shmvec.envs import catalogue
from shmvec.envs.box2d import engine
from shmvec.errors import NoKernelError
from shmvec.gate import machine, trial
from shmvec.kernels import cache
from shmvec.kernels.twin import Picture
from tests.gate.factories import check, made

PENDULUM = "gymnasium.envs.classic_control.pendulum:PendulumEnv"


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SHMVEC_CACHE_DIR", str(tmp_path))


@pytest.fixture
def change_twin(monkeypatch):
    def change(**members):
        twin = dataclasses.replace(catalogue.twins()[PENDULUM], **members)
        monkeypatch.setattr(catalogue, "twin_at", {**catalogue.twins(), PENDULUM: twin}.get)

    return change


def reason(id="Pendulum-v1", **kwargs):
    with shmvec.make_vec(id, 1, num_workers=0, **kwargs) as envs:
        return envs.backend, envs.backend_reason


def test_a_difference_of_one_ulp_keeps_the_python_envs(change_twin):
    change_twin(arguments=lambda g=10.0: {"g": float(np.nextafter(g, 11)), "max_speed": 8})
    check([made("Pendulum-v1")], "python", "PendulumEnv gives other numbers", steps=3)
    with pytest.raises(NoKernelError, match=r"at step \d+: state"):
        shmvec.make_vec("Pendulum-v1", backend="kernel")


def test_frames_that_differ_matter_only_with_a_render_mode(change_twin):
    change_twin(picture=Picture())  # which leaves out the arrow
    assert reason()[0] == "kernel"
    assert "gives other frames" in reason(render_mode="rgb_array")[1]


def test_a_verdict_is_kept_until_the_installation_changes(monkeypatch):
    assert reason()[0] == "kernel"
    trials = []
    verdict = {"differs": True, "sentence": "No."}
    monkeypatch.setattr(trial, "run_apart", lambda *args: trials.append(args) or verdict)
    monkeypatch.setattr(cache, "_known", {})  # as in a new process
    assert (reason()[0], trials) == ("kernel", [])
    monkeypatch.setattr(machine, "_installation", lambda: ["another NumPy"])
    assert (reason(), len(trials)) == (("python", "No."), 1)


def test_a_damaged_verdict_is_found_again(monkeypatch, tmp_path):
    reason()
    (kept,) = tmp_path.glob("pendulum-*.json")
    kept.write_text('{"diff')
    monkeypatch.setattr(cache, "_known", {})
    assert reason()[0] == "kernel"
    assert json.loads(kept.read_text())["differs"] is False


def test_a_cache_that_cannot_be_written_costs_no_kernel(monkeypatch):
    monkeypatch.setenv("SHMVEC_CACHE_DIR", "/proc/nowhere")
    assert reason() == ("kernel", "Pendulum-v1 has a kernel.")


def test_a_trial_that_dies_gives_no_verdict(change_twin, tmp_path):
    change_twin(trial=dataclasses.replace(catalogue.twins()[PENDULUM].trial, probe=os._exit))
    assert "could not be compared" in reason()[1]
    change_twin(trial=dataclasses.replace(catalogue.twins()[PENDULUM].trial, probe=sys.exit))
    assert "died" in reason()[1]
    assert not list(tmp_path.glob("pendulum-*"))


@pytest.mark.kernels("LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3")
def test_a_box2d_that_fuses_multiply_adds_is_named(monkeypatch):
    def fused_cross(a, b):
        return float(np.float32(a.x * b.y - float(np.float32(a.y * b.x))))

    monkeypatch.setattr("Box2D.b2Cross", fused_cross)
    for twin in catalogue.twins().values():
        if twin.trial.probe is engine.require_unfused:
            check([made(twin.ids[0])], "python", "fused multiply-adds", steps=1)
    assert "fused multiply-adds" in reason("LunarLander-v3")[1]


def in_a_new_python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def test_without_box2d_the_reason_says_that_nothing_was_compared():
    said = in_a_new_python(
        "import sys; sys.modules['Box2D'] = None; import shmvec\n"
        "envs = shmvec.make_vec('LunarLander-v3'); print(envs.backend, envs.backend_reason)"
    )
    assert said.startswith("kernel") and said.endswith("since Box2D is not installed.")


def test_a_numpy_without_its_vector_code_gets_its_own_verdict(tmp_path):
    assert reason("Acrobot-v1")[0] == "kernel"
    dispatched = sys.modules["numpy._core._multiarray_umath"].__cpu_dispatch__
    in_a_new_python(
        "import shmvec; from shmvec.oracle import compare, oracle_for\n"
        "compare(shmvec.make_vec('Acrobot-v1', 64), oracle_for('Acrobot-v1', 64), steps=5, seed=9)",
        NPY_DISABLE_CPU_FEATURES=" ".join(dispatched),
    )
    assert len(list(tmp_path.glob("acrobot-*.json"))) == 2
