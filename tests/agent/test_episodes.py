"""Agent runs through the real SDK. Every reply is scripted: no model is called."""

import json
from typing import get_args

import pytest
from anthropic.types import StopReason

import gridcore
from gridcore.llm.models import get_default_model
from gridcore.llm.settings import ApiKey
from gridcore.simulation.events import MessageEvent, RefusalEvent, ToolCallEvent
from gridcore.traces.model import TRACE_FORMAT
from tests.builders import make_incident
from tests.model_server import API_KEY, DROP_CONNECTION, HANG, make_reply, make_tool_call

DONE_REPLY = make_reply(make_tool_call("done"))


def make_shed_actions(bus, mw):
    return [{"type": "shed_load", "bus": bus, "mw": mw}]


def make_shed_call(bus, mw, tool="apply_actions"):
    return make_tool_call(tool, actions=make_shed_actions(bus, mw), reason="It relieves line 1.")


RELIEVING_CALL = make_shed_call(1, 20)
RELIEVING_REPLY = make_reply(RELIEVING_CALL)


def get_tool_calls(trace):
    return [(event.tool, event.is_error) for event in trace.get_events(ToolCallEvent)]


def test_successful_run_records_calls_messages_and_usage(run_agent, server):
    trace = run_agent(
        make_reply("Line 1 is overloaded.", make_tool_call("relief_options", line=1), cache_read_input_tokens=7),
        make_reply(make_shed_call(1, 20, "what_if"), cache_creation_input_tokens=3),
        RELIEVING_REPLY,
    )
    assert (trace.status, trace.lost_mw, trace.trips) == ("ok", pytest.approx(20), [])
    assert get_tool_calls(trace) == [("relief_options", False), ("what_if", False), ("apply_actions", False)]
    relief, what_if, _ = trace.get_events(ToolCallEvent)
    assert (relief.lines, what_if.buses) == ((1,), (1,))
    assert json.loads(what_if.result)["saved_mw"] == 80
    assert trace.get_events(MessageEvent)[0].text == "Line 1 is overloaded."
    assert (trace.policy.kind, trace.policy.model) == ("agent", get_default_model())
    assert (trace.policy.usage.turns, trace.policy.usage.tokens) == (3, 370)
    assert trace.policy.prompt_hash
    assert not gridcore.verify(TRACE_FORMAT.load(trace.to_bytes(), "trace"))
    first_request = server.requests[0]
    assert first_request["system"][0]["cache_control"] == first_request["cache_control"] == {"type": "ephemeral"}
    assert '"line":1' in first_request["messages"][0]["content"][0]["text"]
    assert [tool["name"] for tool in first_request["tools"]] == [
        *("get_grid_state", "relief_options", "what_if", "apply_actions", "done")
    ]


def test_parallel_calls_are_answered_and_only_the_first_plan_is_committed(run_agent, server):
    query_reply = make_reply(make_tool_call("get_grid_state", bus=1), make_shed_call(1, 5, "what_if"))
    double_plan_reply = make_reply(RELIEVING_CALL, make_shed_call(1, 30))
    trace = run_agent(query_reply, double_plan_reply)
    results = server.requests[1]["messages"][-1]["content"]
    assert [block["tool_use_id"] for block in results] == [block["id"] for block in query_reply["content"]]
    assert trace.lost_mw == pytest.approx(20)
    assert "1 more of its calls did not run" in trace.get_events(MessageEvent)[-1].text


