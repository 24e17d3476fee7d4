"""`shmvec.sb3.VecEnv`, beside SB3's own `DummyVecEnv`."""

import contextlib
import csv
import math
import sys
import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

import shmvec
from shmvec.oracle import assert_same
from shmvec.transport import host
from tests.backends.python.envs import Scripted, fingerprint

backends = pytest.mark.parametrize("backend", ["kernel", "python"])
torch.set_num_threads(1)


@pytest.fixture
def closing():
    with contextlib.ExitStack() as stack:
        yield lambda venv: stack.enter_context(contextlib.closing(venv))


@pytest.fixture
def pair(closing):
    """Makes ours and SB3's, from the same arguments."""

    def make(id, backend="auto", count=3, **kwargs):
        ours = {"vec_env_cls": shmvec.sb3.VecEnv, "vec_env_kwargs": {"backend": backend}}
        return [closing(make_vec_env(id, count, seed=4, **kwargs, **own)) for own in (ours, {})]

    return make


def by_value(info):
    """A number's type is its column's, and `t` is the clock's."""
    return {
        key: by_value(value) if isinstance(value, dict) else np.array(value, float)
        for key, value in info.items()
        if key != "t"
    }


def assert_in_step(ours, theirs, steps):
    assert_same(ours.reset(), theirs.reset())
    theirs.action_space.seed(0)
    kept = ([], [])
    for _ in range(steps):
        actions = np.array([theirs.action_space.sample() for _ in range(theirs.num_envs)])
        for venv, own in zip((ours, theirs), kept, strict=True):
            own.append((*venv.step(actions), list(venv.unwrapped.reset_infos)))
    # Compared only now, since SB3 keeps what it is given.
    assert_same(
        *([(*step[:3], [*map(by_value, step[3] + step[4])]) for step in own] for own in kept)
    )
    assert any(step[2].any() for step in kept[0]), "no episode ended"


class Tagged(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        self.options = options
        return self.env.reset(seed=seed)

    def scaled(self, value, name=1):
        return value * name


class SubTagged(Tagged):
    pass


@pytest.mark.parametrize(
    ("id", "backend", "algorithm"),
    [
        ("CartPole-v1", "kernel", PPO),
        ("CartPole-v1", "python", PPO),
        ("LunarLander-v3", "kernel", PPO),
        ("Pendulum-v1", "kernel", PPO),
        ("CartPole-v1", "kernel", DQN),
    ],
)
def test_training_ends_with_the_weights_that_dummy_vec_env_gives(pair, id, backend, algorithm):
    results = []
    for venv in pair(id, backend, 4):
        settings = {"n_steps": 128, "n_epochs": 2} if algorithm is PPO else {}
        model = algorithm("MlpPolicy", venv, seed=1, device="cpu", **settings)
        before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().clone()
        model.learn(1024)
        after = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()
        assert not torch.equal(before, after) and model.ep_info_buffer
        results.append((after.numpy(), [(each["r"], each["l"]) for each in model.ep_info_buffer]))
    assert_same(*results)


@backends
@pytest.mark.parametrize("id", ["CartPole-v1", "Taxi-v4", "FrozenLake-v1", "BipedalWalker-v3"])
def test_steps_infos_and_statistics_are_dummy_vec_envs(pair, id, backend):
    ours, theirs = pair(id, backend, env_kwargs={"max_episode_steps": 17})
    assert ours.vector_env.backend == backend
    for _ in range(2):  # the second reset has no seed, and cuts episodes short
        assert_in_step(ours, theirs, 60)
    for name in ("get_episode_lengths", "get_total_steps"):
        assert ours.env_method(name, indices=[2, 0]) == theirs.env_method(name, indices=[2, 0])
    assert ours.get_attr("episode_returns") == theirs.get_attr("episode_returns")


def test_a_long_episodes_return_is_summed_as_the_monitor_sums_it(pair, monkeypatch):
    """The built-in `sum` is compensated from Python 3.12 on, and `fsum` stands in for that."""
    for module in (shmvec.sb3.monitors, sys.modules[Monitor.__module__]):
        monkeypatch.setattr(module, "sum", math.fsum, raising=False)
    ours, theirs = pair("Pendulum-v1", "kernel", 2, env_kwargs={"max_episode_steps": 300})
    assert_in_step(ours, theirs, 610)
    assert ours.get_attr("episode_returns") == theirs.get_attr("episode_returns")


@pytest.mark.parametrize("recorder", ["Monitor", "vector wrapper"])
@pytest.mark.parametrize("cut", ["set_state", "reset", "env_method"])
def test_an_episode_is_counted_from_a_reset_made_underneath(closing, recorder, cut):
    if recorder == "Monitor":
        venv = closing(make_vec_env("MountainCar-v0", 2, vec_env_cls=shmvec.sb3.VecEnv))
    else:
        envs = shmvec.make_vec("MountainCar-v0", 2, autoreset_mode="SameStep")
        venv = closing(shmvec.sb3.VecEnv(gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)))
    core = venv.vector_env.unwrapped
    venv.reset()
    start = core.get_state(1)
    for _ in range(150):
        venv.step(np.ones(2, int))
    if cut == "set_state":
        core.set_state(start, 1)
    elif cut == "reset":
        core.reset(options={"reset_mask": np.array([False, True])})
    else:
        venv.env_method("reset", indices=1)
    infos = [info for _ in range(200) for info in venv.step(np.ones(2, int))[3]]
    episodes = [(info["episode"]["r"], info["episode"]["l"]) for info in infos if "episode" in info]
    assert episodes == [(-200, 200)] * 2


