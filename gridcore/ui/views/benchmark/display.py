"""Rendering of an evaluation's tables and charts."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st
from jinja2 import Template

from gridcore.report.evaluation_charts import SELECTION_NAME
from gridcore.report.theme import ThemeMode
from gridcore.studies.evaluation import Evaluation, tables
from gridcore.ui.components.downloads import show_chart_downloads
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.components.theme import get_theme_mode

STYLE_PATH = Path(__file__).with_name("style.css")
# `st.dataframe` would sort these preformatted cells as text.
_TABLE_TEMPLATE = Template(STYLE_PATH.with_name("table.html").read_text("utf-8"), autoescape=True)

ChartBuilder = Callable[..., Any]


def show_table(table: tables.TextTable, *, show_title: bool = True, show_notes: bool = True) -> None:
    if table.rows:
        numeric = tables.find_numeric_columns(table)
        st.html(
            _TABLE_TEMPLATE.render(table=table, titled=show_title, numeric=numeric, hints=tables.COLUMN_DEFINITIONS)
        )
        if show_notes and table.notes:
            st.caption(escape_markdown(" ".join(table.notes)))


def show_chart(
    builder: ChartBuilder, result: Evaluation, *policies: str, title: str, selectable: bool = False
) -> dict[str, Any] | None:
    """Show `builder(result, *policies, mode)`. Return the clicked mark's fields if `selectable`, or None."""
    name = builder.__name__
    with st.container(gap="xxsmall", key=f"benchmark_drawn_{name}"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{title}**", width="stretch")
            with st.popover("Save chart", icon=":material/image:", type="tertiary"):
                build_export_chart = partial(_make_export_chart, builder, result, policies, title)
                show_chart_downloads(build_export_chart, f"benchmark_{name}", key=name)
        event: Any = st.vega_lite_chart(
            dict(_build_chart_spec(builder, result, policies, get_theme_mode())),
            width="stretch",
            theme=None,
            key=name,
            on_select="rerun" if selectable else "ignore",
        )
    selected_marks = event.selection.get(SELECTION_NAME) if selectable else None
    return selected_marks[0] if selected_marks else None


def _make_export_chart(builder: ChartBuilder, result: Evaluation, policies: tuple[str, ...], title: str) -> Any:
    heading = {"text": title, "subtitle": f"Suite {tables.format_heading(result)}", "fontSize": 16}
    return builder(result, *policies).properties(title=heading)


@lru_cache(maxsize=24)
def _build_chart_spec(
    builder: ChartBuilder, result: Evaluation, policies: tuple[str, ...], mode: ThemeMode
) -> dict[str, Any]:
    """Return the Vega-Lite spec. It is cached, because Altair takes longer than the rest of the page."""
    return builder(result, *policies, mode).to_dict(validate=False)
