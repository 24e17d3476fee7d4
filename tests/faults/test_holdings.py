"""What a caller keeps, and what a worker no longer needs, costs no more than its own size."""

import contextlib
import gc
import multiprocessing
import os
import random
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.oracle import assert_same
from tests.faults import tools, trap

pytestmark = pytest.mark.slow

MIB = 2**20
STAY = np.zeros(8, np.int64)


class Camera(gymnasium.Env):
    """Eight of them give 16 MiB of pictures. Every step ends an episode."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(
        picture=gymnasium.spaces.Box(0, 255, (2 * MIB,), np.uint8),
        speed=gymnasium.spaces.Box(0, 255, (3,), np.uint8),
    )
    count = 0

    def reset(self, *, seed=None, options=None):
        self.count += 1
        spaces = self.observation_space.items()
        return {key: np.full(space.shape, self.count, np.uint8) for key, space in spaces}, {}

    def step(self, action):
        return self.reset()[0], 1.0, True, False, {}


@pytest.fixture(autouse=True)
def no_collections():
    """Memory must come back at once, and not whenever the collector runs."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def cameras(**options):
    envs = shmvec.AsyncVectorEnv([Camera] * 8, context="fork", num_workers=1, **options)
    envs.reset()
    return envs


def files_of(pid):
    """The sizes of the files in memory that a process has open, by inode."""
    sizes = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "memfd:shmvec" in os.readlink(link):
                sizes[link.stat().st_ino] = link.stat().st_blocks * 512
    return sizes


