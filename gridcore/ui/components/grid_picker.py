"""The grid picker: selects a bundled or uploaded grid, its line ratings and its protected buses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from gridcore._utils.documents import DocumentFormat
from gridcore.errors import GridcoreError
from gridcore.grid.catalog import BUNDLED_BUS_COUNTS, load_bundled_grid, load_grid, set_protected_buses
from gridcore.grid.model import Grid
from gridcore.grid.ratings import RATINGS_NOTE_PREFIX, RatingsChoice, apply_ratings
from gridcore.report.grid_summary import format_grid_summary
from gridcore.ui.components import widgets
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state.scenario_params import get_grid_param
from gridcore.ui.state.tab import get_state, set_state, update_state
from gridcore.ui.state.url import UrlState
from gridcore.ui.storage import grid_repository, rate_limits, visitor
from gridcore.ui.storage.file_store import FileStore, StoreEntry

# Uploaded grids as parsed, with the file's ratings, so that the visitor can revert to those. An entry's `details` map
# each ratings choice to the origin fingerprint, and `latest` to the reference of the grid with its last settings.
UPLOAD_STORE = FileStore("grid-files", "grid file", ".json.gz")

RATINGS_LABELS = {"file": "The file's own", "n-1": "Sized for N-1"}

type SettingsHandler = Callable[[Grid], object]


def _set_grid_param(grid: Grid) -> None:
    update_state(grid=get_grid_param(grid))


def pick_grid(
    grid: Grid | None = None, on_settings_change: SettingsHandler = _set_grid_param, lock_reason: str | None = None
) -> Grid:
    """Show the grid menu, and return the current grid.

    `grid` defaults to the URL's. `on_settings_change` receives the same network with other ratings or protected
    buses. If `lock_reason` is set, it is displayed and those two settings are disabled.
    """
    try:
        grid = grid or grid_repository.get_grid(get_state(UrlState).grid)
    except GridcoreError:
        # The URL's grid failed to load, and the visitor must still be able to select another.
        with st.popover("Choose a grid", icon=":material/hub:"):
            _show_source_selectbox(None, None, UPLOAD_STORE.list_entries())
            _show_uploader()
        raise
    if menu := widgets.show_menu(escape_markdown(f"Grid: {grid.name}"), "grid", icon=":material/hub:"):
        with menu.container(width=440, key="grid_menu"):
            uploads = UPLOAD_STORE.list_entries()
            upload = _find_upload(grid, uploads)
            _show_source_selectbox(grid, upload, uploads)
            st.caption(escape_markdown(format_grid_summary(grid)))
            _show_settings(grid, upload, on_settings_change, lock_reason)
            _show_uploader()
            if notes := [note for note in grid.notes if not note.startswith(RATINGS_NOTE_PREFIX)]:
                with st.expander(f"How this grid was read ({len(notes)})"):
                    st.markdown("\n".join(f"- {escape_markdown(note)}" for note in notes))
    return grid


def _show_source_selectbox(grid: Grid | None, upload: StoreEntry | None, uploads: list[StoreEntry]) -> None:
    labels, selected_source = _build_source_labels(uploads), None
    if grid:
        selected_source = upload.key if upload else grid.fingerprint
        if selected_source not in labels and grid.name in labels:
            selected_source = grid.name
        labels.setdefault(selected_source, grid.name)
    widgets.show_selectbox("Grid", labels, selected_source, lambda source: _select_grid(_load_source(source)))


def _show_uploader() -> None:
    label = "Or upload your own: a MATPOWER case (.m) or pandapower JSON"
    show_file_uploader(label, _read_upload, _select_grid)


def _show_settings(grid: Grid, upload: StoreEntry | None, on_change: SettingsHandler, lock_reason: str | None) -> None:
    def apply_setting(transform: Callable[[Grid, Any], Grid], value: object) -> None:
        nonlocal grid  # One browser message can change both settings.
        with rate_limits.acquire_job_slot():
            grid = transform(grid, value)
        if upload:
            UPLOAD_STORE.update_details(upload.key, latest=grid_repository.get_grid_reference(grid))
        on_change(grid)

    if lock_reason:
        st.info(lock_reason, icon=":material/lock:")
    widgets.show_radio(
        "Line ratings",
        RATINGS_LABELS,
        grid.ratings,
        partial(apply_setting, partial(_change_ratings, upload)),
        horizontal=True,
        disabled=bool(lock_reason),
        help="N-1 sizing gives each line 5% more than it carries after any single outage.",
    )
    if notes := [note.removeprefix(RATINGS_NOTE_PREFIX) for note in grid.notes if note.startswith(RATINGS_NOTE_PREFIX)]:
        st.caption(escape_markdown(" ".join(note[0].upper() + note[1:] for note in notes if note)))
    buses = sorted(zip(grid.buses.id.tolist(), grid.buses.name, strict=True))
    widgets.show_multiselect(
        "Protected buses",
        {bus: str(bus) if name == str(bus) else f"{bus} ({name})" for bus, name in buses},
        _get_protected_buses(grid),
        partial(apply_setting, set_protected_buses),
        filter_mode="prefix",
        placeholder="None",
        disabled=bool(lock_reason),
        help="No operator may shed these buses, and they are the last to go dark. "
        "Each is shown by its id, with the file's name for it in brackets.",
    )


def _build_source_labels(uploads: list[StoreEntry]) -> dict[str, str]:
    max_bus_count = rate_limits.MAX_SHARED_BUSES if visitor.is_shared() else max(BUNDLED_BUS_COUNTS.values())
    return {
        **{key: f"{grid.name} · this server's" for key, grid in grid_repository.host_grids.items()},
        **{entry.key: f"{entry.title} · your upload" for entry in uploads},
        **{name: f"{name} · {count:,} buses" for name, count in BUNDLED_BUS_COUNTS.items() if count <= max_bus_count},
    }


def _select_grid(grid: Grid) -> None:
    set_state(get_state(UrlState).switch_grid(get_grid_param(grid)), push=True)


def _load_source(source: str) -> Grid:
    """Load the grid reference or upload key `source`. An upload gets its last settings."""
    if source not in UPLOAD_STORE:
        return grid_repository.get_grid(source)
    latest_reference = UPLOAD_STORE.get_entry(source).details.get("latest")
    if latest_reference and grid_repository.is_available_grid(latest_reference):
        return grid_repository.get_grid(latest_reference)
    with rate_limits.acquire_job_slot():
        return _load_rated_upload(source, "auto")


def _read_upload(data: bytes, name: str) -> Grid:
    from gridcore.grid.readers.sources import read_grid_bytes

    grid = read_grid_bytes(data, name, rate_limits.check_bus_count)
    rate_limits.check_quota(len(grid.branches), 3 * rate_limits.MAX_SHARED_BUSES, "branches")
    return _load_source(UPLOAD_STORE.save_file(grid_repository.serialize_grid(grid), grid.name))


def _load_rated_upload(key: str, ratings: RatingsChoice) -> Grid:
    """Load the upload `key` with `ratings`, and record its origin fingerprint for `_find_upload`."""
    title, data = UPLOAD_STORE.get_entry(key).title, UPLOAD_STORE.read_bytes(key)
    grid = apply_ratings(DocumentFormat(Grid).load(data, title), ratings)
    UPLOAD_STORE.update_details(key, **{grid.ratings: grid_repository.compute_origin_fingerprint(grid)})
    return grid


def _find_upload(grid: Grid, uploads: list[StoreEntry]) -> StoreEntry | None:
    """Return the entry in `uploads` that `grid` was derived from, if any."""
    origin = grid_repository.compute_origin_fingerprint(grid) if uploads else None
    matches = [entry for entry in uploads if entry.details.get(grid.ratings) == origin]
    # The same network may have been uploaded under several names.
    return min(matches, key=lambda entry: entry.title != grid.name, default=None)


def _change_ratings(upload: StoreEntry | None, grid: Grid, ratings: RatingsChoice) -> Grid:
    is_bundled_name = grid.name in BUNDLED_BUS_COUNTS
    if upload:
        rated_grid = _load_rated_upload(upload.key, ratings)
    elif is_bundled_name and grid_repository.has_same_origin(grid, load_bundled_grid(grid.name, grid.ratings)):
        rated_grid = load_bundled_grid(grid.name, ratings)
    else:
        rated_grid = load_grid(grid, ratings=ratings)
    return set_protected_buses(rated_grid, _get_protected_buses(grid))


def _get_protected_buses(grid: Grid) -> list[int]:
    return grid.buses.id[grid.buses.protected].tolist()
