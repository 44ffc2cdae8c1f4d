"""The map's symbols and style constants, which the player and the figures share."""

from math import cos, pi, sin
from typing import NamedTuple


class SymbolShape(NamedTuple):
    """An SVG path of radius 1, centred on the origin. `fill` and `stroke` are `ColorPalette` field names."""

    path: str
    fill: str = ""
    stroke: str = ""
    width: float = 0.0
    alpha: float = 1.0


class MapSymbol(NamedTuple):
    label: str
    description: str
    shapes: tuple[SymbolShape, ...]


class MapStyle(NamedTuple):
    """The constants that both renderers use: `figures/` in Python, and `player/static/` in JavaScript.

    The symbol size is a scale factor that grows with the zoom. Lengths are in pixels; those marked "scaled" are
    multiplied by the symbol size. A field named `*_size` is a symbol size, unless it is a font size.
    """

    # Projection
    reference_length: float = 45.0
    """The median branch length at which the symbol size is 1."""
    zoom_exponent: float = 0.7
    """The symbol size is this power of the zoom, so zooming in reduces overlap."""
    min_size: float = 0.2
    max_size: float = 1.45
    min_detail_size: float = 0.42
    """Below this, transformers, arrows and offline units are illegible and are omitted."""
    margin_ratio: float = 0.047
    """The margin around the grid, as a fraction of the square root of the pane's area."""
    stretch_range: tuple[float, float] = (0.75, 2.0)
    """The limits of the horizontal stretch that fills the pane. The map is schematic, so distortion is harmless."""
    cull_margin: float = 20.0
    """A symbol centred within this distance of the pane is drawn, because it may overlap the pane."""
    min_close_up_zoom: float = 1.1
    """A close-up with a lower zoom shows the whole grid instead."""
    close_up_zoom_factor: float = 1.3
    """A close-up's maximum zoom, relative to the whole grid or to symbol size 1, whichever is closer."""

    # Branches
    lane_width: float = 7.0
    """The scaled distance between the midpoints of parallel branches."""
    min_branch_size: float = 0.4
    min_overload_size: float = 0.65
    overload_halo_ratio: float = 2.8
    overload_halo_alpha: float = 0.2
    dash_pattern: tuple[float, float] = (4, 3)
    open_branch_width: float = 1.2
    out_of_service_width: float = 1.0
    transformer_radius: float = 2.8
    """Scaled."""
    transformer_offset_ratio: float = 0.6
    """The distance from the branch's midpoint to the centre of each circle, in radii."""
    transformer_stroke_width: float = 1.1
    min_arrow_branch_length: float = 24.0
    arrow_padding: float = 3.0
    """Added to the branch's width to give the radius of its flow arrow."""
    arrow_corner_angle: float = 2.3
    """The angle from the arrow's tip to each rear corner, in radians."""
    badge_radius: float = 6.5
    """The scaled radius of the status symbol on an open branch."""
    min_badge_size: float = 0.6
    min_fault_badge_size: float = 0.85

    # Units
    unit_half_side: float = 3.3
    """Scaled."""
    unit_offset: float = 1.2
    """The distance from a bus's circle to the centre of its first unit, in half sides."""
    unit_pitch: float = 2.4
    """The distance between the centres of consecutive units, in half sides."""
    offline_unit_inset: float = 1.0
    offline_unit_alpha: float = 0.55

    # Buses. A share is the fraction of the bus's load that is unserved.
    max_bus_outline_width: float = 1.0
    blackout_share: float = 0.5
    """Above this, the outline has the `bad` colour."""
    min_sector_share: float = 0.001
    sector_inset: float = 0.3
    min_glow_share: float = 0.05
    glow_width: tuple[float, float] = (1.0, 7.0)
    """A constant, and a scaled coefficient of the square root of the share."""
    glow_alpha: tuple[float, float] = (0.08, 0.2)
    """A constant, and a coefficient of the share."""
    ring_gap: tuple[float, float] = (1.0, 2.0)
    """The constant and the scaled part of the distance from a protected bus to its ring."""
    ring_width: float = 1.8
    """Scaled."""
    min_ring_size: float = 0.7
    island_width: float = 26.0
    """Scaled."""
    island_alpha: float = 0.17

    # Labels
    max_overload_labels: int = 8
    label_font_size: float = 11.5
    label_padding: tuple[float, float] = (8.0, 4.0)
    """Added to the width and the height of the text."""
    label_radius: float = 5.0
    label_gap: float = 6.0
    """The scaled distance from a branch's midpoint to its label."""
    label_angles: tuple[float, ...] = (0, pi, 0.25 * pi, 1.25 * pi, -0.25 * pi, 0.75 * pi)
    """The candidate directions of a label, in order of preference, in radians from the branch's normal."""
    min_bus_id_size: float = 1.15
    max_bus_ids: int = 250
    """No ids are drawn if more buses than this are visible."""
    bus_id_font_size: float = 10.5
    bus_id_gap: float = 7.0
    protected_bus_id_gap: float = 11.0
    bus_id_digit_gap: float = 2.0
    """Added to the gap for each digit after the first, if the id is directly left or right of its bus."""
    digit_box: tuple[float, float] = (6.0, 10.0)
    """The width and the height of one digit of a bus id, for collision tests."""

    @property
    def arrow_path(self) -> str:
        """The flow arrow as an SVG path of radius 1 that points along the x axis."""
        x, y = cos(self.arrow_corner_angle), sin(self.arrow_corner_angle)
        return f"M1 0L{x:.2f} {y:.2f}V{-y:.2f}Z"


