"""Controls that fork, export and present the compared runs."""

from functools import partial

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore.report.outcome import make_run_names
from gridcore.traces.model import Trace
from gridcore.ui.components import downloads, widgets
from gridcore.ui.components.fork import show_fork_form
from gridcore.ui.components.player import PlaybackPosition
from gridcore.ui.state import links
from gridcore.ui.state.run_snapshot import HUMAN_OPERATOR_NAME, load_snapshot
from gridcore.ui.state.tab import queue_toast, update_state
from gridcore.ui.storage import trace_repository
from gridcore.ui.views.compare.comparison import RunComparison


def show_fork_menu(comparison: RunComparison, playback: PlaybackPosition) -> None:
    names = make_run_names(comparison.traces)
    st.caption("Keep a run's decisions before a tick, and go on differently from there.")
    index = st.selectbox("Run to fork", range(len(names)), format_func=names.__getitem__)
    trace = comparison.traces[index]
    show_fork_form(trace, playback.get_fork_tick(trace), partial(_fork_run, comparison, comparison.refs[index]))


def show_export_menu(comparison: RunComparison, playback: PlaybackPosition) -> None:
    st.markdown("**Figures**")
    downloads.show_replay_downloads(comparison.traces, playback.moment, key="figures")
    st.markdown("**Traces**")
    for index, (name, trace) in enumerate(zip(make_run_names(comparison.traces), comparison.traces, strict=True)):
        with downloads.create_labelled_row(name):
            file_name = make_file_name(f"{trace.incident.id} {trace.label}", ".json")
            st.download_button("JSON", trace.to_bytes, file_name, key=f"json {index}", on_click="ignore")
            widgets.show_button("Save", _save_trace, trace, name=f"save {comparison.refs[index]}")


def show_present_button(comparison: RunComparison, playback: PlaybackPosition) -> None:
    widgets.show_button(
        "Exit" if comparison.is_presenting else "Present",
        partial(update_state, push=True, view="compare" if comparison.is_presenting else "present", tick=playback.tick),
        icon=":material/close:" if comparison.is_presenting else ":material/co_present:",
        type="tertiary" if comparison.is_presenting else "secondary",
    )


def _save_trace(trace: Trace) -> None:
    trace_repository.save_trace(trace)
    queue_toast("Saved. It is now in the list of runs.")


def _fork_run(comparison: RunComparison, ref: str, operator: str, tick: int) -> None:
    widgets.close_menus()
    snapshot = load_snapshot(comparison.make_control_room_link(ref).params)
    if operator == HUMAN_OPERATOR_NAME:
        links.PageLink("control_room", snapshot.take_control(tick).params).follow_link()
    else:
        fork_ref = trace_repository.store_recent_trace(snapshot.run_policy_from_tick(operator, tick).trace)
        comparison.make_link([ref, fork_ref], tick).follow_link()
