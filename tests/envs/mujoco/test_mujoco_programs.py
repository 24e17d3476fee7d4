"""What programs do with MuJoCo envs, with only the import changed."""

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium import wrappers

import shmvec
from shmvec.oracle import Oracle, assert_same, compare, oracle_for
from tests.envs.ids import MUJOCO, with_slow
from tests.envs.mujoco.tools import agree, factory

pytestmark = pytest.mark.kernels("Hopper-v5")
CLASSES = [shmvec.SyncVectorEnv, shmvec.AsyncVectorEnv]


def under_cleanrl():
    env = wrappers.FlattenObservation(gymnasium.make("HalfCheetah-v4", max_episode_steps=9))
    env = wrappers.NormalizeObservation(wrappers.ClipAction(wrappers.RecordEpisodeStatistics(env)))
    env = wrappers.TransformObservation(env, lambda o: np.clip(o, -10, 10), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda r: np.clip(r, -10, 10))


@pytest.mark.parametrize("kind", CLASSES)
def test_cleanrls_wrappers_are_translated_over_the_kernel(kind):
    oracle = Oracle([under_cleanrl] * 3, autoreset_mode="SameStep")
    with kind([under_cleanrl] * 3, autoreset_mode="SameStep") as envs:
        assert compare(envs, oracle, steps=30).episodes == 9
        assert envs.backend == "kernel" and "translated" in envs.backend_reason


class Height(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.unwrapped.data.body("foot").xpos[2]


class Randomised(gymnasium.Wrapper):
    def reset(self, **arguments):
        self.unwrapped.model.body_mass[1:] *= 1.25
        self.unwrapped.model.geom_size[1:, 0] *= 1.05
        return super().reset(**arguments)


class Pushed(gymnasium.Wrapper):
    def step(self, action):
        self.unwrapped.data.xfrc_applied[1, 0] = 40
        return super().step(action)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("wrapper", [Height, Randomised, Pushed])
def test_a_wrapper_may_use_the_model_and_the_data(wrapper, kind):
    factories = [lambda: wrapper(gymnasium.make("Hopper-v5", max_episode_steps=5))] * 2
    with kind(factories) as envs:
        assert compare(envs, Oracle(factories), steps=14).episodes


def heavier(env):
    env.model.body_mass[:] *= 2


def rounder(env):
    env.model.geom_size[1:, 0] *= 1.5


def moved(env):
    env.set_state(env.data.qpos + 0.01, env.data.qvel * 2)


def pushed(env):
    env.data.qvel[0] += 1


def constants(env):
    heavier(env)
    mujoco.mj_setConst(env.model, mujoco.MjData(env.model))


@pytest.mark.parametrize("change", [heavier, rounder, moved, pushed, constants])
@pytest.mark.parametrize("begun", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_caller_may_change_an_env_of_a_sync_vector_env(change, begun):
    factories = [factory("Hopper-v5")] * 2
    oracle, actions = Oracle(factories), np.ones((2, 3))
    with shmvec.SyncVectorEnv(factories) as envs:
        assert envs.backend == "kernel"
        if begun:
            compare(envs, oracle, steps=3)
        for each in (envs, oracle):
            change(each.envs[1].unwrapped)
        if not begun:
            assert_same(envs.reset(seed=0), oracle.reset(seed=0))
        for _ in range(14):
            assert_same(envs.step(actions), oracle.step(actions))


def test_a_held_view_of_the_data_stays_up_to_date_and_can_be_written():
    factories = [factory("Hopper-v5")] * 2
    oracle, actions = Oracle(factories), np.ones((2, 3))
    with shmvec.SyncVectorEnv(factories) as envs:
        compare(envs, oracle, steps=2)
        ours, theirs = (each.envs[0].unwrapped.data.qvel for each in (envs, oracle))
        for _ in range(4):
            assert_same(envs.step(actions), oracle.step(actions))
            assert_same(ours, theirs)
            ours[1] = theirs[1] = 0.5


@pytest.mark.parametrize("change", [heavier, rounder, moved, pushed])
def test_a_single_env_may_be_read_and_changed(change):
    ours, theirs = shmvec.make("Hopper-v5"), gymnasium.make("Hopper-v5")
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for step in range(6):
        assert_same(ours.step(np.ones(3)), theirs.step(np.ones(3)))
        assert_same(ours.unwrapped.data.xpos, theirs.unwrapped.data.xpos)
        for env in (ours, theirs) * (step == 2):
            change(env.unwrapped)


@pytest.mark.parametrize("id", with_slow(MUJOCO))
def test_a_single_env_gives_values_of_gymnasiums_types(id):
    """A wrapper's precision depends on whether a number is Python's or NumPy's."""
    ours, theirs = shmvec.make(id, backend="kernel"), gymnasium.make(id)
    theirs.action_space.seed(0)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for step in range(30):
        action = theirs.action_space.sample().astype(np.float64 if step % 2 else np.float32)
        assert_same(ours.step(action), theirs.step(action))


class Scaled(gymnasium.Wrapper):
    def step(self, action):
        obs, _, *flags, info = self.env.step(action)
        speed = info["x_velocity"] * self.unwrapped.dt
        return obs, action[0] * info["x_velocity"] + speed * info["reward_survive"], *flags, info


def test_a_translated_wrapper_computes_with_the_infos_types():
    factories = [lambda: Scaled(gymnasium.make("Hopper-v5"))] * 2
    agree(factories, reason="its wrappers are translated", steps=30)


@pytest.mark.parametrize(
    ("take", "name"),
    [
        (lambda env: env.data, "data"),
        (lambda env: env.model.opt, "model"),
        (lambda env: env.model.body_mass[1:], "model.body_mass"),
        (lambda env: env.model.opt.gravity, "model.opt.gravity"),
        (lambda env: env.data.body("foot").xpos, "data.body(4).xpos"),
    ],
)
def test_a_part_that_the_program_holds_keeps_the_python_envs(take, name):
    held = []
    with shmvec.SyncVectorEnv([factory("Hopper-v5", lambda env: held.append(take(env)))]) as envs:
        assert envs.backend == "python" and f"holds its `{name}`" in envs.backend_reason


def test_a_traceback_from_the_first_factory_does_not():
    """PyOpenGL keeps one when MuJoCo is first imported with MUJOCO_GL=egl."""
    kept = []

    def make():
        env = gymnasium.make("Hopper-v5")
        try:
            raise ImportError
        except ImportError as error:
            kept[:] = kept or [error]
        return env

    with shmvec.SyncVectorEnv([make] * 2) as envs:
        assert envs.backend == "kernel" and kept


def test_a_part_that_was_only_used_by_name_does_not():
    agree([factory("Hopper-v5", lambda env: env.model.body("foot").mass.fill(9))] * 2)


def test_a_rollout_is_its_steps():
    oracle = oracle_for("Hopper-v5", 5)
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 5, 3)).astype(np.float32)
    with shmvec.make_vec("Hopper-v5", 5, backend="kernel") as envs:
        assert_same(envs.reset(seed=0), oracle.reset(seed=0))
        result = envs.rollout(actions)
    steps = [oracle.step(each) for each in actions]
    assert_same(result.observations, np.array([step[0] for step in steps]))
    assert_same(result.rewards, np.array([step[1] for step in steps]))
    assert result.terminations.any()
