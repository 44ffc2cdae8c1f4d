"""The navigation bar and the global styles."""

from pathlib import Path

import streamlit as st

from gridcore.ui.server import warmup
from gridcore.ui.state.pages import PAGES, get_page
from gridcore.ui.storage import usage_counts

ASSETS_DIRECTORY = Path(__file__).with_name("assets")
# Pages with rapid successive clicks, on which stale elements are not dimmed during a rerun.
UNDIMMED_PAGES = ("control_room", "microgrid")


def show_page() -> None:
    """Show the navigation bar, count the visit, and run the page that the URL selects."""
    page = st.navigation([get_page(name) for name in PAGES], position="top")
    st.set_page_config(page_title=f"{page.title} · Gridcore")
    st.logo(str(ASSETS_DIRECTORY / "logo.svg"), size="large")
    st.html(ASSETS_DIRECTORY / "app.css")
    if "visited" not in st.session_state:
        st.session_state.visited = True
        usage_counts.increment_count("visits")
    warmup.wait_for_engine()
    if page.url_path in UNDIMMED_PAGES:
        st.html(ASSETS_DIRECTORY / "undimmed.css")
    page.run()
