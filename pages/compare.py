"""The Compare page: replays runs of one incident side by side."""

from typing import Any

import streamlit as st

from gridcore.report.outcome import (
    build_scorecard,
    describe_runs,
    describe_scenario,
    get_run_color_indices,
    list_run_findings,
)
from gridcore.ui.components import widgets
from gridcore.ui.components.downloads import show_briefing_button
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.components.player import PlaybackPosition, show_player
from gridcore.ui.components.text import escape_markdown, show_error
from gridcore.ui.state.history import write_url
from gridcore.ui.state.scenario_params import get_grid_param
from gridcore.ui.state.tab import update_state
from gridcore.ui.views.compare import actions, pickers, style
from gridcore.ui.views.compare.comparison import CompareUrlState, RunComparison, load_comparison


def show_toolbar(comparison: RunComparison, playback: PlaybackPosition | None) -> None:
    pickers.pick_grid(comparison)
    pickers.pick_incident(comparison)
    pickers.pick_runs(comparison)
    with st.popover("Upload", icon=":material/upload:"), st.container(width=380):
        pickers.upload_runs(comparison)
    if playback:
        if menu := widgets.show_menu("Fork", icon=":material/call_split:", pauses_replay=True):
            with menu.container(width=300):
                actions.show_fork_menu(comparison, playback)
        if menu := widgets.show_menu("Export", icon=":material/download:", pauses_replay=True):
            with menu.container(width=390, gap="xsmall"):
                actions.show_export_menu(comparison, playback)
        actions.show_present_button(comparison, playback)
        show_briefing_button(comparison.traces, key="briefing", type="primary")


def show_results(comparison: RunComparison) -> None:
    st.subheader("The outcome", anchor=False)
    sentences = [describe_scenario(comparison.traces[0]), *list_run_findings(comparison.traces)[1:]]
    st.markdown(escape_markdown(" ".join(sentences)))
    cards = build_scorecard(comparison.traces)
    rows = [[*cards[0], "Open in"], ["---"] * (len(cards[0]) + 1)]
    for card, ref in zip(cards, comparison.refs, strict=True):
        link = comparison.make_control_room_link(ref)
        rows.append([*map(escape_markdown, card.values()), f"[Control room]({link.url})"])
    # Use Markdown, because `st.table` imports pandas and Arrow, which would delay the first map.
    with st.container(key="scores"):
        st.markdown("\n".join(f"| {' | '.join(row)} |" for row in rows))


def render_page(state: CompareUrlState) -> None:
    header = st.container(gap="xsmall")
    with header, st.spinner("Simulating the runs"):
        comparison = load_comparison(state)
    if comparison.scenario:
        # A stored trace includes its grid, which becomes the current grid for the other pages.
        update_state(grid=get_grid_param(comparison.scenario.grid))
        write_url()
    st.html(style.build_page_css(comparison.is_presenting, get_run_color_indices(comparison.traces)))
    playback = None
    if comparison.traces:
        playback = show_player(
            comparison.traces,
            key="compare",
            tick=state.tick,
            autoplay=state.tick is None and not comparison.is_presenting,
            track_position=True,
            height=520,
            viewport_offset=104 if comparison.is_presenting else 160,
            presenting=comparison.is_presenting,
        )
    row_options: dict[str, Any] = {"horizontal": True, "vertical_alignment": "center", "gap": "xsmall"}
    with header:
        if not comparison.is_presenting:
            with st.container(**row_options, key="compare_bar"):
                show_toolbar(comparison, playback)
        for error in comparison.errors:
            show_error(error)
        for warning in comparison.verification_warnings:
            st.warning(escape_markdown(warning), icon=":material/warning:")
        if playback:
            with st.container(**row_options, wrap=False):
                with st.container(key="verdict", gap=None):
                    st.markdown(escape_markdown(list_run_findings(comparison.traces)[0]))
                    if comparison.is_presenting:
                        st.caption(escape_markdown(describe_runs(comparison.traces)))
                if comparison.is_presenting:
                    actions.show_present_button(comparison, playback)
        elif not comparison.errors:
            st.info("Add two to four runs to see them side by side.", icon=":material/compare:")
    if playback and not comparison.is_presenting:
        show_results(comparison)


run_page(CompareUrlState, render_page)
