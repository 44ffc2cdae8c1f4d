"""The one-line diagram of an observation, as SVG. It contains only numbers and fixed labels, never untrusted text."""

from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from gridcore.microgrid import rules
from gridcore.microgrid.model import Observation, compute_connected_share
from gridcore.report.microgrid.event_log import NEGLIGIBLE_MW, describe_balance, describe_segment
from gridcore.report.theme import FONT, PALETTES, ColorPalette, ThemeMode

GAUGE_RANGE_MW = 5.0
"""The imbalance at each end of the gauge, at which the balance reward reaches 0."""
BALANCE_TOLERANCE_MW = 0.5
# The page's style sheet defines these, so that a theme change does not require rendering the diagram again.
_CSS_VARIABLES = {
    name: f"var(--{name})" if isinstance(value, str) else [f"var(--{name}-{index})" for index in range(len(value))]
    for name, value in PALETTES["light"]._asdict().items()
}


class FeederState(NamedTuple):
    """The state of one load segment and its switch."""

    segment: int
    """0 for the unswitched load."""
    demand_mw: float
    served_mw: float
    closed: bool
    faulted: bool
    state: str


def list_feeders(observation: Observation) -> list[FeederState]:
    """Return the state of the unswitched load, followed by that of each switchable segment."""
    open_segments = observation.open_segments
    shares = {0: compute_connected_share(frozenset(rules.SEGMENT_SHARES))} | rules.SEGMENT_SHARES
    mw_per_share = observation.served_mw / compute_connected_share(open_segments)
    return [
        FeederState(
            segment,
            share * observation.load_mw,
            0.0 if segment in open_segments else share * mw_per_share,
            closed=segment not in open_segments,
            faulted=segment != 0 and segment == observation.fault_segment,
            state=describe_segment(observation, segment),
        )
        for segment, share in shares.items()
    ]


def render_diagram(observation: Observation, mode: ThemeMode | None = None) -> str:
    """Return the SVG text. If `mode` is None, colours are CSS variables named after the `ColorPalette` fields."""
    net_mw = observation.net_balance_mw
    return _load_template().render(
        observation=observation,
        palette=ColorPalette(**_CSS_VARIABLES) if mode is None else PALETTES[mode],  # type: ignore[arg-type]
        font=FONT,
        feeders=list_feeders(observation),
        negligible_mw=NEGLIGIBLE_MW,
        is_battery_empty=rules.compute_battery_range_mw(observation.battery_soc)[1] < NEGLIGIBLE_MW,
        balance=describe_balance(net_mw),
        is_balanced=abs(net_mw) <= BALANCE_TOLERANCE_MW,
        needle_offset=rules.clamp_value(net_mw / GAUGE_RANGE_MW, (-1, 1)),
        tolerance_width=BALANCE_TOLERANCE_MW / GAUGE_RANGE_MW,
    )


@cache
def _load_template() -> Template:
    loader = PackageLoader("gridcore.report.microgrid", ".")
    environment = Environment(loader=loader, undefined=StrictUndefined, autoescape=True)
    environment.trim_blocks = environment.lstrip_blocks = True
    return environment.get_template("diagram.svg")
