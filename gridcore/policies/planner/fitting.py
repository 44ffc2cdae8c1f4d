"""The dispatch LP with a cardinality constraint on the actions, solved by a diving heuristic."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.policies.planner.action_arrays import (
    MIN_CHANGE_MW,
    ActionArrays,
    StatusArray,
    compute_actions_between,
    find_switched_lines,
    toggle_lines,
)
from gridcore.policies.planner.dispatch import DispatchProgram
from gridcore.policies.planner.targets import TargetState
from gridcore.powerflow.loading import compute_loading
from gridcore.powerflow.operating_point import OperatingPoint

# The fixed charge on each control that the dive has not selected yet.
FIXED_CHARGE = 30.0
# At a fraction of 1, balancing takes a unit to its limit regardless of its setpoint.
MAX_BALANCING_FRACTION = 0.99
# The cost per MW of shedding that the target also requires, whose reduced cost is 0 or less.
EARLY_SHED_COST = 0.2
MAX_SWITCHED_LINES = 3


class DispatchConstraints(NamedTuple):
    """The topology, flow limits and objective of one LP."""

    status: StatusArray
    limit_mw: FloatArray
    cost_per_mw: FloatArray
    initial_lines: IntArray
    """The lines whose limits are likely to be binding."""


def build_overload_constraints(
    dispatch: DispatchProgram, target: TargetState, status: StatusArray
) -> DispatchConstraints:
    """Return the constraints that eliminate every overload in the topology `status`."""
    return DispatchConstraints(status, dispatch.net.limit_mw, dispatch.controls.cost_per_mw, target.binding_lines)


def build_no_trip_constraints(
    dispatch: DispatchProgram, target: TargetState, point: OperatingPoint
) -> Iterator[DispatchConstraints]:
    """Yield constraints that prevent any trip on this tick, one per subset of the target's first switching actions."""
    state, controls = dispatch.simulator.state, dispatch.controls
    is_timer_expiring = point.timer + 1 >= state.relays.delay_ticks
    limit_mw = state.net.limit_mw * np.where(is_timer_expiring, 1.0, state.relays.instant_ratio)
    shed_cost = EARLY_SHED_COST + (1 - EARLY_SHED_COST) * np.maximum(target.reduced_costs, 0)
    cost_per_mw = np.where(controls.is_shed, shed_cost, controls.cost_per_mw)
    lines = find_switched_lines(point.status, target.point.status)[:MAX_SWITCHED_LINES]
    for size in range(min(len(lines), state.rules.max_actions) + 1):
        for subset in combinations(lines, size):
            status = toggle_lines(point.status, np.array(subset, np.int64))
            yield DispatchConstraints(status, limit_mw, cost_per_mw, target.binding_lines)


def fit_plans(
    dispatch: DispatchProgram, start: OperatingPoint, constraints: DispatchConstraints, max_actions: int, cutoff: float
) -> list[ActionArrays]:
    """Return a plan of at most `max_actions` for each balancing mode that has one cheaper than `cutoff`."""
    state, controls = dispatch.simulator.state, dispatch.controls
    status, limit_mw, cost_per_mw, initial_lines = constraints
    max_controls = max_actions - len(find_switched_lines(start.status, status))
    if max_controls < 0:
        return []
    action_limit_mw = np.where(controls.is_shed, state.rules.max_shed_mw, np.inf)
    plans = []
    for base_point, balancing_mw in _list_balancing_modes(dispatch, start):
        if dispatch.build_model(base_point, status, limit_mw, initial_lines, balancing_mw):
            max_mw = np.where(controls.is_action | (controls.is_slack & (balancing_mw is None)), action_limit_mw, 0.0)
            max_fraction = 0.0 if balancing_mw is None else MAX_BALANCING_FRACTION
            control_mw = _run_diving_heuristic(dispatch, cost_per_mw, max_mw, max_fraction, max_controls, cutoff)
            if control_mw is not None:
                setpoints = controls.apply_controls(base_point._replace(status=status), control_mw)
                plans.append(compute_actions_between(state, start, setpoints))
    return plans


def _list_balancing_modes(
    dispatch: DispatchProgram, start: OperatingPoint
) -> list[tuple[OperatingPoint, FloatArray | None]]:
    """Return `(base_point, balancing_mw)` for each linear piece of the balancing in the most loaded line's island.

    With the slack in the island, either it balances alone, or it is at its ceiling and the other
    units increase. Without it, all units either increase or decrease.
    """
    net, controls = dispatch.net, dispatch.controls
    island = start.island[net.from_node[np.argmax(compute_loading(start.flow_mw, net.limit_mw))]]
    is_participating = (start.island[controls.node] == island) & ~controls.is_shed & ~controls.is_slack
    range_mw = controls.compute_range_mw(start) * is_participating
    increase_mw, decrease_mw = range_mw * (controls.sign > 0), range_mw * (controls.sign < 0)
    if start.island[net.unit_node[net.slack]] != island:
        return [(start, increase_mw), (start, decrease_mw)]
    output_mw = start.output_mw.copy()
    output_mw[net.slack] = start.ceiling_mw[net.slack]
    return [(start, None), (start._replace(output_mw=output_mw), increase_mw)]


def _run_diving_heuristic(
    dispatch: DispatchProgram,
    cost_per_mw: FloatArray,
    max_mw: FloatArray,
    max_fraction: float,
    max_controls: int,
    cutoff: float,
) -> FloatArray | None:
    """Return the controls before balancing, with at most `max_controls` nonzero actions, or None.

    Each iteration solves the relaxation, selects the largest unselected control and removes its
    fixed charge. After `max_controls` selections, the other controls are fixed at 0. The dive ends
    when the solution uses only selected controls.
    """
    is_unselected, remaining_count = dispatch.controls.is_action.copy(), max_controls
    while True:
        upper_mw = max_mw if remaining_count else np.where(is_unselected, 0.0, max_mw)
        lp_cutoff = cutoff + FIXED_CHARGE * remaining_count
        solution = dispatch.solve_model(cost_per_mw, FIXED_CHARGE * is_unselected, upper_mw, max_fraction, lp_cutoff)
        if solution is None:
            return None
        candidates = (is_unselected & (solution.control_mw > MIN_CHANGE_MW)).nonzero()[0]
        if not len(candidates):
            return solution.control_mw / np.where(dispatch.controls.is_shed, 1, 1 - solution.balancing_fraction)
        # If all candidates are within `remaining_count`, one iteration selects them all.
        if len(candidates) > remaining_count:
            candidates = candidates[[solution.control_mw[candidates].argmax()]]
        is_unselected[candidates] = False
        remaining_count -= len(candidates)
