"""Whole episodes, and all that the runtime offers, on the MuJoCo kernels."""

import os
import signal
import subprocess
import sys

import gymnasium
import mujoco
import numpy as np
import psutil
import pytest
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

import shmvec
from shmvec.oracle import Mismatch, Oracle, assert_same, compare, oracle_for
from tests.envs.cases.mujoco import ACTUATORS, FALLING, constant
from tests.envs.ids import MUJOCO
from tests.envs.mujoco.tools import agree, factory

MODES = ["NextStep", "SameStep", "Disabled"]
pytestmark = pytest.mark.kernels("Hopper-v5")


def in_a_new_python(program, **environment):
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("id", MUJOCO)
def test_whole_episodes_agree(id):
    """The first env acts at random, the second pushes as hard as it can, and the third rests."""
    name, mode = id.partition("-")[0], MODES[MUJOCO.index(id) % 3]
    steady = constant(ACTUATORS[name])

    def policy(obs, rng):
        return np.vstack([rng.uniform(-1, 1, (1, ACTUATORS[name])), steady(obs[1:], rng)])

    oracle = oracle_for(id, 3, autoreset_mode=mode)
    with shmvec.make_vec(id, 3, autoreset_mode=mode, backend="kernel") as envs:
        tally = compare(envs, oracle, policy, steps=1005)
    assert tally.terminations if name in FALLING else tally.truncations


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "gains"),
    [
        ("InvertedPendulum-v5", {0: 0.3, 1: 6, 2: 0.5, 3: 0.8}),
        ("InvertedDoublePendulum-v4", {0: -0.08, 1: -0.5, 2: -4.6, 5: -0.15, 6: -0.5, 7: -0.65}),
    ],
)
def test_a_balanced_pole_reaches_the_time_limit(id, gains):
    def policy(obs, rng):
        return np.float32(sum(gain * obs[:, [at]] for at, gain in gains.items()))

    with shmvec.make_vec(id, 1, backend="kernel") as envs:
        assert compare(envs, oracle_for(id, 1), policy, steps=1002).truncations == 1


def test_a_capped_impact_cost_is_the_integer_that_gymnasium_gives():
    def heavy(env):
        env.model.opt.gravity[2] = -300

    factories = [factory("HumanoidStandup-v4", heavy)] * 2
    agree(factories, steps=6)
    with shmvec.AsyncVectorEnv(factories, num_workers=0) as envs:
        envs.reset(seed=0)
        costs = [envs.step(np.zeros((2, 17)))[4]["reward_impact"] for _ in range(6)]
    assert any(each.dtype == np.int64 for each in costs)


@pytest.mark.parametrize("name", ["model.body_mass", "_ctrl_cost_weight"])
def test_the_harness_catches_a_constant_off_by_one_ulp(name):
    with shmvec.make_vec("Hopper-v5", 2, backend="kernel") as envs:
        envs.set_array(name, np.nextafter(envs.get_array(name, 1), 9), 1)
        with pytest.raises(Mismatch, match=r"\[1"):
            compare(envs, oracle_for("Hopper-v5", 2), lambda _, rng: rng.random((2, 3)), steps=40)


def test_only_pusher_v4_has_no_kernel_and_gymnasium_refuses_it():
    registered = [id for id, s in gymnasium.registry.items() if ".mujoco." in str(s.entry_point)]
    registered = [id for id in registered if id.endswith(("v4", "v5"))]  # not those of mujoco-py
    assert set(registered) - set(MUJOCO) == {"Pusher-v4"}
    with pytest.raises(ImportError, match="only supported on"):
        shmvec.make_vec("Pusher-v4", 1, num_workers=0)


@pytest.mark.parametrize("id", ["Ant-v5", "Humanoid-v4"])
def test_a_snapshot_continues_with_its_warm_start_and_model(id):
    oracle = oracle_for(id, 2)
    oracle.envs[1].unwrapped.model.opt.gravity[2] = -20
    with shmvec.make_vec(id, 2) as envs, shmvec.make_vec(id, 2, num_workers=2) as other:
        envs.set_attr("model.opt.gravity", np.array([0, 0, -20.0]), 1)
        compare(envs, oracle, steps=14)
        other.set_state(envs.get_state())
        for _ in range(10):
            actions = oracle.action_space.sample()
            assert_same(other.step(actions), oracle.step(actions))


def test_first_ready_stepping_gives_each_env_its_episode():
    oracle, action = oracle_for("Hopper-v5", 4), np.float32([0.5, -0.2, 0.3])
    expected = [oracle.reset(seed=0)[0], *(oracle.step([action] * 4)[0] for _ in range(120))]
    seen = np.zeros(4, int)
    with shmvec.make_vec("Hopper-v5", 4, batch_size=2, num_workers=2, backend="kernel") as envs:
        envs.async_reset(seed=0)
        for _ in range(120):
            obs, *_, info = envs.recv()
            for env, own in zip(info["env_id"], obs, strict=True):
                assert_same(own, expected[seen[env]][env])
                seen[env] += 1
            envs.send(np.array([action] * 2), info["env_id"])


