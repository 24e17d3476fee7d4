"""`shmvec.SyncVectorEnv` beside Gymnasium's: the numbers, and the objects within reach."""

import copy
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import shmvec
from shmvec.oracle import assert_same, compare
from tests.gate.factories import doubled, made
from tests.gate.test_successor import timeless, walk
from tests.translate.harness import clean_rl

STOCK = made("Pendulum-v1", wrappers.RecordEpisodeStatistics, max_episode_steps=9)
WRAPPED = made("Pendulum-v1", clean_rl, max_episode_steps=9)
LANDER = made("LunarLander-v3", wrappers.RecordEpisodeStatistics, max_episode_steps=9)
EITHER = pytest.mark.parametrize("factory", [STOCK, WRAPPED], ids=["stock", "wrapped"])


def both(factory, **options):
    mode = options.get("autoreset_mode", "NextStep")
    ours = shmvec.SyncVectorEnv([factory] * 3, **options)
    theirs = gymnasium.vector.SyncVectorEnv([factory] * 3, autoreset_mode=mode)
    assert ours.backend == options.get("backend", "kernel"), ours.backend_reason
    ours.action_space.seed(0)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    return ours, theirs


@EITHER
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"autoreset_mode": "SameStep", "num_workers": 2},
        {"backend": "python"},
        {"backend": "python", "autoreset_mode": "SameStep", "batch_size": 2},
    ],
    ids=str,
)
def test_the_numbers_are_gymnasiums(factory, options):
    ours, theirs = both(factory, **options)
    with ours:
        compare(ours, theirs, steps=25)
        assert isinstance(ours, gymnasium.vector.SyncVectorEnv)


@EITHER
def test_a_look_at_an_env_shows_its_state_and_keeps_the_kernel(factory):
    ours, theirs = both(factory)
    with ours:
        assert_same(ours.np_random, theirs.np_random)
        for _ in range(3):
            walk(ours, theirs, 5)
            for name in ("state", "_elapsed_steps", "return_queue", "episode_returns"):
                assert_same(*(envs.envs[-1].get_wrapper_attr(name) for envs in (ours, theirs)))
            assert isinstance(ours.envs[0].unwrapped, type(theirs.envs[0].unwrapped))
        walk(ours, theirs, 1)
        assert ours.backend == "kernel" and not ours._loans.lent
    assert_same(ours.envs[1].unwrapped.state, theirs.envs[1].unwrapped.state)
    assert ours.get_attr("episode_count") == theirs.get_attr("episode_count")


@pytest.mark.parametrize("factory", [STOCK, WRAPPED, LANDER], ids=["stock", "wrapped", "lander"])
def test_what_the_caller_keeps_stays_live(factory):
    ours, theirs = both(factory)
    with ours:
        envs = ours.envs[0], theirs.envs[0]
        queues = ours.get_attr("length_queue")[1], theirs.get_attr("length_queue")[1]
        generators = ours.np_random[2], theirs.np_random[2]
        for step in range(25):
            walk(ours, theirs, 1)
            assert_same(*queues)
            assert_same(*(each.random() for each in generators))
            assert_same(*(env.get_wrapper_attr("episode_returns") for env in envs))
            if step == 4:
                for env in envs:
                    env.set_wrapper_attr("_max_episode_steps", 7)
        assert ours.backend == "kernel", ours.backend_reason


CHANGES = {
    "in place": lambda envs: envs.envs[1].unwrapped.state.fill(0.25),
    "parameter": lambda envs: setattr(envs.envs[1].unwrapped, "g", 3.0),
    "reset": lambda envs: envs.envs[1].reset(seed=8),
    "step": lambda envs: envs.envs[1].step(np.ones(1, np.float32)),
    "wrapper's method": lambda envs: setattr(envs.envs[1], "step", doubled(envs.envs[1].step)),
    "core's method": lambda envs: setattr(c := envs.envs[1].unwrapped, "step", doubled(c.step)),
    "narrow number": lambda envs: envs.set_attr("max_speed", np.int8(1)),
    "list": lambda envs: envs.envs.__setitem__(1, wrappers.ClipReward(envs.envs[1], -1, 0)),
}


@EITHER
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_an_env_counts(factory, change):
    ours, theirs = both(factory)
    with ours:
        walk(ours, theirs, 9 if change == "list" else 4)
        for envs in (ours, theirs):
            CHANGES[change](envs)
        walk(ours, theirs, 15)


def test_a_lander_that_is_stepped_by_hand_goes_on_from_there():
    ours, theirs = both(LANDER)
    with ours:
        assert_same(*(envs.envs[1].step(2) for envs in (ours, theirs)))
        walk(ours, theirs, 15)


