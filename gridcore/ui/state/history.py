"""Synchronization of the URL state with the address bar. The client side is in `server/assets/head.html`.

A browser message carries the last URL that the browser received, which may be stale, so the URL is read only after
a navigation. `MARKER_PARAM`, which the browser hides, identifies where a URL came from:

- `PAGE.INDEX.SOURCE`, from the server: a URL of `PAGE` for the history entry `INDEX`, written while the page `SOURCE`
  was displayed. If the two pages differ, the browser follows the URL as a link. Unlike `st.switch_page`, this leaves
  no interval in which a message from `SOURCE` blanks `PAGE`.
- `history.TOKEN`, from the browser: Back or Forward moved to this entry. Each move has a new token.
"""

import streamlit as st

from gridcore.ui.state.tab import TabState, get_tab, set_state
from gridcore.ui.state.url import UrlState
from gridcore.ui.storage import grid_repository

MARKER_PARAM = "_entry"


def has_navigated(tab: TabState, state_type: type[UrlState]) -> bool:
    """Return whether this run follows a page load, a link, the navigation menu, Back or Forward."""
    return _is_history_move(tab) or not isinstance(tab.url_state, state_type)


def read_url(tab: TabState, state_type: type[UrlState]) -> None:
    """Load the URL state from the query parameters.

    The navigation menu passes no parameters, in which case the page's last state is restored.
    """
    marker = st.query_params.get(MARKER_PARAM, "")
    params = {name: values for name, values in _read_params().items() if name != MARKER_PARAM}
    if _is_history_move(tab) or (params and marker.partition(".")[0] in ("", state_type.page)):
        state, error = state_type.parse_params(params)
    else:
        state, error = tab.last_url_states.get(state_type.page) or state_type(), None
        grid = tab.grid if grid_repository.is_available_grid(tab.grid) else None
        if state.grid != grid:
            state = state.switch_grid(grid)
    set_state(state)
    tab.link_error, tab.is_unchanged_link = error, True
    tab.last_read_marker, tab.pending_link = marker, None
    # Invalidate the events of the previous view.
    tab.navigation_count += 1
    for registry in (tab.bindings, tab.click_handlers, tab.open_menus, tab.upload_errors):
        registry.clear()


def write_url() -> None:
    """Write the URL state, or the pending link, to the query parameters if they differ.

    A page that changes its state while it renders must call this before it shows a player, which adds its tick to
    the URL.
    """
    tab = get_tab()
    state = tab.url_state
    assert state
    if grid_repository.is_available_grid(state.grid):
        tab.grid = state.grid
    page, link_params = tab.pending_link or (state.page, state.to_params())
    params = link_params | {MARKER_PARAM: f"{page}.{tab.history_index}.{state.page}"}
    expected = {name: [value] if isinstance(value, str) else value for name, value in params.items()}
    if expected != _read_params():
        st.query_params.from_dict(expected)


def _is_history_move(tab: TabState) -> bool:
    marker = st.query_params.get(MARKER_PARAM, "")
    return marker.startswith("history.") and marker != tab.last_read_marker


def _read_params() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}
