"""Models that differ from the stock ones, or from each other, and all that can go wrong."""

import ctypes
import functools
import warnings

import gymnasium
import mujoco
import numpy as np
import pytest

import shmvec
from shmvec.envs.mujoco import library, models
from shmvec.oracle import assert_same, compare, oracle_for
from tests.envs.ids import MUJOCO, with_slow
from tests.envs.mujoco.tools import agree, edited, factory

pytestmark = pytest.mark.kernels("Hopper-v5")


def shake_everything(seed, env):
    """Changes every array of real numbers that an env may have for itself, zeros too."""
    rng = np.random.default_rng(seed)
    for name, value in models.parts_of(env.model).items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            value *= rng.uniform(0.95, 1.05, value.shape).astype(value.dtype)
            if name.endswith(("_pos", "damping", "frictionloss", "stiffness", "wind", "margin")):
                value += rng.uniform(0, 0.01, value.shape).astype(value.dtype)


@pytest.mark.parametrize("id", with_slow([id for id in MUJOCO if id.endswith("5")]))
def test_every_real_number_of_a_model_may_differ_between_envs(id):
    shaken = [factory(id, functools.partial(shake_everything, seed)) for seed in range(2)]
    agree([factory(id), *shaken])


def test_factories_randomise_as_users_do():
    def randomise(seed, env):
        rng = np.random.default_rng(seed)
        env.model.body_mass[1:] *= rng.uniform(0.5, 2)
        env.model.geom_friction[:, 0] = rng.uniform(0.5, 2)
        env.model.opt.gravity[2] = rng.uniform(-12, -5)
        env.model.opt.integrator = seed % 2
        env.model.geom_condim[:] = 3
        env._ctrl_cost_weight = float(rng.random())
        mujoco.mj_setConst(env.model, env.data)

    factories = [factory("Ant-v5", functools.partial(randomise, seed)) for seed in range(3)]
    agree(factories, num_workers=None)


def test_each_env_may_have_a_file_of_its_own():
    files = [
        edited("hopper.xml", ('friction="2.0"', f'friction="{each}"'), to=f"{each}.xml")
        for each in (0.3, 3)
    ]
    agree([factory("Hopper-v5", xml_file=file, max_episode_steps=40) for file in files], steps=40)


@pytest.mark.parametrize(("id", "file"), [("Humanoid-v5", "ant.xml"), ("Ant-v5", "humanoid.xml")])
def test_a_model_of_other_sizes_runs(id, file):
    common = {"xml_file": file, "max_episode_steps": 9}
    with shmvec.make_vec(id, 2, backend="kernel", **common) as envs:
        assert compare(envs, oracle_for(id, 2, **common), steps=12).episodes


def test_a_model_with_activations_sensors_and_equalities_runs():
    more = """<general joint="foot_joint" dyntype="filter" dynprm="0.1" ctrlrange="-1 1"/>
    </actuator><sensor><subtreelinvel body="torso"/></sensor>
    <equality><joint joint1="leg_joint" joint2="thigh_joint"/></equality>"""
    agree([factory("Hopper-v5", xml_file=edited("hopper.xml", ("</actuator>", more)))] * 3)


@pytest.mark.parametrize("backend", ["kernel", "python"])
def test_arrays_change_the_model_in_mid_episode(backend):
    oracle, rng = oracle_for("Humanoid-v5", 2), np.random.default_rng(0)
    with shmvec.make_vec("Humanoid-v5", 2, backend=backend, num_workers=0) as envs:
        compare(envs, oracle, steps=3)
        masses = envs.get_array("model.body_mass") * rng.uniform(0.5, 2, (2, 14))
        envs.set_array("model.body_mass", masses)
        envs.set_array("model.opt.timestep", [0.002, 0.004])
        for env, own, timestep in zip(oracle.envs, masses, [0.002, 0.004], strict=True):
            env.unwrapped.model.body_mass[:], env.unwrapped.model.opt.timestep = own, timestep
        assert_same(envs.step(np.ones((2, 17))), oracle.step(np.ones((2, 17))))
        assert envs.backend == backend


