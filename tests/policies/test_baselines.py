import numpy as np
import pytest
from hypothesis import given

import gridcore
from gridcore.simulation.events import RefusalEvent
from tests.builders import incidents, make_incident, make_random_plan, make_tiny_grid, seeds


def test_baseline_ranking_on_the_reference_incidents(reference):
    damaging_incidents = [case["incident"] for case in reference["cases"] if case["do_nothing"]["lost_mw"] > 1]
    mean_lost_mw = {
        policy: np.mean([gridcore.run(gridcore.Incident(**fields), policy).lost_mw for fields in damaging_incidents])
        for policy in ("no_action", "greedy_shed", "greedy_checked", "redispatch_relief")
    }
    assert mean_lost_mw["no_action"] == pytest.approx(507.5, abs=0.05)
    assert mean_lost_mw["greedy_checked"] < mean_lost_mw["no_action"] < mean_lost_mw["greedy_shed"]
    assert mean_lost_mw["redispatch_relief"] <= 0.75 * mean_lost_mw["no_action"]


def test_greedy_shed_takes_the_three_largest_unprotected_loads_within_two_hops():
    lines = [(0, 1, 180), (0, 1, 180), (1, 2, 999), (2, 3, 999), (3, 4, 999), (1, 5, 999)]
    grid = make_tiny_grid([5, 20, 30, 40, 70, 50], lines, protected=[5])
    actions = gridcore.run(make_incident((0, 0)), "greedy_shed", grid=grid).actions
    assert {action["bus"]: action["mw"] for action in actions} == pytest.approx({3: 10, 2: 10, 1: 10})


def test_redispatch_relief_brings_the_line_to_92_percent():
    grid = make_tiny_grid([0, 400], [(0, 1, 95), (0, 1, 95)], gens=[(1, 300)])
    trace = gridcore.run(make_incident((0, 0)), "redispatch_relief", grid=grid)
    assert trace.lost_mw == 0
    assert trace.frames[-1].flow_mw[1] == pytest.approx(0.92 * 95)


@given(incidents, seeds)
def test_a_guarded_policy_is_no_worse_than_no_action_without_later_faults(incident, seed):
    simultaneous = make_incident(*((0, line) for line in incident.lines), demand=incident.demand)
    rng = np.random.default_rng(seed)
    random_policy = gridcore.guarded(lambda situation: make_random_plan(situation.state, rng))
    no_action, guarded_trace = gridcore.run(simultaneous), gridcore.run(simultaneous, random_policy)
    assert guarded_trace.lost_mw <= no_action.lost_mw + 1e-4
    assert guarded_trace.protected_lost_mw <= no_action.protected_lost_mw + 1e-4


def test_the_guardrail_records_its_refusals():
    trace = gridcore.run("storm-7", "greedy_checked")
    assert {event.by for event in trace.get_events(RefusalEvent)} == {"guardrail"}
