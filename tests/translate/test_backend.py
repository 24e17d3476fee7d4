"""All that a vector env offers works with the wrappers' state."""

import os
import signal

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers as w

import shmvec
from shmvec import oracle
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.kernel.stack.stand_in import stand_in
from shmvec.gate import live
from shmvec.options import Options
from shmvec.oracle import assert_same
from tests.translate import own_wrappers as own
from tests.translate.harness import MODES, check, clean_rl, departures, factory, pair, vector
from tests.translate.test_own_wrappers import in_step

CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"
CLEAN_RL = factory(PENDULUM, clean_rl, max_episode_steps=25)


@pytest.fixture
def started():
    with pair(CLEAN_RL, autoreset_mode="SameStep") as (ours, theirs):
        oracle.compare(ours, theirs, steps=26)
        yield ours, theirs


def test_attributes_show_the_state(started):
    ours, theirs = started
    for _ in range(2):
        for name in ("obs_rms", "return_rms"):
            assert_same(*([vars(rms) for rms in each.get_attr(name)] for each in started))
        for name in (
            "discounted_reward",
            "episode_count",
            "_elapsed_steps",
            "state",
            "np_random_seed",
        ):
            assert_same(ours.get_attr(name), theirs.get_attr(name), name)
        assert_same(*([list(queue) for queue in each.get_attr("return_queue")] for each in started))
        in_step(ours, theirs, 30)
    assert not departures(ours)


@pytest.mark.parametrize(
    ("name", "value"),
    [("update_running_mean", False), ("gamma", 0.5), ("_max_episode_steps", 9), ("g", 3.0)],
)
def test_a_number_that_is_set_stays_in_c(started, name, value):
    for each in started:
        each.set_attr(name, value)
    in_step(*started, 30)
    assert not departures(started[0])
    assert not started[0]._backend.residence.out


def test_statistics_can_be_handed_to_other_envs(started):
    with pair(CLEAN_RL, autoreset_mode="SameStep") as others:
        for envs, trained in zip(others, started, strict=True):
            envs.set_attr("obs_rms", trained.get_attr("obs_rms"))
        oracle.compare(*others, steps=10, seed=5)
        assert not departures(others[0])


def test_envs_that_are_given_one_object_take_turns_with_it(started):
    started[0]._backend.detach = lambda value: value
    for each in started:
        each.set_attr("obs_rms", each.get_attr("obs_rms")[0])
    in_step(*started, 30)


@pytest.mark.parametrize(
    ("name", "value"), [("gamma", 1), ("func", abs), ("epsilon", np.float32(1))]
)
def test_what_c_cannot_hold_runs_in_python(started, name, value):
    for each in started:
        each.set_attr(name, value)
    in_step(*started, 30)
    assert f"`{name}`" in next(iter(departures(started[0])))


def test_python_envs_take_over_where_c_does_not_pay():
    fns = [factory(CARTPOLE, own.Failing)] * 2
    with shmvec.AsyncVectorEnv(fns) as ours:
        theirs = oracle.Oracle(fns)
        for each in (ours, theirs):
            each.set_attr("left", -(2**70))
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        in_step(ours, theirs, 200)
        assert ours.backend == "kernel"
        in_step(ours, theirs, 100)
        assert ours.backend == "python"
        assert "too often" in ours.backend_reason
        assert "`left`" in ours.backend_reason


def test_a_method_may_change_the_state():
    with pair(factory(PENDULUM, own.Smoothed)) as (ours, theirs):
        oracle.compare(ours, theirs, steps=3)
        assert ours.call("rate_times", 0.5) == theirs.call("rate_times", 0.5)
        in_step(ours, theirs, 3)
        assert not departures(ours)


def test_an_attribute_that_the_kernel_lacks_is_served_by_the_python_env():
    with pair(factory(CARTPOLE, own.Shaped)) as (ours, theirs):
        oracle.compare(ours, theirs, steps=3)
        for each in (ours, theirs):
            each.set_attr("screen_width", 100)
        in_step(ours, theirs, 30)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, list, np.float16, lambda a: a.astype(int), lambda a: np.c_[a, a][:, :1]],
)
def test_actions_in_any_form_reach_the_wrappers_as_they_are(started, convert):
    ours, theirs = started
    for _ in range(3):
        actions = convert(theirs.action_space.sample() * 3)
        assert_same(ours.step(actions), theirs.step(actions))


