"""Ray clusters for tests and benchmarks, which reach nothing but this machine's loopback."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

# Without this, Ray takes the address of the interface that leads to the internet for the node's,
# even when it is given 127.0.0.1. It reads the variable on import.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextlib.contextmanager
def confined() -> Iterator[None]:
    """Within it, `ray.init` here or in a child starts a private cluster that reports to nobody."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Unless it finds this file, Ray asks the clouds' metadata addresses where it is running,
        # even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        private = {"HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0"}
        private["RAY_USAGE_STATS_REPORT_URL"] = ""  # else it reports that they are off
        private["RAY_worker_niceness"] = "0"  # Ray's 15 starves the shards on a shared machine
        with mock.patch.dict(os.environ, private):
            os.environ.pop("RAY_ADDRESS", None)
            yield


@contextlib.contextmanager
def cluster(head_cpus: int, *node_cpus: int) -> Iterator[Any]:
    """Starts a head and further nodes, and connects to them. Gives Ray's `Cluster`."""
    import ray
    from ray.cluster_utils import Cluster

    if ray.util.get_node_ip_address() != "127.0.0.1":
        raise RuntimeError("Import this module before Ray, or Ray will not stay on loopback.")
    with confined():
        nodes = Cluster()
        try:
            nodes.add_node(num_cpus=head_cpus, node_ip_address="127.0.0.1", include_dashboard=False)
            for cpus in node_cpus:
                nodes.add_node(num_cpus=cpus, node_ip_address="127.0.0.1")
            ray.init(address=nodes.address, _node_ip_address="127.0.0.1", logging_level="ERROR")
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
