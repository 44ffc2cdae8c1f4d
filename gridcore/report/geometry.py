"""Map geometry that does not depend on the pane size, for both the player and the figures."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.report.theme import is_overloaded
from gridcore.traces.model import Trace

NODE_SPACING = 100.0
"""The distance between neighbouring buses in node coordinates, if the buses were spread evenly."""


def compute_node_coordinates(grid: Grid) -> FloatArray:
    """Return the x and y of each bus, scaled so that the density of buses is the same for every grid."""
    return (np.column_stack([grid.buses.x, grid.buses.y]) * (NODE_SPACING * len(grid.buses) ** 0.5)).round(1)


def compute_median_branch_length(grid: Grid, node_xy: FloatArray) -> float:
    """Return the upper median of the branch lengths in the coordinates `node_xy`, or `NODE_SPACING` if it is 0."""
    lengths = np.hypot(*(node_xy[grid.branches.from_bus] - node_xy[grid.branches.to_bus]).T)
    return statistics.median_high(lengths.tolist() or [0.0]) or NODE_SPACING


def compute_parallel_edge_offsets(grid: Grid) -> list[float]:
    """Return the lateral offset of each branch's midpoint, in lanes, so that parallel branches do not overlap."""
    from_buses, to_buses = grid.branches.from_bus.tolist(), grid.branches.to_bus.tolist()
    branches_by_ends = defaultdict(list)
    for index, ends in enumerate(zip(from_buses, to_buses, strict=True)):
        branches_by_ends[frozenset(ends)].append(index)
    offsets = [0.0] * len(from_buses)
    for branches in branches_by_ends.values():
        for lane, index in enumerate(branches):
            offsets[index] = (lane - (len(branches) - 1) / 2) * (1 if from_buses[index] < to_buses[index] else -1)
    return offsets


def find_free_angles(grid: Grid) -> tuple[list[float], list[float]]:
    """Return, per bus, the angles in radians that are furthest from its branches: for its units, and for its id."""
    buses, from_bus, to_bus = grid.buses, grid.branches.from_bus, grid.branches.to_bus
    occupied_angles: list[list[float]] = [[] for _ in range(len(buses))]
    for source, target in ((from_bus, to_bus), (to_bus, from_bus)):
        angles = np.arctan2(buses.y[target] - buses.y[source], buses.x[target] - buses.x[source])
        for bus, angle in zip(source.tolist(), angles.tolist(), strict=True):
            occupied_angles[bus].append(angle)
    unit_angles = [0.0] * len(buses)
    for bus in set(grid.units.bus.tolist()):
        unit_angles[bus] = _bisect_widest_gap(occupied_angles[bus])
        occupied_angles[bus].append(unit_angles[bus])
    return unit_angles, list(map(_bisect_widest_gap, occupied_angles))


def compute_unit_ordinals(grid: Grid) -> list[int]:
    """Return the index of each unit among the units at its bus."""
    counters: dict[int, count[int]] = defaultdict(count)
    return [next(counters[bus]) for bus in grid.units.bus.tolist()]


def compute_bus_radii(load_mw: FloatArray) -> FloatArray:
    """Return the radius of each bus in pixels, at symbol size 1."""
    share = np.maximum(load_mw, 0) / load_mw.max(initial=1e-9)
    return np.where(load_mw > 0, 3 + 6 * np.sqrt(share), 2)


def find_affected_buses(traces: Sequence[Trace]) -> IntArray:
    """Return the end buses of every branch that is ever open or overloaded in any of `traces`.

    A branch that is overloaded before the incident counts only if it is faulted, as it may be far from the incident.
    """
    is_affected = np.zeros(len(traces[0].grid.branches), dtype=bool)
    for trace in traces:
        status = np.array([frame.status for frame in trace.frames])
        opened = (status != BranchStatus.CLOSED.value) & (status != BranchStatus.OUT_OF_SERVICE.value)
        overloaded, faulted = is_overloaded(trace.loading_pct), status == BranchStatus.FAULTED.value
        is_affected |= (faulted | (opened | overloaded) & ~overloaded[0]).any(axis=0)
    return get_branch_end_buses(traces[0].grid, np.flatnonzero(is_affected).tolist())


def get_branch_end_buses(grid: Grid, branches: list[int]) -> IntArray:
    return np.union1d(grid.branches.from_bus[branches], grid.branches.to_bus[branches])


def _bisect_widest_gap(angles: list[float]) -> float:
    angles = sorted(angle % (2 * np.pi) for angle in angles or [-np.pi / 2])
    low, high = max(pairwise([*angles, angles[0] + 2 * np.pi]), key=lambda gap: gap[1] - gap[0])
    return round((low + high) / 2, 2)
