"""The form that forks a run."""

from collections.abc import Callable

import streamlit as st

from gridcore.simulation.operator import HUMAN_OPERATOR
from gridcore.studies.registry import list_offline_policies
from gridcore.traces.model import Trace
from gridcore.ui.components import widgets


def show_fork_form(trace: Trace, default_tick: int, on_fork: Callable[[str, int], object]) -> None:
    """Show the form, and call `on_fork(operator_name, tick)` when it is submitted."""
    last_tick = trace.last_tick
    tick_key = f"fork_tick {default_tick} {last_tick}"
    with st.form("fork", border=False):
        st.number_input(f"From tick, 0 to {last_tick}", 0, last_tick, default_tick, key=tick_key)
        st.selectbox("Go on under", [HUMAN_OPERATOR.name, *list_offline_policies()], key="fork_operator")
        widgets.show_button(
            "Fork from there",
            lambda: on_fork(st.session_state.fork_operator, st.session_state[tick_key]),
            submit=True,
            type="primary",
        )
