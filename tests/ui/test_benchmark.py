"""The Benchmark page. Every model reply is scripted."""

import re

import pytest

import gridcore
from gridcore._utils.files import get_data_directory
from gridcore.policies.baselines import shed_nearby_load
from gridcore.policies.protocol import PolicySpec
from gridcore.report.evaluation_charts import build_ranking_chart
from gridcore.report.figures import chart_image
from gridcore.simulation.events import PlanEvent
from gridcore.studies import registry
from gridcore.studies.evaluation.storage import load_standard_evaluation, parse_evaluation, serialize_evaluation
from gridcore.ui.storage import trace_repository
from gridcore.ui.views.benchmark import display, files, launcher, storage
from gridcore.ui.views.benchmark.tabs import VIEWS
from tests.evaluations import make_synthetic_evaluation
from tests.model_server import API_KEY, ModelServer, make_reply, make_tool_call
from tests.ui.pages import click_button, find_widget, get_params, get_text, open_menu

SMALL_PARAMS = {"new": "1", "suite": "seeded", "count": "6", "policy": ["no_action", "greedy_shed"]}


def get_page_text(app):
    return get_text(app.error, app.warning, app.info, app.success, app.caption, app.get("html"))


def round_trip_evaluation(result):
    return storage.open_evaluation(storage.save_evaluation(result))


def test_default_view_shows_bundled_results_without_running(open_page):
    app, best_policy = open_page("benchmark"), load_standard_evaluation().ranking[0]
    assert app.metric[0].value == best_policy
    assert "0 of 250 runs failed" in get_page_text(app)
    assert not list(get_data_directory().rglob("*.jsonl"))


@pytest.mark.parametrize(
    "lost_mw",
    [
        {"a": [1, 2], "b": [5, None]},
        {"a": [None, None]},
        {"a": [[1, 2], [3, 4]], "floor_mw": [1, 1]},
        {"Kind": [1, 2], "Floor": [3, 4]},
    ],
    ids=["a failed run", "nothing scored", "one policy, repeated", "policy names equal to column names"],
)
def test_every_view_renders_any_evaluation(open_page, lost_mw):
    key = storage.save_evaluation(make_synthetic_evaluation([9, 9], **lost_mw))
    for view in VIEWS:
        app = open_page("benchmark", result=key, view=view)
        assert not app.error and app.segmented_control[0].value == view
        assert app.info or app.dataframe or "<table" in get_page_text(app)


def test_link_fills_form_and_only_a_click_starts_evaluation(open_page):
    app = open_page("benchmark", **SMALL_PARAMS, reserve_pct="20")
    assert "12 runs." in get_page_text(app) and not storage.EVALUATIONS.list_entries()
    click_button(app, "Run")
    [entry] = storage.EVALUATIONS.list_entries()
    incidents = gridcore.seeded_suite(6, first_seed=1000)
    expected = gridcore.evaluate(incidents, SMALL_PARAMS["policy"], rules=gridcore.Rules(reserve_pct=20))
    actual = storage.open_evaluation(entry.key).result
    assert actual.runs.lost_mw.equals(expected.runs.lost_mw)
    assert "0 of 12 runs failed" in get_page_text(app) and not app.multiselect
    assert "0 of 12 runs failed" in get_page_text(open_page("benchmark", **get_params(app)))


def test_deleting_results_falls_back_to_bundled_results(open_page):
    app = open_page("benchmark", result=storage.save_evaluation(make_synthetic_evaluation([9], a=[1])))
    click_button(open_menu(app, "Export or open"), "Delete these results")
    assert "0 of 250 runs failed" in get_page_text(app) and not app.info
    assert not storage.EVALUATIONS.list_entries()
    click_button(app, "Undo delete")
    assert len(storage.EVALUATIONS.list_entries()) == 1


def test_other_visitor_gets_form_params_but_not_results(open_page, shared_server):
    first = open_page("benchmark", **SMALL_PARAMS)
    click_button(first, "Run")
    second = open_page("benchmark", **get_params(first))
    assert "not among yours" in get_page_text(second) and "0 of 250 runs failed" in get_page_text(second)
    assert find_widget(second.multiselect, "Policies").value == SMALL_PARAMS["policy"]
    assert find_widget(second.number_input, "Incidents").value == 6


