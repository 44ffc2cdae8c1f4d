"""Charts of a policy evaluation. Each has a fixed size for export, which a page may override."""

from collections.abc import Container, Sequence
from typing import Any

import altair as alt
import numpy as np

from gridcore._utils.formatting import format_mw
from gridcore.report.theme import PALETTES, ThemeMode, assign_color_indices, build_chart_config
from gridcore.studies.evaluation import Evaluation
from gridcore.studies.evaluation.scores import convert_nan_to_none
from gridcore.studies.evaluation.tables import get_kind_title, get_variant_loss, sort_rows_by_rank
from gridcore.studies.registry import list_offline_policies
from gridcore.studies.suite_generation import TIE_TOLERANCE_MW

Rows = list[dict[str, Any]]

WIDTH_PX = 700
MAX_COLUMNS = 50
MAX_POINTS = 2_000
SELECTION_NAME = "pick"
"""The Vega-Lite selection that a click on a point sets. Its field `index` is an index into `Evaluation.incidents`."""
POINT_SHAPES = ("circle", "square", "triangle-up", "triangle-down", "diamond", "cross")
MEAN_TITLE = "Mean load lost (MW)"
_MEAN_TOOLTIPS = (alt.Tooltip("policy:N", title="Policy"), alt.Tooltip("lost:Q", title="Mean MW lost", format=",.1f"))
_INCIDENT_TOOLTIPS = (alt.Tooltip("incident:N", title="Incident"), alt.Tooltip("kind:N", title="Kind"))


