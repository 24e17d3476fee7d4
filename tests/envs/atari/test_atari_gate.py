"""What keeps ale-py's own envs, what they are given back, and what fails."""

import ctypes
import signal
import subprocess
import sys

import ale_py
import numpy as np
import pytest

import shmvec
from shmvec.envs.atari import image
from shmvec.oracle import Oracle, assert_same, compare, oracle_for
from tests.envs.atari.stacks import factory
from tests.envs.atari.test_atari_episodes import BREAKOUT, SLOW, kernel, play


def changed(change, game="Breakout"):
    def make():
        env = factory(game)()
        change(env.unwrapped)
        return env

    return make


def choice(*factories):
    with shmvec.AsyncVectorEnv(factories, num_workers=0) as envs:
        return envs.backend, envs.backend_reason


def reload(env):
    env.seed_game(7)
    env.load_game()


@pytest.mark.parametrize("game", ["Breakout", pytest.param("Berzerk", marks=SLOW)])
def test_a_game_that_its_factory_has_seeded_needs_no_other_seed(game):
    make = changed(reload, game)
    with shmvec.AsyncVectorEnv([make], num_workers=0, backend="kernel") as envs:
        compare(envs, Oracle([make]), steps=60, seed=None)


@SLOW
def test_an_env_that_no_spec_describes():
    make = lambda: ale_py.AtariEnv("pong", frameskip=2, difficulty=1)  # noqa: E731
    with shmvec.AsyncVectorEnv([make], num_workers=0, backend="kernel") as envs:
        compare(envs, Oracle([make]), steps=20)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda env: env.ale.setInt("frame_skip", 2), "`frame_skip` has been changed"),
        (lambda env: env.ale.setRAM(57, 1), "changed since it loaded"),
        pytest.param(lambda env: env.ale.setMode(4), "changed since it loaded", marks=SLOW),
        pytest.param(lambda env: env.ale.act(1), "changed since it loaded", marks=SLOW),
        (lambda env: setattr(env, "lives", env.ale.lives), "holds its `ale`"),
    ],
)
def test_an_emulator_that_is_not_stock_stays_in_python(change, reason):
    backend, said = choice(changed(change))
    assert backend == "python" and reason in said, said


@SLOW
def test_what_the_kernel_lacks_stays_in_python():
    assert "no sound" in choice(factory("Pong", sound_obs=True))[1]
    assert "differ in their `game`" in choice(factory("Pong"), factory("Qbert"))[1]


def test_a_game_whose_objects_grow_stays_in_python():
    with shmvec.make_vec("ALE/Riverraid-v5", 1, num_workers=0) as envs:
        assert envs.backend == "python" and "allocates memory" in envs.backend_reason


def test_a_patched_method_of_the_emulator_is_noticed(monkeypatch):
    monkeypatch.setattr(ale_py.ALEInterface, "lives", lambda self: 9)
    assert "ALEInterface.lives has been patched" in choice(factory("Pong"))[1]


@SLOW
def test_a_library_without_the_functions_gives_python_envs(monkeypatch):
    monkeypatch.setattr(image, "library_handle", lambda: ctypes.CDLL("libm.so.6")._handle)
    with shmvec.make_vec("ALE/Kaboom-v5", 1, num_workers=0, repeat_action_probability=0.1) as envs:
        assert envs.backend == "python"
        assert "does not fit the kernel: it has no _ZN3ale" in envs.backend_reason


@pytest.mark.filterwarnings("ignore:Rom")
@pytest.mark.parametrize(
    "kwargs", [{"game": "nothing"}, {"mode": 3}, {"difficulty": 7}, {"frameskip": 0}, {"sky": 1}]
)
def test_bad_arguments_give_ale_pys_error(kwargs):
    with pytest.raises(Exception) as theirs:
        ale_py.AtariEnv(**{"game": "breakout", **kwargs})
    with pytest.raises(theirs.type) as ours:
        kernel(BREAKOUT, **kwargs)
    assert str(ours.value).partition("\n")[0] == str(theirs.value).partition("\n")[0]


@SLOW
def test_continuous_actions_must_be_float32():
    with kernel(BREAKOUT, continuous=True) as envs:
        envs.reset(seed=0)
        with pytest.raises(RuntimeError, match=r"Env 0 .* only as an array of float32"):
            envs.step(np.zeros((1, 3)))


def test_attributes_are_ale_pys():
    names = ["_frameskip", "_game", "_game_mode", "_game_difficulty", "_action_set", "continuous"]
    names += ["get_action_meanings", "get_keys_to_action", "continuous_action_threshold"]
    with kernel("Breakout-v4", mode=8) as envs:
        oracle = oracle_for("Breakout-v4", 1, mode=8)
        assert_same(list(map(envs.call, names)), list(map(oracle.call, names)))
        assert envs.metadata == oracle.metadata
    ale_py.AtariEnv.get_keys_to_action.cache_clear()  # it would keep an emulator until exit


@pytest.mark.parametrize(
    "game", ["Qbert", *(pytest.param(each, marks=SLOW) for each in ("Pitfall2", "ElevatorAction"))]
)
def test_python_envs_carry_the_game_on(game):
    id = f"ALE/{game}-v5"
    with shmvec.make_vec(id, 1, num_workers=0, max_episode_steps=150) as envs:
        oracle = oracle_for(id, 1, max_episode_steps=150)
        compare(envs, oracle, steps=101)
        assert envs.backend == "kernel"
        assert envs.call("clone_state", True) == oracle.call("clone_state", True)
        assert envs.backend == "python"
        assert_same(play(envs, 80), play(oracle, 80))


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=SLOW)])
def test_an_exception_or_a_crash_in_the_emulator_names_its_env(workers):
    with kernel(BREAKOUT, 2, num_workers=workers) as envs:
        envs.reset(seed=0)
        attributes, pids = envs._backend.attributes, envs.worker_pids
        for _ in range(2):
            attributes.write_fields(1, {"mode": 3})
            with pytest.raises(RuntimeError, match=r"Env 1 .* exception: Invalid game mode"):
                envs.reset(seed=0)
            attributes.write_fields(1, {"mode": 0})
            envs.reset(seed=0)

            broken = attributes.fields(1)["image"]
            broken[image.STARTS : image.STARTS + 2] = 8
            attributes.write_fields(1, {"image": broken})
            with pytest.raises(RuntimeError, match=r"Env 1 .* crashed: Segmentation fault"):
                envs.step([1, 1])
        compare(envs, oracle_for(BREAKOUT, 2), steps=5)
        assert envs.worker_pids == pids


@SLOW
@pytest.mark.parametrize("flags", [[], ["-X", "faulthandler"]])
def test_a_crash_elsewhere_still_ends_the_program(flags):
    program = f"""
import ctypes, shmvec
shmvec.make_vec({BREAKOUT!r}, 1, backend="kernel", num_workers=0).reset()
ctypes.string_at(8)
"""
    ended = subprocess.run([sys.executable, *flags, "-c", program], capture_output=True, timeout=60)
    assert ended.returncode == -signal.SIGSEGV
    assert (b"Fatal Python error" in ended.stderr) == bool(flags)
