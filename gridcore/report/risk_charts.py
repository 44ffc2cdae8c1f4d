"""Charts of a contingency screening: the loss exceedance curve, and mean loss against demand."""

from collections.abc import Sequence
from math import floor, log10
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from gridcore.report.risk import describe_blackout_sizes, describe_demand_sensitivity
from gridcore.report.theme import PALETTES, ThemeMode, build_chart_config, is_overloaded
from gridcore.studies.contingency import Screening

WIDTH_PX, HEIGHT_PX = 640, 300
_BAND_STYLE: dict[str, Any] = {"opacity": 0.18, "clip": True}
_BAND_NOTE = "A band is a sample's 95% interval."


def build_exceedance_chart(result: Screening, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a log-log chart of the share of contingencies whose loss exceeds each value."""
    rows, color = result.exceedance, PALETTES[mode].accent
    min_share = rows.share.min() if len(rows) else 1 / result.count
    decades = [10.0**power for power in range(floor(log10(0.9 * min_share)), 1)]
    max_mw = max(result.demand_mw, 10)
    x = alt.X("lost_mw:Q", title="Load lost (MW, log scale)")
    y = alt.Y("share:Q", title="Outages that lose more (log scale)")
    x = x.scale(type="log", domain=[1, max_mw], nice=False).axis(values=_list_powers_of_ten(max_mw), format=",d")
    y = y.scale(type="log", domain=[decades[0], 1]).axis(values=decades, format="~p")
    base = alt.Chart(rows).encode(x, y)
    tooltip = [
        alt.Tooltip("lost_mw:Q", title="More than (MW)", format=",.3~r"),
        alt.Tooltip("sets:Q", title="Outages", format=",d"),
        alt.Tooltip("share:Q", title="Share", format=".2p"),
    ]
    layers = [
        base.mark_area(color=color, **_BAND_STYLE).encode(y="low:Q", y2="high:Q"),
        base.mark_line(color=color, strokeWidth=2.5),
        base.mark_circle(size=300, opacity=0).encode(tooltip=tooltip),
    ]
    subtitle = f"{describe_blackout_sizes(result)} {_BAND_NOTE * result.request.sampled}"
    return _configure_chart(layers, "How large do blackouts get?", subtitle, mode)


def build_demand_chart(curve: Sequence[Screening], selected: Screening, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a chart of the mean loss at each demand in `curve`. The point of `selected` is circled."""
    palette = PALETTES[mode]
    rows = pd.DataFrame(screening.get_demand_row() for screening in curve)
    max_mw = max(10, 2 * rows.high_mw.max())
    x = alt.X("demand:Q", title="Demand, against the grid's own").scale(zero=False, nice=False, padding=16)
    x = x.axis(format="~%", grid=False, values=rows.demand.tolist(), labelOverlap="greedy")
    y = alt.Y("mean_lost_mw:Q", title="Mean load lost (MW, log scale)")
    # A symlog scale can show a loss of 0, which a log scale cannot.
    y = y.scale(type="symlog", domain=[0, max_mw], nice=False)
    base = alt.Chart(rows).encode(x, y.axis(values=[0, *_list_powers_of_ten(max_mw)], format=",d"))
    tooltip = [
        alt.Tooltip("demand:Q", title="Demand", format="~%"),
        alt.Tooltip("mean_lost_mw:Q", title="Mean load lost (MW)", format=",.1f"),
        alt.Tooltip("damaging_share:Q", title="Outages that cause a blackout", format=".1%"),
        alt.Tooltip("count:Q", title="Outages simulated", format=",d"),
        alt.Tooltip("peak_loading_pct:Q", title="Top loading before any fault (%)", format=".0f"),
    ]
    selected_point = base.transform_filter(alt.datum.demand == selected.request.demand)
    layers = [
        *_shade_overloaded_range(rows, palette.bad),
        base.mark_area(color=palette.accent, **_BAND_STYLE).encode(y="low_mw:Q", y2="high_mw:Q"),
        base.mark_line(color=palette.accent, strokeWidth=2.5),
        selected_point.mark_point(color=palette.text, size=260, strokeWidth=1.5),
        base.mark_circle(color=palette.accent, size=70, opacity=1).encode(tooltip=tooltip),
    ]
    is_sampled = any(screening.request.sampled for screening in curve)
    subtitle = f"{describe_demand_sensitivity(curve, selected)} {_BAND_NOTE * is_sampled}"
    return _configure_chart(layers, "How does the risk grow with demand?", subtitle, mode)


def _shade_overloaded_range(rows: pd.DataFrame, color: str) -> list[Any]:
    """Return the layers that shade the demands at which the base case is overloaded.

    Flows are proportional to demand, so the range extends to the end of the axis.
    """
    if not is_overloaded(rows.peak_loading_pct.max()):
        return []
    min_overloading_demand = np.interp(100, rows.peak_loading_pct.cummax(), rows.demand)
    start = alt.Chart(pd.DataFrame({"demand": [min_overloading_demand]}))
    shade = start.mark_rect(color=color, opacity=0.07).encode(x="demand:Q", x2=alt.value("width"))
    label = start.mark_text(color=color, align="right", baseline="bottom", dx=-8, dy=-8, size=12)
    text = alt.value("Overloaded before any fault")
    return [shade, label.encode(x=alt.value("width"), y=alt.value("height"), text=text)]


def _configure_chart(layers: list[Any], title: str, subtitle: str, mode: ThemeMode) -> alt.LayerChart:
    heading = alt.Title(title, subtitle=subtitle.strip(), fontSize=15, subtitleFontSize=13, offset=12)
    chart = alt.LayerChart(layer=layers, title=heading, width=WIDTH_PX, height=HEIGHT_PX)
    return chart.configure(**build_chart_config(mode))


def _list_powers_of_ten(maximum: float) -> list[int]:
    return [10**power for power in range(floor(log10(maximum)) + 1)]
