"""Runs `vlm-inspector audit ARGUMENTS --ray` on a cluster of two nodes on loopback."""

import subprocess
import sys

from vlm_inspector.auditing.on_ray import quiet_ray

if __name__ == "__main__":
    with quiet_ray():
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 200 << 20}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            assert cluster.address.startswith("127.0.0.1:") and len(cluster.list_all_nodes()) == 2
            subprocess.run([sys.executable, "-m", "vlm_inspector", "audit", *sys.argv[1:], "--ray", cluster.address])
        finally:
            cluster.shutdown()
