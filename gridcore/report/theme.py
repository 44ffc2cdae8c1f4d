"""The font, colours and loading bands that the player, the charts and the figures share."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any, Literal, NamedTuple

ThemeMode = Literal["light", "dark"]

FONT = '"Source Sans", "Liberation Sans", Arial, sans-serif'
"""The dashboard's font, then two fallbacks with the metrics that the layout of exported charts assumes."""

LOADING_EDGES_PCT = (60.0, 85.0, 100.0)
"""These and `Rules.instant_trip_pct` are the edges between the five loading bands."""
FIRST_OVERLOAD_BAND = len(LOADING_EDGES_PCT)
LOADING_TOLERANCE_PCT = 0.005
"""The flows in frames are rounded, so a branch at its rating may appear to exceed it by this much."""
OVERLOAD_THRESHOLD_PCT = LOADING_EDGES_PCT[-1] + LOADING_TOLERANCE_PCT
LOADING_WIDTHS = (1.3, 1.8, 2.4, 3.6, 4.6)
"""The stroke width of each band in pixels, so that colour is not the only encoding of the loading."""

_POLICY_COLOR_INDICES = {"no_action": 0, "greedy_shed": 1, "redispatch_relief": 2, "planner": 3, "greedy_checked": 4}


class ColorPalette(NamedTuple):
    """The colours of one theme, as `#rrggbb`. The player exposes each field as a CSS custom property."""

    background: str
    panel: str
    text: str
    muted: str
    border: str
    accent: str
    """Highlighted elements, the playhead and the operator's actions."""
    good: str
    bad: str
    loading: tuple[str, str, str, str, str]
    """One colour per loading band, distinct in hue and lightness under each type of colour blindness."""
    values: tuple[str, str, str, str, str]
    """A sequential scale, from low to high, for any quantity other than loading."""
    series: tuple[str, ...]
    """A categorical scale. `assign_color_indices` maps runs and policies to it."""
    open_line: str
    served: str
    unserved: str
    bus: str
    generator: str
    protected: str
    island: str


LIGHT = ColorPalette(
    background="#ffffff",
    panel="#f4f6fa",
    text="#172033",
    muted="#5d6b82",
    border="#dde3ec",
    accent="#2563eb",
    good="#087f5b",
    bad="#c92a1e",
    loading=("#b3bed0", "#5590cf", "#eda012", "#dc3220", "#7d0b45"),
    values=("#f6c85f", "#f0932b", "#dc4a26", "#a3154a", "#54104f"),
    series=("#64748b", "#e08600", "#0072b2", "#009e73", "#c2569a", "#56b4e9", "#d55e00", "#7c5cd6"),
    open_line="#3b465c",
    served="#ffe9a8",
    unserved="#111827",
    bus="#7b879c",
    generator="#0b8f72",
    protected="#6d4ad1",
    island="#8b6fe0",
)

DARK = ColorPalette(
    background="#0e1420",
    panel="#182132",
    text="#e6ebf4",
    muted="#96a3b9",
    border="#2a364b",
    accent="#6ea1ff",
    good="#41d3a2",
    bad="#ff8273",
    loading=("#52617b", "#4f93d6", "#f2b632", "#ff5a47", "#ffa3dd"),
    values=("#6b4a9c", "#b5478f", "#f0605d", "#fba238", "#fdf07a"),
    series=("#9aa8bd", "#f5a623", "#4aa8f0", "#2fcf9c", "#e58bc1", "#9bdcff", "#ff8248", "#ab93f5"),
    open_line="#c3ccdb",
    served="#ffe08a",
    unserved="#000000",
    bus="#8693a9",
    generator="#35c9a0",
    protected="#b49cff",
    island="#9d86f0",
)

PALETTES: dict[ThemeMode, ColorPalette] = {"light": LIGHT, "dark": DARK}


def assign_color_indices(operators: Iterable[str]) -> list[int]:
    """Return an index into `ColorPalette.series` for each of `operators`.

    The first occurrence of a built-in policy always gets that policy's fixed index.
    """
    names = list(operators)
    fixed = {names.index(name): color for name, color in _POLICY_COLOR_INDICES.items() if name in names}
    unused = cycle(color for color in reversed(range(len(LIGHT.series))) if color not in fixed.values())
    return [fixed[index] if index in fixed else next(unused) for index in range(len(names))]


def get_band_edges_pct(instant_trip_pct: float) -> list[float]:
    """Return the four edges between the loading bands, each raised by `LOADING_TOLERANCE_PCT`."""
    return [edge + LOADING_TOLERANCE_PCT for edge in (*LOADING_EDGES_PCT, instant_trip_pct)]


def is_overloaded(loading_pct: Any) -> Any:
    """Return whether `loading_pct`, a number or an array, exceeds `OVERLOAD_THRESHOLD_PCT`."""
    return loading_pct > OVERLOAD_THRESHOLD_PCT


def format_loading_labels(instant_trip_pct: float) -> list[str]:
    low, high, rated, trip = (f"{edge:g}" for edge in (*LOADING_EDGES_PCT, instant_trip_pct))
    return [f"under {low}%", f"{low}–{high}%", f"{high}–{rated}%", f"over {rated}%", f"over {trip}%"]


def build_chart_config(mode: ThemeMode = "light") -> dict[str, Any]:
    """Return the Vega-Lite configuration of `mode`, for `chart.configure(**build_chart_config(mode))`."""
    palette = PALETTES[mode]
    label_config = {
        "labelColor": palette.muted,
        "titleColor": palette.muted,
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    }
    line_config = {"gridColor": palette.border, "domainColor": palette.border, "ticks": False}
    return {
        "font": FONT,
        "background": palette.background,
        "view": {"stroke": None},
        "axis": label_config | line_config | {"labelPadding": 6, "gridOpacity": 0.6},
        "legend": label_config | {"labelColor": palette.text, "orient": "top", "labelLimit": 260, "offset": 8},
        "header": label_config,
        "title": {"color": palette.text, "subtitleColor": palette.muted, "anchor": "start"},
        "text": {"color": palette.text},
        "range": {"category": list(palette.series), "ramp": list(palette.values)},
    }
