"""Rollouts and snapshots across shards."""

import _thread
import importlib
import multiprocessing
import random
import threading
import time

import numpy as np
import pytest
import ray
import torch
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import (
    AtariPreprocessing,
    FrameStackObservation,
    NormalizeReward,
    RecordEpisodeStatistics,
)

import shmvec
from shmvec.oracle import assert_same, oracle_for
from tests.integrations.shards import counters, odd_spec
from tests.integrations.test_tianshou import assert_same_for_any_envs, pair
from tests.rollouts import assert_equals_steps, sampled


@pytest.fixture(scope="module")
def poles(nodes):
    with shmvec.ray.make_vec("CartPole-v1", 6, num_shards=2, cpus_per_shard=0) as envs:
        yield envs


@pytest.mark.parametrize(
    ("id", "options"),
    [
        ("FrozenLake-v1", {"batch_size": 2}),
        ("CartPole-v1", {"autoreset_mode": "SameStep", "final_obs": "dense"}),
        ("Blackjack-v1", {"autoreset_mode": "SameStep"}),
    ],
)
def test_rollouts_are_the_local_ones_down_to_the_dtypes(nodes, id, options):
    options = {"wrappers": [RecordEpisodeStatistics], "max_episode_steps": 9, **options}

    def policy(obs):
        leaf = obs[0] if isinstance(obs, tuple) else obs
        value = leaf.reshape(len(leaf), -1)[:, -1]
        return np.floor(value).astype(int) % 2, {"value": value}

    results = []
    for make, more in ((shmvec.ray.make_vec, {"num_shards": 2}), (shmvec.make_vec, {})):
        with make(id, 7, **options, **more) as envs:
            envs.reset(seed=0)
            actions = sampled(envs, 25)
            rollouts = [
                envs.rollout(actions),
                envs.rollout(policy, 25),
                envs.rollout(actions.tolist(), observations=False),
            ]
            assert rollouts[0].rewards.flags.writeable
            results.append([*map(vars, rollouts), envs.observations, envs.step(actions[0])[:4]])
    assert_same(*results)


def test_python_envs_with_awkward_spaces_and_infos(nodes):
    spec = odd_spec()
    with shmvec.ray.make_vec(spec, 5, num_shards=2, autoreset_mode="SameStep") as envs:
        oracle = oracle_for(spec, 5, autoreset_mode="SameStep")
        envs.reset(seed=0), oracle.reset(seed=0)
        rollout = envs.rollout(sampled(oracle, 20))
    assert assert_equals_steps(rollout, oracle) > 5
    finals = rollout.infos["final_obs"][rollout.infos["_final_obs"]]
    assert all(each["place"].flags.writeable for each in finals)


def test_atari_under_wrappers_goes_on_from_the_shards_snapshot_in_this_process(nodes):
    def stack(env):
        return FrameStackObservation(AtariPreprocessing(env, noop_max=4), 2)

    def policy(obs):
        return obs.sum((1, 2, 3), int) % 4

    id, options = "ALE/Breakout-v5", {"frameskip": 1, "max_episode_steps": 40, "wrappers": [stack]}
    with (
        shmvec.make_vec(id, 3, num_workers=0, **options) as local,  # compiles for the shards too
        shmvec.ray.make_vec(id, 3, num_shards=2, cpus_per_shard=0, **options) as envs,
    ):
        assert envs.backend == "kernel", envs.backend_reason
        oracle = oracle_for(id, 3, **options)
        assert_same(envs.reset(seed=0), oracle.reset(seed=0))
        assert assert_equals_steps(envs.rollout(policy, 14), oracle) == 3
        actions = sampled(envs, 12)
        assert_same(envs.step(actions[0]), oracle.step(actions[0]))
        local.set_state(envs.get_state())
        rollout = envs.rollout(actions)
        assert assert_equals_steps(rollout, oracle) == 3
        assert_same(vars(local.rollout(actions)), vars(rollout))


def test_only_a_large_policy_goes_through_the_object_store_and_then_once(poles, monkeypatch):
    stored, put = [], ray.put
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    poles.reset(seed=0)
    for size, count in ((100, 0), (100_000, 1)):
        weights = np.ones(size, int)
        assert poles.rollout(lambda obs, own=weights: own[-len(obs) :], 2).actions.all()
        assert len(stored) == count


