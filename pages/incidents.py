"""The Incidents page: browses, generates and builds incidents."""

import streamlit as st

from gridcore.simulation.scenario import Scenario
from gridcore.ui.components import widgets
from gridcore.ui.components.grid_picker import pick_grid
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.state import links
from gridcore.ui.state.run_snapshot import HEALTHY_INCIDENT, HUMAN_OPERATOR_NAME
from gridcore.ui.state.tab import set_state
from gridcore.ui.views.incidents import browser, builder, files, seeding
from gridcore.ui.views.incidents.url_state import IncidentsUrlState

VIEWS = {
    "list": (":material/list: Browse", browser.show_browser),
    "seed": (":material/casino: New from a seed", seeding.show_seed_form),
    "build": (":material/edit: Build your own", builder.show_builder),
}


def render_page(state: IncidentsUrlState) -> None:
    with st.container(gap=None):
        st.title("What can go wrong?", anchor=False)
        st.caption(
            "When a power line fails, its flow moves onto others. Overloaded, they trip in turn, "
            "and the lights go out. Pick an incident and watch it spread."
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.show_segmented_control(
            "View",
            {name: label for name, (label, _) in VIEWS.items()},
            state.view,
            lambda view: set_state(IncidentsUrlState(grid=state.grid).replace(view=view), push=True),
            label_visibility="collapsed",
        )
        st.space("stretch")
        link_container = st.container(width="content")
        grid = pick_grid()
        files.show_upload_menu(grid)
    with link_container:
        healthy_grid_link = links.make_control_room_link(Scenario(HEALTHY_INCIDENT, grid), HUMAN_OPERATOR_NAME)
        healthy_grid_link.show_button("Trip lines on the healthy grid", ":material/bolt:")
    VIEWS[state.view][1](state, grid)


run_page(IncidentsUrlState, render_page)
