"""Starts Ray's autoscaling test cluster, with a head and no worker nodes.

python -m tests.farm.autoscaling_cluster cpu|gpu   # the type of the nodes that it can add

Run it only on a `VirtualMachine`: Ray first kills every Ray process that it can see.
"""

import os
import socket
import sys

from ray.cluster_utils import AutoscalingCluster

_OBJECT_STORE = {"object_store_memory": 100_000_000}
_NODE_TYPES = {
    "cpu": {"resources": {"CPU": 1, **_OBJECT_STORE}, "max_workers": 2},
    "gpu": {"resources": {"CPU": 4, "GPU": 2, **_OBJECT_STORE}, "max_workers": 1},
}


class ConfiguredCluster(AutoscalingCluster):
    def _generate_config(self, head_resources, worker_node_types, **_):
        """Ray's wheel lacks the example.yaml that the base class reads."""
        head = {"resources": dict(head_resources), "max_workers": 0}
        node_types = worker_node_types | {"ray.head.default": head}
        defaults = {"node_config": {}, "min_workers": 0}
        commands = ("initialization", "setup", "head_setup", "worker_setup")
        commands += ("head_start_ray", "worker_start_ray")
        return {
            "cluster_name": "test",
            "max_workers": 3,
            "provider": {
                "type": "fake_multinode",
                "use_node_id_as_ip": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
            },
            "available_node_types": {name: defaults | spec for name, spec in node_types.items()},
            "head_node_type": "ray.head.default",
            "upscaling_speed": 1.0,
            "idle_timeout_minutes": 10,
            "docker": {},
            "auth": {},
            "file_mounts": {},
            "cluster_synced_files": [],
            "file_mounts_sync_continuously": False,
            "rsync_exclude": [],
            "rsync_filter": [],
        } | {f"{name}_commands": [] for name in commands}


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace"
    assert os.getppid() == 0, "not in a PID namespace"
    node_types = {sys.argv[1]: _NODE_TYPES[sys.argv[1]]}
    ConfiguredCluster({"CPU": 0, "GPU": 0, **_OBJECT_STORE}, node_types).start()
