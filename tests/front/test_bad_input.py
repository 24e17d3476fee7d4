"""Bad input gets an error that names its cause, and changes nothing."""

import numpy as np
import pytest
from gymnasium import error

import shmvec
from shmvec.oracle import assert_same, oracle_for

CHOICES = np.array([1, 0, 0, 1])
TORQUES = np.array([[1.0], [-2.0], [0.0], [3.0]])


@pytest.mark.parametrize(
    "actions",
    [
        *(CHOICES.astype(code) for code in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "u8", ">i8")),
        *(CHOICES.astype(code) for code in ("f2", "f4", "f8", object)),
        CHOICES.tolist(),
        tuple(CHOICES),
        np.repeat(CHOICES, 3)[::3],
        CHOICES[::-1].copy()[::-1],
        np.frombuffer(b"\0" + CHOICES.tobytes(), np.int64, offset=1),
    ],
    ids=lambda actions: str(getattr(actions, "dtype", type(actions).__name__)),
)
def test_discrete_actions_may_have_any_sensible_form(actions):
    oracle = oracle_for("CartPole-v1", 4)
    with shmvec.make_vec("CartPole-v1", 4) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        for _ in range(3):
            assert_same(envs.step(actions), oracle.step(CHOICES))


@pytest.mark.parametrize("id", ["Pendulum-v1", "MountainCarContinuous-v0"])
@pytest.mark.parametrize(
    "actions",
    [
        TORQUES.astype(np.int64),
        TORQUES.astype(">f4") / 3,
        np.asfortranarray(np.tile(TORQUES / 3, 2))[:, :1],
        (TORQUES / 3).tolist(),
        list((TORQUES / 3).astype(np.float32)),
        [[np.float64(0.3)]] * 4,
        np.full((4, 1), np.inf),
    ],
    ids=["int", "swapped", "strided", "lists", "arrays", "scalars", "infinite"],
)
def test_box_actions_compute_in_the_precision_that_gymnasium_would(id, actions):
    oracle = oracle_for(id, 4)
    with shmvec.make_vec(id, 4) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        for _ in range(20):
            assert_same(envs.step(actions), oracle.step(actions))


def test_a_large_strided_batch_is_read_in_order():
    actions = np.random.default_rng(0).integers(0, 2, (2000, 2))
    with shmvec.make_vec("CartPole-v1", 2000) as a, shmvec.make_vec("CartPole-v1", 2000) as b:
        a.reset(seed=0), b.reset(seed=0)
        for _ in range(3):
            assert_same(a.step(actions[:, 1]), b.step(actions[:, 1].copy()))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("id", "actions", "text"),
    [
        ("CartPole-v1", np.array([0, 1, 2, 0]), "env 2 is 2,"),
        ("CartPole-v1", np.array([0, -1, 0, 0], np.int32), "env 1 is -1,"),
        ("CartPole-v1", np.array([0, 0, 0, 2**32]), "env 3 is 4294967296,"),
        ("CartPole-v1", np.array([-(2**63), 0, 0, 0]), "env 0 is -9223372036854775808,"),
        ("CartPole-v1", [0, 0, 0, 2**70], "env 3 is 1180591620717411303424,"),
        ("CartPole-v1", [0, 0.5, 0, 0], "env 1 is 0.5,"),
        ("CartPole-v1", np.array([0, 0, np.nan, 0]), "env 2 is nan,"),
        ("CartPole-v1", [0, None, 0, 0], "env 1 is None,"),
        ("CartPole-v1", [0, 0, "1", 0], "env 2 is '1',"),
        ("CartPole-v1", np.zeros(3, int), r"shape \(3,\).*need \(4,\)"),
        ("CartPole-v1", np.zeros((4, 1), int), r"shape \(4, 1\).*env 0 is \[0\]"),
        ("CartPole-v1", 1, r"shape \(\)"),
        ("Pendulum-v1", np.array([[0], [0], [0], [np.nan]], np.float32), r"env 3 is \[nan\],"),
        ("Pendulum-v1", [[0.0], [0.0, 1.0], [0.0], [0.0]], r"env 1 is \[0.0, 1.0\],"),
        ("Pendulum-v1", np.zeros(4), r"need \(4, 1\)"),
        ("Pendulum-v1", np.zeros((4, 1), np.float16), "float16"),
        ("Pendulum-v1", [[0.0], [0.0], np.zeros(1, np.float32), [0.0]], "env 2"),
    ],
)
def test_a_bad_action_is_named_before_any_env_advances(id, actions, text, workers):
    oracle = oracle_for(id, 4)
    good = oracle.action_space.sample()
    with shmvec.make_vec(id, 4, backend="kernel", num_workers=workers) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        for call in (envs.step, envs.step, envs.step_async):
            with pytest.raises((ValueError, TypeError), match=text):
                call(actions)
            for _ in range(2):
                assert_same(envs.step(good), oracle.step(good))


