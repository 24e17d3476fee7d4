"""Measures a rollout with given actions against the loop of `step` calls that stores its results.

    python bench/rollouts.py [--json FILE]

The contenders start from the same seed, and take turns. Each figure is the median of the rounds.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import shmvec

CASES = [("Pendulum-v1", 256, 50), ("CartPole-v1", 16384, 50), ("LunarLander-v3", 1024, 128)]


def storing_loop(envs: Any, actions: Any) -> Callable[[], Any]:
    """At its best: the arrays are made once, and each call fills them again."""
    shape, space = actions.shape[:2], envs.single_observation_space
    observations, rewards = np.zeros(shape + space.shape, space.dtype), np.zeros(shape)
    ends, cuts, step = np.zeros(shape, bool), np.zeros(shape, bool), envs.step

    def run() -> Any:
        for t, batch in enumerate(actions):
            observations[t], rewards[t], ends[t], cuts[t], _ = step(batch)
        return rewards

    return run


def measure(id: str, num_envs: int, steps: int, rounds: int, seconds: float) -> dict[str, Any]:
    with (
        shmvec.make_vec(id, num_envs) as looped,
        shmvec.make_vec(id, num_envs) as rolled,
        shmvec.make_vec(id, num_envs) as blind,
    ):
        looped.action_space.seed(0)
        actions = np.stack([looped.action_space.sample() for _ in range(steps)])
        runs = [
            storing_loop(looped, actions),
            lambda: rolled.rollout(actions).rewards,
            lambda: blind.rollout(actions, observations=False).rewards,
        ]
        for envs in (looped, rolled, blind):
            envs.reset(seed=0)
        repeats = max(1, round(seconds / max(microseconds(run, 3) for run in runs) * 1e6))
        times = [[microseconds(run, repeats) for run in runs] for _ in range(rounds)]
        if len({run().tobytes() for run in runs}) != 1:
            raise AssertionError(f"The three sets of {id} envs did not take the same steps.")
    loop, rollout, without = map(statistics.median, zip(*times, strict=True))
    figures = {"loop_us": loop, "rollout_us": rollout, "without_observations_us": without}
    return {"id": id, "num_envs": num_envs, "steps": steps, **figures}


def microseconds(run: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=0.03, help="of each run")
    parser.add_argument("--json", type=Path, help="writes the results to this file")
    args = parser.parse_args()
    rows = [measure(*case, args.rounds, args.seconds) for case in CASES]
    print("| Env | Envs | Steps | Loop, µs | `rollout` | Without observations |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for row in rows:
        loop, times = row["loop_us"], "\N{MULTIPLICATION SIGN}"
        print(
            f"| {row['id']} | {row['num_envs']:,} | {row['steps']} | {loop:,.0f} "
            f"| {loop / row['rollout_us']:.2f}{times} "
            f"| {loop / row['without_observations_us']:.2f}{times} |"
        )
    if args.json:
        args.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
