"""Gymnasium's wrappers, alone and in stacks, give `SyncVectorEnv`'s bits and stay in C."""

import inspect
import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from shmvec.translate import Refusal
from tests.translate.harness import MODES, check, clean_rl, factory, translated

PENDULUM, CARTPOLE, LAKE, CAR = "Pendulum-v1", "CartPole-v1", "FrozenLake-v1", "CarRacing-v3"


class Stock:
    """Gymnasium's wrappers. One that an older release lacks skips the test that uses it."""

    def __getattr__(self, name):
        return getattr(wrappers, name, lambda *_, **__: pytest.skip(f"There is no {name}."))


w = Stock()


def as_dict(env):
    space = spaces.Dict(angle=spaces.Box(-1, 1, (2,)), speed=spaces.Box(-8, 8, (1,)))
    return w.TransformObservation(env, lambda o: {"angle": o[:2], "speed": o[2:]}, space)


def resized(*shape):
    return partial(w.ResizeObservation, shape=shape)


# For each wrapper, an id and then layers from the inside out. The first case is the quick one.
CASES = {
    "Autoreset": [(CARTPOLE, w.Autoreset)],
    "ClipAction": [(PENDULUM, w.ClipAction)],
    "ClipReward": [
        (PENDULUM, partial(w.ClipReward, min_reward=-5, max_reward=-0.5)),
        ("Taxi-v4", partial(w.ClipReward, min_reward=-2)),
    ],
    "DelayObservation": [
        (CARTPOLE, partial(w.DelayObservation, delay=3)),
        ("Blackjack-v1", partial(w.DelayObservation, delay=1)),
        (PENDULUM, as_dict, partial(w.DelayObservation, delay=70)),
    ],
    "DiscretizeAction": [
        (PENDULUM, partial(w.DiscretizeAction, bins=7)),
        ("BipedalWalker-v3", partial(w.DiscretizeAction, bins=(2, 3, 4, 5))),
        ("BipedalWalker-v3", partial(w.DiscretizeAction, bins=3, multidiscrete=True)),
    ],
    "DiscretizeObservation": [
        (PENDULUM, partial(w.DiscretizeObservation, bins=9)),
        (PENDULUM, partial(w.DiscretizeObservation, bins=(3, 4, 5), multidiscrete=True)),
    ],
    "DtypeObservation": [
        (PENDULUM, partial(w.DtypeObservation, dtype=np.float64)),
        (PENDULUM, partial(w.DtypeObservation, dtype=np.int8)),
        (LAKE, partial(w.DtypeObservation, dtype=np.float32)),
    ],
    "FilterObservation": [
        ("Blackjack-v1", partial(w.FilterObservation, filter_keys=[2, 0])),
        (PENDULUM, as_dict, partial(w.FilterObservation, filter_keys=["speed"])),
    ],
    "FlattenObservation": [
        ("Blackjack-v1", w.FlattenObservation),
        (PENDULUM, as_dict, w.FlattenObservation),
        (
            PENDULUM,
            partial(w.DiscretizeObservation, bins=4, multidiscrete=True),
            w.FlattenObservation,
        ),
    ],
    "FrameStackObservation": [
        (CARTPOLE, partial(w.FrameStackObservation, stack_size=4)),
        (LAKE, partial(w.FrameStackObservation, stack_size=3, padding_type="zero")),
        ("Blackjack-v1", partial(w.FrameStackObservation, stack_size=2)),
        (PENDULUM, as_dict, partial(w.FrameStackObservation, stack_size=3)),
        (PENDULUM, partial(w.FrameStackObservation, stack_size=2, padding_type=np.ones(3, "f"))),
    ],
    "GrayscaleObservation": [
        (CAR, partial(w.GrayscaleObservation, keep_dim=True), resized(84, 84)),
        (
            CAR,
            w.GrayscaleObservation,
            resized(64, 48),
            partial(w.FrameStackObservation, stack_size=4),
        ),
    ],
    "MaxAndSkipObservation": [(CARTPOLE, w.MaxAndSkipObservation)],
    "NormalizeObservation": [
        (CARTPOLE, w.NormalizeObservation),
        (PENDULUM, partial(w.DtypeObservation, dtype=np.float64), w.NormalizeObservation),
        (LAKE, w.NormalizeObservation),
    ],
    "NormalizeReward": [("Taxi-v4", w.NormalizeReward), ("LunarLander-v3", w.NormalizeReward)],
    "OrderEnforcing": [(CARTPOLE, w.OrderEnforcing)],
    "PassiveEnvChecker": [(CARTPOLE, w.PassiveEnvChecker)],
    "RecordEpisodeStatistics": [
        (LAKE, partial(w.RecordEpisodeStatistics, buffer_length=3, stats_key="done")),
        ("BipedalWalker-v3", w.RecordEpisodeStatistics),
    ],
    "RepeatAction": [(CARTPOLE, partial(w.RepeatAction, num_repeats=3))],
    "RescaleAction": [(PENDULUM, partial(w.RescaleAction, min_action=0, max_action=0.7))],
    "RescaleObservation": [(PENDULUM, partial(w.RescaleObservation, min_obs=-3, max_obs=0.1))],
    "ReshapeObservation": [(CARTPOLE, partial(w.ReshapeObservation, shape=(2, 1, 2)))],
    "ResizeObservation": [(CAR, resized(48, 48)), (CAR, resized(100, 60))],
    "StickyAction": [
        (
            PENDULUM,
            partial(w.StickyAction, repeat_action_probability=0.3, repeat_action_duration=(1, 4)),
        ),
        (LAKE, partial(w.StickyAction, repeat_action_probability=0.5)),
    ],
    "TimeAwareObservation": [
        (CARTPOLE, w.TimeAwareObservation),
        (PENDULUM, partial(w.TimeAwareObservation, flatten=False, normalize_time=True)),
        (PENDULUM, as_dict, w.TimeAwareObservation),
        ("Blackjack-v1", partial(w.TimeAwareObservation, flatten=False)),
    ],
    "TimeLimit": [(PENDULUM, partial(w.TimeLimit, max_episode_steps=7))],
    "TransformAction": [
        (CARTPOLE, partial(w.TransformAction, func=lambda a: 1 - a, action_space=None))
    ],
    "TransformObservation": [(PENDULUM, as_dict)],
    "TransformReward": [(PENDULUM, partial(w.TransformReward, func=lambda r: np.tanh(r / 10)))],
}
LEFT_OUT = {
    "AddRenderObservation": "Its observation is a frame, which is drawn outside of a step.",
    "AddWhiteNoise": "It changes only frames.",
    "ArrayConversion": "It converts to the arrays of other libraries.",
    "AtariPreprocessing": "It calls into the emulator.",
    "HumanRendering": "It shows a window in every step.",
    "JaxToNumpy": "It wraps envs that are written in JAX.",
    "JaxToTorch": "It wraps envs that are written in JAX.",
    "NumpyToTorch": "It converts to the arrays of other libraries.",
    "ObstructView": "It changes only frames.",
    "RecordVideo": "It keeps frames, and writes files.",
    "RenderCollection": "It keeps frames.",
}


