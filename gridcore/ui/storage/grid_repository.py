"""The grids that a visitor can open: bundled, provided by the host, or stored.

A reference is a bundled grid's name or a fingerprint. It may come from a URL, so it is never used as a path.
"""

import gzip
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from gridcore._utils.documents import DocumentFormat
from gridcore.errors import InputError
from gridcore.grid.catalog import BUNDLED_BUS_COUNTS, DEFAULT_GRID, load_bundled_grid
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.ui.storage import rate_limits
from gridcore.ui.storage.file_store import KEY_PATTERN, FileStore

GRID_STORE = FileStore("grids", "grid", ".json.gz")

host_grids: dict[str, Grid] = {}
"""The grids passed at start-up, by fingerprint. Every visitor may use them."""


def get_grid_reference(grid: Grid) -> str:
    """Return the reference of `grid`, storing it first unless it is a host grid or an unmodified bundled grid."""
    if grid.fingerprint in host_grids or grid.fingerprint in GRID_STORE:
        return grid.fingerprint
    if grid.name in BUNDLED_BUS_COUNTS and _get_bundled_grid(grid.name).fingerprint == grid.fingerprint:
        return grid.name
    return GRID_STORE.save_file(serialize_grid(grid), grid.name, key=grid.fingerprint)


def serialize_grid(grid: Grid) -> bytes:
    """Serialize `grid` as deterministic gzipped JSON."""
    return gzip.compress(grid.model_dump_json().encode(), compresslevel=3, mtime=0)


def get_grid(reference: str | None = None) -> Grid:
    """Return the grid for `reference`. The default is the first host grid, or else the default bundled grid."""
    if not reference:
        return next(iter(host_grids.values()), None) or load_bundled_grid()
    if reference in host_grids:
        return host_grids[reference]
    if KEY_PATTERN.fullmatch(reference):
        return _load_grid_file(GRID_STORE.get_path(reference))
    return _get_bundled_grid(reference)


def is_available_grid(reference: str | None) -> bool:
    """Return whether `reference` names a grid that this visitor has, without loading it."""
    return not reference or reference in host_grids or reference in BUNDLED_BUS_COUNTS or reference in GRID_STORE


def compute_origin_fingerprint(grid: Grid) -> str:
    """Return a fingerprint that ignores the protected buses and the values of N-1 line ratings."""
    buses, branches = grid.buses, grid.branches
    if grid.ratings == "n-1":
        branches = branches.replace(rating_mw=np.where(grid.is_line, np.inf, branches.rating_mw))
    unprotected_buses = buses.replace(protected=np.zeros(len(buses), dtype=bool))
    return grid.replace(buses=unprotected_buses, branches=branches).fingerprint


def has_same_origin(first: Grid, second: Grid) -> bool:
    """Return whether two grids differ in nothing but their protected buses."""
    return compute_origin_fingerprint(first) == compute_origin_fingerprint(second)


def get_incident_grid(incident: Incident) -> Grid:
    """Return the grid that `incident` was saved for. Raise `InputError` if this visitor does not have it."""
    if (key := incident.fingerprint) and (key in host_grids or key in GRID_STORE):
        return get_grid(key)
    if (name := incident.grid or DEFAULT_GRID) not in BUNDLED_BUS_COUNTS:
        raise InputError(f"Incident {incident.id!r} is for the grid {name!r}. Open that first.")
    return _get_bundled_grid(name)


def _get_bundled_grid(name: str) -> Grid:
    rate_limits.check_bus_count(BUNDLED_BUS_COUNTS.get(name, 0))
    return load_bundled_grid() if name == DEFAULT_GRID else _build_bundled_grid(name)


@cache
def _build_bundled_grid(name: str) -> Grid:
    with rate_limits.acquire_job_slot():
        return load_bundled_grid(name)


@lru_cache(maxsize=8)
def _load_grid_file(path: Path) -> Grid:
    return DocumentFormat(Grid).load(path, "The saved grid")
