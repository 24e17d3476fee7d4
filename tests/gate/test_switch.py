"""The drop-in class runs a kernel exactly when that changes no result."""

import logging
import time
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv, acrobot, pendulum

import shmvec
from shmvec.envs import catalogue
from shmvec.gate import values
from shmvec.oracle import assert_same
from tests.envs.ids import with_slow, without_atari
from tests.gate.factories import check, doubled, made, setting


@pytest.mark.parametrize("id", with_slow(without_atari()))
def test_every_stock_env_switches(id):
    factories = [made(id, wrappers.RecordEpisodeStatistics)] * 2
    check(factories, "kernel", steps=3, shared_memory=False)  # which a custom space needs


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_statistics_are_kept_by_the_kernel(mode):
    wrap = partial(wrappers.RecordEpisodeStatistics, buffer_length=2, stats_key="run")
    check([made(then=wrap)] * 3, "kernel", autoreset_mode=mode, steps=80)
    with shmvec.make_vec("CartPole-v1", 2, wrappers=[wrap]) as envs:
        assert envs.backend == "kernel"
        assert envs.get_attr("return_queue")[0].maxlen == 2


@pytest.mark.parametrize("workers", [None, 0, 2])
def test_each_envs_arguments_and_changes_carry_over(workers):
    factories = [
        made("Pendulum-v1", g=3.0),
        made("Pendulum-v1", max_episode_steps=5),
        made("Pendulum-v1", setting("m", np.float64(1.25))),
        made("Pendulum-v1", lambda env: env.set_wrapper_attr("l", 2), disable_env_checker=True),
        partial(PendulumEnv, g=7.0),
    ]
    check(factories, "kernel", num_workers=workers)


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("id", ["CartPole-v1", "Acrobot-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_an_env_that_its_factory_seeded_and_stepped_goes_on_from_there(id):
    def prepare(seed, env):
        env.reset(seed=seed)
        env.action_space.seed(seed)
        if id != "Blackjack-v1":
            env.step(0)

    factories = [made(id, partial(prepare, seed), max_episode_steps=9) for seed in (4, 5)]
    theirs = gymnasium.vector.AsyncVectorEnv(factories)
    with shmvec.AsyncVectorEnv(factories) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        assert envs.np_random_seed == (4, 5)
        assert_same(*([s.np_random for s in e.get_attr("action_space")] for e in (envs, theirs)))
        for _ in range(25):
            actions = envs.action_space.sample()
            assert_same(actions, theirs.action_space.sample())
            assert_same(envs.step(actions)[:4], theirs.step(actions)[:4])
        assert_same(envs.reset()[0], theirs.reset()[0])
    theirs.close()


def test_attributes_are_served_after_the_switch():
    def label(env):
        env.unwrapped.task = {"name": "balance"}
        env.worker_id = 3

    with shmvec.AsyncVectorEnv([made(then=label)] * 2) as envs:
        assert envs.backend == "kernel"
        assert envs.get_attr("task") == ({"name": "balance"},) * 2
        assert envs.get_attr("worker_id") == (3, 3)
        assert envs.get_attr("screen_width") == (600, 600)
        assert envs.call("get_wrapper_attr", "tau") == (0.02, 0.02)
        with pytest.raises(AttributeError, match='backend="python"'):
            _ = envs.parent_pipes
    with (
        shmvec.AsyncVectorEnv([made("LunarLander-v3")]) as envs,
        pytest.raises(AttributeError, match='backend="python"'),
    ):
        envs.reset()
        envs.get_attr("lander")


class Subclass(CartPoleEnv):
    pass


class Limit(wrappers.TimeLimit):
    pass


class Doubling(float):
    def __mul__(self, other):
        return 2 * float(self) * other


def with_a_head_start(env):
    env = wrappers.RecordEpisodeStatistics(env)
    env.return_queue.append(1.0)
    return env


class Dice(np.random.Generator):
    def uniform(self, *args, **kwargs):
        return super().uniform(*args, **kwargs) / 2


def other_generator(env):
    env.unwrapped.np_random = np.random.Generator(np.random.Philox(0))


@pytest.mark.parametrize(
    "factory",
    [
        made(then=lambda env: wrappers.ClipReward(env, 0, 0.5)),
        made(then=lambda env: Limit(env, 5)),
        made(then=lambda env: wrappers.TimeLimit(env, 5)),
        made(then=lambda env: setattr(env, "step", doubled(env.step))),
        made(then=lambda env: setattr(env, "gravity", 1.0)),
        made(then=lambda env: setattr(env, "_max_episode_steps", -1)),
        made(then=lambda env: setattr(env, "_max_episode_steps", np.int8(5))),
        made(then=with_a_head_start),
        lambda: wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(CartPoleEnv()), 5),
    ],
)
def test_wrappers_that_the_runtime_does_not_know_are_translated(factory):
    check([factory, factory], "kernel", "translated")


@pytest.mark.parametrize(
    ("factory", "reason"),
    [
        (Subclass, "no kernel for Subclass"),
        (made(render_mode="rgb_array_list"), "`render` is not translated"),
        (made(then=lambda env: setting("step", doubled(env.unwrapped.step))(env)), "`step`"),
        (made(then=setting("_max_episode_steps", 5)), "does not see it"),
        (made(then=setting("hook", print)), "`hook` is a builtin"),
        (made(then=other_generator), "PCG64"),
        (made(then=lambda env: setting("np_random", Dice(np.random.PCG64(0)))(env)), "PCG64"),
        (made(then=setting("force_mag", np.uint8(10))), "`force_mag` a uint8"),
        (made(then=setting("tau", Doubling(0.02))), "`tau` is a Doubling"),
        (made(then=lambda env: setattr(env.action_space, "contains", np.isreal)), "action_space"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_unusual_env_keeps_all_in_python(factory, reason):
    check([factory, factory], "python", reason)
    check([made(render_mode=factory().render_mode), factory], "python", reason, steps=1)


@pytest.mark.kernels("FrozenLake-v1")
def test_a_changed_table_stays_in_python():
    def shortcut(env):
        env.unwrapped.P[0] = {action: [(1.0, 15, 5, True)] for action in range(4)}

    check([made("FrozenLake-v1", shortcut)] * 2, "python", "`P`")


def test_envs_with_and_without_statistics_are_translated():
    check([made(), made(then=wrappers.RecordEpisodeStatistics)], "kernel", "translated")


@pytest.mark.parametrize(
    ("id", "owner", "name", "value"),
    [
        ("Pendulum-v1", pendulum, "DEFAULT_X", 1.0),
        ("Pendulum-v1", pendulum, "angle_normalize", lambda x: x),
        ("Pendulum-v1", PendulumEnv, "step", doubled(PendulumEnv.step)),
        ("Pendulum-v1", wrappers.TimeLimit, "step", doubled(wrappers.TimeLimit.step)),
        ("Pendulum-v1", gymnasium.Wrapper, "step", doubled(gymnasium.Wrapper.step)),
        (
            "Pendulum-v1",
            gymnasium.utils.seeding,
            "np_random",
            lambda s: (np.random.default_rng(1), 1),
        ),
        ("Acrobot-v1", acrobot.AcrobotEnv, "LINK_MASS_1", 2.0),
        ("Acrobot-v1", acrobot, "pi", 3.0),
    ],
)
def test_a_patched_class_or_module_stays_in_python(monkeypatch, id, owner, name, value):
    monkeypatch.setattr(owner, name, value)
    check([made(id)] * 2, "python", name, steps=5)
    with shmvec.make_vec(id, 1) as envs:
        assert envs.backend == "python"


def test_a_patch_that_only_the_worker_sees_stays_in_python():
    def patching():
        pendulum.DEFAULT_X = 0.0
        return gymnasium.make("Pendulum-v1")

    with shmvec.AsyncVectorEnv([made("Pendulum-v1"), patching]) as envs:
        assert envs.backend_reason.startswith("Env 1: ")
        assert envs.reset(seed=0)[0][1, :2].tolist() == [1, 0]


def test_another_version_of_the_env_stays_in_python(monkeypatch):
    monkeypatch.setattr(catalogue, "_verified", dict)
    check([made()], "python", f"Gymnasium {gymnasium.__version__} differs", steps=1)


def test_backend_kernel_is_an_error_that_says_why():
    for workers in (None, 1):
        with pytest.raises(ValueError, match="no kernel for Subclass"):
            shmvec.AsyncVectorEnv([Subclass], backend="kernel", num_workers=workers)


def test_the_reason_is_logged_once(caplog):
    with caplog.at_level(logging.INFO, "shmvec"), shmvec.AsyncVectorEnv([Subclass] * 2) as envs:
        envs.reset()
    assert [envs.backend_reason in record.getMessage() for record in caplog.records] == [True]


def test_an_episode_that_the_factory_began_is_timed_from_then():
    def begin(env):
        env = wrappers.RecordEpisodeStatistics(env)
        env.reset()
        return env

    start = time.monotonic()
    with shmvec.AsyncVectorEnv([made(then=begin, max_episode_steps=1)]) as envs:
        assert envs.backend == "kernel"
        assert 0 <= envs.step([0])[4]["episode"]["t"][0] <= time.monotonic() - start


@pytest.mark.parametrize("mode", ["same", "different"])
def test_factories_that_draw_from_a_global_generator_get_gymnasiums_draws(mode):
    def factory():
        env = gymnasium.make("Pendulum-v1", g=np.random.uniform(5, 15))
        env.action_space.seed(np.random.randint(999))
        return env

    found = []
    for constructor in (shmvec.AsyncVectorEnv, gymnasium.vector.AsyncVectorEnv):
        np.random.seed(0)
        envs = constructor([factory] * 2, observation_mode=mode)
        found.append((envs.get_attr("g"), envs.action_space.sample()))
        envs.close()
    assert_same(*found)


def test_box2d_objects_compare_by_their_members_and_not_their_addresses():
    worlds = [gymnasium.make("BipedalWalker-v3").unwrapped.world for _ in range(3)]

    class Elsewhere(type(worlds[0])):
        __module__ = "Box2D"

        def __repr__(self):
            return f"{super().__repr__()} at {id(self):#x}"

    assert values.alike(Elsewhere(), Elsewhere(), ("Box2D",))
    worlds[2].gravity = (0, -1)
    assert [values.alike(worlds[0], world, ("Box2D",)) for world in worlds[1:]] == [True, False]


def test_an_integer_limit_of_zero_keeps_the_sign_of_its_zeros():
    check([made("MountainCar-v0", setting("max_speed", 0))], "python", "integer 0")
    check([made("MountainCar-v0", setting("max_speed", 0.0))], "kernel")


def test_packed_envs_that_share_a_generator_stay_in_python():
    shared = np.random.default_rng(0)
    factories = [made(then=setting("np_random", shared))] * 2
    with shmvec.AsyncVectorEnv(factories, num_workers=1) as envs:
        assert envs.backend_reason == "Envs 0 and 1 share a generator or their state."
    with shmvec.AsyncVectorEnv(factories) as envs:  # a process each, so a copy each
        assert envs.backend == "kernel"


def test_state_with_two_names_stays_in_python():
    def deal(env):
        env.reset(seed=0)
        env.unwrapped.dealer = env.unwrapped.player

    check([made("Blackjack-v1", deal)], "python", "also part of another attribute")


@pytest.mark.parametrize("checker", [None, True, False])
@pytest.mark.parametrize("wrap", [[], [partial(wrappers.RecordEpisodeStatistics, buffer_length=3)]])
def test_each_envs_spec_is_the_one_that_gymnasium_makes(checker, wrap):
    arguments = {"wrappers": wrap, "disable_env_checker": checker, "max_episode_steps": 7, "g": 2}
    theirs = gymnasium.make_vec("Pendulum-v1", 1, "sync", **arguments)
    with shmvec.make_vec("Pendulum-v1", 1, backend="kernel", **arguments) as envs:
        assert envs.get_attr("spec") == theirs.get_attr("spec")


def test_too_many_random_maps_are_refused_before_they_are_drawn():
    with pytest.raises(MemoryError, match="num_envs"):
        shmvec.make_vec("FrozenLake-v1", 10**9, map_name=None)


def test_a_seed_that_is_no_int_keeps_the_python_envs():
    def make():
        env = gymnasium.make("CartPole-v1")
        env.reset(seed=1)
        env.unwrapped._np_random_seed = 1.0
        return env

    check([make], "python", "seed is a float", steps=2)
