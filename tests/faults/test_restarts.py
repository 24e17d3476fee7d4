"""A worker dies, and `on_worker_failure` is "restart"."""

import os
import signal

import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec import WorkerDiedError
from shmvec.oracle import assert_same, oracle_for
from tests.faults import tools, trap
from tests.faults.marks import slow
from tests.faults.tools import assert_works, kill
from tests.faults.trap import DRAW, GAIN, MARK, STEPS, orders

SECOND_WORKER = [False, False, True, True]


def make(how, **options):
    return trap.make(how, on_worker_failure="restart", **options)


def assert_others_untouched(ours, theirs):
    for own, expected in zip(ours[:4], theirs[:4], strict=True):
        assert_same(own[:2], expected[:2])


@pytest.mark.parametrize(
    ("how", "mode"),
    [(backend, mode) for backend in trap.BACKENDS for mode in trap.MODES]
    + [slow("spawn", "SameStep"), slow("forkserver", "NextStep")],
)
def test_the_envs_end_as_truncated_and_go_on_by_the_autoreset_mode(how, mode, caplog):
    oracle = trap.oracle(autoreset_mode=mode)
    with make(how, autoreset_mode=mode) as envs:
        for each in (envs, oracle):
            each.set_attr("gain", [2.0, 3.0, 4.0, 5.0])
            each.set_attr("mark", [6.0, 7.0, 8.0, 9.0])
            each.reset(seed=0)
            last = each.step(orders())[0]
        survivor, victim = envs.worker_pids

        result = obs, reward, terminated, truncated, info = envs.step(orders(trap.SEGFAULT, 2))
        assert_others_untouched(result, oracle.step(orders()))
        assert truncated.tolist() == SECOND_WORKER
        assert info["restarted"].tolist() == info["_restarted"].tolist() == SECOND_WORKER
        assert not terminated.any() and not reward[2:].any()
        assert envs.worker_pids[0] == survivor and envs.worker_pids[1] != victim
        assert f"pid {victim}" in caplog.text and "SIGSEGV" in caplog.text

        if mode == "SameStep":
            assert info["_final_obs"].tolist() == SECOND_WORKER
            final, fresh = np.stack(info["final_obs"][2:]), obs
        elif mode == "NextStep":
            final, result = obs[2:], envs.step(orders())
            assert_others_untouched(result, oracle.step(orders()))
            assert not result[1][2:].any() and not result[3].any() and not result[4]
            fresh = result[0]
        else:
            final, (fresh, info) = obs[2:], envs.reset(options={"reset_mask": truncated})
            assert not info
        assert_same(final, last[2:])
        assert fresh[2:, [STEPS, GAIN, MARK]].tolist() == [[0, 4, 8], [0, 5, 9]]

        result = envs.step(orders())
        assert_others_untouched(result, oracle.step(orders()))
        assert result[0][2:, STEPS].tolist() == [1, 1] and not result[4]


class Seeded(trap.Trap):
    def __init__(self):
        super().__init__()
        self.reset(seed=0)


@pytest.mark.parametrize("how", ["kernel", "a factory that seeds"])
def test_no_episode_is_replayed(how):
    options = {"autoreset_mode": "SameStep", "on_worker_failure": "restart", "num_workers": 2}
    envs = (
        trap.make(how, **options)
        if how == "kernel"
        else shmvec.AsyncVectorEnv([Seeded] * 4, **options)
    )
    with envs:
        firsts = envs.reset(seed=0)[0][:, DRAW].tolist()
        for step in range(40):
            obs = envs.step(orders(trap.EXIT if step % 10 == 9 else trap.GO))[0]
            firsts += obs[obs[:, STEPS] == 0, DRAW].tolist()
    assert len(set(firsts)) == len(firsts) == 30


@pytest.mark.parametrize("mask", [None, [True, False, False, True]])
def test_a_reset_that_a_death_broke_off_still_follows_its_seed(backend, mask):
    def options(**more):
        return more if mask is None else {**more, "reset_mask": np.array(mask)}

    oracle = trap.oracle()
    with make(backend) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        obs, info = envs.reset(seed=5, options=options(victim=envs.worker_pids[1]))
        assert_same(obs, oracle.reset(seed=5, options=options())[0])
        assert info["restarted"].tolist() == [False, False, mask is None, True]
        # A Python env that the reset left out is lost with its process. A kernel's is not.
        lost = [False, False, bool(mask) and backend == "python", False]
        assert envs.step(orders())[3].tolist() == lost
        assert_works(envs)


def test_a_call_that_a_death_broke_off_is_made_again_and_the_next_step_truncates():
    with make("python") as envs:
        envs.reset(seed=0)
        envs.set_attr("gain", 2.0)
        assert envs.call("die_if", envs.worker_pids[1]) == (2.0,) * 4
        *_, truncated, info = envs.step(orders())
        assert truncated.tolist() == info["restarted"].tolist() == SECOND_WORKER


