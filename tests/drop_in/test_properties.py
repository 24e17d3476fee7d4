"""Random spaces, infos, modes, worker counts and call sequences, beside `SyncVectorEnv`."""

import copy
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import shmvec
from shmvec.batching.trees import FIXED_SIZE, Tree
from shmvec.oracle import Oracle, assert_same
from tests.backends.python.envs import Scripted, fingerprint

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
dtypes = st.sampled_from(["f2", "f4", "f8", "i1", "u1", "i2", "u4", "i8", "?"])
fixed = st.one_of(
    st.builds(lambda shape, dtype: spaces.Box(0, 1, shape, dtype), shapes, dtypes),
    st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-3, 3)),
    st.builds(spaces.MultiDiscrete, st.sampled_from([[3], [2, 5], [[2, 3], [4, 5]]])),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 4, (2, 3)])),
)
loose = st.sampled_from(
    [
        spaces.Text(5),
        spaces.Sequence(spaces.Discrete(4)),
        spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
        spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
        spaces.OneOf([spaces.Discrete(3), spaces.Box(0, 1, (2,))]),
    ]
).map(copy.deepcopy)


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
            | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(spaces.Dict)
        ),
        max_leaves=4,
    )


VALUES = {
    "int": lambda rng: int(rng.integers(99)),
    "float": lambda rng: rng.random(),
    "bool": lambda rng: rng.random() < 0.5,
    "float32": lambda rng: np.float32(rng.random()),
    "uint8": lambda rng: np.uint8(rng.integers(99)),
    "np_bool": lambda rng: np.bool_(rng.random() < 0.5),
    "int_or_float": lambda rng: 1 if rng.random() < 0.5 else 1 / 3,
    "huge": lambda rng: 1 << int(rng.integers(80)),
    "array": lambda rng: rng.random((2, 3)).T,
    "scalar_array": lambda rng: np.array(rng.random()),
    "long_array": lambda rng: rng.random(100),
    "ragged": lambda rng: rng.random(rng.integers(3)),
    "text": lambda rng: "x" * rng.integers(3),
    "nested": lambda rng: {"a": rng.random(), "b": {"c": int(rng.integers(9))}},
}
infos = st.dictionaries(st.sampled_from(list(VALUES)), st.sampled_from([0.3, 1.0]), max_size=3)


def draw_info(keys, env):
    rng = env.np_random
    return {"info": {key: VALUES[key](rng) for key, odds in keys.items() if rng.random() < odds}}


def on_step(keys, env, action):
    ending = env.np_random.random(2) < 0.15
    return {
        "reward": fingerprint(action) * getattr(env, "scale", 1),
        "terminated": ending[0],
        "truncated": bool(ending[1]),
        **draw_info(keys, env),
    }


def restyled(batch, style):
    """The same actions in another of the forms that callers use."""
    if isinstance(batch, dict):
        return {key: restyled(item, style) for key, item in batch.items()}
    if isinstance(batch, tuple):
        return tuple(restyled(item, style) for item in batch)
    return {"list": list, "python": np.ndarray.tolist, "wide": lambda a: a.astype(float)}[style](
        batch
    )


SCENARIOS = dict(
    observation_space=nested(fixed) | nested(fixed | loose),
    action_space=nested(fixed) | loose,
    step_keys=infos,
    reset_keys=infos,
    mode=st.sampled_from(["NextStep", "SameStep", "Disabled"]),
    count=st.integers(1, 5),
    workers=st.sampled_from([None, 0, 1, 2]),
    ring_size=st.integers(1, 4),
    seed=st.integers(0, 2**32),
)


@pytest.mark.parametrize("examples", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_any_env_and_any_calls_give_what_sync_vector_env_gives(examples):
    configured = settings(
        max_examples=examples,
        phases=[Phase.generate],
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    configured(given(**SCENARIOS)(assert_calls_agree))()


def assert_calls_agree(
    observation_space, action_space, step_keys, reset_keys, mode, count, workers, ring_size, seed
):
    script = (partial(on_step, step_keys), partial(draw_info, reset_keys))
    factories = [partial(Scripted, *script, observation_space, action_space)] * count
    oracle = Oracle(factories, autoreset_mode=mode)
    oracle.action_space.seed(seed)
    rng = np.random.default_rng(seed)
    ours, theirs = [], []

    def both(call):
        ours.append(call(envs))
        theirs.append(copy.deepcopy(call(oracle)))
        return theirs[-1]

    def reset(mask, seed=None):
        both(lambda each: each.reset(seed=seed, options={"reset_mask": mask.copy()}))

    with shmvec.AsyncVectorEnv(
        factories, autoreset_mode=mode, num_workers=workers, ring_size=ring_size
    ) as envs:
        both(lambda each: each.reset(seed=seed))
        for call in rng.choice(["step", "reset", "set", "get"], 25, p=[0.7, 0.1, 0.1, 0.1]):
            if call == "step":
                actions = oracle.action_space.sample()
                style = rng.choice(["as is", "list", "python", "wide"], p=[0.55, 0.15, 0.15, 0.15])
                if style != "as is" and isinstance(Tree(action_space).spaces[0], FIXED_SIZE):
                    actions = restyled(actions, style)
                _, _, terminated, truncated, _ = both(lambda each, given=actions: each.step(given))
                if mode == "Disabled" and (terminated | truncated).any():
                    reset(terminated | truncated)
            elif call == "reset":
                mask = (rng.random(count) < 0.5) | (np.arange(count) == rng.integers(count))
                reset(mask, int(rng.integers(99)) if rng.random() < 0.5 else None)
            elif call == "set":
                scales = rng.integers(1, 9, count).tolist()
                both(lambda each, given=scales: each.set_attr("scale", given))
            else:
                both(lambda each: each.get_attr("steps"))
    assert_same(ours, theirs)  # only now, to show as well that no kept result has changed
