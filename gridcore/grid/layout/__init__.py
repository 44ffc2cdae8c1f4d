"""Deterministic map layout, computed from the grid's topology alone."""

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.grid.layout.annealing import anneal_layout
from gridcore.grid.layout.density import equalize_density
from gridcore.grid.layout.stress import compute_initial_layout
from gridcore.grid.layout.viewport import ASPECT_RATIO

# The number of bus and edge pairs that annealing may evaluate, which takes about half a second.
MAX_ANNEALING_PAIR_CHECKS = 100_000_000
SWEEPS_PER_BUS = 40
# Annealing is skipped if `MAX_ANNEALING_PAIR_CHECKS` allows fewer sweeps than this.
MIN_SWEEP_COUNT = 80


def compute_layout(bus_count: int, from_bus: IntArray, to_bus: IntArray) -> FloatArray:
    """Return the `(x, y)` of each bus, with x in [0, 1] and y in [0, 1 / `ASPECT_RATIO`]."""
    if bus_count <= 3:
        return np.array([[0.0, 0.6], [0.5, 0.0], [1.0, 0.6]])[:bus_count]
    edges = find_unique_edges(from_bus, to_bus)
    points = equalize_density(compute_initial_layout(bus_count, edges), edges)
    sweep_count = MAX_ANNEALING_PAIR_CHECKS // ((bus_count + 2 * len(edges)) * (bus_count + len(edges)))
    if len(edges) and sweep_count >= MIN_SWEEP_COUNT:
        sweep_count = min(sweep_count, SWEEPS_PER_BUS * bus_count)
        # A longer cooling schedule can recover from a higher initial temperature.
        points = anneal_layout(points, edges, sweep_count, initial_temperature=np.sqrt(sweep_count) / 5)
    return normalize_coordinates(points)


def find_unique_edges(from_bus: IntArray, to_bus: IntArray) -> IntArray:
    """Return each pair of connected buses once, excluding self-loops."""
    pairs = np.sort(np.column_stack([from_bus, to_bus]), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def normalize_coordinates(points: FloatArray) -> FloatArray:
    """Translate and uniformly scale `points` to fit the viewport."""
    points = points - points.min(axis=0)
    return (points / (points * [1, ASPECT_RATIO]).max()).round(4)
