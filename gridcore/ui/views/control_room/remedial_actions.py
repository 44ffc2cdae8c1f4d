"""Single remedial actions that relieve an overloaded line, sized and checked by power flow."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from gridcore._utils.formatting import format_mw
from gridcore.errors import PlanRefusedError
from gridcore.simulation.actions import Action, Plan, Redispatch, ShedLoad
from gridcore.simulation.plans import TOLERANCE_MW, apply_plan
from gridcore.simulation.remedial_actions import rank_relief_options, rank_shedding_options
from gridcore.simulation.state import GridState

TARGET_PCT = 97.0
# Minimum relief for an action to be listed: in MW of flow per MW changed, and in percentage points of loading.
MIN_SENSITIVITY = 0.02
MIN_RELIEF_PCT = 0.5
MAX_REDISPATCH_ACTIONS, MAX_SHEDDING_ACTIONS = 3, 2


class RemedialAction(NamedTuple):
    """A suggested action, with its button text."""

    text: str
    action: Action
    loading_pct: float
    """The line's loading after this action alone."""


def list_remedial_actions(state: GridState, line: int) -> list[RemedialAction]:
    """Return actions that reduce the loading of `line` toward `TARGET_PCT`.

    Redispatch actions come first, because they shed no load.
    """
    branch_index = state.grid.line_position(line)
    excess_mw = abs(state.point.flow_mw[branch_index]) * (1 - TARGET_PCT / state.loading_pct[branch_index])

    def filter_effective(candidates: Iterator[tuple[str, Action]]) -> Iterator[RemedialAction]:
        for text, action in candidates:
            loading_pct = _simulate_loading_pct(state, branch_index, action)
            if loading_pct < state.loading_pct[branch_index] - MIN_RELIEF_PCT:
                yield RemedialAction(text, action, loading_pct)

    return [
        *islice(filter_effective(_propose_redispatch(state, line, excess_mw)), MAX_REDISPATCH_ACTIONS),
        *islice(filter_effective(_propose_shedding(state, line, excess_mw)), MAX_SHEDDING_ACTIONS),
    ]


def _propose_redispatch(state: GridState, line: int, excess_mw: float) -> Iterator[tuple[str, Action]]:
    options = [option for option in rank_relief_options(state, line) if option.effect < -MIN_SENSITIVITY]
    options.sort(key=lambda option: max(option.effect * option.room_mw, -excess_mw))
    for option in options[: 2 * MAX_REDISPATCH_ACTIONS]:
        step_mw = min(option.room_mw, excess_mw / -option.effect)
        output_mw = option.output_mw + (step_mw if option.direction == "raise" else -step_mw)
        text = f"{option.direction.title()} generator {option.gen} by {format_mw(step_mw)}"
        yield text, Redispatch(gen=option.gen, mw=output_mw)


def _propose_shedding(state: GridState, line: int, excess_mw: float) -> Iterator[tuple[str, Action]]:
    candidates = []
    for bus, effect, sheddable_mw in rank_shedding_options(state, line):
        if effect < -MIN_SENSITIVITY:
            shed_mw = float(min(sheddable_mw, state.rules.max_shed_mw, excess_mw / -effect))
            candidates.append((round(effect * shed_mw, 3), shed_mw, bus))
    for _, shed_mw, bus in sorted(candidates):
        yield f"Shed {format_mw(shed_mw)} at bus {bus}", ShedLoad(bus=bus, mw=shed_mw)


def _simulate_loading_pct(state: GridState, branch_index: int, action: Action) -> float:
    """Return the loading of branch `branch_index` after `action`.

    Return infinity if the action is refused, or if rebalancing drops more load than the action sheds.
    """
    with suppress(PlanRefusedError):
        new_state = apply_plan(state, Plan(actions=(action,)))
        shed_mw = action.mw if isinstance(action, ShedLoad) else 0.0
        if new_state.lost_mw <= state.lost_mw + shed_mw + TOLERANCE_MW:
            return float(new_state.loading_pct[branch_index])
    return np.inf
