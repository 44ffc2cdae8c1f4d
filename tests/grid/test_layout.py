import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gridcore.grid.catalog import load_bundled_grid
from gridcore.grid.layout import compute_layout, find_unique_edges
from gridcore.grid.layout.viewport import ASPECT_RATIO


def measure_layout(grid):
    """Return the crossing count, and the minimum distance from a bus to a non-incident edge in mean bus spacings."""
    points = grid.buses.x + 1j * grid.buses.y
    edges = find_unique_edges(grid.branches.from_bus, grid.branches.to_bus)
    start, end = points[edges.T]
    # Each bus in the coordinate frame of each edge, in which the edge runs from 0 to 1.
    relative_points = (points[:, None] - start) / (end - start)
    clearance = np.abs((relative_points - relative_points.real.clip(0, 1)) * (end - start))
    clearance[edges.T, np.arange(len(edges))] = np.inf
    straddles = relative_points.imag[edges[:, 0]] * relative_points.imag[edges[:, 1]] < -1e-6
    return (straddles & straddles.T).sum() // 2, clearance.min() * np.sqrt(len(points) * ASPECT_RATIO)


def test_default_layout_has_few_crossings_and_fills_viewport():
    grid = load_bundled_grid()
    crossings, clearance = measure_layout(grid)
    assert crossings <= 10
    assert clearance > 0.4
    assert np.ptp(grid.buses.x) > 0.97
    assert np.ptp(grid.buses.y) > 0.97 / ASPECT_RATIO


@pytest.mark.parametrize(("name", "max_crossings"), [("case14", 2), ("case39", 4), ("case300", 90)])
def test_annealed_layouts_have_few_crossings(name, max_crossings):
    crossings, clearance = measure_layout(load_bundled_grid(name))
    assert crossings <= max_crossings
    assert clearance > 0.01


def test_large_layout_has_uniform_density_and_no_overlap():
    buses = load_bundled_grid("case2869pegase").buses
    assert pdist(np.column_stack([buses.x, buses.y])).min() * np.sqrt(len(buses) * ASPECT_RATIO) > 0.1
    counts, _, _ = np.histogram2d(buses.x, buses.y, (4, 3), [(0, 1), (0, 1 / ASPECT_RATIO)])
    assert counts.min() > 0.5 * counts.mean()


GRAPHS = {
    "one bus": nx.empty_graph(1),
    "no branch": nx.empty_graph(6),
    "square": nx.cycle_graph(4),
    "chain": nx.path_graph(40),
    "complete": nx.complete_graph(9),
    "pieces": nx.disjoint_union_all([nx.cycle_graph(5), nx.empty_graph(3), nx.path_graph(4)]),
    "large star": nx.star_graph(600),
    "long chain": nx.path_graph(600),
}


@pytest.mark.parametrize("shape", GRAPHS)
def test_layout_is_deterministic_and_separates_buses(shape):
    graph = GRAPHS[shape]
    ends = np.array([*graph.edges, (0, 0)]).T
    points = compute_layout(len(graph), *ends)
    assert ((points >= 0) & (points <= [1, 1 / ASPECT_RATIO])).all()
    assert pdist(points).min(initial=1) * np.sqrt(len(graph)) > 0.005
    assert (compute_layout(len(graph), *ends) == points).all()
