"""Evaluating agent policies against a mock model server with scripted replies."""

import threading

import pytest

import gridcore
from gridcore.llm.errors import InvalidApiKeyError
from gridcore.llm.settings import ApiKey
from gridcore.studies.evaluation import evaluate, load_evaluation, tables
from gridcore.studies.evaluation.tables import describe_coverage
from tests.model_server import API_KEY, ModelServer, make_reply, make_tool_call

INCIDENTS = gridcore.suite()[:3]
DONE_REPLY = make_reply(make_tool_call("done"))


def test_usage_repeats_traces_and_the_estimate():
    confirm_calls = []
    with ModelServer(make_reply(make_tool_call("apply_actions", actions="nonsense")), DONE_REPLY) as server:
        result = evaluate(
            INCIDENTS,
            ["no_action", "agent"],
            settings=server.make_settings(),
            repeats=2,
            confirm=lambda *estimate: confirm_calls.append((*estimate, len(server.requests))),
        )
    [(runs, tokens, requests_before)] = confirm_calls
    assert runs == 6 and tokens > 6 * 1000 and requests_before == 0
    row = result.summary_rows[1]
    assert (row["tokens"], row["invalid_calls"]) == (120 * len(server.requests), 1)
    assert row["mean_lost_mw"] == result.summary_rows[0]["mean_lost_mw"]
    assert result.runs.input_tokens.sum() == 100 * len(server.requests)
    stored_trace = load_evaluation(result.directory).trace(INCIDENTS[1].id, "agent", repeat=1)
    assert (stored_trace.incident.id, stored_trace.policy.kind) == (INCIDENTS[1].id, "agent")
    files = result.directory.rglob("*.json*")
    assert not any(API_KEY.encode() in file.read_bytes() for file in files)


def test_runs_are_concurrent():
    barrier, barrier_passed = threading.Barrier(3, timeout=30), threading.Event()

    def wait_at_barrier(body):
        if not barrier_passed.is_set():
            barrier.wait()
            barrier_passed.set()
        return DONE_REPLY

    with ModelServer(wait_at_barrier) as server:
        assert evaluate(INCIDENTS, "agent", settings=server.make_settings()).failed == 0


def test_a_run_that_exhausts_its_budget_is_scored_and_flagged():
    with ModelServer(make_reply(make_tool_call("get_grid_state"))) as server:
        names = ["agent", "agent_no_guardrail", "agent_no_sensitivity"]
        result = evaluate(INCIDENTS[:1], names, settings=server.make_settings(max_turns=2))
    assert result.failed == 0 and result.summary.out_of_budget.tolist() == [1, 1, 1]
    assert [row[-1] for row in tables.build_token_table(result).rows] == ["1/1"] * 3
    assert [row[:2] for row in tables.build_ablation_table(result).rows] == [
        ("the guardrail", "0.0"),
        ("relief options", "0.0"),
    ]


def test_a_provider_failure_is_not_scored_and_is_the_only_run_retried(tmp_path):
    with ModelServer(529, DONE_REPLY) as server:
        options = {"settings": server.make_settings(), "workers": 1}
        first = evaluate(INCIDENTS, ["agent", "no_action"], out=tmp_path, **options)
        assert first.failed == 1 and "agent is unranked" in describe_coverage(first)
        assert "overloaded" in first.failures[0][1]
        assert first.trace(INCIDENTS[0].id, "agent").status == "failed"
        server.set_responses(DONE_REPLY)
        second = evaluate(INCIDENTS, ["agent", "no_action"], resume=tmp_path, **options)
        assert second.failed == load_evaluation(tmp_path).failed == 0
        assert len(server.requests) == second.runs.turns[0]
        server.set_responses(DONE_REPLY)
        evaluate(INCIDENTS, ["agent", "no_action"], resume=tmp_path, **options)
        assert not server.requests


def test_an_invalid_key_stops_the_evaluation_and_a_valid_key_resumes_it(tmp_path):
    with ModelServer(DONE_REPLY) as server:
        with pytest.raises(InvalidApiKeyError):
            evaluate("standard", "agent", settings=server.make_settings(key=ApiKey("no")), out=tmp_path)
        assert len(server.requests) <= 4
        for change, message in (({"model": "other"}, "not other"), ({"max_turns": 3}, "has changed")):
            with pytest.raises(gridcore.InputError, match=message):
                evaluate("standard", "agent", settings=server.make_settings(**change), resume=tmp_path)
        server.set_responses(*[DONE_REPLY] * 20, 401)
        with pytest.raises(InvalidApiKeyError):
            evaluate("standard", "agent", settings=server.make_settings(), resume=tmp_path, workers=1)
    assert len(server.requests) == 21
    assert (load_evaluation(tmp_path).runs.status == "ok").sum() >= 2
