"""Compact JSON descriptions of the grid for a model. Lists are truncated, so their size is bounded."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from gridcore.errors import InputError
from gridcore.grid.graph import build_adjacency_list, find_reachable_buses
from gridcore.llm.messages import Json
from gridcore.policies.protocol import Situation
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation.actions import Plan
from gridcore.simulation.events import FaultEvent, PlanEvent
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.remedial_actions import rank_relief_options, rank_shedding_options
from gridcore.simulation.state import GridState
from gridcore.simulation.what_if import CascadeOutcome, WhatIfResult, simulate_outcome

SHORT_LIST_LIMIT = 8
LONG_LIST_LIMIT = 24
NEAR_LIMIT_PCT = 90.0
NEARBY_MAX_HOPS = 2
# A relief option is listed only if it lowers the line's flow by more than this many MW per MW moved.
MIN_RELIEF_EFFECT = 0.005


def describe_grid_state(situation: Situation) -> Json:
    state, grid = situation.state, situation.grid
    overloaded_indices = [grid.line_position(overload.line) for overload in state.overloads[:SHORT_LIST_LIMIT]]
    open_indices = np.flatnonzero(grid.is_line & grid.branches.in_service & ~state.closed).tolist()
    nearby_buses = _find_nearby_buses(state, overloaded_indices or open_indices)
    plans = [event for event in situation.events if isinstance(event, PlanEvent)][-SHORT_LIST_LIMIT:]
    faults = [event for event in situation.events if isinstance(event, FaultEvent) and event.tick == situation.tick]
    return {
        "tick": situation.tick,
        "decisions_left": situation.decisions_left,
        **describe_losses(state),
        "faulted_this_tick": _truncate_list([fault.line for fault in faults], LONG_LIST_LIMIT),
        "overloads": _describe_overloads(state, LONG_LIST_LIMIT),
        "near_limit": _describe_lines_near_limit(state, SHORT_LIST_LIMIT),
        "open_lines": _truncate_list([_describe_branch(state, index) for index in open_indices], LONG_LIST_LIMIT),
        "islands": _truncate_list(_describe_islands(state), SHORT_LIST_LIMIT),
        "generators": _truncate_list(_describe_generators(state, nearby_buses), LONG_LIST_LIMIT),
        "loads_nearby": _describe_loads(state, nearby_buses)[:SHORT_LIST_LIMIT],
        "protected_buses": _truncate_list(grid.buses.id[grid.buses.protected].tolist(), LONG_LIST_LIMIT),
        "if_you_do_nothing": _describe_outcome(simulate_outcome(state)),
        "your_earlier_plans": [
            {"tick": plan.tick, "actions": [action.model_dump() for action in plan.actions]} for plan in plans
        ],
    }


def describe_bus_neighborhood(state: GridState, bus: int) -> Json:
    """Describe the branches, generators and loads at the bus with id `bus` and at its neighbours."""
    grid = state.grid
    graph = build_adjacency_list(grid, grid.branches.in_service)
    nearby_buses = find_reachable_buses(graph, [grid.bus_position(bus)], max_hops=1)
    branch_indices = sorted({branch for index in nearby_buses for branch, _ in graph[index]})
    bus_ids = grid.buses.id[sorted(nearby_buses)].tolist()
    return {
        "branches": _truncate_list([_describe_branch(state, index) for index in branch_indices], 2 * LONG_LIST_LIMIT),
        "generators": [unit for unit in _describe_generators(state, nearby_buses) if unit["bus"] in bus_ids],
        "loads": _describe_loads(state, nearby_buses),
    }


def describe_relief_options(state: GridState, line: int) -> Json:
    """Describe the redispatch and load shedding that most reduce the flow on the line with id `line`."""
    index = state.grid.line_position(line)
    if not state.closed[index]:
        raise InputError(f"Line {line} is open, so it has no flow to relieve.")
    moves = [
        {
            "gen": option.gen,
            "move": option.direction,
            "effect": round(option.effect, 3),
            "output_mw": _round_mw(option.output_mw),
            "room_mw": _round_down_mw(option.room_mw),
        }
        for option in rank_relief_options(state, line)
        if option.effect < -MIN_RELIEF_EFFECT and _round_down_mw(option.room_mw)
    ]
    shedding = [
        {"bus": bus, "sheddable_mw": _round_down_mw(sheddable_mw), "effect": round(effect, 3)}
        for bus, effect, sheddable_mw in rank_shedding_options(state, line)
        if effect < -MIN_RELIEF_EFFECT
    ]
    return _describe_branch(state, index) | {"generators": moves[:SHORT_LIST_LIMIT], "shedding": shedding}


def describe_what_if(state: GridState, plan: Plan) -> Json:
    """Compare `plan` with no action, and list the lines that it leaves overloaded or near their ratings."""
    planned_state = apply_plan(state, plan)
    result = WhatIfResult(simulate_outcome(planned_state), simulate_outcome(state))
    return {
        "with_plan": _describe_outcome(result.plan),
        "overloads_after_plan": _describe_overloads(planned_state, SHORT_LIST_LIMIT),
        "near_limit_after_plan": _describe_lines_near_limit(planned_state, SHORT_LIST_LIMIT // 2),
        "doing_nothing": _describe_outcome(result.nothing),
        "saved_mw": _round_mw(result.saved_mw),
    }


def describe_losses(state: GridState | CascadeOutcome) -> Json:
    return {"lost_mw": _round_mw(state.lost_mw), "protected_lost_mw": _round_mw(state.protected_lost_mw)}


def _describe_outcome(outcome: CascadeOutcome) -> Json:
    tripped_lines = [line for _, line in outcome.trips]
    return describe_losses(outcome) | {"lines_that_trip": _truncate_list(tripped_lines, SHORT_LIST_LIMIT)}


def _describe_lines_near_limit(state: GridState, max_length: int) -> list[Json]:
    """Describe the most loaded lines that are above `NEAR_LIMIT_PCT` but not overloaded."""
    loading_pct = np.where(state.grid.is_line, state.loading_pct, 0.0)
    ranked_indices = np.argsort(-loading_pct, kind="stable")[len(state.overloads) :][:max_length]
    return [_describe_branch(state, index) for index in ranked_indices.tolist() if loading_pct[index] > NEAR_LIMIT_PCT]


def _describe_branch(state: GridState, index: int) -> Json:
    branches, flow_mw = state.grid.branches, state.point.flow_mw[index]
    terminals = state.grid.buses.id[[branches.from_bus[index], branches.to_bus[index]]].tolist()
    description: Json = {branches.kind[index]: int(branches.id[index])}
    rating_mw = branches.rating_mw[index]
    if not state.closed[index]:
        return description | {"buses": terminals, "status": BranchStatus(state.point.status[index]).name.lower()}
    description |= {"flows_from_to": terminals if flow_mw >= 0 else terminals[::-1], "flow_mw": _round_mw(abs(flow_mw))}
    if rating_mw == math.inf:
        return description
    return description | {"rating_mw": _round_mw(rating_mw), "loading_pct": round(float(state.loading_pct[index]), 2)}


def _describe_overloads(state: GridState, max_length: int) -> list[object]:
    descriptions = [
        {
            **_describe_branch(state, state.grid.line_position(overload.line)),
            "excess_mw": math.ceil(100 * (abs(overload.flow_mw) - overload.rating_mw)) / 100,
            "timer": overload.timer,
            "trips_in": state.get_ticks_until_trip(overload),
        }
        for overload in state.overloads
    ]
    return _truncate_list(descriptions, max_length)


def _describe_islands(state: GridState) -> list[Json]:
    grid, point, island = state.grid, state.point, state.island
    headroom_mw, served_mw = point.ceiling_mw - point.output_mw, state.served_mw
    unit_islands = island[grid.units.bus]
    descriptions = []
    for label, bus_count in Counter(island.tolist()).most_common():
        description: Json = {
            "bus_count": bus_count,
            "load_mw": _round_mw(served_mw[island == label].sum()),
            "headroom_mw": _round_mw(headroom_mw[unit_islands == label].sum()),
        }
        if bus_count <= LONG_LIST_LIMIT:
            description["buses"] = grid.buses.id[island == label].tolist()
        if unit_islands[grid.slack] == label:
            description["slack"] = _describe_unit(state, grid.slack)
        descriptions.append(description)
    return descriptions


def _describe_generators(state: GridState, nearby_buses: set[int]) -> list[Json]:
    """Describe the generators with a positive ceiling: those at `nearby_buses` first, then by descending ceiling."""
    units, ceiling_mw = state.grid.units, state.point.ceiling_mw
    unit_indices = np.flatnonzero(state.grid.is_gen & (ceiling_mw > 0)).tolist()
    unit_indices.sort(key=lambda index: (units.bus[index] not in nearby_buses, -ceiling_mw[index]))
    return [{"gen": int(units.id[index]), **_describe_unit(state, index)} for index in unit_indices]


def _describe_unit(state: GridState, index: int) -> Json:
    return {
        "bus": int(state.grid.buses.id[state.grid.units.bus[index]]),
        "output_mw": _round_down_mw(state.point.output_mw[index]),
        "ceiling_mw": _round_down_mw(state.point.ceiling_mw[index]),
    }


def _describe_loads(state: GridState, bus_indices: Iterable[int]) -> list[Json]:
    """Describe the sheddable load at `bus_indices`, largest first."""
    sheddable_mw = state.sheddable_mw
    return [
        {"bus": int(state.grid.buses.id[index]), "sheddable_mw": _round_down_mw(sheddable_mw[index])}
        for index in sorted(bus_indices, key=lambda index: (-sheddable_mw[index], index))
        if sheddable_mw[index] >= 0.01
    ]


def _find_nearby_buses(state: GridState, branch_indices: list[int]) -> set[int]:
    """Return the indices of the buses within `NEARBY_MAX_HOPS` closed branches of the branches' terminals."""
    branch_table = state.grid.branches
    terminals = [*branch_table.from_bus[branch_indices].tolist(), *branch_table.to_bus[branch_indices].tolist()]
    return find_reachable_buses(build_adjacency_list(state.grid, state.closed), terminals, NEARBY_MAX_HOPS)


def _truncate_list(items: list[Json] | list[int], max_length: int) -> list[object]:
    omitted_count = len(items) - max_length
    return [*items[:max_length], *([f"and {omitted_count} more"] if omitted_count > 0 else [])]


def _round_mw(value: float) -> float:
    """Round to 0.01 MW. Adding 0.0 converts -0.0 to 0.0."""
    return round(float(value), 2) + 0.0


def _round_down_mw(value: float) -> float:
    """Round down to 0.01 MW, so that an action that uses a printed limit is valid."""
    return math.floor(100 * value + 1e-6) / 100
