"""A PettingZoo env as one Gymnasium env, whose observation holds the results of all its agents."""

import copy
import struct
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import create_empty_array

from shmvec.agents import roster as rosters
from shmvec.agents.roster import RECORD, Agent, Roster
from shmvec.batching.infos import Info
from shmvec.batching.trees import FIXED_SIZE, Space, Tree

_ByAgent = Mapping[Agent, Any]
_NOTHING: _ByAgent = {}
_NUMBERS = (float, int, np.floating, np.integer)
_pack_record = struct.Struct("d4?").pack_into


def info_key(position: int) -> str:
    """Where a joint env's info has an agent's own."""
    return f"agent {position}"


class _Seat:
    """One agent's places in the joint observation and action."""

    def __init__(self, roster: Roster, team: rosters.Team, position: int) -> None:
        self.offset, self.team = position * RECORD.itemsize, team
        self.member = position - team.members.start
        self.obs_tree = Tree(roster.observation_spaces[position])
        self.action_tree = Tree(roster.action_spaces[position])
        self.info_key = info_key(position)
        self.blank = [_blank(leaf) for leaf in self.obs_tree.spaces]
        self.form = None
        """The shape and dtype of an observation that is just one array."""
        if team.stacked and self.obs_tree.is_leaf:
            self.form = self.blank[0].shape, self.blank[0].dtype
        self._only_action = team.stacked and self.action_tree.is_leaf

    def action(self, joint: Any) -> Any:
        if self._only_action:
            return joint[self.team.action_leaves[0]][self.member]
        leaves = [joint[leaf] for leaf in self.team.action_leaves]
        return self.action_tree.build(
            [leaf[self.member] for leaf in leaves] if self.team.stacked else leaves
        )