def test_actions_for_too_few_envs_move_nothing(started):
    with pytest.raises(ValueError, match="2 actions for 3 envs"):
        started[0].step(np.zeros((2, 1), np.float32))
    in_step(*started, 2)


def test_resets_take_options_masks_and_no_seed(started):
    mask = np.array([True, False, True])
    for options in (None, {"x_init": 0.1}, {"reset_mask": mask}, {"reset_mask": mask, "y_init": 0}):
        assert_same(*(each.reset(options=options and dict(options)) for each in started))
        in_step(*started, 2)


def test_one_env_with_other_wrappers_does_not_cost_the_others_their_c():
    with pair(
        [factory(CARTPOLE, own.Noisy, own.Shaped), *[factory(CARTPOLE, own.Shaped)] * 2]
    ) as both:
        oracle.compare(*both, steps=30)
        in_step(*both, 20)
        assert both[0]._backend.residence.out == {0}


def test_final_observations_can_be_dense():
    with pair(CLEAN_RL, autoreset_mode="SameStep", final_obs="dense") as (ours, theirs):
        oracle.compare(ours, theirs, steps=24)
        actions = theirs.action_space.sample()
        dense, objects = (each.step(actions)[4]["final_obs"] for each in (ours, theirs))
        assert_same(dense, np.stack(objects))


@pytest.mark.parametrize("workers", [pytest.param(None, marks=pytest.mark.slow), 1, 3])
def test_workers_do_not_change_the_results(workers):
    check(CLEAN_RL, 30, count=70 if workers is None else 7, num_workers=workers)


def test_frames_are_those_of_the_python_envs():
    make = factory(CARTPOLE, own.Shaped, render_mode="rgb_array")
    with pair([make, lambda: w.ObstructView(make(), 0.1, 20), make]) as (ours, theirs):
        oracle.compare(ours, theirs, steps=3, inspect=oracle.same_frames)


@pytest.mark.parametrize("workers", [0, 2])
def test_first_ready_stepping_gives_each_env_its_own_trajectory(workers):
    make = factory(CARTPOLE, own.Shaped, own.Randomised)
    singles = [oracle.Oracle([make]) for _ in range(4)]
    due = [each.reset(seed=env) for env, each in enumerate(singles)]
    with vector(make, 4, batch_size=2, num_workers=workers) as envs:
        envs.async_reset(seed=0)
        for turn in range(120):
            obs, rewards, _, _, info = envs.recv()
            for row, env in enumerate(info["env_id"]):
                assert_same(obs[row], due[env][0][0])
                assert rewards[row] == (due[env][1][0] if len(due[env]) == 5 else 0)
                assert info.get("_start", [0, 0])[row] == ("start" in due[env][-1])
                due[env] = singles[env].step([turn % 3 % 2])
            envs.send(np.full(2, turn % 3 % 2), info["env_id"])


@pytest.mark.parametrize("mode", MODES)
def test_a_worker_that_dies_is_replaced(mode):
    options = {"num_workers": 2, "on_worker_failure": "restart", "autoreset_mode": mode}
    with pair(CLEAN_RL, 4, **options) as (ours, theirs):
        oracle.compare(ours, theirs, steps=5)
        actions = theirs.action_space.sample()
        os.kill(ours.worker_pids[1], signal.SIGSTOP)
        ours.step_async(actions)
        os.kill(ours.worker_pids[1], signal.SIGKILL)
        obs, _, _, truncated, info = ours.step_wait()
        assert truncated.tolist() == info["restarted"].tolist() == [False, False, True, True]
        assert_same(obs[:2], theirs.step(actions)[0][:2])
        for _ in range(10):
            obs = ours.step(actions)[0]
            assert_same(obs[:2], theirs.step(actions)[0][:2])
        assert np.isfinite(obs).all()
        assert not ours._backend.residence.out


def test_closing_brings_the_objects_up_to_date_and_closes_them():
    env = CLEAN_RL()
    with vector(lambda: env, count=1) as envs:
        envs.reset(seed=0)
        for _ in range(30):
            envs.step(np.zeros((1, 1)))
    assert env.get_wrapper_attr("episode_count") == 1
    assert env.get_wrapper_attr("close_called")