MAP_STYLE = MapStyle()


def _make_circle_path(radius: float) -> str:
    arc = f"a{radius} {radius} 0 1 0"
    return f"M{-radius:g} 0{arc} {2 * radius} 0{arc} {-2 * radius} 0"


_SQUARE_PATH = "M-.6-.9H.6Q.9-.9 .9-.6V.6Q.9 .9 .6 .9H-.6Q-.9 .9-.9 .6V-.6Q-.9-.9-.6-.9Z"
_BOLT_PATH = "M.22-.72L-.46 .14H-.06L-.22 .72L.46-.14H.06Z"
_CROSS_PATH = "M-.42-.42L.42 .42M-.42 .42L.42-.42"
_SWITCH_PATH = "M-.62 .25H-.3L.3-.35M.3 .25H.62"
_BUS_SHAPE = SymbolShape(_make_circle_path(0.88), "served", "bus", 0.15)

# In the order of the legend.
SYMBOLS = {
    "faulted": MapSymbol(
        "Faulted",
        "A line damaged by the incident, and out for good",
        (SymbolShape(_make_circle_path(1), "text"), SymbolShape(_BOLT_PATH, "background")),
    ),
    "tripped": MapSymbol(
        "Tripped",
        "A line switched off by its relay, for overload",
        (SymbolShape(_make_circle_path(1), "background", "bad", 0.18), SymbolShape(_CROSS_PATH, "", "bad", 0.26)),
    ),
    "opened": MapSymbol(
        "Opened",
        "A line switched off by the operator",
        (SymbolShape(_SQUARE_PATH, "background", "accent", 0.18), SymbolShape(_SWITCH_PATH, "", "accent", 0.26)),
    ),
    "load": MapSymbol("Customers", "A bus, where lines meet, sized by its demand", (_BUS_SHAPE,)),
    "unserved": MapSymbol(
        "Without power",
        "The dark slice is the share of a bus's demand that is lost",
        (_BUS_SHAPE, SymbolShape("M0 0V-.84A.84 .84 0 1 1-.8 .26Z", "unserved")),
    ),
    "protected": MapSymbol(
        "Protected",
        "A protected bus, whose customers are cut off last",
        (_BUS_SHAPE._replace(path=_make_circle_path(0.5)), SymbolShape(_make_circle_path(0.95), "", "protected", 0.26)),
    ),
    "generator": MapSymbol(
        "Generator",
        "A power station. Hollow when it produces nothing",
        (SymbolShape("M-.6-.6H.6V.6H-.6Z", "generator"),),
    ),
    "island": MapSymbol(
        "Island",
        "A part that is cut off from the main grid",
        (SymbolShape("M-.3-.85H.3A.85 .85 0 0 1 .3 .85H-.3A.85 .85 0 0 1-.3-.85Z", "island", alpha=0.3),),
    ),
}
