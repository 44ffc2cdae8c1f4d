"""The editor that builds an incident from lines clicked on the map."""

from functools import partial

import streamlit as st

from gridcore._utils.limits import MAX_DEMAND, MAX_FAULT_TICK
from gridcore.grid.model import Grid
from gridcore.simulation.scenario import Scenario
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement
from gridcore.ui.components.text import capture_errors
from gridcore.ui.views.incidents import files
from gridcore.ui.views.incidents.draft import IncidentDraft, load_draft, update_draft
from gridcore.ui.views.incidents.preview import describe_consequence, show_fault_map, show_run_links
from gridcore.ui.views.incidents.url_state import IncidentsUrlState


def show_builder(state: IncidentsUrlState, grid: Grid) -> None:
    draft = load_draft(state, grid)
    settings_column, map_column = st.columns([1, 2], gap="medium")
    with settings_column:
        _show_settings(draft, grid)
        _show_faults(draft, grid)
    scenario = Scenario(draft.to_incident(grid), grid)

    def toggle_clicked_line(element: MapElement) -> None:
        if element.kind == "line" and grid.branches.in_service[grid.line_position(element.id)]:
            update_draft(grid, lambda draft: draft.toggle_fault(element.id))

    with map_column, st.container(border=True, gap="xsmall"):
        with st.container(height=90, border=False, gap="xsmall"), capture_errors():
            if draft.ticks:
                st.markdown(describe_consequence(scenario))
                with st.container(horizontal=True):
                    show_run_links(scenario)
                    files.show_save_menu(scenario)
            else:
                st.subheader("Click the lines that should fail", anchor=False)
                st.caption("Click one again to spare it. Most cascades take two or more.")
        show_fault_map(scenario, 430, toggle_clicked_line)


def _show_settings(draft: IncidentDraft, grid: Grid) -> None:
    def set_field(name: str, value: object) -> None:
        update_draft(grid, lambda draft: setattr(draft, name, value))

    with st.container(horizontal=True, wrap=False):
        widgets.show_text_input("Name", draft.name, partial(set_field, "name"), max_chars=200)
        widgets.show_number_input(
            "Demand, %",
            max(draft.demand_pct, 1.0),
            partial(set_field, "demand_pct"),
            min_value=1.0,
            max_value=100 * MAX_DEMAND,
            step=1.0,
            format="%.1f",
            width=140,
        )


def _show_faults(draft: IncidentDraft, grid: Grid) -> None:
    def add_typed_line() -> None:
        if (line := st.session_state.new_fault_line) is not None:
            update_draft(grid, lambda draft: draft.add_fault(line))

    def set_tick(line: int, tick: int) -> None:
        update_draft(grid, lambda draft: draft.ticks.update({line: tick}))

    with (
        st.form("add", border=False, clear_on_submit=True),
        st.container(horizontal=True, vertical_alignment="bottom", wrap=False),
    ):
        st.number_input("Line", 0, value=None, placeholder="By id, or click the map", key="new_fault_line")
        widgets.show_button("Add fault", add_typed_line, submit=True, width=140)
    with st.container(height=385, border=False, gap="xsmall"):
        for line, tick in draft.ticks.items():
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(f"**Line {line}** fails at tick", width="stretch")
                widgets.show_number_input(
                    f"Tick of line {line}",
                    tick,
                    partial(set_tick, line),
                    min_value=0,
                    max_value=MAX_FAULT_TICK,
                    label_visibility="collapsed",
                    width=130,
                )
                widgets.show_button(
                    "",
                    update_draft,
                    grid,
                    partial(IncidentDraft.remove_fault, line=line),
                    name=f"spare_{line}",
                    help=f"Spare line {line}",
                    icon=":material/delete:",
                    type="tertiary",
                )