@pytest.mark.slow  # it imports torch
@pytest.mark.parametrize("filename", [False, True])
def test_the_monitor_of_sb3_keeps_its_records(filename, tmp_path):
    monitor = pytest.importorskip("stable_baselines3.common.monitor")
    names = (str(tmp_path / str(number)) if filename else None for number in range(4))
    make = factory(CARTPOLE, lambda env: monitor.Monitor(env, next(names)), w.NormalizeReward)
    with pair(make, 2, autoreset_mode="SameStep") as (ours, theirs):
        oracle.compare(ours, theirs, steps=200)
        assert_same(ours.call("get_episode_rewards"), theirs.call("get_episode_rewards"))
        assert bool(departures(ours)) == filename
    files = [path.read_text().splitlines()[1:] for path in sorted(tmp_path.iterdir())]
    rows = [[line.rpartition(",")[0] for line in lines] for lines in files]
    assert rows[:2] == rows[2:]
    assert len(rows) == 4 * filename


# Snapshots


@pytest.mark.parametrize(
    "make",
    [
        CLEAN_RL,
        factory(CARTPOLE, own.History, own.Noisy),
        pytest.param(factory("Taxi-v4", w.NormalizeReward), marks=pytest.mark.kernels("Taxi-v4")),
    ],
)
def test_a_snapshot_continues_in_other_envs(make):
    with vector(make) as first, vector(make) as second:
        first.reset(seed=0)
        for _ in range(40):
            obs, *_, info = first.step(first.action_space.sample())
        assert_same(second.set_state(first.get_state()), (obs, info))
        in_step(first, second, 40)
        assert not departures(second)


def test_a_snapshot_of_one_env_fills_many(started):
    ours, _ = started
    obs, _ = ours.set_state(ours.get_state([1]))
    for _ in range(30):
        assert_same(obs[0], obs[2])
        obs = ours.step(np.ones((3, 1)))[0]


def test_a_snapshot_has_what_only_python_changes():
    with vector(factory(CARTPOLE, own.Doubling), 1) as envs:
        envs.reset(seed=0)
        envs.set_attr("number", 3**90)
        envs.set_attr("note", {"a": [1.5]})
        state = envs.get_state()
        envs.set_attr("note", None)
        envs.reset(seed=1)
        envs.set_state(state)
        assert (envs.get_attr("number"), envs.get_attr("note")) == ((3**90,), ({"a": [1.5]},))


def test_a_snapshot_of_other_wrappers_is_refused(started):
    ours, _ = started
    with shmvec.make_vec(PENDULUM, 3) as bare, vector(factory(PENDULUM, own.Smoothed)) as other:
        bare.reset(seed=0)
        with pytest.raises(ValueError, match="without these envs' wrappers"):
            ours.set_state(bare.get_state())
        with pytest.raises(ValueError, match="other wrappers"):
            other.set_state(ours.get_state())
        with pytest.raises(ValueError, match="wrappers"):
            bare.set_state(ours.get_state())
    in_step(*started, 2)


# The core


def stock_ids():
    families = ("classic_control", "toy_text", "box2d")
    for id in shmvec.list_kernels():
        spec = gymnasium.registry.get(id)
        if spec and any(each in str(spec.entry_point) for each in families):
            yield pytest.param(id, marks=[pytest.mark.slow] * ("CarRacing" in id))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("id", [*stock_ids()])
def test_a_core_gives_wrappers_the_types_that_the_python_env_gives(id):
    ours, theirs = (gymnasium.make(id).unwrapped for _ in range(2))
    backend = KernelBackend(live.blueprint([live.survey(ours)]), Options(1, num_workers=0))
    stand_in(backend, [ours])
    theirs.action_space.seed(0)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for step in range(10 if "CarRacing" in id else 150):
        action = theirs.action_space.sample()
        action = action.astype(float) if action.shape and step % 2 else action
        expected = theirs.step(action)
        assert_same(ours.step(action), expected)
        if expected[2]:
            assert_same(ours.reset(), theirs.reset())
    backend.close(0)
