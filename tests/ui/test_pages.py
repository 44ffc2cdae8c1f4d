"""The Incidents page, the Control room and About, without a browser."""

import pytest

import gridcore
from gridcore.grid.catalog import load_bundled_grid
from gridcore.scenarios.incident import Incident
from gridcore.simulation.scenario import Scenario
from gridcore.studies import registry
from gridcore.ui.state.run_snapshot import load_snapshot
from gridcore.ui.storage import incident_repository, trace_repository
from gridcore.ui.views.incidents.files import open_uploaded_file, save_visitor_incident
from tests.ui.pages import click_button, find_widget, get_text, open_menu


def get_error_text(app):
    return get_text(app.error)


def get_metrics(app):
    return {metric.label.replace("\\", ""): metric.value for metric in app.metric}


@pytest.mark.parametrize(
    ("page", "params", "message"),
    [
        ("control_room", {"incident": "nope"}, "'nope'"),
        ("control_room", {"incident": "storm-0", "policy": "nope"}, "Unknown policy 'nope'"),
        ("control_room", {"incident": "storm-0", "policy": "agent"}, "A link cannot start"),
        ("control_room", {"incident": "storm-0", "policy": "os:getcwd"}, "Unknown policy"),
        ("control_room", {"faults": "9999@0"}, "9999"),
        ("control_room", {"incident": "storm-0", "tick": "x"}, "tick"),
        ("control_room", {"trace": "saved:nope"}, "not among yours"),
        ("control_room", {"grid": "network.m"}, "network.m"),
        ("incidents", {"incident": "nope"}, "Unknown incident 'nope'"),
        ("incidents", {"view": "build", "faults": "9999@0"}, "9999"),
        ("incidents", {"grid": "nope"}, "nope"),
    ],
)
def test_invalid_link_shows_specific_error(open_page, page, params, message):
    assert message in get_error_text(open_page(page, **params))


def test_shared_server_rejects_rules_over_limit(open_page, shared_server):
    app = open_page("control_room", incident="storm-0", rules='{"relay_delay_ticks":100}')
    assert "relay_delay_ticks" in get_error_text(app)


def test_click_with_stale_url_does_not_rewind_run(open_page):
    initial_params = {"incident": "storm-0", "policy": "by hand"}
    app = open_page("control_room", **initial_params)
    for _ in range(3):
        app.query_params = dict(initial_params)
        click_button(app, "Next tick")
    assert app.session_state.control_room_state.snapshot.trace.last_tick == 3


def test_registered_policy_is_scored_and_its_failure_reported(open_page, monkeypatch):
    def failing_policy(situation):
        raise ValueError("test failure")

    monkeypatch.setattr(registry, "_registered_specs", {})
    registry.register_policy(failing_policy)
    scores = get_metrics(open_page("control_room"))
    assert (scores["failing_policy"], "The floor" in scores) == ("Failed", True)
    with pytest.raises(gridcore.GridcoreError, match="failing_policy raised ValueError: test failure"):
        load_snapshot({"incident": "storm-0", "policy": "by hand"}).draft_suggestion("failing_policy")


def test_incidents_saved_under_same_name_get_distinct_ids():
    grid = load_bundled_grid()
    first, second = (Scenario(Incident(id="ice", faults=[{"tick": 0, "line": line}]), grid) for line in (1, 2))
    assert [save_visitor_incident(scenario) for scenario in (first, second) * 2] == ["ice", "ice 2"] * 2
    assert len(incident_repository.list_incidents(grid)) == 2


def test_unsupported_file_error_lists_supported_types():
    with pytest.raises(gridcore.GridcoreError, match="not an incident, a suite or a trace"):
        open_uploaded_file(b'{"_class": "pandapowerNet"}', "net.json", load_bundled_grid())


def test_edited_trace_is_shown_with_warning(open_page):
    original = gridcore.run("storm-0")
    edited = original.model_copy(update={"floor_mw": original.floor_mw + 1})
    pages = (open_page("control_room", trace=trace_repository.save_trace(trace)) for trace in (original, edited))
    assert [len(app.warning) for app in pages] == [0, 1]


def test_edit_opens_copy_in_builder(open_page):
    app = open_page("incidents", incident="storm-0")
    click_button(app, "Edit")
    ticks = {widget.label: widget.value for widget in app.number_input if "Tick" in widget.label}
    faults = gridcore.run("storm-0").incident.faults
    assert ticks == {f"Tick of line {fault.line}": fault.tick for fault in faults}
    assert app.text_input[0].value == "storm-0 (edited)"


def test_about_page_shows_version_agent_status_and_counts(open_page):
    before = get_metrics(open_page("about"))
    open_page("control_room", incident="storm-31415")
    after = get_metrics(open_page("about"))
    assert (after["Version"], after["The agent"]) == (gridcore.__version__, "Off")
    assert int(after["Visits"]) == int(before["Visits"]) + 2
    assert int(after["Runs"]) > int(before["Runs"])


def test_plan_refusal_is_shown_without_schema_hints(open_page):
    app = open_page("control_room", incident="storm-0", policy="by hand")
    page_state = app.session_state.control_room_state
    invalid_plan = gridcore.Plan(actions=[gridcore.ShedLoad(bus=5, mw=1)])
    page_state.snapshot = page_state.snapshot.store_successor(page_state.snapshot.trace, invalid_plan)
    click_button(app.run(), "Commit the plan")
    expected = "Action 1 is refused. Bus 5 is protected: no load may be shed there."
    assert get_error_text(app) == get_text(app.toast) == expected


def test_protecting_a_bus_preserves_standard_incidents(open_page):
    app = open_menu(open_page("incidents", incident="storm-0"), "grid")
    find_widget(app.multiselect, "Protected buses").set_value([12]).run()
    assert "storm-0" in app.subheader[0].value.replace("\\", "")
    assert len(app.dataframe[0].value) == len(gridcore.suite())


def test_line_filter_narrows_list_and_can_be_cleared(open_page):
    app = open_page("incidents", line="33")
    assert len(app.dataframe[0].value) == sum(33 in incident.lines for incident in gridcore.suite())
    find_widget(app.selectbox, "Failing line").set_value("").run()
    assert len(app.dataframe[0].value) == len(gridcore.suite())
