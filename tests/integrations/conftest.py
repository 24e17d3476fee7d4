"""Clusters of real nodes on loopback."""

import contextlib
import os
from unittest import mock

import numpy as np
import psutil
import pytest

from bench import loopback  # before anything imports Ray


@pytest.fixture(scope="module")
def nodes():
    """They have a shard's variables already, which spares each actor half a second."""
    from shmvec.backends.ray.wire import SHARDS_VARIABLES

    with mock.patch.dict(os.environ, SHARDS_VARIABLES), loopback.cluster(2, 2) as cluster:
        yield cluster


@pytest.fixture
def doomed(nodes):
    """A third node. Gives a function that kills it, as a power cut would."""
    node = nodes.add_node(num_cpus=2, node_ip_address="127.0.0.1")
    nodes.wait_for_nodes()

    def kill(envs):
        """Gives the mask of the envs that were on it."""
        lost = np.array(envs.call("node")) == node.node_id
        assert 0 < lost.sum() < envs.num_envs
        # Left alone, a node's actors outlive it by a moment.
        workers = psutil.Process(node.all_processes["raylet"][0].process.pid).children(True)
        nodes.remove_node(node, allow_graceful=False)
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
        return lost

    yield kill
    if node in nodes.worker_nodes:
        nodes.remove_node(node)
