"""The Risk page's URL state and the controls that configure the screening."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from gridcore._utils.limits import MAX_DEMAND
from gridcore.grid.model import Grid
from gridcore.simulation.rules import Rules
from gridcore.studies.contingency import ScreeningRequest
from gridcore.studies.contingency.request import MAX_DEPTH
from gridcore.studies.contingency.result import LineRole
from gridcore.ui.components import widgets
from gridcore.ui.state.tab import make_setter, update_state
from gridcore.ui.state.url import UrlState

DEPTHS = (1, 2, 3, 4, 5)
SAMPLE_SIZES = (1_000, 10_000, 100_000, 1_000_000)
MAX_LISTED_OUTAGES = 50
MIN_DEMAND = 0.01
MAX_SEED = 10**9
# The `ScreeningRequest.work` that takes 1 to 2 s, for an exhaustive and for a sampled screening.
MAX_EXHAUSTIVE_WORK = 200_000_000
MAX_SAMPLED_WORK = 25_000_000


class RiskUrlState(UrlState):
    """The Risk page's URL parameters. `row` is the selected table row, counted from 1."""

    page = "risk"
    grid_dependent_fields = ("line", "row", "over")

    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    demand: float = Field(1.0, ge=MIN_DEMAND, le=MAX_DEMAND)
    sample: Annotated[int, Field(ge=1)] | Literal["auto", "all"] = "auto"
    seed: int = Field(0, ge=0, le=MAX_SEED)
    colour: LineRole = "spreads"
    over: int | None = None
    """The map counts blackouts that exceed this threshold, in MW."""
    planner: bool = False
    line: int | None = None
    """If set, the table lists only the contingencies that include this line."""
    row: int = Field(1, ge=1)

    @property
    def has_line_filter(self) -> bool:
        return self.line is not None and self.depth > 1

    def build_request(self, grid: Grid, *, filter_by_line: bool = False) -> ScreeningRequest:
        """Return the screening request. With `filter_by_line`, every contingency includes `line`."""
        lines = (self.line,) if filter_by_line and self.line is not None else ()
        # With a sample of 1, `work` is the work per contingency.
        request = ScreeningRequest(grid, self.depth, self.demand, Rules(), 1, self.seed, MAX_LISTED_OUTAGES, lines)
        if self.sample != "auto":
            return replace(request, sample=None if self.sample == "all" else self.sample)
        if request.total * request.work <= MAX_EXHAUSTIVE_WORK:
            return replace(request, sample=None)
        affordable_sizes = (size for size in SAMPLE_SIZES if size * request.work <= MAX_SAMPLED_WORK)
        return replace(request, sample=max(affordable_sizes, default=SAMPLE_SIZES[0]))


def show_controls(state: RiskUrlState) -> None:
    depths = sorted({*DEPTHS, state.depth})
    widgets.show_segmented_control("Lines that fail together", depths, state.depth, make_setter("depth", row=1))
    widgets.show_number_input(
        "Demand (%)",
        round(100 * state.demand, 6),
        lambda demand_pct: update_state(demand=round(demand_pct / 100, 8), row=1),
        min_value=100 * MIN_DEMAND,
        max_value=100 * MAX_DEMAND,
        step=1.0,
        format="%g",
        width=140,
        help="Every load and every unit's output, against the grid's own. Ratings do not change.",
    )
    samples: list[int | str] = ["auto", "all", *SAMPLE_SIZES, state.sample]
    labels = {sample: _format_sample_label(sample) for sample in samples}
    widgets.show_selectbox("Outages to simulate", labels, state.sample, make_setter("sample", row=1), width=220)


def show_seed_control(state: RiskUrlState) -> None:
    on_change = make_setter("seed", row=1)
    widgets.show_number_input("Sample's seed", state.seed, on_change, min_value=0, max_value=MAX_SEED, width=130)


def _format_sample_label(sample: int | str) -> str:
    if isinstance(sample, int):
        return f"A sample of {sample:,}"
    return "All" if sample == "all" else "All, or a sample if slow"
