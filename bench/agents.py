"""Measures `ParallelVectorEnv` against a plain loop and against SuperSuit.

    python bench/agents.py [--only kernels|python] [--json FILE]

All contenders take the same actions, and reset an env in the step that ends it. They take turns,
each turn is whole episodes, and each figure is the median of the rounds.
"""

import argparse
import contextlib
import json
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mpe2.all_modules
import numpy as np
import pettingzoo
import supersuit

from shmvec.pettingzoo import ParallelVectorEnv

STEPS = 25  # the length of an episode
KERNEL_ENVS, LOOPED_ENVS = 256, 4
SPREAD = "mpe/simple_spread_v4"
PYTHON_CASES = [(SPREAD, 4), (SPREAD, 16), (SPREAD, 64), ("classic/rps_v2", 64)]
Run = Callable[[], None]


def factory(id: str) -> Callable[[], Any]:
    return partial(pettingzoo.make, "parallel", id, max_cycles=STEPS)


def actions_for(id: str, count: int) -> np.ndarray:
    """By step, env and agent."""
    env, rng = factory(id)(), np.random.default_rng(0)
    sizes = [env.action_space(agent).n for agent in env.possible_agents]
    return rng.integers(sizes, size=(STEPS, count, len(sizes)))


def plain_loop(id: str, actions: np.ndarray) -> Run:
    """It does not even stack the results."""
    envs = [factory(id)() for _ in range(actions.shape[1])]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    agents = envs[0].possible_agents
    batches = [[dict(zip(agents, own, strict=True)) for own in each] for each in actions.tolist()]

    def run() -> None:
        for batch in batches:
            for env, own in zip(envs, batch, strict=True):
                env.step(own)
                if not env.agents:
                    env.reset()

    return run


def stepping(envs: Any, batches: list[Any]) -> Run:
    envs.reset(seed=0)

    def run() -> None:
        for batch in batches:
            envs.step(batch)

    return run


def ours(id: str, count: int, backend: str) -> ParallelVectorEnv:
    options = {"backend": backend, "autoreset_mode": "SameStep", "final_obs": "dense"}
    return ParallelVectorEnv([factory(id)] * count, **options)


def race(runs: dict[str, tuple[Run, int]], rounds: int, seconds: float) -> dict[str, float]:
    """Each run comes with its number of envs. Gives env steps per second."""

    def rate(run: Run, count: int) -> float:
        start, repeats = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < seconds:
            run()
            repeats += 1
        return repeats * STEPS * count / spent

    rates = [[rate(*each) for each in runs.values()] for _ in range(rounds)]
    return dict(zip(runs, map(statistics.median, zip(*rates, strict=True)), strict=True))


def kernels(rounds: int, seconds: float) -> list[dict[str, Any]]:
    """A loop costs the same for each env, however many there are, and few stay in the cache."""
    rows = []
    for id in mpe2.all_modules.mpe_environments:
        actions = actions_for(id, KERNEL_ENVS)
        looped = KERNEL_ENVS if id == SPREAD else LOOPED_ENVS
        with ours(id, KERNEL_ENVS, "kernel") as envs:
            batches = [dict(zip(envs.possible_agents, x.T.copy(), strict=True)) for x in actions]
            runs = {
                "shmvec": (stepping(envs, batches), KERNEL_ENVS),
                "loop": (plain_loop(id, actions[:, :looped]), looped),
            }
            rates = race(runs, rounds, seconds)
        rows.append({"id": id, "num_envs": KERNEL_ENVS, **rates})
        ratio = rates["shmvec"] / rates["loop"]
        print(f"{id} × {KERNEL_ENVS}: {rates['shmvec']:,.0f} steps/s, {ratio:,.0f} times the loop")
    return rows


def python_envs(rounds: int, seconds: float) -> list[dict[str, Any]]:
    rows, cores = [], len(os.sched_getaffinity(0))
    for id, count in PYTHON_CASES:
        batches = list(actions_for(id, count).reshape(STEPS, -1))
        with contextlib.ExitStack() as stack:
            contenders = {"shmvec": stack.enter_context(ours(id, count, "python")).flat()}
            for processes in sorted({0, cores, min(2 * cores, count)}):
                one = supersuit.pettingzoo_env_to_vec_env_v1(factory(id)())
                theirs = supersuit.concat_vec_envs_v1(one, count, processes)
                contenders[f"SuperSuit, num_cpus={processes}"] = theirs
                stack.callback(theirs.close)
            runs = {name: (stepping(envs, batches), count) for name, envs in contenders.items()}
            rates = race(runs, rounds, seconds)
        rows.append({"id": id, "num_envs": count, **rates})
        best = max(rates.keys() - {"shmvec"}, key=rates.__getitem__)
        ratio = rates["shmvec"] / rates[best]
        print(f"{id} × {count} in Python: {rates['shmvec']:,.0f} steps/s, {ratio:.2f} times {best}")
    return rows


def main() -> None:
    parts = {"kernels": kernels, "python": python_envs}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.15, help="of one contender's turn")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    names = [args.only] if args.only else parts
    results = {name: parts[name](args.rounds, args.seconds) for name in names}
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
