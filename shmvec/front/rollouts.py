"""Rollouts: their arguments, and the choice between a backend's own way and a loop of steps."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from shmvec.backends.base import Deadline, Rollout, RolloutEnd, RolloutRequest, Step, as_array
from shmvec.backends.rollouts import Shapes, by_steps
from shmvec.front.order import CallOrder, Event
from shmvec.options import whole_number


class Front(Protocol):
    processes: list[Any]

    def step(self, actions: Any) -> Step: ...

    def _keeps(self, *names: str) -> bool: ...


class Rollouts:
    def __init__(self, order: CallOrder) -> None:
        self._order, self.shapes = order, Shapes(order.backend)
        self._end: RolloutEnd | None = None
        self._usual_shape = self.shapes.action.is_leaf and order.backend.action_space.shape

    def request(self, source: Any, steps: int | None, observations: bool) -> RolloutRequest:
        """Refuses a rollout that cannot fit in memory. The actions' values are checked later."""
        if callable(source):
            if steps is None:
                raise TypeError("A rollout with a policy needs a number of `steps`.")
            made = RolloutRequest(whole_number("steps", steps, 1), bool(observations), source)
        else:
            is_usual = type(source) is np.ndarray and source.shape[1:] == self._usual_shape
            leaves = [source] if is_usual and len(source) else _leaves(self.shapes, source)
            made = RolloutRequest(len(leaves[0]), bool(observations), None, leaves)
            if steps is not None and whole_number("steps", steps, 1) != made.steps:
                raise ValueError(f"`steps` is {steps}, and the actions have {made.steps} steps.")
        self.shapes.require_memory(made)
        return made

    def run(self, envs: Front, request: RolloutRequest) -> Rollout:
        start = self._prepare(envs, request)
        return self._order.risk(lambda: start()(None))

    def start(self, envs: Front, request: RolloutRequest) -> None:
        start = self._prepare(envs, request)
        self._order.risk(lambda: setattr(self, "_end", start()), Event.ROLLOUT)

    def _prepare(self, envs: Front, request: RolloutRequest) -> Callable[[], RolloutEnd]:
        """A loop of steps is over when this returns. Each step minds the order of calls itself."""
        order = self._order
        order.check(Event.ROLLOUT, "rollout")
        order.settle()
        if envs._keeps("step", "step_async", "step_wait"):
            start = order.backend.prepare_rollout(request)
            envs.processes = order.backend.processes  # a kernel may have started workers
            if start:
                return start
        self.shapes.check_actions(request)
        first = None if request.policy is None else order.backend.latest_observations()
        rollout = by_steps(envs.step, first, self.shapes, request)
        return lambda: lambda deadline: rollout

    def finish(self, deadline: Deadline) -> Rollout:
        end, self._end = self._end, None
        assert end, "The order of calls has a rollout pending."
        return end(deadline)


def _leaves(shapes: Shapes, actions: Any) -> list[Any]:
    tree, count = shapes.action, shapes.num_envs
    try:
        leaves = [as_array(leaf) for leaf in tree.split(actions)]
    except (KeyError, IndexError, TypeError) as error:
        parts = ", ".join(f"actions{tree.label(leaf)}" for leaf in range(len(tree.paths)))
        raise ValueError(f"The actions must have a time-major array at each of {parts}.") from error
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, np.ndarray):
            shape = tree.spaces[position].shape or ()
            if leaf.shape[1:2] != (count,) or (leaf.dtype != object and leaf.shape[2:] != shape):
                wanted = ", ".join(map(str, ("steps", count, *shape)))
                raise ValueError(
                    f"The actions{tree.label(position)} have the shape {leaf.shape}, and a rollout "
                    f"needs ({wanted}). No env was stepped."
                )
        elif not isinstance(leaf, list | tuple):
            raise TypeError(f"`rollout` takes time-major actions or a policy, not {leaf!r}.")
    if len(lengths := {len(leaf) for leaf in leaves}) != 1 or not len(leaves[0]):
        raise ValueError(
            f"The actions must have one number of steps, of 1 or more. They have {sorted(lengths)}."
        )
    return leaves
