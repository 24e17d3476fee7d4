"""Runs a `ParallelVectorEnv` beside a plain loop over PettingZoo's envs, bit for bit."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from shmvec.batching.infos import Info, add_info
from shmvec.oracle import Mismatch, Tally, assert_same
from shmvec.pettingzoo.vector_env import ByAgent, ParallelVectorEnv, Steps

Policy = Callable[[ByAgent, np.random.Generator], ByAgent]


class Loop:
    """Parallel envs, stepped one by one, whose results are then put into batches."""

    def __init__(self, envs: Sequence[Any], autoreset_mode: AutoresetMode) -> None:
        self.envs, self._mode = envs, autoreset_mode
        self.agents = list(envs[0].possible_agents)
        self._obs: list[ByAgent] = [{} for _ in envs]
        self.ended = np.zeros(len(envs), np.bool_)

    def reset(self, seed: int | None, mask: Any = None) -> tuple[ByAgent, ByAgent]:
        infos: list[ByAgent] = [{} for _ in self.envs]
        for index, env in enumerate(self.envs):
            if mask is None or mask[index]:
                result = env.reset(seed=None if seed is None else seed + index)
                self._obs[index], infos[index] = copy.deepcopy(result)
        self.ended = np.zeros_like(self.ended)
        return self._observations(), self._infos(infos)

    def step(self, actions: ByAgent) -> Steps:
        count = len(self.envs)
        each = {
            agent: list(iterate(batch_space(self.envs[0].action_space(agent), count), batch))
            for agent, batch in actions.items()
        }
        results = [
            self._step_one(index, {agent: each[agent][index] for agent in env.agents})
            for index, env in enumerate(self.envs)
        ]
        *outcomes, infos = zip(*results, strict=True)
        rewards, terminations, truncations = map(self._batches, outcomes, (float, bool, bool))
        return self._observations(), rewards, terminations, truncations, self._infos(infos)

    def _batches(self, values: Sequence[ByAgent], kind: type) -> ByAgent:
        return {
            agent: np.array([own.get(agent, 0) for own in values], kind) for agent in self.agents
        }

    def _step_one(self, index: int, actions: ByAgent) -> list[ByAgent]:
        env = self.envs[index]
        if self.ended[index] and self._mode is AutoresetMode.NEXT_STEP:
            self._obs[index], infos = copy.deepcopy(env.reset())
            self.ended[index] = False
            return [{}, {}, {}, infos]
        obs, *outcomes, infos = copy.deepcopy(env.step(actions))
        self.ended[index] = not env.agents
        if self.ended[index] and self._mode is AutoresetMode.SAME_STEP:
            final, final_infos = obs, infos
            obs, infos = copy.deepcopy(env.reset())
            for agent, value in final.items():
                ending = {"final_obs": self._as_stored(agent, value)}
                infos[agent] = {**infos.get(agent, {}), **ending}
                infos[agent]["final_info"] = final_infos.get(agent, {})
            if shared := {k: v for k, v in final_infos.items() if k not in self.agents}:
                infos["final_info"] = shared
        self._obs[index] = obs
        return [*outcomes, infos]

    def _as_stored(self, agent: Any, obs: Any) -> Any:
        """With the types of its space, and a Python int for a Discrete one."""
        space = self.envs[0].observation_space(agent)
        batch = _stacked(space, [obs])
        return _with_ints(next(iter(iterate(batch_space(space, 1), batch))))

    def _observations(self) -> ByAgent:
        batches = {}
        for agent in self.agents:
            space = self.envs[0].observation_space(agent)
            blank = next(iter(iterate(batch_space(space, 1), create_empty_array(space, 1))))
            each = [own.get(agent, blank) for own in self._obs]
            batches[agent] = _stacked(space, each)
        return batches

    def _infos(self, infos: Sequence[ByAgent]) -> ByAgent:
        batch: dict[Any, Info] = {agent: {} for agent in self.agents}
        for index, own in enumerate(infos):
            for key, value in own.items():
                if key in self.agents:
                    add_info(batch[key], value, index, len(infos))
                else:
                    add_info(batch, {str(key): value}, index, len(infos))
        return batch

    @property
    def present(self) -> ByAgent:
        return {agent: np.array([agent in obs for obs in self._obs]) for agent in self.agents}

    @property
    def acting(self) -> ByAgent:
        return {
            agent: np.array([agent in env.agents for env in self.envs]) for agent in self.agents
        }


def _stacked(space: Any, values: Sequence[Any]) -> Any:
    empty: Any = create_empty_array(space, len(values))
    return concatenate(space, values, empty)


def _with_ints(obs: Any) -> Any:
    if isinstance(obs, dict):
        return {key: _with_ints(value) for key, value in obs.items()}
    if isinstance(obs, tuple):
        return tuple(map(_with_ints, obs))
    return int(obs) if isinstance(obs, np.integer) else np.asarray(obs)


def random_policy(envs: ParallelVectorEnv, seed: int = 0) -> Policy:
    spaces = {agent: copy.deepcopy(envs.action_space(agent)) for agent in envs.possible_agents}
    for position, space in enumerate(spaces.values()):
        space.seed(seed * len(spaces) + position)
    return lambda obs, rng: {agent: space.sample() for agent, space in spaces.items()}


def compare(
    envs: ParallelVectorEnv,
    loop: Loop,
    policy: Policy | None = None,
    *,
    steps: int,
    seed: int = 0,
    inspect: Callable[[ParallelVectorEnv, Loop], None] | None = None,
) -> Tally:
    """Resets and steps both, as `shmvec.oracle.compare` does. The tally's flags are the agents'."""
    assert_same(envs.possible_agents, loop.agents, "possible_agents")
    for agent in loop.agents:
        for kind in ("observation_space", "action_space"):
            ours, theirs = getattr(envs, f"single_{kind}"), getattr(loop.envs[0], kind)
            assert_same(ours(agent), theirs(agent), f"{kind}({agent!r})")
    policy = policy or random_policy(envs, seed)
    rng, tally = np.random.default_rng(seed), Tally()

    def check(when: str, names: Sequence[str], ours: Any, theirs: Any) -> Any:
        try:
            for name in ("present", "acting", "ended"):
                assert_same(getattr(envs, name), getattr(loop, name), name)
            for name, own, expected in zip(names, ours, theirs, strict=True):
                assert_same(own, expected, name)
            if inspect:
                inspect(envs, loop)
        except Mismatch as mismatch:
            raise Mismatch(f"{when}: {mismatch}") from None
        return theirs

    obs, _ = check("at reset", ("obs", "infos"), envs.reset(seed), loop.reset(seed))
    names = ("obs", "rewards", "terminations", "truncations", "infos")
    for step in range(1, steps + 1):
        actions = policy(obs, rng)
        obs, _, terminations, truncations, _ = check(
            f"at step {step}", names, envs.step(actions), loop.step(actions)
        )
        tally.steps += envs.num_envs
        tally.terminations += int(np.sum(list(terminations.values())))
        tally.truncations += int(np.sum(list(truncations.values())))
        tally.episodes += int(loop.ended.sum())
        if envs.autoreset_mode is AutoresetMode.DISABLED and (ended := loop.ended).any():
            ours = envs.reset(options={"reset_mask": ended})
            when = f"at the reset after step {step}"
            obs, _ = check(when, ("obs", "infos"), ours, loop.reset(None, ended))
    return tally
