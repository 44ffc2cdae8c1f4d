"""The Control room page: replays one run, or lets the visitor operate it."""

import streamlit as st

from gridcore.errors import GridcoreError
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.components.player import show_player
from gridcore.ui.components.text import capture_errors
from gridcore.ui.state import links
from gridcore.ui.state.history import write_url
from gridcore.ui.views.control_room import agent, planning, toolbar
from gridcore.ui.views.control_room.page_state import PLAYER_KEY, ControlRoomUrlState, get_page_state
from gridcore.ui.views.control_room.scores import show_scores

PLAYER_HEIGHT = 560


def render_page(state: ControlRoomUrlState) -> None:
    try:
        with st.spinner("Simulating the incident"):
            page_state = get_page_state(state)
    except GridcoreError:
        st.subheader("That link does not open", anchor=False)
        links.PageLink("incidents", {}).show_button("Pick an incident", ":material/bolt:", primary=True)
        raise
    write_url()
    displayed_snapshot = page_state.get_displayed_snapshot()
    is_manual = page_state.snapshot.is_live and not page_state.shows_agent
    # Without `on_click`, the player handles a click itself and explains the element.
    handles_clicks = is_manual or (page_state.trips_on_click and not page_state.shows_agent)
    header = st.container(gap="xsmall")
    with st.container(horizontal=True, wrap=False, key="stage"):
        with st.container():
            playback = show_player(
                [displayed_snapshot.trace],
                key=PLAYER_KEY,
                playback_id=str(page_state.playback_id),
                tick=page_state.start_tick,
                autoplay=page_state.autoplay,
                highlights=None if page_state.job else planning.build_highlights(page_state),
                on_click=page_state.handle_click if handles_clicks else None,
                on_advance=page_state.advance_run if is_manual else None,
                track_position=True,
                height=PLAYER_HEIGHT,
                viewport_offset=205,
            )
        if is_manual or page_state.shows_agent:
            with st.container(width=340, height=PLAYER_HEIGHT, border=False, gap="xsmall", key="panel"):
                if is_manual:
                    planning.show_panel(page_state)
                else:
                    agent.show_panel(page_state, displayed_snapshot.trace)
    with header:
        toolbar.show_toolbar(page_state, displayed_snapshot, playback)
    if not page_state.snapshot.is_live and not page_state.job:
        with capture_errors():
            show_scores(page_state)


run_page(ControlRoomUrlState, render_page)