@pytest.mark.parametrize(
    "malformed_call",
    [
        make_tool_call("apply_actions", actions=json.dumps(make_shed_actions(1, 20))),
        make_tool_call("apply_actions", actions=[{"type": "shed", "bus": 1, "mw": 20}]),
        make_tool_call("apply_actions", actions=make_shed_actions(1, float("nan"))),
        make_tool_call("apply_actions", actions=make_shed_actions("\ud800", 20)),
        make_tool_call("apply_actions", actions=json.loads("[" * 300 + "]" * 300)),
        make_tool_call("what_if", plan=make_shed_actions(1, 20)),
    ],
)
def test_malformed_call_returns_usage_and_can_be_retried(run_agent, server, malformed_call):
    trace = run_agent(make_reply(malformed_call), RELIEVING_REPLY)
    [result] = server.requests[1]["messages"][-1]["content"]
    assert result["is_error"] and '{"type": "shed_load", "bus": <id>' in result["content"]
    assert (trace.lost_mw, trace.policy.usage.invalid_calls) == (pytest.approx(20), 1)
    assert TRACE_FORMAT.load(trace.to_bytes(), "trace").events == trace.events


@pytest.mark.parametrize("policy", ["agent", "agent_no_guardrail"])
def test_shedding_at_a_protected_bus_is_refused(run_agent, policy):
    trace = run_agent(make_reply(make_shed_call(2, 10)), RELIEVING_REPLY, policy=policy)
    [refusal] = trace.get_events(RefusalEvent)
    assert refusal.by == "rules" and "Bus 2 is protected" in refusal.message
    assert (trace.lost_mw, trace.protected_lost_mw) == (pytest.approx(20), 0)


def test_harmful_plan_is_refused_only_with_the_guardrail(run_agent):
    harmful_reply = make_reply(make_shed_call(3, 30))
    trace = run_agent(harmful_reply, RELIEVING_REPLY)
    assert [refusal.by for refusal in trace.get_events(RefusalEvent)] == ["guardrail"]
    assert (trace.policy.usage.guardrail_refusals, trace.policy.usage.invalid_calls) == (1, 0)
    assert trace.lost_mw == pytest.approx(20)
    assert run_agent(harmful_reply, RELIEVING_REPLY, policy="agent_no_guardrail").lost_mw == pytest.approx(50)


def test_no_sensitivity_variant_omits_relief_options(run_agent, server):
    trace = run_agent(
        make_reply(make_tool_call("relief_options", line=1)), RELIEVING_REPLY, policy="agent_no_sensitivity"
    )
    assert get_tool_calls(trace)[0] == ("relief_options", True)
    assert "relief_options" not in json.dumps(server.requests[0])


def test_reply_without_a_tool_call_gets_a_notice(run_agent, server):
    trace = run_agent(make_reply("I would shed some load."), make_reply(), RELIEVING_REPLY)
    assert "Call a tool" in server.requests[1]["messages"][-1]["content"][0]["text"]
    assert trace.lost_mw == pytest.approx(20)


def test_exhausted_turn_limit_is_scored_and_flagged(run_agent, server):
    trace = run_agent(make_reply(make_tool_call("get_grid_state")))
    assert (trace.status, trace.lost_mw) == ("ok", pytest.approx(100))
    assert (trace.policy.usage.out_of_turns, len(server.requests)) == (2, 16)


def test_exhausted_token_budget_stops_requests(run_agent, server):
    trace = run_agent(make_reply(make_tool_call("get_grid_state")), token_budget=300)
    assert (trace.status, trace.lost_mw) == ("ok", pytest.approx(100))
    assert trace.policy.usage.out_of_tokens and len(server.requests) == 3


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (401, "rejected the API key"),
        (429, "rate limit"),
        (529, "overloaded"),
        (500, "HTTP 500"),
        (HANG, "did not answer within 2 s"),
        (DROP_CONNECTION, "connection"),
        (b"<html>", "not a message"),
    ],
)
def test_provider_error_returns_an_unscored_partial_trace(run_agent, response, cause):
    trace = run_agent(make_reply(make_tool_call("relief_options", line=1)), response, timeout_seconds=2)
    assert (trace.status, trace.lost_mw) == ("failed", None)
    assert cause in trace.error
    assert get_tool_calls(trace) == [("relief_options", False)] and trace.policy.usage.turns == 1
    assert API_KEY.encode() not in trace.to_bytes()
    assert not gridcore.verify(trace)