def test_link_with_other_visitors_suite_selects_no_suite(open_page, shared_server):
    app = open_page("benchmark", result="0" * 16, suite="1" * 16)
    assert "That suite is not among yours" in get_page_text(app)
    assert find_widget(app.selectbox, "Suite").value is None
    assert "Run" not in [button.label for button in app.button]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"count": "5000"}, "allows 2,500 runs"),
        ({"count": "200", "robustness": "1"}, "allows 2,500 runs"),
        ({"count": "200", "policy": "agent"}, "allows 150 runs of a model"),
        ({"count": "many"}, "count: Input should be a valid integer"),
        ({"policy": "mine.py:mine"}, "Unknown policy"),
    ],
)
def test_shared_server_reports_reason_for_rejection(open_page, shared_server, params, message):
    assert message in get_page_text(open_page("benchmark", **SMALL_PARAMS | params))


def test_shared_server_interrupts_long_evaluation_and_resumes_it(open_page, shared_server, monkeypatch):
    app = open_page("benchmark", **SMALL_PARAMS)
    with monkeypatch.context() as patch:
        patch.setattr(launcher, "MAX_SHARED_SECONDS", -1)
        click_button(app, "Run")
        assert "press Run to go on" in get_page_text(app)
    assert "This was interrupted" in get_page_text(app.run())
    click_button(app, "Run")
    assert "0 of 12 runs failed" in get_page_text(app)
    assert not list(get_data_directory().rglob("*.jsonl"))


def test_agent_requires_key_shows_cost_estimate_and_stores_traces(open_page, monkeypatch):
    params = SMALL_PARAMS | {"count": "2", "policy": ["agent", "no_action"]}
    app_without_key = open_page("benchmark", **params)
    assert next(button for button in app_without_key.button if button.label == "Run").disabled
    with ModelServer(make_reply(make_tool_call("done"))) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        app = open_page("benchmark", **params, view="cost")
        assert re.search(r"2 of them call the model, for an estimated \*\*[\d,]+ tok", get_page_text(app))
        assert not server.requests
        click_button(app, "Run")
    assert f">{120 * len(server.requests):,}<" in get_page_text(app)
    view = storage.open_evaluation(storage.EVALUATIONS.list_entries()[0].key)
    reference, name = view.get_run_references(1, ["agent", "no_action"])
    assert reference.startswith("recent:") and name == "no_action"
    assert API_KEY not in serialize_evaluation(view.result, "all.json").decode()


def test_run_reference_replays_recorded_actions_not_current_code(monkeypatch):
    def custom_policy(situation):
        return shed_nearby_load(situation)

    result = gridcore.evaluate(["storm-0"], ["no_action", custom_policy])
    expected_mw = result.runs.lost_mw[1]
    view = round_trip_evaluation(result)
    monkeypatch.setitem(
        registry._registered_specs, "custom_policy", PolicySpec("custom_policy", lambda: lambda _: None)
    )
    reference, no_action_reference = view.get_run_references(0, ["custom_policy", "no_action"])
    trace = trace_repository.get_trace(reference)
    assert (trace.label, trace.lost_mw, no_action_reference) == ("custom_policy", expected_mw, "no_action")
    assert expected_mw != gridcore.run("storm-0").lost_mw
    assert "over its rating" in trace.get_events(PlanEvent)[0].reason
    briefing = files._build_briefing(view, files._make_example_loader(view)).decode()
    assert f"custom_policy lost {expected_mw:,.0f} MW" in briefing


def test_run_reference_is_policy_name_only_if_actions_still_match():
    result = gridcore.evaluate(["storm-0"], ["greedy_shed"])
    data, expected_mw = serialize_evaluation(result, "r.json"), result.runs.lost_mw[0]
    assert round_trip_evaluation(result).get_run_references(0, ["greedy_shed"]) == ["greedy_shed"]
    renamed = parse_evaluation(data.replace(b"greedy_shed", b"planner"), "r.json")
    [reference] = round_trip_evaluation(renamed).get_run_references(0, ["planner"])
    assert trace_repository.get_trace(reference).lost_mw == expected_mw


def test_record_that_does_not_replay_is_rejected():
    view = round_trip_evaluation(gridcore.evaluate(["storm-0"], "no_action"))
    view.result.run_table.source = view.result.run_table.source.replace(b'"lost_mw":9', b'"lost_mw":1')
    with pytest.raises(gridcore.InputError, match=r"actions lose 933\.2 MW, and its record has 1"):
        view.get_run_references(0, ["no_action"])


def test_exported_chart_names_suite_and_grid():
    chart = display._make_export_chart(build_ranking_chart, load_standard_evaluation(), (), "Load lost")
    assert b"Suite standard on case118" in chart_image(chart, "svg")
