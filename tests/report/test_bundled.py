import pytest

import gridcore
from gridcore.report.bundled import BUNDLED_RUNS, list_bundled_replays


@pytest.mark.parametrize("name", list_bundled_replays())
def test_bundled_replay_verifies_and_matches_a_new_run(name):
    trace = gridcore.load_trace(list_bundled_replays()[name])
    assert gridcore.verify(trace) == []
    assert trace.grid == gridcore.load_grid()
    if trace.policy.kind == "mcp":
        assert trace.policy.name == "model-played over MCP"
    else:
        assert trace.label in BUNDLED_RUNS[trace.incident.id]
        new_trace = gridcore.run(trace.incident, trace.label)
        # The planner may choose another optimum on another processor or HiGHS version.
        tolerance_mw = 0.05 * gridcore.run(trace.incident).lost_mw if trace.label == "planner" else 0.5
        assert new_trace.lost_mw == pytest.approx(trace.lost_mw, abs=tolerance_mw)
