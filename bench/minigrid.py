"""Measures MiniGrid's kernels against EnvPool at its best, with random actions.

    python bench/minigrid.py [--json FILE]

The contenders take turns, and each figure is the median of the rounds. The exit status is 1 if the
first case misses its target.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import shmvec
from shmvec.cli.benchmark import contenders
from shmvec.cli.benchmark.processes import Launcher
from shmvec.cli.benchmark.race import Schedule, at_its_best, race
from shmvec.cli.benchmark.work import Work

LEAST_RATIO, MOST_BYTES = 30, 2048
CASES = [
    ("MiniGrid-DoorKey-8x8-v0", 1024),
    ("MiniGrid-DoorKey-8x8-v0", 64),
    ("MiniGrid-Dynamic-Obstacles-8x8-v0", 1024),
    ("MiniGrid-Fetch-8x8-N3-v0", 1024),
    ("MiniGrid-KeyCorridorS6R3-v0", 1024),
    ("MiniGrid-MultiRoom-N6-v0", 1024),
]


def bytes_per_env(id: str, num_envs: int) -> float:
    """A snapshot holds all that an env is: its state, generator and latest observation."""
    with shmvec.make_vec(id, num_envs, backend="kernel") as envs:
        envs.reset(seed=0)
        return len(envs.get_state()) / num_envs


def measure(launcher: Launcher, id: str, num_envs: int, schedule: Schedule) -> dict[str, Any]:
    everyone = [contenders.ours(backend="kernel"), *contenders.envpool(num_envs)]
    results = race(launcher, Work(id, num_envs), everyone, schedule)
    row: dict[str, Any] = {"id": id, "num_envs": num_envs, "bytes": bytes_per_env(id, num_envs)}
    for name in (contenders.SHMVEC, contenders.ENVPOOL):
        best = at_its_best(results, name)
        assert best
        if not best.steps_per_second:
            sys.exit(f"{name} did not run {id}: {best.status}. {best.note}")
        row[name] = best.steps_per_second
    return {**row, "ratio": row[contenders.SHMVEC] / row[contenders.ENVPOOL]}


def main() -> bool:
    sys.path.remove(str(Path(__file__).resolve().parent))  # or this file would hide the package
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.5, help="of one turn")
    parser.add_argument("--json", type=Path)
    given = parser.parse_args()
    schedule, rows = Schedule(given.rounds, given.seconds, warm_up_seconds=2), []
    print("| Env | Envs | shmvec, steps/s | EnvPool, steps/s | Ratio | Bytes an env |")
    print("| --- | --- | --- | --- | --- | --- |")
    with Launcher(timeout=60) as launcher:
        for id, num_envs in CASES:
            rows.append(row := measure(launcher, id, num_envs, schedule))
            speeds = " | ".join(f"{row[n]:,.0f}" for n in (contenders.SHMVEC, contenders.ENVPOOL))
            print(f"| {id} | {num_envs} | {speeds} | {row['ratio']:.1f} | {row['bytes']:.0f} |")
    if given.json:
        given.json.write_text(json.dumps(rows, indent=2) + "\n")
    return bool(rows[0]["ratio"] < LEAST_RATIO or rows[0]["bytes"] >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
