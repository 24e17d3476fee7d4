"""A shard's part of a rollout: what it is asked, and how the parts become one result."""

import dataclasses
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from shmvec.backends.base import Rollout, RolloutRequest
from shmvec.backends.python.streams import Streams
from shmvec.backends.rollouts import Recording, Shapes
from shmvec.batching.series import mapped
from shmvec.transport.arena import Array


@dataclass
class Assignment:
    request: RolloutRequest
    """For the shard's own envs. A policy travels beside it."""
    streams: Streams | None


def assignment(request: RolloutRequest, rows: slice, streams: Streams | None) -> Assignment:
    """Copies the actions, since a shard that restarts is asked again."""
    actions = [
        np.array(leaf[:, rows], order="C")
        if isinstance(leaf, np.ndarray)
        else pickle.loads(cloudpickle.dumps([batch[rows] for batch in leaf]))
        for leaf in request.actions
    ]
    return Assignment(RolloutRequest(request.steps, request.observations, None, actions), streams)


class _InOnePickle:
    """Ray would leave the arrays within in its object store, read-only and keeping it all there."""

    def __init__(self, objects: Array) -> None:
        self._pickled = cloudpickle.dumps(objects, pickle.HIGHEST_PROTOCOL)

    def __reduce__(self) -> Any:
        return pickle.loads, (self._pickled,)


def for_ray(part: Rollout, has_policy: bool) -> Rollout:
    """Ray carries arrays of numbers as they are, and the caller reads them where they arrive."""
    fields = vars(dataclasses.replace(part, actions=part.actions if has_policy else None))
    return Rollout(**mapped(lambda a: _InOnePickle(a) if a.dtype == object else a, fields))


def join(
    shapes: Shapes, request: RolloutRequest, parts: Sequence[tuple[slice, Rollout]]
) -> Rollout:
    recording = Recording(shapes, request)
    placed = [((slice(None), rows), part) for rows, part in parts]
    for where, part in placed:
        if request.observations:
            recording.observations.put(where, part.observations)
        if request.policy is not None:
            recording.actions.put(where, part.actions)
        outcomes = part.rewards, part.terminations, part.truncations
        for series, values in zip(recording.outcomes, outcomes, strict=True):
            series.put(where, values)
        recording.put_records(where, part.records)
    recording.infos.put([(where, part.infos) for where, part in placed])
    return recording.result()
