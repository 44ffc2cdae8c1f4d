"""Line ratings: taken from the source file, or sized for N-1 so that no single-line outage causes an overload."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from gridcore._utils.arrays import BoolArray, FloatArray
from gridcore._utils.formatting import format_count, format_truncated_list
from gridcore.errors import InputError, make_unknown_name_error
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.model import Grid
from gridcore.powerflow.dc import factorize_matrix, solve_operating_point
from gridcore.powerflow.loading import OVERLOAD_RATIO, compute_loading
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, allocate_workspace, restore_operating_point
from gridcore.powerflow.sensitivities import compute_post_outage_flows

RatingsChoice = Literal["auto", "file", "n-1"]

RATING_MARGIN = 1.05
MIN_RATING_PERCENTILE = 5
# A flow below this is a rounding error.
FLOW_TOLERANCE_MW = 1e-6
# Identifies the notes that `apply_ratings` adds, so that a later call can replace them.
RATINGS_NOTE_PREFIX = "Ratings: "


def apply_ratings(grid: Grid, choice: RatingsChoice) -> Grid:
    """Return `grid` with file or N-1 ratings according to `choice`, and with notes that explain the selection."""
    if choice not in get_args(RatingsChoice):
        raise make_unknown_name_error("ratings option", str(choice), get_args(RatingsChoice))
    branches = grid.branches
    is_rated = grid.is_line & branches.in_service & np.isfinite(branches.rating_mw)
    if choice == "file" and (grid.ratings != "file" or not is_rated.any()):
        raise InputError(f"{grid.name} has no line ratings of its own. Use N-1 sizing.")
    is_overloaded = compute_loading(solve_base_case(grid).flow_mw, branches.rating_mw) > OVERLOAD_RATIO
    overloaded_lines = _format_branches(grid, is_overloaded & is_rated)
    if choice == "file" or (choice == "auto" and is_rated.any() and not overloaded_lines):
        notes = ["the file's own are used."]
        if unrated_count := int((grid.is_line & branches.in_service & ~is_rated).sum()):
            notes.append(f"the file leaves {format_count(unrated_count, 'line')} with no limit.")
        if overloaded_lines:
            notes.append(f"overloaded before any fault, and bound to trip: {overloaded_lines}.")
    else:
        reason = f", as the base case overloads the file's: {overloaded_lines}"
        reason = "" if choice == "n-1" else reason if overloaded_lines else ", as the file gives lines none"
        notes = [f"lines are sized for N-1{reason}."]
        branches = branches.replace(rating_mw=compute_n_minus_1_ratings(grid))
        grid = grid.replace(branches=branches, ratings="n-1")
    if other_overloads := _format_branches(grid, is_overloaded & ~grid.is_line):
        notes.append(f"overloaded in the base case, but never tripped: {other_overloads}.")
    other_notes = [note for note in grid.notes if not note.startswith(RATINGS_NOTE_PREFIX)]
    return grid.replace(notes=(*(RATINGS_NOTE_PREFIX + note for note in notes), *other_notes))


def compute_n_minus_1_ratings(grid: Grid) -> FloatArray:
    """Return the N-1 rating of each branch in MW. Any branch other than a line in service keeps its rating."""
    line_mask = grid.is_line & grid.branches.in_service
    base_point = solve_base_case(grid)
    peak_mw = np.abs(base_point.flow_mw)
    for flow_mw in _iterate_outage_flows(grid, base_point, line_mask):
        np.maximum(peak_mw, np.abs(flow_mw), out=peak_mw)
    if not (nonzero_peak_mw := peak_mw[line_mask & (peak_mw > FLOW_TOLERANCE_MW)]).size:
        return np.where(line_mask, np.inf, grid.branches.rating_mw)
    required_mw = np.maximum(peak_mw, np.percentile(peak_mw[line_mask], MIN_RATING_PERCENTILE))
    # If many lines carry no flow, the percentile is also 0, and rounding errors would trip them.
    required_mw[required_mw <= FLOW_TOLERANCE_MW] = np.percentile(nonzero_peak_mw, MIN_RATING_PERCENTILE)
    return np.where(line_mask, RATING_MARGIN * required_mw, grid.branches.rating_mw)


def _iterate_outage_flows(grid: Grid, base_point: OperatingPoint, line_mask: BoolArray) -> Iterator[FloatArray]:
    """Yield the branch flows after the outage of each line in `line_mask`.

    An outage that does not split an island changes no injection, so its flows follow from the base-case LODF.
    """
    network, point = grid.network, base_point.copy()
    base_workspace, outage_workspace = allocate_workspace(network), allocate_workspace(network)
    factorize_matrix(network, base_point, base_workspace)
    for line in np.flatnonzero(line_mask).tolist():
        if (flow_mw := compute_post_outage_flows(network, base_point, base_workspace, line)) is not None:
            yield flow_mw
        else:
            restore_operating_point(point, base_point)
            point.status[line] = BranchStatus.FAULTED
            solve_operating_point(network, point, outage_workspace)
            yield point.flow_mw


def _format_branches(grid: Grid, mask: BoolArray) -> str:
    branches = grid.branches
    return format_truncated_list(f"{branches.kind[index]} {branches.id[index]}" for index in np.flatnonzero(mask))
