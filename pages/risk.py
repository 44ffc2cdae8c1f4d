"""The Risk page: N-k contingency screening."""

import streamlit as st

from gridcore.ui.components.grid_picker import pick_grid
from gridcore.ui.components.page_runner import run_page
from gridcore.ui.components.text import capture_errors
from gridcore.ui.views.risk import overview, plots
from gridcore.ui.views.risk.launcher import run_or_confirm_screening
from gridcore.ui.views.risk.settings import RiskUrlState, show_controls, show_seed_control
from gridcore.ui.views.risk.worst_outages import show_list_heading, show_worst_outages

PANE_HEIGHT = 458
PANE_WIDTHS = (5, 6)


def render_page(state: RiskUrlState) -> None:
    with st.container(gap=None):
        st.title("Which outages should worry me?", anchor=False)
        st.caption(
            "In each outage some lines fail at once, no action is taken, and the cascade is followed to "
            "its end. Every outage counts as equally likely."
        )

    settings, menus = st.columns([5, 3], vertical_alignment="bottom")
    settings = settings.container(horizontal=True, vertical_alignment="bottom")
    menus = menus.container(horizontal=True, horizontal_alignment="right")
    with settings:
        show_controls(state)
    with menus:
        grid = pick_grid()
    request = state.build_request(grid)
    if request.sampled:
        with settings:
            show_seed_control(state)

    with st.container():
        result = run_or_confirm_screening(request, key="risk_start")
        if result is None:
            return
        overview.show_headline(result)

    table_column, map_column = st.columns(PANE_WIDTHS)
    table_result = selected_outage = None
    with table_column, capture_errors():
        show_list_heading(state)
        if state.has_line_filter:
            table_result = run_or_confirm_screening(state.build_request(grid, filter_by_line=True), "risk_start_line")
        else:
            table_result = result
        if table_result is not None:
            selected_outage = show_worst_outages(table_result, state, PANE_HEIGHT)
    with menus:
        plots.show_downloads(result, table_result, state)
    with map_column:
        overview.show_risk_map(result, state, selected_outage, PANE_HEIGHT)

    for column, name in zip(st.columns(PANE_WIDTHS), plots.CHARTS, strict=True):
        with column, capture_errors():
            plots.show_chart(result, name)


run_page(RiskUrlState, render_page, interruptible=True)
