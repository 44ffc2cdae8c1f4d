"""Score cards that compare a finished run with every offline policy and the floor."""

from functools import partial

import streamlit as st

from gridcore._utils.formatting import format_mw
from gridcore.studies.registry import get_policy, list_offline_policies
from gridcore.traces.model import Trace
from gridcore.ui.components import widgets
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state import readiness
from gridcore.ui.state.tab import Handler
from gridcore.ui.storage import trace_repository
from gridcore.ui.views.control_room.page_state import ControlRoomState

# On larger grids the policies take seconds, so they run only on request.
MAX_AUTO_RUN_BUSES = 200


def show_scores(page_state: ControlRoomState) -> None:
    snapshot = page_state.snapshot
    scenario, trace = snapshot.scenario, snapshot.trace
    with st.container(gap=None):
        st.subheader("How the operators compare", anchor=False)
        st.caption("Load lost by the end of this same incident. Less is better.")
    if len(scenario.grid.buses) > MAX_AUTO_RUN_BUSES and not st.toggle("Run every policy on it"):
        return
    if readiness.planner_loading.is_set():
        _wait_for_planner()
        return
    policy_names = list_offline_policies()
    current_policy = snapshot.params.get("policy")
    no_action = trace_repository.get_policy_trace(scenario, "no_action")
    replaced_run = snapshot.replaced_run
    if replaced_run and (replaced_run.is_live or replaced_run.scenario != scenario):
        replaced_run = None
    card_count = len(policy_names) + 1 + (current_policy not in policy_names) + (replaced_run is not None)
    with st.grid(card_count, min_column_width=160, border=True):
        if current_policy not in policy_names:
            with st.container(gap="xsmall"):
                _show_score("This run", trace, no_action, trace.label)
        if replaced_run:
            with st.container(gap="xsmall"):
                _show_score("Your run", replaced_run.trace, no_action, replaced_run.trace.label)
                _show_watch_button("Watch", "watch_own_run", partial(page_state.open_snapshot, replaced_run))
        for name in policy_names:
            with st.container(gap="xsmall"):
                policy_trace = trace_repository.get_policy_trace(scenario, name)
                _show_score(escape_markdown(name), policy_trace, no_action, get_policy(name).summary)
                label = "Watch again" if name == current_policy else "Watch"
                _show_watch_button(label, f"watch {name}", partial(page_state.open_policy, name))
        with st.container(gap="xsmall"):
            st.metric("The floor", format_mw(trace.floor_mw))
            st.caption("No operator can lose less, even knowing every fault.")


def _show_watch_button(label: str, name: str, on_click: Handler) -> None:
    widgets.show_button(label, on_click, name=name, icon=":material/play_arrow:", size="small")


@st.fragment(run_every=1)
def _wait_for_planner() -> None:
    """Poll until the planner has loaded. Blocking in the page script would make its buttons unresponsive."""
    if not readiness.planner_loading.is_set():
        st.rerun()
    st.caption(":material/hourglass_top: The policies are still being compiled. That happens once.")


def _show_score(label: str, trace: Trace, no_action: Trace, help_text: str) -> None:
    if trace.lost_mw is None:
        st.metric(label, "Failed", help=escape_markdown(trace.error))
        return
    change_mw = 0.0 if no_action.lost_mw is None else trace.lost_mw - no_action.lost_mw
    is_different = abs(change_mw) >= 0.05
    change_text = f"{format_mw(abs(change_mw))} {'worse' if change_mw > 0 else 'saved'}"
    no_change_text = "the baseline" if trace is no_action else "same as no action"
    st.metric(
        label,
        format_mw(trace.lost_mw),
        change_text if is_different else no_change_text,
        delta_color=("red" if change_mw > 0 else "green") if is_different else "gray",
        delta_arrow="off",
        help=escape_markdown(help_text),
    )
    st.caption(f"{format_mw(trace.protected_lost_mw or 0.0)} of it protected")