def test_a_torch_module_acts_with_the_weights_that_it_had_at_the_start(poles):
    class Agent(torch.nn.Linear):
        def forward(self, obs):
            chances = torch.distributions.Categorical(logits=super().forward(obs))
            action = chances.sample()
            return action, {"log_prob": chances.log_prob(action)}

    agent, oracle = Agent(4, 2), oracle_for("CartPole-v1", 6)
    first, _ = poles.reset(seed=0)
    oracle.reset(seed=0)
    before = [each.detach().clone() for each in agent.parameters()]
    poles.rollout_async(agent, 30)
    torch.nn.init.normal_(agent.weight, std=9)
    rollout = poles.rollout_wait()
    assert_equals_steps(rollout, oracle)
    seen = torch.from_numpy(np.concatenate([first[None], rollout.observations[:-1]]))
    chances = torch.distributions.Categorical(logits=torch.nn.functional.linear(seen, *before))
    expected = chances.log_prob(torch.from_numpy(rollout.actions))
    np.testing.assert_allclose(rollout.records["log_prob"], expected, atol=1e-6)


def test_every_shard_and_rollout_has_its_own_streams_which_the_callers_seeds_repeat(poles):
    def draws(seed):
        np.random.seed(seed), random.seed(seed), torch.manual_seed(seed)
        own, legacy = np.random.default_rng(seed), np.random.RandomState(seed)
        python, tensors = random.Random(seed), torch.Generator().manual_seed(seed)

        def policy(obs):
            numbers = [np.random.rand(), random.random(), torch.rand(()).item(), own.random()]
            numbers += [legacy.rand(), python.random(), torch.rand((), generator=tensors).item()]
            return [0] * len(obs), {"numbers": [numbers] * len(obs)}

        poles.reset()
        poles._backend._rollouts = 0  # as in a new run, whose shards would take long to start
        return np.array([poles.rollout(policy, 3).records["numbers"][:, ::3] for _ in range(2)])

    first = draws(0)
    assert len(np.unique(first)) == first.size == 2 * 3 * 2 * 7
    assert_same(draws(0), first)


def test_a_policy_from_a_module_that_the_nodes_lack(poles, tmp_path, monkeypatch):
    (tmp_path / "own_policy.py").write_text(
        "SIDE = 1\ndef act(obs):\n    return [SIDE] * len(obs)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    poles.reset(seed=0)
    assert poles.rollout(importlib.import_module("own_policy").act, 3).actions.all()


def test_bad_actions_are_refused_before_any_shard_moves(poles):
    obs, _ = poles.reset(seed=0)
    actions = np.zeros((4, 6), int)
    actions[3, 5] = 2
    with pytest.raises(ValueError, match="env 5 in step 3"):
        poles.rollout(actions)
    with pytest.raises(MemoryError):
        poles.rollout(np.argmax, 10**13)
    assert_same(poles.set_state(poles.get_state())[0], obs)


def test_a_rollout_needs_room_for_the_shards_parts_beside_its_result(poles, monkeypatch):
    poles.reset(seed=0)
    steps = 200_000
    result = steps * 6 * (16 + 10 + 8)  # observations, outcomes and actions
    monkeypatch.setattr("shmvec.transport.host.available_memory", lambda: 1.5 * result)
    with pytest.raises(MemoryError):
        poles.rollout(np.argmax, steps)


def test_the_state_alone_leaves_the_shards_parameters(poles):
    obs, _ = poles.reset(seed=0)
    state = poles.get_state([0])
    poles.set_attr("gravity", 3.0, [4])
    assert (poles.set_state(state, keep_parameters=True)[0] == obs[0]).all()
    assert poles.get_attr("gravity", [0, 4]) == (9.8, 3.0)
    poles.set_state(state)
    assert poles.get_attr("gravity", [0, 4]) == (9.8, 9.8)


def test_a_policys_exception_arrives_with_the_shards_traceback(poles):
    steps = iter(range(9))

    def tiring(obs):
        return [{0: 0, 1: 1}[next(steps)]] * len(obs)

    obs, _ = poles.reset(seed=0)
    with pytest.raises(KeyError) as caught:
        poles.rollout(tiring, 5)
    assert "in tiring" in str(caught.value.__cause__)
    assert "step 2" in str(caught.value.__notes__)
    with pytest.raises(ResetNeeded):
        poles.rollout(tiring, 5)
    moved, _ = poles.reset(options={"reset_mask": np.arange(6) == 0})
    assert (moved[3:] != obs[3:]).any(1).all()


@pytest.mark.parametrize("how", ["interrupt", "timeout"])
def test_a_long_rollout_that_is_given_up_ends_on_the_shards_too(poles, how):
    def slow(obs):
        time.sleep(0.01)
        return np.zeros(len(obs), int)

    first, _ = poles.reset(seed=0)
    poles.rollout_async(slow, 6000)
    if how == "interrupt":
        threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt if how == "interrupt" else multiprocessing.TimeoutError):
        poles.rollout_wait(timeout=None if how == "interrupt" else 0.5)
    start = time.monotonic()
    assert_same(poles.reset(seed=0)[0], first)
    assert time.monotonic() - start < 5  # of the 60 s that were left
    assert poles.rollout(slow, 2).rewards.all()


