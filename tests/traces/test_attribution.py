import pytest
from hypothesis import given

import gridcore
from gridcore.traces.attribution import attribute_trips, find_main_cause_chain
from gridcore.traces.comparison import find_first_divergence
from tests.builders import incidents, make_incident, make_tiny_grid, seeds, simulate_random_run


@given(incidents, seeds)
def test_contributions_sum_to_the_flow_at_the_trip(incident, seed):
    for attribution in attribute_trips(simulate_random_run(incident, seed).trace()):
        total_mw = attribution.initial_flow_mw + sum(contribution.mw for contribution in attribution.contributions)
        assert total_mw == pytest.approx(abs(attribution.trip.flow_mw), abs=0.1)
        assert attribution.loading_pct[-1] == pytest.approx(attribution.trip.loading_pct, abs=0.05)


def test_simultaneous_outages_have_separate_contributions():
    # Two direct lines and a path of two supply bus 1. The lines to bus 3 do not affect them.
    lines = [(0, 1, 99), (0, 1, 50), (0, 2, 99), (2, 1, 99), (0, 3, 99), (0, 3, 99)]
    grid = make_tiny_grid([0, 100, 0, 30], lines)
    (attribution,) = attribute_trips(gridcore.run(make_incident((0, 0), (0, 2), (0, 4)), grid=grid))
    assert (attribution.trip.line, attribution.trip.rule, attribution.initial_flow_mw) == (1, "instant", 40)
    assert {contribution.lines: contribution.mw for contribution in attribution.contributions} == pytest.approx(
        {(0,): 40, (2,): 20}
    )


def test_islanding_and_its_balancing_are_one_contribution():
    grid = make_tiny_grid([0, 100, 0], [(0, 1, 90), (1, 2, 99), (1, 2, 99)], gens=[(2, 18)])
    (attribution,) = attribute_trips(gridcore.run(make_incident((0, 1), (0, 2)), grid=grid))
    assert [
        (contribution.lines, contribution.splits_grid, contribution.mw) for contribution in attribution.contributions
    ] == [((1, 2), True, 18)]


def test_every_cause_chain_ends_at_a_fault_under_no_action():
    chains = []
    for incident in gridcore.suite():
        attributions = attribute_trips(gridcore.run(incident))
        chains += [(incident, find_main_cause_chain(attributions, attribution)) for attribution in attributions]
    assert max(len(chain) for _, chain in chains) >= 4
    for incident, chain in chains:
        assert chain[-1].phase == "fault"
        assert incident.lines.issuperset(chain[-1].lines)


def test_the_first_divergence_is_the_first_plan_that_differs():
    no_action, redispatch = gridcore.run("corridor-7"), gridcore.run("corridor-7", "redispatch_relief")
    divergence = find_first_divergence(no_action, redispatch)
    assert (divergence.tick, divergence.is_caused_by_plan) == (redispatch.actions[0]["tick"], True)
    assert divergence.runs[0].plan is None
    assert divergence.runs[0].exclusive_trip_lines == sorted(trip["line"] for trip in no_action.trips)
    assert divergence.runs[1].trips == []
    assert find_first_divergence(no_action, gridcore.run("corridor-7", "greedy_checked")) is None
    assert not find_first_divergence(no_action, gridcore.run("storm-0")).is_caused_by_plan


def test_runs_on_different_grids_are_not_compared():
    tiny_trace = gridcore.run(make_incident(), grid=make_tiny_grid([0, 1], [(0, 1, 9)]))
    with pytest.raises(gridcore.InputError, match="cannot be compared"):
        find_first_divergence(gridcore.run("storm-0"), tiny_trace)
