"""Graph traversal of a grid. Buses and branches are identified by index."""

from collections.abc import Container, Iterable

import numpy as np

from gridcore._utils.arrays import BoolArray
from gridcore.grid.model import Grid

# For each bus, its `(branch, neighbouring bus)` pairs.
AdjacencyList = list[list[tuple[int, int]]]


def build_adjacency_list(grid: Grid, branch_mask: BoolArray) -> AdjacencyList:
    """Return the adjacency list of the branches selected by `branch_mask`, excluding self-loops."""
    adjacency: AdjacencyList = [[] for _ in range(len(grid.buses))]
    from_bus, to_bus = grid.branches.from_bus.tolist(), grid.branches.to_bus.tolist()
    for branch in np.flatnonzero(branch_mask).tolist():
        a, b = from_bus[branch], to_bus[branch]
        if a != b:
            adjacency[a].append((branch, b))
            adjacency[b].append((branch, a))
    return adjacency


def find_reachable_buses(
    graph: AdjacencyList, start_buses: Iterable[int], max_hops: int = -1, excluded_buses: Container[int] = ()
) -> set[int]:
    """Return the buses within `max_hops` of `start_buses` (-1 is unlimited), without entering `excluded_buses`."""
    visited = set(start_buses)
    frontier = set(visited)
    while frontier and max_hops != 0:
        neighbours = {neighbour for bus in frontier for _, neighbour in graph[bus] if neighbour not in excluded_buses}
        frontier = neighbours - visited
        visited |= frontier
        max_hops -= 1
    return visited
