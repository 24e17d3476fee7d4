"""From its second step on, a worker steps its envs from C, and leaves odd results to Python."""

import sys
import traceback

import numpy as np
import pytest
from gymnasium import Wrapper, spaces
from gymnasium.vector import SyncVectorEnv

import shmvec
from shmvec.oracle import assert_same
from tests.backends.python.envs import Scripted, fingerprint

GRID = spaces.Box(-9, 9, (2, 3))
VALUES = np.arange(6, dtype=np.float32).reshape(2, 3) / 7
ODDITIES = [
    {"obs": np.asfortranarray(VALUES)},
    {"obs": VALUES[::-1]},
    {"obs": VALUES.astype(np.float64)},
    {"obs": VALUES.astype(">f4")},
    {"obs": np.arange(6, dtype=np.int32).reshape(2, 3)},
    {"obs": VALUES.tolist()},
    {"reward": 3},
    {"reward": np.float32(0.1)},
    {"reward": np.float64(0.1)},
    {"terminated": np.False_, "truncated": 0},
    {"terminated": np.True_},
    {"truncated": True},
    {"info": {"level": 2}},
    {"info": {"text": "hi"}},
]


def both(factory, count=3, **arguments):
    ours = shmvec.AsyncVectorEnv([factory] * count, num_workers=2, **arguments)
    oracle = SyncVectorEnv([factory] * count, **arguments)
    assert_same(ours.reset(seed=0), oracle.reset(seed=0))
    return ours, oracle


def test_only_the_first_step_of_its_kind_is_taken_in_python():
    def on_step(env, action):
        env.callers = [frame.name for frame in traceback.extract_stack()]

    with shmvec.AsyncVectorEnv([lambda: Scripted(on_step)]) as envs:
        envs.reset()
        in_python = []
        for dtype in (np.int64, np.int64, np.int8, np.int8):
            envs.step(np.zeros(1, dtype))
            in_python.append("_step" in envs.get_attr("callers")[0])
    assert in_python == [True, False, True, False]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_odd_results_among_plain_ones_are_gymnasiums(mode):
    def on_step(env, action):
        return ODDITIES[action - 1] if action else None

    def factory():
        return Scripted(on_step, None, GRID, spaces.Discrete(len(ODDITIES) + 1))

    envs, oracle = both(factory, autoreset_mode=mode)
    with envs:
        for oddity in range(len(ODDITIES) + 1):
            for actions in np.array([[0, oddity, 0], [0, 0, 0], [0, 0, 0]]):
                assert_same(envs.step(actions), oracle.step(actions))
        mask = np.array([True, False, False])  # the others give their latest observations
        assert_same(*(each.reset(options={"reset_mask": mask}) for each in (envs, oracle)))


@pytest.mark.parametrize("space", [spaces.Discrete(3), spaces.Box(0, 2, ()), GRID], ids=str)
def test_actions_keep_their_type_as_it_changes_and_are_the_envs_own(space):
    def on_step(env, action):
        env.kept = [*getattr(env, "kept", []), action]
        return {"reward": float(fingerprint(env.kept))}

    envs, oracle = both(lambda: Scripted(on_step, action_space=space))
    random = np.random.default_rng(0)
    with envs:
        for dtype in (np.int64, np.float32, np.uint8, np.float64, np.bool_):
            for _ in range(3):
                actions = random.integers(3, size=(3, *space.shape)).astype(dtype)
                assert_same(envs.step(actions), oracle.step(actions))


@pytest.mark.parametrize(
    ("result", "error", "text"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "1 / 0"),
        (lambda: None, TypeError, "cannot unpack"),
        (lambda: (VALUES, 1.0, False, {}), ValueError, "expected 5, got 4"),
        (lambda: (VALUES, 1.0, VALUES, False, {}), ValueError, "truth value"),
        (lambda: (VALUES.T.copy(), 1.0, False, False, {}), ValueError, "has the shape"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_a_fault_in_a_later_step_names_its_env_and_a_reset_mends_it(result, error, text):
    class Faulty(Wrapper):
        def step(self, action):
            return result() if action else super().step(action)

    envs, oracle = both(lambda: Faulty(Scripted(observation_space=GRID)))
    with envs:
        envs.step(np.zeros(3, int))
        with pytest.raises(error) as caught:
            envs.step(np.array([0, 1, 0]))
        assert text in str(caught.value.__cause__)
        assert "env 1" in str(caught.value.__notes__)
        assert_same(envs.reset(seed=0), oracle.reset(seed=0))
        for _ in range(2):
            assert_same(envs.step(np.zeros(3, int)), oracle.step(np.zeros(3, int)))


def test_an_env_that_exits_in_a_later_step_ends_its_worker():
    with shmvec.AsyncVectorEnv([lambda: Scripted(lambda env, a: a and sys.exit(3))]) as envs:
        envs.reset()
        envs.step(np.zeros(1, int))
        with pytest.raises(shmvec.WorkerDiedError, match="exited with code 3"):
            envs.step(np.ones(1, int))


def test_steps_leak_no_object():
    class Counting(Scripted):
        def blocks(self):
            return sys.getallocatedblocks()

    def factory():
        def on_step(env, action):
            return ODDITIES[env.np_random.integers(len(ODDITIES))] if action[0, 0] else None

        return Counting(on_step, None, GRID, GRID)

    with shmvec.AsyncVectorEnv([factory]) as envs:
        envs.reset(seed=0)
        blocks = []
        for _ in range(2):
            for step in range(2000):
                envs.step(np.full((1, 2, 3), step % 2, np.float32))
            blocks += envs.call("blocks")
    assert blocks[1] - blocks[0] < 500


def test_an_empty_observation_writes_nothing():
    envs, oracle = both(lambda: Scripted(observation_space=spaces.Box(0, 1, (0,))), count=400)
    with envs:
        for actions in np.zeros((4, 400), int):
            assert_same(envs.step(actions), oracle.step(actions))
