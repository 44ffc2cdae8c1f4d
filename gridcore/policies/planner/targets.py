"""Transmission switching: a beam search over topologies, guided by the dispatch LP's shadow prices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.policies.planner.action_arrays import (
    StatusArray,
    find_switched_lines,
    is_closed,
    is_reclosable,
    toggle_lines,
)
from gridcore.policies.planner.costs import ACTION_COST, OPEN_LINE_COST
from gridcore.policies.planner.dispatch import DispatchProgram
from gridcore.powerflow.operating_point import OperatingPoint

MAX_SWITCHING_DEPTH = 6


class TargetState(NamedTuple):
    """The optimal dispatch of one topology, with the limit on actions relaxed."""

    cost: float
    """The cost of the load lost since the decision, the lines left open and the actions required."""
    point: OperatingPoint
    binding_lines: IntArray
    opening_gain: FloatArray
    """By branch, the estimated decrease in cost if it opens."""
    reduced_costs: FloatArray
    """By control variable, the increase in cost per MW."""


def solve_target_state(
    dispatch: DispatchProgram, start: OperatingPoint, status: StatusArray, initial_lines: IntArray, cutoff: float
) -> TargetState | None:
    """Solve the dispatch LP for the topology `status`. Return None if no solution costs less than `cutoff`."""
    controls = dispatch.controls
    base_cost = (
        dispatch.simulator.compute_weighted_loss(start)
        + OPEN_LINE_COST * np.count_nonzero(is_reclosable(status))
        + ACTION_COST * len(find_switched_lines(start.status, status))
    )
    if base_cost >= cutoff or not dispatch.build_model(start, status, dispatch.net.limit_mw, initial_lines):
        return None
    result = dispatch.solve_model(controls.cost_per_mw, ACTION_COST * controls.is_action, cutoff=cutoff - base_cost)
    return result and TargetState(base_cost + result.cost, result.point, *dispatch.compute_sensitivities(result.point))


def find_target_states(
    dispatch: DispatchProgram, start: OperatingPoint, beam_width: int, max_openings: int, work_limit: float
) -> list[TargetState]:
    """Return the best `beam_width` targets of each depth (number of switched lines), the cheapest first.

    The search stops at the first depth that does not lower the cost, or when the total work exceeds `work_limit`.
    """
    root = solve_target_state(dispatch, start, start.status, np.zeros(0, np.int64), np.inf)
    beam = [root] if root else []
    targets, visited = list(beam), {is_closed(start.status).tobytes()}
    for _ in range(MAX_SWITCHING_DEPTH):
        min_cost = min((target.cost for target in targets), default=0.0)
        parents, beam = beam, []
        for parent in parents:
            for status in _generate_neighbours(dispatch, parent, max_openings):
                key = is_closed(status).tobytes()
                if key in visited or dispatch.simulator.work_done > work_limit:
                    continue
                visited.add(key)
                cutoff = beam[-1].cost if len(beam) == beam_width else np.inf
                if target := solve_target_state(dispatch, start, status, parent.binding_lines, cutoff):
                    beam = sorted([*beam, target], key=lambda target: target.cost)[:beam_width]
        targets += beam
        if not beam or beam[0].cost >= min_cost:
            break
    return sorted(targets, key=lambda target: target.cost)


def _generate_neighbours(dispatch: DispatchProgram, target: TargetState, max_openings: int) -> Iterator[StatusArray]:
    """Yield topologies with one line switched: each reclosing, and the `max_openings` with the highest gain."""
    status = target.point.status
    gain = target.opening_gain * (dispatch.simulator.state.grid.is_line & is_closed(status))
    openings = np.argsort(-gain, kind="stable")[:max_openings]
    for line in (*np.flatnonzero(is_reclosable(status)), *openings[gain[openings] > 1e-9]):
        yield toggle_lines(status, int(line))
