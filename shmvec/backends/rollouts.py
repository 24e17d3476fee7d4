"""The loop of steps that defines a rollout, and its checks. A backend may have a quicker way."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from shmvec.backends.base import Backend, Rollout, RolloutRequest, Step, as_array
from shmvec.batching.infos import Info
from shmvec.batching.series import InfoSeries, Series, Shape, TreeSeries, Where, as_column, mapped
from shmvec.batching.trees import FIXED_SIZE, Space, Tree
from shmvec.errors import add_note
from shmvec.transport import host
from shmvec.transport.arena import Array

Policy = Callable[[Any], Any]
_NO_NEED_TO_ASK = 1 << 24  # bytes; looking up the free memory would cost more than filling them
_OUTCOME_BYTES = 10


class Shapes:
    """What the results of a vector env's rollouts look like."""

    def __init__(self, backend: Backend) -> None:
        options, self._action_space = backend.options, backend.single_action_space
        self.obs, self.action = Tree(backend.single_observation_space), Tree(self._action_space)
        self.num_envs = options.num_envs
        self.dense = options.same_step and options.final_obs == "dense"
        self._obs_bytes, self._action_bytes = _bytes(self.obs), _bytes(self.action)

    def require_memory(self, request: RolloutRequest, copies: int = 1) -> None:
        """A lower bound, since what infos and records take is known only when they come."""
        each = _OUTCOME_BYTES + self._action_bytes * (request.policy is not None)
        each += self._obs_bytes * request.observations * (1 + self.dense)
        require_memory(request.steps, request.steps * self.num_envs * each * copies)

    def given_actions(self, request: RolloutRequest) -> Any:
        pairs = zip(request.actions, self.action.spaces, strict=True)
        return self.action.build([_stacked(leaf, space) for leaf, space in pairs])

    def check_actions(self, request: RolloutRequest) -> None:
        """Refuses given actions that a kernel would refuse, whatever the envs are."""
        for position, leaf in enumerate(request.actions):
            space = self.action.spaces[position]
            if not (isinstance(leaf, np.ndarray) and _all_valid(leaf, space, 2)):
                for step, batch in enumerate(leaf):
                    self._check_batch(as_array(batch), position, step)

    def _check_batch(self, batch: Any, position: int, step: int) -> None:
        space, label = self.action.spaces[position], self.action.label(position)
        if not hasattr(batch, "__len__") or getattr(batch, "ndim", 1) == 0:
            _refuse(f"The actions{label} of step {step} are {batch!r}, and not a batch.")
        if len(batch) != self.num_envs:
            _refuse(f"Step {step} has {len(batch)} actions{label} for {self.num_envs} envs.")
        for env, action in enumerate(() if _all_valid(batch, space, 1) else batch):
            if not _all_valid(action, space, 0):
                shown = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
                _refuse(
                    f"The action{label} for env {env} in step {step} is {shown!r}, which is not "
                    f"in {space}."
                )

    def split_answer(self, answer: Any) -> tuple[Any, Mapping[str, Any]]:
        """A policy gives actions, or a pair of them and a dict of values to record."""
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
            return answer, {}
        space = self._action_space
        if isinstance(space, spaces.Tuple) and len(space) == 2:
            second = space[1]
            if isinstance(second, spaces.Dict) and second.spaces.keys() == answer[1].keys():
                return answer, {}
        return answer


def require_memory(steps: int, needed: int) -> None:
    if needed > _NO_NEED_TO_ASK and needed > (room := host.available_memory()):
        raise MemoryError(
            f"A rollout of {steps:,} steps needs {needed / 2**30:,.1f} GiB of memory or more, and "
            f"{room / 2**30:,.1f} GiB is free. Take fewer steps at a time. No env was stepped."
        )


def _bytes(tree: Tree) -> int:
    return sum(
        math.prod(leaf.shape or ()) * leaf.dtype.itemsize if leaf.dtype is not None else 8
        for leaf in tree.spaces
    )


def _refuse(fault: str) -> NoReturn:
    raise ValueError(f"{fault} No env was stepped.")


def _stacked(leaf: Any, space: Space) -> Array:
    if isinstance(leaf, np.ndarray) or isinstance(space, FIXED_SIZE):
        return np.asarray(leaf if isinstance(leaf, np.ndarray) else [*map(as_array, leaf)])
    return np.stack([*map(as_column, leaf)])


