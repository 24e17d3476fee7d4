"""`shmvec.ray.make_vec`, on a cluster of real nodes on loopback."""

import contextlib
import importlib
import multiprocessing
import os
import pickle
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import ray
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import RecordEpisodeStatistics
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import shmvec
from shmvec.backends.ray.placement import fitting_cpus
from shmvec.backends.ray.wire import SHARDS_VARIABLES
from shmvec.oracle import assert_same, compare, oracle_for
from tests.integrations.shards import counter_spec, counters, odd_spec
from tests.trajectories import assert_synchronous_trajectories


@pytest.fixture
def afar(nodes):
    """Takes the CPUs of this process's node, so that shards run on the other."""
    place = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)

    @ray.remote(num_cpus=2, scheduling_strategy=place)
    class Occupant:
        def ping(self):
            pass

    occupant = Occupant.remote()
    ray.get(occupant.ping.remote())
    yield {"num_shards": 1, "cpus_per_shard": 2}
    ray.kill(occupant)


@pytest.mark.parametrize(
    ("id", "num_shards", "mode"),
    [
        ("LunarLander-v3", 1, "NextStep"),
        ("CartPole-v1", 5, "SameStep"),
        ("Pendulum-v1", 2, "Disabled"),
        ("FrozenLake-v1", 3, "NextStep"),
        ("Blackjack-v1", 2, "SameStep"),
        ("Hopper-v5", 2, "SameStep"),
    ],
)
def test_results_are_gymnasiums_for_any_shard_count(nodes, id, num_shards, mode):
    arguments = {
        "autoreset_mode": mode,
        "wrappers": [RecordEpisodeStatistics],
        "max_episode_steps": 40,
    }
    with shmvec.ray.make_vec(id, 7, num_shards=num_shards, **arguments) as envs:
        assert envs.backend == "kernel"
        assert compare(envs, oracle_for(id, 7, **arguments), steps=90).episodes > 7


def test_shards_import_an_envs_package_and_send_its_text(nodes):
    id, arguments = "MiniGrid-Fetch-5x5-N2-v0", {"autoreset_mode": "SameStep", "max_steps": 5}
    with shmvec.ray.make_vec(id, 5, num_shards=2, **arguments) as envs:
        assert envs.backend == "kernel"
        assert compare(envs, oracle_for(id, 5, **arguments), steps=20).episodes > 5


@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_a_python_env_of_this_process_gives_its_local_results(nodes, mode):
    spec = odd_spec()
    with shmvec.ray.make_vec(spec, 7, num_shards=2, autoreset_mode=mode) as envs:
        oracle = oracle_for(spec, 7, autoreset_mode=mode)
        assert compare(envs, oracle, steps=60, options={"count": 3}).episodes > 7


def test_translated_wrappers_keep_their_state_on_the_shards(nodes):
    squash = lambda env: gymnasium.wrappers.TransformReward(env, lambda r: np.tanh(r / 9))  # noqa: E731
    arguments = {"wrappers": [gymnasium.wrappers.NormalizeReward, squash], "max_episode_steps": 20}
    with shmvec.ray.make_vec("Pendulum-v1", 5, num_shards=2, **arguments) as envs:
        oracle = oracle_for("Pendulum-v1", 5, **arguments)
        assert envs.backend == "kernel"
        for learns in (True, False):
            for each in (envs, oracle):
                each.set_attr("update_running_mean", learns)
            assert compare(envs, oracle, steps=30).episodes == 5
            assert_same(*([vars(s) for s in e.get_attr("return_rms")] for e in (envs, oracle)))


