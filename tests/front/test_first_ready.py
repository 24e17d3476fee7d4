"""First-ready stepping: `async_reset`, `recv` and `send`."""

import multiprocessing
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, ResetNeeded
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.oracle import assert_same
from tests.faults.tools import kill
from tests.trajectories import assert_synchronous_trajectories

backends = pytest.mark.parametrize("backend", ["kernel", "python"])


def cartpoles(backend, num_envs=6, **options):
    options = {"batch_size": 2, "num_workers": 3, **options}
    return shmvec.make_vec("CartPole-v1", num_envs, backend=backend, **options)


def push(envs, ids):
    envs.send(np.ones(len(ids), np.int64), ids)


class Gated(gymnasium.Env):
    """Counts its steps. Action 1 waits until a file exists, and action 2 raises."""

    observation_space = gymnasium.spaces.Discrete(10**6)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, gate):
        self.gate = gate

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        if action == 2:
            raise KeyError("asked to fail")
        while action == 1 and not self.gate.exists():
            time.sleep(0.001)
        self.count += 1
        return self.count, 1.0, False, False, {"text": f"step {self.count}"}


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def gated(gate):
    """Four envs on two workers, all with the caller."""
    with shmvec.AsyncVectorEnv([lambda: Gated(gate)] * 4, num_workers=2, batch_size=2) as envs:
        envs.reset()
        yield envs
        gate.touch()


SHAPES = [
    ("CartPole-v1", 7, 3, 3),
    ("CartPole-v1", 5, 1, 0),
    ("CartPole-v1", 4, 4, None),
    ("CartPole-v1", 90, 40, 2),
    ("Pendulum-v1", 9, 4, 2),
    ("FrozenLake-v1", 6, 2, 4),
    ("Taxi-v4", 5, 2, 1),
    ("Blackjack-v1", 6, 4, 2),
    ("LunarLander-v3", 11, 5, 2),
]


@pytest.mark.kernels(parameter="id")
@backends
@pytest.mark.parametrize(
    ("id", "num_envs", "batch_size", "num_workers", "mode"),
    [  # the modes take turns, and the slow tests have the other half
        pytest.param(*shape, mode, marks=pytest.mark.slow if (row + column) % 2 else ())
        for row, shape in enumerate(SHAPES)
        for column, mode in enumerate(["NextStep", "SameStep"])
    ],
)
def test_each_env_follows_its_synchronous_trajectory(
    backend, mode, id, num_envs, batch_size, num_workers
):
    arguments = {
        "autoreset_mode": mode,
        "max_episode_steps": 80 if id == "LunarLander-v3" else 12,
        "wrappers": [RecordEpisodeStatistics],
    }
    options = {"backend": backend, "batch_size": batch_size, "num_workers": num_workers}
    with shmvec.make_vec(id, num_envs, **options, **arguments) as envs:
        steps = arguments["max_episode_steps"] + 15
        assert_synchronous_trajectories(envs, id, steps, **arguments)


@backends
def test_sends_of_different_dtypes_to_one_worker_keep_their_precision(backend):
    actions = [np.array([[0.3]], np.float32), np.array([[0.3]]), [[0.3]], np.array([[0.7]])]
    with shmvec.make_vec("Pendulum-v1", 4, backend=backend, batch_size=4, num_workers=1) as envs:
        envs.reset(seed=0)
        for env, action in enumerate(actions):
            envs.send(action, [env])
        _, rewards, *_, info = envs.recv()
    for reward, env in zip(rewards, info["env_id"].tolist(), strict=True):
        twin = gymnasium.make("Pendulum-v1").unwrapped
        twin.reset(seed=env)
        assert reward == twin.step(actions[env][0])[1]


@backends
def test_no_env_starves(backend):
    with cartpoles(backend, 9, num_workers=1) as envs:
        envs.async_reset(seed=0)
        turns = np.zeros(9, int)
        for _ in range(200):
            ids = envs.recv()[4]["env_id"]
            turns[ids] += 1
            push(envs, ids)
    assert turns.max() - turns.min() <= 1


