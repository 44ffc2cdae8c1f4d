"""End-to-end tests of the planner: its load loss and its guarantees."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcore
from gridcore.policies.planner import PlannerPolicy, decision
from gridcore.simulation.events import PlanEvent, RefusalEvent
from tests.builders import incidents, make_incident, make_tiny_grid

# One plan cannot relieve all its overloads, so the search reaches its work limit.
SEVERE_INCIDENT = make_incident((0, 128), (0, 129), demand=1.02)

rule_sets = st.builds(
    gridcore.Rules,
    relay_delay_ticks=st.sampled_from([1, 2, 4]),
    instant_trip_pct=st.sampled_from([100, 115, 140, 300]),
    reserve_pct=st.sampled_from([0, 10, 50]),
    slack_reserve_pct=st.sampled_from([0, 25]),
    max_actions=st.sampled_from([1, 2, 4, 30]),
    max_shed_mw=st.sampled_from([1e-320, 1e-7, 5, 120, 1e308]),
    max_decisions=st.sampled_from([1, 3, 24]),
)


@pytest.fixture(scope="class")
def reduced_work_limit():
    """Lower `MAX_WORK` to shorten the tests. The guarantees hold at any work limit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decision, "MAX_WORK", decision.MAX_WORK // 20)
        yield


def run_planner(incident, **options):
    trace = gridcore.run(incident, "planner", **options)
    assert trace.status == "ok", trace.error
    assert not trace.get_events(RefusalEvent)
    return trace


def test_reference_losses_are_near_the_lower_bound_and_never_above_no_action(reference):
    damaging_losses_mw = []
    for case in reference["cases"]:
        incident = gridcore.Incident(**case["incident"])
        no_action, trace = gridcore.run(incident), run_planner(incident)
        assert case["floor_mw"] - 0.01 <= trace.lost_mw <= no_action.lost_mw + 1e-6
        assert trace.protected_lost_mw <= no_action.protected_lost_mw + 1e-6
        if no_action.lost_mw > 1:
            damaging_losses_mw.append(trace.lost_mw)
    assert len(damaging_losses_mw) == 32
    assert np.mean(damaging_losses_mw) <= 62


@pytest.mark.usefixtures("reduced_work_limit")
class TestGuarantees:
    def test_actions_are_independent_of_earlier_runs(self):
        first_trace = run_planner(SEVERE_INCIDENT)
        run_planner("storm-1")
        assert len(first_trace.actions) > 4
        assert run_planner(SEVERE_INCIDENT).actions == first_trace.actions

    def test_planner_never_reads_a_clock(self, monkeypatch):
        situation = gridcore.Situation.from_simulator(gridcore.start(SEVERE_INCIDENT))
        plan, _ = decision.choose_plan(situation, None)
        for clock in ("time", "monotonic", "perf_counter", "process_time"):
            monkeypatch.setattr(f"time.{clock}", None)
        second_plan, _ = decision.choose_plan(situation, None)
        monkeypatch.undo()
        assert second_plan == plan

    @pytest.mark.parametrize("later_fault", [(1, 136), (2, 127), (3, 7)])
    def test_a_future_fault_does_not_change_earlier_actions(self, later_fault):
        extended_incident = make_incident(
            (0, 128), (0, 129), later_fault, demand=SEVERE_INCIDENT.demand, incident_id="another"
        )
        original_actions, extended_actions = (
            [action for action in run_planner(case).actions if action["tick"] < later_fault[0]]
            for case in (SEVERE_INCIDENT, extended_incident)
        )
        assert original_actions
        assert extended_actions == original_actions

    @settings(max_examples=40)
    @given(incidents, rule_sets)
    def test_every_plan_is_legal_under_any_rules(self, incident, rules):
        trace = run_planner(incident, rules=rules)
        assert trace.lost_mw >= trace.floor_mw - 1e-4
        for plan in trace.get_events(PlanEvent):
            assert plan.reason.endswith(".")
            assert ". " not in plan.reason

    @settings(max_examples=40)
    @given(incidents, rule_sets)
    def test_planner_is_no_worse_than_no_action_without_later_faults(self, incident, rules):
        simultaneous = make_incident(*((0, line) for line in incident.lines), demand=incident.demand)
        no_action, trace = gridcore.run(simultaneous, rules=rules), run_planner(simultaneous, rules=rules)
        assert trace.lost_mw <= no_action.lost_mw + 1e-4
        assert trace.protected_lost_mw <= no_action.protected_lost_mw + 1e-4


