"""What the oracle harness does not show of LunarLander and BipedalWalker."""

import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.kernels.abi import library
from shmvec.oracle import Mismatch, assert_same, compare, oracle_for
from tests.envs.cases.box2d import CONTINUOUS, HARDCORE, LANDER, WALKER, Walking, constant, landing
from tests.envs.figures import same_figures


def kernel(id, num_envs=1, **kwargs):
    return shmvec.make_vec(id, num_envs, **{"backend": "kernel", "num_workers": 0, **kwargs})


@pytest.mark.parametrize(("id", "count"), [(LANDER, 300), (HARDCORE, 70)])
def test_an_env_does_not_depend_on_its_neighbours_or_the_instruction_set(id, count, monkeypatch):
    few = [0, 7, 8, 41, count - 1]
    with kernel(id, count) as crowd:
        monkeypatch.setenv("SHMVEC_ISA", "baseline")
        with kernel(id, len(few)) as apart:
            assert_same(crowd.reset(seed=0)[0][few], apart.reset(seed=few)[0])
            crowd.action_space.seed(0)
            for step in range(400):
                actions = crowd.action_space.sample()
                ours = [each[few] for each in crowd.step(actions)[:4]]
                assert_same(ours, list(apart.step(actions[few])[:4]), f"step {step}")


def test_a_lander_falls_asleep_and_wakes_as_box2ds_does():
    """An engine wakes only the hull, from which Box2D then meets the joints in another order."""
    oracle, land = oracle_for(LANDER, 1, autoreset_mode="Disabled"), landing(continuous=False)
    env = oracle.envs[0]
    with kernel(LANDER, autoreset_mode="Disabled") as envs:
        envs.reset(seed=0)
        obs, _ = env.reset(seed=0)

        def step(action):
            theirs = env.step(action)
            ours = envs.step(np.array([action]))
            same_figures(envs, oracle)
            assert (ours[1][0], ours[2][0]) == theirs[1:3]
            return theirs

        terminated = False
        while not terminated:
            obs, reward, terminated, _, _ = step(land([obs], None)[0])
        assert reward == 100
        assert [step(action)[2] for action in (0, 0, 1, 2, 0)] == [True, True, False, False, False]


def test_a_walker_reaches_the_finish_as_gymnasiums_does():
    oracle = oracle_for(WALKER, 1)
    with kernel(WALKER) as envs:
        tally = compare(envs, oracle, Walking(), steps=1600, episodes=1, seed=6)
    assert tally.terminations == 1
    assert oracle.envs[0].unwrapped.hull.position.x > 88


def test_a_walkers_episode_depends_on_earlier_ones_as_in_gymnasium():
    def last_observation(earlier_resets):
        oracle = oracle_for(HARDCORE, 1)
        with kernel(HARDCORE) as envs:
            for seed in range(earlier_resets):
                envs.reset(seed=seed)
                oracle.reset(seed=seed)
            compare(envs, oracle, Walking(), steps=300, seed=5)
            return envs.get_attr("_figure")

    assert last_observation(0) != last_observation(2)


def test_the_comparison_names_the_first_step_body_and_field_that_differ():
    def nudge_a_leg(envs, oracle):
        checks.append(None)
        if len(checks) == 4:  # the reset, then three steps
            leg = oracle.envs[1].unwrapped.legs[2]
            leg.angularVelocity = float(np.nextafter(np.float32(leg.angularVelocity), np.inf))
        same_figures(envs, oracle)

    checks = []
    message = r"at step 3: env \[1\], body legs\[2\]: spin is"
    with kernel(WALKER, 2) as envs, pytest.raises(Mismatch, match=message):
        compare(envs, oracle_for(WALKER, 2), steps=9, inspect=nudge_a_leg)


def test_gravity_off_by_one_ulp_is_caught():
    oracle = oracle_for(LANDER, 1, gravity=float(np.nextafter(np.float32(-10), 0)))
    with kernel(LANDER) as envs, pytest.raises(Mismatch):
        compare(envs, oracle, steps=50)


