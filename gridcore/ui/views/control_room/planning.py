"""The panel beside a live run: overloads, the draft plan and its simulated outcome."""

from contextlib import suppress
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore._utils.formatting import capitalize_first, format_count, format_mw
from gridcore.errors import PlanRefusedError
from gridcore.report.event_log import get_action_targets
from gridcore.report.formatting import format_action, format_loading
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.state import GridState
from gridcore.simulation.what_if import CascadeOutcome, run_what_if, simulate_outcome
from gridcore.studies.registry import list_offline_policies
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.state.run_snapshot import RunSnapshot
from gridcore.ui.views.control_room import inspector
from gridcore.ui.views.control_room.page_state import ControlRoomState

MAX_LISTED_OVERLOADS = 6


def build_highlights(page_state: ControlRoomState) -> dict[MapElement, str]:
    """Return a map label for the selected element and for the target of each drafted action."""
    targets = enumerate(get_action_targets(page_state.snapshot.draft.actions), start=1)
    selection = {page_state.selected: ""} if page_state.selected and page_state.snapshot.is_live else {}
    return selection | {target: f"Action {number}" for number, target in targets}


def show_panel(page_state: ControlRoomState) -> None:
    snapshot = page_state.snapshot
    state = snapshot.simulator.state
    with suppress(PlanRefusedError):
        state = apply_plan(state, snapshot.draft) if snapshot.draft.actions else state
    with st.container(border=True, gap="xsmall", key="plan"):
        _show_draft(page_state)
        with capture_errors():
            _show_what_if(snapshot)
    with st.container(border=True, gap="xsmall", key="inspector"):
        if page_state.selected:
            with capture_errors():
                inspector.show_inspector(page_state, page_state.selected, state)
        else:
            _show_overloads(page_state, state)
            kinds = "bus or generator" if page_state.trips_on_click else "line, bus or generator"
            st.caption(f"Click any {kinds} on the map to act on it.")
            inspector.show_element_search(page_state)


def _show_draft(page_state: ControlRoomState) -> None:
    snapshot = page_state.snapshot
    with st.container(horizontal=True, vertical_alignment="center"):
        count_text = f"{len(snapshot.draft.actions)} of {snapshot.trace.rules.max_actions} actions"
        st.markdown(f"**Plan for tick {snapshot.simulator.tick}** :gray[· {count_text}]", width="stretch")
        widgets.show_menu_button(
            "Suggest",
            [name for name in list_offline_policies() if name != "no_action"],
            partial(page_state.apply_move, RunSnapshot.draft_suggestion),
            "suggest",
            size="small",
        )
    for index, action in enumerate(snapshot.draft.actions):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.text(f"{index + 1}. {capitalize_first(format_action(action))}", width="stretch")
            widgets.show_button(
                "",
                page_state.apply_move,
                RunSnapshot.remove_action,
                index,
                action,
                name=f"remove {index} {action} {len(snapshot.draft.actions)}",
                help="Remove this action",
                icon=":material/delete:",
                type="tertiary",
                size="small",
            )
    if snapshot.draft.reason:
        st.caption(escape_markdown(snapshot.draft.reason))


def _show_what_if(snapshot: RunSnapshot) -> None:
    if not snapshot.draft.actions:
        no_action = simulate_outcome(snapshot.simulator.state)
        loss_text = f":red[**{format_mw(no_action.lost_mw)}**]" if no_action.lost_mw >= 0.05 else "No load"
        trips = format_count(len(no_action.trips), "trip") if no_action.trips else "no trips"
        st.caption(f"With no action and no further fault:  \n{loss_text} lost, and {trips}.")
        return
    result = run_what_if(snapshot.simulator.state, snapshot.draft)
    is_improvement = result.saved_mw > 0 or len(result.plan.trips) < len(result.nothing.trips)
    colour = "red" if result.is_harmful else "green" if is_improvement else "gray"
    plan_column, no_action_column = st.columns(2, gap="xsmall")
    _show_outcome(plan_column, "Lost with this plan", result.plan, colour)
    _show_outcome(no_action_column, "Lost with no action", result.nothing, "gray")
    if result.is_harmful:
        st.markdown(":red[**This plan is worse than no action.**]")


def _show_outcome(column: DeltaGenerator, label: str, outcome: CascadeOutcome, colour: str) -> None:
    with column.container(gap=None):
        help_text = "Simulated to the end, with no later fault and no later plan."
        st.metric(label, f":{colour}[{format_mw(outcome.lost_mw)}]", help=help_text)
        trips = format_count(len(outcome.trips), "trip")
        protected_note = f"  \n{format_mw(outcome.protected_lost_mw)} is protected load"
        st.caption(trips if outcome.protected_lost_mw < 0.05 else trips + protected_note)


def _show_overloads(page_state: ControlRoomState, state: GridState) -> None:
    overloads = state.overloads
    suffix = " after the plan" if page_state.snapshot.draft.actions else ""
    st.markdown(f"**Overloaded{suffix}**" if overloads else f"**No line is overloaded{suffix}**")
    for overload in overloads[:MAX_LISTED_OVERLOADS]:
        tick_count = state.get_ticks_until_trip(overload)
        trip_time = "on this tick" if tick_count == 0 else "next tick" if tick_count == 1 else f"in {tick_count} ticks"
        widgets.show_button(
            f"Line {overload.line} at :red[**{format_loading(overload.loading_pct)}**], trips {trip_time}",
            page_state.select_element,
            MapElement("line", overload.line),
            name=f"overload {overload.line}",
            size="small",
            width="stretch",
        )
    if len(overloads) > MAX_LISTED_OVERLOADS:
        st.caption(f"And {len(overloads) - MAX_LISTED_OVERLOADS} more.")
