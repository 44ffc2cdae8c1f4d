"""The preview of one incident: its faults, its loss with no action, and links to other pages."""

from collections.abc import Callable

import streamlit as st

from gridcore._utils.formatting import format_mw
from gridcore.report.outcome import format_demand_share
from gridcore.simulation.operator import HUMAN_OPERATOR
from gridcore.simulation.scenario import Scenario
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement, show_grid_map
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state import links
from gridcore.ui.storage import trace_repository
from gridcore.ui.storage.incident_catalog import describe_incident, format_kind_title
from gridcore.ui.views.incidents import files
from gridcore.ui.views.incidents.draft import edit_copy


def show_preview(scenario: Scenario, map_height: int) -> None:
    incident = scenario.incident
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            title = f"{escape_markdown(format_kind_title(incident))} :gray[· {escape_markdown(incident.id)}]"
            st.subheader(title, anchor=False)
            help_text = "Open a copy under Build your own."
            widgets.show_button("Edit", edit_copy, scenario, icon=":material/edit:", help=help_text)
            files.show_save_menu(scenario)
        st.markdown(f"{describe_incident(incident)} {describe_consequence(scenario)}")
        show_run_links(scenario)
        show_fault_map(scenario, map_height)


def describe_consequence(scenario: Scenario) -> str:
    """Return a Markdown sentence on the trips and the load lost under `no_action`."""
    no_action = trace_repository.get_policy_trace(scenario, "no_action")
    if no_action.lost_mw is None:
        return f"The run fails: {escape_markdown(no_action.error)}"
    trip_count = len(no_action.trips)
    trips = {0: "no other line trips", 1: "1 more line trips"}.get(trip_count, f"{trip_count} more lines trip")
    if no_action.lost_mw < 0.05:
        return f"With no action, {trips} and **no load is lost**."
    share = format_demand_share(no_action, no_action.lost_mw)
    return f"With no action, {trips} and :red[**{format_mw(no_action.lost_mw)}**] goes dark, {share} of all load."


def show_run_links(scenario: Scenario) -> None:
    with st.container(horizontal=True):
        links.make_control_room_link(scenario).show_button("Watch the cascade", ":material/play_arrow:", primary=True)
        links.make_control_room_link(scenario, HUMAN_OPERATOR.name).show_button("Take the controls", ":material/tune:")
        compare_link = links.make_compare_link(scenario, trace_repository.DEFAULT_COMPARISON_POLICIES)
        compare_link.show_button("Compare policies", ":material/compare:")


def show_fault_map(scenario: Scenario, height: int, on_click: Callable[[MapElement], None] | None = None) -> None:
    grid, incident = scenario.grid, scenario.incident
    marks = {MapElement("line", fault.line): f"tick {fault.tick}" for fault in incident.faults}
    show_grid_map(
        grid,
        key="map",
        highlights=marks,
        faulted=incident.lines,
        on_click=on_click,
        height=height,
        viewport_offset=768 - height,
    )
