"""Steps joint envs and reads their results as those of agents, for both views of them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from shmvec.agents import joint
from shmvec.agents.roster import RECORD, Roster, Team
from shmvec.backends.base import Step
from shmvec.batching.infos import Info
from shmvec.batching.trees import Tree
from shmvec.front.arguments import Seed
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.transport.arena import Array

_ALL = slice(None)


@dataclass
class Moment:
    """What the agents of some envs see."""

    leaves: list[Any]
    """Of the joint observations."""
    records: Array
    """By env and agent."""
    infos: dict[int, Info]
    """The batches of those agents that have any, by position."""
    shared: Info
    """The batch of what belongs to no agent."""


@dataclass
class Result:
    now: Moment
    outcomes: Array
    """Records with the step's rewards and flags, which `now` lacks after a same-step reset."""
    ended: Array
    final: Moment | None = None
    """Under same-step autoreset, if an env has ended. Only the rows of such envs are valid."""


class Agents:
    """`core` has dense final observations, and is used through nothing else."""

    def __init__(self, core: SharedVectorEnv, roster: Roster, dense: bool) -> None:
        self.core, self.roster, self.dense = core, roster, dense
        self._obs_tree = Tree(roster.joint_observation_space)
        self._action_tree = Tree(roster.joint_action_space)
        self._info_keys = {joint.info_key(each): each for each in range(len(roster.agents))}
        self._teams_by_name = {team.name: team for team in roster.teams if team.name}
        self._disabled = core.autoreset_mode is AutoresetMode.DISABLED
        self._same_step = core.autoreset_mode is AutoresetMode.SAME_STEP
        self._idle = np.ones(core.num_envs, np.bool_)  # must be reset before it is stepped
        self._any_idle = True
        self.records = np.zeros((core.num_envs, len(roster.agents)), RECORD)
        """Those of the latest result."""
        self.ended: Array = np.zeros(core.num_envs, np.bool_)

    def reset(self, seed: Seed, options: dict[str, Any] | None) -> Moment:
        mask = None if options is None else options.get("reset_mask")
        obs, info = self.core.reset(seed=seed, options=copy.copy(options))
        return self.begun(obs, info, slice(None) if mask is None else mask)

    def begun(self, obs: Any, info: Info, envs: Any) -> Moment:
        """Reads the result of a reset of these envs, or of a snapshot's restoration."""
        now = self._moment(obs, info)
        self.records = now.records
        self.ended = np.asarray(~now.records["acting"].any(1) & now.records["present"].any(1))
        self._set_idle(envs, self.ended[envs] & self._disabled)
        return now

    def async_reset(self, seed: Seed, options: dict[str, Any] | None) -> None:
        self.core.async_reset(seed, options)
        self._set_idle(slice(None), False)

    def _set_idle(self, envs: Any, idle: Any) -> None:
        self._idle[envs] = idle
        self._any_idle = bool(self._idle.any())

    def joint_actions(self, leaves: Sequence[Any], envs: Any = None) -> Any:
        """For a step of these envs, or of all."""
        if self._any_idle:
            listed = np.arange(len(self._idle)) if envs is None else np.asarray(envs)
            if len(idle := np.intersect1d(listed, self._idle.nonzero()[0])):
                raise ResetNeeded(f"Env {idle[0]} has no agents. Reset it before stepping it.")
        return self._action_tree.build(leaves)

    def read(self, step: Step, envs: Array | slice = _ALL) -> Result:
        """`envs` says whose the rows are."""
        obs, _, ended, restarted, info = step
        ended, final = ended | restarted, None
        if self._same_step and ended.any():
            del info["_final_obs"], info["_final_info"]
            final = self._moment(info.pop("final_obs"), info.pop("final_info"), ended)
        now = self._moment(obs, info)
        if restarted.any():  # only the end of its worker truncates a joint env
            _cut_short((final or now).records, restarted)
        outcomes = np.where(ended[:, None], final.records, now.records) if final else now.records
        self.records, self.ended = now.records, ended
        if self._disabled:
            self._set_idle(envs, ended)
        return Result(now, outcomes, ended, final)

    def state(self) -> Any:
        roster, core = self.roster, self.core
        if self._idle.all() and not self.ended.any():
            raise ResetNeeded("Cannot call `state` before calling `reset`.")
        if core.backend == "python":
            states, space = core.call("state"), roster.state_space
            if space is None or isinstance(states[0], np.ndarray):
                return np.stack(states)
            empty: Any = create_empty_array(space, len(states))
            return concatenate(space, states, empty)
        core.call_at([], "has_wrapper_attr", "state")  # which waits for envs that are stepping
        leaves = self._moment(core.observations, {}).leaves
        if roster.state_leaf is not None:
            return leaves[roster.state_leaf]
        parts = [
            np.concatenate(
                [
                    leaves[leaf].reshape(core.num_envs, len(team.members), -1)
                    for leaf in team.obs_leaves
                ],
                axis=2,
            ).reshape(core.num_envs, -1)
            for team in roster.teams
        ]
        return np.concatenate(parts, axis=1)

    def _moment(self, obs: Any, info: Info, valid: Array | None = None) -> Moment:
        leaves = self._obs_tree.split(obs)
        records = leaves[self.roster.records_leaf].copy().view(RECORD)
        present = records["present"]
        if valid is not None:
            present &= valid[:, None]
        if self._teams_by_name and not present.all():  # a kernel leaves their rows as they were
            for team in self.roster.teams:
                absent = ~present[:, team.members.start : team.members.stop]
                for leaf in team.obs_leaves:
                    leaves[leaf][absent] = 0
        moment = Moment(leaves, records, {}, info)
        for key in list(info):
            if key in self._info_keys:
                moment.infos[self._info_keys[key]] = info.pop(key)
                del info[f"_{key}"]
            elif self._teams_by_name and (owner := self._teams_by_name.get(key.split(".")[0])):
                _deal(moment, owner, key.partition(".")[2], info.pop(key), info.pop(f"_{key}"))
        return moment


def _deal(moment: Moment, team: Team, key: str, values: Array, given: Array) -> None:
    """Gives each member its part of a kernel's info field."""
    for member, position in enumerate(team.members):
        mask = given & moment.records["present"][:, position]
        if mask.any():
            values[~mask, member] = 0
            moment.infos.setdefault(position, {}).update({key: values[:, member], f"_{key}": mask})


def _cut_short(records: Array, envs: Array) -> None:
    """These envs' records are those of an earlier step. Whoever was there is truncated."""
    old = records[envs]
    there = old["present"] & ~(old["terminated"] | old["truncated"])
    there[~there.any(1)] = True
    new = np.zeros_like(old)
    new["truncated"] = new["present"] = there
    records[envs] = new
