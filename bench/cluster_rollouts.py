"""Measures rollouts with a policy on Ray, and models larger clusters from their costs.

    python bench/cluster_rollouts.py [--json FILE]

The shards run on further nodes on loopback, so Ray's whole path is measured but no wire. The
contenders start from the same seed, and take turns. Each figure is the median of the rounds.
"""

import argparse
import contextlib
import json
import os
import statistics
import time
from pathlib import Path
from typing import Any

import loopback
import numpy as np
from cluster import machine
from threadpoolctl import threadpool_limits

import shmvec
from shmvec.transport.host import usable_cores

ID, ENVS, STEPS = "LunarLander-v3", 1024, 128
LINKS = {"10 Gbit/s": 10e9 / 8, "100 Gbit/s": 100e9 / 8}  # bytes a second


def small_policy() -> Any:
    rng = np.random.default_rng(0)
    inner, outer = (rng.normal(size=shape).astype(np.float32) for shape in ((8, 32), (32, 4)))

    def policy(obs: Any) -> Any:
        logits = np.tanh(obs @ inner) @ outer
        return logits.argmax(1), {"logit": logits[:, 0]}

    return policy


def timed(envs: Any, policy: Any, steps: int) -> tuple[float, float]:
    """The milliseconds that pass, and those of this process's CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    envs.rollout(policy, steps)
    return (time.perf_counter() - start) * 1e3, (time.process_time() - cpu) * 1e3


def measure(rounds: int) -> dict[str, Any]:
    policy, on_ray = small_policy(), shmvec.ray.make_vec
    with contextlib.ExitStack() as stack:
        contenders = {
            "local": shmvec.make_vec(ID, ENVS),
            "shard": on_ray(ID, ENVS, num_shards=1, cpus_per_shard=usable_cores()),
            "local_one_core": shmvec.make_vec(ID, ENVS, num_workers=0),
            "one_small_node": on_ray(ID, ENVS, num_shards=1, cpus_per_shard=1),
            "two_small_nodes": on_ray(ID, ENVS, num_shards=2, cpus_per_shard=1),
        }
        for envs in contenders.values():
            stack.enter_context(envs).reset(seed=0)
            first = envs.rollout(policy, STEPS)
        runs = [[timed(each, policy, STEPS) for each in contenders.values()] for _ in range(rounds)]
        if not np.array_equal(contenders["local"].observations, contenders["shard"].observations):
            raise AssertionError("The local envs and the shard's did not take the same steps.")
        fixed = statistics.median(
            timed(contenders["one_small_node"], policy, 1)[0] for _ in range(21)
        )
    medians = dict(zip(contenders, np.median(runs, 0).tolist(), strict=True))
    arrays = [*vars(first).values(), *first.records.values()]
    return {
        **{f"{name}_ms": wall for name, (wall, _) in medians.items()},
        "fixed_ms": fixed,
        "callers_cpu_ms": medians["one_small_node"][1],
        "bytes": sum(each.nbytes for each in arrays if isinstance(each, np.ndarray)),
    }


def modelled(costs: dict[str, Any], machines: int, link: float) -> float:
    """The gain over one local core, where each one-core machine has as many envs as that had.

    The shards work side by side. Their parts then cross the caller's one link and are copied by its
    one thread, and the model lets neither of these overlap with anything.
    """
    work: float = costs["local_one_core_ms"]
    each: float = costs["callers_cpu_ms"] + costs["bytes"] / link * 1e3
    return machines * work / (work + float(costs["fixed_ms"]) + machines * each)


def report(costs: dict[str, Any]) -> str:
    times = "\N{MULTIPLICATION SIGN}"
    lines = [
        f"{ENVS:,} landers and {STEPS} steps, on {costs['machine']}.",
        "",
        "| Where | A rollout, ms | Compared |",
        "| --- | ---: | --- |",
        f"| A local pool | {costs['local_ms']:.0f} | |",
        f"| One shard with the same cores | {costs['shard_ms']:.0f} "
        f"| {costs['local_ms'] / costs['shard_ms']:.0%} of the local rate |",
        f"| One node of one core | {costs['one_small_node_ms']:.0f} "
        f"| {costs['local_one_core_ms'] / costs['one_small_node_ms']:.0%} of one local core |",
        f"| Two such nodes | {costs['two_small_nodes_ms']:.0f} "
        f"| {costs['one_small_node_ms'] / costs['two_small_nodes_ms']:.2f}{times} one |",
        "",
        f"A rollout of one step takes {costs['fixed_ms']:.1f} ms. A shard's part is "
        f"{costs['bytes'] / 1e6:.1f} MB, and takes {costs['callers_cpu_ms']:.1f} ms of the "
        "caller's CPU.",
        "",
        f"| Machines, modelled | {' | '.join(LINKS)} |",
        f"| ---: |{' ---: |' * len(LINKS)}",
    ]
    for machines in (8, 64):
        gains = (f"{modelled(costs, machines, link):.1f}{times}" for link in LINKS.values())
        lines.append(f"| {machines} | {' | '.join(gains)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, help="writes the results to this file")
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the shards: the policy is too small for more
    with loopback.cluster(0, usable_cores(), 1, 1, 1), threadpool_limits(1):
        costs = {**measure(args.rounds), "machine": machine()}
    print(report(costs))
    if args.json:
        args.json.write_text(json.dumps(costs, indent=2) + "\n")


if __name__ == "__main__":
    main()