@pytest.mark.parametrize(
    "infos",
    [
        [{"score": 5, "_score": 2.5}, {"_hidden": 1}, {"a": {"b": 1, "_b": 2}}],
        [{"final_info": {"won": True}}, {"final_obs": 3}, {"infos": 1, "final_infos": 2}],
        [{"x": 1}, {"x": np.float64(0.5)}, {"x": None}],
        [{"a": np.bool_(1), "b": np.array(2)}, {"b": np.ones(2), "a": True}, {"a": {}, 3: "c"}],
    ],
    ids=["masks", "finals", "types", "shapes"],
)
@pytest.mark.parametrize("ready_made", [False, True])
def test_a_python_envs_infos_arrive_just_as_it_gave_them(closing, infos, ready_made):
    def make(info):
        return Scripted(
            lambda env, _: {"info": dict(info), "terminated": env.steps == 2},
            lambda _: {"info": dict(info)},
        )

    factories = [partial(make, info) for info in infos]
    given = shmvec.AsyncVectorEnv(factories, autoreset_mode="SameStep") if ready_made else factories
    seen = []
    for venv in (closing(shmvec.sb3.VecEnv(given)), DummyVecEnv(factories)):
        venv.seed(0)
        venv.reset()
        steps = [list(venv.reset_infos), venv.step([0] * 3)[3]]
        venv.step_async([0] * 3)
        steps += [venv.step_wait()[3], venv.reset_infos, venv.env_method("reset", indices=1)[0][1]]
        seen.append(fingerprint(steps))
    assert seen[0] == seen[1]


def test_the_vector_env_underneath_still_batches_its_infos(pair):
    ours, _ = pair("FrozenLake-v1", "python")
    ours.reset()
    assert ours.vector_env.reset()[1]["prob"].tolist() == [1] * 3


@pytest.mark.parametrize(("count", "size"), [(10**6, 2), (10**4, 10**6)])
def test_more_envs_than_fit_are_refused(monkeypatch, count, size):
    monkeypatch.setattr(host, "available_memory", lambda: 2**30)
    factory = partial(Scripted, observation_space=spaces.Box(0, 1, (size,)))
    with pytest.raises(MemoryError, match="Lower num_envs"):
        shmvec.sb3.VecEnv([factory] * count, num_workers=2)


@pytest.mark.parametrize("options", [{}, {"copy": False}, {"final_obs": "dense", "ring_size": 1}])
def test_a_ready_made_vector_env_works_with_any_options(closing, options):
    def make():
        return RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))

    envs = shmvec.make_vec(
        "CartPole-v1", 3, autoreset_mode="SameStep", wrappers=[RecordEpisodeStatistics], **options
    )
    ours, theirs = closing(shmvec.sb3.VecEnv(envs)), DummyVecEnv([make] * 3)
    assert ours.seed(8) == theirs.seed(8)
    assert_in_step(ours, theirs, 50)
    assert ours.env_is_wrapped(Monitor) == [False] * 3
    assert ours.env_is_wrapped(RecordEpisodeStatistics, 1) == [True]


def test_gymnasiums_vector_wrappers_are_kept(closing):
    envs = shmvec.make_vec("CartPole-v1", 2, autoreset_mode="SameStep")
    doubled = gymnasium.wrappers.vector.TransformReward(envs, lambda reward: 2 * reward)
    venv = closing(VecMonitor(shmvec.sb3.VecEnv(doubled)))
    venv.reset()
    assert venv.step(np.zeros(2, int))[1].tolist() == [2, 2]


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
@pytest.mark.parametrize("wrap", [VecNormalize, VecMonitor, partial(VecFrameStack, n_stack=3)])
def test_sb3s_wrappers_give_the_same_results(pair, wrap):
    assert_in_step(*map(wrap, pair("CartPole-v1")), 60)


def test_evaluate_policy_sees_the_monitor(pair):
    ours, theirs = pair("CartPole-v1")
    model = PPO("MlpPolicy", "CartPole-v1", seed=0, device="cpu")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scores = [evaluate_policy(model, v, 7, return_episode_rewards=True) for v in (ours, theirs)]
    assert scores[0] == scores[1]


