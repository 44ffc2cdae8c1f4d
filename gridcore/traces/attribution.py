"""Attribution of each trip to earlier outages and plans, computed from the trace alone.

When lines open together, the old flows remain valid if each line is replaced by a pair of
injections equal to its flow. Removing those injections through the PTDF of the remaining network
gives each line's contribution to a change in flow, and by superposition they sum exactly. Lines
that split off the island are one joint cause, because balancing responds to them together.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gridcore.powerflow.islands import find_islands
from gridcore.powerflow.loading import compute_loading
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation.events import Phase, TripEvent
from gridcore.simulation.state import GridState
from gridcore.traces.frame import TraceFrame
from gridcore.traces.model import Trace

# A smaller contribution is within the rounding error of the frames.
NEGLIGIBLE_MW = 0.005


class FlowContribution(NamedTuple):
    """A change in a line's flow, and its cause."""

    tick: int
    phase: Phase
    lines: tuple[int, ...]
    """The lines that faulted or tripped. Empty for the operator's plan."""
    splits_grid: bool
    """Whether `lines` split the grid, in which case `mw` includes the balancing."""
    mw: float
    """Positive in the direction of the flow at the trip."""


class TripAttribution(NamedTuple):
    """The decomposition of a line's flow at its trip."""

    trip: TripEvent
    rating_mw: float
    initial_flow_mw: float
    """The flow before any fault. With `contributions`, it sums to the absolute flow at the trip."""
    contributions: list[FlowContribution]
    loading_pct: list[float]
    """The line's loading in each frame before the trip."""


def attribute_trips(trace: Trace) -> list[TripAttribution]:
    """Return one attribution per trip event, in event order."""
    state = GridState(trace.grid, trace.rules, trace.incident.demand)
    frame_indices = {(frame.tick, frame.phase): index for index, frame in enumerate(trace.frames)}
    attributions = []
    for trip in trace.get_events(TripEvent):
        branch = trace.grid.line_position(trip.line)
        frames = trace.frames[: frame_indices[trip.tick, trip.phase]]
        rating_mw = float(trace.grid.branches.rating_mw[branch])
        flow_sign = 1 if trip.flow_mw > 0 else -1
        contributions = [
            FlowContribution(after.tick, after.phase, lines, splits_grid, flow_sign * mw)
            for before, after in pairwise(frames)
            for lines, splits_grid, mw in _decompose_flow_change(state, before, after, branch)
            if abs(mw) > NEGLIGIBLE_MW
        ]
        flows_mw = [float(frame.flow_mw[branch]) for frame in frames]
        loading_pct = [100 * compute_loading(flow, rating_mw) for flow in flows_mw]
        attributions.append(TripAttribution(trip, rating_mw, flow_sign * flows_mw[0], contributions, loading_pct))
    return attributions


def find_main_cause_chain(attributions: list[TripAttribution], attribution: TripAttribution) -> list[FlowContribution]:
    """Follow the largest positive contribution from `attribution` back through earlier trips to a fault.

    The chain ends at the operator's plan only if no outage has a positive contribution.
    """
    chain = []
    while contributions := [contribution for contribution in attribution.contributions if contribution.mw > 0]:
        largest = max(contributions, key=lambda item: (bool(item.lines), item.mw))
        chain.append(largest)
        upstream = [item for item in attributions if item.trip.tick == largest.tick and item.trip.line in largest.lines]
        if largest.phase != "relay" or not upstream:
            break
        attribution = max(upstream, key=lambda item: abs(item.trip.flow_mw))
    return chain


def _decompose_flow_change(
    state: GridState, before: TraceFrame, after: TraceFrame, branch: int
) -> Iterator[tuple[tuple[int, ...], bool, float]]:
    """Yield `(lines, splits_grid, mw)` for each cause of the change in the flow of `branch` between two frames."""
    branches, closed = state.grid.branches, BranchStatus.CLOSED.value
    residual_mw = float(after.flow_mw[branch] - before.flow_mw[branch])
    opened_branches = np.flatnonzero((before.status == closed) & (after.status != closed))
    if after.phase == "operator":
        yield (), False, residual_mw
        return
    if after.status[branch] != closed:
        yield (int(branches.id[branch]),), False, residual_mw
        return
    if not len(opened_branches):
        return
    state.point.status[:] = after.status
    find_islands(state.net, state.point)
    ptdf = state.compute_ptdf_row(branch)[state.net.bus_node]
    is_in_island = after.island == after.island[branches.from_bus[branch]]
    cut_lines = []
    for index in opened_branches.tolist():
        from_bus, to_bus, line = branches.from_bus[index], branches.to_bus[index], int(branches.id[index])
        if is_in_island[from_bus] and is_in_island[to_bus]:
            contribution_mw = float(before.flow_mw[index] * (ptdf[from_bus] - ptdf[to_bus]))
            residual_mw -= contribution_mw
            yield (line,), False, contribution_mw
        elif is_in_island[from_bus] or is_in_island[to_bus]:
            cut_lines.append(line)
    if cut_lines:
        yield tuple(cut_lines), True, residual_mw