@pytest.mark.parametrize(
    ("id", "kwargs", "names"),
    [
        (
            LANDER,
            {"enable_wind": True},
            "continuous gravity enable_wind wind_power turbulence_power game_over prev_shaping "
            "prev_reward wind_idx torque_idx helipad_x1 helipad_x2 helipad_y",
        ),
        (HARDCORE, {}, "hardcore game_over prev_shaping scroll terrain_x"),
    ],
)
def test_attributes_are_gymnasiums_before_and_during_episodes(id, kwargs, names):
    def read(envs, name):
        try:
            return envs.get_attr(name)
        except AttributeError:
            return AttributeError

    def same_attributes(envs, oracle):
        for name in names.split():
            assert_same(read(envs, name), read(oracle, name), name)

    oracle = oracle_for(id, 2, **kwargs)
    with kernel(id, 2, **kwargs) as envs:
        same_attributes(envs, oracle)
        assert compare(envs, oracle, steps=130, inspect=same_attributes).terminations
        if id == HARDCORE:
            assert envs.get_attr("terrain_y") == oracle.get_attr("terrain_y")


def test_gravity_and_hardcore_take_effect_at_the_next_reset():
    for id, name, value in [(LANDER, "gravity", -2.5), (WALKER, "hardcore", True)]:

        def change(envs, oracle, name=name, value=value):
            envs.set_attr(name, value)
            oracle.set_attr(name, value)

        limit = {"max_episode_steps": 20}
        with kernel(id, **limit) as envs:
            assert compare(envs, oracle_for(id, 1, **limit), steps=50, inspect=change).episodes == 2


@pytest.mark.parametrize("gravity", [0, -12, 5.0, float("nan"), "down"])
def test_gravity_out_of_range_gets_gymnasiums_error(gravity):
    with pytest.raises((AssertionError, TypeError)) as theirs:
        gymnasium.make(LANDER, gravity=gravity)
    with pytest.raises(theirs.type) as ours:
        kernel(LANDER, gravity=gravity)
    assert str(ours.value) in str(theirs.value)


@pytest.mark.parametrize(
    "kwargs", [{"wind_power": 21}, {"wind_power": -1, "turbulence_power": 2.5}]
)
def test_unusual_wind_gets_gymnasiums_warnings(kwargs):
    def warnings_of(make):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            make(LANDER, **kwargs).close()
        return [str(each.message) for each in caught if each.category is UserWarning]

    assert warnings_of(kernel) == warnings_of(gymnasium.make) != []


@pytest.mark.filterwarnings("ignore:.*is recommended")
@pytest.mark.parametrize("power", [3e3, 1e7, 1e30])
def test_wind_that_reaches_box2ds_speed_limits_still_agrees(power):
    kwargs = {"enable_wind": True, "wind_power": power / 30, "turbulence_power": power}
    with kernel(LANDER, 3, **kwargs) as envs:
        compare(envs, oracle_for(LANDER, 3, **kwargs), steps=100, inspect=same_figures)


@pytest.mark.filterwarnings("ignore:.*is recommended")
@pytest.mark.parametrize("name", ["wind_power", "turbulence_power"])
@pytest.mark.parametrize("power", [1e300, float("inf"), float("nan")])
def test_wind_that_is_not_finite_is_an_error(name, power):
    with (
        kernel(LANDER, enable_wind=True, **{name: power}) as envs,
        pytest.raises(RuntimeError, match="no longer a finite number"),
    ):
        envs.reset(seed=0)


def test_wind_turned_on_during_an_episode_asks_for_a_reset():
    with kernel(LANDER) as envs:
        envs.reset(seed=0)
        envs.set_attr("enable_wind", True)
        with pytest.raises(RuntimeError, match="reset the env"):
            envs.step(np.array([0]))


@pytest.mark.parametrize(("id", "size"), [(CONTINUOUS, 2), (WALKER, 4)])
def test_extreme_actions_are_clipped_as_in_gymnasium(id, size):
    rows = [[value, -value] * (size // 2) for value in (np.inf, -1e300, 5e-324, -0.0, 0.5)]
    with kernel(id, len(rows)) as envs:
        compare(envs, oracle_for(id, len(rows)), constant(*rows), steps=40)


def test_the_state_of_one_env_is_small():
    assert library.built_in("lunar_lander").state.size < 16 * 1024
    assert library.built_in("bipedal_walker").state.size < 64 * 1024


def test_the_kernels_run_without_box2d_or_pygame():
    program = f"""
import sys
sys.modules["Box2D"] = sys.modules["pygame"] = None
import shmvec
for id in {(LANDER, CONTINUOUS, WALKER, HARDCORE)}:
    with shmvec.make_vec(id, 2) as envs:
        envs.reset(seed=0)
        envs.step(envs.action_space.sample())
        print(envs.backend)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.split() == ["kernel"] * 4, run.stderr
