"""Charts of branch loading and lost load over time.

Each chart is a template that reads two named datasets, `rows` and `levels`. The player compiles a template once
and replaces its datasets; an exported chart embeds them.
"""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gridcore._utils.formatting import capitalize_first, format_mw
from gridcore.powerflow.loading import compute_loading
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.report.outcome import describe_runs, get_run_color_indices, make_run_names
from gridcore.report.theme import PALETTES, ThemeMode, build_chart_config
from gridcore.report.timeline import convert_to_axis_time, get_last_moment, get_moment
from gridcore.traces.model import Trace

if TYPE_CHECKING:
    import altair as alt

Datasets = dict[str, list[dict[str, Any]]]

DEFAULT_BRANCH_COUNT = 4
# The loading axis maximum, as a multiple of the instant trip level. Scaling the axis to a peak of 800% would
# compress the range that contains the relay thresholds.
AXIS_HEADROOM = 1.3
LABEL_MARGIN_PX = 88
SUBTITLE_WIDTH_CHARS = 110
LOSS_TITLE = "Load lost (MW)"
LOADING_TITLE = "Line loading (%)"


def build_loss_chart(traces: Sequence[Trace], mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a chart of each trace's lost load over time, with the floor (the load-loss lower bound)."""
    template = build_loss_template(mode, get_run_color_indices(traces))
    return _fill_template(template, build_loss_datasets(traces), LOSS_TITLE, traces)


def build_loading_chart(trace: Trace, mode: ThemeMode = "light", lines: Sequence[int] | None = None) -> alt.LayerChart:
    """Return a chart of loading over time, with the relay thresholds.

    `lines` are line ids. By default the `DEFAULT_BRANCH_COUNT` branches with the highest peak loading are plotted.
    """
    branch_indices = None if lines is None else [trace.grid.line_position(line) for line in lines]
    datasets = build_loading_datasets(trace, branch_indices)
    return _fill_template(build_loading_template(mode, legend=True), datasets, LOADING_TITLE, [trace])


def build_loss_datasets(traces: Sequence[Trace]) -> Datasets:
    """Return the datasets of `build_loss_template`: a series for each trace, and a level for each distinct floor."""
    axis_end = max(map(_get_axis_end, traces))
    rows = []
    for name, color_index, trace in zip(make_run_names(traces), get_run_color_indices(traces), traces, strict=True):
        points = [(convert_to_axis_time(get_moment(frame)), frame.lost_mw) for frame in trace.frames]
        # Only a completed run extends to `axis_end`: the later loss of any other run is unknown.
        points.append((axis_end if trace.status == "ok" else _get_axis_end(trace), points[-1][1]))
        series = {"series": name, "step": color_index}
        rows += [series | {"time": time, "value": round(lost_mw, 1)} for time, lost_mw in points]
    # The floor depends on future faults, so it is hidden while a run is unfinished.
    floors_mw = sorted({round(trace.floor_mw, 2) for trace in traces if trace.status != "unfinished"})
    levels = [_make_level_row(floor_mw, f"Floor {format_mw(floor_mw)}") for floor_mw in floors_mw]
    return {"rows": rows, "levels": levels or [_make_level_row(0, "")]}


def build_loading_datasets(trace: Trace, branch_indices: Sequence[int] | None = None) -> Datasets:
    """Return the datasets of `build_loading_template`, by default for the most loaded branches.

    A row's `value` is the loading in percent, and `plotted` is `value` clipped to the axis maximum. Where a branch
    opens, its series ends with a row in which `opens` is true.
    """
    branches = trace.grid.branches
    if branch_indices is None:
        peaks_pct = trace.loading_pct.max(axis=0)
        branch_indices = np.argsort(-peaks_pct, kind="stable")[:DEFAULT_BRANCH_COUNT].tolist()
    times = [convert_to_axis_time(get_moment(frame)) for frame in trace.frames] + [_get_axis_end(trace)]
    rows: list[dict[str, Any]] = []
    for index in branch_indices:
        name, previous_pct = f"{capitalize_first(branches.kind[index])} {branches.id[index]}", None
        for time, frame in zip(times, (*trace.frames, trace.frames[-1]), strict=True):
            loading_pct = round(float(100 * compute_loading(frame.flow_mw[index], branches.rating_mw[index])), 1)
            current_pct = loading_pct if frame.status[index] == BranchStatus.CLOSED.value else None
            if current_pct is None and previous_pct is not None:
                rows.append({"series": name, "time": time, "value": previous_pct, "opens": True})
            if current_pct != previous_pct or time in (times[0], times[-1]):
                rows.append({"series": name, "time": time, "value": current_pct})
            previous_pct = current_pct
    instant_trip_pct = trace.rules.instant_trip_pct
    axis_max_pct = round(AXIS_HEADROOM * instant_trip_pct)
    for row in rows:
        row["plotted"] = row["value"] and min(row["value"], axis_max_pct)
    peak_pct = max((row["value"] or 0 for row in rows), default=0)
    levels = [
        _make_level_row(instant_trip_pct, "trips at once", f"{instant_trip_pct:g}%"),
        _make_level_row(axis_max_pct, f"▲ peak {peak_pct:,.0f}%" if peak_pct > axis_max_pct else "", is_limit=False),
    ]
    # Below 120%, the labels of the 100% level and the instant trip level would overlap.
    has_room = instant_trip_pct >= 120
    levels.append(_make_level_row(100, "overloaded" * has_room, "100%" * has_room))
    return {"rows": rows, "levels": levels}


def build_loss_template(mode: ThemeMode, color_indices: Sequence[int] | None = None) -> alt.LayerChart:
    """Return the loss chart without data.

    With the runs' `color_indices` it has a legend. Without them it has none, and accepts the datasets of any runs.
    """
    import altair as alt

    palette = PALETTES[mode]
    if color_indices is None:
        scale = alt.Scale(domain=list(range(len(palette.series))), range=palette.series)
        color = alt.Color("step:N", scale=scale, legend=None)
    else:
        color = _encode_series_color([palette.series[color_index] for color_index in color_indices], legend=True)
    return _build_template(mode, color, palette.muted, "MW lost", is_loading=False)


def build_loading_template(mode: ThemeMode, *, legend: bool = False) -> alt.LayerChart:
    """Return the loading chart without data."""
    palette = PALETTES[mode]
    # Reversed, so that a branch is unlikely to have the colour of a built-in policy.
    color = _encode_series_color(palette.series[::-1], legend=legend)
    return _build_template(mode, color, palette.bad, "% of rating", is_loading=True)


def _encode_series_color(colors: Sequence[str], *, legend: bool) -> alt.Color:
    import altair as alt

    series_legend = alt.Legend(title=None, symbolType="stroke", symbolStrokeWidth=3, columnPadding=14)
    return alt.Color("series:N", sort=None, legend=series_legend if legend else None).scale(range=colors)


def _build_template(
    mode: ThemeMode, color: alt.Color, level_color: str, value_title: str, *, is_loading: bool
) -> alt.LayerChart:
    import altair as alt

    label_expression = "(datum.index ? '' : 'tick ') + datum.label"
    tick_axis = alt.Axis(tickMinStep=1, format="d", grid=False, labelExpr=label_expression)
    axis_style: dict[str, Any] = {"domain": False, "grid": True, "minExtent": 38, "labelOverlap": "greedy"}
    if is_loading:
        # The `levels` dataset labels the axis from 100% up.
        axis = alt.Axis(values=[0, 50], labelExpr="datum.label + '%'", **axis_style)
    else:
        axis = alt.Axis(tickCount=4, tickMinStep=1, **axis_style)
    y = alt.Y("value:Q", title=None, axis=axis).scale(nice=not is_loading)
    rows = alt.Chart(alt.NamedData("rows")).encode(
        x=alt.X("time:Q", title=None, axis=tick_axis).scale(nice=False, zero=False),
        y=alt.Y("plotted:Q", title=None, axis=axis) if is_loading else y,
        color=color,
        tooltip=[alt.Tooltip("series:N", title="Name"), alt.Tooltip("value:Q", title=value_title)],
    )
    levels = alt.Chart(alt.NamedData("levels")).encode(y=y)
    limits = levels.transform_filter("datum.is_limit")
    label_color = alt.when("datum.is_limit").then(alt.value(level_color))
    chart = alt.layer(
        # An invisible point sets the y-axis maximum to at least 10, and reserves the same right margin in every chart.
        levels.mark_point(opacity=0, x=alt.ExprRef(f"width + {LABEL_MARGIN_PX}"), aria=False).encode(y=alt.datum(10)),
        limits.mark_rule(color=level_color, strokeDash=[4, 3], opacity=0.8),
        rows.mark_line(interpolate="step-after", strokeWidth=2.2, strokeJoin="round"),
        rows.mark_point(shape="M-1,-1L1,1M-1,1L1,-1", size=60, strokeWidth=2).encode(
            opacity=alt.when("datum.opens").then(alt.value(1)).otherwise(alt.value(0))
        ),
        # Labels are in the margins, so that no series overlaps them.
        levels.mark_text(align="left", x="width", dx=7, fontSize=12).encode(
            text="label:N", color=label_color.otherwise(alt.value(PALETTES[mode].text))
        ),
        limits.mark_text(align="right", x=0, dx=-6, fontSize=12, fontWeight=600, color=level_color).encode(
            text="axis_label:N"
        ),
    )
    return chart.configure(**build_chart_config(mode))


def _fill_template(template: alt.LayerChart, datasets: Datasets, title: str, traces: Sequence[Trace]) -> alt.LayerChart:
    subtitle = textwrap.wrap(describe_runs(traces), SUBTITLE_WIDTH_CHARS, max_lines=3, placeholder="…")
    return template.properties(datasets=datasets, title={"text": title, "subtitle": subtitle}, width=640, height=260)


def _make_level_row(value: float, label: str, axis_label: str = "", *, is_limit: bool = True) -> dict[str, Any]:
    """Return a row of the `levels` dataset.

    `label` is drawn in the right margin. With `is_limit`, a dashed rule and `axis_label` are drawn too.
    """
    return {"value": value, "label": label, "axis_label": axis_label, "is_limit": is_limit}


def _get_axis_end(trace: Trace) -> float:
    """Return the time-axis maximum, which is padded so that the step at the last moment is visible."""
    return convert_to_axis_time(get_last_moment(trace)) + 0.3
