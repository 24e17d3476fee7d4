"""Results are views of shared memory, and yet never change while they are held."""

import gc
import multiprocessing
from pathlib import Path

import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.oracle import assert_same, compare, oracle_for

PUSH = np.ones(4, np.int64)


def is_shared(*arrays):
    lines = Path("/proc/self/maps").read_text().splitlines()
    rings = [line.split() for line in lines if "memfd:shmvec" in line]
    spans = [
        range(*(int(bound, 16) for bound in span.split("-")))
        for span, permissions, *_ in rings
        if permissions.endswith("s")
    ]
    return all(any(array.ctypes.data in span for span in spans) for array in arrays)


def test_an_ordinary_loop_never_copies(make):
    envs = make()
    obs, _ = envs.reset(seed=0)
    for _ in range(50):
        previous = obs
        obs, *outcomes, _ = envs.step(PUSH)
        assert is_shared(previous, obs, *outcomes)
        assert not np.shares_memory(previous, obs)


def test_keeping_rewards_and_infos_does_not_make_observations_copies(make):
    envs = make(wrappers=[RecordEpisodeStatistics])
    envs.reset(seed=0)
    kept = []
    for _ in range(30):
        obs, *rest = envs.step(PUSH)
        kept.append(rest)
        assert is_shared(obs)


@pytest.mark.parametrize(
    ("hold", "read"),
    [
        (lambda a: a, np.array),
        (lambda a: a[1:3], np.array),
        (lambda a: a.T[::2].view(np.int32), np.array),
        (lambda a: np.broadcast_to(a, (2, *a.shape)), np.array),
        (memoryview, np.array),
        (np.from_dlpack, np.array),
        (lambda a: a.flat, lambda flat: flat.copy()),
    ],
    ids=["array", "slice", "view", "broadcast", "memoryview", "dlpack", "iterator"],
)
def test_whatever_is_held_never_changes_even_after_close(make, hold, read):
    envs = make(ring_size=2)
    envs.reset(seed=0)
    held = []
    for _ in range(12):
        holder = hold(envs.step(PUSH)[0])
        held.append((holder, read(holder)))
    envs.close()
    del envs
    gc.collect()
    for holder, snapshot in held:
        assert_same(read(holder), snapshot)


@pytest.mark.kernels("Blackjack-v1")
@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_program_that_keeps_every_result_keeps_the_right_ones(make, copy, mode):
    common = {"autoreset_mode": mode, "wrappers": [RecordEpisodeStatistics]}
    envs, oracle = (
        make("Blackjack-v1", copy=copy, **common),
        oracle_for("Blackjack-v1", 4, **common),
    )
    runs = []
    for each in (envs, oracle):
        each.reset(seed=3)
        runs.append([each.step(PUSH)[0 if copy else 1 :] for _ in range(20)])
    assert_same(*runs)


@pytest.mark.parametrize("part", range(4))
def test_any_one_array_of_a_large_batch_holds_its_slot(part):
    """In a large batch each array has a lease of its own."""
    actions = np.random.default_rng(0).integers(2, size=(40, 5000))
    with shmvec.make_vec("CartPole-v1", 5000) as envs:
        envs.reset(seed=0)
        for step in range(0, 40, 2):
            held = envs.step(actions[step])[part]
            expected = held.copy()
            later = envs.step(actions[step + 1])[part]
            assert is_shared(held, later) and not np.shares_memory(held, later)
            envs.step_async(actions[step])
            envs.step_wait()
            assert_same(held, expected)


def test_a_full_ring_gives_copies_and_recovers(make):
    envs = make(ring_size=3)
    held = [envs.reset(seed=0)[0], *(envs.step(PUSH)[0] for _ in range(4))]
    assert [is_shared(obs) for obs in held] == [True, True, True, False, False]
    del held[1]
    assert is_shared(envs.step(PUSH)[0])


def test_without_copy_observations_are_one_buffer(make):
    envs = make(copy=False)
    held = [envs.reset(seed=0)[0], *(envs.step(PUSH)[0] for _ in range(8))]
    assert all(is_shared(obs) and np.shares_memory(obs, held[0]) for obs in held)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_writing_into_results_affects_no_env(make, mode):
    class Vandal:
        """Hands out copies, and defaces what the vector env gave."""

        def __getattr__(self, name):
            return getattr(envs, name)

        def reset(self, **kwargs):
            return self.deface(envs.reset(**kwargs))

        def step(self, actions):
            return self.deface(envs.step(actions))

        def deface(self, result):
            copies = [array.copy() for array in result[:-1]]
            for array in result[:-1]:
                array.fill(1)
                array.flags.writeable = False
            return (*copies, result[-1])

    envs = make(autoreset_mode=mode)
    tally = compare(Vandal(), oracle_for("CartPole-v1", 4, autoreset_mode=mode), steps=80)
    assert tally.episodes > 4
    assert envs.reset()[0].flags.writeable


def test_dense_final_observations_lie_in_the_ring(make):
    envs = make(autoreset_mode="SameStep", final_obs="dense")
    oracle = oracle_for("CartPole-v1", 4, autoreset_mode="SameStep")
    envs.reset(seed=0), oracle.reset(seed=0)
    ends = 0
    for _ in range(30):
        ours, theirs = envs.step(PUSH)[4], oracle.step(PUSH)[4]
        assert ours.keys() == theirs.keys()
        if ours:
            mask = theirs["_final_obs"]
            assert_same(ours["_final_obs"], mask)
            assert_same(ours["final_obs"][mask], np.stack(theirs["final_obs"][mask]))
            assert is_shared(ours["final_obs"])
            ends += 1
    assert ends


def test_a_forked_child_has_its_own_copy_of_what_was_held(make):
    def child(obs):
        stepped.wait(30)
        answer.put(obs.copy())
        obs.fill(7)
        kept.fill(7)

    context = multiprocessing.get_context("fork")
    stepped, answer = context.Event(), context.SimpleQueue()
    envs = make()
    kept = envs.reset(seed=0)[0]
    obs = envs.step(PUSH)[0]
    expected = kept.copy(), obs.copy()
    process = context.Process(target=child, args=(obs,))
    process.start()  # which lets go of its arguments
    del obs
    for _ in range(5):
        envs.step(PUSH)
    stepped.set()
    seen = answer.get()
    process.join()
    assert_same((kept, seen), expected)