def test_an_env_that_the_caller_built_and_holds_stays_its_own():
    env = STOCK()
    with shmvec.SyncVectorEnv([STOCK, lambda: env]) as envs:
        assert envs.backend_reason.startswith("The caller holds env 1")
        envs.reset(seed=0)
        assert envs.envs[1] is env and env.get_wrapper_attr("has_reset")


def test_statistics_that_two_vector_envs_share_stay_one_object():
    found = []
    for kind in (shmvec.SyncVectorEnv, gymnasium.vector.SyncVectorEnv):
        train, test = (kind([WRAPPED] * 2) for _ in range(2))
        test.set_attr("obs_rms", train.get_attr("obs_rms"))
        test.set_attr("update_running_mean", False)
        train.reset(seed=0), test.reset(seed=5)
        push = np.ones((2, 1), np.float32)
        found.append([(train.step(push)[0], test.step(push)[0]) for _ in range(12)])
        train.close(), test.close()
    assert_same(*found)


def test_a_captured_value_that_the_caller_changes_is_seen():
    scale = {"reward": 1.0}
    ours, theirs = both(
        made(then=lambda e: wrappers.TransformReward(e, lambda r: r * scale["reward"]))
    )
    with ours:
        for scale["reward"] in (1.0, 0.5, 3.0):
            walk(ours, theirs, 4)


TABLE = np.zeros((500, 6))


class Shaped(gymnasium.Wrapper):
    def __init__(self, env, settings):
        super().__init__(env)
        self.settings, self.counts = settings, {"train": {"steps": 0}}

    def use(self, settings):
        self.settings = settings

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        self.counts["train"]["steps"] += 1
        return obs, reward * self.settings["scale"] + TABLE[self.counts["train"]["steps"], 0], *rest


@pytest.mark.parametrize("change", ["own", "given", "table", "nested"])
def test_objects_that_the_caller_shares_with_wrappers_stay_one(change):
    found = []
    for kind in (shmvec.SyncVectorEnv, gymnasium.vector.SyncVectorEnv):
        TABLE[:], given, own = 0, {"scale": 2.0}, [{"scale": 1.0} for _ in range(2)]
        envs = kind(
            [partial(lambda s: Shaped(made()(), s), s) for s in own]
            if change == "own"
            else [lambda: Shaped(made()(), {"scale": 1.0})] * 2
        )
        assert getattr(envs, "backend", "kernel") == "kernel"
        envs.reset(seed=0)
        if change == "given":
            envs.call("use", given)
        counts = envs.envs[0].counts["train"] if change == "nested" else {}
        rewards = [envs.step([0, 1])[1] for _ in range(2)]
        given["scale"] = own[1]["scale"] = 7.0
        TABLE[3:] += change == "table"
        found.append((rewards + [envs.step([1, 0])[1] for _ in range(2)], dict(counts)))
        envs.close()
    assert_same(*found)


class Stretched(gymnasium.ObservationWrapper):
    def observation(self, obs):
        obs[1] *= 10
        return obs


def test_a_write_to_an_observation_that_is_the_envs_state_moves_the_env():
    for make in (gymnasium.make, shmvec.make):
        ours = shmvec.SyncVectorEnv([lambda make=make: Stretched(make("MountainCarContinuous-v0"))])
        with ours:
            theirs = gymnasium.vector.SyncVectorEnv([made("MountainCarContinuous-v0", Stretched)])
            compare(ours, theirs, steps=5)


def normalised(id):
    return wrappers.NormalizeReward(gymnasium.make(id, max_episode_steps=9))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
@pytest.mark.parametrize("backend", ["kernel", "python"])
@pytest.mark.parametrize("factory", [normalised, partial(gymnasium.make, max_episode_steps=9)])
def test_a_copy_goes_on_alone_from_the_same_state(factory, backend, clone):
    ours, theirs = both(partial(factory, "Pendulum-v1"), backend=backend)
    with ours:
        walk(ours, theirs, 9)
        twin, their_twin = clone(ours), clone(theirs)
        walk(ours, theirs, 3)
    with twin:
        assert twin.backend == backend, twin.backend_reason
        assert_same(twin.observations, their_twin._observations)
        walk(twin, their_twin, 12)


def test_a_subclass_that_uses_gymnasiums_private_members_gets_them():
    class Waiting(shmvec.SyncVectorEnv):
        def waiting(self):
            return self._autoreset_envs.tolist()

    with Waiting([made(max_episode_steps=1)]) as envs:
        envs.reset(seed=0)
        assert timeless(envs.step([0]))[3].tolist() == envs.waiting() == [True]
        assert type(envs.envs) is list and envs.backend == "python"
