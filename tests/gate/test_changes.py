"""However a stock env is changed, the result is Gymnasium's, or else the Python env runs."""

import contextlib
import copy
import enum
import fractions
import functools
import importlib
import math
import random
import warnings

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.oracle import Oracle, compare
from tests.envs.ids import typical

IDS = [
    id for id in typical(shmvec.list_kernels()) if not id.startswith(("CarRacing", "CartPole-v0"))
]


class Skewed(float):
    def __mul__(self, other):
        return float(self) * other + 1e-3

    __rmul__ = __mul__


class Count(int):
    def __neg__(self):
        return int(self)


class Table(np.ndarray):
    pass


class Dice(np.random.Generator):
    def uniform(self, *args, **kwargs):
        return super().uniform(*args, **kwargs) / 2


KINDS = [
    *(int, float, bool, Skewed, Count, fractions.Fraction, np.bool_, np.array, np.atleast_1d),
    *(np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64),
    *(np.float16, np.float32, np.float64, np.longdouble),
]
CONTAINERS = [
    *(list, tuple, np.array, functools.partial(np.array, dtype=np.float32)),
    lambda items: np.array(items).view(Table),
    lambda items: [item + 0.0 for item in items],
    lambda items: list(items)[::-1],
]
GENERATORS = [
    lambda: np.random.default_rng(3),
    lambda: np.random.Generator(np.random.PCG64DXSM(3)),
    lambda: np.random.Generator(np.random.MT19937(3)),
    lambda: Dice(np.random.PCG64(3)),
    lambda: np.random.RandomState(3),
]


def is_number(value):
    return isinstance(value, int | float | np.number) and not isinstance(value, enum.Enum)


def is_changeable(name, value):
    kinds = list | tuple | np.ndarray
    return not name.startswith("__") and (is_number(value) or isinstance(value, kinds))


def variations(draw):
    """A function from a value to another of its sort."""
    kind, container = draw(KINDS), draw(CONTAINERS)
    factor = draw([1, 1, 0, -0.0, 0.5, 2, 10, 1 + 2**-52])
    return lambda value: kind(value * factor) if is_number(value) else container(value)


def pick(draw, namespace, wanted):
    names = sorted(name for name, value in namespace.items() if wanted(name, value))
    return draw(names) if names else None


def nudged(function):
    @functools.wraps(function)
    def patched(*args, **kwargs):
        result = function(*args, **kwargs)
        if isinstance(result, tuple) and len(result) == 5:
            return (result[0], result[1] + 1, *result[2:])
        return result * 1.001 if isinstance(result, float) else result

    return patched


def layers_of(env):
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def instance_change(draw, sample):
    """A function that changes one env."""
    core, vary = sample.unwrapped, variations(draw)
    how = draw(["value"] * 6 + ["wrapper", "generator", "class", "alias"])
    if how == "generator":
        generator = draw(GENERATORS)
        return lambda env: setattr(env.unwrapped, "np_random", generator())
    if how == "class":
        members = {"step": nudged(type(core).step), "__module__": type(core).__module__}
        kind = type(type(core).__name__, (type(core),), members)
        return lambda env: setattr(env.unwrapped, "__class__", kind)
    if how == "wrapper":
        name = draw(["_max_episode_steps", "_elapsed_steps", "episode_returns"])
        return lambda env: [
            setattr(layer, name, vary(getattr(layer, name) or 3))
            for layer in layers_of(env)
            if name in vars(layer)
        ]
    names = {**vars(type(core)), **vars(core)}
    if "world" in names:  # Box2D crashes on a list of bodies that has been tampered with
        names = {name: value for name, value in names.items() if not isinstance(value, list)}
    name, other = pick(draw, names, is_changeable), pick(draw, names, is_changeable)
    if how == "alias":
        return lambda env: setattr(env.unwrapped, name, getattr(env.unwrapped, other))
    return lambda env: setattr(env.unwrapped, name, vary(getattr(env.unwrapped, name)))


def patch_code(draw, patch, sample):
    kind = type(sample.unwrapped)
    module = importlib.import_module(kind.__module__)
    owner = draw([kind, module, gymnasium.wrappers.TimeLimit, math, np])
    if owner in (math, np):
        name = draw(["sin", "cos", "sqrt"])
        patch.setattr(owner, name, nudged(getattr(owner, name)))
    elif name := pick(draw, vars(owner), lambda n, v: is_number(v) or type(v) is type(nudged)):
        value = vars(owner)[name]
        patch.setattr(owner, name, variations(draw)(value) if is_number(value) else nudged(value))


def outcome(draw):
    """Which backend ran, or nothing if Gymnasium itself cannot run the changed env."""
    id, begun = draw(IDS), draw([False, True])
    begun = begun and not id.startswith(("Lunar", "Bipedal"))  # which would only refuse

    def factory(changes):
        env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(id, max_episode_steps=9))
        if begun:
            env.reset(seed=1)
        for change in changes:
            change(env)
        return env

    def run(envs, other):
        if not begun:
            return compare(envs, other, steps=14, seed=seed)
        actions = copy.deepcopy(envs.action_space)
        actions.seed(0)
        for _ in range(14):
            action = actions.sample()
            shmvec.oracle.assert_same(envs.step(action), other.step(action))

    sample = factory(())
    changes = [instance_change(draw, sample) for _ in range(draw(range(3)))]
    factories = [functools.partial(factory, changes)] * 2
    with pytest.MonkeyPatch.context() as patch:
        try:
            if not changes:
                patch_code(draw, patch, sample)
            seed = 5 if vars(factories[0]().unwrapped).get("_np_random") is None else None
            run(Oracle(factories), Oracle(factories))
        except Exception:
            return None
        envs = shmvec.AsyncVectorEnv(factories, shared_memory=False, num_workers=0)
        with contextlib.closing(envs):
            if envs.backend == "kernel":
                run(envs, Oracle(factories))
            return envs.backend


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 600), marks=pytest.mark.slow)], ids=len
)
@pytest.mark.timeout(900)
def test_a_changed_env_gives_gymnasiums_numbers_or_stays_in_python(seeds):
    seen = set()
    for seed in seeds:
        print("seed", seed)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            seen.add(outcome(random.Random(seed).choice))
    assert {"kernel", "python"} <= seen