def test_seed_lists_list_actions_and_dense_final_observations_are_as_local(nodes):
    arguments = {"autoreset_mode": "SameStep", "final_obs": "dense", "max_episode_steps": 3}
    with (
        shmvec.ray.make_vec("Pendulum-v1", 4, num_shards=2, **arguments) as envs,
        shmvec.make_vec("Pendulum-v1", 4, **arguments) as local,
    ):
        results = []
        for each in (envs, local):
            results.append(seen := [each.reset(seed=[5, 1, 9, 9])])
            each.set_attr("_elapsed_steps", [1, 0], indices=[3, 0])
            for actions in ([[0.3]] * 4, np.full((4, 1), 0.3, np.float32), np.full((4, 1), 0.3)):
                obs, *rest, info = each.step(actions)
                assert obs.flags.writeable
                seen += [obs, rest, info and info["final_obs"][info["_final_obs"]]]
            seen += [each.get_attr("_elapsed_steps", [3, 0, 2]), each.observations]
    assert_same(*results)


def test_messages_of_any_size_arrive_whole(afar):
    for count in (20_000, 400_000):  # the actions go in parts, and then as one large argument
        with (
            shmvec.ray.make_vec("CartPole-v1", count, **afar) as envs,
            shmvec.make_vec("CartPole-v1", count) as local,
        ):
            assert_same(envs.reset(seed=0), local.reset(seed=0))
            for _ in range(3):
                actions = local.action_space.sample()
                assert_same(envs.step(actions), local.step(actions))


