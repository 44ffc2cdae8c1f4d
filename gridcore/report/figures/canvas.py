"""The geometry of one map, as shapes for `templates/map.svg`.

The player's `layout.js` and `labels.js` compute the same geometry from the same `MAP_STYLE`, and
`tests/browser/test_map_parity.py` compares the two.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore.grid.model import Grid
from gridcore.powerflow.loading import compute_loading
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.report import geometry
from gridcore.report.formatting import format_loading
from gridcore.report.player.frames import FrameColumns, JsonObject
from gridcore.report.symbols import MAP_STYLE as STYLE
from gridcore.report.symbols import SYMBOLS

# The advance widths of Liberation Sans Bold, in em.
DIGIT_WIDTH_EM = 0.556
PUNCTUATION_WIDTHS_EM = {".": 0.278, "%": 0.889}

BoundingBox = tuple[float, float, float, float]
"""The x and y of the centre, the width and the height, in pixels."""


class MapCanvas:
    """The projection of `grid` onto `width` by `height` pixels, zoomed in on `focus_buses` if there are any."""

    def __init__(self, grid: Grid, width: int, height: int, focus_buses: IntArray | None) -> None:
        self.grid, self.dimensions = grid, np.array([width, height])
        node_xy = geometry.compute_node_coordinates(grid)
        median_length = geometry.compute_median_branch_length(grid, node_xy)
        center, span = _compute_bounds(node_xy)
        axis_scales = (self.dimensions - 2 * STYLE.margin_ratio * (width * height) ** 0.5) / span
        self.stretch = np.array([np.clip(axis_scales[0] / axis_scales[1], *STYLE.stretch_range), 1])
        fit_scale, zoom = (axis_scales / self.stretch).min(), 1.0
        reference_zoom = STYLE.reference_length / (median_length * fit_scale * self.stretch[0] ** 0.5)
        if focus_buses is not None and len(focus_buses):
            focus_center, focus_span = _compute_bounds(node_xy[focus_buses])
            view_span = self.dimensions / self.stretch / fit_scale
            max_zoom = STYLE.close_up_zoom_factor * max(reference_zoom, 1)
            focus_zoom = min(*(view_span / (focus_span + 2 * median_length)), max_zoom)
            if focus_zoom >= STYLE.min_close_up_zoom:
                zoom = focus_zoom
                max_offset = np.maximum((span - view_span / zoom) / 2 + median_length, 0)
                center = np.clip(focus_center, center - max_offset, center + max_offset)
        self.bus_xy = self.dimensions / 2 + (node_xy - center) * self.stretch * fit_scale * zoom
        symbol_size = (zoom / reference_zoom) ** STYLE.zoom_exponent
        self.symbol_size = float(np.clip(symbol_size, STYLE.min_size, STYLE.max_size))

        start, end = self.bus_xy[grid.branches.from_bus], self.bus_xy[grid.branches.to_bus]
        self.branch_lengths = np.maximum(np.hypot(*(end - start).T), 1e-9)
        self.branch_angles = np.arctan2(*(end - start).T[::-1])
        normals = (end - start)[:, ::-1] * [-1, 1] / self.branch_lengths[:, None]
        lanes = np.array(geometry.compute_parallel_edge_offsets(grid))
        offsets = normals * (lanes * STYLE.lane_width * self.symbol_size)[:, None]
        self.branch_midpoints = (start + end) / 2 + offsets
        curves = np.hstack([start, self.branch_midpoints + offsets, end]).round(1).tolist()
        self.branch_paths = ["M{} {}Q{} {} {} {}".format(*curve) for curve in curves]
        self.is_branch_visible = ((np.maximum(start, end) >= 0) & (np.minimum(start, end) <= self.dimensions)).all(1)
        self.unit_angles, self.label_angles = map(np.array, geometry.find_free_angles(grid))

    def build_shapes(self, frame: FrameColumns, bands: list[JsonObject]) -> dict[str, list[JsonObject]]:
        """Return the visible `branches`, `buses`, `units`, `overload_labels` and `bus_ids` of `frame`.

        `bands` are those of the legend, which the `band` column indexes.
        """
        branches = sorted(self._build_branch_shapes(frame), key=lambda branch: branch["band"])
        overloads = [b for b in branches if b["status"] == "closed" and bands[b["band"]]["isOverload"]]
        occupied = [(b["x"], b["y"], 2 * b["badge_radius"], 2 * b["badge_radius"]) for b in branches if b["has_badge"]]
        return {
            "branches": branches,
            "buses": list(self._build_bus_shapes(frame)),
            "units": list(self._build_unit_shapes(frame)),
            "overload_labels": list(self._place_overload_labels(overloads, occupied)),
            "bus_ids": list(self._place_bus_ids(frame, occupied)),
        }

    def _build_branch_shapes(self, frame: FrameColumns) -> Iterator[JsonObject]:
        branches = self.grid.branches
        for index in np.flatnonzero(self.is_branch_visible).tolist():
            flow_mw, status = frame["flow"][index], BranchStatus(frame["status"][index]).name.lower()
            min_badge_size = STYLE.min_fault_badge_size if status == "faulted" else STYLE.min_badge_size
            yield _round_point(self.branch_midpoints[index]) | {
                "index": index,
                "path": self.branch_paths[index],
                "degrees": round(math.degrees(self.branch_angles[index])) + 180 * (flow_mw < 0),
                "fits_arrow": flow_mw != 0 and self.branch_lengths[index] > STYLE.min_arrow_branch_length,
                "band": frame["band"][index],
                "loading_pct": 100 * compute_loading(flow_mw, branches.rating_mw[index]),
                "status": status,
                "has_badge": status in SYMBOLS,
                "badge_radius": STYLE.badge_radius * max(self.symbol_size, min_badge_size),
                "kind": branches.kind[index],
                "is_islanded": frame["island"][branches.from_bus[index]] > 0,
            }

    def _build_bus_shapes(self, frame: FrameColumns) -> Iterator[JsonObject]:
        unserved_shares = np.clip(frame["unserved"] / np.maximum(frame["load"], 1e-9), 0, 1)
        for index in self._find_visible_points(self.bus_xy):
            yield _round_point(self.bus_xy[index]) | {
                "radius": round(frame["radius"][index] * self.symbol_size, 1),
                "has_load": frame["load"][index] > 0,
                "unserved_share": round(unserved_shares[index], 3),
                "is_protected": self.grid.buses.protected[index],
                "is_islanded": frame["island"][index] > 0,
            }

    def _build_unit_shapes(self, frame: FrameColumns) -> Iterator[JsonObject]:
        buses, ordinals = self.grid.units.bus, np.array(geometry.compute_unit_ordinals(self.grid))
        gaps = STYLE.unit_half_side * self.symbol_size * (STYLE.unit_offset + STYLE.unit_pitch * ordinals)
        unit_xy = self._offset_from_buses(frame, buses, self.unit_angles, gaps)
        for index in self._find_visible_points(unit_xy):
            yield _round_point(unit_xy[index]) | {"is_online": frame["output"][index] > 0}

    def _place_overload_labels(self, overloads: list[JsonObject], occupied: list[BoundingBox]) -> Iterator[JsonObject]:
        """Yield a label for each of the worst `overloads` that has a position outside `occupied`."""
        for branch in sorted(overloads, key=lambda branch: -branch["loading_pct"])[: STYLE.max_overload_labels]:
            midpoint, text = self.branch_midpoints[branch["index"]], format_loading(branch["loading_pct"])
            if not self._find_visible_points(midpoint[None], margin=0):
                continue
            text_width_em = sum(PUNCTUATION_WIDTHS_EM.get(character, DIGIT_WIDTH_EM) for character in text)
            size = STYLE.label_font_size * np.array([text_width_em, 1]) + STYLE.label_padding
            normal_angle = (self.branch_angles[branch["index"]] + np.pi) % np.pi - np.pi / 2
            for angle in STYLE.label_angles:
                direction = np.array([np.cos(normal_angle + angle), np.sin(normal_angle + angle)])
                distance = abs(direction) @ size / 2 + STYLE.label_gap * self.symbol_size
                xy = np.clip(midpoint + direction * distance, size / 2, self.dimensions - size / 2)
                if _reserve_box(occupied, *xy, *size):
                    yield _round_point(xy) | {"text": text, "band": branch["band"], "size": size.round(1)}
                    break

    def _place_bus_ids(self, frame: FrameColumns, occupied: list[BoundingBox]) -> Iterator[JsonObject]:
        """Yield the id of each visible bus whose label does not overlap `occupied`.

        Unlike the player, which can be panned, a figure also omits an id that a side of the pane would truncate.
        """
        buses = np.array(self._find_visible_points(self.bus_xy), dtype=int)
        if self.symbol_size < STYLE.min_bus_id_size or len(buses) > STYLE.max_bus_ids:
            return
        texts = self.grid.buses.id[buses].astype(str)
        gaps = np.where(self.grid.buses.protected[buses], STYLE.protected_bus_id_gap, STYLE.bus_id_gap)
        gaps += STYLE.bus_id_digit_gap * abs(np.cos(self.label_angles[buses])) * (np.strings.str_len(texts) - 1)
        label_xy = self._offset_from_buses(frame, buses, self.label_angles, gaps)
        for text, xy in zip(texts.tolist(), label_xy, strict=True):
            (x, y), width = xy.tolist(), STYLE.digit_box[0] * len(text)
            is_clipped = not width / 2 <= x <= self.dimensions[0] - width / 2
            if _reserve_box(occupied, x, y, width, STYLE.digit_box[1]) and not is_clipped:
                yield _round_point(xy) | {"text": text}

    def _offset_from_buses(self, frame: FrameColumns, buses: IntArray, bus_angles: FloatArray, gaps: FloatArray) -> Any:
        """Return the points `gaps` pixels outside the circles of `buses`, at their angles before the stretch."""
        directions = np.column_stack([np.cos(bus_angles[buses]), np.sin(bus_angles[buses])]) * self.stretch
        distances = frame["radius"][buses] * self.symbol_size + gaps
        return self.bus_xy[buses] + directions * (distances / np.hypot(*directions.T))[:, None]

    def _find_visible_points(self, xy: FloatArray, margin: float = STYLE.cull_margin) -> list[int]:
        return np.flatnonzero(((xy > -margin) & (xy < self.dimensions + margin)).all(axis=1)).tolist()


def _compute_bounds(xy: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the centre and the span of the bounding box of `xy`. A span of 0 becomes 1."""
    span = np.ptp(xy, axis=0)
    return xy.min(axis=0) + span / 2, np.where(span > 0, span, 1)


def _reserve_box(occupied: list[BoundingBox], x: float, y: float, width: float, height: float) -> bool:
    """Append the box to `occupied` unless it overlaps one of them, and return whether it was appended."""
    if any(abs(x - b[0]) < (width + b[2]) / 2 and abs(y - b[1]) < (height + b[3]) / 2 for b in occupied):
        return False
    occupied.append((x, y, width, height))
    return True


def _round_point(xy: FloatArray) -> JsonObject:
    return {"x": round(xy[0], 1), "y": round(xy[1], 1)}
