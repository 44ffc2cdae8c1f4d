"""The table of the worst contingencies, with buttons that open the replay and the planner's run."""

from functools import partial
from math import nan
from typing import Any

import pandas as pd
import streamlit as st

from gridcore.report.risk import format_line_ids
from gridcore.simulation.scenario import Scenario
from gridcore.studies.contingency import ContingencyResult, Screening
from gridcore.ui.components import widgets
from gridcore.ui.state import links
from gridcore.ui.state.tab import make_setter, update_state
from gridcore.ui.storage import trace_repository
from gridcore.ui.views.risk.overview import create_heading_row
from gridcore.ui.views.risk.settings import RiskUrlState

MAX_PLANNER_RUNS = 10
PLANNER = "planner"
_BUTTON_HELP = {
    "replay": "Watch this cascade in the Control room.",
    "compare": "See no action beside what the planner would do.",
}


def show_list_heading(state: RiskUrlState) -> None:
    with create_heading_row("list"):
        st.markdown("**The worst outages**", width="content" if state.has_line_filter else "stretch")
        if state.has_line_filter:
            with st.container():
                widgets.show_button(
                    f"with line {state.line}",
                    partial(update_state, line=None, row=1),
                    icon=":material/close:",
                    icon_position="right",
                )
        help_text = f"Runs the worst {MAX_PLANNER_RUNS} again, with the best automatic operator at work."
        widgets.show_toggle("What the planner saves", state.planner, make_setter("planner"), help=help_text)


def show_worst_outages(result: Screening, state: RiskUrlState, height: int) -> ContingencyResult | None:
    """List the worst outages of `result`, and return the one whose row is selected."""
    if not result.worst:
        st.success("None of these outages causes a blackout.", icon=":material/check_circle:")
        return None
    row_index = state.row - 1 if state.row <= len(result.worst) else 0
    _show_table(result, state, row_index, height)
    if click := st.session_state.get(_make_key("replay", result)):
        links.make_control_room_link(_make_scenario(result, result.worst[click.row])).follow_link()
    if click := st.session_state.get(_make_key("compare", result)):
        links.make_compare_link(_make_scenario(result, result.worst[click.row]), ["no_action", PLANNER]).follow_link()
    return result.worst[row_index]


def _make_key(name: str, result: Screening) -> str:
    """Return a widget key specific to `result.request`, so that a stale click cannot act on another screening."""
    return f"risk_{name}_{hash(result.request)}"


def _show_table(result: Screening, state: RiskUrlState, row_index: int, height: int) -> None:
    placeholder = st.empty()
    rows = pd.DataFrame(result.worst).assign(
        lines=[format_line_ids(outage.lines) for outage in result.worst],
        saved_mw=nan,
        replay=":material/play_arrow: Replay",
        compare=":material/compare: Planner",
    )
    key = _make_key("worst", result)
    column_names = ["lines", "lost_mw", "saved_mw" if state.planner else "trips"]
    show_dataframe = partial(placeholder.dataframe, hide_index=True, height=height, placeholder="")
    if state.planner:
        for index, outage in enumerate(result.worst[:MAX_PLANNER_RUNS]):
            # On the first render, redraw the table as each planner run finishes.
            if st.session_state.get("risk_planned") != key:
                show_dataframe(rows[column_names], column_config=_build_column_config(result))
            rows.loc[index, "saved_mw"] = _compute_planner_saving_mw(result, outage)
        st.session_state.risk_planned = key
    buttons = {
        name: st.column_config.ButtonColumn("", help=text, type="tertiary", width=90, key=_make_key(name, result))
        for name, text in _BUTTON_HELP.items()
    }
    show_dataframe(
        rows[[*column_names, *buttons]],
        column_config=_build_column_config(result) | buttons,
        on_select="rerun",
        selection_mode="single-row-required",
        selection_default={"selection": {"rows": [row_index]}},
        key=widgets.bind_table_row("risk_table", key, row_index, lambda row_index: update_state(row=row_index + 1)),
    )


def _build_column_config(result: Screening) -> dict[str, Any]:
    column = st.column_config
    return {
        "lines": column.TextColumn("Lines that fail"),
        "lost_mw": column.ProgressColumn(
            "Load lost (MW)",
            help="With no action.",
            format="%,.0f",
            min_value=0,
            max_value=result.worst[0].lost_mw,
            color="red",
        ),
        "trips": column.NumberColumn("Others trip", alignment="left", help="Lines that then overload and trip."),
        "saved_mw": column.NumberColumn("Saved (MW)", alignment="left", format="%,.0f"),
    }


def _compute_planner_saving_mw(result: Screening, outage: ContingencyResult) -> float:
    """Return the load that the planner saves in `outage`, in MW, or NaN if its run fails."""
    lost_mw = trace_repository.get_policy_trace(_make_scenario(result, outage), PLANNER).lost_mw
    return nan if lost_mw is None else round(outage.lost_mw - lost_mw, 1) + 0.0


def _make_scenario(result: Screening, outage: ContingencyResult) -> Scenario:
    return Scenario(result.incident(outage), result.request.grid, result.request.rules)
