"""Parameters, states and reset options of the classic-control kernels, held to Gymnasium's envs."""

import re

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import acrobot

import shmvec
from shmvec.oracle import assert_same, oracle_for

pytestmark = pytest.mark.filterwarnings("ignore")  # overflows, and observations outside the space

PARAMETERS = {
    "CartPole-v1": "gravity masscart masspole total_mass length polemass_length force_mag tau "
    "theta_threshold_radians x_threshold",
    "Pendulum-v1": "g m l dt max_speed max_torque",
    "Acrobot-v1": "dt LINK_LENGTH_1 LINK_LENGTH_2 LINK_MASS_1 LINK_MASS_2 LINK_COM_POS_1 "
    "LINK_COM_POS_2 LINK_MOI MAX_VEL_1 MAX_VEL_2 torque_noise_max",
    "MountainCar-v0": "force gravity min_position max_position max_speed goal_position "
    "goal_velocity",
    "MountainCarContinuous-v0": "power min_action max_action min_position max_position max_speed "
    "goal_position goal_velocity",
}
IDS = list(PARAMETERS)
BOX_IDS = ["Pendulum-v1", "MountainCarContinuous-v0"]
STATE_LIMITS = {
    "CartPole-v1": [2.5, 3, 0.3, 3],
    "Pendulum-v1": [50, 9],
    "Acrobot-v1": [4, 4, 13, 29],
    "MountainCar-v0": [1.3, 0.08],
    "MountainCarContinuous-v0": [1.3, 0.08],
}
ACTION_FORMS = {
    "float32": lambda actions: actions.astype(np.float32),
    "float64": lambda actions: actions,
    "list": lambda actions: actions.tolist(),
}
EXTREMES = [0.0, -0.0, -1.0, 5e-324, 1e-200, 1e9, 1e17, 1e200, -1e308, np.inf, -np.inf, np.nan]


def refuses_float32(env_id, name):
    if env_id == "CartPole-v1":
        return name == "tau" or "threshold" in name
    if env_id == "Acrobot-v1":
        return name == "dt" or name.startswith("LINK_")
    return env_id == "MountainCar-v0" and name in ("force", "gravity")


class Pair:
    """A kernel's envs and Gymnasium's, which get the same calls and must give the same answers."""

    def __init__(self, env_id, count, **kwargs):
        self.ours = shmvec.make_vec(env_id, count, backend="kernel", num_workers=0, **kwargs)
        self.theirs = oracle_for(env_id, count, **kwargs)
        self.count = count
        self.rng = np.random.default_rng(0)

    def get_attr(self, name):
        values = self.ours.get_attr(name)
        assert_same(values, self.theirs.get_attr(name), name)
        return values

    def set_attr(self, name, values):
        self.ours.set_attr(name, values)
        self.theirs.set_attr(name, values)

    def reset(self, **kwargs):
        assert_same(self.ours.reset(**kwargs), self.theirs.reset(**kwargs), "reset")
        self.get_attr("state")

    def step(self, actions):
        result = self.ours.step(actions)
        assert_same(result, self.theirs.step(actions), "step")
        self.get_attr("state")
        return result

    def run(self, steps, form="float32"):
        for _ in range(steps):
            self.step(random_actions(self.ours, self.rng, form))


def random_actions(envs, rng, form="float32"):
    space = envs.single_action_space
    if isinstance(space, gymnasium.spaces.Discrete):
        return rng.integers(space.n, size=envs.num_envs)
    return ACTION_FORMS[form](rng.uniform(-1.5, 1.5, (envs.num_envs, 1)) * space.high)


@pytest.fixture(params=["best", "baseline"])
def isa(request, monkeypatch):
    if request.param == "baseline":
        monkeypatch.setenv("SHMVEC_ISA", "baseline")


@pytest.fixture
def make_pair():
    pairs = []

    def make(env_id, count, **kwargs):
        pairs.append(Pair(env_id, count, **kwargs))
        return pairs[-1]

    yield make
    for pair in pairs:
        pair.ours.close()


def scatter_states(pair, env_id, container=np.array):
    limits = np.array(STATE_LIMITS[env_id])
    pair.set_attr(
        "state", [container(pair.rng.uniform(-limits, limits)) for _ in range(pair.count)]
    )


@pytest.mark.parametrize("env_id", IDS)
def test_parameters_start_with_gymnasiums_values_and_types(make_pair, env_id):
    pair = make_pair(env_id, 2)
    for name in PARAMETERS[env_id].split():
        assert len(pair.get_attr(name)) == 2