def test_a_reply_that_is_long_on_its_way_outlasts_any_number_of_short_waits(afar):
    class Vast(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            node = ray.get_runtime_context().get_node_id()
            return 0, {"node": node, "load": np.ones(80_000_000, np.uint8)}

    spec = EnvSpec("Vast-v0", Vast, disable_env_checker=True)
    with shmvec.ray.make_vec(spec, 1, batch_size=1, num_workers=0, **afar) as envs:
        infos = [envs.reset()[1]]
        envs.async_reset()
        while len(infos) < 2:
            with contextlib.suppress(multiprocessing.TimeoutError):
                infos.append(envs.recv(timeout=0)[4])
    for info in infos:
        assert info["node"][0] != ray.get_runtime_context().get_node_id()
        assert np.count_nonzero(info["load"]) == 80_000_000


@pytest.mark.parametrize("is_set", [False, True])
def test_shards_get_a_higher_limit_for_replies_unless_the_program_has_set_one(
    nodes, monkeypatch, is_set
):
    class Telling(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

        def given(self):
            return ray.get_runtime_context().runtime_env.env_vars()

    for name in [*SHARDS_VARIABLES][is_set:]:
        monkeypatch.delenv(name)
    with shmvec.ray.make_vec(EnvSpec("Telling-v0", Telling), cpus_per_shard=0) as envs:
        assert envs.call("given") == ({} if is_set else SHARDS_VARIABLES,)


def test_a_shards_description_does_not_repeat_itself_for_each_env():
    with shmvec.make_vec("CartPole-v1", 10_000) as envs:
        wrappers = [envs._backend.wrappers_of(env) for env in range(envs.num_envs)]
    assert len(pickle.dumps(wrappers)) < 3 * envs.num_envs


def test_shards_spread_over_the_nodes_with_pools_as_large_as_their_cpus(nodes):
    with shmvec.ray.make_vec(counter_spec(), 8) as envs:
        assert len(set(envs.call("node"))) == 2
        assert len(set(envs.call("pid"))) == 2 * min(2, shmvec.transport.host.usable_cores())
        pids = set(envs.call("pid"))
    deadline = time.monotonic() + 20
    while ray.available_resources().get("CPU") != 4 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert ray.available_resources()["CPU"] == 4
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_a_module_that_the_nodes_lack_is_sent_to_them(nodes, tmp_path, monkeypatch):
    (tmp_path / "only_here_rules.py").write_text("def prize():\n    return 7.0\n")
    (tmp_path / "only_here.py").write_text(
        "import only_here_rules\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Rich(CartPoleEnv):\n"
        "    def step(self, action):\n"
        "        obs, _, *rest = super().step(action)\n"
        "        return obs, only_here_rules.prize(), *rest\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    with shmvec.ray.make_vec(EnvSpec("Rich-v0", "only_here:Rich"), 2, num_shards=1) as envs:
        envs.reset()
        assert envs.step([0, 1])[1].tolist() == [7.0, 7.0]


def test_a_users_kernel_reaches_the_nodes_without_its_file(nodes, own_registry, tmp_path):
    source = tmp_path / "thermostat.c"
    source.write_text((Path(__file__).parents[2] / "docs/examples/thermostat.c").read_text())
    shmvec.register("Travelling-v0", source)
    source.unlink()
    with (
        shmvec.ray.make_vec("Travelling-v0", 5, num_shards=2) as envs,
        shmvec.make_vec("Travelling-v0", 5) as local,
    ):
        assert_same(envs.reset(seed=1), local.reset(seed=1))
        for _ in range(20):
            actions = local.action_space.sample()
            assert_same(envs.step(actions), local.step(actions))


@pytest.mark.parametrize(
    ("id", "num_shards", "batch_size", "mode"),
    [("FrozenLake-v1", 2, 3, "NextStep"), ("CartPole-v1", 2, 7, "SameStep")],
)
def test_first_ready_envs_follow_their_synchronous_trajectories(
    nodes, id, num_shards, batch_size, mode
):
    arguments = {"autoreset_mode": mode, "max_episode_steps": 9}
    with shmvec.ray.make_vec(
        id, 11, num_shards=num_shards, batch_size=batch_size, **arguments
    ) as envs:
        for _ in range(2):  # the second time, sends are outstanding
            assert_synchronous_trajectories(envs, id, 25, **arguments)


def test_slowness_and_errors_stay_within_the_call_that_meets_them(nodes):
    with counters(4, 2, batch_size=2) as envs:
        with pytest.raises(ResetNeeded):
            envs.step([0] * 4)
        envs.reset()
        with pytest.raises(ValueError, match="3 actions for 4 envs"):
            envs.step([0] * 3)
        envs.send([3, 0, 0, 0], [0, 1, 2, 3])
        assert sorted(envs.recv()[4]["env_id"]) == [2, 3]
        with pytest.raises(multiprocessing.TimeoutError):
            envs.recv(timeout=0)
        assert sorted(envs.recv()[4]["env_id"]) == [0, 1]

        with pytest.raises(KeyError, match="asked to fail") as caught:
            envs.step([0, 0, 0, 1])
        assert "shard 1 (envs 3 to 3)" in str(caught.value.__notes__)
        with pytest.raises(ResetNeeded):
            envs.step([0] * 4)
        with pytest.raises(AttributeError, match="missing"):
            envs.get_attr("missing")
        envs.reset()
        assert envs.step([0] * 4)[0].tolist() == [[1]] * 4


def test_bad_arguments_are_named(nodes):
    with pytest.raises(ValueError, match="num_shards"):
        shmvec.ray.make_vec("CartPole-v1", 4, num_shards=0)
    with pytest.raises(ValueError, match="cpus_per_shard"):
        shmvec.ray.make_vec("CartPole-v1", 4, cpus_per_shard=-1)
    with pytest.raises(TypeError, match="gravty"):
        shmvec.ray.make_vec("CartPole-v1", 4, num_shards=1, gravty=1)
    with pytest.raises(shmvec.WorkerDiedError, match="no node with 64 free CPUs"):
        shmvec.ray.make_vec("CartPole-v1", 4, cpus_per_shard=64, placement_timeout=0.5)


def test_sb3_runs_over_shards(nodes):
    envs = shmvec.ray.make_vec("CartPole-v1", 4, num_shards=2, autoreset_mode="SameStep")
    venv, local = map(
        shmvec.sb3.VecEnv, (envs, shmvec.make_vec("CartPole-v1", 4, autoreset_mode="SameStep"))
    )
    results = []
    for each in (venv, local):
        each.seed(0)
        each.set_options([{}, {"low": 0.01}, {}, {}])
        steps = [each.reset(), *(each.step(np.ones(4, int)) for _ in range(15))]
        results.append((steps, each.env_is_wrapped(gymnasium.wrappers.TimeLimit)))
        each.close()
    assert_same(*results)


@pytest.mark.parametrize(
    ("shards", "sizes", "free", "cpus"),
    [
        (2, [8, 8], 16, 8),
        (3, [8, 8], 16, 4),
        (2, [2, 16], 18, 8),
        (2, [8, 8], 5, 2),
        (5, [2], 2, 0.3333),
        (1, [64], 64, 20),
        (2, [8], 0, 0),
    ],
)
def test_the_default_is_the_most_cpus_that_every_shard_can_get(shards, sizes, free, cpus):
    assert fitting_cpus(shards, sizes, free, most=20) == cpus


def test_a_lost_node_raises(doomed):
    with counters(6, 3, cpus_per_shard=2) as envs:
        envs.reset()
        first = doomed(envs).argmax()
        for _ in range(2):
            with pytest.raises(shmvec.WorkerDiedError, match=f"envs {first} to {first + 1}"):
                envs.step([0] * 6)


def test_a_lost_nodes_envs_restart_on_another(doomed):
    with counters(6, 3, cpus_per_shard=None, on_worker_failure="restart") as envs:
        envs.reset(options={"start": 100})
        envs.set_attr("stride", 10)
        envs.step([0] * 6)
        lost = doomed(envs)

        obs, rewards, terminated, truncated, info = envs.step([0] * 6)
        assert_same((truncated, info["restarted"], rewards == 0), (lost,) * 3)
        assert not terminated.any()
        assert obs[:, 0].tolist() == np.where(lost, 110, 120).tolist()
        for ours, theirs in ((100, 130), (110, 140)):
            obs, _, _, truncated, info = envs.step([0] * 6)
            assert obs[:, 0].tolist() == np.where(lost, ours, theirs).tolist()
            assert not truncated.any() and not info


def test_a_lost_actor_restarts_under_first_ready_and_same_step(nodes):
    options = {"on_worker_failure": "restart", "autoreset_mode": "SameStep", "batch_size": 2}
    with counters(4, 1, **options) as envs:
        envs.reset()
        envs.step([0] * 4)
        os.kill(envs.call("pid")[0], signal.SIGKILL)
        envs.send([0, 0], [3, 0])
        obs, _, _, truncated, info = envs.recv(timeout=100)
        assert truncated.all() and info["restarted"].all()
        assert (obs.tolist(), np.stack(info["final_obs"]).tolist()) == ([[0]] * 2, [[1]] * 2)
        obs, _, _, truncated, info = envs.step([0] * 4)
        assert obs[:, 0].tolist() == [1, 0, 0, 1]
        assert truncated.tolist() == info["restarted"].tolist() == [False, True, True, False]


def test_a_crash_loop_ends_in_an_error(nodes):
    with counters(1, 1, on_worker_failure="restart") as envs:
        envs.reset()
        with pytest.raises(shmvec.WorkerDiedError, match="crash loop"):
            for _ in range(100):
                envs.step([2])


def plain_spec(size=1, held=0):
    class Plain(gymnasium.Env):
        observation_space = spaces.Box(0, 1, (size,), np.float64)
        action_space = spaces.Discrete(2)

        def __init__(self):
            self.held = b"x" * held

        def reset(self, *, seed=None, options=None):
            return np.random.rand(size), {}

    return EnvSpec("Plain-v0", Plain, disable_env_checker=True)


def test_each_shard_has_its_own_global_streams_which_the_callers_seed_repeats(nodes):
    def draws():
        np.random.seed(0)
        with shmvec.ray.make_vec(plain_spec(), 4, num_shards=2, cpus_per_shard=1) as envs:
            return envs.reset()[0].ravel().tolist()

    first = draws()
    assert len(set(first)) == 4 and draws() == first


@pytest.mark.parametrize(
    ("count", "cost"), [(10**13, {}), (10**6, {"size": 10**6}), (10**6, {"held": 10**7})]
)
def test_more_envs_than_fit_are_refused(nodes, count, cost):
    with pytest.raises(MemoryError, match="Lower num_envs"):
        shmvec.ray.make_vec(plain_spec(**cost), count, num_shards=1, cpus_per_shard=1)
