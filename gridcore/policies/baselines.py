"""The rule-based baseline policies."""

import numpy as np

from gridcore._utils.formatting import format_mw
from gridcore.errors import PlanRefusedError
from gridcore.grid.graph import build_adjacency_list, find_reachable_buses
from gridcore.policies.guardrail import guarded
from gridcore.policies.protocol import Situation
from gridcore.simulation.actions import Plan, Redispatch, ShedLoad
from gridcore.simulation.plans import TOLERANCE_MW, apply_plan
from gridcore.simulation.remedial_actions import ReliefOption, rank_relief_options
from gridcore.simulation.state import GridState

MAX_SHED_BUSES = 3
MAX_SHED_HOPS = 2
TARGET_LOADING_PCT = 92
MAX_REDISPATCH_ACTIONS = 3
# Below this sensitivity, a generator would have to move over 50 MW per MW of relief.
MIN_SENSITIVITY = 0.02


def take_no_action(situation: Situation) -> None:
    """Take no action, and let the relays act."""


def shed_nearby_load(situation: Situation) -> Plan | None:
    """Shed the most loaded line's excess flow, in equal parts, at the largest loads within `MAX_SHED_HOPS`."""
    if not situation.overloads:
        return None
    overload, state, grid = situation.overloads[0], situation.state, situation.grid
    branch = grid.line_position(overload.line)
    end_buses = int(grid.branches.from_bus[branch]), int(grid.branches.to_bus[branch])
    load_mw = state.sheddable_mw.tolist()
    nearby_buses = find_reachable_buses(build_adjacency_list(grid, state.closed), end_buses, MAX_SHED_HOPS)
    buses = sorted((bus for bus in nearby_buses if load_mw[bus] > 0), key=lambda bus: (-round(load_mw[bus], 6), bus))
    buses = buses[: min(MAX_SHED_BUSES, state.rules.max_actions)]
    if not buses:
        return None
    excess_mw = abs(overload.flow_mw) - overload.rating_mw
    share_mw = min(excess_mw / len(buses), state.rules.max_shed_mw)
    return Plan(
        actions=tuple(ShedLoad(bus=grid.buses.id[bus], mw=min(share_mw, load_mw[bus])) for bus in buses),
        reason=f"Line {overload.line} is {format_mw(excess_mw, 1)} over its rating, so load near it is shed.",
    )


def shed_with_guardrail(situation: Situation) -> object:
    """Apply `shed_nearby_load`, unless its what-if is worse than no action."""
    return guarded(shed_nearby_load)(situation)


def redispatch_or_shed(situation: Situation) -> object:
    """Redispatch to relieve the most loaded line, and fall back to `shed_with_guardrail`."""
    return guarded(_plan_redispatch)(situation) or shed_with_guardrail(situation)


def _plan_redispatch(situation: Situation) -> Plan | None:
    """Greedily add the redispatch with the largest relief, re-solving after each, toward `TARGET_LOADING_PCT`."""
    if not situation.overloads:
        return None
    overload, state = situation.overloads[0], situation.state
    branch = situation.grid.line_position(overload.line)
    actions: dict[int, Redispatch] = {}
    while len(actions) < min(MAX_REDISPATCH_ACTIONS, state.rules.max_actions):
        required_relief_mw = abs(state.point.flow_mw[branch]) - overload.rating_mw * TARGET_LOADING_PCT / 100
        step_by_option = {
            option: step_mw
            for option in rank_relief_options(state, overload.line)
            if option.effect < -MIN_SENSITIVITY and option.gen not in actions
            if (step_mw := min(_compute_available_move_mw(state, option), required_relief_mw / -option.effect)) > 0.01
        }
        if not step_by_option:
            break
        best_option = max(step_by_option, key=lambda option: round(-option.effect * step_by_option[option], 6))
        sign = 1 if best_option.direction == "raise" else -1
        action = Redispatch(gen=best_option.gen, mw=best_option.output_mw + sign * step_by_option[best_option])
        try:
            state = apply_plan(situation.state, Plan(actions=(*actions.values(), action)))
        except PlanRefusedError:
            break
        actions[best_option.gen] = action
    if not actions or state.loading_pct[branch] > overload.loading_pct - TOLERANCE_MW:
        return None
    return Plan(
        actions=tuple(actions.values()),
        reason=f"Moving generation takes line {overload.line} from {overload.loading_pct:.0f}% to "
        f"{state.loading_pct[branch]:.0f}% of its rating.",
    )


def _compute_available_move_mw(state: GridState, option: ReliefOption) -> float:
    """Return the MW that the generator can move. A decrease is limited by the headroom of its island's other units."""
    if option.direction == "raise":
        return option.room_mw
    unit = state.grid.gen_position(option.gen)
    island = state.island[state.grid.units.bus]
    is_other_unit = (island == island[unit]) & (np.arange(len(island)) != unit)
    headroom_mw = (state.point.ceiling_mw - state.point.output_mw)[is_other_unit].sum()
    return min(option.room_mw, float(headroom_mw))
