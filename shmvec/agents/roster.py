"""Who an env's agents are, and where each one's values lie in the joint observation and action.

A joint observation has a record per agent, and a leaf for each leaf of each team's space. A team is
a run of agents with equal spaces, whose values are stacked along the leaf's first axis.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from shmvec.batching.trees import FIXED_SIZE, Path, Space, Tree

Agent = Hashable
RECORD = np.dtype(
    [
        ("reward", np.float64),
        *((flag, np.bool_) for flag in ("terminated", "truncated", "present", "acting")),
    ],
    align=True,
)
"""`shmvec_agent`, in shmvec/agents.h."""
STATE = "state"
"""The name of the field in which a kernel gives its global state."""


@dataclass(frozen=True)
class Team:
    members: range
    """Positions among the agents."""
    obs_leaves: tuple[int, ...]
    """For each leaf of a member's observation, its position among the joint one's leaves."""
    action_leaves: tuple[int, ...]
    stacked: bool = True
    """If not, it is one agent whose values have no fixed size, and the leaves are just its own."""
    name: str | None = None
    """In a kernel's declaration."""


@dataclass(frozen=True)
class Roster:
    agents: tuple[Agent, ...]
    observation_spaces: tuple[Space, ...]
    action_spaces: tuple[Space, ...]
    teams: tuple[Team, ...]
    joint_observation_space: Space
    joint_action_space: Space
    records_leaf: int = 0
    state_leaf: int | None = None
    state_space: Space | None = None
    takes_turns: bool = False

    def difference(self, other: "Roster") -> str | None:
        """What the other has that this one does not, in words."""
        if other.takes_turns != self.takes_turns:
            return "is turn-based" if other.takes_turns else "is a parallel env"
        if other.agents != self.agents:
            return f"has the agents {list(other.agents)} in place of {list(self.agents)}"
        for kind in ("observation", "action"):
            pairs = zip(*(getattr(each, f"{kind}_spaces") for each in (self, other)), strict=True)
            for agent, (ours, theirs) in zip(self.agents, pairs, strict=True):
                if ours != theirs:
                    return f"gives {agent!r} the {kind} space {theirs} in place of {ours}"
        if other.state_space != self.state_space:
            return f"has the state space {other.state_space} in place of {self.state_space}"
        return None


def has_agents(env: Any) -> bool:
    """Whether it has PettingZoo's interface, in which a space is asked for by agent."""
    return callable(getattr(env, "observation_space", None))


def of_env(env: Any) -> Roster:
    """For a PettingZoo env, parallel or turn-based."""
    agents = tuple(getattr(env, "possible_agents", ()))
    if not agents or len(set(agents)) < len(agents):
        raise ValueError(
            f"The `possible_agents` of {env} must name every agent that can ever be present, once "
            f"each. It is {getattr(env, 'possible_agents', 'missing')}."
        )
    pairs = [(env.observation_space(agent), env.action_space(agent)) for agent in agents]
    obs_leaves: list[Space] = [spaces.Box(0, 255, (len(agents) * RECORD.itemsize,), np.uint8)]
    action_leaves: list[Space] = []
    teams = []
    for members in _runs(pairs):
        stacked, places = _is_fixed(pairs[members.start]), []
        for space, joint in zip(pairs[members.start], (obs_leaves, action_leaves), strict=True):
            own = Tree(space).spaces
            places.append(tuple(range(len(joint), len(joint) + len(own))))
            joint += [batch_space(leaf, len(members)) if stacked else leaf for leaf in own]
        teams.append(Team(members, places[0], places[1], stacked))
    return Roster(
        agents,
        tuple(pair[0] for pair in pairs),
        tuple(pair[1] for pair in pairs),
        tuple(teams),
        spaces.Tuple(obs_leaves),
        spaces.Tuple(action_leaves),
        state_space=getattr(env, "state_space", None),
        takes_turns=hasattr(env, "agent_iter"),
    )


