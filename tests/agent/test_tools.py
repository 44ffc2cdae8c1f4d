import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcore
from gridcore.agent.tools import AgentFeatures, DecisionPoint, ToolErrorCounts
from gridcore.traces.model import TRACE_FORMAT
from tests.builders import incidents, make_incident


def make_decision_point(simulator):
    return DecisionPoint(gridcore.Situation.from_simulator(simulator), AgentFeatures(), ToolErrorCounts())


def call_tool(simulator, tool, **arguments):
    result = make_decision_point(simulator).call_tool(tool, arguments)
    assert not result.is_error, result.text
    return json.loads(result.text)


def test_grid_state_includes_timers_islands_headroom_and_earlier_plans(grid):
    simulator = gridcore.start(make_incident((0, 0), (1, 3)), grid=grid)
    [overload] = call_tool(simulator, "get_grid_state")["overloads"]
    assert (overload["line"], overload["excess_mw"], overload["trips_in"]) == (1, 20, 1)
    simulator.commit(gridcore.ShedLoad(bus=1, mw=5))
    simulator.advance()
    state = call_tool(simulator, "get_grid_state")
    assert [(entry["timer"], entry["trips_in"]) for entry in state["overloads"]] == [(1, 0)]
    assert [(island["buses"], island["headroom_mw"]) for island in state["islands"]] == [
        ([0, 1, 2], 130 * 1.25 - 95),
        ([3], 0),
    ]
    assert state["your_earlier_plans"][0]["actions"] == [{"type": "shed_load", "bus": 1, "mw": 5}]
    assert (state["lost_mw"], state["if_you_do_nothing"]["lost_mw"]) == (35, 130)


def test_shedding_effect_matches_the_simulated_flow_change():
    simulator = gridcore.start(make_incident((0, 30), (0, 39)))
    overload = simulator.state.overloads[0]
    options = call_tool(simulator, "relief_options", line=overload.line)["shedding"]
    assert len(options) > 3
    for option in options:
        trial = gridcore.start(simulator.incident)
        trial.commit(gridcore.ShedLoad(bus=option["bus"], mw=1))
        change_mw = abs(trial.state.point.flow_mw[overload.line]) - abs(overload.flow_mw)
        assert option["effect"] == pytest.approx(change_mw, abs=1e-3)


@given(incidents)
def test_actions_at_the_printed_limits_are_valid(incident):
    simulator = gridcore.start(incident)
    state = call_tool(simulator, "get_grid_state")
    assert len(json.dumps(state)) < 10_000
    gen = state["generators"][0]
    actions = [{"type": "redispatch", "gen": gen["gen"], "mw": gen["ceiling_mw"]}]
    for load in state["loads_nearby"][:3]:
        mw = min(load["sheddable_mw"], 120)
        actions.append({"type": "shed_load", "bus": load["bus"], "mw": mw})
    assert "saved_mw" in call_tool(simulator, "what_if", actions=actions)


field_names = st.sampled_from(["actions", "type", "bus", "line", "gen", "mw", "reason", "open_line"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | field_names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(field_names, inner, max_size=3),
)


@given(st.sampled_from([*AgentFeatures().tool_specs, "no_such_tool"]), json_values)
def test_any_call_is_recorded_and_leaves_the_grid_unchanged(tool, arguments):
    simulator = gridcore.start(make_incident((0, 30), (0, 39)))
    flows = simulator.state.point.flow_mw.tolist()
    result = make_decision_point(simulator).call_tool(tool, arguments)
    assert simulator.state.point.flow_mw.tolist() == flows
    trace = TRACE_FORMAT.load(simulator.trace().to_bytes(), "trace")
    assert [event.result for event in trace.events if event.type == "tool_call"] == [result.text]
