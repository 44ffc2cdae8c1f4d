"""The Microgrid page: operates an episode and compares controllers."""

import streamlit as st

from gridcore.ui.components.page_runner import run_page
from gridcore.ui.views.microgrid import files, pickers
from gridcore.ui.views.microgrid.operation import show_job, show_operation
from gridcore.ui.views.microgrid.page_state import get_page_state, show_errors
from gridcore.ui.views.microgrid.query_params import MicrogridUrlState


def render_page(state: MicrogridUrlState) -> None:
    page_state = get_page_state(state)
    with st.container(gap=None):
        st.title("Can you keep a microgrid in balance?", anchor=False)
        pickers.show_task_description(page_state)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        pickers.pick_view(state.view)
        pickers.pick_episode(page_state)
        st.space("stretch")
        files.show_save_button(page_state)
        files.show_open_menu(page_state)
        files.show_download_menu(page_state)
    show_errors(page_state)
    if state.view == "compare":
        from gridcore.ui.views.microgrid.controller_comparison import show_controller_comparison

        if page_state.job:
            show_job(page_state, page_state.job)
        page_state.update_url()
        show_controller_comparison(page_state, state.seeds)
    else:
        show_operation(page_state)


run_page(MicrogridUrlState, render_page)