RUNS = [("SameStep", np.float32), ("NextStep", np.float64), ("Disabled", np.float64)]


def each_case():
    for name, cases in CASES.items():
        for at, case in enumerate(cases):
            marks = [pytest.mark.kernels(case[0])]
            if at == 0:
                yield pytest.param(case, RUNS[:1], id=f"{name}-quick", marks=marks)
            if runs := RUNS[at == 0 : 1 if case[0] == CAR else None]:
                yield pytest.param(case, runs, id=f"{name}-{at}", marks=[*marks, pytest.mark.slow])


def test_every_wrapper_is_translated_or_has_a_reason():
    offered = {name for name in wrappers.__all__ if name[0].isupper()}
    offered |= {name for name, each in vars(wrappers).items() if inspect.isclass(each)}
    assert offered <= CASES.keys() | LEFT_OUT.keys()
    assert not CASES.keys() & LEFT_OUT.keys()


@pytest.mark.parametrize(("case", "runs"), [*each_case()])
def test_a_wrapper_alone(case, runs):
    is_heavy = case[0] == CAR
    make = factory(*case, max_episode_steps=2 if is_heavy else 80)
    for mode, dtype in runs:
        check(make, 3 if is_heavy else 90, dtype, count=1 if is_heavy else 2, autoreset_mode=mode)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", MODES)
def test_the_stack_of_cleanrl(mode, dtype):
    check(
        factory(PENDULUM, clean_rl, max_episode_steps=25), 30, dtype, count=9, autoreset_mode=mode
    )


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "id", ["BipedalWalker-v3", "LunarLanderContinuous-v3", "MountainCarContinuous-v0"]
)
def test_the_stack_of_cleanrl_on_other_envs(id, dtype):
    check(factory(id, clean_rl), 100, dtype, count=5, autoreset_mode="SameStep", num_workers=2)


def test_frames_as_observations_are_refused():
    make = factory(CARTPOLE, w.AddRenderObservation, render_mode="rgb_array")
    with pytest.raises(Refusal, match="`render` is not translated"):
        translated([make])


STACKABLE = [
    partial(w.ClipReward, min_reward=-3.0, max_reward=0.5),
    partial(w.DelayObservation, delay=2),
    partial(w.DtypeObservation, dtype=np.float64),
    partial(w.FrameStackObservation, stack_size=2),
    partial(w.MaxAndSkipObservation, skip=2),
    partial(w.RepeatAction, num_repeats=2),
    partial(w.RescaleAction, min_action=-1.0, max_action=1.0),
    partial(w.StickyAction, repeat_action_probability=0.25),
    partial(w.TimeLimit, max_episode_steps=11),
    partial(w.TransformReward, func=lambda r: r * 0.1 + 1),
    w.Autoreset,
    w.ClipAction,
    w.FlattenObservation,
    w.NormalizeObservation,
    w.NormalizeReward,
    w.RecordEpisodeStatistics,
    w.TimeAwareObservation,
]


def generated(seed):
    """Layers that Gymnasium itself accepts, in a random order."""
    rng = random.Random(seed)
    id, layers = rng.choice([PENDULUM, CARTPOLE, "MountainCarContinuous-v0", "Acrobot-v1"]), []
    for layer in rng.sample(STACKABLE, 6):
        try:
            factory(id, *layers, layer)()
        except (TypeError, ValueError, AssertionError, gymnasium.error.Error):
            continue
        layers.append(layer)
    return factory(id, *layers, max_episode_steps=30), rng


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))]
)
def test_a_generated_stack(seed):
    make, rng = generated(seed)
    check(make, 70, rng.choice([np.float32, np.float64]), autoreset_mode=rng.choice(MODES))
