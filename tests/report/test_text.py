"""The event log, findings and explanations are consistent with the trace."""

import pytest
from hypothesis import given, settings

import gridcore
from gridcore._utils.formatting import format_mw
from gridcore.errors import remove_schema_hints
from gridcore.report import timeline
from gridcore.report.event_log import build_captions, build_event_log
from gridcore.report.explanations import build_trip_table, explain_divergence, explain_load_loss, explain_trips
from gridcore.report.formatting import format_loading
from gridcore.report.grid_summary import format_grid_summary
from gridcore.report.outcome import build_scorecard, list_run_findings, make_run_names
from gridcore.report.timeline import find_key_moments
from tests.builders import incidents, make_incident, make_tiny_grid, seeds, simulate_random_run
from tests.transcripts import make_transcript_trace


def raise_error(situation):
    raise RuntimeError("policy error")


@settings(max_examples=25)
@given(incidents, seeds)
def test_event_log_is_complete_and_explanation_rows_sum_to_the_total(incident, seed):
    trace = simulate_random_run(incident, seed).trace()
    entries, moments = build_event_log(trace), timeline.list_moments([trace])
    assert [entry.event for entry in entries if entry.event is not None] == [*range(len(trace.events))]
    assert {entry.moment for entry in entries} | {*build_captions(trace)} <= {*moments}
    assert {key.moment for key in find_key_moments([trace])} <= {*moments}
    assert len(explain_trips(trace)) == len(build_trip_table(trace)) == len(trace.trips)
    for explanation in (*explain_trips(trace), explain_load_loss(trace)):
        assert sum(row.mw for row in explanation.rows) == pytest.approx(explanation.total_mw, abs=0.05)


def test_trip_is_attributed_to_a_fault(storm):
    trace = storm["no_action"]
    texts = [entry.text for entry in build_event_log(trace)]
    assert "Line 169 tripped at once, at 196% of its rating." in texts
    assert "the fault on line 30 on tick 2" in explain_trips(trace)[1].sentences[1]
    for row in build_trip_table(trace):
        assert "fault on" in (row["Which goes back to"] or row["Pushed most by"])


def test_findings_rank_runs_and_compare_with_no_action(storm):
    no_action, shed, relief = (storm[name] for name in ("no_action", "greedy_shed", "redispatch_relief"))
    finding, comparison, floor = list_run_findings([no_action, shed, relief])
    assert finding.startswith(f"redispatch_relief did best, losing {format_mw(relief.lost_mw)} where greedy")
    assert f"greedy_shed made it {format_mw(shed.lost_mw - no_action.lost_mw)} worse" in comparison
    assert f"avoided {int(100 - 100 * relief.lost_mw / no_action.lost_mw)}%" in comparison
    assert format_mw(no_action.floor_mw) in floor


def test_tied_failed_or_incomparable_runs_are_not_ranked(storm):
    no_action = storm["no_action"]
    failed, other = gridcore.run("storm-0", raise_error), gridcore.run(make_incident((0, 33)))
    assert list_run_findings([no_action, no_action])[0].startswith("It is a tie")
    assert list_run_findings([no_action, other])[0].endswith("so they are not ranked.")
    assert list_run_findings([no_action, failed])[0] == "Too few of these runs finished to rank them."
    assert build_scorecard([failed])[0]["Load lost"] == "no score: failed"
    assert "policy error" in build_captions(failed)[timeline.get_last_moment(failed)]
    assert make_run_names([no_action, no_action, other]) == [
        "no_action on storm-0",
        "no_action on storm-0 (2)",
        "no_action on test",
    ]


def test_fork_diverges_at_the_fork_tick(storm):
    trace = storm["no_action"]
    explanation = explain_divergence(trace, gridcore.fork(trace, 4, "greedy_shed"))
    assert explanation.moment == timeline.encode_moment(4, "operator")
    assert explanation.sentences[0].startswith("They first differ on tick 4: no_action did nothing;")
    assert {element.kind for element in explanation.elements} == {"bus"}
    assert explain_divergence(trace, trace).moment == -1


def test_tool_call_entries_have_text_and_map_elements():
    trace = make_transcript_trace()
    get_state, relief, unknown, what_if, refused, *_ = (entry for entry in build_event_log(trace) if entry.record)
    assert get_state.text == "Looked at the grid."
    assert (relief.text, relief.elements) == ("Asked what would relieve line 169.", [("line", 169)])
    assert (unknown.kind, unknown.text) == ("tool_error", "Called “Nothing helps.”.")
    assert (what_if.text, what_if.elements) == ("What if we shed 20 MW at bus 26?", [("bus", 26)])
    assert what_if.detail.startswith("It would lose ")
    assert '"saved_mw"' in what_if.record
    assert refused.kind == "tool_error"
    assert "protected" in refused.detail
    assert "scripted" in build_scorecard([trace])[0]["About"]


def test_rounding_preserves_small_losses_and_overloads():
    assert [format_mw(value) for value in (1234.5, 12.34, 0.016, -0.0)] == ["1,234 MW", "12.3 MW", "0.02 MW", "0 MW"]
    assert [format_loading(value) for value in (100, 100.01, 100.4, 163.2)] == ["100%", "100.1%", "100.4%", "163%"]


def test_repeated_fault_is_logged_as_a_notice():
    trace = gridcore.run(make_incident((0, 5), (2, 5)))
    texts = [entry.text for entry in build_event_log(trace) if "Line 5 " in entry.text]
    assert "out for good" in texts[0] and texts[1:] == ["Line 5 was struck again, but was already out."]
    assert list(build_captions(trace).values()).count("Line 5 faulted.") == 1


@pytest.mark.parametrize(
    "plan", [[{"type": "shed_load", "bus": 5, "mw": 1}], [{"type": "open_line", "line": 1}] * 9, [7]]
)
def test_remove_schema_hints_strips_json_from_refusals(plan):
    with pytest.raises(gridcore.GridcoreError, match='"type": ') as refusal:
        gridcore.start("storm-0").commit(plan)
    message = remove_schema_hints(str(refusal.value))
    assert "{" not in message and message.endswith(".") and len(message) > 40


def test_event_log_omits_schema_hints():
    details = " ".join(entry.detail for entry in build_event_log(make_transcript_trace()))
    assert "Bus 5 is protected" in details and '{"type"' not in details


def test_grid_summary_counts_a_lone_slack_as_a_generator():
    assert "1 generator (the slack)" in format_grid_summary(make_tiny_grid([0, 10], [(0, 1, 20)]))