def build_ranking_chart(result: Evaluation, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a bar chart of each ranked policy's mean loss on the damaging incidents.

    It has no error bars: the policies run the same incidents, and unpaired intervals would overstate the uncertainty
    of their differences.
    """
    ranked_rows = sort_rows_by_rank(result)[: len(result.ranking)]
    losses_mw = {row["policy"]: row["mean_lost_mw"] for row in ranked_rows}
    rows = [{"policy": name, "lost": lost_mw, "label": format_mw(lost_mw, 1)} for name, lost_mw in losses_mw.items()]
    palette, floor_mw = PALETTES[mode], ranked_rows[0]["floor_mw"]
    x = alt.X("lost:Q", title=f"{MEAN_TITLE} on the damaging incidents").axis(tickCount=6)
    y = alt.Y("policy:N", sort=result.ranking, title=None)
    y = y.axis(labelLimit=220, domain=False, labelFontSize=13, labelColor=palette.text)
    bars = _make_base_chart(rows).encode(x=x, y=y, tooltip=[*_MEAN_TOOLTIPS])
    floor = _make_base_chart([{"lost": floor_mw}])
    floor_label = f"Floor: {format_mw(floor_mw, 1)}, the least that anyone could lose"
    label_align: Any = "right" if floor_mw > ranked_rows[-1]["mean_lost_mw"] / 2 else "left"
    chart = alt.layer(
        bars.mark_bar(cornerRadiusEnd=3, height=24).encode(color=_encode_policy_color(result, mode).legend(None)),
        bars.mark_text(align="left", dx=7, fontSize=13, fontWeight=600).encode(text="label:N"),
        floor.mark_rule(color=palette.text, strokeDash=[4, 3]).encode(x=x),
        floor.mark_text(align=label_align, y=0, dy=-9, fontSize=12, text=floor_label).encode(x=x),
    )
    return _configure_chart(chart, mode, 40 * len(rows) + 70)


def rank_incidents_with_loss(result: Evaluation) -> list[int]:
    """Return the indices of the incidents with a loss or a failed run, by descending no-action loss."""
    scores = result.scores
    lost_mw = scores.lost_mw[:, ~np.isnan(scores.lost_mw).all(axis=(0, 2))]
    indices = np.flatnonzero(scores.damaging_mask | ~(lost_mw <= TIE_TOLERANCE_MW).all(axis=(1, 2)))
    return indices[np.argsort(-scores.no_action_mw[indices], kind="stable")].tolist()


def build_incident_chart(result: Evaluation, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a chart with a column for each of up to `MAX_COLUMNS` notable incidents, and a point for each policy."""
    scores, indices = result.scores, rank_incidents_with_loss(result)[:MAX_COLUMNS]
    columns: Rows = [
        _make_incident_row(result, index) | {"floor": convert_nan_to_none(scores.floor_mw[index])} for index in indices
    ]
    rows: Rows = [
        column | {"policy": name, "lost": lost_mw}
        for column in columns
        for policy_index, name in enumerate(result.policies)
        if (lost_mw := convert_nan_to_none(scores.lost_mw[column["index"], policy_index].mean())) is not None
    ]
    names, palette = _list_policies_by_rank(result), PALETTES[mode]
    x = alt.X("incident:N", title=None, sort=[column["incident"] for column in columns])
    x = x.axis(labelAngle=-45 if len(indices) > 8 else 0, labelLimit=110, labelOverlap=False)
    x = x.scale(type="band", paddingInner=0.2, paddingOuter=0.1)
    values_mw = [row["lost"] for row in rows] + [column["floor"] or 0 for column in columns]
    y = _make_sqrt_axis(alt.Y, "lost:Q", "Load lost (MW, square-root scale)", values_mw)
    floor = alt.Fill("key:N", title=None).scale(range=[palette.muted])
    runs = _make_base_chart(rows).encode(
        x=x, xOffset=alt.XOffset("policy:N").scale(domain=names), y=y, color=_encode_policy_color(result, mode)
    )
    chart = alt.layer(
        _make_base_chart(columns)
        .transform_calculate(key="'Floor: no policy can lose less'")
        .mark_bar(opacity=0.25, width={"band": 1})
        .encode(x=x, y="floor:Q", fill=floor),
        runs.mark_rule(opacity=0.35, aria=False).encode(y2="floor:Q"),
        runs.mark_point(filled=True, size=70, opacity=1, cursor="pointer")
        .encode(
            shape=alt.Shape("policy:N", title=None).scale(domain=names, range=POINT_SHAPES),
            tooltip=[
                *_INCIDENT_TOOLTIPS,
                alt.Tooltip("policy:N", title="Policy"),
                alt.Tooltip("lost:Q", title="MW lost", format=",.1f"),
                alt.Tooltip("floor:Q", title="Floor (MW)", format=",.1f"),
            ],
        )
        .add_params(alt.selection_point(SELECTION_NAME, fields=["index", "policy"])),
    )
    return _configure_chart(chart.resolve_scale(fill="independent"), mode, 440, max(WIDTH_PX, 36 * len(indices)))


def build_pair_chart(result: Evaluation, first: str, second: str, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a scatter plot of two policies' losses on up to `MAX_POINTS` damaging incidents.

    A point below the diagonal is an incident on which `first` lost less than `second`.
    """
    scores, palette = result.scores, PALETTES[mode]
    lost_mw = scores.compute_paired_losses(*map(result.policies.index, (first, second)))
    outcomes = [f"{first} better", "Tie", f"{second} better"]
    rows: Rows = [
        _make_incident_row(result, index) | {"a": first_mw, "b": second_mw, "outcome": outcomes[outcome_index]}
        for index in np.flatnonzero(scores.is_damaging & ~np.isnan(lost_mw[:, 0]))[:MAX_POINTS].tolist()
        for first_mw, second_mw in [lost_mw[index].tolist()]
        for outcome_index in [1 + (first_mw - second_mw > TIE_TOLERANCE_MW) - (second_mw - first_mw > TIE_TOLERANCE_MW)]
    ]
    values_mw = [row[field] for row in rows for field in ("a", "b")]
    x = _make_sqrt_axis(alt.X, "b:Q", f"MW lost under {second} (square-root scale)", values_mw)
    y = _make_sqrt_axis(alt.Y, "a:Q", f"MW lost under {first}", values_mw)
    axis_max_mw = _compute_axis_max_mw(values_mw)
    colors = [palette.accent, palette.muted, palette.series[1]]
    chart = alt.layer(
        _make_base_chart([{"a": 0, "b": 0}, {"a": axis_max_mw, "b": axis_max_mw}])
        .mark_line(color=palette.muted, strokeDash=[4, 3], strokeWidth=1)
        .encode(x=x, y=y),
        _make_base_chart(rows)
        .mark_circle(size=90, opacity=0.8, cursor="pointer")
        .encode(
            x=x,
            y=y,
            color=alt.Color("outcome:N", title=None).scale(domain=outcomes, range=colors),
            tooltip=[
                *_INCIDENT_TOOLTIPS,
                alt.Tooltip("a:Q", title="MW lost under the first", format=",.1f"),
                alt.Tooltip("b:Q", title="MW lost under the second", format=",.1f"),
            ],
        )
        .add_params(alt.selection_point(SELECTION_NAME, fields=["index"])),
    )
    return _configure_chart(chart, mode, 420)


def build_kind_chart(result: Evaluation, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a bar chart of each policy's mean loss by incident kind, with each kind's floor."""
    rows: Rows = [
        {"kind": get_kind_title(row["kind"]), "policy": row["policy"], "lost": row["mean_lost_mw"]}
        for row in result.kind_rows
        if row["mean_lost_mw"] is not None
    ]
    axis_max_mw = _compute_axis_max_mw([row["lost"] for row in rows])
    floors = {get_kind_title(row["kind"]): row["floor_mw"] for row in result.kind_rows}
    x = alt.X("kind:N", sort=list(floors), title=None).scale(paddingInner=0.25)
    x = x.axis(labelAngle=0, labelFontSize=13, labelColor=PALETTES[mode].text)
    floor = _make_base_chart([{"kind": kind, "lost": mw} for kind, mw in floors.items() if mw is not None])
    bars = _make_base_chart(rows).encode(
        x=x,
        xOffset=alt.XOffset("policy:N", sort=result.ranking).scale(paddingInner=0.08),
        y=alt.Y("lost:Q", title=MEAN_TITLE).axis(tickCount=5).scale(domainMax=axis_max_mw),
        tooltip=[*_MEAN_TOOLTIPS],
    )
    chart = alt.layer(
        bars.mark_bar(cornerRadiusEnd=3).encode(color=_encode_policy_color(result, mode, result.ranking)),
        bars.mark_text(dy=-8, fontSize=12).encode(text=alt.Text("lost:Q", format=",.0f")),
        floor.transform_calculate(key="'Floor'")
        .mark_bar(filled=False, width={"band": 1}, strokeDash=[4, 3], strokeWidth=1)
        .encode(
            x=x,
            y="lost:Q",
            y2="lost:Q",
            stroke=alt.Stroke("key:N", title=None).scale(range=[PALETTES[mode].text]).legend(symbolType="stroke"),
        ),
    )
    return _configure_chart(chart, mode, 320)


def build_robustness_chart(result: Evaluation, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a line chart of the damage that each policy avoids in each variant. A crossing is a change of rank."""
    rows: Rows = [
        {"label": variant.label, "policy": name, "lost": lost_mw, "avoided": avoided}
        for variant in result.robustness
        for name in result.ranking
        if (lost_mw := get_variant_loss(variant, name)) is not None
        if (avoided := variant.damage_avoided.get(name)) is not None
    ]
    wrap_expression = r"split(replace(datum.label, /^(.{4,12}) /, '$1\n'), '\n')"
    lines = _make_base_chart(rows).encode(
        x=alt.X("label:N", sort=None, title=None).axis(labelAngle=0, labelExpr=wrap_expression),
        y=alt.Y("avoided:Q", title="Damage avoided").axis(format="%", tickCount=6),
        color=_encode_policy_color(result, mode, included={row["policy"] for row in rows}),
        tooltip=[*_MEAN_TOOLTIPS, alt.Tooltip("avoided:Q", title="Damage avoided", format=".1%")],
    )
    chart = alt.layer(lines.mark_line(strokeWidth=2), lines.mark_circle(size=70, opacity=1))
    return _configure_chart(chart, mode, 320)


def _encode_policy_color(result: Evaluation, mode: ThemeMode, included: Container[str] = ()) -> alt.Color:
    """Return the colour encoding of the `included` policies, by default all of them.

    A policy's colour is independent of its rank. An offline policy's is also independent of the other policies.
    """
    order = dict.fromkeys([*list_offline_policies(), *result.policies])
    color_indices = dict(zip(order, assign_color_indices(order), strict=True))
    names = [name for name in _list_policies_by_rank(result) if not included or name in included]
    scale = alt.Scale(domain=names, range=[PALETTES[mode].series[color_indices[name]] for name in names])
    return alt.Color("policy:N", title=None, scale=scale).legend(symbolOpacity=1)


def _list_policies_by_rank(result: Evaluation) -> list[str]:
    return [row["policy"] for row in sort_rows_by_rank(result)]


def _make_sqrt_axis(channel: Any, field: str, title: str, values_mw: Sequence[float]) -> Any:
    """Return `channel` with a square-root scale, because losses include 0 and span three orders of magnitude."""
    axis_max_mw = _compute_axis_max_mw(values_mw)
    round_values_mw = (digit * 10**power for power in range(7) for digit in (1, 2, 5))
    ticks = [0, *(mw for mw in round_values_mw if axis_max_mw / 120 <= mw <= axis_max_mw)]
    axis = channel(field, title=title).axis(values=ticks, format=",.0f")
    return axis.scale(type="sqrt", domain=[0, axis_max_mw], nice=False)


def _compute_axis_max_mw(values_mw: Sequence[float]) -> float:
    return 1.08 * max([1, *values_mw])


def _make_incident_row(result: Evaluation, index: int) -> dict[str, Any]:
    incident = result.incidents[index]
    return {"index": index, "incident": incident.id, "kind": get_kind_title(incident.kind)}


def _make_base_chart(rows: Rows) -> alt.Chart:
    return alt.Chart({"values": rows})


def _configure_chart(chart: Any, mode: ThemeMode, height: int, width: int = WIDTH_PX) -> alt.LayerChart:
    return chart.properties(width=width, height=height).configure(**build_chart_config(mode))
