"""Remedial actions for one line, ranked by the sensitivity of its flow to redispatch and shedding."""

from typing import Literal, NamedTuple

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.jit import compile_kernel
from gridcore.powerflow.balancing import balance_islands
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import OperatingPoint, SolverWorkspace, restore_operating_point
from gridcore.simulation.actions import Plan, ShedLoad
from gridcore.simulation.plans import TOLERANCE_MW, apply_plan
from gridcore.simulation.state import GridState

# Balancing is piecewise linear, so a small finite difference gives the exact sensitivity.
FINITE_DIFFERENCE_MW = 1e-3
MIN_SHEDDABLE_MW = 1.0
MAX_SHEDDING_OPTIONS = 8


class ReliefOption(NamedTuple):
    """The redispatch of one generator in one direction, and its effect on one line.

    Attributes:
        gen: The generator's id.
        direction: `"raise"` or `"lower"`.
        effect: The change in the line's absolute flow, in MW per MW moved, including the balancing.
            A negative value relieves the line. It holds until a unit reaches a limit or the flow reverses.
        room_mw: The MW that the generator can move in `direction`.
        output_mw: The generator's current output in MW.
    """

    gen: int
    direction: Literal["raise", "lower"]
    effect: float
    room_mw: float
    output_mw: float


class SheddingOption(NamedTuple):
    """Load shedding at one bus, and its effect on one line.

    Attributes:
        bus: The bus's id.
        effect: The change in the line's absolute flow, in MW per MW shed, including the balancing.
            It is always negative. It holds until a unit reaches a limit or the flow reverses.
        sheddable_mw: The load that can be shed at the bus, in MW. One action sheds at most `Rules.max_shed_mw`.
    """

    bus: int
    effect: float
    sheddable_mw: float


def rank_relief_options(state: GridState, line: int) -> list[ReliefOption]:
    """Return an option for each generator and feasible direction, by ascending `effect` on the line with id `line`."""
    grid, point = state.grid, state.point
    branch = grid.line_position(line)
    ptdf = state.compute_ptdf_row(branch)
    flow_sign = np.sign(point.flow_mw[branch].round(9))
    # Two entries per generator: raise, then lower.
    gens = np.flatnonzero(grid.is_gen & (point.ceiling_mw > 0))
    units, sign = gens.repeat(2), np.tile([1.0, -1.0], len(gens))
    output_mw = point.output_mw[units]
    room_mw = np.where(sign > 0, point.ceiling_mw[units] - output_mw, output_mw)
    is_movable = room_mw > TOLERANCE_MW
    units, sign, output_mw, room_mw = units[is_movable], sign[is_movable], output_mw[is_movable], room_mw[is_movable]
    step_mw, trial = np.minimum(FINITE_DIFFERENCE_MW, room_mw), state.copy()
    flow_change_mw = np.zeros(len(units))
    _compute_flow_changes(state.net, point, trial.point, trial.workspace, ptdf, units, sign * step_mw, flow_change_mw)
    effect = ((flow_sign * flow_change_mw if flow_sign else abs(flow_change_mw)) / step_mw).round(6) + 0.0
    columns = grid.units.id[units], np.where(sign > 0, "raise", "lower"), effect, room_mw, output_mw
    order = np.lexsort((-room_mw, effect))
    return list(map(ReliefOption, *(column[order].tolist() for column in columns), strict=False))


def rank_shedding_options(state: GridState, line: int) -> list[SheddingOption]:
    """Return the buses at which shedding unloads the line with id `line`, the most effective first.

    The PTDF selects `MAX_SHEDDING_OPTIONS` candidates, because balancing adds the same amount to
    the effect of every bus in the island. A finite difference then gives the effect of each.
    """
    grid, sheddable_mw = state.grid, state.sheddable_mw
    branch = grid.line_position(line)
    flow_mw = state.point.flow_mw[branch]
    ptdf = np.sign(flow_mw) * state.compute_ptdf_row(branch)[state.net.bus_node]
    is_in_island = state.island == state.island[grid.branches.from_bus[branch]]
    buses = np.flatnonzero(is_in_island & (sheddable_mw >= MIN_SHEDDABLE_MW))
    step_mw, options = min(FINITE_DIFFERENCE_MW, state.rules.max_shed_mw), []
    for index in buses[np.argsort(ptdf[buses], kind="stable")[:MAX_SHEDDING_OPTIONS]].tolist():
        bus = int(grid.buses.id[index])
        new_state = apply_plan(state, Plan(actions=(ShedLoad(bus=bus, mw=step_mw),)))
        effect = round(float(abs(new_state.point.flow_mw[branch]) - abs(flow_mw)) / step_mw, 6)
        if effect < 0:
            options.append(SheddingOption(bus, effect, float(sheddable_mw[index])))
    return sorted(options, key=lambda option: (round(option.effect, 3), -option.sheddable_mw, option.bus))


@compile_kernel
def _compute_flow_changes(
    net: DcNetworkArrays,
    point: OperatingPoint,
    trial: OperatingPoint,
    workspace: SolverWorkspace,
    ptdf: FloatArray,
    units: IntArray,
    step_mw: FloatArray,
    flow_change_mw: FloatArray,
) -> None:
    """Add to `flow_change_mw[i]` the change in flow if `units[i]` alone moves by `step_mw[i]`, after balancing."""
    for move, unit in enumerate(units):
        restore_operating_point(trial, point)
        trial.output_mw[unit] += step_mw[move]
        balance_islands(net, trial, workspace)
        for index, node in enumerate(net.unit_node):
            flow_change_mw[move] += ptdf[node] * (trial.output_mw[index] - point.output_mw[index])
        for index, node in enumerate(net.load_node):
            flow_change_mw[move] -= ptdf[node] * (trial.load_mw[index] - point.load_mw[index])
