"""The script that rebuilds the stored default grid: `python -m gridcore.grid.default`."""

from gridcore._utils.files import write_file
from gridcore.grid.catalog import DEFAULT_GRID, DEFAULT_GRID_PATH, set_protected_buses
from gridcore.grid.layout import find_unique_edges, normalize_coordinates
from gridcore.grid.layout.annealing import anneal_layout
from gridcore.grid.layout.stress import compute_initial_layout
from gridcore.grid.model import Grid
from gridcore.grid.ratings import apply_ratings
from gridcore.grid.readers.bundled import read_bundled_case

PROTECTED_BUSES = (5, 21, 49, 77, 100)


def build_default_grid() -> Grid:
    """Build the default grid from pandapower's case, with the standard layout."""
    return apply_ratings(set_protected_buses(read_bundled_case(DEFAULT_GRID), PROTECTED_BUSES), "auto")


def refine_layout(grid: Grid) -> Grid:
    """Recompute the layout of `grid` with a much longer annealing schedule and a seed that gives few crossings."""
    edges = find_unique_edges(grid.branches.from_bus, grid.branches.to_bus)
    initial_points = compute_initial_layout(len(grid.buses), edges)
    points = anneal_layout(initial_points, edges, sweep_count=20_000, initial_temperature=20, seed=4)
    x, y = normalize_coordinates(points).T
    return grid.replace(buses=grid.buses.replace(x=x, y=y))


if __name__ == "__main__":
    write_file(DEFAULT_GRID_PATH, refine_layout(build_default_grid()).model_dump_json().encode(), overwrite=True)
