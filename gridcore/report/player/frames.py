"""Frames and legends of the map, for both the player and the figures."""

import base64
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.formatting import format_mw
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.report import theme
from gridcore.report.geometry import compute_bus_radii, get_branch_end_buses
from gridcore.report.outcome import NEGLIGIBLE_LOSS_MW, format_demand_share
from gridcore.report.symbols import SYMBOLS
from gridcore.report.timeline import get_moment
from gridcore.traces.model import Trace

JsonObject = dict[str, Any]
FrameColumns = dict[str, NDArray[Any]]

STATIC_MAP_SYMBOLS = ["load", "protected", "generator"]
STATUS_LABELS = {"ok": "", "failed": "Failed: no score", "unfinished": "Unfinished"}
VALUE_BAND_WIDTHS = (2.0, 2.7, 3.4, 4.2, 5.0)

# Any other column is packed as f4.
_COLUMN_DTYPES = {"band": "u1", "status": "u1", "timer": "u1", "island": "u2"}


class DisplayFrame(NamedTuple):
    """One frame of a pane: the text of its header, and columns in the order of the grid's tables."""

    header: JsonObject
    columns: FrameColumns


def build_display_frames(trace: Trace) -> Iterator[DisplayFrame]:
    band_edges_pct = theme.get_band_edges_pct(trace.rules.instant_trip_pct)
    load_mw = trace.frames[0].served_mw
    radii = compute_bus_radii(load_mw)
    for frame, loading_pct in zip(trace.frames, trace.loading_pct, strict=True):
        has_loss = frame.lost_mw >= NEGLIGIBLE_LOSS_MW
        header = {
            "moment": get_moment(frame),
            "lossText": f"{format_mw(frame.lost_mw)} lost",
            "lossShareText": f"{format_demand_share(trace, frame.lost_mw)} of demand" if has_loss else "",
            "hasLoss": has_loss,
        }
        columns: FrameColumns = {
            "load": load_mw,
            "radius": radii,
            "unserved": load_mw - frame.served_mw,
            "flow": frame.flow_mw,
            "band": np.searchsorted(band_edges_pct, loading_pct),
            "status": frame.status,
            "timer": frame.timer,
            "output": frame.output_mw,
            "island": frame.island,
        }
        yield DisplayFrame(header, columns)


def pack_frames(trace: Trace) -> list[JsonObject]:
    """Return the frames of `trace`, each with only the columns that differ from the previous frame."""
    pairs = pairwise([DisplayFrame({}, {}), *build_display_frames(trace)])
    return [frame.header | {"changed": _pack_columns(frame.columns, previous.columns)} for previous, frame in pairs]


def build_run_legend(traces: Sequence[Trace]) -> JsonObject:
    instant_trip_pcts = {trace.rules.instant_trip_pct for trace in traces}
    labels = theme.format_loading_labels(min(instant_trip_pcts))
    if len(instant_trip_pcts) > 1:
        labels[-1] = "trips at once"
    bands = [
        _make_band(label, "loading", index, width, is_overload=index >= theme.FIRST_OVERLOAD_BAND)
        for index, (label, width) in enumerate(zip(labels, theme.LOADING_WIDTHS, strict=True))
    ]
    return {"title": "Line loading", "bands": bands, "symbolNames": list(SYMBOLS)}


def build_static_map(
    grid: Grid, faulted: Collection[int], values: Mapping[int, float], title: str, unit: str
) -> tuple[JsonObject, JsonObject]:
    """Return the packed frame and the shared payload of a map without a run. See `build_static_frame`."""
    columns, legend = build_static_frame(grid, faulted, values, title, unit)
    tooltip_rows = {grid.line_position(line): [title, _format_value(value, unit)] for line, value in values.items()}
    affected_buses = get_branch_end_buses(grid, [grid.line_position(line) for line in faulted])
    return (
        {"moment": 0, "tooltipRows": tooltip_rows, "changed": _pack_columns(columns, {})},
        {"legend": legend, "affectedBuses": affected_buses.tolist()},
    )


def build_static_frame(
    grid: Grid, faulted: Collection[int], values: Mapping[int, float], title: str, unit: str
) -> tuple[FrameColumns, JsonObject]:
    """Return the columns and the legend of `grid` with the line ids in `faulted` marked as faulted.

    `values`, keyed by line id and measured in `unit`, colour the lines. `title` names them in the legend.
    """
    status = np.where(grid.branches.in_service, BranchStatus.CLOSED.value, BranchStatus.OUT_OF_SERVICE.value)
    status[[grid.line_position(line) for line in faulted]] = BranchStatus.FAULTED.value
    band = np.zeros(len(status), dtype=int)
    if limits := _compute_band_limits(float(max(values.values(), default=0))):
        band[[grid.line_position(line) for line in values]] = np.searchsorted([0, *limits[:-1]], list(values.values()))
    load_mw = grid.buses.load_mw + grid.buses.firm_mw
    columns: FrameColumns = {
        "load": load_mw,
        "radius": compute_bus_radii(load_mw),
        "output": grid.units.output_mw,
        "status": status,
        "band": band,
    }
    first_color_index = len(VALUE_BAND_WIDTHS) - len(limits)
    bands = [_make_band("none", "loading", 0, 1.5)] + [
        _make_band(f"to {_format_value(limit, unit)}", "values", first_color_index + index, VALUE_BAND_WIDTHS[index])
        for index, limit in enumerate(limits)
    ]
    symbol_names = ["faulted", *STATIC_MAP_SYMBOLS] if faulted else STATIC_MAP_SYMBOLS
    return columns, {"title": title if values else "", "bands": bands, "symbolNames": symbol_names}


def _make_band(label: str, scale: str, color_index: int, width: float, *, is_overload: bool = False) -> JsonObject:
    """Return a legend band, whose colour is at `color_index` in the `ColorPalette` field named `scale`."""
    return {"label": label, "scale": scale, "colorIndex": color_index, "width": width, "isOverload": is_overload}


def _compute_band_limits(max_value: float) -> list[float]:
    """Return the upper limits of up to five bands. They are spaced quadratically, because values are heavy-tailed."""
    if max_value <= 0:
        return []
    limits = {float(f"{max_value * (index / 5) ** 2:.1g}") for index in range(1, 5)}
    return [*sorted(limit for limit in limits if limit < max_value), max_value]


def _format_value(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number}{'' if unit in ('', '%') else ' '}{unit}"


def _pack_columns(columns: FrameColumns, previous: FrameColumns) -> dict[str, tuple[str, str]]:
    """Return the dtype and the little-endian base64 of each of `columns` that differs from `previous`."""
    packed = {}
    for name, column in columns.items():
        if name not in previous or not np.array_equal(column, previous[name]):
            dtype = _COLUMN_DTYPES.get(name, "f4")
            packed[name] = dtype, base64.b64encode(column.astype(f"<{dtype}").tobytes()).decode()
    return packed
