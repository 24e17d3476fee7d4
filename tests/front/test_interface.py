"""Seeds, resets, the order of calls, attributes and Gymnasium's wrappers, on both backends."""

import itertools
import multiprocessing
import os
import signal

import gymnasium
import numpy as np
import pytest
from gymnasium import error
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import RecordEpisodeStatistics, vector

import shmvec
from shmvec.envs import catalogue
from shmvec.oracle import assert_same, compare, oracle_for

PUSH = np.ones(4, np.int64)


@pytest.mark.parametrize(
    "seed",
    [0, 2**32 - 2, 2**64 - 2, 2**128 - 2, 2**160 - 2, 7**300, [5, 2**70, 0, 5], (1, 2, 3, 4)],
    ids=lambda seed: str(seed)[:12],
)
def test_seeds_of_any_size_give_numpys_generators(make, seed):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    assert_same(envs.reset(seed=seed), oracle.reset(seed=seed))
    assert_same(envs.np_random, oracle.np_random)
    assert envs.np_random_seed == oracle.np_random_seed


def test_numpy_integers_are_seeds(make):
    envs = make()
    expected = envs.reset(seed=254)[0]
    for seed in (np.uint8(254), np.arange(254, 258), [np.int32(254), 255, 256, 257]):
        assert_same(envs.reset(seed=seed)[0], expected)


def test_a_seed_of_none_leaves_the_generator_running(make):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    for seed in (1, [None, 9, None, 2**40], None):
        assert_same(envs.reset(seed=seed), oracle.reset(seed=seed))
        assert envs.np_random_seed == oracle.np_random_seed


