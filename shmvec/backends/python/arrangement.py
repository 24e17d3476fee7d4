"""The arena of the Python backend, laid out by the caller once the spaces are known."""

from dataclasses import dataclass

import numpy as np

from shmvec.backends.python import actions, packed_infos
from shmvec.batching.trees import FIXED_SIZE, Space, Tree, in_batch_order
from shmvec.options import Options
from shmvec.transport.arena import Layout
from shmvec.transport.ring import RingLayout

# How a final observation is had back: from the report, or from the ring with each Discrete leaf
# as a Python int or as a NumPy scalar.
FINAL_REPORTED, FINAL_WITH_INTS, FINAL_WITH_SCALARS = range(3)


@dataclass
class Arrangement:
    options: Options
    observation_space: Space
    action_space: Space
    """With its keys in the order that an env's action has."""
    layout: Layout
    rings: RingLayout
    fixed: list[int]
    """The observation's leaves that have a column in the ring, in the columns' order."""
    loose: list[int]
    """The others."""


def arrange(
    options: Options, observation_space: Space, action_space: Space, channels: int
) -> Arrangement:
    count = options.num_envs
    layout, rings = Layout(), RingLayout(count, options)
    fixed, loose = [], []
    for index, leaf in enumerate(Tree(observation_space).spaces):
        if isinstance(leaf, FIXED_SIZE):
            fixed.append(index)
            rings.obs.add(("obs", index), (count, *(leaf.shape or ())), leaf.dtype)
            if options.same_step:
                rings.outcome.add(("final_obs", index), (count, *(leaf.shape or ())), leaf.dtype)
        elif options.same_step and options.final_obs == "dense":
            raise ValueError(f'final_obs="dense" needs spaces of a fixed size, unlike {leaf}.')
        else:
            loose.append(index)
    layout.add("selected", (count,), np.bool_)
    layout.add("final_forms", (count,))
    action_space = in_batch_order(action_space)
    actions.lay_out(layout, action_space, count, channels)
    packed_infos.lay_out(layout, count)
    rings.add_to(layout)
    return Arrangement(options, observation_space, action_space, layout, rings, fixed, loose)