@pytest.mark.parametrize(
    ("env_id", "form"),
    [(env_id, "float32") for env_id in IDS]
    + [(env_id, form) for env_id in BOX_IDS for form in ("float64", "list")],
)
def test_each_env_follows_its_own_parameters_of_any_type(isa, make_pair, env_id, form):
    pair = make_pair(env_id, 71)  # a full column, a whole group and a padded one
    for name in PARAMETERS[env_id].split():
        default = pair.get_attr(name)[0] or 0.01
        types = [float, float, np.float64] + [np.float32] * (not refuses_float32(env_id, name))
        values = default * pair.rng.uniform(0.7, 1.3, pair.count)
        pair.set_attr(name, [types[pair.rng.integers(len(types))](value) for value in values])
    pair.reset(seed=1)
    pair.run(8, form)
    for container in (np.array, tuple, np.ndarray.tolist):
        scatter_states(pair, env_id, container)
        pair.run(4, form)


@pytest.mark.parametrize(
    ("env_id", "name", "values"),
    [
        ("CartPole-v1", "kinematics_integrator", ["euler", "semi-implicit euler", "eulerian"]),
        ("CartPole-v1", "_sutton_barto_reward", [True, False, True]),
        ("Acrobot-v1", "book_or_nips", ["nips", "book", "nipsy"]),
        ("Acrobot-v1", "AVAIL_TORQUE", [[-2.0, 0.5, 3], [0, 1, 2], [np.float64(0.1), 0.0, -1]]),
        ("Acrobot-v1", "torque_noise_max", [0.0, 0.5, -1.0]),
    ],
)
def test_each_env_follows_its_own_variant(isa, make_pair, env_id, name, values):
    pair = make_pair(env_id, 6, max_episode_steps=30)
    pair.get_attr(name)
    pair.set_attr(name, values * 2)
    assert list(pair.get_attr(name)) == values * 2
    pair.reset(seed=2)
    pair.run(70)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 63, 64, 65, 131])
def test_any_number_of_envs_fits_the_lanes(make_pair, count):
    pair = make_pair("CartPole-v1", count)
    pair.reset(seed=3)
    pair.run(20)


def test_cartpole_is_exact_at_any_angle(make_pair):
    pair = make_pair("CartPole-v1", 16)
    pair.set_attr("theta_threshold_radians", np.inf)
    pair.reset(seed=4, options={"low": -2, "high": 2})
    pair.run(60)


def test_cartpole_counts_its_steps_beyond_termination(make_pair):
    pair = make_pair("CartPole-v1", 3)
    pair.reset(seed=0)
    assert pair.get_attr("steps_beyond_terminated") == (None, None, None)
    pair.set_attr("steps_beyond_terminated", [None, 0, 5])
    pair.set_attr("state", [np.array([3.0, 0, 0, 0])] * 3)
    assert pair.step(np.zeros(3, int))[1].tolist() == [1, 0, 0]
    assert pair.get_attr("steps_beyond_terminated") == (0, 1, 6)
    pair.run(1)
    assert pair.get_attr("steps_beyond_terminated") == (None, None, None)


@pytest.mark.parametrize("form", ACTION_FORMS)
def test_pendulum_remembers_its_last_torque_until_a_reset(make_pair, form):
    pair = make_pair("Pendulum-v1", 5, max_episode_steps=2)
    pair.reset(seed=0)
    for has_torque in (False, True, True, False):
        assert (pair.get_attr("last_u")[0] is not None) == has_torque
        pair.run(1, form)


def test_acrobot_terminates_exactly_at_the_line(make_pair):
    pair = make_pair("Acrobot-v1", 64)
    pair.set_attr("dt", 0.0)
    pair.reset(seed=0)
    theta1 = pair.rng.uniform(1.7, 3, 64)
    theta2 = np.arccos(-1 - np.cos(theta1)) - theta1
    pair.set_attr("state", [np.array([a, b, 0, 0]) for a, b in zip(theta1, theta2, strict=True)])
    assert 0 < pair.step(np.ones(64, int))[2].sum() < 64


def test_acrobot_wraps_an_angle_of_many_turns(make_pair):
    pair = make_pair("Acrobot-v1", 8)
    pair.reset(seed=0, options={"low": -1e5, "high": 1e5})
    pair.set_attr("state", [state * [1, 1, 0, 0] for state in pair.get_attr("state")])
    pair.run(2)


@pytest.mark.parametrize("env_id", ["MountainCar-v0", "MountainCarContinuous-v0"])
def test_the_left_wall_stops_the_car(make_pair, env_id):
    pair = make_pair(env_id, 5)
    pair.reset(seed=0)
    pair.set_attr("state", [np.array([-1.19, -0.05])] * 5)
    pair.run(1)
    assert [state[1] for state in pair.get_attr("state")] == [0] * 5
    pair.run(3)