def inodes_of(pid):
    """Those of the files that it has open or mapped."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {int(line.split()[4]) for line in lines if "memfd:shmvec" in line} | set(files_of(pid))


def freed_by(release):
    before = psutil.Process().memory_info()
    release()
    after = psutil.Process().memory_info()
    return max(before.rss - after.rss, before.vms - after.vms)


@pytest.mark.parametrize("final_obs", ["object", "dense"])
@pytest.mark.parametrize("ending", ["close", "drop"])
def test_a_small_result_keeps_no_large_one_in_memory(final_obs, ending):
    before = inodes_of("self")
    envs = cameras(autoreset_mode="SameStep", final_obs=final_obs)
    obs, reward, *_, info = envs.step(STAY)
    final = info["final_obs"]
    kept = [obs["speed"], reward, (final if final_obs == "dense" else final[0])["speed"]]
    expected = [each.copy() for each in kept]
    del obs, reward, _, info, final
    if ending == "close":
        envs.close()
    else:
        del envs
    assert inodes_of("self") == before
    assert_same(kept, expected)
    assert freed_by(kept.clear) < MIB


def test_results_that_outlive_their_env_are_freed_one_by_one():
    with cameras() as envs:
        kept = envs.step(STAY)[0]
    assert freed_by(lambda: kept.pop("picture")) > 15 * MIB
    assert (kept["speed"] == 2).all()


@pytest.mark.parametrize("num_envs", [3, 1000])
def test_one_final_observation_keeps_at_most_a_page_of_the_others(backend, num_envs):
    with trap.make(backend, num_envs, autoreset_mode="SameStep") as envs:
        envs.reset(seed=0)
        for _ in range(8):
            final = envs.step(np.zeros(num_envs, np.int64))[4].get("final_obs")
    draws = [np.random.default_rng(env).random() for env in range(num_envs)]
    assert_same(np.stack(final), np.array([[draw, 8, 1, 0] for draw in draws]))
    assert max((each if each.base is None else each.base).nbytes for each in final) <= 4096


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("copy", [True, False])
def test_kept_results_need_no_file_and_survive_each_other(backend, copy, seed):
    """Neighbours share pages, so dropping one must not unmap any part of another."""
    chance, before = random.Random(seed), tools.holdings()
    count = chance.choice([1, 7, 150, 600] if backend == "kernel" else [1, 7, 60])
    options = {"backend": backend, "copy": copy, "wrappers": [RecordEpisodeStatistics]}
    options["start_method"] = "fork"  # the others leave a helper process running
    with shmvec.make_vec("CartPole-v1", count, render_mode="rgb_array", **options) as envs:
        envs.reset(seed=seed)
        kept = [part for _ in range(3) for part in envs.step(np.ones(count, np.int64))[:4]]
        kept += [envs.get_attr("state")[0], *envs.render([0]), *envs.render([0])]
        kept = [(array, array.copy()) for array in chance.sample(kept, 10)]
    assert tools.holdings() == before
    while kept:
        for array, expected in kept:
            assert_same(array, expected)
        kept.pop()


def test_a_result_that_outlives_its_env_is_ordinary_memory(backend):
    with trap.make(backend) as envs:
        obs = envs.reset(seed=0)[0]
    expected = obs.copy()
    child = multiprocessing.get_context("fork").Process(target=obs.fill, args=(7,))
    child.start()
    child.join()
    assert_same(obs, expected)
    obs.flags.writeable = False
    obs.flags.writeable = True


def test_forks_share_one_copy_of_what_is_held():
    def child(pipe):
        pipe.send(held["picture"].max())
        pipe.recv()

    context = multiprocessing.get_context("fork")
    with cameras() as envs, contextlib.ExitStack() as stack:
        held, children = envs.step(STAY)[0], []
        for value in (2, 2, 2, 9):
            held["picture"][3, 5] = value
            envs.step(STAY)
            here, there = context.Pipe()
            children.append(context.Process(target=child, args=(there,)))
            children[-1].start()
            stack.callback(children[-1].join)
            stack.callback(here.send, None)
            assert here.recv() == value
        address = held["picture"].ctypes.data
        assert all(private_bytes(each.pid, address) < MIB for each in children)


def private_bytes(pid, address):
    """Of the mapping that has this address."""
    mappings = psutil.Process(pid).memory_maps(grouped=False)
    (own,) = (
        each for each in mappings if address in range(*(int(n, 16) for n in each.addr.split("-")))
    )
    return own.private_clean + own.private_dirty


def test_a_factory_may_use_a_held_result():
    class Echo(trap.Trap):
        def seen(self):
            return obs.copy()

    with trap.make("kernel") as first:
        obs = first.reset(seed=0)[0]
        with shmvec.AsyncVectorEnv([Echo] * 2, context="fork") as second:
            assert_same(second.call("seen"), (obs, obs))


def test_workers_hold_nothing_of_another_vector_env(backend):
    with trap.make("kernel") as one, trap.make("python") as other:
        held = one.reset(), other.reset()
        foreign = inodes_of("self")
        with trap.make(backend) as envs:
            tools.assert_works(envs, steps=2)
            assert held and foreign
            assert [inodes_of(pid) & foreign for pid in envs.worker_pids] == [set(), set()]


def test_workers_hold_nothing_of_each_other():
    with trap.make("fork", 6, num_workers=6) as envs:
        assert len({psutil.Process(pid).num_fds() for pid in envs.worker_pids}) == 1
        assert {len(files_of(pid)) for pid in envs.worker_pids} == {3}


@pytest.mark.parametrize("way", ["set_attr", "call", "reset"])
def test_one_large_message_does_not_stay_in_memory(way):
    class Talker(trap.Trap):
        def speak(self):
            return bytes(8 * MIB)

    with shmvec.AsyncVectorEnv([Talker], context="fork") as envs:
        if way == "set_attr":
            envs.set_attr("mark", [bytes(8 * MIB)])
        elif way == "call":
            assert len(envs.call("speak")[0]) == 8 * MIB
        else:
            envs.reset(options={"ballast": bytes(8 * MIB)})
        assert sum(files_of(envs.worker_pids[0]).values()) < 2 * MIB
        assert envs.get_attr("gain") == (1.0,)
