"""The dispatch LP: a DC optimal power flow with load shedding for one topology, solved by HiGHS.

It uses the PTDF formulation with lazy constraints: a flow limit becomes a row only after a solution
violates it, so the LP stays small on any grid.
"""

from typing import NamedTuple

import highspy
import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.errors import SolverError
from gridcore.policies.planner.action_arrays import StatusArray
from gridcore.policies.planner.controls import ControlVariables
from gridcore.policies.planner.kernels import solve_unbalanced_flows
from gridcore.policies.planner.rollout import RolloutSimulator
from gridcore.powerflow.loading import compute_loading
from gridcore.powerflow.operating_point import OperatingPoint, allocate_workspace
from gridcore.powerflow.sensitivities import compute_ptdf_rows

# Each flow limit is tightened by this, so that rounding error never leaves a line overloaded.
MARGIN_MW = 1e-4
ROW_BATCH_SIZE = 6
MAX_ROWS = 96
MAX_SIMPLEX_ITERATIONS = 1000
# The fixed overhead of building or solving a model, in work units.
SOLVER_CALL_WORK = 250


class DispatchSolution(NamedTuple):
    """The objective value, the primal solution and the operating point that it gives."""

    cost: float
    control_mw: FloatArray
    balancing_fraction: float
    point: OperatingPoint


