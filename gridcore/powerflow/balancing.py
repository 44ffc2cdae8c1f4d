"""Balancing of generation and load within each island."""

from gridcore._utils.jit import compile_inline
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import OperatingPoint, SolverWorkspace, clear_array

# An imbalance below this is a rounding error, and is ignored.
BALANCE_TOLERANCE_MW = 1e-9


@compile_inline
def balance_islands(network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace) -> None:
    """Balance each island with the slack first, then the other units, then under-frequency load shedding."""
    _sum_by_island(network, point, workspace)
    output, ceiling, imbalance = point.output_mw, point.ceiling_mw, workspace.imbalance_mw

    slack_island = point.island[network.unit_node[network.slack]]
    output[network.slack] = min(max(imbalance[slack_island], 0.0), ceiling[network.slack])
    imbalance[slack_island] -= output[network.slack]

    for unit in range(len(output)):
        island = point.island[network.unit_node[unit]]
        if unit == network.slack or abs(imbalance[island]) < BALANCE_TOLERANCE_MW:
            continue
        if imbalance[island] < 0:
            output[unit] *= 1 - _compute_fraction(-imbalance[island], workspace.supply_mw[island])
        else:
            unused_fraction = 1 - _compute_fraction(imbalance[island], workspace.headroom_mw[island])
            output[unit] = ceiling[unit] - (ceiling[unit] - output[unit]) * unused_fraction

    if not _has_deficit(workspace):
        return
    for load in range(len(point.load_mw)):
        island = point.island[network.load_node[load]]
        deficit_mw = imbalance[island] - workspace.headroom_mw[island]
        available_mw = workspace.unprotected_mw[island]
        if network.load_protected[load]:
            deficit_mw, available_mw = deficit_mw - available_mw, workspace.protected_mw[island]
        if deficit_mw > BALANCE_TOLERANCE_MW:
            point.load_mw[load] *= 1 - _compute_fraction(deficit_mw, available_mw)


@compile_inline
def _sum_by_island(network: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace) -> None:
    """Sum load, output and headroom per island. `imbalance_mw` is the load minus all output except the slack's."""
    clear_array(workspace.supply_mw)
    clear_array(workspace.headroom_mw)
    clear_array(workspace.unprotected_mw)
    clear_array(workspace.protected_mw)
    for unit in range(len(point.output_mw)):
        if unit != network.slack:
            island = point.island[network.unit_node[unit]]
            workspace.supply_mw[island] += point.output_mw[unit]
            workspace.headroom_mw[island] += point.ceiling_mw[unit] - point.output_mw[unit]
    # Consecutive loads are usually in the same island, so the running total can stay in a register.
    current_island, total_mw = point.island[0], 0.0
    for load in range(len(point.load_mw)):
        island = point.island[network.load_node[load]]
        if network.load_protected[load]:
            workspace.protected_mw[island] += point.load_mw[load]
            continue
        if island != current_island:
            workspace.unprotected_mw[current_island] += total_mw
            current_island, total_mw = island, 0.0
        total_mw += point.load_mw[load]
    workspace.unprotected_mw[current_island] += total_mw
    for node in range(len(workspace.imbalance_mw)):
        demand = workspace.unprotected_mw[node] + workspace.protected_mw[node]
        workspace.imbalance_mw[node] = demand - workspace.supply_mw[node]


@compile_inline
def _has_deficit(workspace: SolverWorkspace) -> bool:
    """Return whether the imbalance of any island exceeds the headroom of its units."""
    has_deficit = False
    for node in range(len(workspace.imbalance_mw)):
        has_deficit |= workspace.imbalance_mw[node] - workspace.headroom_mw[node] > BALANCE_TOLERANCE_MW
    return has_deficit


@compile_inline
def _compute_fraction(part_mw: float, total_mw: float) -> float:
    return part_mw / total_mw if part_mw < total_mw - BALANCE_TOLERANCE_MW else 1.0
