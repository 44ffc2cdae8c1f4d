"""The About page: the model, its limits, the server's status and the visitor's saves."""

from contextlib import suppress

import streamlit as st

from gridcore.errors import GridcoreError
from gridcore.report.formatting import MODEL_LIMITATIONS
from gridcore.ui.components import model_key
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.storage import usage_counts, visitor
from gridcore.ui.views.about import AboutUrlState, show_saves
from gridcore.version import __version__

TICK_DESCRIPTION = """
Time moves in **ticks**, and three things happen on each.

1. **Faults.** Lines fail, and their flow moves onto others.
2. **The operator acts**: moves generators, sheds load, opens or closes lines. The operator is you,
   a **policy** (a program), or the **agent** (a language model). None sees the faults to come.
3. **Relays trip** each line that stays overloaded, or is far over its rating.

A part of the grid that is left short of generation loses load. **Load lost**, in MW, is the score.
The **floor** is the least that any operator could lose.
"""


def render_page(_: AboutUrlState) -> None:
    with st.container(gap=None):
        st.title("About Gridcore", anchor=False)
        st.caption("Watch power-grid failures cascade, and compare the operators who try to stop them.")

    is_agent_enabled = False
    with suppress(GridcoreError):  # The agent's card below shows the error.
        is_agent_enabled = model_key.get_model_settings() is not None

    with st.grid(5, border=True):
        help_text = f"Since this server started, on {usage_counts.START_TIME:%d %B %Y at %H:%M} UTC."
        st.metric("Version", __version__)
        st.metric("Server", "Shared" if visitor.is_shared() else "This machine only")
        st.metric("The agent", "On" if is_agent_enabled else "Off")
        st.metric("Visits", f"{usage_counts.get_count('visits'):,}", help=help_text)
        st.metric("Runs", f"{usage_counts.get_count('runs'):,}", help=help_text)

    with st.grid(2, border=True):
        with st.container():
            st.subheader("How a cascade plays out", anchor=False)
            st.markdown(TICK_DESCRIPTION)
        with st.container():
            st.subheader("The model's limits", anchor=False)
            st.markdown("\n".join(f"- {limit}" for limit in MODEL_LIMITATIONS))
        with st.container():
            st.subheader("The agent", anchor=False)
            with capture_errors():
                st.markdown(escape_markdown(model_key.describe_key_status()))
            st.caption(
                "It starts only from a click of yours, under **Ask the agent** in the Control "
                "room. Everything else works without a key."
            )
        with st.container():
            st.subheader("Your saves", anchor=False)
            show_saves()


run_page(AboutUrlState, render_page)
