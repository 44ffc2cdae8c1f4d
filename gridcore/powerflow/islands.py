"""Island detection from the closed branches."""

from gridcore._utils.jit import compile_inline
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint


@compile_inline
def find_islands(network: DcNetworkArrays, point: OperatingPoint) -> None:
    """Fill `point.island` by union-find, in which a node's parent is always later in the elimination order."""
    parent = point.island
    for node in range(len(parent)):
        parent[node] = node
    for branch in network.branch_order:
        if point.status[branch] == BranchStatus.CLOSED:
            a, b = network.from_node[branch], network.to_node[branch]
            while parent[a] != parent[b]:
                if parent[a] > parent[b]:
                    a, b = b, a
                previous_parent = parent[a]
                parent[a] = parent[b]
                a = previous_parent
    for node in range(len(parent) - 1, -1, -1):
        parent[node] = parent[parent[node]]