@pytest.mark.parametrize(
    "options",
    [{"wrappers": [RecordEpisodeStatistics]}, {"backend": "python", "wrappers": [NormalizeReward]}],
)
def test_a_run_is_resumed_on_another_number_of_shards_or_locally(nodes, options):
    def make(shards):
        more = {"num_shards": shards, "cpus_per_shard": 0} if shards else {}
        maker = shmvec.ray.make_vec if shards else shmvec.make_vec
        return maker("Pendulum-v1", 7, max_episode_steps=8, **options, **more)

    with make(2) as envs:
        envs.reset(seed=0)
        envs.set_attr("g", 3.0, [1])
        actions = sampled(envs, 20)
        last = envs.rollout(actions[:8]).observations[-1]
        state, some = envs.get_state(), envs.get_state([6, 1, 5])
        expected = vars(envs.rollout(actions))
    results = []
    for shards in (1 if "backend" in options else 3, 0):
        with make(shards) as envs:
            assert_same(envs.set_state(state)[0], last)
            assert_same(vars(envs.rollout(actions)), expected)
            with pytest.raises(ValueError, match="holds 3 envs"):
                envs.set_state(some)
            with (
                shmvec.make_vec("CartPole-v1", 1) as other,
                pytest.raises(ValueError, match="Cart"),
            ):
                other.reset()
                envs.set_state(other.get_state())
            envs.step(actions[0])
            obs, _ = envs.set_state(some, [0, 6, 2], seed=50)
            assert_same(obs[[0, 6, 2]], last[[6, 1, 5]])
            results.append([obs, envs.get_attr("g"), envs.np_random_seed])
            results[-1].append(vars(envs.rollout(actions)))
    assert_same(*results)


def test_tianshou_steps_and_resets_any_of_the_shards_envs(nodes):
    assert_same_for_any_envs(*pair("Pendulum-v1", make_vec=shmvec.ray.make_vec, num_shards=2))


def test_a_lost_shard_costs_only_its_own_part(doomed):
    with counters(6, 3, cpus_per_shard=None, on_worker_failure="restart") as envs:
        envs.reset(options={"start": 100})
        envs.rollout(np.zeros((2, 6), int), observations=False)
        lost = doomed(envs)
        rollout = envs.rollout(lambda obs: (np.zeros(len(obs), int), {"seen": obs[:, 0]}), 4)
    expected = np.where(lost, np.c_[[102, 102, 100, 101, 102]], np.c_[102:107])
    assert rollout.observations[..., 0].tolist() == expected[1:].tolist()
    assert rollout.records["seen"].tolist() == expected[:-1].tolist()
    assert_same(rollout.truncations, rollout.infos["restarted"])
    assert rollout.truncations.tolist() == [lost.tolist()] + [[False] * 6] * 3
