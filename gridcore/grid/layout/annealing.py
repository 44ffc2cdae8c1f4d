"""Simulated annealing of a small layout, to minimize edge crossings and keep buses clear of unrelated edges.

Buses lie on a lattice, and horizontal, vertical and 45-degree edges are preferred. Points are complex numbers, in units
of the bus spacing at uniform density.
"""

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.jit import compile_kernel
from gridcore.grid.layout.viewport import ASPECT_RATIO

Points = NDArray[np.complex128]

CROSSING_COST = 18.0
EDGE_LENGTH_COST = 0.7
NODE_PROXIMITY_COST = 0.75
NODE_EDGE_PROXIMITY_COST = 25.0
OBLIQUE_COST = 3.0
DIAGONAL_COST = 0.6
# A power of two, so that lattice coordinates are exact in floating point.
LATTICE_SPACING = 0.5
# The distance below which a bus is penalized for its proximity to a non-incident edge.
MIN_CLEARANCE = 0.6
FINAL_TEMPERATURE = 0.5


def anneal_layout(
    initial_points: FloatArray, edges: IntArray, sweep_count: int, initial_temperature: float, seed: int = 0
) -> FloatArray:
    """Anneal `initial_points`, which lie in [0, 1] x [0, 1 / `ASPECT_RATIO`]. Each sweep proposes one move per bus."""
    bus_count, rng = len(initial_points), np.random.default_rng(seed)
    width = float(np.sqrt(bus_count * ASPECT_RATIO))
    points = _snap_to_lattice(initial_points @ np.array([1, 1j]) * width)
    upper_bound = complex(width + LATTICE_SPACING / 2, width / ASPECT_RATIO + LATTICE_SPACING / 2)
    for temperature in np.geomspace(initial_temperature, FINAL_TEMPERATURE, sweep_count):
        step_size = rng.choice([0.4, 0.7, 1.5], bus_count)
        steps = step_size * (rng.normal(size=bus_count) + 1j * rng.normal(size=bus_count))
        # Some moves jump to a point near a neighbour, so that a bus can cross intervening edges.
        jump_edges = edges[rng.integers(len(edges), size=bus_count // 8)]
        bus, neighbour = jump_edges.T if rng.random() < 0.5 else jump_edges.T[::-1]
        direction = np.exp(2j * np.pi * rng.random(len(bus)))
        steps[bus] = points[neighbour] - points[bus] + 0.8 * direction
        tolerance = temperature * rng.exponential(size=bus_count)
        _run_sweep(points, edges, _snap_to_lattice(steps), tolerance, upper_bound)
    return np.column_stack([points.real, points.imag]) / width


def _snap_to_lattice(points: Points) -> Points:
    return (points / LATTICE_SPACING).round() * LATTICE_SPACING


@compile_kernel
def _run_sweep(points: Points, edges: IntArray, steps: Points, tolerance: FloatArray, upper_bound: complex) -> None:
    for bus in range(len(points)):
        current = points[bus]
        proposed = current + steps[bus]
        if proposed != current and 0 <= proposed.real <= upper_bound.real and 0 <= proposed.imag <= upper_bound.imag:
            max_cost = _compute_node_cost(points, edges, bus, np.inf) + tolerance[bus]
            points[bus] = proposed
            if _compute_node_cost(points, edges, bus, max_cost) > max_cost:
                points[bus] = current


@compile_kernel
def _compute_node_cost(points: Points, edges: IntArray, bus: int, max_cost: float) -> float:
    """Return the part of the layout cost that depends on `bus`. Stop summing once it exceeds `max_cost`."""
    point, cost = points[bus], 0.0
    for other in range(len(points)):
        if other != bus:
            squared_distance = _compute_dot_product(points[other] - point, points[other] - point) + 1e-9
            cost += NODE_PROXIMITY_COST * (1 + 0.3 / squared_distance) / squared_distance
    for edge in range(len(edges)):
        if cost > max_cost:
            break
        a, b = edges[edge, 0], edges[edge, 1]
        if a != bus and b != bus:
            cost += _compute_node_edge_penalty(point, points[a], points[b])
        else:
            cost += _compute_edge_cost(points, edges, a, b)
    return cost


@compile_kernel
def _compute_edge_cost(points: Points, edges: IntArray, a: int, b: int) -> float:
    start, edge_vector = points[a], points[b] - points[a]
    cost = EDGE_LENGTH_COST * _compute_dot_product(edge_vector, edge_vector)
    if edge_vector.real * edge_vector.imag != 0:
        cost += DIAGONAL_COST if abs(edge_vector.real) == abs(edge_vector.imag) else OBLIQUE_COST
    for other in range(len(points)):
        if other != a and other != b:
            cost += _compute_node_edge_penalty(points[other], start, points[b])
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        c, d = points[i], points[j]
        side_c, side_d = _compute_cross_product(edge_vector, c - start), _compute_cross_product(edge_vector, d - start)
        # Touching counts as crossing. Otherwise an edge could avoid the cost by passing through a bus.
        if (
            side_c * side_d <= 0
            and _compute_cross_product(d - c, start - c) * _compute_cross_product(d - c, points[b] - c) <= 0
            and side_c != side_d
            and (i - a) * (i - b) * (j - a) * (j - b) != 0  # The edges share no bus.
        ):
            cost += CROSSING_COST
    return cost


@compile_kernel
def _compute_node_edge_penalty(point: complex, start: complex, end: complex) -> float:
    edge_vector, offset = end - start, point - start
    squared_length = _compute_dot_product(edge_vector, edge_vector)
    cross_product = _compute_cross_product(edge_vector, offset)
    if cross_product * cross_product >= MIN_CLEARANCE**2 * squared_length:
        return 0.0
    separation = offset - edge_vector * min(max(_compute_dot_product(offset, edge_vector) / squared_length, 0.0), 1.0)
    closeness = max(1 - np.sqrt(_compute_dot_product(separation, separation)) / MIN_CLEARANCE, 0.0)
    return NODE_EDGE_PROXIMITY_COST * closeness**2


@compile_kernel
def _compute_dot_product(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@compile_kernel
def _compute_cross_product(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real
