"""The decision variables (columns) of the dispatch LP."""

import numpy as np

from gridcore._utils.arrays import FloatArray
from gridcore.policies.planner.costs import REDISPATCH_COST_PER_MW, UNCONTROLLABLE_WEIGHT
from gridcore.powerflow.operating_point import OperatingPoint
from gridcore.simulation.state import GridState


class ControlVariables:
    """Non-negative variables in MW: each unit's increase, then each unit's decrease, then each load's shedding."""

    def __init__(self, state: GridState, load_weight: FloatArray) -> None:
        grid, net, point = state.grid, state.net, state.point
        self.units = units = np.flatnonzero(point.ceiling_mw > 0)
        self.loads = loads = np.flatnonzero(point.load_mw > 0)
        is_gen, is_slack, is_firm = grid.is_gen[units], units == net.slack, loads >= len(grid.buses)
        unit_cost = np.select(
            [is_gen, is_slack], [REDISPATCH_COST_PER_MW, REDISPATCH_COST_PER_MW / 10], UNCONTROLLABLE_WEIGHT
        )
        load_cost = load_weight[loads] * np.where(is_firm, UNCONTROLLABLE_WEIGHT, 1.0)

        self.node = np.concatenate([net.unit_node[units], net.unit_node[units], net.load_node[loads]], dtype=np.int64)
        self.sign = np.repeat([1.0, -1.0, 1.0], [len(units), len(units), len(loads)])
        """The injection at `node` per MW of each variable."""
        self.cost_per_mw = np.concatenate([unit_cost, unit_cost, load_cost])
        self.is_action = np.concatenate([is_gen, is_gen, ~(is_firm | net.load_protected[loads])])
        """Whether an operator's action can set each variable."""
        self.is_slack = np.concatenate([is_slack, is_slack, np.zeros(len(loads), bool)])
        self.is_shed = np.arange(len(self.node)) >= 2 * len(units)

    def compute_range_mw(self, point: OperatingPoint) -> FloatArray:
        """Return each variable's physical upper bound at `point`."""
        output_mw = point.output_mw[self.units]
        headroom_mw = point.ceiling_mw[self.units] - output_mw
        return np.maximum(np.concatenate([headroom_mw, output_mw, point.load_mw[self.loads]]), 0.0)

    def apply_controls(self, point: OperatingPoint, control_mw: FloatArray) -> OperatingPoint:
        """Return `point` with new outputs and loads. Its other arrays are shared, and not updated."""
        output_mw, load_mw, unit_count = point.output_mw.copy(), point.load_mw.copy(), len(self.units)
        output_mw[self.units] += control_mw[:unit_count] - control_mw[unit_count : 2 * unit_count]
        load_mw[self.loads] -= control_mw[2 * unit_count :]
        return point._replace(output_mw=output_mw, load_mw=load_mw)
