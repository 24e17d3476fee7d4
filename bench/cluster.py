"""Measures what one shard on Ray costs, beside a local vector env with the same cores.

    python bench/cluster.py [--json FILE]

The shard runs on a second node on loopback, so Ray's whole path is measured but no wire. The
contenders start from the same seed, and take turns. Each figure is the median of the rounds.
"""

import argparse
import json
import platform
import re
import statistics
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import loopback
import numpy as np

import shmvec
from shmvec.transport.host import usable_cores

CASES = {
    "CartPole-v1": (4096, 65536),
    "LunarLander-v3": (64, 1024, 4096, 8192),
    "BipedalWalker-v3": (64, 512),
}
_WARM_UP_STEPS = 100  # by then, episodes no longer all begin together


def milliseconds_per_step(envs: Any, actions: list[Any], steps: int) -> float:
    start = time.perf_counter()
    for step in range(steps):
        envs.step(actions[step % len(actions)])
    return (time.perf_counter() - start) / steps * 1e3


def first_ready_milliseconds(envs: Any, actions: list[Any], steps: int) -> float:
    """The time in which every env takes a step, by halves. It ends with no step outstanding."""
    start = time.perf_counter()
    envs.send(actions[0], np.arange(envs.num_envs))
    for turn in range(2 * steps):
        ids = envs.recv()[4]["env_id"]
        if turn < 2 * steps - 2:
            envs.send(actions[(turn // 2 + 1) % len(actions)][ids], ids)
    return (time.perf_counter() - start) / steps * 1e3


def measure(id: str, num_envs: int, rounds: int, seconds: float) -> dict[str, Any]:
    shard = {"num_shards": 1, "cpus_per_shard": usable_cores()}
    with (
        shmvec.make_vec(id, num_envs) as local,
        shmvec.ray.make_vec(id, num_envs, **shard) as remote,
        shmvec.ray.make_vec(id, num_envs, batch_size=num_envs // 2, **shard) as halved,
    ):
        local.action_space.seed(0)
        actions = [local.action_space.sample() for _ in range(31)]
        timers = {
            local: milliseconds_per_step,
            halved: first_ready_milliseconds,
            remote: milliseconds_per_step,
        }
        for envs, timer in timers.items():
            envs.reset(seed=0)
            pace = timer(envs, actions, _WARM_UP_STEPS)
        steps = max(10, round(seconds * 1e3 / pace))
        runs = [
            [timer(envs, actions, steps) for envs, timer in timers.items()] for _ in range(rounds)
        ]
        if not np.array_equal(local.observations, remote.observations):
            raise AssertionError(f"The two sets of {id} envs did not take the same steps.")
    here, ready, there = map(statistics.median, zip(*runs, strict=True))
    times = {"local_ms": here, "ray_ms": there, "first_ready_ms": ready}
    rates = {"rate": here / there, "first_ready_rate": here / ready}
    return {"id": id, "num_envs": num_envs, **times, **rates}


def break_even(rows: list[dict[str, Any]]) -> int | None:
    """The fewest envs from which two such machines, each with half of the envs, would beat one.

    They do once Ray adds less to a half's step than that step takes. This interpolates between
    the measured sizes. It gives `None` if even the largest falls short.
    """
    margins = [2 * row["local_ms"] - row["ray_ms"] for row in rows]
    if margins[-1] <= 0:
        return None
    first = max((at for at, margin in enumerate(margins) if margin <= 0), default=0)
    sizes = [row["num_envs"] for row in rows[first : first + 2]]
    half = np.interp(0, margins[first : first + 2], sizes)
    return int(float(f"{2 * half:.2g}"))


def report(results: dict[str, Any]) -> str:
    lines = [
        f"Measured on {results['machine']}.",
        "",
        "| Env | Envs | Local step, ms | On Ray, ms | Added, ms | Share of the local rate "
        "| With first-ready |",
        "| --- | ---: | ---: | ---: | ---: | ---: | ---: |",
        *(
            f"| {row['id']} | {row['num_envs']:,} | {row['local_ms']:.2f} | {row['ray_ms']:.2f} "
            f"| {row['ray_ms'] - row['local_ms']:.2f} | {row['rate']:.0%} "
            f"| {row['first_ready_rate']:.0%} |"
            for row in results["steps"]
        ),
        "",
        "| Env | A second such machine pays from |",
        "| --- | --- |",
    ]
    for id, count in results["break_even"].items():
        size = f"about {count:,} envs" if count else f"no size up to {2 * CASES[id][-1]:,} envs"
        lines.append(f"| {id} | {size} |")
    return "\n".join(lines)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{usable_cores()} virtual cores of an {model[1] if model else platform.machine()}"
    return f"{cores}, with Ray {version('ray')} and Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each run")
    parser.add_argument("--json", type=Path, help="writes the results to this file")
    args = parser.parse_args()
    with loopback.cluster(0, 2 * usable_cores()):  # for two shards, which never run at once
        rows = {
            id: [measure(id, count, args.rounds, args.seconds) for count in CASES[id]]
            for id in ([args.only] if args.only else CASES)
        }
    results = {
        "machine": machine(),
        "steps": [row for own in rows.values() for row in own],
        "break_even": {id: break_even(own) for id, own in rows.items()},
    }
    print(report(results))
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