@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_a_step_before_reset(make):
    envs = make()
    with pytest.raises(error.ResetNeeded):
        envs.step(CHOICES)
    envs.reset(options={"reset_mask": np.array([True, True, False, True])})
    with pytest.raises(error.ResetNeeded, match="env 2"):
        envs.step(CHOICES)
    envs.reset()
    assert envs.step(CHOICES)[1].tolist() == [1.0] * 4


@pytest.mark.parametrize(
    ("arguments", "kind", "text"),
    [
        ({"seed": -1}, error.Error, "actual value: -1"),
        ({"seed": [0, 1, -5, 2]}, ValueError, "actual value: -5"),
        ({"seed": 1.5}, TypeError, "float"),
        ({"seed": "1234"}, error.Error, "str"),
        ({"seed": [1, 2]}, ValueError, "num_envs=4 but got length=2"),
        ({"options": {"reset_mask": [True] * 4}}, TypeError, "numpy array"),
        ({"options": {"reset_mask": np.ones(3, bool)}}, ValueError, "shape"),
        ({"options": {"reset_mask": np.ones(4)}}, TypeError, "dtype"),
        ({"options": {"reset_mask": np.zeros(4, bool)}}, ValueError, "at least one"),
    ],
)
def test_a_bad_reset_changes_nothing(make, arguments, kind, text):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    envs.reset(seed=0), oracle.reset(seed=0)
    with pytest.raises(kind, match=text):
        envs.reset(**arguments)
    assert_same(envs.step(CHOICES), oracle.step(CHOICES))


@pytest.mark.parametrize(
    ("arguments", "kind", "text"),
    [
        ({"id": "CartPol-v1"}, error.NameNotFound, "Did you mean: `CartPole`"),
        ({"id": "CartPole-v7"}, error.VersionNotFound, "v1"),
        ({"id": 3}, TypeError, "id"),
        ({"sutton_barto": True}, TypeError, "Did you mean `sutton_barto_reward`"),
        ({"num_worker": 2}, TypeError, "Did you mean `num_workers`"),
        ({"num_envs": 0}, ValueError, "num_envs"),
        ({"num_envs": 2.0}, TypeError, "num_envs"),
        ({"num_envs": 2 * 10**9}, MemoryError, "num_envs"),
        ({"num_envs": 10**15}, MemoryError, "num_envs"),
        ({"num_envs": 10**15, "backend": "python"}, MemoryError, "num_envs"),
        ({"num_envs": 10**9, "backend": "python"}, MemoryError, "num_envs"),
        ({"num_workers": -1}, ValueError, "num_workers"),
        ({"ring_size": 10**6}, ValueError, "ring_size"),
        ({"wrappers": abs}, TypeError, r"a list, such as \[abs\]"),
        ({"vectorization_mode": "async"}, TypeError, "belongs to gymnasium.make_vec"),
        ({"ring_size": 0}, ValueError, "ring_size"),
        ({"backend": "c"}, ValueError, "'kernel'"),
        ({"final_obs": "sparse"}, ValueError, "'dense'"),
        ({"autoreset_mode": "next"}, ValueError, "NextStep"),
        ({"max_episode_steps": 0}, ValueError, "max_episode_steps"),
        ({"backend": "kernel", "wrappers": [abs]}, TypeError, "operand type for abs"),
    ],
)
def test_bad_construction(arguments, kind, text):
    with pytest.raises(kind, match=text):
        shmvec.make_vec(**{"id": "CartPole-v1", **arguments})


def test_use_after_close(make):
    envs = make()
    envs.reset()
    envs.step(CHOICES)
    envs.close()
    for call in (envs.reset, lambda: envs.step(CHOICES), lambda: envs.get_attr("tau"), envs.render):
        with pytest.raises(error.ClosedEnvironmentError):
            call()


def test_a_bad_attribute_changes_no_env():
    with shmvec.make_vec("CartPole-v1", 3, backend="kernel") as envs:
        with pytest.raises(TypeError, match=r"(?s)'heavy'.*env 2"):
            envs.set_attr("gravity", [1.0, 2.0, "heavy"])
        with pytest.raises(ValueError, match="`2` values for 3"):
            envs.set_attr("gravity", [1.0, 2.0])
        with pytest.raises(AttributeError, match="Did you mean `gravity`"):
            envs.get_attr("gravty")
        with pytest.raises(AttributeError, match='backend="python"'):
            envs.set_attr("step", print)
        with pytest.raises(ValueError, match="use `step` directly"):
            envs.call("step", 0)
        assert envs.get_attr("gravity") == (9.8,) * 3