def test_a_monitor_with_more_to_do_stays_on(pair, tmp_path):
    ours, theirs = pair("FrozenLake-v1", monitor_kwargs={"info_keywords": ("prob",)})
    assert ours.env_is_wrapped(Monitor) == [True] * 3
    assert_in_step(ours, theirs, 30)
    venv = make_vec_env("CartPole-v1", monitor_dir=tmp_path, vec_env_cls=shmvec.sb3.VecEnv)
    venv.reset()
    episodes = sum(venv.step(np.ones(1, int))[2][0] for _ in range(40))
    venv.close()
    assert len((tmp_path / "0.monitor.csv").read_text().splitlines()) == 2 + episodes > 2


@pytest.mark.parametrize("wrapper", [None, gymnasium.wrappers.NormalizeReward])
def test_a_monitor_with_files_keeps_the_kernel_and_writes_the_same(closing, tmp_path, wrapper):
    venvs = [
        closing(
            make_vec_env(
                "FrozenLake-v1",
                3,
                seed=4,
                monitor_dir=str(tmp_path / name),
                monitor_kwargs={"info_keywords": ("prob",)},
                wrapper_class=wrapper,
                vec_env_cls=kind,
            )
        )
        for name, kind in (("ours", shmvec.sb3.VecEnv), ("theirs", DummyVecEnv))
    ]
    assert venvs[0].vector_env.backend == "kernel", venvs[0].vector_env.backend_reason
    assert_in_step(*venvs, steps=100)
    assert_same(*(venv.env_method("get_episode_rewards") for venv in venvs))

    def rows(name):
        files = [path.read_text().splitlines() for path in sorted((tmp_path / name).iterdir())]
        return [[row[:2] + row[3:] for row in csv.reader(lines[1:])] for lines in files]

    assert rows("ours") == rows("theirs") and len(rows("ours")[2]) > 5


def test_envs_with_and_without_a_monitor_can_be_mixed(closing):
    factories = [
        lambda: Monitor(gymnasium.make("CartPole-v1")),
        lambda: gymnasium.make("CartPole-v1"),
    ]
    ours, theirs = closing(shmvec.sb3.VecEnv(factories)), DummyVecEnv(factories)
    assert ours.env_is_wrapped(Monitor) == [True, False]
    assert ours.seed(0) == theirs.seed(0)
    assert_in_step(ours, theirs, 60)


@backends
def test_each_env_gets_its_own_reset_options_once(pair, backend):
    ours, theirs = pair("CartPole-v1", backend)
    for options in ([{"low": 0.1, "high": 0.2}, {}, {"low": -0.2}], {"high": 0.0}, None):
        for venv in (ours, theirs):
            venv.set_options(options)
        for _ in range(2):
            assert_same(ours.reset(), theirs.reset())


def test_an_env_without_options_gets_none(pair):
    for venv in pair("CartPole-v1", wrapper_class=Tagged):
        venv.set_options([{"a": 1}, {}, {"a": 2}])
        venv.reset()
        assert venv.get_attr("options") == [{"a": 1}, None, {"a": 2}]


@backends
def test_attributes_and_methods_go_by_indices(pair, backend):
    ours, theirs = pair("CartPole-v1", backend)
    ours.set_attr("gravity", 3.0, indices=[2])
    ours.set_attr("goals", [1, 2], indices=iter([0, 1]))
    assert ours.get_attr("gravity") == [9.8, 9.8, 3.0]
    assert ours.get_attr("goals", 1) == [[1, 2]]
    assert ours.env_method("get_wrapper_attr", "gravity", indices=(2, 0)) == [3.0, 9.8]
    assert [*map(ours.has_attr, ("gravity", "get_total_steps", "goals"))] == [True, True, False]
    with pytest.raises(AttributeError, match="nothing"):
        ours.get_attr("nothing")
    assert_same(ours.reset(), theirs.reset())
    assert_same(*(venv.env_method("reset", seed=3, indices=1) for venv in (ours, theirs)))
    assert_same(ours.render(), theirs.render())
    for kind in (Monitor, TimeLimit, gymnasium.Wrapper, RecordEpisodeStatistics, Tagged):
        assert ours.env_is_wrapped(kind, [0, 2]) == theirs.env_is_wrapped(kind, [0, 2])


class Homemade(gymnasium.Env):
    """As many are written for SB3: it takes no options, and draws from the global generators."""

    observation_space = spaces.Box(0, 1, (2,), np.float64)

    def __init__(self, action_space=None):
        self.action_space = action_space or spaces.Discrete(2)

    def reset(self, seed=None):
        return np.array([np.random.rand(), torch.rand(1, dtype=float).item()]), {}

    def step(self, action):
        self.action = action
        return np.zeros(2), torch.ones(10**6).sum().item(), False, False, {}


