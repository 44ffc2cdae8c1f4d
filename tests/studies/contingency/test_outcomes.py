"""Screening gives the same outcome as `CascadeSimulator` for each contingency."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

import gridcore
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation.simulator import CascadeSimulator
from gridcore.studies.contingency import ScreeningRequest, screen
from tests.builders import make_incident, make_tiny_grid, seeds


class EventlessSimulator(CascadeSimulator):
    """A simulator that skips event detection, which takes most of its time."""

    def _apply_transition(self, after, *_):
        self.state = after


def simulate_contingency(request, lines):
    incident = make_incident(*((0, line) for line in lines), demand=request.demand)
    simulator = EventlessSimulator(incident, request.grid, request.rules)
    simulator.advance_to_end()
    return simulator


def assert_matches_simulator(request, stride=1):
    """Check one contingency in `stride`. Return all contingencies, and the checked trip counts over 1 and 100 MW."""
    branch_ids, screened, spreads = request.grid.branches.id, [], 0
    for chunk in request.iterate_chunks():
        contingencies, outcomes = request.worker.simulate_chunk(chunk)
        screened += [tuple(sorted(lines)) for lines in branch_ids[contingencies].tolist()]
        for index in range(0, len(contingencies), stride):
            simulator = simulate_contingency(request, lines := branch_ids[contingencies[index]].tolist())
            state = simulator.state
            is_tripped = state.point.status == BranchStatus.TRIPPED.value
            assert simulator.error is None
            assert abs(outcomes.lost_mw[index] - state.lost_mw) < 1e-7, lines
            assert abs(outcomes.protected_lost_mw[index] - state.protected_lost_mw) < 1e-7, lines
            assert outcomes.trips[index] == is_tripped.sum(), lines
            spreads += np.outer([state.lost_mw > 1, state.lost_mw > 100], is_tripped)
    return screened, spreads


def make_edge_case_grid(seed):
    """Build a grid with phase shifters, a series capacitor, open lines, radial lines and base-case overloads."""
    rng, buses = np.random.default_rng(seed), 9
    ends = [(bus, rng.integers(bus)) for bus in range(1, buses)]
    ends += rng.integers(buses, size=(6, 2)).tolist()
    count = len(ends)
    grid = make_tiny_grid(
        rng.uniform(10, 60, buses).tolist(),
        [(a, b, rng.uniform(30, 250)) for a, b in ends],
        gens=[(rng.integers(buses), rng.uniform(10, 40)) for _ in range(2)],
        protected=[rng.integers(buses)],
    )
    masks = [rng.permutation(count) < size for size in (1, 2, 2, 2)]
    branches = grid.branches.replace(
        id=rng.permutation(count) * 3 + 1,
        susceptance_mw=rng.uniform(200, 3000, count) * np.where(masks[0], -5, 1),
        shift_rad=rng.normal(0, 0.05, count) * masks[1],
        in_service=~masks[2],
        kind=tuple(np.where(masks[3], "transformer", "line").tolist()),
    )
    return grid.replace(branches=branches)


def test_n_minus_2_matches_the_reference(reference):
    expected, result = reference["double_outages"], screen(2)
    assert (result.count, result.damaging) == (expected["count"], expected["damaging"])
    assert result.mean_lost_mw == pytest.approx(expected["mean_lost_mw"], abs=5e-5)
    for outage, expected_outage in zip(result.worst[:5], expected["worst"], strict=True):
        assert list(outage.lines) == expected_outage["lines"]
        assert outage.lost_mw == pytest.approx(expected_outage["lost_mw"], abs=5e-5)


def test_every_pair_of_case118():
    screened, spreads = assert_matches_simulator(ScreeningRequest(gridcore.load_grid(), 2))
    assert sorted(screened) == list(combinations(range(173), 2))
    actual = [screen(2).by_line_over(size_mw).spreads.tolist() for size_mw in (1, 100)]
    assert actual == spreads[:, :173].tolist()


@pytest.mark.parametrize(
    ("depth", "demand", "rules", "stride"),
    [
        (3, 1.0, {}, 1999),
        # At this demand, each line's worst N-1 contingency loads it to exactly its rating.
        (1, 1.05, {}, 1),
        (2, 1.05, {}, 47),
        (2, 2.0, {}, 211),
        (2, 1.02, {"relay_delay_ticks": 1, "reserve_pct": 0}, 47),
        (2, 1.02, {"relay_delay_ticks": 5, "instant_trip_pct": 110, "slack_reserve_pct": 200}, 47),
    ],
)
def test_other_depths_demands_and_rules(depth, demand, rules, stride):
    request = ScreeningRequest(gridcore.load_grid(), depth, demand, gridcore.Rules(**rules))
    screened, _ = assert_matches_simulator(request, stride)
    assert len(set(screened)) == len(screened) == request.total


@pytest.mark.parametrize("sample", [None, 300])
def test_including_restricts_the_contingencies(sample):
    # Line 7 is radial, and line 29 is not.
    request = ScreeningRequest(gridcore.load_grid(), 4, sample=sample, including=(29, 7, 29))
    screened, _ = assert_matches_simulator(request, stride=37)
    assert request.total == 171 * 170 // 2
    assert len(screened) == request.count
    assert all({7, 29} < set(lines) and len(set(lines)) == 4 for lines in screened)
    assert sample or len(set(screened)) == request.total


def test_a_sample_at_depth_8():
    screened, _ = assert_matches_simulator(ScreeningRequest(gridcore.load_grid(), 8, sample=60))
    assert {len(set(lines)) for lines in screened} == {8}


@settings(max_examples=20)
@given(seeds)
def test_edge_case_grids(seed):
    grid = make_edge_case_grid(seed)
    lines = sorted(grid.branches.id[grid.is_line & grid.branches.in_service].tolist())
    for depth in (1, 2, 3):
        screened, _ = assert_matches_simulator(ScreeningRequest(grid, depth, demand=0.4 + seed % 7 / 6))
        assert sorted(screened) == list(combinations(lines, depth))


def test_an_unsolvable_contingency_is_reported_and_not_scored():
    grid = make_tiny_grid([0, 50], [(0, 1, 1e4)] * 3)
    grid = grid.replace(branches=grid.branches.replace(susceptance_mw=[1000.0, -1000.0, 300.0]))
    result = screen(1, grid=grid)
    assert simulate_contingency(result.request, [2]).error
    assert (result.count, result.failed, result.statistics.failures) == (3, 1, [(2,)])
    assert result.mean_lost_mw == 0


def test_an_unsolvable_prefix_fails_no_contingency():
    grid = make_tiny_grid([0, 50], [(0, 1, 1e4)] * 3)
    grid = grid.replace(branches=grid.branches.replace(susceptance_mw=[300.0, 1000.0, -1000.0]))
    screened, _ = assert_matches_simulator(ScreeningRequest(grid, 2))
    assert len(screened) == 3