@pytest.mark.parametrize(
    "overrides", [{"relay_delay_ticks": 1}, {"max_actions": 1}, {"max_shed_mw": 10}, {"reserve_pct": 0}], ids=str
)
def test_planner_outperforms_the_baseline_under_stricter_rules(overrides):
    suite = [make_incident((0, 156), (0, 154), demand=1.02), make_incident((0, 98), (0, 107))]
    rules = gridcore.Rules(**overrides)
    baseline_mw = sum(gridcore.run(incident, "redispatch_relief", rules=rules).lost_mw for incident in suite)
    assert sum(run_planner(incident, rules=rules).lost_mw for incident in suite) < baseline_mw - 1


@pytest.mark.usefixtures("reduced_work_limit")
@pytest.mark.parametrize("max_shed_mw", [5e-324, 1e-320, 1e-9, 1e308])
def test_planner_accepts_any_valid_max_shed_mw(max_shed_mw):
    trace = run_planner("storm-0", rules=gridcore.Rules(max_shed_mw=max_shed_mw))
    assert trace.floor_mw <= trace.lost_mw < 933


def test_planner_outperforms_the_baseline_on_case300():
    grid = gridcore.load_grid("case300")
    suite = gridcore.screened_suite(3, 0, grid, first_seed=1002)
    baseline_mw = sum(gridcore.run(incident, "redispatch_relief").lost_mw for incident in suite)
    assert sum(run_planner(incident).lost_mw for incident in suite) < baseline_mw / 2


def test_planner_sheds_only_the_excess_and_no_protected_load():
    grid = make_tiny_grid([0, 40, 60], [(0, 1, 70), (0, 1, 70), (1, 2, 999)], protected=[2])
    (action,) = run_planner(make_incident((0, 0)), grid=grid).actions
    assert (action["type"], action["bus"]) == ("shed_load", 1)
    assert action["mw"] == pytest.approx(30, abs=1e-3)


def test_planner_opens_a_low_rated_line_instead_of_shedding():
    """With no action, lines 2 and 3 trip together and de-energise bus 2."""
    grid = make_tiny_grid([0, 100, 10], [(0, 1, 200), (0, 1, 200), (1, 2, 25), (0, 2, 35)])
    trace = run_planner(make_incident((0, 0)), grid=grid)
    assert trace.lost_mw == 0
    assert [action["type"] for action in trace.actions] == ["open_line"]


def test_planner_uses_the_relay_delay_to_act_over_two_ticks():
    lines = [(0, 1, 100), (0, 1, 100), (1, 2, 999)]
    grid = make_tiny_grid([0, 0, 730], lines, gens=[(2, 100)] * 6)
    trace = run_planner(make_incident((0, 0)), grid=grid, rules=gridcore.Rules(max_actions=2))
    assert (trace.lost_mw, trace.trips) == (0, [])
    assert {action["tick"] for action in trace.actions} == {0, 1}


def test_planner_breaks_ties_by_contingency_loss(monkeypatch):
    def simulate_extra_outage(line):
        run = gridcore.start(make_incident((0, 34), (0, 33), demand=1.02))
        run.commit(plan)
        if line is not None:
            run.add_faults([line])
        run.advance_to_end()
        return run.state.lost_mw

    situation = gridcore.Situation.from_simulator(gridcore.start(make_incident((0, 34), (0, 33), demand=1.02)))
    plan, _ = decision.choose_plan(situation, None)
    secure_losses_mw = [simulate_extra_outage(line) for line in (None, *range(173))]
    monkeypatch.setattr(decision, "select_most_secure_sequence", lambda search: search.incumbent)
    plan, _ = decision.choose_plan(situation, None)
    cheapest_losses_mw = [simulate_extra_outage(line) for line in (None, *range(173))]
    assert secure_losses_mw[0] == cheapest_losses_mw[0] == 0
    assert sum(secure_losses_mw) < sum(cheapest_losses_mw) - 100


def test_planner_recloses_a_line_if_no_overload_results():
    run = gridcore.start(make_incident((0, 0), (1, 100)))
    run.commit([gridcore.OpenLine(line=60)])
    run.advance()
    plan = PlannerPolicy()(gridcore.Situation.from_simulator(run))
    assert plan.actions == (gridcore.CloseLine(line=60),)
    assert "line 60 goes back into service" in plan.reason


def test_a_reason_gives_the_line_id_and_both_losses():
    grid = make_tiny_grid([0, 100], [(0, 1, 80), (0, 1, 80)])
    fields = grid.model_dump()
    fields["branches"]["id"] = [70, 71]
    grid = gridcore.Grid(**fields)
    (plan,) = run_planner(make_incident((0, 70)), grid=grid).get_events(PlanEvent)
    assert plan.reason == (
        "Line 71 is at 125% of its rating; this stops the cascade with 20 MW lost, against 100 MW with no action."
    )


def test_planner_takes_no_action_without_an_overload():
    assert run_planner(make_incident((0, 0))).actions == []
