"""The buttons that advance, fork and undo a run, and the hint beside them."""

from functools import partial

import streamlit as st

from gridcore._utils.formatting import format_mw
from gridcore.studies.registry import list_offline_policies
from gridcore.ui.components import widgets
from gridcore.ui.components.fork import show_fork_form
from gridcore.ui.components.player import PlaybackPosition
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.run_snapshot import HUMAN_OPERATOR_NAME
from gridcore.ui.storage import trace_repository
from gridcore.ui.storage.incident_catalog import describe_incident
from gridcore.ui.views.control_room.page_state import ControlRoomState


def show_controls(page_state: ControlRoomState, playback: PlaybackPosition) -> None:
    snapshot = page_state.snapshot
    tick = playback.get_fork_tick(snapshot.trace)
    if snapshot.is_live:
        _show_live_controls(page_state)
    else:
        widgets.show_button(
            f"Take the controls at tick {tick}",
            page_state.fork_run,
            HUMAN_OPERATOR_NAME,
            tick,
            name="take",
            type="primary",
            icon=":material/tune:",
            help="Pause or scrub to choose the tick.",
        )
    _show_fork_menu(page_state, tick)
    widgets.show_button(
        "Ask the agent",
        page_state.set_agent_tick,
        snapshot.trace.last_tick if snapshot.is_live else tick,
        icon=":material/smart_toy:",
        help="Opens the language model's panel. Nothing starts until you say so there.",
    )
    widgets.show_button(
        "Undo", page_state.undo_move, repeatable=True, icon=":material/undo:", disabled=not snapshot.previous
    )
    with st.container(key="hint", width="stretch"):
        st.markdown(_get_hint(page_state), text_alignment="center")
    widgets.show_toggle(
        "Click to trip lines",
        page_state.trips_on_click,
        partial(setattr, page_state, "trips_on_click"),
        help="A line that you click faults on the next tick, and a run that had ended goes on.",
    )


def _get_hint(page_state: ControlRoomState) -> str:
    """Return Markdown that suggests the next step, or else summarizes the run."""
    snapshot = page_state.snapshot
    trace, faults = snapshot.trace, snapshot.trace.incident.faults
    if trace.error:
        return f":red[The run failed: {escape_markdown(trace.error)}]"
    if snapshot.is_live:
        if snapshot.draft.actions:
            return "Check where the plan leads, then **commit** it."
        if snapshot.simulator.state.overloads:
            return "Lines are overloaded. **Act**, hand over, or let it run."
    if page_state.trips_on_click and (snapshot.is_live or len(faults) < 2 or "desk" not in snapshot.params):
        article = "another" if faults else "a"
        return f"**Click {article} line** to make it fail. Try a heavily loaded one."
    if snapshot.is_live:
        return "Nothing is overloaded. Go on to the **next tick**."
    if trace.lost_mw is not None and "desk" in snapshot.params:
        no_action_mw = trace_repository.get_policy_trace(snapshot.scenario, "no_action").lost_mw
        comparison_text = "" if no_action_mw is None else f", against {format_mw(no_action_mw)} with no action"
        return f"This run loses **{format_mw(trace.lost_mw)}**{comparison_text}. The scores are below."
    return describe_incident(trace.incident)


def _show_live_controls(page_state: ControlRoomState) -> None:
    snapshot = page_state.snapshot
    label = "Commit the plan" if snapshot.draft.actions else "Next tick"
    # Repeated clicks advance through uneventful ticks, and stop at the first that needs a decision.
    needs_no_decision = not (snapshot.draft.actions or snapshot.simulator.state.overloads)
    with st.container(key="advance", width="content"):
        widgets.show_button(
            label,
            page_state.advance_run,
            name=label if needs_no_decision else f"{label} {snapshot.simulator.tick}",
            repeatable=needs_no_decision,
            type="primary",
            icon=":material/skip_next:",
            width=165,
        )
    widgets.show_button(
        "Let it run",
        partial(page_state.advance_run, to_end=True),
        icon=":material/fast_forward:",
        help="Commit the plan, if there is one, and simulate to the end with no further action.",
    )
    widgets.show_menu_button(
        "Hand over", list_offline_policies(), page_state.hand_over, "hand_over", icon=":material/swap_horiz:"
    )


def _show_fork_menu(page_state: ControlRoomState, tick: int) -> None:
    if menu := widgets.show_menu("Fork", icon=":material/call_split:", pauses_replay=True):
        with menu.container(width=280):
            st.caption("Keep the decisions before a tick, and go on differently from there.")
            show_fork_form(page_state.snapshot.trace, tick, page_state.fork_run)
