"""A Ray head that adds a node for each line of its input, and answers with the pid of the node's raylet."""

import ctypes
import json
import socket
import sys

from ray.cluster_utils import Cluster

from tuner.workers.on_ray.settings import environment

CLONE_NEWUTS = 0x04000000
SMALL = {"object_store_memory": 100 * 2**20, "include_dashboard": False}

# A dead node refuses each check at once, while a slow one still gets the usual time to answer.
with environment({"RAY_health_check_period_ms": "200"}):
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **SMALL})
print(cluster.address, flush=True)
for name, variables in map(json.loads, sys.stdin):
    if ctypes.CDLL(None).unshare(CLONE_NEWUTS) == 0:  # where allowed, each node has a host name of its own
        socket.sethostname(name)
    with environment(variables):
        node = cluster.add_node(num_cpus=1, node_name=name, **SMALL)
    print(node.all_processes["raylet"][0].process.pid, socket.gethostname(), flush=True)
