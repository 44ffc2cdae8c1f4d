"""Summaries of a grid and its base case."""

from typing import Any

import numpy as np

from gridcore._utils.formatting import format_count, format_mw
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.model import Grid
from gridcore.powerflow.loading import compute_loading


def format_grid_summary(grid: Grid) -> str:
    """Return the counts of buses, lines, transformers and generators, and the total load."""
    kinds, load_mw = grid.branches.kind, _sum_load_mw(grid)
    generator_count = grid.units.kind.count("gen")
    generators = format_count(generator_count, "generator")
    parts = [
        format_count(len(grid.buses), "bus"),
        format_count(kinds.count("line"), "line"),
        format_count(kinds.count("transformer"), "transformer"),
        f"{generators} besides the slack" if generator_count else "1 generator (the slack)",
    ]
    return f"{', '.join(parts)} and {format_mw(load_mw, 0 if load_mw >= 100 else 2)} of load"


def describe_grid(grid: Grid) -> dict[str, Any]:
    """Return the grid's properties and base-case flows as JSON-compatible data. Buses are identified by id."""
    buses, units = grid.buses, grid.units
    rows = _build_branch_rows(grid)
    return {
        "name": grid.name,
        "fingerprint": grid.fingerprint,
        "buses": len(buses),
        "lines": grid.branches.kind.count("line"),
        "transformers": grid.branches.kind.count("transformer"),
        "generators": units.kind.count("gen"),
        "load_mw": _sum_load_mw(grid),
        "slack_bus": int(buses.id[units.bus[grid.slack]]),
        "slack_mw": float(units.output_mw[grid.slack]),
        "reserve_mw": float((grid.compute_max_output_mw(1.0) - units.output_mw).sum()),
        "ratings": grid.ratings,
        "protected": buses.id[buses.protected].tolist(),
        "notes": list(grid.notes),
        "branches": [row for row in rows if row["kind"] != "impedance"],
        "impedances": [row for row in rows if row["kind"] == "impedance"],
    }


def _sum_load_mw(grid: Grid) -> float:
    return float(grid.buses.load_mw.sum() + grid.buses.firm_mw.sum())


def _build_branch_rows(grid: Grid) -> list[dict[str, Any]]:
    # Adding 0.0 converts -0.0 to 0.0.
    branches, flow_mw = grid.branches, solve_base_case(grid).flow_mw + 0.0
    is_rated = np.isfinite(branches.rating_mw)
    columns = {
        "kind": np.array(branches.kind),
        "id": branches.id,
        "from_bus": grid.buses.id[branches.from_bus],
        "to_bus": grid.buses.id[branches.to_bus],
        "in_service": branches.in_service,
        "flow_mw": flow_mw,
        "rating_mw": np.where(is_rated, branches.rating_mw, np.array(None)),
        "loading_pct": np.where(is_rated, 100 * compute_loading(flow_mw, branches.rating_mw), np.array(None)),
    }
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
