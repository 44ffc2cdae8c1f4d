"""The compiled DC power flow: island detection, balancing and branch flows. No function allocates memory."""

import numpy as np

from gridcore._utils.jit import compile_inline, compile_kernel
from gridcore.errors import SolverError
from gridcore.powerflow.balancing import balance_islands
from gridcore.powerflow.islands import find_islands
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, SolverWorkspace, clear_array


@compile_kernel
def solve_operating_point(network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace) -> None:
    """Recompute the islands, outputs, loads and flows of `point` in place."""
    find_islands(network, point)
    balance_islands(network, point, workspace)
    factorize_matrix(network, point, workspace)
    solve_flows(network, point, workspace)


@compile_inline
def factorize_matrix(network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace) -> None:
    """Write the LDLᵀ factorization of the susceptance matrix into `workspace`. Open branches have zero susceptance.

    Eliminating a node (Kron reduction) leaves a smaller network, so each pivot is the sum of its column's entries.
    """
    entry = workspace.entry
    clear_array(entry)
    for branch in range(len(point.status)):
        is_closed = point.status[branch] == BranchStatus.CLOSED
        entry[network.branch_entry[branch]] += network.susceptance_mw[branch] * is_closed
    # Columns are short, and `while` avoids the setup overhead that numba compiles for `range`.
    one = np.uint64(1)
    first = update = np.uint64(0)
    for node in range(len(point.island)):
        end = np.uint64(network.column_start[node + 1])
        pivot = magnitude = 0.0
        p = first
        while p < end:
            pivot += entry[p]
            magnitude += abs(entry[p])
            p += one
        # An island's reference node has an empty column and no equation.
        inverse = 0.0 if point.island[node] == node else 1 / pivot
        if not abs(inverse) * magnitude < 1e10:
            raise SolverError("The power flow has no solution: reactances cancel each other out.")
        workspace.inverse_pivot[node] = inverse
        while first < end:
            entry[first] = factor = entry[first] * inverse
            first = q = first + one
            while q < end:
                entry[network.update_entry[update]] += factor * entry[q]
                update += one
                q += one


@compile_inline
def solve_angles(network: DcNetworkArrays, workspace: SolverWorkspace) -> None:
    """Replace the injections in `workspace.angle` with voltage angles, using the factorization in `workspace`."""
    angle = workspace.angle
    entry_count = len(network.entry_row)
    for p in range(entry_count):
        angle[network.entry_row[p]] += workspace.entry[p] * angle[network.entry_column[p]]
    for node in range(len(angle)):
        angle[node] *= workspace.inverse_pivot[node]
    for offset in range(entry_count):
        q = np.uint64(entry_count - 1 - offset)
        angle[network.entry_column[q]] += workspace.entry[q] * angle[network.entry_row[q]]


@compile_inline
def solve_flows(network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace) -> None:
    """Compute `point.flow_mw` for a balanced `point`, using the factorization in `workspace`."""
    angle = workspace.angle
    clear_array(angle)
    for unit in range(len(point.output_mw)):
        angle[network.unit_node[unit]] += point.output_mw[unit]
    for load in range(len(point.load_mw)):
        angle[network.load_node[load]] -= point.load_mw[load]
    for branch in network.phase_shifters:
        if point.status[branch] == BranchStatus.CLOSED:
            angle[network.from_node[branch]] -= network.shift_mw[branch]
            angle[network.to_node[branch]] += network.shift_mw[branch]
    solve_angles(network, workspace)
    for branch in range(len(point.status)):
        angle_difference = angle[network.from_node[branch]] - angle[network.to_node[branch]]
        flow = network.susceptance_mw[branch] * angle_difference + network.shift_mw[branch]
        point.flow_mw[branch] = flow if point.status[branch] == BranchStatus.CLOSED else 0.0
