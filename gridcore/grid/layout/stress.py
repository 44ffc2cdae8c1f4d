"""The initial layout by stress majorization, in which Euclidean distances approximate graph distances."""

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.grid.layout.viewport import ASPECT_RATIO

PIVOT_COUNT = 60
# Up to this many buses, every bus is a pivot.
MAX_FULL_STRESS_BUSES = 400
ITERATION_COUNT = 120


def compute_initial_layout(bus_count: int, edges: IntArray) -> FloatArray:
    """Return the `(x, y)` of each bus, with x in [0, 1] and y in [0, 1 / `ASPECT_RATIO`]."""
    return _fit_to_aspect_ratio(_minimize_stress(bus_count, _connect_components(bus_count, edges))).round(4)


def _build_sparse_graph(bus_count: int, edges: IntArray, lengths: FloatArray) -> object:
    from scipy.sparse import csr_array

    return csr_array((lengths, edges.T.astype(np.int32)), shape=(bus_count, bus_count))


def _connect_components(bus_count: int, edges: IntArray) -> IntArray:
    """Add edges that join the connected components in a binary tree, so that they are laid out side by side."""
    from scipy.sparse.csgraph import connected_components

    graph = _build_sparse_graph(bus_count, edges, np.ones(len(edges)))
    _, representatives = np.unique(connected_components(graph, directed=False)[1], return_index=True)
    children = np.arange(1, len(representatives))
    return np.vstack([edges, np.column_stack([representatives[(children - 1) // 2], representatives[children]])])


def _compute_pivot_distances(bus_count: int, edges: IntArray, lengths: FloatArray) -> tuple[IntArray, FloatArray]:
    """Select pivots by farthest-point sampling. Return them and the bus-by-pivot matrix of graph distances."""
    from scipy.sparse.csgraph import dijkstra

    graph = _build_sparse_graph(bus_count, edges, lengths)
    if bus_count <= MAX_FULL_STRESS_BUSES:
        return np.arange(bus_count), dijkstra(graph, directed=False)
    pivots, rows, nearest = [], [], np.full(bus_count, np.inf)
    for _ in range(PIVOT_COUNT):
        pivots.append(nearest.argmax())
        rows.append(dijkstra(graph, directed=False, indices=pivots[-1]))
        nearest = np.minimum(nearest, rows[-1])
    return np.array(pivots), np.array(rows).T


def _minimize_stress(bus_count: int, edges: IntArray) -> FloatArray:
    """Return points whose distances approximate graph distances, by classical MDS and then stress majorization."""
    degree = np.bincount(edges.ravel(), minlength=bus_count)
    # Edges between high-degree buses are long, and edges to leaf buses are short.
    lengths = np.sqrt(degree[edges].min(axis=1)) + 0.3 * np.sqrt(degree[edges].max(axis=1))
    pivots, distance = _compute_pivot_distances(bus_count, edges, lengths)
    distance_sq = distance**2
    centred = distance_sq - distance_sq.mean(0) - distance_sq.mean(1, keepdims=True) + distance_sq.mean()
    axes = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:]
    z = axes[:, 1] + 1j * axes[:, 0]
    z *= distance.mean() / np.abs(z[:, None] - z[pivots]).mean()
    z += np.random.default_rng(0).normal(0, 0.1, (bus_count, 2)) @ [1, 1j]

    # A pivot's weight is the number of buses nearest to it, reduced for buses that are close to the pivot.
    region_size = np.bincount(distance.argmin(axis=1), minlength=len(pivots))
    weight = np.clip(distance_sq / 4, 1, region_size) / np.where(distance_sq > 0, distance_sq, np.inf)
    weight, weighted_distance = weight.astype(np.float32), (weight * distance).astype(np.float32)
    source, neighbour = np.vstack([edges, edges[:, ::-1]]).T
    lengths = np.tile(lengths, 2)
    stiffness = (0 if bus_count <= MAX_FULL_STRESS_BUSES else 4) / lengths**2
    total_weight = weight.sum(axis=1) + np.bincount(source, stiffness, bus_count)
    for _ in range(ITERATION_COUNT):
        z_single = z.astype(np.complex64)
        repulsion = weighted_distance / (np.abs(z_single[:, None] - z_single[pivots]) + 1e-6)
        target = (weight - repulsion) @ z_single[pivots] + repulsion.sum(axis=1) * z
        edge_vectors = z[source] - z[neighbour]
        np.add.at(target, source, stiffness * (z[neighbour] + lengths * edge_vectors / (np.abs(edge_vectors) + 1e-9)))
        z += 0.9 * (target / total_weight - z)
    return np.column_stack([z.real, z.imag])


def _fit_to_aspect_ratio(points: FloatArray) -> FloatArray:
    """Rotate the principal axis to horizontal, and stretch to `ASPECT_RATIO` up to a limit on the distortion."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    points *= np.where(points[0] > 0, -1, 1)
    points -= points.min(axis=0)
    width, height = points.max(axis=0)
    return points / [width, max(height * ASPECT_RATIO, width / 2)]
