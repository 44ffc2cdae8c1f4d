"""The operating point of a grid before any fault."""

import numpy as np

from gridcore._utils.arrays import FloatArray
from gridcore.grid.model import Grid
from gridcore.powerflow.dc import solve_operating_point
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, allocate_workspace


def solve_base_case(grid: Grid) -> OperatingPoint:
    """Return the pre-fault operating point at nominal demand, with the default reserves."""
    return solve_initial_point(grid, 1.0, grid.compute_max_output_mw(1.0))


def solve_initial_point(grid: Grid, demand: float, ceiling_mw: FloatArray) -> OperatingPoint:
    """Return the pre-fault operating point, with loads and outputs scaled by `demand` and limited by `ceiling_mw`."""
    network, branches = grid.network, grid.branches
    point = OperatingPoint(
        status=np.where(branches.in_service, BranchStatus.CLOSED, BranchStatus.OUT_OF_SERVICE).astype(np.uint8),
        timer=np.zeros(len(branches), dtype=np.uint8),
        flow_mw=np.zeros(len(branches)),
        output_mw=grid.units.output_mw * demand,
        ceiling_mw=ceiling_mw,
        load_mw=network.load_mw * demand,
        island=np.zeros(len(grid.buses), dtype=np.uint32),
    )
    solve_operating_point(network, point, allocate_workspace(network))
    return point
