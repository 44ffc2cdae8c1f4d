"""Linear sensitivities: power transfer (PTDF) and line outage (LODF) distribution factors.

Every function requires `workspace` to hold the factorization of the current topology.
"""

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.jit import compile_inline, compile_kernel
from gridcore.powerflow.dc import solve_angles
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, SolverWorkspace, clear_array

# Below this value of 1 - PTDF, the outage may split an island and the LODF is ill-conditioned.
MIN_LODF_DENOMINATOR = 1e-3


@compile_kernel
def fill_ptdf_rows(network: DcNetworkArrays, workspace: SolverWorkspace, branches: IntArray, ptdf: FloatArray) -> None:
    """Write into `ptdf[row, node]` the flow on `branches[row]` per MW injected at `node`."""
    for row in range(len(branches)):
        solve_ptdf_angles(network, workspace, branches[row])
        for node in range(len(workspace.angle)):
            ptdf[row, node] = network.susceptance_mw[branches[row]] * workspace.angle[node]


@compile_inline
def fill_transfer_ptdf(
    network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace, lines: IntArray, ptdf: FloatArray
) -> None:
    """Write into `ptdf[row, branch]` the flow per MW transferred between the ends of `lines[row]`."""
    for row in range(len(lines)):
        solve_ptdf_angles(network, workspace, lines[row])
        for branch in range(len(point.status)):
            angle_difference = workspace.angle[network.from_node[branch]] - workspace.angle[network.to_node[branch]]
            is_closed = point.status[branch] == BranchStatus.CLOSED
            ptdf[row, branch] = network.susceptance_mw[branch] * angle_difference * is_closed


@compile_inline
def solve_ptdf_angles(network: DcNetworkArrays, workspace: SolverWorkspace, branch: int) -> None:
    """Write into `workspace.angle` the angles for a transfer of 1 MW between the ends of `branch`.

    The matrix is symmetric, so these angles times the branch's susceptance are also its PTDF row.
    """
    clear_array(workspace.angle)
    workspace.angle[network.from_node[branch]] += 1.0
    workspace.angle[network.to_node[branch]] -= 1.0
    solve_angles(network, workspace)


def compute_ptdf_rows(network: DcNetworkArrays, workspace: SolverWorkspace, branches: IntArray) -> FloatArray:
    """Return the PTDF matrix, with one row per item of `branches` and one column per node."""
    ptdf = np.empty((len(branches), len(network.bus_node)))
    fill_ptdf_rows(network, workspace, branches, ptdf)
    return ptdf


def compute_post_outage_flows(
    network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace, line: int
) -> FloatArray | None:
    """Return the flows after the outage of `line`, or None if the outage may split an island.

    Each branch gains its LODF, `ptdf / (1 - ptdf[line])`, times the flow that `line` carried.
    """
    ptdf = np.empty((1, len(point.status)))
    fill_transfer_ptdf(network, point, workspace, np.array([line]), ptdf)
    if abs(denominator := 1 - ptdf[0, line]) <= MIN_LODF_DENOMINATOR:
        return None
    flow_mw = point.flow_mw + ptdf[0] * (point.flow_mw[line] / denominator)
    flow_mw[line] = 0.0
    return flow_mw