@pytest.mark.parametrize("backend", ["auto", "python"])
def test_an_env_need_not_take_reset_options(pair, backend):
    for venv in pair(Homemade, backend):
        assert venv.reset().shape == (3, 2)
        assert venv.env_method("reset", indices=1)[0][0].shape == (2,)


def test_each_worker_draws_its_own_numbers_from_the_global_generators(closing):
    assert len(set(closing(shmvec.sb3.VecEnv([Homemade] * 3)).reset().flat)) == 6


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_factorys_seed_for_a_global_generator_holds(closing, num_workers):
    factories = [lambda: np.random.seed(3) or Homemade(), Homemade]
    venv = closing(shmvec.sb3.VecEnv(factories, num_workers=num_workers))
    assert_same(venv.reset()[:, 0], np.random.RandomState(3).rand(2))


@pytest.mark.timeout(60)
def test_an_env_can_use_torch_though_the_caller_has_started_its_threads(closing, request):
    request.addfinalizer(partial(torch.set_num_threads, 1))
    torch.set_num_threads(2)
    Homemade().step(0)
    venv = closing(shmvec.sb3.VecEnv([Homemade] * 2))
    venv.reset()
    assert venv.step(np.zeros(2, int))[1].tolist() == [10**6] * 2


def test_a_factory_may_return_an_env_that_is_already_made(closing, tmp_path):
    env = closing(Monitor(gymnasium.make("CartPole-v1"), str(tmp_path)))
    venv = closing(shmvec.sb3.VecEnv([lambda: env]))
    venv.reset()
    episodes = sum(venv.step(np.ones(1, int))[2][0] for _ in range(40))
    assert len((tmp_path / "monitor.csv").read_text().splitlines()) == 2 + episodes > 2


@pytest.mark.parametrize(
    ("space", "actions"),
    [
        (spaces.Tuple([spaces.Discrete(9)] * 2), [(1, 2), (3, 4)]),
        (
            spaces.Dict(gear=spaces.Discrete(9), push=spaces.Box(0, 9, (2,))),
            [{"gear": n, "push": np.float32([n, 5])} for n in (1, 2)],
        ),
        (
            spaces.Dict(a=spaces.Discrete(9), b=spaces.Discrete(9)),
            [{"b": 1, "a": 2}, {"a": 3, "b": 4, "extra": 5}],
        ),
        (spaces.Tuple([spaces.Discrete(9)] * 2), [[1, 2], np.array([3, 4])]),
    ],
    ids=["Tuple", "Dict", "Dict-in-any-order", "Tuple-as-lists"],
)
@pytest.mark.parametrize("wrap", [lambda venv: venv, VecMonitor], ids=["step", "step_async"])
def test_composite_actions_are_given_env_by_env(closing, space, actions, wrap):
    venv = closing(wrap(shmvec.sb3.VecEnv([partial(Homemade, space)] * 2)))
    venv.reset()
    with pytest.raises(ValueError, match="one action for each of 2 envs"):
        venv.step(actions[:1])
    venv.step(actions)
    assert fingerprint(venv.get_attr("action")) == fingerprint(actions)


def test_the_vector_wrappers_episode_statistics_reach_sb3(closing):
    envs = shmvec.make_vec("CartPole-v1", 3, autoreset_mode="SameStep")
    ours = closing(shmvec.sb3.VecEnv(gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)))
    theirs = DummyVecEnv([lambda: RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))] * 3)
    assert ours.seed(8) == theirs.seed(8)
    assert_in_step(ours, theirs, 80)


def test_a_python_wrappers_methods_and_base_classes_are_seen(pair):
    ours, _ = pair("CartPole-v1", wrapper_class=SubTagged)
    assert ours.env_method("scaled", 2, name=5, indices=0) == [10]
    assert callable(ours.get_attr("scaled", 0)[0])
    assert ours.env_is_wrapped(Tagged) == ours.env_is_wrapped(Monitor) == [True] * 3


@pytest.mark.parametrize("mode", ["NextStep", "Disabled"])
def test_another_autoreset_mode_is_refused_with_the_remedy(mode):
    with (
        shmvec.make_vec("CartPole-v1", autoreset_mode=mode) as envs,
        pytest.raises(ValueError, match='autoreset_mode="SameStep"'),
    ):
        shmvec.sb3.VecEnv(envs)


def test_what_is_no_vector_env_of_ours_is_refused():
    with pytest.raises(TypeError, match="must come from shmvec"):
        shmvec.sb3.VecEnv(gymnasium.make_vec("CartPole-v1"))
    with pytest.raises(TypeError, match="list of one or more env factories"):
        shmvec.sb3.VecEnv(gymnasium.make("CartPole-v1"))