@pytest.mark.parametrize("env_id", IDS)
def test_state_before_a_reset_is_as_in_gymnasium(make_pair, env_id):
    pair = make_pair(env_id, 2)
    if env_id in ("CartPole-v1", "Acrobot-v1"):
        assert pair.get_attr("state") == (None, None)
    else:
        for envs in (pair.ours, pair.theirs):
            with pytest.raises(AttributeError, match="state"):
                envs.get_attr("state")


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist])
def test_a_state_that_is_read_and_set_again_changes_nothing(make_pair, env_id, container):
    pair = make_pair(env_id, 7)
    pair.reset(seed=0)
    scatter_states(pair, env_id, container)
    for _ in range(2):
        pair.ours.set_attr("state", pair.ours.get_attr("state"))
        pair.run(1)


@pytest.mark.parametrize("env_id", IDS)
def test_a_float32_is_reproduced_or_refused(make_pair, env_id):
    pair = make_pair(env_id, 8)
    pair.reset(seed=0)
    for name in PARAMETERS[env_id].split():
        if refuses_float32(env_id, name):
            with pytest.raises((TypeError, ValueError), match="float32"):
                pair.ours.set_attr(name, np.float32(0.3))
    if env_id in ("Acrobot-v1", "MountainCarContinuous-v0"):
        scatter_states(pair, env_id, np.float32)
        assert pair.get_attr("state")[0].dtype == np.float32
    else:
        with pytest.raises(TypeError, match="float32"):
            scatter_states(pair, env_id, np.float32)
    pair.run(2)


@pytest.mark.parametrize(
    "state", [None, 1.0, "abcd", [0.0] * 3, [0.0, 0, 0, "1"], np.zeros((4, 1))]
)
def test_a_malformed_state_is_refused_and_changes_nothing(make_pair, state):
    pair = make_pair("CartPole-v1", 2)
    pair.reset(seed=0)
    with pytest.raises((TypeError, ValueError), match="state"):
        pair.ours.set_attr("state", [state, state])
    pair.run(1)


@pytest.mark.parametrize("env_id", IDS)
def test_bad_reset_options_raise_gymnasiums_errors(make_pair, env_id):
    low, high = ("x_init", "y_init") if env_id == "Pendulum-v1" else ("low", "high")
    pair = make_pair(env_id, 2)
    for options in (
        {low: "wide"},
        {high: None},
        {low: 2, high: -2},
        {low: np.nan},
        {high: np.inf},
        {low: -1e308, high: 1e308},
        {low: 0.0, high: -0.0},
    ):
        with pytest.raises((ValueError, OverflowError)) as expected:
            pair.theirs.reset(options=options)
        with pytest.raises(expected.type, match=re.escape(str(expected.value))):
            pair.ours.reset(options=options)
    pair.reset(seed=0, options={low: "0.25", high: np.float32(0.3), "unknown": 1})
    pair.run(2)


@pytest.mark.parametrize("env_id", IDS)
def test_extreme_values_give_gymnasiums_result_wherever_it_has_one(env_id, isa, monkeypatch):
    def wrap_or_give_up(x, low, high, wrap=acrobot.wrap):
        if abs(x) > 1e5:
            raise OverflowError("too many turns to wait for")
        return wrap(x, low, high)

    start = np.array(STATE_LIMITS[env_id]) / 7
    targets = [*PARAMETERS[env_id].split(), *range(len(start))]
    changes = [(target, value) for target in targets for value in EXTREMES]
    references = [gymnasium.make(env_id).unwrapped for _ in changes]
    for seed, (env, (target, value)) in enumerate(zip(references, changes, strict=True)):
        env.reset(seed=seed)
        env.state = start.copy()
        if isinstance(target, str):
            setattr(env, target, value)
        else:
            env.state[target] = value

    with shmvec.make_vec(env_id, len(changes), backend="kernel", num_workers=0) as envs:
        envs.reset(seed=0)
        for name in [*PARAMETERS[env_id].split(), "state"]:
            envs.set_attr(name, [getattr(env, name) for env in references])
        actions = random_actions(envs, np.random.default_rng(0))
        obs, rewards, terminated, _, _ = envs.step(actions)
        states = envs.get_attr("state")
        for _ in range(20):
            envs.step(actions)

    monkeypatch.setattr(acrobot, "wrap", wrap_or_give_up)
    compared = 0
    for i, env in enumerate(references):
        try:
            expected = env.step(actions[i])
        except (ArithmeticError, ValueError):
            continue
        assert_same(
            [obs[i], float(rewards[i]), bool(terminated[i]), states[i]],
            [expected[0], float(expected[1]), expected[2], env.state],
            f"with {changes[i]}, result",
        )
        compared += 1
    assert compared > 0.6 * len(changes)
