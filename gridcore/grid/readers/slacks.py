"""The base-case output of each slack."""

import math
from collections import Counter

import numpy as np

from gridcore.errors import InputError
from gridcore.grid.model import BranchTable
from gridcore.grid.readers.case import CaseDevice


def compute_slack_outputs_mw(
    branches: BranchTable, slacks: list[CaseDevice], other_devices: list[CaseDevice], bus_indices: dict[int, int]
) -> list[float]:
    """Return the output of each slack. Multiple slacks share the net load according to their angle setpoints."""
    net_load_mw = -math.fsum(device.output_mw for device in other_devices)
    extra_mw = _solve_slack_sharing_mw(branches, slacks, other_devices, bus_indices)[1:] if len(slacks) > 1 else []
    return [round(net_load_mw - math.fsum(extra_mw), 9) + 0.0, *extra_mw]


def _solve_slack_sharing_mw(
    branches: BranchTable, slacks: list[CaseDevice], other_devices: list[CaseDevice], bus_indices: dict[int, int]
) -> list[float]:
    """Solve with every slack's angle fixed. This uses SciPy, because the kernel fixes only one angle per island."""
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.linalg import splu

    is_closed = branches.in_service
    ends = np.concatenate([branches.from_bus[is_closed], branches.to_bus[is_closed]])
    branch_count, susceptance = is_closed.sum(), branches.susceptance_mw[is_closed]
    rows, signs = np.tile(np.arange(branch_count), 2), np.repeat([1.0, -1.0], branch_count)
    incidence = coo_array((signs, (rows, ends)), (branch_count, len(bus_indices)))
    matrix = (incidence.T @ diags_array(susceptance) @ incidence).tocsr()
    injection = incidence.T @ (susceptance * branches.shift_rad[is_closed])
    for device in other_devices:
        injection[bus_indices[device.bus]] += device.output_mw

    slack_buses = [bus_indices[slack.bus] for slack in slacks]
    free_buses = np.setdiff1d(ends, slack_buses)
    angle = np.zeros(len(bus_indices))
    angle[slack_buses] = np.radians([slack.angle_deg for slack in slacks])
    residual = injection - matrix @ angle
    try:
        angle[free_buses] = splu(matrix[free_buses][:, free_buses].tocsc()).solve(residual[free_buses])
    except RuntimeError:
        raise InputError("its susceptance matrix is singular: reactances cancel each other out") from None
    output_mw, slack_counts = matrix @ angle - injection, Counter(slack_buses)
    return [float(output_mw[bus]) / slack_counts[bus] for bus in slack_buses]
