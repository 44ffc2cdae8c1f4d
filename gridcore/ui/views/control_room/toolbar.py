"""The toolbar above the map: grid, incident and operator pickers, and file menus."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from gridcore.scenarios.incident import Incident
from gridcore.simulation.scenario import Scenario
from gridcore.studies.registry import list_offline_policies
from gridcore.ui.components import widgets
from gridcore.ui.components.grid_picker import pick_grid
from gridcore.ui.components.player import PlaybackPosition
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state import links
from gridcore.ui.state.run_snapshot import (
    HEALTHY_INCIDENT,
    HUMAN_OPERATOR_NAME,
    RunSnapshot,
    create_snapshot,
    load_snapshot,
)
from gridcore.ui.storage import incident_repository, trace_repository
from gridcore.ui.storage.incident_catalog import format_kind_title, get_default_incidents
from gridcore.ui.views.control_room import exports
from gridcore.ui.views.control_room.controls import show_controls
from gridcore.ui.views.control_room.page_state import ControlRoomState


def show_toolbar(page_state: ControlRoomState, displayed_snapshot: RunSnapshot, playback: PlaybackPosition) -> None:
    """Show the toolbar and controls. `displayed_snapshot` is the player's run: the agent's while a job runs."""
    scenario = page_state.snapshot.scenario
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="bar"):
        pick_grid(scenario.grid, lambda grid: _open_scenario(page_state, scenario.rebind_grid(grid)))
        _pick_incident(page_state)
        _pick_operator(page_state, displayed_snapshot)
        st.space("stretch")
        _show_open_menu(page_state)
        exports.show_exports(displayed_snapshot, playback)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if page_state.agent_tick is not None:
            widgets.show_button("Close the agent's panel", page_state.set_agent_tick, None, icon=":material/close:")
        elif page_state.job:
            st.caption("The agent goes on if you reload or leave this page, until you stop it.")
        else:
            show_controls(page_state, playback)
    if page_state.notice:
        st.warning(escape_markdown(page_state.notice), icon=":material/link_off:")
    if warning := page_state.snapshot.verification_warning:
        st.warning(escape_markdown(warning), icon=":material/warning:")


def _open_scenario(page_state: ControlRoomState, scenario: Scenario) -> None:
    """Open `scenario` under the current policy, or for manual operation if it has no faults."""
    policy = (
        str(page_state.snapshot.params.get("policy", HUMAN_OPERATOR_NAME))
        if scenario.incident.faults
        else HUMAN_OPERATOR_NAME
    )
    page_state.open_snapshot(create_snapshot(scenario, policy))


def _pick_incident(page_state: ControlRoomState) -> None:
    scenario = page_state.snapshot.scenario
    grid = scenario.grid
    default_incidents = {incident.id: incident for incident in (HEALTHY_INCIDENT, *get_default_incidents(grid))}
    saved_titles = {f"own:{ref}": f"Yours · {title}" for ref, title in incident_repository.list_incidents(grid)}
    # The current incident is listed first, under the key "", whether or not it is a default incident.
    titles = {"": _format_incident_title(scenario.incident)}
    titles |= {HEALTHY_INCIDENT.id: _format_incident_title(HEALTHY_INCIDENT), **saved_titles}
    titles |= {name: _format_incident_title(default_incidents[name]) for name in sorted(default_incidents)}
    if scenario.incident.id in default_incidents:
        del titles[scenario.incident.id]

    def open_incident(name: str) -> None:
        incident = default_incidents.get(name) or incident_repository.get_incident(name.removeprefix("own:"))
        _open_scenario(page_state, scenario._replace(incident=incident.bind_to_grid(grid)))

    _show_picker("Incident", ":material/bolt:", titles, "", open_incident)


def _format_incident_title(incident: Incident) -> str:
    if incident.id == HEALTHY_INCIDENT.id:
        return "The healthy grid, with your faults" if incident.faults else "The healthy grid"
    return f"{format_kind_title(incident)} · {incident.id}"


def _pick_operator(page_state: ControlRoomState, displayed_snapshot: RunSnapshot) -> None:
    names = {name: name for name in (*list_offline_policies(), HUMAN_OPERATOR_NAME)}
    label = displayed_snapshot.trace.label
    current = str(displayed_snapshot.params.get("policy", HUMAN_OPERATOR_NAME if label == HUMAN_OPERATOR_NAME else ""))
    current = current if displayed_snapshot.is_stored else ""
    names.setdefault(current, label)
    titles = {name: f"Operator: {title}" for name, title in names.items()}
    _show_picker("Operator", ":material/person:", titles, current, page_state.open_policy)


def _show_picker(label: str, icon: str, titles: dict[str, str], current: str, on_change: Callable[[str], None]) -> None:
    options: dict[str, Any] = {"icon": icon, "label_visibility": "collapsed", "width": 280}
    widgets.show_selectbox(label, titles, current, on_change, f"room_{label}", **options)


def _show_open_menu(page_state: ControlRoomState) -> None:
    def open_trace(reference: str) -> None:
        page_state.open_snapshot(load_snapshot(links.make_replay_link(reference).params))
        widgets.close_menus()

    if menu := widgets.show_menu("Open", icon=":material/folder_open:"):
        with menu.container(width=320):
            widgets.show_selectbox("A saved or bundled trace", dict(trace_repository.list_traces()), None, open_trace)
            show_file_uploader("Or a trace file", trace_repository.upload_trace, open_trace, type=["json", "gz"])
