"""`ParallelVectorEnv`: PettingZoo's parallel interface, with a batch in place of each value."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from shmvec.agents.roster import Agent, Team
from shmvec.backends.base import as_array
from shmvec.batching.infos import Info, final_objects
from shmvec.batching.trees import Space, Tree
from shmvec.drop_in.async_env import check_factories
from shmvec.front import arguments
from shmvec.front.agents import Agents, Moment, Result
from shmvec.front.arguments import Indices, Seed
from shmvec.front.rows import FlatVectorEnv
from shmvec.kernels.abi.library import did_you_mean
from shmvec.making import agents as making
from shmvec.options import NAMES, Options
from shmvec.transport.arena import Array

ByAgent = dict[Agent, Any]
Steps = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]


class ParallelVectorEnv:
    """Steps many PettingZoo envs. Each agent's results are those of a Gymnasium vector env.

    >>> envs = ParallelVectorEnv([simple_spread_v4.parallel_env] * 256)
    >>> obs, infos = envs.reset(seed=0)
    >>> actions = {agent: envs.action_space(agent).sample() for agent in envs.possible_agents}
    >>> obs, rewards, terminations, truncations, infos = envs.step(actions)

    The envs may be parallel or turn-based. The options are those of `shmvec.make_vec`.
    """

    def __init__(
        self,
        env_fns: Sequence[Callable[[], Any]],
        *,
        backend: str = "auto",
        num_workers: int | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        final_obs: str = "object",
        ring_size: int = 4,
        batch_size: int | None = None,
        on_worker_failure: str = "raise",
        worker_timeout: float | None = None,
        start_method: str | None = None,
    ) -> None:
        check_factories(env_fns)
        options = Options(
            len(env_fns),
            backend,
            num_workers,
            autoreset_mode,
            copy,
            final_obs,
            ring_size,
            batch_size,
            on_worker_failure,
            start_method,
            worker_timeout,
        )
        self._adopt(making.from_factories(env_fns, options))

    def _adopt(self, agents: Agents) -> None:
        roster, core = agents.roster, agents.core
        self._agents, self._core, self._roster = agents, core, roster
        self.num_envs, self.batch_size = core.num_envs, core.batch_size
        self.possible_agents = list(roster.agents)
        self.state_space = roster.state_space
        self.autoreset_mode, self.metadata = core.autoreset_mode, core.metadata
        self.render_mode = core.render_mode
        self._positions = {agent: position for position, agent in enumerate(roster.agents)}
        self._obs_trees = [Tree(space) for space in roster.observation_spaces]
        self._action_trees = [Tree(space) for space in roster.action_spaces]
        self._batched: dict[tuple[str, Agent], Space] = {}

    @property
    def backend(self) -> str:
        return self._core.backend

    @property
    def backend_reason(self) -> str:
        return self._core.backend_reason

    @property
    def worker_pids(self) -> list[int]:
        return self._core.worker_pids

    # Spaces

    def single_observation_space(self, agent: Agent) -> Space:
        return self._roster.observation_spaces[self._position(agent)]

    def single_action_space(self, agent: Agent) -> Space:
        return self._roster.action_spaces[self._position(agent)]

    def observation_space(self, agent: Agent) -> Space:
        """Of the agent's batch."""
        return self._batch_space("observation", agent, self.single_observation_space(agent))

    def action_space(self, agent: Agent) -> Space:
        """Of the agent's batch."""
        return self._batch_space("action", agent, self.single_action_space(agent))

    def _batch_space(self, kind: str, agent: Agent, single: Space) -> Space:
        """Always the same object, so that it can be seeded. No two agents draw alike."""
        if (kind, agent) not in self._batched:
            space = self._batched[kind, agent] = batch_space(single, self.num_envs)
            space.seed(int(single.np_random.integers(2**31)))
        return self._batched[kind, agent]

    def _position(self, agent: Agent) -> int:
        if agent not in self._positions:
            near = did_you_mean(str(agent), map(str, self._positions))
            raise ValueError(
                f"There is no agent {agent!r}.{near} The agents are {self.possible_agents}."
            )
        return self._positions[agent]

    # Who is there, in the latest result

    @property
    def present(self) -> ByAgent:
        """In which envs each agent has an observation. Elsewhere its values are zeros."""
        return self._by_agent(self._agents.records["present"])

    @property
    def acting(self) -> ByAgent:
        """In which envs the next step uses each agent's action."""
        return self._by_agent(self._agents.records["acting"])

    @property
    def ended(self) -> Array:
        """The envs whose last agent has just left."""
        return self._agents.ended.copy()

    def state(self) -> Any:
        """The envs' global states, as one batch."""
        return self._agents.state()

    def flat(self) -> FlatVectorEnv:
        """These envs as an ordinary vector env, with a row for each agent. Both close as one."""
        return FlatVectorEnv(self._agents)

    # Stepping

    def reset(
        self, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Resets every env, or those in `options["reset_mask"]`. Env i gets an int seed plus i."""
        now = self._agents.reset(seed, options)
        return self._observations(now), self._infos(now)

    def step(self, actions: Any) -> Steps:
        """Takes a batch for every agent. Turn-based envs also take one batch, for whoever acts."""
        joint = self._joint(actions, None)
        with self._naming_agents(actions, None):
            step = self._core.step(joint)
        return self._steps(self._agents.read(step))

    def step_async(self, actions: Any) -> None:
        joint = self._joint(actions, None)
        with self._naming_agents(actions, None):
            self._core.step_async(joint)

    def step_wait(self, timeout: float | None = None) -> Steps:
        return self._steps(self._agents.read(self._core.step_wait(timeout)))

    def async_reset(self, seed: Seed = None, options: dict[str, Any] | None = None) -> None:
        self._agents.async_reset(seed, options)

    def recv(self, timeout: float | None = None) -> Steps:
        """The first `batch_size` envs that are ready; `infos["env_id"]` says which they are."""
        step = self._core.recv(timeout)
        return self._steps(self._agents.read(step, step[-1]["env_id"]))

    def send(self, actions: Any, env_id: Any) -> None:
        envs = np.atleast_1d(as_array(env_id))
        joint = self._joint(actions, envs)
        with self._naming_agents(actions, envs):
            self._core.send(joint, env_id)

    def _joint(self, actions: Any, envs: Array | None) -> Any:
        rows, leaves = self.num_envs if envs is None else len(envs), {}
        given = self._for_each_agent(actions)
        for team in self._roster.teams:
            members = [
                self._action_leaves(given, position, rows, team) for position in team.members
            ]
            for leaf, batches in zip(team.action_leaves, zip(*members, strict=True), strict=True):
                leaves[leaf] = _stacked(batches) if team.stacked else batches[0]
        return self._agents.joint_actions([leaves[leaf] for leaf in range(len(leaves))], envs)

    def _for_each_agent(self, actions: Any) -> Mapping[Agent, Any]:
        if isinstance(actions, Mapping) and actions.keys() == self._positions.keys():
            return actions
        if not isinstance(actions, Mapping):
            if self._roster.takes_turns:
                return dict.fromkeys(self._positions, actions)
            raise TypeError(
                f"The actions must be a dict with a batch for each of {self.possible_agents}, not "
                f"a {type(actions).__name__}. For one array of all, use `flat()`."
            )
        for agent in actions:
            self._position(agent)
        missing = next(agent for agent in self._positions if agent not in actions)
        raise ValueError(
            f"The actions lack the agent {missing!r}. Every agent needs a batch, even one that is "
            "absent. No env was stepped."
        )

    def _action_leaves(
        self, actions: Mapping[Agent, Any], position: int, rows: int, team: Team
    ) -> list[Any]:
        agent, tree = self._roster.agents[position], self._action_trees[position]
        try:
            batches = tree.split(actions[agent])
            if not team.stacked:
                return batches
            batches = [np.asarray(as_array(batch)) for batch in batches]
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"The actions of {agent!r} are no batch of {self.single_action_space(agent)}."
            ) from error
        for leaf, (batch, space) in enumerate(zip(batches, tree.spaces, strict=True)):
            if batch.shape != (rows, *(space.shape or ())):
                raise ValueError(
                    f"The actions{tree.label(leaf)} of {agent!r} have the shape {batch.shape}, and "
                    f"{rows} envs need {(rows, *(space.shape or ()))}. No env was stepped."
                )
        return batches

    @contextlib.contextmanager
    def _naming_agents(self, actions: Any, envs: Array | None) -> Iterator[None]:
        """A kernel refuses a whole team's action."""
        try:
            yield
        except ValueError as error:
            if self.backend == "kernel":
                self._refuse_strays(actions, envs, error)
            raise

    def _refuse_strays(self, actions: Any, envs: Array | None, cause: Exception) -> None:
        for agent, tree in zip(self._roster.agents, self._action_trees, strict=True):
            for batch, space in zip(tree.split(actions[agent]), tree.spaces, strict=True):
                for row, value in enumerate(np.asarray(as_array(batch))):
                    if not _is_usable(value, space):
                        raise ValueError(
                            f"The action of {agent!r} in env {row if envs is None else envs[row]} "
                            f"is {np.asarray(value).tolist()!r}, which is not in {space}. No env "
                            "was stepped."
                        ) from cause

    def _steps(self, result: Result) -> Steps:
        infos, outcomes = self._infos(result.now), result.outcomes
        if result.final:
            self._add_ends(infos, result.final)
        return (
            self._observations(result.now),
            self._by_agent(outcomes["reward"]),
            self._by_agent(outcomes["terminated"]),
            self._by_agent(outcomes["truncated"]),
            infos,
        )

    def _by_agent(self, values: Array) -> ByAgent:
        return dict(zip(self._roster.agents, values.T.copy(), strict=True))

    def _leaves(self, moment: Moment) -> Iterator[tuple[Agent, Tree, list[Any]]]:
        for team in self._roster.teams:
            batches = [moment.leaves[leaf] for leaf in team.obs_leaves]
            for member, position in enumerate(team.members):
                own = [batch[:, member] for batch in batches] if team.stacked else batches
                yield self._roster.agents[position], self._obs_trees[position], own

    def _observations(self, moment: Moment) -> ByAgent:
        return {agent: tree.build(own) for agent, tree, own in self._leaves(moment)}

    def _infos(self, moment: Moment) -> ByAgent:
        own = {agent: moment.infos.get(position, {}) for agent, position in self._positions.items()}
        return {**moment.shared, **own} if moment.shared else own  # type: ignore[dict-item]

    def _add_ends(self, infos: ByAgent, final: Moment) -> None:
        for position, (agent, tree, own) in enumerate(self._leaves(final)):
            mask = final.records["present"][:, position].copy()
            if not mask.any():
                continue
            if self._agents.dense:
                obs = tree.build(own)
            else:
                obs = final_objects(tree, own, mask.nonzero()[0], np.empty(len(mask), object))
            info: Info = infos[agent]
            info.update(final_obs=obs, _final_obs=mask)
            info.update(final_info=final.infos.get(position, {}), _final_info=mask.copy())
        if final.shared:
            masks = [final.shared[f"_{key}"] for key in final.shared if f"_{key}" in final.shared]
            infos.update(final_info=final.shared, _final_info=np.any(masks, axis=0))

    # Attributes, frames and snapshots

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of every env, or reads an attribute. It may be that of any wrapper."""
        return self._core.call_at(None, name, *args, **kwargs)

    def call_at(self, indices: Indices, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self._core.call_at(indices, name, *args, **kwargs)

    def get_attr(self, name: str, indices: Indices = None) -> tuple[Any, ...]:
        return self._core.get_attr(name, indices)

    def set_attr(self, name: str, values: Any, indices: Indices = None) -> None:
        self._core.set_attr(name, values, indices)

    def render(self, indices: Indices = None) -> tuple[Any, ...]:
        return self._core.render(indices)

    def get_state(self, indices: Indices = None) -> bytes:
        """A snapshot of the envs. What a critic sees comes from `state`."""
        return self._core.get_state(indices)

    def set_state(
        self, state: bytes, indices: Indices = None, *, seed: Seed = None
    ) -> tuple[ByAgent, ByAgent]:
        obs, info = self._core.set_state(state, indices, seed=seed)
        now = self._agents.begun(obs, info, list(arguments.env_indices(self.num_envs, indices)))
        return self._observations(now), self._infos(now)

    def close(self, timeout: float | None = None, terminate: bool = False) -> None:
        self._core.close(timeout=timeout, terminate=terminate)

    @property
    def closed(self) -> bool:
        return self._core.closed

    def __enter__(self) -> "ParallelVectorEnv":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_envs={self.num_envs}, agents={self.possible_agents})"


def make_vec(id: str, num_envs: int = 1, **kwargs: Any) -> ParallelVectorEnv:
    """Makes envs from an id that `shmvec.register` or PettingZoo's registry knows.

    >>> envs = shmvec.pettingzoo.make_vec("mpe2:mpe/simple_spread_v4", 256, N=4)

    The keywords are the options of `ParallelVectorEnv` and the env's own arguments.
    """
    options = Options(num_envs, **{name: kwargs.pop(name) for name in NAMES if name in kwargs})
    envs = ParallelVectorEnv.__new__(ParallelVectorEnv)
    envs._adopt(making.from_id(id, kwargs, options))
    return envs


def _stacked(batches: Sequence[Array]) -> Any:
    """One array would change some agents' number types, if they differ."""
    dtype = batches[0].dtype
    if any(batch.dtype != dtype for batch in batches):
        return list(zip(*batches, strict=True))
    stacked = np.empty((len(batches[0]), len(batches), *batches[0].shape[1:]), dtype)
    for member, batch in enumerate(batches):
        stacked[:, member] = batch
    return stacked


def _is_usable(value: Any, space: Any) -> bool:
    """As a kernel judges it: a Box may be exceeded."""
    given = np.asarray(value)
    if given.dtype.kind not in "biuf" or np.isnan(given).any():
        return False
    if space.dtype.kind == "f":
        return True
    return bool(np.isfinite(given).all() and (given % 1 == 0).all()) and given.astype(int) in space
