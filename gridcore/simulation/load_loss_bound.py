"""The floor: a lower bound on an incident's load loss under any operator."""

from functools import lru_cache

import highspy
import numpy as np

from gridcore.errors import SolverError
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.simulation.state import GridState

# Up to this bus count, presolve takes more time than it saves.
PRESOLVE_THRESHOLD_BUSES = 200


def compute_load_loss_lower_bound(incident: Incident, grid: Grid, rules: Rules) -> float:
    """Return the minimum load loss in MW of a transport model: an LP without Kirchhoff's voltage law.

    It uses the branches that never fault. Only lines have flow limits: a rated transformer never
    trips, so a run may end with it overloaded.
    """
    return _solve_transport_program(grid, rules, incident.demand, incident.lines)


@lru_cache(maxsize=256)
def _solve_transport_program(grid: Grid, rules: Rules, demand: float, faulted_lines: frozenset[int]) -> float:
    state, branches = GridState(grid, rules, demand), grid.branches
    is_usable = branches.in_service & (branches.from_bus != branches.to_bus)
    is_usable[[grid.line_position(line) for line in faulted_lines]] = False
    limit_mw = grid.network.limit_mw[is_usable]
    demand_mw = state.sum_by_bus(grid.network.load_mw * demand)
    bus_count, flow_count, unit_count = len(grid.buses), len(limit_mw), len(grid.units)

    # Columns: flows by branch, outputs by unit, lost load by bus. Rows: the balance of each bus.
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = bus_count, flow_count + unit_count + bus_count
    lp.col_cost_ = np.repeat([0.0, 1.0], [flow_count + unit_count, bus_count])
    lp.col_lower_ = np.concatenate([-limit_mw, np.zeros(unit_count + bus_count)])
    lp.col_upper_ = np.concatenate([limit_mw, state.point.ceiling_mw, demand_mw])
    lp.row_lower_ = lp.row_upper_ = demand_mw
    end_buses = np.column_stack([branches.from_bus, branches.to_bus])[is_usable].ravel()
    lp.a_matrix_.start_ = np.repeat([0, 2, 1], [1, flow_count, unit_count + bus_count]).cumsum()
    lp.a_matrix_.index_ = np.concatenate([end_buses, grid.units.bus, np.arange(bus_count)])
    lp.a_matrix_.value_ = np.concatenate([np.tile([-1.0, 1.0], flow_count), np.ones(unit_count + bus_count)])

    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("presolve", "on" if bus_count > PRESOLVE_THRESHOLD_BUSES else "off")
    solver.passModel(lp)
    solver.run()
    status = solver.getModelStatus()
    if status != highspy.HighsModelStatus.kOptimal:
        raise SolverError(f"The LP for the load-loss lower bound has status {solver.modelStatusToString(status)!r}.")
    return round(max(solver.getObjectiveValue(), 0.0), 9) + 0.0
