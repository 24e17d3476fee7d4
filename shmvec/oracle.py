"""Runs a vector env beside Gymnasium's own envs, and reports the first bit that differs."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from shmvec.batching.infos import Info, add_info
from shmvec.internals import OwnInfos

Policy = Callable[[Any, np.random.Generator], Any]
"""Takes a batch of observations and a generator, and gives a batch of actions."""
Inspector = Callable[[Any, "Oracle"], None]
"""Takes the vector env and the oracle after a reset or step, and may raise `Mismatch`."""


class Mismatch(AssertionError):
    """Says at which step, in which field and for which env two runs part."""


class Oracle(OwnInfos, SyncVectorEnv):
    """Python envs stepped one by one. Its only change is that no info value is rounded off."""

    def _batch_info(self, vector_infos: Info, env_info: Info, env_num: int) -> Info:
        return add_info(vector_infos, env_info, env_num, self.num_envs)


def oracle_for(
    id: str,
    num_envs: int,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    wrappers: Sequence[Callable[[Any], Any]] = (),
    **kwargs: Any,
) -> Oracle:
    def make() -> Any:
        env = gymnasium.make(id, **{"disable_env_checker": True, **kwargs})
        for wrapper in wrappers:
            env = wrapper(env)
        return env

    return Oracle([make] * num_envs, autoreset_mode=autoreset_mode)


@dataclass
class Tally:
    """What a comparison covered, summed over the envs."""

    steps: int = 0
    terminations: int = 0
    truncations: int = 0
    episodes: int = 0


def assert_same(ours: Any, theirs: Any, where: str = "value") -> None:
    """Types, shapes, dtypes and bits must agree, but all NaNs are alike and no clock is read."""
    if type(ours) is not type(theirs):
        raise Mismatch(f"{where} is {_show(ours)}, and the oracle's is {_show(theirs)}")
    if isinstance(ours, dict):
        if ours.keys() != theirs.keys():
            raise Mismatch(f"{where} has the keys {list(ours)}, and the oracle's {list(theirs)}")
        for key in ours:
            if key == "t" and {"r", "l"} <= ours.keys():  # an episode's duration
                assert_same(ours[key] >= 0, theirs[key] >= 0, f"{where}['t'] >= 0")
            else:
                assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(ours, list | tuple) or (isinstance(ours, np.ndarray) and ours.dtype == object):
        if len(ours) != len(theirs):
            raise Mismatch(f"{where} has {len(ours)} items, and the oracle's has {len(theirs)}")
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, where=f"{where}[{index}]")
    elif isinstance(ours, np.ndarray | np.generic | float):
        _assert_same_bits(np.asarray(ours), np.asarray(theirs), where)
    elif isinstance(ours, np.random.Generator):
        assert_same(ours.bit_generator.state, theirs.bit_generator.state, where)
    elif ours != theirs:
        raise Mismatch(f"{where} is {ours!r}, and the oracle's is {theirs!r}")


def _show(value: Any) -> str:
    return f"{value!r} ({type(value).__name__})"


def _assert_same_bits(ours: Any, theirs: Any, where: str) -> None:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise Mismatch(
            f"{where} is {ours.dtype} of shape {ours.shape}, and the oracle's is "
            f"{theirs.dtype} of shape {theirs.shape}"
        )
    if ours.tobytes() == theirs.tobytes():
        return
    differs = ours != theirs
    if ours.dtype.kind == "f":
        differs = (differs | (np.signbit(ours) != np.signbit(theirs))) & ~(
            np.isnan(ours) & np.isnan(theirs)
        )
    if differs.any():
        at = tuple(np.argwhere(np.atleast_1d(differs))[0].tolist())[: ours.ndim]
        raise Mismatch(
            f"{where}{list(at) or ''} is {ours[at].item()!r}, and the oracle's is "
            f"{theirs[at].item()!r} ({np.count_nonzero(differs)} of {ours.size} values differ)"
        )


def same_frames(envs: Any, oracle: Oracle) -> None:
    """An `Inspector` for envs with a render mode."""
    assert_same(envs.render(), oracle.render(), "frame")


def random_policy(action_space: gymnasium.Space[Any], seed: int = 0) -> Policy:
    """Samples the batched space."""
    space = copy.deepcopy(action_space)
    space.seed(seed)
    return lambda obs, rng: space.sample()


def compare(
    envs: Any,
    oracle: Oracle,
    policy: Policy | None = None,
    *,
    steps: int,
    episodes: int | None = None,
    seed: int | None = 0,
    options: dict[str, Any] | None = None,
    inspect: Inspector | None = None,
) -> Tally:
    """Resets both, then steps both `steps` times, or until `episodes` have ended.

    Only the seed and the actions are shared. Under disabled autoreset, ended envs are reset by
    mask. Generators are compared whenever an episode ends, and at the end. The first index in a
    `Mismatch`'s field is the env's.
    """
    for name in ("single_observation_space", "single_action_space", "observation_space"):
        assert_same(getattr(envs, name), getattr(oracle, name), name)
    policy = policy or random_policy(oracle.action_space, seed or 0)
    rng, tally = np.random.default_rng(seed), Tally()

    def check(when: str, names: Sequence[str], ours: Any, theirs: Any, generators: bool) -> None:
        try:
            if inspect:  # first, since it can name a cause where the results show only an effect
                inspect(envs, oracle)
            for name, *pair in zip(names, ours, theirs, strict=True):
                assert_same(*pair, where=name)  # type: ignore[misc]
            if generators:
                assert_same(envs.get_attr("np_random"), oracle.get_attr("np_random"), "np_random")
        except Mismatch as mismatch:
            raise Mismatch(f"{when}: {mismatch}") from None

    def reset(when: str, seed: int | None, options: dict[str, Any] | None) -> Any:
        ours, theirs = (
            each.reset(seed=seed, options=copy.copy(options)) for each in (envs, oracle)
        )
        check(when, ("obs", "info"), ours, theirs, True)
        return theirs[0]

    obs = reset("at reset", seed, options)
    for step in range(1, steps + 1):
        actions = policy(obs, rng)
        ours, theirs = envs.step(actions), oracle.step(actions)
        obs, _, terminated, truncated, _ = theirs
        ended = terminated | truncated
        names = ("obs", "reward", "terminated", "truncated", "info")
        check(f"at step {step}", names, ours, theirs, bool(ended.any()) or step == steps)
        tally.steps += oracle.num_envs
        tally.terminations += int(terminated.sum())
        tally.truncations += int(truncated.sum())
        tally.episodes += int(ended.sum())
        if episodes is not None and tally.episodes >= episodes:
            break
        if oracle.autoreset_mode is AutoresetMode.DISABLED and ended.any():
            obs = reset(
                f"at the reset after step {step}", None, {**(options or {}), "reset_mask": ended}
            )
    return tally