def test_a_part_that_is_no_parameter_is_set_in_python_envs():
    oracle = oracle_for("Hopper-v5", 2)
    with shmvec.make_vec("Hopper-v5", 2) as envs:
        compare(envs, oracle, steps=3)
        envs.set_array("model.jnt_range", envs.get_array("model.jnt_range") / 100)
        assert envs.backend == "python" and "jnt_range" in envs.backend_reason
        for env in oracle.envs:
            env.unwrapped.model.jnt_range[:] /= 100
        assert_same(envs.step(np.ones((2, 3))), oracle.step(np.ones((2, 3))))


def replace_the_data(env):
    env.data = mujoco.MjData(env.model)


@pytest.mark.parametrize(
    ("change", "kwargs", "reason"),
    [
        (replace_the_data, {}, "has been replaced"),
        (lambda env: env.model.geom_type.__setitem__(1, 2), {}, "`model.geom_type`"),
        (lambda env: setattr(env.model.vis.map, "znear", 1), {}, "`model.vis`"),
        (lambda env: setattr(env.mujoco_renderer, "width", 7), {}, "renderer"),
        (lambda env: setattr(env, "init_qvel", env.data.qacc), {}, "a view"),
        (None, {"ctrl_cost_weight": np.float32(0.1)}, "`ctrl_cost_weight`"),
        (None, {"healthy_reward": True}, "`healthy_reward`"),
        (None, {"healthy_z_range": (np.nan, 2)}, "`healthy_z_range`"),
    ],
)
def test_what_a_kernel_cannot_follow_keeps_the_python_envs(change, kwargs, reason):
    agree([factory("Hopper-v5", change, **kwargs)], "python", reason, steps=2)


def test_envs_that_show_different_parts_keep_the_python_envs():
    names = ("include_cvel_in_observation", "include_cfrc_ext_in_observation")  # of one size
    factories = [factory("Humanoid-v5", **{name: False}) for name in names]
    agree(factories, "python", "The envs differ in their `include_", steps=1)


@pytest.mark.parametrize(
    ("id", "file", "reason"),
    [
        ("Pusher-v5", "ant.xml", "there is no `body tips_arm`"),
        ("Hopper-v5", "inverted_pendulum.xml", "too few joints"),
        ("InvertedPendulum-v5", "hopper.xml", "do not fit Gymnasium's space"),
    ],
)
def test_a_model_that_does_not_suit_its_env_is_left_to_python(id, file, reason):
    with pytest.raises(ValueError, match=reason):
        shmvec.make_vec(id, 1, xml_file=file, backend="kernel")


def test_a_model_with_state_of_its_own_keeps_the_python_envs():
    rope = """<flexcomp name="rope" type="grid" count="3 1 1" dim="1" pos="3 0 1" spacing="1 1 1">
    <edge equality="true"/></flexcomp></worldbody>"""
    file = edited("swimmer.xml", ("<joint armature='0.1'  />", ""), ("</worldbody>", rope))
    agree([factory("Swimmer-v5", xml_file=file)], "python", "a kernel needs it to be 0", steps=2)


def test_a_file_that_has_gone_keeps_the_python_envs(tmp_path):
    def make():
        env = gymnasium.make("Hopper-v5", xml_file=edited("hopper.xml"))
        (tmp_path / "edited.xml").unlink()
        return env

    agree([make], "python", "does not exist", steps=2)


def test_a_missing_or_broken_file_gives_the_usual_message():
    with pytest.raises(OSError, match=r"absent\.xml does not exist"):
        shmvec.make_vec("Hopper-v5", 2, xml_file="./absent.xml")
    with pytest.raises(ValueError, match="XML Error: Schema violation"):
        shmvec.make_vec("Hopper-v5", 2, xml_file=edited("hopper.xml", ("<light ", "<lamp ")))
    with pytest.raises(TypeError, match="frame_skips"):
        shmvec.make_vec("Hopper-v5", 2, frame_skips=2)


