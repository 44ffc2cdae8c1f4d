"""The Benchmark page's URL state and the ranges of its numeric fields."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from gridcore.simulation.rules import Rules
from gridcore.ui.state.url import UrlState


class NumberField(NamedTuple):
    """The label, range and default of an integer form field."""

    label: str
    min_value: int
    max_value: int
    default: int
    help: str | None = None


_DEFAULTS = Rules()
SEEDING_FIELDS = {
    "count": NumberField("Incidents", 1, 10_000, 40),
    "seed": NumberField("First seed", 0, 1_000_000_000, 1_000, "A seed always gives the same incident."),
}
SETTING_FIELDS = {
    "relay_delay_ticks": NumberField(
        "Relay delay (ticks)",
        1,
        10,
        _DEFAULTS.relay_delay_ticks,
        "A line trips once it has been overloaded for this long.",
    ),
    "instant_trip_pct": NumberField(
        "Instant trip (%)",
        100,
        500,
        round(_DEFAULTS.instant_trip_pct),
        "A line trips at once above this share of its rating.",
    ),
    "reserve_pct": NumberField(
        "Reserve (%)", 0, 100, round(_DEFAULTS.reserve_pct), "How far a generator can rise above its starting output."
    ),
    "max_actions": NumberField("Actions in a plan", 1, 8, _DEFAULTS.max_actions),
    "repeats": NumberField("Repeats", 1, 10, 1, "For a language model, whose answers vary from run to run."),
}
NUMBER_FIELDS = SEEDING_FIELDS | SETTING_FIELDS


def _make_field(name: str) -> Any:
    field = NUMBER_FIELDS[name]
    return Field(field.default, ge=field.min_value, le=field.max_value)


class BenchmarkUrlState(UrlState):
    """The form's values, the displayed evaluation and its tab. `a` and `b` are the head-to-head policies."""

    page = "benchmark"
    grid_dependent_fields = ("suite",)

    new: bool = False
    """Whether the form is open."""
    suite: str | None = None
    policy: tuple[str, ...] = ()
    """`()` selects every offline policy, and `("",)` selects none."""
    count: int = _make_field("count")
    seed: int = _make_field("seed")
    relay_delay_ticks: int = _make_field("relay_delay_ticks")
    instant_trip_pct: int = _make_field("instant_trip_pct")
    reserve_pct: int = _make_field("reserve_pct")
    max_actions: int = _make_field("max_actions")
    repeats: int = _make_field("repeats")
    robustness: bool = False

    result: str = ""
    """The key of a saved evaluation, or empty for the bundled one."""
    view: Literal["overview", "pairs", "incidents", "kinds", "robustness", "cost"] = "overview"
    a: str | None = None
    b: str | None = None
