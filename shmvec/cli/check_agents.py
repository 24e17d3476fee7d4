"""What `shmvec check` does otherwise for a kernel with several agents."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from shmvec.backends.base import Step
from shmvec.making import agents as making
from shmvec.oracle import Mismatch, Tally
from shmvec.pettingzoo import ParallelVectorEnv, oracle


class AsOne:
    """Gives the results of all agents in the form of one's, for the tests that compare two runs."""

    def __init__(self, envs: ParallelVectorEnv) -> None:
        self.envs = envs
        for kind in ("observation_space", "action_space"):
            for name in (kind, f"single_{kind}"):
                parts = {agent: getattr(envs, name)(agent) for agent in envs.possible_agents}
                setattr(self, name, spaces.Dict(parts))  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.envs, name)

    def step(self, actions: Any) -> Step:
        obs, rewards, terminations, truncations, infos = self.envs.step(actions)
        info = {"agents": infos, "terminations": terminations, "truncations": truncations}
        ended = self.envs.ended
        return obs, np.stack(list(rewards.values()), axis=1), ended, np.zeros_like(ended), info

    def require_inside(self, when: str, obs: Any) -> None:
        for agent, present in self.envs.present.items():
            space = self.envs.single_observation_space(agent)
            for env, own in enumerate(iterate(self.envs.observation_space(agent), obs[agent])):
                if present[env] and own not in space:
                    raise Mismatch(
                        f"{when}: {agent} of env {env} observes {own!r}, which is not in {space}"
                    )


def factory_of(target: str, kwargs: dict[str, Any]) -> Callable[[], Any]:
    """`MODULE:FUNCTION`, or an id of PettingZoo's registry."""
    module, _, name = target.rpartition(":")
    found = getattr(importlib.import_module(module), name, None) if module else None
    factory = (
        partial(found, **kwargs) if found else partial(making.registered, module, name, kwargs)
    )
    env = factory()
    if not hasattr(env, "possible_agents") or hasattr(env, "agent_iter"):
        raise ValueError(f"The kernel has several agents, so {target} must be a parallel env.")
    env.close()
    return factory


def compare(
    envs: AsOne, factory: Callable[[], Any], steps: int, seed: int, feed: Callable[[], None]
) -> Tally:
    mode: AutoresetMode = envs.autoreset_mode
    loop = oracle.Loop([factory() for _ in range(envs.num_envs)], mode)
    try:
        return oracle.compare(envs.envs, loop, steps=steps, seed=seed, inspect=lambda *_: feed())
    finally:
        for env in loop.envs:
            env.close()