def test_a_snapshot_of_another_model_is_refused():
    file = edited("hopper.xml", ('range="-45 45"', 'range="-40 45"'))
    with shmvec.make_vec("Hopper-v5") as envs, shmvec.make_vec("Hopper-v5", xml_file=file) as other:
        envs.reset()
        with pytest.raises(ValueError, match=r"taken with MuJoCo \S+ and the model"):
            other.set_state(envs.get_state())


@pytest.mark.parametrize("workers", [0, 2])
def test_an_unstable_simulation_goes_on_with_one_warning(workers, capfd):
    oracle = oracle_for("Reacher-v5", 3)
    with shmvec.make_vec("Reacher-v5", 3, num_workers=workers) as envs:
        envs.set_array("model.actuator_gear", envs.get_array("model.actuator_gear", 1) * 1e12, 1)
        oracle.envs[1].unwrapped.model.actuator_gear[:] *= 1e12
        with warnings.catch_warnings(record=True) as given:
            warnings.simplefilter("always")
            compare(envs, oracle, steps=10)
            assert "unstable" in "".join(capfd.readouterr())  # from the oracle
            envs.step(np.ones((3, 2)))
    assert capfd.readouterr() == ("", "")
    (warning,) = (str(each.message) for each in given if each.category is RuntimeWarning)
    assert warning.startswith("Env 1 of Reacher-v5: MuJoCo warns") and "unstable" in warning


@pytest.mark.parametrize("workers", [0, 2])
def test_a_fatal_error_names_its_env_and_spares_the_others(workers):
    broken = factory("Hopper-v5", lambda env: setattr(env.model.opt, "integrator", 99))
    factories = [factory("Hopper-v5"), broken, factory("Hopper-v5")]
    with shmvec.AsyncVectorEnv(factories, num_workers=workers, backend="kernel") as envs:
        first = envs.reset(seed=0)
        for _ in range(2):
            with pytest.raises(RuntimeError, match=r"Env 1 of .* MuJoCo: .*invalid integrator"):
                envs.step(np.zeros((3, 3)))
            assert_same(envs.reset(seed=0), first)


def test_a_callback_keeps_the_python_envs():
    def make():
        mujoco.set_mjcb_control(None)  # MuJoCo cannot load a model while it is set
        env = gymnasium.make("Hopper-v5")
        mujoco.set_mjcb_control(lambda model, data: data.qfrc_applied.fill(1))
        return env

    try:
        agree([make], "python", "the callback mjcb_control", steps=2)
        with pytest.raises(ValueError, match="the callback mjcb_control"):
            shmvec.make_vec("Hopper-v5", backend="kernel")
    finally:
        mujoco.set_mjcb_control(None)


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("mujoco.mj_step", lambda model, data, nstep: None),
        ("mujoco.MjData.body", lambda data, name: None),
        ("gymnasium.envs.mujoco.MujocoEnv.do_simulation", lambda env, action, frames: None),
    ],
)
def test_patched_code_keeps_the_python_envs(target, value, monkeypatch):
    monkeypatch.setattr(target, value)
    agree([factory("Hopper-v5")], "python", "has been patched", steps=2)


def test_a_release_that_lacks_a_function_keeps_the_python_envs(monkeypatch):
    monkeypatch.setattr(library, "symbols", library.symbols.__wrapped__)
    monkeypatch.setattr(library, "_SYMBOLS", ("mj_gone",))
    agree([factory("Hopper-v5")], "python", "cannot be linked", steps=2)


def test_a_release_whose_function_ends_the_process_keeps_the_python_envs(monkeypatch, tmp_path):
    symbols, leave = library.symbols, ctypes.cast(ctypes.CDLL(None)._exit, ctypes.c_void_p).value
    monkeypatch.setattr(library, "symbols", lambda user: {**symbols(user), "mj_getState": leave})
    monkeypatch.setenv("SHMVEC_CACHE_DIR", str(tmp_path))
    agree([factory("Hopper-v5")], "python", "died or hung", steps=2)
