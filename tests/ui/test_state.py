"""URL state, and the handling of stale and repeated events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridcore.ui.state.history import MARKER_PARAM
from gridcore.ui.views.benchmark.url_state import BenchmarkUrlState
from gridcore.ui.views.compare.comparison import CompareUrlState
from gridcore.ui.views.risk.settings import RiskUrlState
from tests.ui.pages import click_button, find_widget, get_params, get_text

NAMES = st.text(min_size=1, max_size=8)
URL_STATES = st.one_of(
    st.builds(
        RiskUrlState,
        grid=st.none() | NAMES,
        demand=st.floats(0.01, 2),
        sample=st.sampled_from(["auto", "all"]) | st.integers(1, 10**6),
        planner=st.booleans(),
        line=st.none() | st.integers(0, 500),
    ),
    st.builds(
        CompareUrlState,
        incident=st.none() | NAMES,
        run=st.lists(st.text(max_size=8), max_size=4).map(tuple),
        tick=st.none() | st.integers(0, 99),
    ),
    st.builds(BenchmarkUrlState, new=st.booleans(), count=st.integers(1, 10_000), a=NAMES),
)


@given(URL_STATES)
def test_any_state_round_trips_through_params(state):
    assert state.parse_params(state.to_params()) == (state, None)


def test_invalid_param_is_reported_and_valid_params_are_parsed():
    state, error = RiskUrlState.parse_params({"depth": "two", "demand": "0.9", "utm_source": "x"})
    assert state == RiskUrlState(demand=0.9)
    assert "depth" in error and "'two'" in error


def test_link_error_persists_until_state_changes(open_page):
    app = open_page("incidents", outcome="bad")
    assert "outcome" in get_text(app.run().error)
    assert not find_widget(app.selectbox, "Kind").set_value("storm").run().error


def test_stale_message_changes_neither_url_state_nor_widget(open_page):
    app = open_page("control_room", incident="storm-0", policy="no_action")
    old_params, old_widgets = dict(app.query_params), app._tree.get_widget_states()
    app.button(key="watch greedy_shed").click().run()
    app.query_params = old_params
    app._run(old_widgets)
    assert get_params(app) == {"incident": "storm-0", "policy": "greedy_shed"}
    assert find_widget(app.selectbox, "Operator").value == "greedy_shed"


def test_history_navigation_is_read_once(open_page):
    app = open_page("control_room", incident="storm-0", policy="no_action")
    history_params = {"incident": "corridor-1", "policy": "by hand", MARKER_PARAM: "history.1"}
    for _ in range(2):
        app.query_params = dict(history_params)
        app.run()
        click_button(app, "Next tick")
    trace = app.session_state.control_room_state.snapshot.trace
    assert (trace.incident.id, trace.last_tick) == ("corridor-1", 2)


def test_click_is_handled_after_change_in_same_message(open_page):
    app = open_page("incidents", view="build", faults="34@0")
    find_widget(app.text_input, "Name").set_value("ice")
    click_button(app, "Save to my incidents")
    assert "Saved as ice," in get_text(app.toast)


@pytest.mark.parametrize("view", ["list", "seed"])
def test_builder_draft_survives_view_switch(open_page, view):
    app = open_page("incidents", view="build", faults="34@0,33@2", incident="ice")
    for name in (view, "build"):
        app.segmented_control[0].set_value(name).run()
    assert (get_params(app)["incident"], get_params(app)["faults"]) == ("ice", "34@0,33@2")