def test_attributes_can_be_set_and_read_after_a_death(backend):
    with make(backend) as envs:
        envs.reset(seed=0)
        kill(envs.worker_pids[1])
        envs.set_attr("gain", 3.0)
        assert envs.get_attr("gain") == (3.0,) * 4
        assert envs.step(orders())[4]["restarted"].tolist() == SECOND_WORKER
        assert envs.step(orders())[0][:, GAIN].tolist() == [3.0] * 4


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_first_ready_stepping_goes_on_after_a_death(backend, mode):
    seen = {env: [] for env in range(4)}
    with make(backend, batch_size=1, autoreset_mode=mode) as envs:
        envs.async_reset(seed=0)

        def advance():
            obs, _, _, truncated, info = envs.recv()
            (env,) = info["env_id"]
            assert truncated[0] == ("restarted" in info)
            seen[env].append("truncated" if truncated[0] else obs[0, STEPS])
            if len(seen[env]) < 8:
                envs.send([trap.EXIT if (env, len(seen[env])) == (3, 3) else trap.GO], [env])

        for _ in range(4 * 8):
            advance()
    first = 0 if mode == "NextStep" else 1
    assert seen[0] == seen[1] == list(range(8))
    assert seen[3] == [0, 1, 2, "truncated", *range(first, first + 4)]
    assert seen[2].count("truncated") <= 1


def test_a_truncated_episode_ends_on_its_latest_observation_though_that_was_yet_to_be_received():
    with make("python", batch_size=1, num_workers=1, num_envs=1) as envs:
        envs.async_reset(seed=0)
        envs.recv()
        envs.send([trap.GO], [0])
        envs.call("die_if", envs.worker_pids[0])
        latest = envs.recv()[0]
        envs.send([trap.GO], [0])
        obs, _, _, truncated, _ = envs.recv()
        assert truncated[0]
        assert_same(obs, latest)


def test_default_workers_are_replaced_and_the_other_envs_are_untouched(three_cores):
    """The caller shares the batch here, so a worker may die before, in or after its share."""
    count, name, rng = 24, "BipedalWalker-v3", np.random.default_rng(0)
    reference = shmvec.make_vec(name, count, num_workers=0)
    untouched = np.ones(count, bool)
    with shmvec.make_vec(name, count, on_worker_failure="restart") as envs:
        envs.reset(seed=0), reference.reset(seed=0)
        victim = envs.worker_pids[-1]

        def step():
            actions = rng.uniform(-1, 1, (count, 4))
            envs.step_async(actions)
            if victim in envs.worker_pids:
                os.kill(victim, signal.SIGKILL)
            obs, _, _, truncated, info = envs.step_wait()
            untouched[info.get("restarted", [])] = False
            assert truncated[info.get("restarted", [])].all()
            assert_same(obs[untouched], reference.step(actions)[0][untouched])
            return victim not in envs.worker_pids

        tools.eventually(step, "the restart")
        step()
        assert untouched[: count // 2].all() and all(map(tools.runs, envs.worker_pids))


def test_a_hung_worker_can_be_killed_to_have_it_replaced(backend):
    with make(backend) as envs:
        envs.reset()
        envs.step_async(orders(trap.HANG))
        tools.await_stuck(pid := envs.worker_pids[1])
        kill(pid)
        assert envs.step_wait()[4]["restarted"].tolist() == SECOND_WORKER
        assert_works(envs)


def test_a_worker_that_dies_drawing_is_replaced_and_its_frames_are_drawn():
    common = {"render_mode": "rgb_array"}
    oracle = oracle_for("CartPole-v1", 2, **common)
    with shmvec.make_vec(
        "CartPole-v1", 2, num_workers=2, on_worker_failure="restart", **common
    ) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        kill(envs.worker_pids[1])
        assert_same(envs.render(), oracle.render())
        assert_same(envs.step(np.array([0, 1])), oracle.step(np.array([0, 1])))


def test_a_kernels_statistics_count_the_truncated_episode():
    with make("kernel", wrappers=[RecordEpisodeStatistics]) as envs:
        envs.reset()
        for _ in range(3):
            envs.step(orders())
        episode = envs.step(orders(trap.EXIT))[4]["episode"]
        assert episode["r"].tolist() == episode["l"].tolist() == [0, 0, 3, 3]


@pytest.mark.parametrize("mode", trap.MODES)
def test_a_crash_loop_ends_in_an_error(backend, mode):
    with make(backend, autoreset_mode=mode) as envs:
        envs.reset()
        with pytest.raises(WorkerDiedError, match=r"code 7.*crash loop"):
            for _ in range(30):
                truncated = envs.step(orders(trap.EXIT))[3]
                if mode == "Disabled":
                    envs.reset(options={"reset_mask": truncated})


def test_a_successor_that_cannot_build_its_envs_ends_in_an_error(tmp_path):
    def factory():
        if (tmp_path / "broken").exists():
            os._exit(5)
        return trap.Trap()

    with shmvec.AsyncVectorEnv([factory], on_worker_failure="restart", num_workers=1) as envs:
        envs.reset()
        (tmp_path / "broken").touch()
        with pytest.raises(WorkerDiedError, match=r"code 5.*crash loop"):
            envs.step([trap.EXIT])
