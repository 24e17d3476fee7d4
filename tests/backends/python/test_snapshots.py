"""Python envs that can be pickled have snapshots."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import NormalizeObservation, TransformReward

import shmvec
from shmvec.oracle import assert_same
from tests.rollouts import sampled

WRAPPERS = [NormalizeObservation, lambda env: TransformReward(env, lambda reward: 2 * reward)]


def make(count=3, id="CartPole-v1", **options):
    defaults = {"wrappers": WRAPPERS, "max_episode_steps": 6, "num_workers": 0}
    return shmvec.make_vec(id, count, backend="python", **{**defaults, **options})


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_run_goes_on_bit_for_bit_with_any_number_of_workers(workers, mode):
    with (
        make(autoreset_mode=mode, num_workers=2 - workers) as envs,
        make(autoreset_mode=mode, num_workers=workers) as other,
    ):
        envs.reset(seed=0)
        last = envs.rollout(sampled(envs, 6))
        assert last.truncations[-1].any()
        state, actions = envs.get_state(), sampled(envs, 20, 1)
        expected = vars(envs.rollout(actions))
        for target in (other, other, envs):  # as the first call, and amid a worker's quick steps
            assert_same(target.set_state(state), (last.observations[-1], {}))
            assert_same(vars(target.rollout(actions)), expected)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_envs_in_gymnasiums_own_loop_exchange_snapshots_with_those_in_workers(mode):
    def factory():
        return WRAPPERS[1](WRAPPERS[0](gymnasium.make("CartPole-v1", max_episode_steps=6)))

    arguments = {"autoreset_mode": mode, "backend": "python"}
    with (
        shmvec.SyncVectorEnv([factory] * 3, **arguments) as looped,
        shmvec.AsyncVectorEnv([factory] * 3, **arguments) as forked,
    ):
        looped.reset(seed=0)
        actions = sampled(looped, 6)
        last = looped.rollout(actions).observations[-1]
        assert_same(forked.set_state(looped.get_state()), (last, {}))
        expected = vars(looped.rollout(actions))
        looped.reset(seed=1)
        assert_same(looped.set_state(forked.get_state()), (last, {}))
        for envs in (looped, forked):
            assert_same(vars(envs.rollout(actions)), expected)


def test_one_env_is_copied_into_some_with_seeds_of_their_own():
    with make(1) as game, make(4, num_workers=2) as models:
        first, _ = game.reset(seed=0)
        before, _ = models.reset(seed=9)
        obs, _ = models.set_state(game.get_state(), [3, 1], seed=100)
        assert_same(obs, np.stack([before[0], first[0], before[2], first[0]]))
        assert models.np_random_seed == (9, 101, 11, 103)
        assert models.np_random[3].random() == np.random.default_rng(103).random()
        models.set_state(models.get_state([0, 0, 2]), [1, 2, 3], seed=[None, 5, None])
        assert models.np_random_seed == (9, 9, 5, 11)


@pytest.mark.parametrize(
    ("id", "attribute", "reason"),
    [("LunarLander-v3", None, "EzPickle"), ("CartPole-v1", threading.Lock, "cannot pickle")],
)
def test_an_env_whose_pickle_would_lack_its_state_is_refused(id, attribute, reason):
    def wrapper(env):
        env.unwrapped.extra = attribute and attribute()
        return env

    with make(2, id, wrappers=[wrapper]) as envs:
        with pytest.raises(ResetNeeded):
            envs.get_state()
        envs.reset(seed=0)
        with pytest.raises(NotImplementedError, match=reason):
            envs.get_state()
        envs.step([0, 0])


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (lambda: make(2), "holds 2 envs"),
        (lambda: make(id="Acrobot-v1"), "spaces"),
        (lambda: make(autoreset_mode="SameStep"), "autoreset_mode"),
        (lambda: make(wrappers=[]), "env 0 is TransformReward<"),
        (lambda: shmvec.make_vec("CartPole-v1", 3), "of the kernel"),
    ],
)
def test_a_snapshot_that_does_not_fit_changes_nothing(source, text):
    with source() as other, make() as envs:
        other.reset(seed=0)
        obs, _ = envs.reset(seed=1)
        with pytest.raises(ValueError, match=text):
            envs.set_state(other.get_state())
        assert_same(envs.observations, obs)
        envs.step([0] * 3)


def test_what_only_kernels_can_do_is_refused():
    with make() as envs, shmvec.make_vec("CartPole-v1", 3) as kernel:
        envs.reset(seed=0)
        with pytest.raises(ValueError, match="keep_parameters"):
            envs.set_state(envs.get_state(), keep_parameters=True)
        with pytest.raises(ValueError, match="of Python envs"):
            kernel.set_state(envs.get_state())