@pytest.mark.parametrize("layers", [[], [gymnasium.wrappers.NormalizeObservation]], ids=len)
def test_a_first_ready_reset_gives_each_env_its_start_while_a_worker_lags(layers):
    """If another worker took its envs, they would count as ready before they were."""
    expected, _ = oracle_for("Hopper-v5", 2, wrappers=layers).reset(seed=0)
    options = {"num_workers": 2, "batch_size": 1, "backend": "kernel", "wrappers": layers}
    with shmvec.make_vec("Hopper-v5", 2, **options) as envs:
        laggard = psutil.Process(envs.worker_pids[1])
        laggard.suspend()
        while laggard.status() != psutil.STATUS_STOPPED:
            os.sched_yield()
        envs.async_reset(seed=0)
        first = envs.recv()[0]
        assert not envs._backend.memory.arrays["obs"][1].any()
        laggard.resume()
        assert_same(np.concatenate([first, envs.recv()[0]]), expected)


def test_a_restarted_worker_has_a_workspace_and_the_envs_models():
    options = {"num_workers": 2, "on_worker_failure": "restart", "backend": "kernel"}
    oracle = oracle_for("Reacher-v5", 4)
    for env in oracle.envs:
        env.unwrapped.model.dof_damping[:] = 3
    with shmvec.make_vec("Reacher-v5", 4, **options) as envs:
        envs.set_array("model.dof_damping", np.full((4, 4), 3))
        envs.reset(seed=0)
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        envs.step(np.zeros((4, 2)))
        assert compare(envs, oracle, steps=10).steps == 40


def test_the_python_envs_objects_and_methods_are_served():
    oracle = oracle_for("Ant-v5", 1)
    with shmvec.make_vec("Ant-v5", 1) as envs:
        compare(envs, oracle, steps=15)
        for name in ("dt", "is_healthy", "contact_cost", "state_vector", "_healthy_z_range"):
            assert_same(envs.call(name), oracle.call(name), name)
        ours, theirs = envs.get_attr("data")[0], oracle.get_attr("data")[0]
        for name in ("qpos", "qacc", "geom_xpos", "cfrc_ext", "efc_force", "time"):
            assert_same(getattr(ours, name), getattr(theirs, name), name)
        assert envs.backend == "kernel"

        for each in (envs, oracle):
            each.call("set_state", theirs.qpos / 2, np.zeros(14))
        assert_same(envs.step(np.ones((1, 8))), oracle.step(np.ones((1, 8))))


def test_an_env_that_its_factory_has_stepped_goes_on():
    def make():
        env = HopperEnv(healthy_reward=3.0, exclude_current_positions_from_observation=False)
        env.reset(seed=4)
        env.step(np.ones(3))
        return env

    oracle = Oracle([make] * 2)
    with shmvec.AsyncVectorEnv([make] * 2, num_workers=0, backend="kernel") as envs:
        for _ in range(30):
            assert_same(envs.step(np.ones((2, 3))), oracle.step(np.ones((2, 3))))


@pytest.mark.slow
def test_norms_follow_a_blas_that_fuses():
    if not np._core._multiarray_umath.__cpu_features__.get("FMA3"):
        pytest.skip("OpenBLAS can be made to fuse only on an x86 with FMA")
    program = """
import shmvec
from shmvec.oracle import compare, oracle_for
compare(shmvec.make_vec("Pusher-v5", 2, backend="kernel"), oracle_for("Pusher-v5", 2), steps=40)
"""
    in_a_new_python(program, OPENBLAS_CORETYPE="SkylakeX")


def test_without_mujoco_the_ids_say_what_to_install():
    program = """
import sys
sys.modules["mujoco"] = None
import gymnasium, shmvec
assert "Hopper-v5" not in shmvec.list_kernels()
try:
    shmvec.make_vec("Hopper-v5", 2)
except gymnasium.error.DependencyNotInstalled as error:
    print(error)
"""
    assert "MuJoCo is not installed" in in_a_new_python(program)


@pytest.mark.slow
def test_frames_are_those_of_gymnasiums_renderer():
    """In a process of its own, since MuJoCo chooses its OpenGL when it is first imported."""
    program = """
import gymnasium, mujoco, numpy as np, shmvec
from shmvec.oracle import Oracle, assert_same, compare

def inspect(envs, oracle):
    frames = envs.render()
    for frame, env in zip(frames, oracle.envs):
        if viewer := env.unwrapped.mujoco_renderer.viewer:
            viewer.make_context_current()
        assert_same(frame, env.render(), "frame")
        assert np.ptp(frame[0] if type(frame) is tuple else frame) > 0

forces = {mujoco.mjtVisFlag.mjVIS_CONTACTFORCE: True}
for id, mode, more in [
    ("Hopper-v5", "rgbd_tuple", {"visual_options": forces, "frame_skip": 30}),
    ("Reacher-v4", "rgb_array", {}),
]:
    def make(red):
        env = gymnasium.make(id, render_mode=mode, width=48, height=32, max_episode_steps=2, **more)
        env.unwrapped.model.geom_rgba[:, 0] = red
        return env
    factories = [lambda: make(0), lambda: make(1)]
    with shmvec.AsyncVectorEnv(factories, num_workers=0, backend="kernel") as envs:
        print(compare(envs, Oracle(factories), steps=3, inspect=inspect).steps)
"""
    assert in_a_new_python(program, MUJOCO_GL="egl").split() == ["6", "6"]


def test_a_window_needs_the_python_envs():
    with pytest.raises(ValueError, match='cannot show a "human" window'):
        shmvec.make_vec("Hopper-v5", 1, render_mode="human", backend="kernel")


def test_the_users_own_simulations_keep_their_errors():
    with shmvec.make_vec("Hopper-v5", 1, backend="kernel") as envs:
        envs.reset(seed=0)
        env = HopperEnv()
        env.model.opt.integrator = 99
        with pytest.raises(mujoco.FatalError):
            env.step(np.zeros(3))
