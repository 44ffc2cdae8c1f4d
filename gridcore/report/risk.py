"""Text summaries of a contingency screening."""

from collections.abc import Sequence

from gridcore._utils.formatting import format_count, format_ids, format_mw
from gridcore.studies.contingency import Screening, ScreeningRequest
from gridcore.studies.contingency.statistics import BINS_PER_DECADE
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW

_DEPTH_NAMES = {1: "single", 2: "double", 3: "triple"}


def format_line_ids(lines: Sequence[int]) -> str:
    """Format a contingency's line ids, such as `29 + 106`."""
    return " + ".join(map(str, lines))


def format_outage_depth(depth: int) -> str:
    """Name the N-k contingencies with k = `depth`, such as `double outages`."""
    return f"{_DEPTH_NAMES.get(depth, f'{depth}-line')} outages"


def format_share(share: float) -> str:
    """Format a fraction as a percentage. Below 0.1% it has two significant digits, so that it never reads as 0."""
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"


def describe_scope(result: Screening) -> str:
    """Describe which contingencies were simulated, on which grid and at which demand."""
    request = result.request
    selection = f"A sample of {result.count:,} (seed {request.seed}) from the" if request.sampled else "All"
    restriction = f" that include {format_ids('line', request.including, 30)}" if request.including else ""
    return (
        f"{selection} {request.total:,} {format_outage_depth(request.depth)} of {request.grid.name}{restriction}, "
        f"at {100 * request.demand:g}% of its demand, with no action."
    )


def describe_base_overloads(request: ScreeningRequest) -> str:
    """Return a warning if the demand overloads lines before any fault, or else an empty string."""
    if not (count := request.overloaded_at_rest):
        return ""
    return (
        f"This demand overloads {format_count(count, 'line')} before any fault, so the losses are not "
        "the outages' doing alone."
    )


def describe_blackout_sizes(result: Screening) -> str:
    """Describe the tail of the loss distribution at the largest power of ten, in MW, that is exceeded."""
    decade_rows = result.exceedance.iloc[::BINS_PER_DECADE]
    if decade_rows.empty:
        return "None of these outages causes a blackout."
    largest = decade_rows.iloc[-1]
    if largest.share > 0.1:
        return f"{largest.share:.0%} of the outages lose more than {format_mw(largest.lost_mw)}."
    inverse_share = float(f"{1 / largest.share:.2g}")
    return f"About one outage in {inverse_share:,.0f} loses more than {format_mw(largest.lost_mw)}."


def describe_demand_sensitivity(curve: Sequence[Screening], selected: Screening) -> str:
    """Compare the mean loss of `selected` with that of the next screening in `curve`, or the previous if it is last."""
    index = min(curve.index(selected), len(curve) - 2)
    pair = curve[index : index + 2]
    low, high = (f"{format_mw(result.mean_lost_mw)} at {100 * result.request.demand:g}%" for result in pair)
    return f"The mean loss is {low} of the demand, and {high}."


def format_demand_row(result: Screening) -> list[str]:
    """Return the table cells for demand, contingency count, damaging share, mean loss and its 95% interval."""
    mean = result.mean_interval_mw
    return [
        f"{100 * result.request.demand:g}%",
        f"{result.count:,}",
        format_share(result.damaging_share.mean),
        f"{mean.mean:,.1f}",
        f"{mean.low:,.1f} to {mean.high:,.1f}" if result.request.sampled else "",
    ]


def summarize_screening(result: Screening) -> list[str]:
    """Return sentences on the scope, the damaging and cascading contingencies, and the mean loss."""
    share, mean = result.damaging_share, result.mean_interval_mw
    share_text, mean_text = format_share(share.mean), format_mw(mean.mean, 2)
    if result.request.sampled:
        share_text += f"; 95% interval {format_share(share.low)} to {format_share(share.high)}"
        mean_text += f" (95% interval {mean.low:,.2f} to {mean.high:,.2f})"
    return [
        describe_scope(result),
        f"Damaging, with over {DAMAGE_THRESHOLD_MW:g} MW lost: {result.damaging:,} ({share_text}).",
        f"Cascading, with more lines tripped: {result.cascades:,}.",
        f"Mean load lost: {mean_text}, out of {format_mw(result.demand_mw, 0)}.",
        *filter(None, [describe_base_overloads(result.request)]),
    ]


def describe_failures(result: Screening) -> str:
    """Return the error message for the contingencies whose power flow has no solution."""
    examples = "; ".join(map(format_line_ids, result.statistics.failures[:3]))
    return (
        f"The power flow has no solution for {result.failed:,} of the {result.count:,} contingencies, such "
        f"as lines {examples}, because branch reactances cancel out. They are not scored."
    )
