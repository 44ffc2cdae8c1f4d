"""Tie-breaking among sequences with equal load loss, by N-1 contingency analysis."""

import numpy as np

from gridcore._utils.arrays import IntArray
from gridcore.policies.planner.costs import ACTION_COST
from gridcore.policies.planner.dispatch import ROW_BATCH_SIZE
from gridcore.policies.planner.fitting import DispatchConstraints, fit_plans
from gridcore.policies.planner.rollout import RolloutSimulator
from gridcore.policies.planner.search import SequenceSearch, TerminalNode
from gridcore.powerflow.operating_point import BranchStatus

TIE_TOLERANCE_MW = 0.01
MAX_CANDIDATES = 8
# Extra candidates limit the overloaded lines to these fractions of their ratings.
DERATING_FACTORS = (0.9, 0.75)
MAX_CONTINGENCIES = 48
# The work for one power flow per contingency. It reduces their number on a large grid.
MAX_CONTINGENCY_WORK = 1500


def select_most_secure_sequence(search: SequenceSearch) -> TerminalNode:
    """Return the solution with the lowest N-1 load loss among those that tie with the incumbent."""
    simulator = search.simulator
    if len(search.incumbent.sequence.plans) == 1 and simulator.state.overloads:
        _add_margin_candidates(search)
    incumbent = search.incumbent
    max_loss = simulator.compute_weighted_loss(incumbent.point) + TIE_TOLERANCE_MW
    # In descending order of cost, so that the cheapest of the nodes with equal flows is written last.
    nodes_by_flow = {
        node.point.flow_mw.round(3).tobytes(): node
        for node in sorted(search.terminal_nodes, key=lambda node: node.cost)[::-1]
        if len(node.sequence.plans) == len(incumbent.sequence.plans)
        and node.cost <= incumbent.cost + TIE_TOLERANCE_MW + ACTION_COST * search.max_actions
        and simulator.compute_weighted_loss(node.point) <= max_loss
    }
    candidates = sorted(nodes_by_flow.values(), key=lambda node: node.cost)[:MAX_CANDIDATES]
    if len(candidates) == 1:
        return incumbent
    lines = _select_contingencies(simulator)
    # Rounded to 1 MW, so that the cheaper of two equally secure candidates is selected.
    return min(candidates, key=lambda node: round(simulator.compute_contingency_loss_mw(node.point, lines), 0))


def _add_margin_candidates(search: SequenceSearch) -> None:
    """Add solutions with derated limits, because the cheapest plan leaves lines at exactly their ratings."""
    root, incumbent, dispatch = search.root, search.incumbent, search.dispatch
    rating_mw, cost_per_mw = dispatch.net.limit_mw, dispatch.controls.cost_per_mw
    lines = np.flatnonzero(np.abs(root.point.flow_mw) > rating_mw)
    for factor in DERATING_FACTORS:
        limit_mw = rating_mw.copy()
        limit_mw[lines] *= factor
        constraints = DispatchConstraints(incumbent.point.status, limit_mw, cost_per_mw, lines[:ROW_BATCH_SIZE])
        for plan in fit_plans(dispatch, root.point, constraints, search.max_actions, incumbent.cost):
            search.extend_sequence(root, plan)


def _select_contingencies(simulator: RolloutSimulator) -> IntArray:
    """Return indices of closed lines: those adjacent to a faulted line first, and by descending flow."""
    net, state = simulator.net, simulator.state
    is_faulted = state.point.status == BranchStatus.FAULTED.value
    is_fault_node = np.zeros(len(net.bus_node), bool)
    is_fault_node[net.from_node[is_faulted]] = is_fault_node[net.to_node[is_faulted]] = True
    is_adjacent = is_fault_node[net.from_node] | is_fault_node[net.to_node]
    order = np.lexsort((-np.abs(state.point.flow_mw).round(6), ~is_adjacent))
    lines = order[(state.grid.is_line & state.closed)[order]]
    return lines[: min(MAX_CONTINGENCIES, 1 + int(MAX_CONTINGENCY_WORK / simulator.power_flow_work))]
