"""Selection of the displayed evaluation."""

import streamlit as st

from gridcore._utils.formatting import make_labels_distinct
from gridcore.ui.components import widgets
from gridcore.ui.state.tab import get_state, set_state
from gridcore.ui.views.benchmark import storage
from gridcore.ui.views.benchmark.url_state import BenchmarkUrlState


def pick_evaluation(state: BenchmarkUrlState) -> str:
    """Show the picker. Return the selected key, or "" (the bundled results) if `state.result` is unknown."""
    titles = {"": "standard on case118 (bundled results)"}
    titles |= {entry.key: entry.title for entry in storage.EVALUATIONS.list_entries()}
    titles = make_labels_distinct(titles)
    key = state.result if state.result in titles else ""
    widgets.show_selectbox("Results", titles, key, select_evaluation, label_visibility="collapsed", width=380)
    return key


def select_evaluation(key: str) -> None:
    """Display evaluation `key`, close the form, and restore the form values that produced the evaluation."""
    state = get_state(BenchmarkUrlState)
    form_state = state.from_params(storage.get_form_params(key)) if key else BenchmarkUrlState(grid=state.grid)
    set_state(form_state.replace(result=key, view=state.view), push=True)
    widgets.close_menus()


def show_form_heading(state: BenchmarkUrlState, displayed_key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**New evaluation**", width="stretch")
        widgets.show_button("Close", select_evaluation, displayed_key, type="tertiary")
    if state.result != displayed_key:
        st.info(
            "The link's results are not among yours. Run its choices here to get them, or ask "
            "its sender for the JSON file.",
            icon=":material/info:",
        )
