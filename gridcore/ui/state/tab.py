"""The state of one browser tab. The server owns it, and the address bar mirrors it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from gridcore.ui.state.pages import PageName
from gridcore.ui.state.url import Params, UrlState

type Handler = Callable[[], object]


@dataclass
class Binding:
    """A value widget's current key, value and callbacks. See `events.bind_value`."""

    key: str
    value: Any
    """The value that the browser shows under `key`."""
    on_change: Callable[[Any], object]
    read_value: Callable[[Any], Any]
    get_label: Callable[[Any], object]


@dataclass
class TabState:
    """The URL state, widget bindings, pending events and notices of one browser tab."""

    url_state: UrlState | None = None
    last_url_states: dict[str, UrlState] = field(default_factory=dict)
    """The last state of each page, by page name, which the navigation menu restores."""
    grid: str | None = None
    """The reference of the selected grid, which the navigation menu carries to the next page."""
    is_unchanged_link: bool = True
    """Whether no event has changed `url_state` since it was read from the URL."""
    link_error: str | None = None
    navigation_count: int = 0
    history_index: int = 0
    last_read_marker: str = ""
    pending_link: tuple[PageName, Params] | None = None
    """A link to another page, until the browser has followed it."""

    bindings: dict[str, Binding] = field(default_factory=dict)
    binding_count: int = 0
    click_handlers: dict[str, Handler] = field(default_factory=dict)
    rendered_names: set[str] = field(default_factory=set)
    pending_changes: deque[Handler] = field(default_factory=deque)
    pending_clicks: deque[tuple[str | None, Handler]] = field(default_factory=deque)

    open_menus: set[str] = field(default_factory=set)
    upload_errors: dict[str, list[str]] = field(default_factory=dict)
    toasts: deque[tuple[str, str]] = field(default_factory=deque)


def get_tab() -> TabState:
    if "tab" not in st.session_state:
        st.session_state.tab = TabState()
    return st.session_state.tab


def get_state[S: UrlState](state_type: type[S]) -> S:
    """Return the URL state of the current page."""
    state = get_tab().url_state
    assert isinstance(state, state_type)
    return state


def set_state(state: UrlState, *, push: bool = False) -> None:
    """Replace the URL state. If `push` is true and the state differs, add a browser history entry."""
    tab = get_tab()
    tab.history_index += push and state != tab.url_state
    tab.url_state = tab.last_url_states[state.page] = state


def update_state(*, push: bool = False, **changes: object) -> None:
    """Change fields of the URL state."""
    set_state(get_state(UrlState).replace(**changes), push=push)


def make_setter(field_name: str, *, push: bool = False, **resets: object) -> Callable[[Any], None]:
    """Return a change handler that sets the URL state's field `field_name`, and the fields in `resets`."""
    return lambda value: update_state(push=push, **resets, **{field_name: value})


def queue_toast(text: str, icon: str = "check") -> None:
    """Show plain `text` once the page has rendered. `icon` is the name of a Material icon."""
    get_tab().toasts.append((text, icon))
