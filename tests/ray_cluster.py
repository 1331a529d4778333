"""A Ray cluster of two nodes, which reaches no address but 127.0.0.1."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

_ENVIRONMENT = {
    # Despite its name it works everywhere. Without it, Ray replaces 127.0.0.1 by the address
    # from which it can reach a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_NODE = {
    "node_ip_address": "127.0.0.1",
    "num_cpus": 1,
    "num_gpus": 0,
    "resources": {"TPU": 0},  # Ray would ask the cloud's metadata about a TPU that it finds
    "object_store_memory": 80 * 2**20,
    "include_dashboard": False,
    "no_monitor": True,
}


@contextmanager
def two_nodes() -> Iterator[tuple[str, str]]:
    """Yield its address and the folder of its logs. The nodes get the present environment."""
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, _ENVIRONMENT | {"RAY_TMPDIR": folder}),
    ):
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it was confined."
        cluster = Cluster(enable_token_auth=False)
        try:
            # That server asks for cloud metadata, even with the dashboard and statistics off.
            with mock.patch.object(node.Node, "start_api_server"):
                for _ in range(2):
                    cluster.add_node(**_NODE)
            yield cluster.address, folder
        finally:
            cluster.shutdown()
