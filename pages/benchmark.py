"""The Benchmark page: ranks policies on a suite, with significance tests."""

import streamlit as st

from gridcore.ui.components import widgets
from gridcore.ui.components.delete import show_undo
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.components.text import capture_errors
from gridcore.ui.state.tab import make_setter
from gridcore.ui.views.benchmark import display, files, results, storage
from gridcore.ui.views.benchmark.form import show_evaluation_form
from gridcore.ui.views.benchmark.launcher import show_launcher
from gridcore.ui.views.benchmark.tabs import VIEWS
from gridcore.ui.views.benchmark.url_state import BenchmarkUrlState


def render_page(state: BenchmarkUrlState) -> None:
    st.html(display.STYLE_PATH)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.title("Which policy is better?", anchor=False)
            st.caption(
                "A policy is a way of operating the grid while lines fail. Each one meets the same "
                "incidents, and the less load it loses, the better."
            )
        key = results.pick_evaluation(state)
        widgets.show_button("New evaluation", make_setter("new"), True, icon=":material/add:")

    with st.container():
        show_undo(storage.EVALUATIONS.name)
        if state.new or state.result != key:
            with st.container(border=True), capture_errors():
                results.show_form_heading(state, key)
                if (form := show_evaluation_form(state)) and (new_key := show_launcher(form)):
                    results.select_evaluation(new_key)
                    st.rerun()

    evaluation = storage.open_evaluation(key)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        labels = {name: label for name, (label, _) in VIEWS.items()}
        widgets.show_segmented_control("View", labels, state.view, make_setter("view"), label_visibility="collapsed")
        st.space("stretch")
        files.show_file_menu(evaluation)
    VIEWS[state.view][1](evaluation)


run_page(BenchmarkUrlState, render_page, interruptible=True)
