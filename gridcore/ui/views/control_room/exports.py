"""Controls that save a run, download it or open it in Compare."""

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore.traces.model import Trace
from gridcore.ui.components import downloads, widgets
from gridcore.ui.components.player import PlaybackPosition
from gridcore.ui.state import links
from gridcore.ui.state.run_snapshot import RunSnapshot, load_snapshot
from gridcore.ui.state.tab import queue_toast
from gridcore.ui.storage import trace_repository


def show_exports(snapshot: RunSnapshot, playback: PlaybackPosition) -> None:
    widgets.show_button("Save", _save_trace, snapshot.trace, icon=":material/save:")
    if menu := widgets.show_menu("Download", icon=":material/download:", pauses_replay=True):
        with menu.container(width=390, gap="xsmall"):
            _show_downloads(snapshot.trace, playback)
    widgets.show_button(
        "Open in Compare", lambda: make_comparison_link(snapshot).follow_link(), icon=":material/compare:"
    )


def _save_trace(trace: Trace) -> None:
    trace_repository.save_trace(trace)
    queue_toast("Saved. Find it under Open, and in Compare.")


def make_comparison_link(snapshot: RunSnapshot) -> links.PageLink:
    """Return a Compare link for `snapshot`.

    A fork is compared with its origin. Any other run is compared with the default comparison policies.
    """
    if snapshot.origin:
        origin_reference = load_snapshot(snapshot.origin).get_reference()
        return links.make_compare_link(snapshot.scenario, [origin_reference, snapshot.get_reference()])
    first_policy, *_, best_policy = policies = trace_repository.DEFAULT_COMPARISON_POLICIES
    reference = snapshot.get_reference()
    refs = policies if reference in policies else [first_policy, reference, best_policy]
    return links.make_compare_link(snapshot.scenario, refs)


def _show_downloads(trace: Trace, playback: PlaybackPosition) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        st.download_button(
            "Trace",
            trace.to_bytes,
            make_file_name(f"{trace.incident.id} {trace.label}", ".json"),
            "application/json",
            help="The whole run, to open, fork or verify later.",
            on_click="ignore",
            icon=":material/data_object:",
            width="stretch",
        )
        downloads.show_briefing_button([trace], key="briefing", width="stretch")
    downloads.show_replay_downloads([trace], playback.moment, key="figures")
