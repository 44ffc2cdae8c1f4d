"""Saving, downloading and uploading incidents, and adding them to suites."""

from functools import partial
from itertools import count

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore._utils.serialization import parse_json
from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import INCIDENT_FORMAT
from gridcore.scenarios.suites import STANDARD_SUITE, SUITE_FORMAT, parse_suite
from gridcore.simulation.scenario import Scenario
from gridcore.traces.model import TRACE_FORMAT
from gridcore.ui.components import widgets
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state import links, scenario_params
from gridcore.ui.state.links import PageLink
from gridcore.ui.state.tab import queue_toast
from gridcore.ui.storage import grid_repository, incident_repository, rate_limits, trace_repository
from gridcore.ui.storage.incident_catalog import resolve_scenario

SAVED_COLLECTION = "mine"
MAX_SHARED_INCIDENTS = 2_000


def show_save_menu(scenario: Scenario) -> None:
    incident = scenario.incident
    with st.popover("Save", icon=":material/bookmark:"):
        widgets.show_button(
            "Save to my incidents",
            lambda: queue_toast(f"Saved as {save_visitor_incident(scenario)}, under Browse › My incidents."),
            icon=":material/save:",
            width="stretch",
        )
        st.download_button(
            "Download as JSON",
            incident.to_bytes(),
            make_file_name(incident.id, ".json"),
            "application/json",
            on_click="ignore",
            icon=":material/download:",
            width="stretch",
        )
        title = widgets.show_remembered_selectbox(
            "Collect in a suite",
            [*_index_suites(), "My suite"],
            "target_suite",
            accept_new_options=True,
            help="Type a name and press Enter to start another. Benchmark can run any of them.",
        )
        widgets.show_button(
            "Add to the suite",
            lambda: queue_toast(f"Added. {title} now holds {add_to_suite(scenario, title)}."),
            icon=":material/playlist_add:",
            width="stretch",
        )


def _index_suites() -> dict[str, str]:
    """Return the key of each of the visitor's suites, by title."""
    return {title: ref for ref, title in incident_repository.list_suites() if ref != STANDARD_SUITE}


def save_visitor_incident(scenario: Scenario) -> str:
    """Save the incident and return its id, with a numeric suffix if a different saved incident has that id."""
    refs_by_title = {title: ref for ref, title in incident_repository.list_incidents(scenario.grid)}
    incident, name = scenario.incident.bind_to_grid(scenario.grid), scenario.incident.id
    for number in count(2):
        if incident.id not in refs_by_title or incident_repository.get_incident(refs_by_title[incident.id]) == incident:
            break
        incident = incident.model_copy(update={"id": f"{name:.190} {number}"})
    incident_repository.save_incident(incident, scenario.grid)
    return incident.id


def add_to_suite(scenario: Scenario, title: str) -> int:
    """Append the incident to the suite `title`, which is created if needed. Return its new incident count."""
    title = title.strip() or "My suite"
    if title == STANDARD_SUITE:
        raise InputError(f"{STANDARD_SUITE!r} is the bundled suite. Give yours another name.")
    old_ref = _index_suites().get(title)
    incidents = incident_repository.get_suite(old_ref) if old_ref else ()
    if any(incident.id == scenario.incident.id for incident in incidents):
        raise InputError(f"{title} already has an incident named {scenario.incident.id!r}.")
    if incidents:
        # Raises if the suite belongs to a different grid.
        incidents[0].bind_to_grid(scenario.grid)
    grid_repository.get_grid_reference(scenario.grid)
    new_ref = incident_repository.save_suite([*incidents, scenario.incident.bind_to_grid(scenario.grid)], title)
    if old_ref and old_ref != new_ref:
        incident_repository.SUITE_STORE.remove_file(old_ref)
    return len(incidents) + 1


def show_upload_menu(grid: Grid) -> None:
    def open_link(link: PageLink) -> None:
        widgets.close_menus()
        link.follow_link()

    if menu := widgets.show_menu("Open a file", icon=":material/upload:"):
        with menu.container(width=340):
            label = "An incident, a suite or a trace"
            show_file_uploader(label, partial(open_uploaded_file, grid=grid), open_link, type=["json", "gz"])


def _read_field_names(data: bytes, name: str) -> set[str]:
    """Return the JSON document's top-level keys. A large trace or suite is identified without being parsed."""
    for document_format in (TRACE_FORMAT, SUITE_FORMAT):
        if document_format.is_large(data):
            return set(document_format.arrays)
    document = parse_json(data, name)
    return set(document) if isinstance(document, dict) else set()


def open_uploaded_file(data: bytes, name: str, grid: Grid) -> PageLink:
    """Validate and save an uploaded incident, suite or trace, and return a link to the page that shows it."""
    fields = _read_field_names(data, name)
    if not fields & {"faults", "incidents", "frames"}:
        raise InputError(
            f'{name} is not an incident, a suite or a trace: it has no "faults", "incidents" '
            'or "frames". A grid file opens under Grid.'
        )
    if "frames" in fields:
        return links.make_replay_link(trace_repository.upload_trace(data, name))
    if "incidents" in fields:
        incidents = parse_suite(data, name)
        rate_limits.check_quota(len(incidents), MAX_SHARED_INCIDENTS, "incidents in a suite")
        scenarios = [resolve_scenario(incident, grid) for incident in incidents]
        bound_incidents = (scenario.incident for scenario in scenarios)
        params = {"suite": incident_repository.save_uploaded_suite(bound_incidents, name)}
    else:
        scenarios = [resolve_scenario(INCIDENT_FORMAT.load(data, name), grid)]
        rate_limits.check_scenario_limits(scenarios[0].incident, scenarios[0].grid)
        params = {"suite": SAVED_COLLECTION, "incident": save_visitor_incident(scenarios[0])}
    return PageLink("incidents", {**params, **scenario_params.make_grid_params(scenarios[0].grid)})