class DispatchProgram:
    """One LP at a time: call `build_model`, and then `solve_model` with any costs and bounds.

    The columns are the control variables, followed by the balancing fraction, from 0 to 1. That
    column models the automatic balancing, which adds this fraction of `balancing_mw` to all controls.
    """

    def __init__(self, simulator: RolloutSimulator) -> None:
        self.simulator, self.net = simulator, simulator.net
        self.controls = ControlVariables(simulator.state, simulator.load_weight)
        self._workspace = allocate_workspace(self.net)
        self._columns = np.arange(len(self.controls.node) + 1, dtype=np.int32)
        self._highs = highspy.Highs()
        self._highs.silent()
        # Presolve and scaling take longer than solving these small LPs.
        self._highs.setOptionValue("presolve", "off")
        self._highs.setOptionValue("simplex_scale_strategy", 0)
        self._highs.setOptionValue("simplex_iteration_limit", MAX_SIMPLEX_ITERATIONS)

    def build_model(
        self,
        start: OperatingPoint,
        status: StatusArray,
        limit_mw: FloatArray,
        initial_lines: IntArray,
        balancing_mw: FloatArray | None = None,
    ) -> bool:
        """Build the LP for the topology `status`, with island balance rows and the limits of `initial_lines`.

        Return False if the work limit is reached, or if the topology has no power flow solution.
        """
        if self.simulator.is_exhausted:
            return False
        controls, column_count = self.controls, len(self._columns)
        self._start = start = start._replace(status=status, flow_mw=start.flow_mw.copy(), island=start.island.copy())
        self.simulator.work_done += SOLVER_CALL_WORK + self.simulator.power_flow_work
        try:
            solve_unbalanced_flows(self.net, start, self._workspace, True)
        except SolverError:
            return False
        self._limit_mw, self._range_mw = limit_mw, controls.compute_range_mw(start)
        self._balancing_mw = np.zeros(column_count - 1) if balancing_mw is None else balancing_mw
        self._row_count = 0
        # Each batch holds row indices, line indices and PTDF rows.
        self._limit_batches: list[tuple[IntArray, IntArray, FloatArray]] = []
        self._highs.clearModel()
        self._highs.addVars(column_count, np.zeros(column_count), np.zeros(column_count))

        # The shedding ranges sum to an island's load, and the decrease ranges to its generation.
        island = start.island[controls.node]
        is_in_island = island == np.unique(island)[:, None]
        deficit_mw = is_in_island @ (self._range_mw * (controls.is_shed - 1.0 * (controls.sign < 0)))
        self._add_rows(is_in_island * controls.sign, deficit_mw, deficit_mw)
        self._add_flow_limits(initial_lines)
        return True

    def solve_model(
        self,
        cost_per_mw: FloatArray,
        fixed_cost: FloatArray,
        max_mw: FloatArray | float = np.inf,
        max_fraction: float = 0.0,
        cutoff: float = np.inf,
    ) -> DispatchSolution | None:
        """Solve with row generation. `max_mw` bounds the controls, and `max_fraction` the balancing fraction.

        Return None if no solution costs less than `cutoff`, or if the work limit is reached. At
        `MAX_ROWS`, return the solution of the current relaxation, which can still overload lines.
        """
        highs, columns = self._highs, self._columns
        cost, upper = np.zeros((2, len(columns)))
        upper[:-1], upper[-1] = np.minimum(self._range_mw, max_mw), max_fraction
        # The LP relaxation of a fixed charge is `fixed_cost / upper` per MW, which favours few large controls.
        cost[:-1] = cost_per_mw + fixed_cost / np.maximum(upper[:-1], 0.1)
        highs.changeColsCost(len(columns), columns, cost)
        highs.changeColsBounds(len(columns), columns, np.zeros(len(columns)), upper)
        while not self.simulator.is_exhausted:
            highs.run()
            iteration_count = max(highs.getInfo().simplex_iteration_count, 0)
            simplex_work = len(columns) * (self._row_count + 4) * (12 + iteration_count) / 400
            self.simulator.work_done += SOLVER_CALL_WORK + simplex_work + self.simulator.power_flow_work
            if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal or highs.getObjectiveValue() >= cutoff:
                return None
            primal = np.array(highs.getSolution().col_value)
            control_mw, fraction = primal[:-1], primal[-1]
            point = self._start._replace(flow_mw=np.empty(len(self._limit_mw)))
            point = self.controls.apply_controls(point, control_mw + fraction * self._balancing_mw)
            solve_unbalanced_flows(self.net, point, self._workspace, False)
            if self._row_count >= MAX_ROWS or not self._add_violated_constraints(point, control_mw, fraction):
                return DispatchSolution(highs.getObjectiveValue(), control_mw, fraction, point)
        return None

    def compute_sensitivities(self, point: OperatingPoint) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return the binding lines, the estimated saving from opening each branch, and the reduced costs.

        They come from the dual solution, so call this directly after the `solve_model` that gave `point`.
        """
        net, solution = self.net, self._highs.getSolution()
        rows, lines, ptdf = map(np.concatenate, zip(*self._limit_batches, strict=True))
        shadow_price = np.array(solution.row_dual)[rows]
        nodal_price = shadow_price @ ptdf
        opening_gain = point.flow_mw * (nodal_price[net.from_node] - nodal_price[net.to_node])
        opening_gain[lines] += 2 * np.abs(shadow_price * point.flow_mw[lines])
        return lines[shadow_price != 0], opening_gain, np.array(solution.col_dual)[:-1]

    def _add_violated_constraints(self, point: OperatingPoint, control_mw: FloatArray, fraction: float) -> bool:
        """Add rows for the most violated constraints, and return whether there were any."""
        if fraction:
            # Balancing also moves a redispatched unit: control_mw + fraction * range_mw <= range_mw.
            range_mw = self._range_mw
            is_violated = (control_mw > range_mw * (1 - fraction) + MARGIN_MW) & ~self.controls.is_shed
            if is_violated.any():
                rows = (self._columns[:-1] == is_violated.nonzero()[0][:, None]).astype(float)
                self._add_rows(rows, np.zeros(len(rows)), range_mw[is_violated], range_mw[is_violated])
                return True
        loading = compute_loading(point.flow_mw, self._limit_mw)
        lines = (loading > 1 + 1e-9).nonzero()[0]
        if len(lines):
            batch_size = max(ROW_BATCH_SIZE, self._row_count // 2)
            self._add_flow_limits(lines[np.argsort(-loading[lines], kind="stable")[:batch_size]])
        return len(lines) > 0

    def _add_flow_limits(self, lines: IntArray) -> None:
        ptdf = compute_ptdf_rows(self.net, self._workspace, lines)
        self._limit_batches.append((self._row_count + np.arange(len(lines)), lines, ptdf))
        bound_mw, flow_mw = self._limit_mw[lines] - MARGIN_MW, self._start.flow_mw[lines]
        self._add_rows(ptdf[:, self.controls.node] * self.controls.sign, -bound_mw - flow_mw, bound_mw - flow_mw)

    def _add_rows(
        self, coefficients: FloatArray, lower: FloatArray, upper: FloatArray, last_column: FloatArray | None = None
    ) -> None:
        """Add dense rows. `coefficients` are those of the controls, and `last_column` those of the fraction."""
        row_count, column_count = len(lower), len(self._columns)
        matrix = np.empty((row_count, column_count))
        matrix[:, :-1] = coefficients
        matrix[:, -1] = coefficients @ self._balancing_mw if last_column is None else last_column
        indices = np.empty((row_count, column_count), np.int32)
        indices[:] = self._columns
        starts = np.arange(0, matrix.size, column_count, dtype=np.int32)
        self._highs.addRows(row_count, lower, upper, matrix.size, starts, indices.ravel(), matrix.ravel())
        self._row_count += row_count
        self.simulator.work_done += matrix.size / 30
