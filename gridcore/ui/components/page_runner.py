"""One run of a page: dispatch events, load the state, render, and update the URL."""

from collections.abc import Callable

import streamlit as st

from gridcore.errors import GridcoreError
from gridcore.ui.components import widgets
from gridcore.ui.components.job_status import show_other_jobs
from gridcore.ui.components.text import escape_markdown, show_error
from gridcore.ui.state import events, history
from gridcore.ui.state.tab import get_state, get_tab, set_state
from gridcore.ui.state.url import UrlState


def run_page[S: UrlState](state_type: type[S], render: Callable[[S], object], *, interruptible: bool = False) -> None:
    """Run the page, calling `render` with its URL state, an instance of `state_type`.

    Events are queued until the rendering ends. If `interruptible` is true they abort it instead, which suits a page
    that does long work while it renders.
    """

    def run_fragment() -> None:
        _run_page_cycle(state_type, render)

    # A fragment's id derives from its name. A stale message must not match the next page's fragment.
    run_fragment.__qualname__ = state_type.page
    (run_fragment if interruptible else st.fragment(run_fragment))()


def _run_page_cycle[S: UrlState](state_type: type[S], render: Callable[[S], object]) -> None:
    tab = get_tab()
    has_navigated, previous_state = history.has_navigated(tab, state_type), tab.url_state
    events.dispatch_events(tab, include_clicks=has_navigated)
    if has_navigated:
        history.read_url(tab, state_type)
    elif tab.url_state != previous_state:
        tab.link_error, tab.is_unchanged_link = None, False
    history.write_url()
    with events.track_widgets(tab):
        _render_page(state_type, render)
    history.write_url()
    while tab.toasts and not tab.pending_link:
        text, icon = tab.toasts[0]
        st.toast(escape_markdown(text), icon=f":material/{icon}:", duration="long")
        tab.toasts.popleft()
    if tab.pending_clicks:
        st.rerun()


def _render_page[S: UrlState](state_type: type[S], render: Callable[[S], object]) -> None:
    tab = get_tab()
    # Always present, so that a notice does not shift the elements below and remount them.
    with st.container(key="notices", gap="xsmall"):
        if tab.link_error:
            show_error(tab.link_error)
        show_other_jobs(getattr(tab.url_state, "job", None))
    try:
        render(get_state(state_type))
    except GridcoreError as error:
        show_error(error)
        tab.last_url_states.pop(state_type.page, None)
        if tab.url_state != state_type():
            # The rendering failed before the controls that could correct the state.
            widgets.show_button("Start afresh", set_state, state_type(), icon=":material/restart_alt:")
