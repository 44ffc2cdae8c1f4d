"""The state of the grid at one moment of an incident."""

import copy
from typing import NamedTuple, Self

import numpy as np

from gridcore._utils.arrays import BoolArray, FloatArray, IntArray
from gridcore.grid.base_case import solve_initial_point
from gridcore.grid.model import Grid
from gridcore.powerflow.dc import factorize_matrix, solve_operating_point
from gridcore.powerflow.loading import OVERLOAD_RATIO, compute_loading, has_overload
from gridcore.powerflow.operating_point import BranchStatus, allocate_workspace
from gridcore.powerflow.sensitivities import compute_ptdf_rows
from gridcore.simulation.protection import RelaySettings, exceeds_instantaneous_pickup
from gridcore.simulation.rules import Rules


class LineOverload(NamedTuple):
    """A line whose flow exceeds its rating.

    Attributes:
        line: The line's id.
        flow_mw: The flow in MW, positive from the line's from-bus to its to-bus.
        rating_mw: The rating in MW.
        loading_pct: The absolute flow as a percentage of the rating.
        timer: The number of consecutive relay steps at which it has been overloaded so far.
    """

    line: int
    flow_mw: float
    rating_mw: float
    loading_pct: float
    timer: int


class GridState:
    """The grid at one moment of an incident. It holds no information about future faults.

    Arrays are in the order of the grid's tables. `grid.line_position`, `grid.bus_position` and
    `grid.gen_position` convert an id to an index.

    Args:
        grid: The grid, whose solved base case is the initial operating point.
        rules: The rules, which set the relays and the ceilings.
        demand: The factor on every base-case load and output.

    Attributes:
        grid: The grid.
        rules: The rules.
        demand: The demand factor.
        point: The operating point, with `flow_mw`, `status` and `timer` by branch, and `output_mw`
            and `ceiling_mw` by unit.
        net: The solver's read-only network arrays, which all runs on `grid` share.
        relays: The relay settings for the kernels.
        workspace: The solver's scratch arrays.
    """

    def __init__(self, grid: Grid, rules: Rules, demand: float) -> None:
        self.grid, self.rules, self.demand = grid, rules, demand
        self.net = grid.network
        self.relays = RelaySettings(rules.relay_delay_ticks, rules.instant_trip_pct / 100)
        ceiling_mw = grid.compute_max_output_mw(demand, rules.reserve_pct / 100, rules.slack_reserve_pct / 100)
        self.point = solve_initial_point(grid, demand, ceiling_mw)
        self.workspace = allocate_workspace(self.net)

    def copy(self) -> Self:
        """Return a copy that has its own operating point and workspace."""
        clone = copy.copy(self)
        clone.point, clone.workspace = self.point.copy(), allocate_workspace(self.net)
        return clone

    def solve_power_flow(self) -> None:
        """Find the islands, balance them and solve the DC power flow, updating `point` in place.

        Raises:
            SolverError: The power flow has no solution.
        """
        solve_operating_point(self.net, self.point, self.workspace)

    def compute_ptdf_row(self, branch: int) -> FloatArray:
        """Compute a branch's power transfer distribution factors (PTDF) in the current topology.

        Args:
            branch: The branch's index.

        Returns:
            By node, the change in flow per MW injected there and withdrawn at the island's reference
            node. It is all zeros for an open branch. `net.bus_node` maps bus indices to nodes.
        """
        factorize_matrix(self.net, self.point, self.workspace)
        (ptdf,) = compute_ptdf_rows(self.net, self.workspace, np.array([branch]))
        return ptdf * self.closed[branch]

    def get_ticks_until_trip(self, overload: LineOverload) -> int:
        """Return the number of ticks until a line trips, if its flow stays the same.

        Args:
            overload: An item of `overloads`.

        Returns:
            0 if it trips in this tick's relay phase, 1 if in the next tick's, and so on.
        """
        if exceeds_instantaneous_pickup(self.relays, overload.loading_pct / 100):
            return 0
        return max(self.rules.relay_delay_ticks - overload.timer - 1, 0)

    def sum_by_bus(self, load_mw: FloatArray) -> FloatArray:
        """Return the sum at each bus of `load_mw`, an array that is indexed like `point.load_mw`."""
        return np.bincount(self.net.load_bus, load_mw).astype(np.float64, copy=False)

    @property
    def closed(self) -> BoolArray:
        """By branch, whether it is closed."""
        return self.point.status == BranchStatus.CLOSED.value

    @property
    def loading_pct(self) -> FloatArray:
        """By branch, the absolute flow as a percentage of the rating. It is 0 for an unrated branch."""
        return 100 * compute_loading(self.point.flow_mw, self.grid.branches.rating_mw)

    @property
    def has_overload(self) -> bool:
        """Whether any line is overloaded."""
        return has_overload(self.net, self.point)

    @property
    def overloads(self) -> list[LineOverload]:
        """The overloaded lines, by descending loading."""
        loading = compute_loading(self.point.flow_mw, self.net.limit_mw)
        branches = np.flatnonzero(loading > OVERLOAD_RATIO)
        columns = self.grid.branches.id, self.point.flow_mw, self.net.limit_mw, 100 * loading, self.point.timer
        overloads = map(LineOverload, *(column[branches].tolist() for column in columns), strict=True)
        # Rounded, so that lines with equal loadings sort identically on every machine.
        return sorted(overloads, key=lambda overload: -round(overload.loading_pct, 6))

    @property
    def island(self) -> IntArray:
        """By bus, a label that is equal for two buses if and only if they are in the same island."""
        return self.point.island[self.net.bus_node].astype(np.int64)

    @property
    def energised(self) -> BoolArray:
        """By bus, whether its island has generating capacity."""
        island = self.island
        capacity_mw = np.bincount(island[self.grid.units.bus], self.point.ceiling_mw, len(island))
        return capacity_mw[island] > 0

    @property
    def served_mw(self) -> FloatArray:
        """By bus, the load that is served, in MW."""
        return self.sum_by_bus(self.point.load_mw)

    @property
    def sheddable_mw(self) -> FloatArray:
        """By bus, the load that the operator may shed, in MW. It excludes firm load and protected buses."""
        buses = self.grid.buses
        return np.where(buses.protected, 0.0, self.point.load_mw[: len(buses)])

    @property
    def lost_mw(self) -> float:
        """The load lost since the start of the incident, in MW."""
        return float(self._unserved_mw.sum())

    @property
    def protected_lost_mw(self) -> float:
        """The part of `lost_mw` at protected buses, in MW."""
        return float(self._unserved_mw[self.net.load_protected].sum())

    @property
    def _unserved_mw(self) -> FloatArray:
        return self.net.load_mw * self.demand - self.point.load_mw
