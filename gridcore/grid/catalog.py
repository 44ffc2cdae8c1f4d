"""Loading of grids by name, from files and from pandapower nets."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gridcore._utils.files import StrPath, read_file
from gridcore.errors import InputError, make_unknown_name_error
from gridcore.grid.cache import load_cached_grid
from gridcore.grid.model import Grid
from gridcore.grid.ratings import RatingsChoice, apply_ratings, compute_n_minus_1_ratings

DEFAULT_GRID = "case118"
DEFAULT_GRID_PATH = Path(__file__).parent / "data" / "case118.json"

# The bus count of each pandapower test case.
BUNDLED_BUS_COUNTS = {
    "case4gs": 4,
    "case5": 5,
    "case6ww": 6,
    "case9": 9,
    "case11_iwamoto": 11,
    "case14": 14,
    "case24_ieee_rts": 24,
    "GBreducednetwork": 29,
    "case30": 30,
    "case_ieee30": 30,
    "case33bw": 33,
    "case39": 39,
    "case57": 57,
    "case89pegase": 89,
    "case118": 118,
    "case145": 145,
    "iceland": 189,
    "case_illinois200": 200,
    "case300": 300,
    "case1354pegase": 1354,
    "case1888rte": 1888,
    "GBnetwork": 2224,
    "case2848rte": 2848,
    "case2869pegase": 2869,
    "case3120sp": 3120,
    "case6470rte": 6470,
    "case6495rte": 6495,
    "case6515rte": 6515,
    "case9241pegase": 9241,
}


def load_bundled_grid(name: str = DEFAULT_GRID, ratings: RatingsChoice = "auto") -> Grid:
    """Load the bundled case `name`. It is never opened as a path, so it may come from an untrusted file or URL."""
    if name not in BUNDLED_BUS_COUNTS:
        raise make_unknown_name_error("grid", name, BUNDLED_BUS_COUNTS)
    auto_rated_grid = _load_bundled_case(name, "auto")
    return auto_rated_grid if ratings in ("auto", auto_rated_grid.ratings) else _load_bundled_case(name, ratings)


def load_grid(
    source: StrPath | Grid | Mapping[str, Any] = DEFAULT_GRID,
    *,
    ratings: RatingsChoice = "auto",
    protected: Iterable[int] | None = None,
) -> Grid:
    """Load a grid from a bundled case, a file or a pandapower net.

    Bundled cases and files are cached on disk, so their layout and N-1 ratings are computed once.

    Args:
        source: The name of a bundled pandapower test case, the path of a MATPOWER `.m` file or of a file saved by
            `pandapower.to_json` (plain or gzipped), a pandapower net, or a `Grid`.
        ratings: How to set the line ratings. `"file"` uses those of the source. `"n-1"` sizes them so that no
            single-line outage causes an overload. `"auto"` uses those of the source if it rates any line and its base
            case overloads none, and N-1 sizing otherwise. A `Grid` keeps its ratings unless this is `"n-1"`.
        protected: The ids of the buses whose load the operator cannot shed. They replace the grid's protected buses.
            `None` keeps those of a `Grid` or of the bundled `case118`; other sources have none.

    Returns:
        The grid. Its `notes` describe how the source was interpreted.

    Raises:
        InputError: The name is unknown; the source is unreadable, invalid, unsupported or over a size limit;
            `ratings` is invalid, or is `"file"` for a source without ratings; or `protected` has an unknown bus id.
    """
    if isinstance(source, Grid):
        grid = source if protected is None else _mark_protected_buses(source, protected)
        if ratings == "auto" or ratings == grid.ratings == "file":
            return grid
        return apply_ratings(grid, ratings)
    if isinstance(source, Mapping):
        from gridcore.grid.readers.sources import read_grid_tables
        from gridcore.grid.readers.tables import PandapowerTables

        grid = apply_ratings(read_grid_tables(PandapowerTables(source), str(source.get("name") or "net")), ratings)
    elif isinstance(source, str) and _is_grid_name(source):
        grid = load_bundled_grid(source, ratings)
    else:
        data, name = read_file(source), Path(source).name
        grid = _prepare_grid(lambda: _read_grid_bytes(data, name), ratings, data, name)
    if protected is None or (protected_grid := _mark_protected_buses(grid, protected)) is grid:
        return grid
    return load_cached_grid(lambda: _resize_ratings(protected_grid), protected_grid.model_dump_json())


def set_protected_buses(grid: Grid, buses: Iterable[int]) -> Grid:
    """Return `grid` with exactly the bus ids in `buses` protected, and with any N-1 ratings recomputed."""
    protected_grid = _mark_protected_buses(grid, buses)
    return grid if protected_grid is grid else _resize_ratings(protected_grid)


def _mark_protected_buses(grid: Grid, buses: Iterable[int]) -> Grid:
    if isinstance(buses, str) or not isinstance(buses, Iterable):
        raise InputError(f"protected must be a list of bus ids (got {buses!r:.40}).")
    protected = np.zeros(len(grid.buses), dtype=bool)
    protected[[grid.bus_position(bus) for bus in buses]] = True
    if (protected == grid.buses.protected).all():
        return grid
    return grid.replace(buses=grid.buses.replace(protected=protected))


def _resize_ratings(grid: Grid) -> Grid:
    """Recompute N-1 ratings. They depend on the protected buses, whose load is shed last after an outage."""
    if grid.ratings == "file":
        return grid
    return grid.replace(branches=grid.branches.replace(rating_mw=compute_n_minus_1_ratings(grid)))


def _read_grid_bytes(data: bytes, file_name: str) -> Grid:
    """Read a grid file. The readers are imported lazily, because a cache hit does not need them."""
    from gridcore.grid.readers.sources import read_grid_bytes

    return read_grid_bytes(data, file_name)


def _is_grid_name(source: str) -> bool:
    """Return whether `source` is a case name. An identifier that is not a file counts, so a typo gets a suggestion."""
    return source in BUNDLED_BUS_COUNTS or ((source.isidentifier() or not source) and not Path(source).is_file())


@lru_cache(maxsize=2 * len(BUNDLED_BUS_COUNTS))
def _load_bundled_case(name: str, ratings: RatingsChoice) -> Grid:
    if name == DEFAULT_GRID:
        return load_grid(Grid.model_validate_json(DEFAULT_GRID_PATH.read_bytes()), ratings=ratings)
    from importlib.metadata import version

    def read_case() -> Grid:
        from gridcore.grid.readers.bundled import read_bundled_case

        return read_bundled_case(name)

    return _prepare_grid(read_case, ratings, name, version("pandapower"))


def _prepare_grid(read_grid: Callable[[], Grid], ratings: RatingsChoice, *inputs: bytes | str) -> Grid:
    """Read and rate a grid, caching each step separately so that every `ratings` option shares one layout."""
    return load_cached_grid(lambda: apply_ratings(load_cached_grid(read_grid, *inputs), ratings), *inputs, ratings)