@backends
def test_a_ready_env_is_received_before_one_sent_later(backend):
    with cartpoles(backend) as envs:
        envs.async_reset(seed=0)
        envs.get_attr("gravity")  # which waits for every worker
        seen = []
        for _ in range(3):
            seen += (ids := envs.recv()[4]["env_id"]).tolist()
            push(envs, ids)
    assert sorted(seen) == list(range(6))


def test_a_slow_env_holds_up_only_its_own_worker(gated, gate):
    gated.send([1, 0, 0, 0], [0, 1, 2, 3])
    for step in range(1, 20):
        obs, *_, info = gated.recv(timeout=20)
        assert (info["env_id"].tolist(), obs.tolist()) == ([2, 3], [step, step])
        if step < 19:
            gated.send([0, 0], info["env_id"])
    gate.touch()
    obs, *_, info = gated.recv(timeout=20)
    assert (info["env_id"].tolist(), obs.tolist()) == ([0, 1], [1, 1])
    assert info["text"].tolist() == ["step 1"] * 2


def test_a_recv_that_times_out_loses_nothing(gated, gate):
    gated.send([1, 0], [0, 2])
    for timeout in (0, 0.03):
        with pytest.raises(multiprocessing.TimeoutError, match="`recv` has timed out"):
            gated.recv(timeout=timeout)
    gate.touch()
    assert sorted(gated.recv()[4]["env_id"]) == [0, 2]


def test_an_envs_error_reaches_the_caller_and_a_reset_recovers(gated):
    with pytest.warns(UserWarning), pytest.raises(KeyError, match="asked to fail"):
        gated.send([2, 0, 0], [0, 1, 2])
        gated.recv()
        gated.recv()
    with pytest.raises(ResetNeeded):
        gated.recv()
    gated.async_reset()
    for _ in range(2):
        obs, *_, info = gated.recv()
        assert obs.tolist() == [0, 0]
        assert "text" not in info


@backends
def test_batches_are_views_that_stay_as_they_were_while_held(backend):
    with cartpoles(backend) as envs:
        envs.async_reset(seed=0)
        kept = []
        for _ in range(30):
            obs, rewards, *_, info = envs.recv()
            kept += [(each, each.copy()) for each in (obs, rewards, info["env_id"])]
            push(envs, info["env_id"])
        assert not kept[0][0].flags.owndata
        for held, copy in kept:
            assert_same(held, copy)
        del kept, held
        assert not envs.recv()[0].flags.owndata


@backends
@pytest.mark.parametrize("num_workers", [0, 3])
def test_a_reset_with_sends_outstanding_starts_afresh(backend, num_workers):
    arguments = {"max_episode_steps": 9}
    with (
        cartpoles(backend, num_workers=num_workers, **arguments) as envs,
        shmvec.make_vec("CartPole-v1", 6, **arguments) as plain,
    ):
        for turns in (0, 1, 5, 26):
            envs.async_reset(seed=turns)
            for _ in range(turns):
                push(envs, envs.recv()[4]["env_id"])
            assert_same(envs.reset(seed=7), plain.reset(seed=7))
            assert_same(envs.step([1] * 6), plain.step([1] * 6))
            push(envs, [4, 0, 1])
            assert_synchronous_trajectories(envs, "CartPole-v1", 12, **arguments)


@backends
def test_a_masked_reset_works_between_sends_but_never_drops_one(backend):
    mask = np.arange(6) == 1
    with cartpoles(backend, autoreset_mode="Disabled") as envs:
        first, _ = envs.reset(seed=0)
        push(envs, [0, 1])
        with pytest.raises(AlreadyPendingCallError, match="yet to be received"):
            envs.reset(options={"reset_mask": mask})
        stepped = envs.recv()[0]
        obs, _ = envs.reset(seed=0, options={"reset_mask": mask})
    assert_same(obs[0], stepped[0])
    assert_same(obs[1:], first[1:])


