"""SVG pages of maps, each with a header and a legend."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gridcore.grid.model import Grid
from gridcore.report import theme, timeline
from gridcore.report.event_log import build_captions
from gridcore.report.figures.canvas import MapCanvas
from gridcore.report.geometry import find_affected_buses
from gridcore.report.outcome import describe_operator, get_run_color_indices, make_run_names
from gridcore.report.player.frames import (
    STATUS_LABELS,
    JsonObject,
    build_display_frames,
    build_run_legend,
    build_static_frame,
)
from gridcore.report.player.parts import validate_replay_traces
from gridcore.report.symbols import MAP_STYLE, SYMBOLS
from gridcore.traces.model import Trace

if TYPE_CHECKING:
    from jinja2 import Template

# Lengths are in pixels.
PAGE_WIDTH, PAGE_MARGIN, PANE_GAP = 1160, 16, 10
CONTENT_WIDTH = PAGE_WIDTH - 2 * PAGE_MARGIN
HEADER_HEIGHT, PANE_HEADER_HEIGHT, CAPTION_HEIGHT, LEGEND_HEIGHT = 54, 48, 46, 52
MAP_HEIGHTS_BY_RUN_COUNT = {1: 540, 2: 370, 3: 290, 4: 290}

_NON_XML_PATTERN = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class MapSheet:
    """A page with one pane for each of one to four runs, which can be rendered at any moment."""

    def __init__(self, traces: Sequence[Trace], mode: theme.ThemeMode, close_up: bool = False) -> None:
        validate_replay_traces(traces)
        self.traces, self.palette = traces, theme.PALETTES[mode]
        self.moments = timeline.list_moments(traces)
        self.legend = build_run_legend(traces)
        self.captions = [build_captions(trace) for trace in traces]
        self.frames = [list(build_display_frames(trace)) for trace in traces]
        self.pane_width = CONTENT_WIDTH if len(traces) == 1 else (CONTENT_WIDTH - PANE_GAP) // 2
        self.map_height = MAP_HEIGHTS_BY_RUN_COUNT[len(traces)]
        self.pane_height = PANE_HEADER_HEIGHT + self.map_height + CAPTION_HEIGHT
        focus_buses = find_affected_buses(traces) if close_up else None
        self.canvas = MapCanvas(traces[0].grid, self.pane_width, self.map_height, focus_buses)

    def render_svg(self, moment: int | None = None) -> str:
        """Return the page at `moment`, which defaults to the last."""
        moment = self.moments[-1] if moment is None else moment
        tick, phase = timeline.decode_moment(moment)
        panes = [self._build_pane(index, name, moment) for index, name in enumerate(make_run_names(self.traces))]
        incident_ids = ", ".join(dict.fromkeys(trace.incident.id for trace in self.traces))
        return _render_page(
            "sheet.svg",
            sheet=self,
            colors=self.palette,
            symbol_size=self.canvas.symbol_size,
            height=panes[-1]["y"] + self.pane_height + LEGEND_HEIGHT,
            title=_truncate_text(f"{incident_ids} on {self.traces[0].grid.name}", 60),
            tick=tick,
            phase=timeline.PHASE_NAMES[phase],
            progress=sum(other <= moment for other in self.moments[1:]) / max(len(self.moments) - 1, 1),
            panes=panes,
            legend=self.legend,
        )

    def _build_pane(self, index: int, name: str, moment: int) -> JsonObject:
        trace, captions = self.traces[index], self.captions[index]
        header, columns = self.frames[index][timeline.find_frame_index(trace, moment)]
        caption = captions[max(other for other in captions if other <= moment)]
        is_alone_in_row = index == 2 == len(self.traces) - 1
        description = " · ".join(filter(None, (STATUS_LABELS[trace.status], describe_operator(trace))))
        return (header | self.canvas.build_shapes(columns, self.legend["bands"])) | {
            "x": PAGE_MARGIN + (0.5 if is_alone_in_row else index % 2) * (self.pane_width + PANE_GAP),
            "y": HEADER_HEIGHT + index // 2 * (self.pane_height + PANE_GAP),
            "name": _truncate_text(name, (self.pane_width - 170) // 9),
            "description": _truncate_text(description, (self.pane_width - 120) * 2 // 11),
            "color": self.palette.series[get_run_color_indices(self.traces)[index]],
            "caption": textwrap.wrap(caption, self.pane_width // 7, max_lines=2, placeholder="…"),
        }


def render_value_map(
    grid: Grid, values: Mapping[int, float], title: str, subtitle: str, legend_title: str, mode: theme.ThemeMode
) -> str:
    """Return an SVG page of `grid` without a run, with its lines coloured by `values`, which are keyed by line id."""
    columns, legend = build_static_frame(grid, (), values, legend_title, "")
    bus_zeros, branch_zeros = np.zeros(len(grid.buses)), np.zeros(len(grid.branches))
    canvas = MapCanvas(grid, CONTENT_WIDTH, MAP_HEIGHTS_BY_RUN_COUNT[1], None)
    columns |= {"flow": branch_zeros, "unserved": bus_zeros, "island": bus_zeros}
    return _render_page(
        "values.svg",
        colors=theme.PALETTES[mode],
        symbol_size=canvas.symbol_size,
        header_height=HEADER_HEIGHT,
        height=HEADER_HEIGHT + MAP_HEIGHTS_BY_RUN_COUNT[1] + LEGEND_HEIGHT,
        title=title,
        subtitle=subtitle,
        pane=canvas.build_shapes(columns, legend["bands"]),
        legend=legend,
    )


def _render_page(body_template: str, **context: object) -> str:
    svg = _load_template().render(body_template=body_template, **context)
    return _NON_XML_PATTERN.sub("\N{REPLACEMENT CHARACTER}", svg)


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


@cache
def _load_template() -> Template:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=MAP_STYLE, symbols=SYMBOLS, width=PAGE_WIDTH, margin=PAGE_MARGIN)
    environment.globals.update(pane_header_height=PANE_HEADER_HEIGHT, caption_height=CAPTION_HEIGHT)
    return environment.get_template("page.svg")
