"""Density equalization of a layout, which expands dense regions into sparse ones."""

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.grid.layout.viewport import ASPECT_RATIO

ITERATION_COUNT = 150
# The fraction of the displacement applied per iteration: toward uniform density, and toward a bus's neighbours.
DENSITY_STEP = 0.12
ATTRACTION_STEP = 0.35
# In units of the bus spacing at uniform density.
REPULSION_RADIUS = 0.85
CELL_SIZE = 1.5


def equalize_density(initial_points: FloatArray, edges: IntArray) -> FloatArray:
    """Spread out `initial_points`, which lie in [0, 1] x [0, 1 / `ASPECT_RATIO`], within the same bounds."""
    bus_count = len(initial_points)
    width = np.sqrt(bus_count * ASPECT_RATIO)
    size = np.array([width, width / ASPECT_RATIO])
    points = initial_points * width
    degree = np.maximum(np.bincount(edges.ravel(), minlength=bus_count), 1)[:, None]
    rng = np.random.default_rng(0)
    for iteration, progress in enumerate(np.linspace(0, 1, ITERATION_COUNT)):
        edge_vectors = points[edges[:, 1]] - points[edges[:, 0]]
        attraction = ATTRACTION_STEP * _sum_pair_displacements(edges, edge_vectors, bus_count) / degree
        displacement = attraction + DENSITY_STEP * _compute_density_gradient(points, size)
        # Repulsion is the slowest step, so it runs on every iteration only while the other forces decay.
        displacement *= min(1, 5 * (1 - progress))
        if progress > 0.8 or iteration % 4 == 0:
            # Coincident buses receive identical forces, so only random jitter separates them.
            displacement += _compute_repulsion(points) + rng.normal(0, 0.01, points.shape)
        points = np.abs(size - np.abs(size - (points + displacement)))  # Reflect at the boundary.
    return np.clip(points, 0, size) / width


def _sum_pair_displacements(pairs: IntArray, displacements: FloatArray, bus_count: int) -> FloatArray:
    """Sum `displacements` per bus, adding each to the first bus of its pair and subtracting it from the second."""
    first, second = pairs.T
    totals = [np.bincount(first, axis, bus_count) - np.bincount(second, axis, bus_count) for axis in displacements.T]
    return np.column_stack(totals)


def _compute_density_gradient(points: FloatArray, size: FloatArray) -> FloatArray:
    """Return each point's displacement toward uniform density.

    It is the electrostatic field of like charges on a neutralizing background, from a Poisson solve by DCT.
    """
    from scipy.fft import dctn, idctn
    from scipy.ndimage import map_coordinates

    cell_counts = np.maximum(np.ceil(size / CELL_SIZE).astype(int), 2)
    cell_size = size / cell_counts
    histogram, _ = np.histogramdd(points, cell_counts, [(0, side) for side in size])
    wavenumber_x, wavenumber_y = (np.pi * np.arange(n) / side for n, side in zip(cell_counts, size, strict=True))
    squared_wavenumber = wavenumber_x[:, None] ** 2 + wavenumber_y**2
    squared_wavenumber[0, 0] = np.inf
    potential = idctn(dctn(histogram / cell_size.prod()) / squared_wavenumber)
    coordinates = (points / cell_size - 0.5).T
    gradients = np.gradient(potential, *cell_size)
    return -np.column_stack([map_coordinates(gradient, coordinates, order=1, mode="nearest") for gradient in gradients])


def _compute_repulsion(points: FloatArray) -> FloatArray:
    from scipy.spatial import KDTree

    # Query only the three nearest neighbours, because thousands of buses can start within the radius.
    distances, nearest = KDTree(points).query(points, [2, 3, 4], distance_upper_bound=REPULSION_RADIUS)
    bus, rank = np.nonzero(np.isfinite(distances))
    pairs, distance = np.column_stack([bus, nearest[bus, rank]]), distances[bus, rank, None]
    direction = (points[pairs[:, 0]] - points[pairs[:, 1]]) / (distance + 1e-9)
    return _sum_pair_displacements(pairs, 0.2 * (REPULSION_RADIUS - distance) * direction, len(points))