@backends
@pytest.mark.parametrize(
    ("ids", "error", "words"),
    [
        ([2, 2], ValueError, "Env 2 is in `env_id` more than once"),
        ([2, 3, 4, 5, 2, 3, 2], ValueError, "Env 2 is in `env_id` more than once"),
        ([2, 6], ValueError, "no env 6"),
        ([-1, 2], ValueError, "no env -1"),
        ([2, 2**32 + 3], ValueError, "no env 4294967299"),
        ([2, 0], ValueError, "Env 0 is already on its way"),
        ([2.0, 3.0], TypeError, "must be integers"),
        ([True, False], TypeError, "must be integers"),
        ([[2], [3]], TypeError, "must be integers"),
    ],
)
def test_bad_ids_are_refused_and_change_nothing(backend, ids, error, words):
    with cartpoles(backend, num_workers=0) as envs:
        envs.reset(seed=0)
        push(envs, [0])
        with pytest.raises(error, match=words):
            push(envs, ids)
        push(envs, [2])
        assert envs.recv()[4]["env_id"].tolist() == [0, 2]
        assert envs.get_attr("_elapsed_steps") == (1, 0, 1, 0, 0, 0)


@backends
def test_the_wrong_number_of_actions_is_refused_and_changes_nothing(backend):
    with cartpoles(backend) as envs:
        envs.reset(seed=0)
        for count in (1, 3, 6):
            with pytest.raises(ValueError, match="2 envs"):
                envs.send(np.zeros(count, int), [0, 1])
        push(envs, [])
        push(envs, [0, 1])
        assert envs.recv()[4]["env_id"].tolist() == [0, 1]


@backends
def test_a_recv_that_nothing_could_satisfy_raises_at_once(backend):
    with cartpoles(backend) as envs:
        with pytest.raises(RuntimeError, match="needs 2 envs, and 0 are"):
            envs.recv()
        envs.async_reset()
        for _ in range(3):
            envs.recv()
        push(envs, [3])
        with pytest.raises(RuntimeError, match="needs 2 envs, and 1 are"):
            envs.recv()
        push(envs, [0])
        assert sorted(envs.recv()[4]["env_id"]) == [0, 3]


@backends
def test_calls_out_of_order_say_what_to_do(backend):
    with cartpoles(backend, batch_size=None) as envs, pytest.raises(RuntimeError, match="batch_s"):
        envs.async_reset()
    with cartpoles(backend) as envs:
        envs.reset()
        envs.step([0] * 6)
        push(envs, [0])
        with pytest.raises(AlreadyPendingCallError, match="`recv`"):
            envs.step([0] * 6)


@backends
def test_attributes_can_be_used_between_sends(backend):
    with cartpoles(backend) as envs:
        envs.reset(seed=0)
        push(envs, [0, 5])
        envs.set_attr("gravity", 3.0, indices=[1])
        assert envs.get_attr("gravity", [0, 1]) == (9.8, 3.0)
        assert envs.get_attr("_elapsed_steps") == (1, 0, 0, 0, 0, 1)
        assert sorted(envs.recv()[4]["env_id"]) == [0, 5]


@backends
def test_observations_holds_each_envs_latest(backend):
    with cartpoles(backend) as envs:
        expected = envs.reset(seed=0)[0].copy()
        push(envs, [4, 1])
        obs, *_, info = envs.recv()
        expected[info["env_id"]] = obs
        assert_same(envs.observations, expected)


@backends
def test_a_dead_worker_raises(backend):
    with cartpoles(backend) as envs:
        envs.reset(seed=0)
        kill(envs.worker_pids[1])
        with pytest.raises(shmvec.WorkerDiedError, match="envs 2 to 3"):
            push(envs, [2, 3])
            envs.recv(timeout=20)


@backends
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_restarted_worker_truncates_only_its_own_envs(backend, mode):
    with cartpoles(backend, on_worker_failure="restart", autoreset_mode=mode) as envs:
        before = envs.reset(seed=0)[0]
        kill(envs.worker_pids[1])
        push(envs, [0, 2])
        obs, _, _, truncated, info = envs.recv(timeout=20)
        ids = info["env_id"].tolist()  # in either order, since the restart may be the quicker
        assert sorted(ids) == [0, 2]
        assert truncated.tolist() == info["restarted"].tolist() == [env == 2 for env in ids]
        assert_same((info["final_obs"] if mode == "SameStep" else obs)[ids.index(2)], before[2])
        push(envs, [0, 2])
        assert "restarted" not in envs.recv(timeout=20)[4]