def test_unseeded_envs_differ_and_tell_their_seeds(make):
    first, second = make(), make()
    seeds = first.np_random_seed
    obs = np.concatenate([first.reset()[0], second.reset()[0]])
    assert len(np.unique(obs, axis=0)) == 8
    assert_same(second.reset(seed=seeds)[0], obs[:4])


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("id", ["CartPole-v1", "FrozenLake-v1"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_reset_mask_leaves_the_other_envs_as_they_are(make, id, mode):
    envs, oracle = make(id, autoreset_mode=mode), oracle_for(id, 4, autoreset_mode=mode)
    envs.reset(seed=0), oracle.reset(seed=0)
    for step in range(40):
        assert_same(envs.step(PUSH), oracle.step(PUSH))
        if step % 3 == 0:
            mask, seed = np.arange(4) == step % 4, step if step % 2 else None
            ours, theirs = (
                e.reset(seed=seed, options={"reset_mask": mask}) for e in (envs, oracle)
            )
            assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("limit", "mode"),
    [
        *itertools.product([1, 7], ["NextStep", "SameStep", "Disabled"]),
        (-1, "NextStep"),  # where no episode ends, the mode has little to do
        *(pytest.param(-1, mode, marks=pytest.mark.slow) for mode in ("SameStep", "Disabled")),
    ],
)
def test_time_limits(make, limit, mode):
    common = {"autoreset_mode": mode, "max_episode_steps": limit}
    envs, oracle = make("Pendulum-v1", **common), oracle_for("Pendulum-v1", 4, **common)
    tally = compare(envs, oracle, steps=210 if limit == -1 else 30)
    assert (tally.truncations > 0) == (limit > 0)


@pytest.mark.parametrize("num_envs", [1, 3, 65, 300, 1031])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_results_do_not_depend_on_the_worker_count(num_envs, mode):
    actions = np.random.default_rng(0).integers(0, 2, (40, num_envs))
    runs = []
    for workers in (0, 1, 3, None):
        with shmvec.make_vec(
            "CartPole-v1",
            num_envs,
            num_workers=workers,
            autoreset_mode=mode,
            wrappers=[RecordEpisodeStatistics],
        ) as envs:
            runs.append([envs.reset(seed=5), *map(envs.step, actions)])
    for run in runs[1:]:
        assert_same(run, runs[0])


def test_a_caller_that_helps_gives_the_same_results():
    count = 30_000
    actions = np.random.default_rng(0).integers(0, 2, (30, count))
    with (
        shmvec.make_vec("CartPole-v1", count) as shared,
        shmvec.make_vec("CartPole-v1", count, num_workers=0) as alone,
    ):
        assert_same(shared.reset(seed=1), alone.reset(seed=1))
        for step, batch in enumerate(actions):
            if step % 3:
                assert_same(shared.step(batch), alone.step(batch))
            else:
                shared.step_async(batch)
                assert_same(shared.step_wait(), alone.step(batch))


def test_actions_may_be_reused_as_soon_as_step_async_returns(make):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    envs.reset_async(seed=2)
    assert_same(envs.reset_wait(timeout=30), oracle.reset(seed=2))
    actions = PUSH.copy()
    envs.step_async(actions)
    actions[:] = 0
    assert_same(envs.step_wait(timeout=30), oracle.step(PUSH))


def test_calls_out_of_order_are_refused_and_harm_nothing(make):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    envs.reset(seed=0), oracle.reset(seed=0)
    for name in ("step", "reset", "call"):
        with pytest.raises(error.NoAsyncCallError, match=f"{name}_async"):
            getattr(envs, f"{name}_wait")()
    envs.step_async(PUSH)
    for call in (
        lambda: envs.step(PUSH),
        envs.reset_async,
        lambda: envs.get_attr("gravity"),
        lambda: envs.set_attr("gravity", 1.0),
    ):
        with pytest.raises(error.AlreadyPendingCallError) as caught:
            call()
        assert caught.value.name == "step"
    assert_same(envs.step_wait(), oracle.step(PUSH))


@pytest.mark.parametrize("backend", ["kernel", "python"])
def test_a_reset_after_a_timeout_never_returns_the_stale_result(backend):
    with shmvec.make_vec("CartPole-v1", 4, backend=backend, num_workers=2) as envs:
        envs.reset(seed=0)
        os.kill(envs.worker_pids[0], signal.SIGSTOP)
        os.waitid(os.P_PID, envs.worker_pids[0], os.WSTOPPED)
        envs.step_async(PUSH)
        with pytest.raises(multiprocessing.TimeoutError, match="step_wait"):
            envs.step_wait(timeout=0.02)
        with pytest.raises(error.ResetNeeded, match="lost"):
            envs.step(PUSH)
        envs.reset_async(seed=8)
        os.kill(envs.worker_pids[0], signal.SIGCONT)
        assert_same(envs.reset_wait(), oracle_for("CartPole-v1", 4).reset(seed=8))


def test_explicit_workers_are_live_children_and_end_with_close():
    with shmvec.make_vec("CartPole-v1", 3, num_workers=5) as envs:
        pids = envs.worker_pids
        assert len(set(pids)) == 3
        assert all(os.waitpid(pid, os.WNOHANG) == (0, 0) for pid in pids)
    assert envs.closed
    assert envs.worker_pids == []
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    envs.close()


def test_attributes_can_address_some_envs(make):
    envs = make()
    envs.set_attr("gravity", [1.0, 2.0], indices=[3, 0])
    envs.set_attr("gravity", 5.0, indices=1)
    assert envs.get_attr("gravity") == (2.0, 5.0, 9.8, 1.0)
    assert envs.get_attr("gravity", [-1, 1]) == (1.0, 5.0)
    assert envs.get_attr("gravity", np.array([True, False, True, False])) == (2.0, 9.8)
    assert envs.call_at(slice(2), "get_wrapper_attr", "gravity") == (2.0, 5.0)
    assert envs.get_attr("gravity", []) == ()
    with pytest.raises(IndexError, match="env 4"):
        envs.get_attr("gravity", 4)


def test_a_users_own_attribute_is_kept_per_env(make):
    envs = make()
    value = {"level": 1}
    envs.set_attr("curriculum", value)
    value["level"] = 2
    envs.set_attr("curriculum", "hard", 2)
    assert envs.get_attr("curriculum") == ({"level": 1}, {"level": 1}, "hard", {"level": 1})
    assert envs.call("has_wrapper_attr", "curriculum") == (True,) * 4
    assert envs.call("has_wrapper_attr", "nothing") == (False,) * 4


def test_the_wrappers_attributes_are_served(make):
    common = {"wrappers": [RecordEpisodeStatistics], "max_episode_steps": 3}
    envs, oracle = make("Pendulum-v1", **common), oracle_for("Pendulum-v1", 4, **common)
    for each in (envs, oracle):
        each.set_attr("_max_episode_steps", [1, 2, 3, 50])
        each.set_attr("np_random", [np.random.default_rng(seed) for seed in range(4)])
    assert envs.np_random_seed == oracle.np_random_seed == (-1,) * 4
    compare(envs, oracle, steps=230, seed=None)
    for name in [
        "_elapsed_steps",
        "_max_episode_steps",
        "has_reset",
        "episode_count",
        "episode_lengths",
        "episode_returns",
        "render_mode",
        "action_space",
        "screen_dim",
    ]:
        assert_same(envs.get_attr(name), oracle.get_attr(name), name)
    for name in ("return_queue", "length_queue"):
        assert_same(*([list(queue) for queue in e.get_attr(name)] for e in (envs, oracle)))
    assert envs.get_attr("spec")[0].id == "Pendulum-v1"


@pytest.mark.parametrize(
    "wrap",
    [
        vector.NormalizeObservation,
        vector.NormalizeReward,
        vector.RecordEpisodeStatistics,
        vector.DictInfoToList,
        vector.ClipAction,
        vector.FlattenObservation,
        lambda envs: vector.RescaleAction(envs, -1.0, 1.0),
        lambda envs: vector.ClipReward(envs, -1.0, 0.0),
        lambda envs: vector.DtypeObservation(envs, np.float64),
    ],
)
def test_gymnasiums_vector_wrappers_work_on_top(make, wrap):
    actions = np.random.default_rng(0).uniform(-1, 1, (25, 4, 1)).astype(np.float32)
    ours, theirs = (
        [each.reset(seed=1), *map(each.step, actions)]
        for each in (
            wrap(make("Pendulum-v1", max_episode_steps=10)),
            wrap(oracle_for("Pendulum-v1", 4, max_episode_steps=10)),
        )
    )
    assert_same(ours, theirs)


def test_gymnasiums_registry_reaches_the_kernels():
    envs = gymnasium.make_vec("shmvec:shmvec/Pendulum-v1", num_envs=3, g=3.0, num_workers=1)
    assert (envs.backend, len(envs.worker_pids)) == ("kernel", 1)
    assert compare(envs, oracle_for("Pendulum-v1", 3, g=3.0), steps=201).truncations == 3
    envs.close()
    own = (twin for twin in catalogue.twins().values() if twin.package == "gymnasium")
    ids = {id for twin in own for id in twin.ids} & {*shmvec.list_kernels()}
    assert {f"shmvec/{id}" for id in ids} <= gymnasium.registry.keys()


@pytest.mark.parametrize("again", [shmvec.make_vec, gymnasium.make_vec])
@pytest.mark.parametrize(
    "first", [shmvec.make_vec, lambda id, **kwargs: gymnasium.make_vec(f"shmvec/{id}", **kwargs)]
)
def test_the_spec_builds_the_vector_env_again(first, again):
    arguments = {"g": 2.0, "max_episode_steps": 4, "autoreset_mode": "SameStep"}
    with first("Pendulum-v1", num_envs=3, **arguments) as envs:
        spec = EnvSpec.from_json(envs.spec.to_json())
    with again(spec) as envs:
        assert envs.backend == "kernel"
        assert compare(envs, oracle_for("Pendulum-v1", 3, **arguments), steps=9).truncations == 6


def test_the_spec_of_gymnasiums_vector_env_is_understood():
    theirs = gymnasium.make_vec(
        "CartPole-v1", 3, "sync", {"autoreset_mode": "SameStep"}, [RecordEpisodeStatistics]
    )
    with shmvec.make_vec(theirs.spec) as envs:
        assert compare(envs, theirs, steps=60).episodes
