"""Links that restore a view. They contain references to grids, incidents and traces, never a visitor's token."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore.simulation.scenario import Scenario
from gridcore.ui.state.pages import HOME_PAGE, PageName, get_page
from gridcore.ui.state.scenario_params import make_scenario_params
from gridcore.ui.state.tab import get_state, get_tab, set_state
from gridcore.ui.state.url import Params, UrlState


class PageLink(NamedTuple):
    """A page and its query parameters."""

    page: PageName
    params: Params

    @property
    def url(self) -> str:
        """The URL relative to any page, for a table's link column or a chart's `href`."""
        query = urlencode(self.params, doseq=True, safe=",:@")
        return f"./{'' if self.page == HOME_PAGE else self.page}?{query}"

    def show_link(self, label: str, **options: Any) -> None:
        st.page_link(get_page(self.page), label=label, query_params=self.params, **options)

    def show_button(self, label: str, icon: str, *, primary: bool = False) -> None:
        """Show the link styled as a button."""
        button_type = "primary" if primary else "secondary"
        with st.container(key=f"link_{button_type}_{make_file_name(label)}", width="content"):
            self.show_link(label, icon=icon)

    def follow_link(self) -> None:
        """Navigate to the link in a new history entry."""
        state = get_state(UrlState)
        if state.page == self.page:
            set_state(state.from_params(self.params), push=True)
        else:
            get_tab().pending_link = self


def make_control_room_link(scenario: Scenario, policy: str = "no_action", tick: int | None = None) -> PageLink:
    return _make_link("control_room", make_scenario_params(scenario) | {"policy": policy}, tick)


def make_replay_link(reference: str, tick: int | None = None) -> PageLink:
    """Return a link that opens the stored trace `reference` in the Control room."""
    return _make_link("control_room", {"trace": reference}, tick)


def make_compare_link(scenario: Scenario | None, runs: Sequence[str], tick: int | None = None) -> PageLink:
    """Return a link that compares `runs`, which are policy names or trace references.

    `scenario` may be None if all of them are trace references.
    """
    return _make_link("compare", (make_scenario_params(scenario) if scenario else {}) | {"run": list(runs)}, tick)


def _make_link(page: PageName, params: Params, tick: int | None) -> PageLink:
    return PageLink(page, params if tick is None else params | {"tick": str(tick)})
