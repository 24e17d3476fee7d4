"""Python envs get and give what they would under Gymnasium, down to the order of keys."""

import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec.oracle import assert_same
from tests.backends.python.envs import Scripted, fingerprint

PEDALS = spaces.Dict(steer=spaces.Box(-1, 1, (1,)), gas=spaces.Discrete(3))


def both(factories, **options):
    """Gives Gymnasium's vector env and then ours, each after a reset."""
    for kind in (gymnasium.vector.AsyncVectorEnv, shmvec.AsyncVectorEnv):
        envs = kind(factories, **options)
        try:
            envs.reset(seed=0)
            yield envs
        finally:
            envs.close()


@pytest.mark.parametrize(
    "space",
    [
        PEDALS,
        spaces.Dict([("z", spaces.Discrete(2)), ("car", PEDALS), ("b", spaces.MultiBinary(2))]),
        spaces.Tuple([spaces.Discrete(2), PEDALS]),
        spaces.Dict(word=spaces.Text(3), car=PEDALS),
        spaces.Dict([(2, spaces.Discrete(2)), ("a", spaces.Discrete(5)), (1, PEDALS)]),
    ],
    ids=["keywords", "nested", "in-a-tuple", "pickled", "unsortable"],
)
def test_a_dict_action_has_its_keys_in_gymnasiums_order(space):
    def note(env, action):
        return {"info": {"action": fingerprint(action)}}

    seen = []
    for envs in both([partial(Scripted, note, action_space=space)] * 2):
        envs.action_space.seed(0)
        seen.append(envs.step(envs.action_space.sample())[4])
    assert_same(*seen)


def test_observations_have_their_keys_in_gymnasiums_order():
    def backwards(env, action):
        return {"obs": dict(reversed(env.observation_space.sample().items())), "terminated": True}

    seen = []
    for envs in both([partial(Scripted, backwards, None, PEDALS)], autoreset_mode="SameStep"):
        obs, *_, info = envs.step([0])
        seen.append([fingerprint(obs), fingerprint(info["final_obs"][0])])
    assert seen[0] == seen[1]


def test_an_envs_own_final_keys_survive_another_envs_end():
    own = {"info": {"final_info": {"won": 2}, "final_obs": 3}}
    ending = {"terminated": True, "info": {"lives": 0}}
    factories = [partial(Scripted, lambda *_, result=result: result) for result in (own, ending)]
    assert_same(*(envs.step([0, 0])[4] for envs in both(factories, autoreset_mode="SameStep")))


@pytest.mark.parametrize("name", ["terminated", "truncated"])
@pytest.mark.parametrize(
    "wrap", [lambda flag: [flag], lambda flag: (np.bool_(flag),), np.atleast_1d]
)
def test_a_flag_in_a_sequence_of_one_counts_as_its_value(name, wrap):
    factory = partial(Scripted, lambda env, action: {name: wrap(env.steps == 3)})
    with shmvec.AsyncVectorEnv([factory]) as envs:
        envs.reset()
        flags = [envs.step([0])[2 + (name == "truncated")].tolist() for _ in range(4)]
    assert flags == [[False], [False], [True], [False]]


def test_several_flags_from_one_env_are_refused():
    with shmvec.AsyncVectorEnv([partial(Scripted, lambda *_: {"truncated": [0, 0]})]) as envs:
        envs.reset()
        with pytest.warns(UserWarning), pytest.raises(ValueError, match=r"(?s)ambiguous.*env 0"):
            envs.step([0])


BYTES = spaces.Box(0, 255, (2,), np.uint8)


@pytest.mark.parametrize(
    ("space", "obs", "expected"),
    [
        (BYTES, np.float32([0.7, 3.9]), "is float32, and its space is uint8"),
        (BYTES, [0.7, 3], "is float64, and its space is uint8"),
        (spaces.Discrete(4), 2.5, "is float64, and its space is int64"),
        (spaces.Dict(a=BYTES), {"a": np.full(2, 0.5)}, "observation['a'] of env 0 is float64"),
        (BYTES, np.array([1, 2]), None),
        (PEDALS, {"steer": np.array([0.1]), "gas": np.int8(1)}, None),
    ],
)
def test_floats_in_an_integer_space_are_cast_with_one_warning(space, obs, expected):
    factory = partial(Scripted, lambda env, _: env.steps > 2 and {"obs": obs}, None, space)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        assert_same(*([envs.step([0, 0])[0] for _ in range(5)] for envs in both([factory] * 2)))
    texts = [str(each.message) for each in caught if each.category is UserWarning]
    assert [expected in text for text in texts] == ([True] if expected else [])
