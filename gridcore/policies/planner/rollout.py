"""Rollouts: simulations of candidate actions on copies of an operating point."""

from contextlib import suppress

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.errors import SolverError
from gridcore.policies.planner.action_arrays import ActionArrays
from gridcore.policies.planner.costs import PROTECTED_WEIGHT
from gridcore.policies.planner.kernels import compute_outage_loss_mw, simulate_action_subsets
from gridcore.powerflow.operating_point import OperatingPoint, allocate_workspace
from gridcore.simulation.protection import simulate_cascade
from gridcore.simulation.state import GridState

# The fixed overhead of calling a kernel, in work units.
KERNEL_CALL_WORK = 60


class RolloutSimulator:
    """Runs the rollouts of one decision, and counts its work.

    Work units are computed from problem sizes, and one is very roughly a microsecond. They replace
    a time limit, so that the search is deterministic.
    """

    def __init__(self, state: GridState, max_work: float) -> None:
        self.state, self.net = state, state.net
        self.load_weight = np.where(self.net.load_protected, PROTECTED_WEIGHT, 1.0)
        self.max_work, self.work_done = max_work, 0.0
        branch_count = len(state.point.status)
        self.power_flow_work = (branch_count + len(self.net.update_entry) / 10) / 40
        self._workspace, self._trip_tick = allocate_workspace(self.net), np.zeros(branch_count, np.int64)

    @property
    def is_exhausted(self) -> bool:
        return self.work_done > self.max_work

    def compute_weighted_loss(self, point: OperatingPoint) -> float:
        """Return the load that `point` has lost relative to `state`, weighted by `load_weight`."""
        return float(self.load_weight @ (self.state.point.load_mw - point.load_mw))

    def evaluate_subsets(
        self, start: OperatingPoint, actions: ActionArrays, subsets: IntArray, target: OperatingPoint
    ) -> tuple[FloatArray, FloatArray, OperatingPoint]:
        """Return `distance` and `terminal_loss` of `simulate_action_subsets`, and the point after the last subset."""
        distance, terminal_loss = np.full((2, len(subsets)), np.inf)
        trial = start.copy()
        self.work_done += KERNEL_CALL_WORK + 2 * self.power_flow_work * len(subsets)
        # A subset with no power flow solution ends the batch. The results before it remain valid.
        with suppress(SolverError):
            simulate_action_subsets(
                *(self.net, start, trial, self._workspace, self.state.relays, actions, subsets, target),
                *(self.load_weight, self._trip_tick, distance, terminal_loss),
            )
        return distance, terminal_loss, trial

    def simulate_tick(self, start: OperatingPoint, actions: ActionArrays) -> tuple[OperatingPoint, bool] | None:
        """Return the point after `actions` and one relay step, and whether it has no overload.

        Return None if the rules would refuse `actions`, or if the power flow has no solution.
        """
        full_subset = np.arange(len(actions.kind)).reshape(1, -1)
        (distance,), (terminal_loss,), point = self.evaluate_subsets(start, actions, full_subset, start)
        return None if distance == terminal_loss == np.inf else (point, terminal_loss < np.inf)

    def simulate_without_action(self, point: OperatingPoint) -> OperatingPoint | None:
        """Return the final point of the cascade with no action, or None if a power flow has no solution."""
        final_point = point.copy()
        self.work_done += KERNEL_CALL_WORK + 8 * self.power_flow_work
        try:
            simulate_cascade(self.net, final_point, self._workspace, self.state.relays, self._trip_tick)
        except SolverError:
            return None
        return final_point

    def compute_contingency_loss_mw(self, point: OperatingPoint, lines: IntArray) -> float:
        """Return the total load loss of the N-1 contingencies `lines`, or inf if a power flow has no solution."""
        try:
            return compute_outage_loss_mw(
                self.net, point, point.copy(), self._workspace, self.state.relays, lines, self._trip_tick
            )
        except SolverError:
            return np.inf