def _all_valid(values: Any, space: Space, axes: int) -> bool:
    """A Box takes any numbers but NaN, since envs clip them or allow for them."""
    if not isinstance(space, FIXED_SIZE):
        return axes == 0 and values in space
    try:
        array = np.asarray(values)
    except ValueError:  # ragged
        return False
    if array.dtype.kind not in "biuf" or array.ndim < axes or array.shape[axes:] != space.shape:
        return False
    if array.size == 0:
        return True
    leading = tuple(range(axes))
    if isinstance(space, spaces.Box):
        return array.dtype.kind != "f" or not np.isnan(array.min())
    start: Any
    if isinstance(space, spaces.MultiBinary):
        start, last = 0, 1
    else:
        count: Any = space.n if isinstance(space, spaces.Discrete) else space.nvec
        start, last = space.start, space.start + (count - 1)
    if not (np.all(array.min(leading) >= start) and np.all(array.max(leading) <= last)):
        return False
    return array.dtype.kind != "f" or bool((array == np.floor(array)).all())


class Recording:
    """A rollout's arrays while they fill."""

    def __init__(self, shapes: Shapes, request: RolloutRequest) -> None:
        self._shapes, self._request = shapes, request
        self._shape: Shape = (request.steps, shapes.num_envs)
        self.observations = TreeSeries(shapes.obs, self._shape)
        self.actions = TreeSeries(shapes.action, self._shape)
        self.outcomes = [Series(self._shape) for _ in range(3)]
        self.infos = InfoSeries(self._shape, shapes.obs if shapes.dense else None)
        self._records: dict[str, Series] | None = None

    def put_records(self, where: Where, records: Mapping[str, Array]) -> None:
        if self._records is None:
            self._records = {name: Series(self._shape) for name in records}
        if self._records.keys() != records.keys():
            raise ValueError(
                f"The policy recorded {[*self._records]}, and then {[*records]}. It must record "
                "the same names every time."
            )
        for name, values in records.items():
            self._records[name].put(where, values)

    def result(self) -> Rollout:
        request = self._request
        rewards, terminations, truncations = (series.array for series in self.outcomes)
        return Rollout(
            self.observations.whole() if request.observations else None,
            rewards,
            terminations,
            truncations,
            self.infos.info,
            self._shapes.given_actions(request) if request.policy is None else self.actions.whole(),
            {name: series.array for name, series in (self._records or {}).items()},
        )


def by_steps(
    step: Callable[[Any], Step], obs: Any, shapes: Shapes, request: RolloutRequest
) -> Rollout:
    """`obs` is what a policy sees first."""
    recording, tree = Recording(shapes, request), shapes.action
    policy = None if request.policy is None else _taking_arrays(request.policy)
    for row in range(request.steps):
        if request.heed:
            request.heed()
        try:
            if policy is None:
                obs, *outcomes, info = step(tree.build([leaf[row] for leaf in request.actions]))
            else:
                actions, records = shapes.split_answer(policy(obs))
                recording.put_records(row, _checked_records(records, shapes.num_envs))
                # With copy=False the step would overwrite actions that are a view of `obs`.
                kept = _copied_actions(actions, tree)
                obs, *outcomes, info = step(actions)
                recording.actions.put(row, kept)
        except Exception as error:
            add_note(error, f"Raised in step {row} of a rollout.")
            raise
        if request.observations:
            recording.observations.put(row, obs)
        else:
            _drop_final_obs(info)
        for series, values in zip(recording.outcomes, outcomes, strict=True):
            series.put(row, values)
        if info:
            recording.infos.put([(row, info)])
    return recording.result()


def _drop_final_obs(info: Info) -> None:
    info.pop("final_obs", None)
    info.pop("_final_obs", None)


def _copied_actions(actions: Any, tree: Tree) -> Any:
    """Gives `None` for what is no batch of actions, which `step` then refuses in its own words."""
    if tree.is_leaf and type(actions) is np.ndarray:
        return actions.copy()
    try:
        pairs = zip(tree.split(actions), tree.spaces, strict=True)
        return tree.build(
            [np.array(as_array(leaf)) if isinstance(of, FIXED_SIZE) else leaf for leaf, of in pairs]
        )
    except (KeyError, IndexError, TypeError, ValueError):
        return None


def _checked_records(records: Mapping[str, Any], count: int) -> dict[str, Array]:
    arrays = {name: np.asarray(as_array(values)) for name, values in records.items()}
    for name, values in arrays.items():
        if values.shape[:1] != (count,):
            raise ValueError(
                f"The policy's record {name!r} has the shape {values.shape}. It needs a row for "
                f"each of the {count} envs."
            )
    return arrays


def _taking_arrays(policy: Policy) -> Policy:
    """A torch module gets tensors, and runs without gradients."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(policy, torch.nn.Module):
        return policy
    module: Policy = policy

    def act(obs: Any) -> Any:
        with torch.no_grad():
            return module(mapped(torch.from_numpy, obs))

    return act
