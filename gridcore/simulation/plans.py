"""Validation of a plan against the rules, and its application to a state."""

import numpy as np

from gridcore._utils.formatting import format_mw
from gridcore.errors import InputError, PlanRefusedError
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation.actions import ACTION_TEMPLATES, Action, CloseLine, OpenLine, Plan, Redispatch, ShedLoad
from gridcore.simulation.state import GridState

TOLERANCE_MW = 1e-6


def apply_plan(state: GridState, plan: Plan) -> GridState:
    """Return the balanced state after `plan`, or raise `PlanRefusedError`. `state` is not modified."""
    if len(plan.actions) > state.rules.max_actions:
        raise PlanRefusedError(
            f"A plan holds at most {state.rules.max_actions} actions, and this one has {len(plan.actions)}. "
            f"Give a shorter list, of actions like {ACTION_TEMPLATES[plan.actions[0].type]}."
        )
    new_state = state.copy()
    for number, action in enumerate(plan.actions, start=1):
        try:
            _apply_action(new_state, action)
        except InputError as error:
            template = ACTION_TEMPLATES[action.type]
            raise PlanRefusedError(f"Action {number} is refused. {error} Its shape is {template}.") from None
    new_state.solve_power_flow()
    protected_loss_mw = new_state.sum_by_bus(state.point.load_mw - new_state.point.load_mw) * state.grid.buses.protected
    if protected_loss_mw.sum() > TOLERANCE_MW:
        buses = ", ".join(map(str, state.grid.buses.id[np.flatnonzero(protected_loss_mw)]))
        raise PlanRefusedError(
            f"The balance after this plan would take {format_mw(protected_loss_mw.sum(), exact=True)} from "
            f"protected bus {buses}. A plan may take no load from a protected bus."
        )
    return new_state


def _apply_action(state: GridState, action: Action) -> None:
    match action:
        case Redispatch():
            _apply_redispatch(state, action)
        case ShedLoad():
            _apply_shedding(state, action)
        case OpenLine() | CloseLine():
            _apply_switching(state, action)


def _apply_redispatch(state: GridState, action: Redispatch) -> None:
    unit = state.grid.gen_position(action.gen)
    ceiling_mw = state.point.ceiling_mw[unit]
    if not -TOLERANCE_MW <= action.mw <= ceiling_mw + TOLERANCE_MW:
        raise InputError(
            f"Generator {action.gen} can be set from 0 to its ceiling of {format_mw(ceiling_mw, exact=True)}, "
            f"not to {format_mw(action.mw, exact=True)}."
        )
    state.point.output_mw[unit] = min(max(action.mw, 0.0), ceiling_mw)


def _apply_shedding(state: GridState, action: ShedLoad) -> None:
    bus = state.grid.bus_position(action.bus)
    if state.grid.buses.protected[bus]:
        raise InputError(f"Bus {action.bus} is protected: no load may be shed there.")
    load_mw, limit_mw = state.point.load_mw[bus], state.rules.max_shed_mw
    if not 0 < action.mw <= min(load_mw, limit_mw) + TOLERANCE_MW:
        raise InputError(
            f"Bus {action.bus} has {format_mw(load_mw, exact=True)} to shed and one action sheds at most "
            f"{format_mw(limit_mw, exact=True)}, so the amount must be above 0 and at most "
            f"{format_mw(min(load_mw, limit_mw), exact=True)}, not {format_mw(action.mw, exact=True)}."
        )
    state.point.load_mw[bus] = max(load_mw - action.mw, 0.0)


def _apply_switching(state: GridState, action: OpenLine | CloseLine) -> None:
    branch = state.grid.line_position(action.line)
    status = BranchStatus(state.point.status[branch])
    prefix = f"Line {action.line} is {status.name.lower().replace('_', ' ')}."
    if isinstance(action, OpenLine) and status != BranchStatus.CLOSED:
        raise InputError(f"{prefix} Only a closed line can be opened.")
    if isinstance(action, CloseLine) and status not in (BranchStatus.TRIPPED, BranchStatus.OPENED):
        raise InputError(f"{prefix} Only a line that a relay or the operator opened can be closed.")
    state.point.status[branch] = BranchStatus.OPENED if isinstance(action, OpenLine) else BranchStatus.CLOSED
