"""A visitor's saved incidents and suites."""

from collections.abc import Iterable
from pathlib import Path

from gridcore._utils.formatting import make_labels_distinct, make_unique_name
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import INCIDENT_FORMAT, Incident
from gridcore.scenarios.suites import STANDARD_SUITE, load_standard_suite, parse_suite, serialize_suite
from gridcore.ui.storage.file_store import FileStore, ListedItem
from gridcore.ui.storage.grid_repository import get_grid_reference

INCIDENT_STORE = FileStore("incidents", "incident")
SUITE_STORE = FileStore("suites", "suite")


def list_incidents(grid: Grid) -> list[ListedItem]:
    """Return the visitor's saved incidents for `grid`, newest first."""
    entries = (entry for entry in INCIDENT_STORE.list_entries() if entry.details["grid"] == grid.fingerprint)
    return [ListedItem(entry.key, entry.title) for entry in entries]


def get_incident(reference: str) -> Incident:
    return INCIDENT_FORMAT.load(INCIDENT_STORE.read_bytes(reference), "The saved incident")


def save_incident(incident: Incident, grid: Grid) -> str:
    """Save `incident`, and `grid` if it is not yet available by reference, and return the incident's reference."""
    get_grid_reference(grid)
    return INCIDENT_STORE.save_file(incident.bind_to_grid(grid).to_bytes(), incident.id, grid=grid.fingerprint)


def list_suites() -> list[ListedItem]:
    """Return the standard suite and then the visitor's suites, newest first, with distinct titles."""
    titles = {STANDARD_SUITE: STANDARD_SUITE} | {entry.key: entry.title for entry in SUITE_STORE.list_entries()}
    return [ListedItem(reference, title) for reference, title in make_labels_distinct(titles).items()]


def get_suite(reference: str) -> tuple[Incident, ...]:
    return (
        load_standard_suite()
        if reference == STANDARD_SUITE
        else parse_suite(SUITE_STORE.get_path(reference), "The suite")
    )


def save_suite(incidents: Iterable[Incident], title: str) -> str:
    return SUITE_STORE.save_file(serialize_suite(incidents), title)


def save_uploaded_suite(incidents: Iterable[Incident], file_name: str) -> str:
    """Save a suite with the stem of `file_name` as its title, numbered if a different suite has that title."""
    data, title = serialize_suite(incidents), Path(file_name.removesuffix(".gz")).stem
    candidates = (entry for entry in SUITE_STORE.list_entries() if entry.title.startswith(title))
    other_titles = {entry.title for entry in candidates if SUITE_STORE.read_bytes(entry.key) != data}
    return SUITE_STORE.save_file(data, make_unique_name(title, other_titles))
