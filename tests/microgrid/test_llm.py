"""The LLM controller, through the real SDK and a mock server."""

import json

import pytest

from gridcore.errors import FatalRunError
from gridcore.llm.models import get_default_model
from gridcore.microgrid import Action, Observation, advance, evaluate, play, start
from gridcore.microgrid.baselines import follow_imbalance_and_curtail
from gridcore.microgrid.llm import make_llm_controller
from tests.model_server import API_KEY, DROP_CONNECTION, ModelServer, make_reply, make_tool_call

NO_ACTION_REPLY = make_reply(make_tool_call("act"))


def make_rule_reply(body):
    observation = Observation(**json.loads(body["messages"][0]["content"][0]["text"].splitlines()[-1]))
    return make_reply("Covering the gap.", make_tool_call("act", **dict(follow_imbalance_and_curtail(observation))))


def test_prompt_has_enough_data_to_match_the_rule_controller():
    with ModelServer(make_rule_reply) as server:
        episode = play("fault_recovery", make_llm_controller(server.make_settings()), 2)
    assert episode.score == pytest.approx(play("fault_recovery", "rule", 2).score, abs=1e-3)
    assert (episode.label, episode.tokens) == (f"llm ({get_default_model()})", 30 * 120)
    assert episode.steps[0].note == "Covering the gap."
    assert API_KEY.encode() not in episode.to_bytes()


def test_malformed_call_is_reported_and_can_be_retried():
    invalid_reply = make_reply(make_tool_call("act", load_shed=30))
    valid_reply = make_reply(make_tool_call("act", load_shed=0.3))
    with ModelServer(invalid_reply, make_reply(make_tool_call("shed")), valid_reply) as server:
        (step,) = advance(start(seed=0), make_llm_controller(server.make_settings()), 1).steps
    assert (step.action, step.tokens, step.gave_up) == (Action(load_shed=0.3), 360, False)
    assert "load_shed: Input should be less than or equal to 1" in step.note


def test_exhausted_turn_limit_is_scored_and_flagged():
    with ModelServer(make_reply("Thinking."), make_reply("Still thinking."), NO_ACTION_REPLY) as server:
        controller = make_llm_controller(server.make_settings(max_turns=2))
        rows = evaluate(1, [controller, "do_nothing"], ["load_balance"]).summary
    assert [row.gave_up for row in rows] == [1, 0] and rows[0].mean_score == rows[1].mean_score


def test_episode_without_a_usable_reply_fails():
    with ModelServer(make_reply("Thinking.", stop_reason="max_tokens")) as server:
        [row] = evaluate(1, [make_llm_controller(server.make_settings(max_turns=1))], ["load_balance"]).summary
    assert (row.failed, row.unranked) == (1, True)


def test_token_budget_persists_across_pauses():
    with ModelServer(NO_ACTION_REPLY) as server:
        controller = make_llm_controller(server.make_settings(token_budget=360))
        episode = advance(advance(start(seed=0), controller, 2), controller)
        assert len(server.requests) == 3
    assert [step.gave_up for step in episode.steps] == [False] * 3 + [True] * 17


@pytest.mark.parametrize("failure", [429, 529, DROP_CONNECTION])
def test_provider_error_returns_an_unscored_partial_episode(failure):
    with ModelServer(NO_ACTION_REPLY, NO_ACTION_REPLY, failure) as server:
        episode = play("load_balance", make_llm_controller(server.make_settings(retries=0)), 0)
    assert (episode.status, episode.score, len(episode.steps)) == ("failed", None, 2)
    assert "failed at step 3" in episode.error


def test_invalid_key_stops_an_evaluation_immediately():
    with ModelServer(401) as server:
        with pytest.raises(FatalRunError):
            evaluate(50, [make_llm_controller(server.make_settings())])
        assert len(server.requests) <= 4


def test_missing_key_raises_before_any_episode():
    with pytest.raises(FatalRunError, match="ANTHROPIC_API_KEY"):
        evaluate(1, ["rule", "llm"])