def test_only_transient_errors_are_retried(run_agent, server):
    assert run_agent(429, 529, RELIEVING_REPLY, retries=2).lost_mw == pytest.approx(20)
    assert run_agent(401, retries=2).status == "failed" and len(server.requests) == 1


# The expected load loss when a reply that sheds 20 MW has each stop reason, and the next reply calls `done`.
LOST_MW_BY_STOP_REASON = {
    "tool_use": 20,
    "end_turn": 20,
    "stop_sequence": 20,
    "pause_turn": 20,
    "max_tokens": 100,
    "schema_enforcement_failed": 100,
    "model_context_window_exceeded": None,
    "refusal": None,
}


@pytest.mark.parametrize("stop_reason", get_args(StopReason))
def test_every_sdk_stop_reason_is_handled(run_agent, stop_reason):
    trace = run_agent(make_reply(RELIEVING_CALL, stop_reason=stop_reason), DONE_REPLY)
    assert trace.lost_mw == pytest.approx(LOST_MW_BY_STOP_REASON[stop_reason])
    assert trace.policy.usage.out_of_tokens == (stop_reason == "model_context_window_exceeded")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (make_reply({"type": "thinking", "thinking": "…"}, stop_reason="max_tokens"), "at 16,000 tokens"),
        (make_reply("I would shed some load."), "stopped with end_turn"),
        (make_reply(make_tool_call("shed", bus=1)), "stopped with tool_use"),
    ],
)
def test_run_without_a_usable_reply_fails(run_agent, server, response, cause):
    trace = run_agent(response)
    assert (trace.status, trace.lost_mw) == ("failed", None)
    assert "never produced a usable tool call" in trace.error and cause in trace.error
    assert server.requests[0]["max_tokens"] == 16_000
    assert not gridcore.verify(TRACE_FORMAT.load(trace.to_bytes(), "trace"))
    assert run_agent(response, DONE_REPLY, max_turns=1).lost_mw == pytest.approx(100)


def test_model_refusal_error_includes_stop_details(run_agent):
    details = {"type": "refusal", "category": "cyber", "explanation": "It concerns a power grid."}
    trace = run_agent(make_reply(stop_reason="refusal") | {"stop_details": details})
    assert "category: cyber; explanation: It concerns a power grid" in trace.error


def test_paused_turn_resumes_without_a_user_message(run_agent, server):
    assert run_agent(make_reply("Thinking.", stop_reason="pause_turn"), RELIEVING_REPLY).lost_mw == pytest.approx(20)
    assert server.requests[1]["messages"][-1]["role"] == "assistant"


def test_unknown_stop_reason_fails_the_run(run_agent):
    assert "unknown stop reason" in run_agent(make_reply(make_tool_call("done"), stop_reason="novel")).error


def test_key_and_base_url_default_to_environment_variables(grid, server, monkeypatch):
    assert "ANTHROPIC_API_KEY" in gridcore.run(make_incident((0, 0)), "agent", grid=grid).error
    server.set_responses(RELIEVING_REPLY)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    assert gridcore.run(make_incident((0, 0)), "agent", grid=grid).lost_mw == pytest.approx(20)


def test_key_is_hidden_in_str_and_repr(server):
    assert gridcore.ModelSettings(key=API_KEY).resolve_key().get_secret_value() == API_KEY
    assert API_KEY not in f"{gridcore.ModelSettings(key=API_KEY)} {server.make_settings()!r} {ApiKey(API_KEY)}"


def test_request_does_not_depend_on_future_faults(server):
    def get_first_request(*later_faults):
        server.set_responses(DONE_REPLY)
        incident = make_incident((0, 30), (0, 39), *later_faults, incident_id=str(later_faults))
        gridcore.run(incident, "agent", settings=server.make_settings())
        return server.requests[0]

    assert get_first_request() == get_first_request((2, 7), (3, 50))
