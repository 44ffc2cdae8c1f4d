"""The incident list, its filters and the preview of the selected row."""

from typing import Any

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore._utils.formatting import format_count
from gridcore.errors import make_unknown_name_error
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import STANDARD_SUITE, serialize_suite
from gridcore.simulation.scenario import Scenario
from gridcore.ui.components import widgets
from gridcore.ui.components.text import capture_errors, show_error
from gridcore.ui.state.links import PageLink
from gridcore.ui.state.scenario_params import make_grid_params
from gridcore.ui.state.tab import get_tab, make_setter, update_state
from gridcore.ui.storage import incident_repository
from gridcore.ui.storage.incident_catalog import (
    IncidentSummary,
    format_kind_title,
    get_default_incidents,
    has_standard_incidents,
    select_featured_incident,
    summarize_incidents,
)
from gridcore.ui.views.incidents.files import SAVED_COLLECTION
from gridcore.ui.views.incidents.preview import show_fault_map, show_preview
from gridcore.ui.views.incidents.url_state import IncidentsUrlState

MAP_HEIGHT = 385
OUTCOMES = {"damaging": "Load is lost", "benign": "No load is lost"}


def show_browser(state: IncidentsUrlState, grid: Grid) -> None:
    list_column, preview_column = st.columns([6, 7], gap="medium")
    filters = list_column.container(horizontal=True, vertical_alignment="bottom", wrap=False)
    with filters:
        ref, title = _pick_suite(state, grid)
    with st.spinner("Simulating each incident, to see what it costs"):
        incidents = _load_collection(ref, grid)
        summaries = summarize_incidents(incidents, grid)
    with filters:
        rows = _filter_rows(state, summaries)
    with list_column:
        _show_link_errors(state, ref, [row.scenario.incident.id for row in summaries])
    if not rows:
        empty_message = "Nothing here yet. Build an incident, or make one from a seed, and save it."
        list_column.info("No incident matches these filters." if incidents else empty_message)
        with preview_column, st.container(border=True):
            show_fault_map(Scenario(Incident(faults=()), grid), MAP_HEIGHT + 145)
        return
    ids = [row.scenario.incident.id for row in rows]
    selected_index = ids.index(state.incident) if state.incident in ids else rows.index(select_featured_incident(rows))
    # Render the map first, because on a cold server the table must import pandas.
    with preview_column, capture_errors():
        show_preview(rows[selected_index].scenario, MAP_HEIGHT)
    with list_column:
        with st.container(key="incident_list", height="stretch"):
            _show_table(rows, selected_index)
        with st.container(horizontal=True, vertical_alignment="center"):
            count_text = f"{len(rows):,} of {format_count(len(incidents), 'incident')}, the worst first."
            truncation_note = f" Only the first {len(summaries):,} are listed."
            st.caption(count_text + truncation_note * (len(summaries) < len(incidents)))
            _show_download_button(incidents, title)
            if ref not in (STANDARD_SUITE, SAVED_COLLECTION):
                params = {"new": "1", "suite": ref} | make_grid_params(rows[selected_index].scenario.grid)
                PageLink("benchmark", params).show_link("Run it in Benchmark", icon=":material/leaderboard:")


def _pick_suite(state: IncidentsUrlState, grid: Grid) -> tuple[str, str]:
    """Show the collection picker, and return the selected reference and its title."""
    default_title = "Standard suite" if has_standard_incidents(grid) else "First seeds"
    titles = dict(incident_repository.list_suites()) | {STANDARD_SUITE: default_title, SAVED_COLLECTION: "My incidents"}
    ref = state.suite if state.suite in titles else STANDARD_SUITE
    widgets.show_selectbox("Collection", titles, ref, make_setter("suite", incident=None, kind=None))
    return ref, titles[ref]


def _load_collection(ref: str, grid: Grid) -> tuple[Incident, ...]:
    if ref == SAVED_COLLECTION:
        return tuple(
            incident_repository.get_incident(entry.reference) for entry in incident_repository.list_incidents(grid)
        )
    return get_default_incidents(grid) if ref == STANDARD_SUITE else incident_repository.get_suite(ref)


def _show_link_errors(state: IncidentsUrlState, suite: str, ids: list[str]) -> None:
    if suite != state.suite:
        st.warning("That suite is not among yours. It may have changed, or been deleted.")
    elif get_tab().is_unchanged_link and state.incident and ids and state.incident not in ids:
        show_error(make_unknown_name_error("incident", state.incident, ids))


def _filter_rows(state: IncidentsUrlState, rows: list[IncidentSummary]) -> list[IncidentSummary]:
    kinds = {row.scenario.incident.kind: format_kind_title(row.scenario.incident) for row in rows}
    kind = state.kind if state.kind in kinds else None
    _show_filter("Kind", "kind", dict(sorted(kinds.items())), kind)
    _show_filter("With no action", "outcome", OUTCOMES, state.outcome)
    lines = {line for row in rows for line in row.scenario.incident.lines}
    lines |= set() if state.line is None else {state.line}
    titles = {str(line): str(line) for line in sorted(lines)}
    selected = None if state.line is None else str(state.line)
    _show_filter("Failing line", "line", titles, selected, width=105, filter_mode="prefix")
    return [
        row
        for row in rows
        if kind in (None, row.scenario.incident.kind)
        and state.outcome in (None, "damaging" if row.is_damaging else "benign")
        and (state.line is None or state.line in row.scenario.incident.lines)
    ]


def _show_filter(label: str, field_name: str, titles: dict[str, str], value: str | None, **options: Any) -> None:
    set_field = make_setter(field_name)
    widgets.show_selectbox(label, {"": "Any"} | titles, value or "", lambda key: set_field(key or None), **options)


def _show_table(rows: list[IncidentSummary], selected_index: int) -> None:
    incidents = [row.scenario.incident for row in rows]
    key = widgets.bind_table_row(
        "incidents_table", incidents, selected_index, lambda index: update_state(incident=incidents[index].id)
    )
    table = {
        "Incident": [incident.id for incident in incidents],
        "Kind": [format_kind_title(incident) for incident in incidents],
        "lost": [row.lost_mw for row in rows],
        "Lines that fail": [", ".join(str(fault.line) for fault in incident.faults) for incident in incidents],
    }
    loss_column = st.column_config.ProgressColumn(
        "Lost with no action", format="%,.0f MW", max_value=max(rows[0].lost_mw or 0.0, 1.0), color="red", width=170
    )
    st.dataframe(
        table,
        key=key,
        height="stretch",
        hide_index=True,
        column_config={"lost": loss_column, "Lines that fail": st.column_config.Column(width=130)},
        on_select="rerun",
        selection_mode=["single-row-required", "single-cell"],
        selection_default={"selection": {"rows": [selected_index]}},
        alt="Incidents, with the load that each loses with no action",
    )


def _show_download_button(incidents: tuple[Incident, ...], title: str) -> None:
    if len({incident.id for incident in incidents}) == len(incidents):
        st.download_button(
            "Download as a suite",
            lambda: serialize_suite(incidents),
            make_file_name(title, ".json"),
            "application/json",
            on_click="ignore",
            type="tertiary",
            size="small",
            icon=":material/download:",
        )
