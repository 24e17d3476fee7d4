"""How many CPUs a shard asks Ray for. Where it runs is Ray's choice."""

import logging
import math
import time

import ray

from shmvec.options import Options

logger = logging.getLogger("shmvec")

_REPORT_LAG = 1.0  # seconds for which Ray may still count the CPUs of an actor that has ended


def node_sizes() -> list[float]:
    """The CPUs of each live node that has any, smallest first."""
    nodes = ray.nodes()
    return sorted(filter(None, (node["Resources"].get("CPU") for node in nodes if node["Alive"])))


def default_cpus(shards: int, options: Options) -> float:
    sizes = node_sizes()
    free, deadline = _free_cpus(), time.monotonic() + _REPORT_LAG
    while free < sum(sizes) and time.monotonic() < deadline:
        time.sleep(0.05)
        free = _free_cpus()
    if options.on_worker_failure == "restart" and len(sizes) > 1:
        free -= sizes.pop()  # a lost node's shards need somewhere to go
    cpus = fitting_cpus(shards, sizes, free, math.ceil(options.num_envs / shards))
    if not cpus:
        logger.warning("The Ray cluster has no free CPU, so the shards reserve none.")
    return cpus


def fitting_cpus(shards: int, sizes: list[float], free: float, most: int) -> float:
    """The largest whole number, or else fraction of a CPU, that all of the shards can get."""
    if free < 1 or not sizes:
        return 0
    whole = range(min(int(max(sizes)), most), 0, -1)
    fractions = (10_000 // parts / 10_000 for parts in range(2, shards + 1))  # Ray's precision
    for cpus in (*whole, *fractions):
        if cpus * shards <= free and sum(int(size / cpus + 1e-6) for size in sizes) >= shards:
            return cpus
    return 0


def _free_cpus() -> float:
    return float(ray.available_resources().get("CPU", 0))
