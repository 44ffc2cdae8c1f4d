"""Elimination and traversal orders, computed once for each network."""

import heapq

from gridcore._utils.limits import MAX_FACTOR_UPDATES
from gridcore.errors import InputError


def order_by_minimum_degree(bus_count: int, ends: list[tuple[int, int]]) -> dict[int, set[int]]:
    """Return the buses in minimum-degree order, each mapped to its neighbours at the time of its elimination."""
    neighbours: list[set[int]] = [set() for _ in range(bus_count)]
    for a, b in ends:
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)
    queue = sorted((len(adjacent_buses), bus) for bus, adjacent_buses in enumerate(neighbours))
    elimination_order: dict[int, set[int]] = {}
    update_count = 0
    while queue:
        degree, bus = heapq.heappop(queue)
        if bus in elimination_order or degree != len(neighbours[bus]):
            continue
        update_count += degree * (degree - 1) // 2
        if update_count > MAX_FACTOR_UPDATES:
            raise InputError(f"The grid is too densely meshed: one solve exceeds {MAX_FACTOR_UPDATES:,} updates.")
        elimination_order[bus] = adjacent_buses = neighbours[bus]
        for neighbour in adjacent_buses:
            neighbours[neighbour] |= adjacent_buses
            neighbours[neighbour] -= {neighbour, bus}
            heapq.heappush(queue, (len(neighbours[neighbour]), neighbour))
    return elimination_order


def reorder_by_level(elimination_order: dict[int, set[int]]) -> dict[int, set[int]]:
    """Sort `elimination_order` by elimination-tree level, then by column size. The fill-in is unchanged.

    Consecutive columns then rarely depend on each other, which allows instruction-level parallelism, and runs of
    equal-sized columns improve branch prediction.
    """
    level = dict.fromkeys(elimination_order, 0)
    for bus, adjacent_buses in elimination_order.items():
        for neighbour in adjacent_buses:
            level[neighbour] = max(level[neighbour], level[bus] + 1)
    return dict(sorted(elimination_order.items(), key=lambda item: (level[item[0]], len(item[1]))))


def order_branches_tree_first(order: list[int], ends: list[tuple[int, int]]) -> list[int]:
    """Return the branch indices, starting with those of a breadth-first tree rooted at the last bus in `order`."""
    adjacency: dict[int, list[tuple[int, int]]] = {bus: [] for bus in order}
    for branch, (a, b) in enumerate(ends):
        adjacency[a].append((branch, b))
        adjacency[b].append((branch, a))
    queue, tree = order[-1:], []
    visited = set(queue)
    for bus in queue:
        for branch, neighbour in adjacency[bus]:
            if neighbour not in visited:
                visited.add(neighbour)
                queue.append(neighbour)
                tree.append(branch)
    return tree + sorted(set(range(len(ends))).difference(tree))
