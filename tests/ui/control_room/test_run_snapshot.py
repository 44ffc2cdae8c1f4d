from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcore
from gridcore.errors import GridcoreError, PlanRefusedError
from gridcore.ui.state.run_snapshot import HUMAN_OPERATOR_NAME, RunSnapshot, load_snapshot
from gridcore.ui.storage import trace_repository
from gridcore.ui.views.control_room.exports import make_comparison_link

TRANSITIONS = st.one_of(
    st.tuples(st.just(RunSnapshot.advance_run)),
    st.tuples(st.just(RunSnapshot.load_previous_snapshot)),
    st.tuples(st.just(RunSnapshot.inject_fault), st.integers(0, 40)),
    st.tuples(st.just(RunSnapshot.inject_fault), st.integers(0, 40), st.just(0)),
    st.tuples(st.just(RunSnapshot.add_actions), st.builds(gridcore.OpenLine, line=st.integers(0, 40))),
    st.tuples(st.just(RunSnapshot.draft_suggestion), st.just("greedy_shed")),
    st.tuples(st.just(RunSnapshot.take_control), st.integers(0, 3)),
    st.tuples(st.just(RunSnapshot.run_policy_from_tick), st.just("redispatch_relief"), st.integers(0, 3)),
)


def load_manual_snapshot(incident="corridor-0"):
    return load_snapshot({"incident": incident, "policy": HUMAN_OPERATOR_NAME})


def dump_snapshot(snapshot):
    return snapshot.trace.model_dump(exclude={"grid", "seconds", "decision_seconds"}), snapshot.draft


@settings(max_examples=25)
@given(st.sampled_from(["corridor-0", "substation-0"]), st.lists(TRANSITIONS, min_size=3, max_size=8))
def test_params_restore_snapshot_and_trace_verifies_after_any_transitions(incident, transitions):
    snapshot = load_manual_snapshot(incident)
    for transition, *arguments in transitions:
        previous, previous_dump = snapshot, dump_snapshot(snapshot)
        with suppress(GridcoreError):
            snapshot = transition(snapshot, *arguments)
        assert dump_snapshot(previous) == previous_dump
        if snapshot is not previous and transition is not RunSnapshot.load_previous_snapshot:
            assert dump_snapshot(snapshot.load_previous_snapshot()) == previous_dump
    assert dump_snapshot(load_snapshot(snapshot.params)) == dump_snapshot(snapshot)
    assert gridcore.verify(snapshot.trace) == []


def test_injected_fault_occurs_on_next_tick_and_reopens_ended_run():
    ended = load_snapshot({"faults": "none", "policy": HUMAN_OPERATOR_NAME}).inject_fault(4).advance_run()
    assert (ended.trace.status, ended.trace.last_tick) == ("ok", 1)
    reopened = ended.inject_fault(5)
    assert reopened.is_live
    assert [(fault.line, fault.tick) for fault in reopened.trace.incident.faults] == [(4, 1), (5, 2)]
    with pytest.raises(GridcoreError, match="Line 4 has faulted already"):
        reopened.inject_fault(4)


def test_fault_injected_during_replay_preserves_earlier_decisions():
    policy_run = load_snapshot({"incident": "corridor-7", "policy": "redispatch_relief"})
    snapshot = policy_run.inject_fault(7, 0)
    assert (snapshot.trace.last_tick, snapshot.trace.incident.faults[-1].tick) == (1, 1)
    assert snapshot.trace.label == "redispatch_relief, then by hand from tick 1"
    assert snapshot.trace.actions == policy_run.trace.actions[:1]


def test_injected_fault_marks_incident_as_edited():
    snapshot = load_snapshot({"incident": "storm-0", "policy": "greedy_shed"}).inject_fault(100).inject_fault(101)
    assert snapshot.trace.incident.id == "storm-0 (edited)"
    assert snapshot.trace.policy.kind == "person"


def test_draft_that_violates_a_rule_is_refused():
    with pytest.raises(PlanRefusedError, match="protected"):
        load_manual_snapshot().add_actions(gridcore.ShedLoad(bus=5, mw=1))


def test_committing_every_suggestion_matches_policy_score():
    snapshot = load_manual_snapshot()
    while snapshot.is_live:
        with suppress(GridcoreError):
            snapshot = (
                snapshot.draft_suggestion("redispatch_relief") if snapshot.simulator.is_decision_point else snapshot
            )
        snapshot = snapshot.advance_run()
    assert snapshot.trace.lost_mw == gridcore.run("corridor-0", "redispatch_relief").lost_mw
    assert snapshot.trace.label == HUMAN_OPERATOR_NAME


def test_comparison_link_of_fork_includes_its_origin():
    policy_run = load_snapshot({"incident": "corridor-0", "policy": "greedy_shed"})
    fork = policy_run.take_control(2).advance_run().run_policy_from_tick("redispatch_relief", 3)
    first, second = make_comparison_link(fork).params["run"]
    assert first == "greedy_shed"
    assert trace_repository.get_trace(second).label == (
        "greedy_shed, then by hand from tick 2, then redispatch_relief from tick 3"
    )


def test_removing_duplicate_action_preserves_order():
    first, second = (gridcore.Redispatch(gen=43, mw=mw) for mw in (200, 210))
    snapshot = load_manual_snapshot().add_actions(first, second, first)
    assert snapshot.remove_action(2, first).draft.actions == (first, second)
    assert snapshot.remove_action(1, first) is snapshot
