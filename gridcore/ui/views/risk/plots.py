"""The Risk page's charts and downloads. Altair is imported lazily, after the rest of the page renders."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st
from pydantic_core import to_json

from gridcore._utils.files import make_file_name
from gridcore._utils.spreadsheet import serialize_csv
from gridcore.report.risk import format_line_ids, format_outage_depth
from gridcore.report.theme import ThemeMode
from gridcore.studies.contingency import ContingencyResult, Screening
from gridcore.ui.components import downloads
from gridcore.ui.components.theme import get_theme_mode
from gridcore.ui.storage import rate_limits
from gridcore.ui.views.risk.launcher import compute_demand_curve
from gridcore.ui.views.risk.overview import describe_screening, render_map_svg
from gridcore.ui.views.risk.settings import RiskUrlState

if TYPE_CHECKING:
    from altair import LayerChart

CHARTS = {"sizes": "Sizes of blackouts", "demand": "Risk against demand"}
CHART_HEIGHT = 360


def show_chart(result: Screening, name: str) -> None:
    with st.container(border=True, height=CHART_HEIGHT + 32):
        placeholder = st.empty()
        with placeholder, st.spinner("Simulating other demands" if name == "demand" else "Drawing"):
            spec = _build_chart_spec(result, name, get_theme_mode())
        placeholder.vega_lite_chart(dict(spec), width="stretch", height=CHART_HEIGHT, theme=None)


def show_downloads(result: Screening, table_result: Screening | None, state: RiskUrlState) -> None:
    """Show the download menu. `table_result` is the table's screening, filtered by the selected line if any."""
    name = f"{result.request.grid.name} {format_outage_depth(result.request.depth)}"
    list_label = f"Worst with line {state.line}" if state.has_line_filter else "The worst outages"
    files: dict[str, tuple[str, Callable[[], bytes]]] = {}
    if table_result is not None:
        files[list_label] = "CSV", partial(_serialize_worst_csv, table_result)
    files |= {
        "Blackouts by line": ("CSV", partial(_serialize_lines_csv, result)),
        "All the figures": ("JSON", lambda: to_json(result.to_dict(), inf_nan_mode="null")),
    }
    with st.popover("Download", icon=":material/download:"):
        for label, (file_type, serialize) in files.items():
            file_name = make_file_name(f"{name} {label}".lower(), f".{file_type.lower()}")
            row = downloads.create_labelled_row(label)
            row.download_button(file_type, serialize, file_name, key=f"risk {label}", on_click="ignore")
        render_map = partial(render_map_svg, result, state, get_theme_mode())
        downloads.show_svg_downloads(render_map, f"{name} map", key="risk map", label="The map")
        for chart, label in CHARTS.items():
            build_chart = partial(_make_export_chart, result, chart, get_theme_mode())
            downloads.show_chart_downloads(build_chart, f"{name} {chart}", key=f"risk {chart}", label=label)


def _serialize_worst_csv(result: Screening) -> bytes:
    rows = [outage._asdict() | {"lines": format_line_ids(outage.lines)} for outage in result.worst]
    return serialize_csv(pd.DataFrame(rows, columns=ContingencyResult._fields))


def _serialize_lines_csv(result: Screening) -> bytes:
    tables = [result.by_line_over(mw).assign(over_mw=mw) for mw in result.line_sizes_mw]
    return serialize_csv(pd.concat(tables))


def _build_chart(result: Screening, name: str, mode: ThemeMode) -> LayerChart:
    from gridcore.report.risk_charts import build_demand_chart, build_exceedance_chart

    if name == "sizes":
        return build_exceedance_chart(result, mode)
    return build_demand_chart(compute_demand_curve(result), result, mode)


def _make_export_chart(result: Screening, name: str, mode: ThemeMode) -> LayerChart:
    """Return the chart with a subtitle that describes the grid and the screening."""
    chart = _build_chart(result, name, mode)
    chart.title.subtitle = [describe_screening(result), chart.title.subtitle]
    return chart


# Altair takes longer to build a spec than a screening takes to run.
@lru_cache(maxsize=64)
def _build_chart_spec(result: Screening, name: str, mode: ThemeMode) -> dict[str, Any]:
    with rate_limits.acquire_job_slot():
        return _build_chart(result, name, mode).to_dict(validate=False)
