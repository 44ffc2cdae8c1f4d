"""The planner's numba kernels, which call the engine's power flow and relay kernels."""

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.jit import compile_kernel
from gridcore.policies.planner.action_arrays import MIN_CHANGE_MW, OPEN, REDISPATCH, SHED, ActionArrays
from gridcore.powerflow.dc import factorize_matrix, solve_flows, solve_operating_point
from gridcore.powerflow.islands import find_islands
from gridcore.powerflow.loading import compute_loading, has_overload
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, SolverWorkspace, restore_operating_point
from gridcore.simulation.plans import TOLERANCE_MW
from gridcore.simulation.protection import RelaySettings, apply_relay_step, simulate_cascade


@compile_kernel
def solve_unbalanced_flows(
    net: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace, is_new_topology: bool
) -> None:
    """Solve the flows without balancing: each island's reference node absorbs its mismatch."""
    if is_new_topology:
        find_islands(net, point)
        factorize_matrix(net, point, workspace)
    solve_flows(net, point, workspace)


@compile_kernel
def simulate_action_subsets(
    net: DcNetworkArrays,
    start: OperatingPoint,
    trial: OperatingPoint,
    workspace: SolverWorkspace,
    relays: RelaySettings,
    actions: ActionArrays,
    subsets: IntArray,
    target: OperatingPoint,
    load_weight: FloatArray,
    trip_tick: IntArray,
    distance: FloatArray,
    terminal_loss: FloatArray,
) -> None:
    """Simulate one tick from `start` for each row of `subsets`. `trial` holds the result of the last one.

    Write `distance` (to `target`) for a subset that leaves an overload, and `terminal_loss` (the
    weighted load loss) for one that leaves none. The other is inf. Both are inf if the rules would refuse it.
    """
    for subset in range(len(subsets)):
        restore_operating_point(trial, start)
        for action in subsets[subset]:
            if action < 0:
                break
            kind, element = actions.kind[action], actions.element[action]
            if kind == REDISPATCH:
                trial.output_mw[element] = actions.mw[action]
            elif kind == SHED:
                trial.load_mw[element] = max(trial.load_mw[element] - actions.mw[action], 0.0)
            else:
                trial.status[element] = BranchStatus.OPENED if kind == OPEN else BranchStatus.CLOSED
        solve_operating_point(net, trial, workspace)
        protected_loss_mw = 0.0
        for load in range(len(load_weight)):
            protected_loss_mw += (start.load_mw[load] - trial.load_mw[load]) * net.load_protected[load]
        distance[subset] = terminal_loss[subset] = np.inf
        if protected_loss_mw > TOLERANCE_MW / 2:
            continue
        apply_relay_step(net, trial, workspace, relays, 0, trip_tick)
        if has_overload(net, trial):
            distance[subset] = _compute_target_distance(net, trial, target, load_weight)
        else:
            terminal_loss[subset] = 0.0
            for load in range(len(load_weight)):
                terminal_loss[subset] += load_weight[load] * (start.load_mw[load] - trial.load_mw[load])


@compile_kernel
def _compute_target_distance(
    net: DcNetworkArrays, point: OperatingPoint, target: OperatingPoint, load_weight: FloatArray
) -> float:
    """Return a heuristic distance: about the actions still required, plus the load lost that `target` serves."""
    distance = 0.0
    for branch in range(len(point.status)):
        if (point.status[branch] == BranchStatus.CLOSED) != (target.status[branch] == BranchStatus.CLOSED):
            distance += 1.2
        distance += max(compute_loading(point.flow_mw[branch], net.limit_mw[branch]) - 1, 0.0)
    for unit in range(len(point.output_mw)):
        if unit != net.slack:
            distance += min(abs(point.output_mw[unit] - target.output_mw[unit]) / 20, 1.0)
    for load in range(len(load_weight)):
        surplus_mw = point.load_mw[load] - target.load_mw[load]
        distance += 0.9 if surplus_mw > MIN_CHANGE_MW else -surplus_mw * load_weight[load]
    return distance


@compile_kernel
def compute_outage_loss_mw(
    net: DcNetworkArrays,
    start: OperatingPoint,
    trial: OperatingPoint,
    workspace: SolverWorkspace,
    relays: RelaySettings,
    lines: IntArray,
    trip_tick: IntArray,
) -> float:
    """Return the load lost with no action after the outage of each of `lines`, summed over `lines`."""
    total_mw = 0.0
    for line in lines:
        restore_operating_point(trial, start)
        trial.status[line] = BranchStatus.FAULTED
        solve_operating_point(net, trial, workspace)
        simulate_cascade(net, trial, workspace, relays, trip_tick)
        for load in range(len(start.load_mw)):
            total_mw += start.load_mw[load] - trial.load_mw[load]
    return total_mw
