"""The flat view of envs with several agents: an ordinary vector env, with a row for each agent."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from shmvec.backends.base import Step, as_array
from shmvec.batching.infos import Info, add_info, final_objects, info_of
from shmvec.batching.trees import Tree
from shmvec.front import arguments
from shmvec.front.agents import Agents, Moment
from shmvec.front.arguments import Indices, Seed
from shmvec.transport.arena import Array


class FlatVectorEnv(gymnasium.vector.VectorEnv):
    """Row `env * len(possible_agents) + agent`. A row's episode is as long as its env's.

    So the flags of an agent that leaves early wait for the env's end. Meanwhile it is not
    `present`, its observations and rewards are zeros, and its actions are ignored.
    """

    def __init__(self, agents: Agents) -> None:
        roster, core = agents.roster, agents.core
        pairs = list(zip(roster.observation_spaces, roster.action_spaces, strict=True))
        for agent, pair in zip(roster.agents, pairs, strict=True):
            if pair != pairs[0]:
                raise ValueError(
                    f"A flat view needs agents with equal spaces. {roster.agents[0]!r} has "
                    f"{pairs[0]}, and {agent!r} has {pair}."
                )
        if not roster.teams[0].stacked:
            raise ValueError(f"A flat view needs spaces of a fixed size, unlike {pairs[0]}.")
        self._agents, self._teams, self._width = agents, roster.teams, len(roster.agents)
        self.possible_agents = list(roster.agents)
        self.num_envs = core.num_envs * self._width
        self.single_observation_space, self.single_action_space = pairs[0]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata, self.render_mode = core.metadata, core.render_mode
        self.autoreset_mode, self.copy = core.autoreset_mode, core.copy
        self._obs_tree, self._action_tree = map(Tree, pairs[0])
        self._reset_watchers: list[Any] = []

    @property
    def backend(self) -> str:
        return self._agents.core.backend

    @property
    def backend_reason(self) -> str:
        return self._agents.core.backend_reason

    @property
    def present(self) -> Array:
        """The rows whose agent has an observation in the latest result."""
        return self._agents.records["present"].flatten()

    @property
    def acting(self) -> Array:
        """The rows whose action the next step uses."""
        return self._agents.records["acting"].flatten()

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Env i gets an int seed plus i. Of a seed for each row, it gets that of its first."""
        request = arguments.reset_request(self.num_envs, seed, options)
        seeds = request.seeds[:: self._width] if isinstance(request.seeds, list) else request.seeds
        if options is not None and request.mask is not None:
            rows = request.mask.reshape(-1, self._width)
            if (parted := rows.any(1) != rows.all(1)).any():
                raise ValueError(
                    f"The agents of env {parted.argmax()} are reset together, so `reset_mask` must "
                    "have all of its rows or none."
                )
            options = type(options)(options, reset_mask=rows[:, 0])
        now = self._agents.reset(seeds, options)
        for watcher in self._reset_watchers:
            watcher.note_reset(arguments.env_indices(self.num_envs, request.mask))
        return self._obs_tree.build(self._leaves(now)), self._info(now)

    def step(self, actions: Any) -> Step:
        return self._flattened(self._agents.core.step(self._joint(actions)))

    def step_async(self, actions: Any) -> None:
        self._agents.core.step_async(self._joint(actions))

    def step_wait(self, timeout: float | None = None) -> Step:
        return self._flattened(self._agents.core.step_wait(timeout))

    def _joint(self, actions: Any) -> Any:
        tree, leaves = self._action_tree, {}
        try:
            batches = tree.split(actions)
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"actions{tree.label(leaf)}" for leaf in range(len(tree.paths)))
            raise ValueError(f"The actions must have a batch at each of {parts}.") from error
        for own, (given, space) in enumerate(zip(batches, tree.spaces, strict=True)):
            batch, shape = np.asarray(as_array(given)), space.shape or ()
            if batch.shape != (self.num_envs, *shape):
                raise ValueError(
                    f"The actions{tree.label(own)} have the shape {batch.shape}, and "
                    f"{self.num_envs} rows need {(self.num_envs, *shape)}. No env was stepped."
                )
            batch = batch.reshape(-1, self._width, *shape)
            for team in self._teams:
                leaves[team.action_leaves[own]] = batch[:, team.members.start : team.members.stop]
        return self._agents.joint_actions([leaves[leaf] for leaf in range(len(leaves))])

    def _flattened(self, step: Step) -> Step:
        result = self._agents.read(step)
        outcomes, ended = result.outcomes.reshape(-1), result.ended.repeat(self._width)
        truncated = ended & outcomes["truncated"]
        terminated = ended & (outcomes["terminated"] | ~truncated)
        info = self._info(result.now)
        if result.final:
            leaves = self._leaves(result.final)
            if self._agents.dense:
                final = self._obs_tree.build(leaves)
            else:
                objects = np.empty(self.num_envs, object)
                final = final_objects(self._obs_tree, leaves, ended.nonzero()[0], objects)
            info.update(final_obs=final, _final_obs=ended)
            info.update(final_info=self._info(result.final), _final_info=ended.copy())
        obs = self._obs_tree.build(self._leaves(result.now))
        return obs, outcomes["reward"].copy(), terminated, truncated, info

    def _leaves(self, moment: Moment) -> list[Array]:
        """Views, unless a kernel declares several teams."""
        leaves = []
        for places in zip(*(team.obs_leaves for team in self._teams), strict=True):
            parts = [moment.leaves[place] for place in places]
            whole = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
            leaves.append(whole.reshape(self.num_envs, *whole.shape[2:]))
        return leaves

    def _info(self, moment: Moment) -> Info:
        if not moment.infos and not moment.shared:
            return {}
        batches = [{**moment.shared, **moment.infos.get(each, {})} for each in range(self._width)]
        return _interleaved(batches, self.num_envs // self._width)

    def state(self) -> Any:
        """The global state of each env, not of each row."""
        return self._agents.state()

    # A row's attributes and frames are its env's.

    def _envs(self, indices: Indices) -> list[int]:
        return [row // self._width for row in arguments.env_indices(self.num_envs, indices)]

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self.call_at(None, name, *args, **kwargs)

    def call_at(self, indices: Indices, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env is called once, however many of its rows are named."""
        envs = self._envs(indices)
        distinct = list(dict.fromkeys(envs))
        answers = self._agents.core.call_at(distinct, name, *args, **kwargs)
        return tuple(map(dict(zip(distinct, answers, strict=True)).__getitem__, envs))

    def get_attr(self, name: str, indices: Indices = None) -> tuple[Any, ...]:
        return self.call_at(indices, name)

    def set_attr(self, name: str, values: Any, indices: Indices = None) -> None:
        """An env gets the value of the last of its rows."""
        envs = self._envs(indices)
        by_env = dict(zip(envs, arguments.one_per_env(len(envs), values), strict=True))
        self._agents.core.set_attr(name, list(by_env.values()), list(by_env))

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **kwargs: Any) -> None:
        self._agents.core.close(**kwargs)

    def __del__(self) -> None:
        """The envs may still be in use through another view."""


def _interleaved(batches: Sequence[Info], count: int) -> Info:
    """One batch from each agent's, which have `count` rows."""
    merged: Info = {}
    for key in dict.fromkeys(key for batch in batches for key in batch if f"_{key}" in batch):
        columns = [batch.get(key) for batch in batches]
        masks = [batch.get(f"_{key}", np.zeros(count, np.bool_)) for batch in batches]
        given = [column for column in columns if column is not None]
        if all(isinstance(column, dict) for column in given):
            merged[key] = _interleaved([column or {} for column in columns], count)
        elif len({_form(column) for column in given}) == 1:
            blank = np.empty if given[0].dtype == object else np.zeros
            filled = [
                blank(given[0].shape, given[0].dtype) if column is None else column
                for column in columns
            ]
            merged[key] = np.stack(filled, axis=1).reshape(-1, *given[0].shape[1:])
        else:
            for env, agent in np.argwhere(np.stack(masks, axis=1)).tolist():
                value = info_of(batches[agent], env)[key]
                add_info(merged, {key: value}, env * len(batches) + agent, count * len(batches))
        merged[f"_{key}"] = np.stack(masks, axis=1).reshape(-1)
    return merged


def _form(column: Any) -> Any:
    return None if isinstance(column, dict) else (column.dtype, column.shape)
