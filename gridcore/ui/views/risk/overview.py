"""The Risk page's headline metrics and map."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore._utils.formatting import format_count, format_mw
from gridcore.report.risk import describe_base_overloads, describe_failures, format_outage_depth, format_share
from gridcore.report.theme import ThemeMode
from gridcore.studies.contingency import ContingencyResult, Screening
from gridcore.studies.contingency.result import LineRole
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement, show_grid_map
from gridcore.ui.state.tab import make_setter, update_state
from gridcore.ui.views.risk.settings import RiskUrlState

LINE_ROLES = {
    "starts": ("start", "Blackouts that begin with the line's fault"),
    "spreads": ("spread", "Blackouts in which the line overloads and trips"),
}


def show_headline(result: Screening) -> None:
    request, share, mean = result.request, result.damaging_share, result.mean_interval_mw
    worst = next(iter(result.worst), None)
    count_note, damaging_note, loss_note = "all there are", format_count(result.damaging, "outage"), "per outage"
    if request.sampled:
        count_note = f"drawn from {request.total:,}"
        damaging_note = f"95% interval {format_share(share.low)} to {format_share(share.high)}"
        loss_note = f"95% interval {format_mw(mean.low)} to {format_mw(mean.high)}"
    worst_card = "None", "no outage is damaging"
    if worst:
        worst_card = format_mw(worst.lost_mw), f"{format_share(worst.lost_mw / result.demand_mw)} of all load"
    cards = {
        f"{format_outage_depth(request.depth).capitalize()} simulated": (f"{result.count:,}", count_note),
        f"Cause a blackout (over {format_mw(DAMAGE_THRESHOLD_MW)})": (format_share(share.mean), damaging_note),
        "Mean load lost": (format_mw(mean.mean), loss_note),
        "Worst in the sample" if request.sampled else "Worst blackout": worst_card,
    }
    for column, (label, (value, note)) in zip(st.columns(4), cards.items(), strict=True):
        column.metric(label, value, delta_description=note, border=True)
    for warning in filter(None, (describe_base_overloads(request), result.failed and describe_failures(result))):
        st.warning(warning, icon=":material/warning:")


def create_heading_row(name: str) -> DeltaGenerator:
    """Return a heading container. Its CSS minimum height aligns the tops of the table and the map."""
    return st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key=f"risk_heading_{name}")


def show_risk_map(result: Screening, state: RiskUrlState, outage: ContingencyResult | None, height: int) -> None:
    """Show blackout counts by line on the map, and highlight the lines of the selected `outage`."""
    grid, is_clickable = result.request.grid, state.depth > 1
    sizes_mw, threshold_mw = _get_size_thresholds_mw(result, state)
    with create_heading_row("map"):
        st.markdown("**The lines that**", width="content")
        widgets.show_segmented_control(
            "Colour the lines that",
            {role: verb for role, (verb, _) in LINE_ROLES.items()},
            state.colour,
            make_setter("colour"),
            label_visibility="collapsed",
        )
        widgets.show_selectbox(
            "Size of blackout",
            {size_mw: f"blackouts over {format_mw(size_mw)}" for size_mw in sizes_mw},
            threshold_mw,
            make_setter("over"),
            label_visibility="collapsed",
            width=225,
        )
        if is_clickable:
            st.caption("Click a line for its outages.", text_alignment="right", width="stretch")
    counts = _count_blackouts_by_line(result, state.colour, threshold_mw)

    def toggle_line_filter(element: MapElement) -> None:
        if element.kind == "line" and element.id in counts:
            update_state(line=None if element.id == state.line else element.id, row=1)

    marked_lines = outage.lines if outage else [state.line] if state.line in counts else []
    show_grid_map(
        grid,
        key="risk_map",
        values=counts,
        legend_title=LINE_ROLES[state.colour][1],
        highlights={MapElement("line", line): f"line {line}" for line in marked_lines if line is not None},
        on_click=toggle_line_filter if is_clickable else None,
        height=height,
    )


def describe_screening(result: Screening) -> str:
    request = result.request
    return (
        f"{result.count:,} {format_outage_depth(request.depth)} of {request.grid.name:.40} "
        f"at {request.demand:.0%} of its demand, with no action"
    )


def render_map_svg(result: Screening, state: RiskUrlState, mode: ThemeMode) -> str:
    from gridcore.report.figures.maps import render_value_map

    _, threshold_mw = _get_size_thresholds_mw(result, state)
    title = f"The lines that {LINE_ROLES[state.colour][0]} blackouts over {format_mw(threshold_mw)}"
    subtitle = f"{LINE_ROLES[state.colour][1]}, among {describe_screening(result)}"
    counts = _count_blackouts_by_line(result, state.colour, threshold_mw)
    return render_value_map(result.request.grid, counts, title, subtitle, "Blackouts", mode)


def _get_size_thresholds_mw(result: Screening, state: RiskUrlState) -> tuple[list[int], int]:
    """Return the available blackout size thresholds and the selected one, in MW."""
    sizes_mw = [round(size_mw) for size_mw in result.line_sizes_mw]
    return sizes_mw, state.over if state.over in sizes_mw else round(result.large_mw)


def _count_blackouts_by_line(result: Screening, role: LineRole, threshold_mw: int) -> dict[Any, float]:
    return result.by_line_over(threshold_mw).set_index("line")[role].to_dict()
