"""The compiled loop over contingencies.

A contingency is a *prefix* of lines and a *last* line. Unless the last line splits an island, the power balance
is that of the prefix, and the post-contingency flows follow from the prefix's flows through line outage
distribution factors (LODFs), without a solve. The relays and every later solve are those of any other run.
"""

from typing import NamedTuple

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.jit import compile_inline, compile_kernel
from gridcore.powerflow.dc import solve_operating_point
from gridcore.powerflow.loading import has_overload
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, SolverWorkspace, restore_operating_point
from gridcore.powerflow.sensitivities import MIN_LODF_DENOMINATOR, fill_transfer_ptdf
from gridcore.simulation.protection import RelaySettings, simulate_cascade
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW

# The per-line blackout counts are computed separately for each of these loss thresholds.
SIZE_THRESHOLDS_MW = tuple(DAMAGE_THRESHOLD_MW * 10**power for power in range(5))


class PtdfCache(NamedTuple):
    """Power transfer distribution factors (PTDFs): the branch flows for 1 MW sent between the ends of a line.

    Attributes:
        last_lines: The branch indices of the last lines that use LODFs.
        row_by_branch: Each branch's index in `last_lines`, or -1.
        last_ptdf: A row for each of `last_lines`, in the base case.
        prefix_ptdf: A row for each line of the current prefix, with the prefix open.
        prefix_point: The operating point with the current prefix open.
    """

    last_lines: IntArray
    row_by_branch: IntArray
    last_ptdf: FloatArray
    prefix_ptdf: FloatArray
    prefix_point: OperatingPoint


class ContingencyOutcomes(NamedTuple):
    """The kernel's output arrays, indexed by contingency except for `spreads`."""

    lost_mw: FloatArray
    protected_lost_mw: FloatArray
    trips: IntArray
    spreads: IntArray
    """By size threshold and branch, the number of contingencies over the threshold that trip the branch."""


class ScreeningWorkspace(NamedTuple):
    """The read-only base case and per-load demand, and the scratch arrays of one thread."""

    base_point: OperatingPoint
    demand_mw: FloatArray
    point: OperatingPoint
    solver: SolverWorkspace
    trip_tick: IntArray


@compile_kernel
def simulate_contingencies(
    net: DcNetworkArrays,
    relays: RelaySettings,
    workspace: ScreeningWorkspace,
    cache: PtdfCache,
    contingencies: IntArray,
    outcomes: ContingencyOutcomes,
) -> None:
    """Simulate each row of branch indices into `outcomes`. Rows that share a prefix should be adjacent."""
    point, prefix_point = workspace.point, cache.prefix_point
    if len(cache.last_lines):
        _solve_outage(net, workspace, point, cache.last_lines[:0])
        fill_transfer_ptdf(net, point, workspace.solver, cache.last_lines, cache.last_ptdf)
    prefix_lost_mw = 0.0, 0.0
    for index in range(len(contingencies)):
        lines = contingencies[index]
        has_ptdf = cache.row_by_branch[lines[-1]] >= 0
        if has_ptdf and not (index and _has_same_prefix(lines, contingencies[index - 1])):
            _solve_prefix(net, workspace, cache, lines[:-1])
            prefix_lost_mw = _compute_loss_mw(net, workspace, prefix_point)
            restore_operating_point(point, prefix_point)
        if not (has_ptdf and _apply_last_line_lodf(cache, lines, point.flow_mw)):
            _solve_outage(net, workspace, point, lines)
        elif has_overload(net, point):
            point.status[lines[-1]] = BranchStatus.FAULTED
        else:
            outcomes.lost_mw[index], outcomes.protected_lost_mw[index] = prefix_lost_mw
            continue
        outcomes.trips[index] = simulate_cascade(net, point, workspace.solver, relays, workspace.trip_tick)
        outcomes.lost_mw[index], outcomes.protected_lost_mw[index] = _compute_loss_mw(net, workspace, point)
        for size_index, size_mw in enumerate(SIZE_THRESHOLDS_MW):
            if outcomes.lost_mw[index] > size_mw:
                for branch in range(len(point.status)):
                    outcomes.spreads[size_index, branch] += point.status[branch] == BranchStatus.TRIPPED
        restore_operating_point(point, prefix_point)


@compile_inline
def _solve_outage(net: DcNetworkArrays, workspace: ScreeningWorkspace, point: OperatingPoint, lines: IntArray) -> None:
    restore_operating_point(point, workspace.base_point)
    for line in lines:
        point.status[line] = BranchStatus.FAULTED
    solve_operating_point(net, point, workspace.solver)


@compile_inline
def _solve_prefix(net: DcNetworkArrays, workspace: ScreeningWorkspace, cache: PtdfCache, lines: IntArray) -> None:
    _solve_outage(net, workspace, cache.prefix_point, lines)
    fill_transfer_ptdf(net, cache.prefix_point, workspace.solver, lines, cache.prefix_ptdf)
    for row in range(len(lines)):
        # The flow that is diverted around an open line is subtracted from the line itself.
        cache.prefix_ptdf[row, lines[row]] = -1.0


@compile_inline
def _apply_last_line_lodf(cache: PtdfCache, lines: IntArray, flow_mw: FloatArray) -> bool:
    """Write the post-contingency flows to `flow_mw` and return True, or return False if they need a solve.

    With the prefix open, the last line's PTDF row is its base-case row plus the row of each prefix line, weighted
    by the share that the line carried. Opening the last line equals the transfer between its ends that cancels
    its flow.
    """
    last_line, prefix_flow_mw = lines[-1], cache.prefix_point.flow_mw
    base_ptdf, prefix_ptdf = cache.last_ptdf[cache.row_by_branch[last_line]], cache.prefix_ptdf
    lodf_denominator = 1 - base_ptdf[last_line]
    for row in range(len(prefix_ptdf)):
        lodf_denominator -= base_ptdf[lines[row]] * prefix_ptdf[row, last_line]
    if abs(lodf_denominator) < MIN_LODF_DENOMINATOR:
        return False
    transfer_mw = prefix_flow_mw[last_line] / lodf_denominator
    for branch in range(len(flow_mw)):
        flow_mw[branch] = prefix_flow_mw[branch] + transfer_mw * base_ptdf[branch]
    for row in range(len(prefix_ptdf)):
        diverted_mw = transfer_mw * base_ptdf[lines[row]]
        for branch in range(len(flow_mw)):
            flow_mw[branch] += diverted_mw * prefix_ptdf[row, branch]
    flow_mw[last_line] = 0.0
    return True


@compile_inline
def _has_same_prefix(lines: IntArray, other_lines: IntArray) -> bool:
    is_equal = True
    for index in range(len(lines) - 1):
        is_equal &= lines[index] == other_lines[index]
    return is_equal


@compile_inline
def _compute_loss_mw(net: DcNetworkArrays, workspace: ScreeningWorkspace, point: OperatingPoint) -> tuple[float, float]:
    """Return the total and the protected load lost at `point`."""
    lost_mw = protected_mw = 0.0
    for load in range(len(point.load_mw)):
        unserved_mw = workspace.demand_mw[load] - point.load_mw[load]
        lost_mw += unserved_mw
        protected_mw += unserved_mw * net.load_protected[load]
    return lost_mw, protected_mw