class JointEnv(gymnasium.Env[Any, Any]):
    """It terminates when no agent is left, and never truncates. Its own reward is 0."""

    def __init__(self, env: Any, roster: Roster | None = None) -> None:
        self.env = env
        self.roster = roster = roster or rosters.of_env(env)
        self.observation_space = roster.joint_observation_space
        self.action_space = roster.joint_action_space
        self.metadata = getattr(env, "metadata", {})
        self.render_mode = getattr(env, "render_mode", None)
        self._seats = {
            roster.agents[position]: _Seat(roster, team, position)
            for team in roster.teams
            for position in team.members
        }
        self._leaves = [_blank(leaf) for leaf in Tree(self.observation_space).spaces]
        self._records = self._leaves[roster.records_leaf]
        self._finished: set[Agent] = set()  # in a turn-based env, which may list them a while yet

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        result = self.env.reset(seed=seed, options=options)
        if self.roster.takes_turns:
            self._finished.clear()
            obs, *_, infos = self._after_turn()
        else:
            obs, infos = _unpacked(result, "reset", "observations and infos", 2)
        return self._joint(obs, _NOTHING, _NOTHING, _NOTHING), self._info(infos)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        env, seats = self.env, self._seats
        if self.roster.takes_turns:
            env.step(seats[env.agent_selection].action(action))
            result = self._after_turn()
        else:
            result = env.step({agent: seats[agent].action(action) for agent in env.agents})
        *parts, infos = _unpacked(result, "step", "five dicts", 5)
        return self._joint(*parts), 0.0, not self._acting(), False, self._info(infos)

    def _after_turn(self) -> tuple[_ByAgent, ...]:
        """What a parallel env would return. Agents that have ended take their last, empty turns."""
        env, finished = self.env, self._finished
        rewards, seen = dict(env.rewards), {}

        def results_of(agent: Agent) -> tuple[Any, ...]:
            flags = env.terminations[agent], env.truncations[agent]
            return env.observe(agent), *flags, env.infos[agent]

        while True:
            for agent in env.agents:
                if agent not in finished and (env.terminations[agent] or env.truncations[agent]):
                    seen[agent] = copy.deepcopy(results_of(agent))
                    finished.add(agent)
            if not env.agents or (leaving := env.agent_selection) not in finished:
                break
            env.step(None)
            if leaving in env.agents:
                raise ValueError(f"{leaving!r} has ended, and is in `agents` after its last turn.")
            finished.remove(leaving)
        # Only now is it known whose turn it is, on which an action mask may depend.
        seen.update((agent, results_of(agent)) for agent in env.agents if agent not in finished)
        obs, terminated, truncated, infos = (
            {agent: own[part] for agent, own in seen.items()} for part in range(4)
        )
        return obs, rewards, terminated, truncated, infos

    def _acting(self) -> Collection[Agent]:
        agents: Collection[Agent] = self.env.agents
        return [self.env.agent_selection] if self.roster.takes_turns and agents else agents

    def _joint(
        self, obs: _ByAgent, rewards: _ByAgent, terminated: _ByAgent, truncated: _ByAgent
    ) -> tuple[Any, ...]:
        acting, seats, leaves = set(self._acting()), self._seats, self._leaves
        if strangers := acting.union(rewards).difference(seats):
            stranger = strangers.pop()
            raise ValueError(f"The env has the agent {stranger!r}, which `possible_agents` lacks.")
        for agent, seat in seats.items():
            reward, own = rewards.get(agent, 0.0), obs.get(agent)
            _pack_record(
                self._records,
                seat.offset,
                reward if isinstance(reward, _NUMBERS) else _one_number(agent, reward),
                terminated.get(agent, False),
                truncated.get(agent, False),
                agent in obs,
                agent in acting,
            )
            if type(own) is np.ndarray and (own.shape, own.dtype) == seat.form:
                leaves[seat.team.obs_leaves[0]][seat.member] = own
            else:
                self._store(agent, seat, own)
        return tuple(leaves)

    def _store(self, agent: Agent, seat: _Seat, obs: Any) -> None:
        tree = seat.obs_tree
        try:
            values = seat.blank if obs is None else tree.split(obs)
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"obs{tree.label(leaf)}" for leaf in range(len(tree.paths)))
            raise ValueError(f"The observation of {agent!r} must have each of {parts}.") from error
        for own, (leaf, value) in enumerate(zip(seat.team.obs_leaves, values, strict=True)):
            if seat.team.stacked:
                name = partial(_name, agent, tree, own)
                self._leaves[leaf][seat.member] = _fitted(value, seat.blank[own], name)
            else:
                self._leaves[leaf] = value

    def _info(self, infos: Mapping[Any, Any]) -> Info:
        """Keys that name no agent stay as they are."""
        info: Info = {}
        for key, value in infos.items():
            if (seat := self._seats.get(key)) is None:
                info[key] = value
            elif type(value) is not dict and not isinstance(value, Mapping):
                raise TypeError(f"The info of {key!r} must be a dict, not {value!r}.")
            elif value:
                info[seat.info_key] = dict(value)
        return info

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    # PettingZoo's conversions do not pass attributes on, so each layer is asked.

    def has_wrapper_attr(self, name: str) -> bool:
        return any(hasattr(layer, name) for layer in layers(self.env))

    def get_wrapper_attr(self, name: str) -> Any:
        owner = next((layer for layer in layers(self.env) if hasattr(layer, name)), self.env)
        return getattr(self if name in _OWN else owner, name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """On the innermost layer that has it, since the others only show or copy that one's."""
        owners = [layer for layer in layers(self.env) if hasattr(layer, name)]
        if owners or force:
            setattr(owners[-1] if owners else self.env, name, value)
        return bool(owners) or force


_OWN = ("has_wrapper_attr", "get_wrapper_attr", "set_wrapper_attr")


def layers(env: Any) -> Iterator[Any]:
    """A PettingZoo env's wrappers and conversions from the outside in, and then the env itself."""
    core = getattr(env, "unwrapped", env)
    while env is not core:
        yield env
        inner = (vars(env).get(name) for name in ("aec_env", "env"))
        env = next((each for each in inner if each is not None), core)
    yield core


def build(factory: Callable[[], Any], index: int, expected: Roster | None = None) -> JointEnv:
    env = factory()
    if not rosters.has_agents(env):
        advice = " It has one agent: use shmvec.AsyncVectorEnv." * isinstance(env, gymnasium.Env)
        raise TypeError(
            f"The factory of env {index} returned {env!r}, not a PettingZoo env.{advice}"
        )
    roster = rosters.of_env(env)
    if expected and (difference := expected.difference(roster)):
        raise ValueError(f"Env {index} {difference}. All envs must be alike in this.")
    return JointEnv(env, roster)


def _blank(space: Space) -> Any:
    """What stands for the observation of an agent that is absent."""
    if isinstance(space, FIXED_SIZE):
        return np.zeros(space.shape or (), space.dtype)
    empty: Any = create_empty_array(space, 1)
    return None if empty is None else empty[0]


def _name(agent: Agent, tree: Tree, leaf: int) -> str:
    return f"The observation{tree.label(leaf)} of {agent!r}"


def _one_number(agent: Agent, reward: Any) -> float:
    given = np.asarray(reward)
    if given.size != 1 or given.dtype.kind not in "biuf":
        raise TypeError(f"The reward of {agent!r} must be one number, not {reward!r}.")
    return float(given.item())


def _fitted(value: Any, blank: Any, name: Callable[[], str]) -> Any:
    """Nothing is broadcast, and no fraction is cut off."""
    given = np.asarray(value)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name()} must be numbers, not {value!r}.")
    if given.shape != blank.shape:
        if given.squeeze().shape != blank.squeeze().shape:
            raise ValueError(f"{name()} has the shape {given.shape}, and its space {blank.shape}.")
        given = given.reshape(blank.shape)
    if given.dtype == blank.dtype:
        return given
    fitted = given.astype(blank.dtype)
    if blank.dtype.kind != "f" and (fitted != given).any():
        raise ValueError(f"{name()} has values that its space's {blank.dtype} cannot hold.")
    return fitted


def _unpacked(result: Any, method: str, wanted: str, count: int) -> tuple[Any, ...]:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise TypeError(f"The env's `{method}` must return {wanted}, not {result!r}.")
    return tuple(result)