def _is_fixed(pair: tuple[Space, Space]) -> bool:
    return all(isinstance(leaf, FIXED_SIZE) for space in pair for leaf in Tree(space).spaces)


def _runs(pairs: Sequence[tuple[Space, Space]]) -> Iterator[range]:
    starts = [
        position
        for position, pair in enumerate(pairs)
        if position == 0 or pair != pairs[position - 1] or not _is_fixed(pair)
    ]
    return itertools.starmap(range, itertools.pairwise([*starts, len(pairs)]))


def of_kernel(observation: Space, action: Space, records: str, names: Sequence[str]) -> Roster:
    """For a kernel's joint spaces. `names` are its teams', and `records` is its records' field.

    Raises `ValueError` with what is inconsistent.
    """
    obs_tree, action_tree = Tree(observation), Tree(action)
    for path in obs_tree.paths:
        if not path or path[0] not in (*names, records, STATE):
            raise ValueError(
                f"each field of .observation must be `{STATE}` or begin with the name of a team in "
                f".action ({', '.join(names)}), and the agents need at least one"
            )
    agents: list[Agent] = []
    obs_spaces, action_spaces, teams = [], [], []
    for name in names:
        if name not in observation.keys() - {records, STATE}:  # type: ignore[attr-defined]
            raise ValueError(f"the team `{name}` of .action has no field in .observation")
        seen = observation[name]  # type: ignore[index]
        done = action if action_tree.is_leaf else action[name]  # type: ignore[index]
        sizes = {(leaf.shape or (0,))[0] for space in (seen, done) for leaf in Tree(space).spaces}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError(
                f"each field of the team `{name}` must be an array whose first axis counts the "
                "team's agents; give one of several axes a .shape"
            )
        count = sizes.pop()
        members = range(len(agents), len(agents) + count)
        agents += [f"{name}_{member}" for member in range(count)]
        obs_spaces += [_member_space(seen, member) for member in range(count)]
        action_spaces += [_member_space(done, member) for member in range(count)]
        places = (_leaves_of(name, tree.paths) for tree in (obs_tree, action_tree))
        teams.append(Team(members, next(places), next(places), name=name))
    (records_leaf,) = _leaves_of(records, obs_tree.paths)
    room = (obs_tree.spaces[records_leaf].shape or (0,))[0] // RECORD.itemsize
    if room != len(agents):
        raise ValueError(
            f"`{records}` has {room} elements, and the teams have {len(agents)} agents"
        )
    state_leaves = _leaves_of(STATE, obs_tree.paths)
    if state_leaves and (STATE,) not in obs_tree.paths:
        raise ValueError(f"`{STATE}` must be one field")
    state_leaf = state_leaves[0] if state_leaves else None
    return Roster(
        tuple(agents),
        tuple(obs_spaces),
        tuple(action_spaces),
        tuple(teams),
        joint_observation_space=observation,
        joint_action_space=action,
        records_leaf=records_leaf,
        state_leaf=state_leaf,
        state_space=None if state_leaf is None else obs_tree.spaces[state_leaf],
    )


def _leaves_of(name: str, paths: Sequence[Path]) -> tuple[int, ...]:
    return tuple(leaf for leaf, path in enumerate(paths) if not path or path[0] == name)


def _member_space(stacked: Any, member: int) -> Space:
    if isinstance(stacked, spaces.Dict):
        return spaces.Dict({key: _member_space(part, member) for key, part in stacked.items()})
    if isinstance(stacked, spaces.Tuple):
        return spaces.Tuple([_member_space(part, member) for part in stacked])
    if isinstance(stacked, spaces.MultiDiscrete):
        nvec, start = stacked.nvec[member], stacked.start[member]
        if nvec.ndim == 0:
            return spaces.Discrete(int(nvec), start=int(start))
        return spaces.MultiDiscrete(nvec, start=start)
    low, high = (np.asarray(bound[member]) for bound in (stacked.low, stacked.high))
    return spaces.Box(low, high, low.shape, stacked.dtype)
