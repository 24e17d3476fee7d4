"""Snapshots of Python envs: a pickle of each, with its wrappers and its latest observation."""

import io
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle, seeding

from shmvec import internals
from shmvec.backends import snapshot_format, snapshot_parts
from shmvec.backends.base import Backend, ResetRequest
from shmvec.backends.python.setup import Env
from shmvec.backends.snapshot_format import Snapshot

_KIND = "Python envs"


@dataclass
class Saved:
    """One env, on its way from or to its worker."""

    pickled: bytes
    upcoming: int
    """What its next step does: one of the values in `restarts`."""
    seed: int | None = None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, EzPickle) and type(obj).__getstate__ is EzPickle.__getstate__:
            raise TypeError(
                f"a pickle of {type(obj).__name__}, which is an `EzPickle`, has its constructor's "
                "arguments and none of its state"
            )
        return super().reducer_override(obj)


def nesting(env: Env) -> str:
    """The classes of the wrappers and the core, as `Outer<Inner<Core>>`."""
    inner = f"<{nesting(env.env)}>" if isinstance(env, gymnasium.Wrapper) else ""
    return sys.intern(type(env).__name__ + inner)


def save(env: Env, obs: Any, upcoming: int) -> Saved | str:
    """Gives the reason if the env cannot be saved."""
    file = io.BytesIO()
    try:
        _Pickler(file, pickle.HIGHEST_PROTOCOL).dump((env, obs))
    except Exception as error:
        return str(error)
    return Saved(file.getvalue(), upcoming)


def load(saved: Saved) -> tuple[Env, Any]:
    """A new env, and its latest observation."""
    env, obs = pickle.loads(saved.pickled)
    if saved.seed is not None:
        generator, seed = seeding.np_random(saved.seed)
        setattr(env.unwrapped, internals.GENERATOR, generator)
        setattr(env.unwrapped, internals.SEED, seed)
    return env, obs


class Snapshots:
    def __init__(self, backend: Backend, classes: Sequence[str]) -> None:
        """`classes` names each env's wrappers and core."""
        self._classes = classes
        spaces = backend.single_observation_space, backend.single_action_space
        self._header = {
            "kernel": _KIND,
            "id": _KIND,
            "spaces": [[type(space).__name__, [*(space.shape or ())]] for space in spaces],
            "autoreset_mode": backend.options.autoreset_mode.value,
        }

    def encode(self, envs: Sequence[int], answers: Sequence[Saved | str | None]) -> bytes:
        """An env that was never reset answers `None`."""
        saved = []
        for env, answer in zip(envs, answers, strict=True):
            if answer is None:
                raise ResetNeeded(f"Cannot call get_state() before calling reset() (env {env}).")
            if isinstance(answer, str):
                raise NotImplementedError(
                    f"Snapshots need a kernel, or Python envs that can be pickled. Env {env} "
                    f"cannot: {answer}. `backend_reason` says why it has no kernel."
                )
            saved.append(answer)
        pickles = [np.frombuffer(each.pickled, np.uint8)[None] for each in saved]
        tables = {
            "pickle": snapshot_parts.rows_together(pickles),
            "ended": np.array([[each.upcoming] for each in saved], np.uint8),
        }
        header = {**self._header, "classes": [self._classes[env] for env in envs]}
        return snapshot_format.encode(Snapshot(header, tables))

    def decode(self, state: Any, envs: Sequence[int], seeds: Any) -> dict[int, Saved]:
        """Refuses a snapshot that does not fit."""
        snapshot = snapshot_format.decode(state)
        header, ours = snapshot.header, self._header
        if header["kernel"] != _KIND:
            raise ValueError(
                f"The snapshot is of the kernel for {header['id']}, and these are Python envs. "
                "`backend_reason` says why."
            )
        snapshot_parts.require_count(snapshot, len(envs))
        for key in ("spaces", "autoreset_mode"):
            if header[key] != ours[key]:
                raise ValueError(
                    f"The snapshot has the {key} {header[key]}, and these envs have {ours[key]}."
                )
        saved = {}
        for position, env in enumerate(envs):
            row = position % snapshot_parts.count_of(snapshot)
            if (theirs := header["classes"][row]) != self._classes[env]:
                raise ValueError(
                    f"The snapshot is of {theirs}, and env {env} is {self._classes[env]}."
                )
            seed = ResetRequest(seeds, None, None).seed_of(env if type(seeds) is int else position)
            pickled, upcoming = (snapshot.tables[name][row] for name in ("pickle", "ended"))
            saved[env] = Saved(pickled.tobytes(), int(upcoming[0]), seed)
        return saved
