from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import gridcore
from gridcore.scenarios.generators import INCIDENT_KINDS
from tests.builders import make_tiny_grid, seeds

GRID = gridcore.load_grid()
END_BUSES = list(zip(GRID.branches.from_bus.tolist(), GRID.branches.to_bus.tolist(), strict=True))


def generate_faults(kind, seed):
    incident = gridcore.seeded_incident(kind, seed)
    assert incident == gridcore.seeded_incident(kind, seed)
    assert len(incident.lines) == len(incident.faults)
    assert incident.demand == 1.05 if kind == "peak_n1" else 1 <= incident.demand <= 1.03
    return [fault.tick for fault in incident.faults], [fault.line for fault in incident.faults]


@given(seeds)
def test_substation_lines_share_a_bus(seed):
    ticks, (first_line, second_line) = generate_faults("substation", seed)
    assert ticks == [0, 0]
    assert set(END_BUSES[first_line]) & set(END_BUSES[second_line])


@given(seeds)
def test_corridor_lines_are_an_edge_cut(seed):
    ticks, lines = generate_faults("corridor", seed)
    assert 3 <= len(lines) <= 6
    assert ticks == [0, 0, 2, 4, 6, 8][: len(lines)]
    graph = nx.empty_graph(118)
    graph.add_edges_from(ends for branch, ends in enumerate(END_BUSES) if branch not in lines)
    smaller_region, _ = sorted(nx.connected_components(graph), key=len)
    assert len(smaller_region) >= 8
    assert all(len(smaller_region & set(END_BUSES[line])) == 1 for line in lines)


@given(seeds)
def test_each_line_of_a_storm_reaches_a_new_bus(seed):
    ticks, lines = generate_faults("storm", seed)
    assert ticks == [0, 2, 4, 6]
    for line_count in range(1, 5):
        subgraph = nx.Graph([END_BUSES[line] for line in lines[:line_count]])
        assert nx.is_connected(subgraph)
        assert len(subgraph) == line_count + 1


@given(seeds)
def test_peak_lines_are_among_the_most_loaded(seed):
    ticks, lines = generate_faults("peak_n1", seed)
    loading = gridcore.start(gridcore.Incident(faults=())).state.loading_pct
    assert ticks == [0, 3]
    assert loading[lines].min() >= np.sort(loading)[-14] - 1e-6


def test_corridors_vary():
    assert len({gridcore.seeded_incident("corridor", seed).lines for seed in range(100)}) > 40


def test_a_grid_too_small_for_a_kind_raises_input_error():
    grid = make_tiny_grid([0, 50, 50], [(0, 1, 200), (1, 2, 200), (0, 2, 200)])
    with pytest.raises(gridcore.InputError, match="two regions of at least 8 buses"):
        gridcore.seeded_incident("corridor", 0, grid)
    assert {incident.kind for incident in gridcore.seeded_suite(4, grid)} == {"substation", "peak_n1"}
    with pytest.raises(gridcore.InputError, match="only 3 damaging and 0 benign"):
        gridcore.screened_suite(grid=grid)


def test_the_standard_suite_equals_the_default_screened_suite():
    standard = gridcore.suite("standard")
    assert list(standard) == gridcore.screened_suite()
    assert Counter(gridcore.run(incident).lost_mw > 1 for incident in standard) == {True: 30, False: 20}
    assert {incident.kind for incident in standard} == set(INCIDENT_KINDS)
    assert len({incident.lines for incident in standard}) == 50
