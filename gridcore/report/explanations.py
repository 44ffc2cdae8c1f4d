"""Explanations of line trips, lost load and the divergence of two runs."""

from collections.abc import Sequence
from typing import NamedTuple

from gridcore._utils.formatting import capitalize_first, format_count, format_ids, format_mw, join_with_and
from gridcore.report.elements import MapElement, make_elements
from gridcore.report.event_log import get_action_targets
from gridcore.report.formatting import format_loading, format_past_actions
from gridcore.report.outcome import describe_outcome, make_run_names
from gridcore.report.timeline import encode_moment, get_moment
from gridcore.simulation import events
from gridcore.traces.attribution import FlowContribution, TripAttribution, attribute_trips, find_main_cause_chain
from gridcore.traces.comparison import DivergentRun, find_first_divergence
from gridcore.traces.model import Trace

MAX_CONTRIBUTION_ROWS = 6
MAX_LISTED_BUSES = 5
CAUSE_LABELS: dict[events.SheddingCause, str] = {
    "operator": "Shed by the operator",
    "under_frequency": "Shed automatically, for lack of generation",
    "de_energised": "Cut off from all supply",
}


class ExplanationRow(NamedTuple):
    """One term of a breakdown in MW, with the moment and the map elements that it refers to."""

    text: str
    mw: float
    moment: int
    elements: Sequence[MapElement] = ()


class RunExplanation(NamedTuple):
    """An explanation with a breakdown in MW. Its strings are plain text and may be untrusted."""

    title: str
    moment: int
    sentences: list[str]
    rows: list[ExplanationRow]
    """Their `mw` values sum to `total_mw`."""
    total_mw: float
    elements: Sequence[MapElement] = ()


def explain_trips(trace: Trace) -> list[RunExplanation]:
    """Return an explanation of each trip event, in order. Its rows sum to the line's flow at the trip."""
    return [
        RunExplanation(
            title=f"Line {attribution.trip.line}, tick {attribution.trip.tick}",
            moment=get_moment(attribution.trip),
            sentences=[_describe_relay_rule(attribution, trace), *_describe_cause_chain(attribution, chain)],
            rows=_build_contribution_rows(attribution),
            total_mw=abs(attribution.trip.flow_mw),
            elements=[MapElement("line", attribution.trip.line)],
        )
        for attribution, chain in _find_cause_chains(trace)
    ]


def build_trip_table(trace: Trace) -> list[dict[str, str]]:
    """Return a table row for each trip, with its largest contribution and its root cause."""
    return [
        {
            "Tick": str(attribution.trip.tick),
            "Line": str(attribution.trip.line),
            "Loading": format_loading(attribution.trip.loading_pct),
            "Tripped": "at once" if attribution.trip.rule == "instant" else "after a delay",
            "Pushed most by": capitalize_first(_describe_with_mw(chain[0])) if chain else "Its flow from the start",
            "Which goes back to": _describe_contribution(chain[-1]) if len(chain) > 1 else "",
        }
        for attribution, chain in _find_cause_chains(trace)
    ]


def explain_load_loss(trace: Trace) -> RunExplanation:
    """Explain where, when and by which cause load was lost. The rows sum to the total lost load."""
    rows = [
        ExplanationRow(
            f"Tick {event.tick}{_describe_trigger(event, trace)}: {CAUSE_LABELS[event.cause].lower()}, "
            f"at {_describe_buses(event.buses)}",
            event.mw,
            get_moment(event),
            make_elements("bus", event.buses),
        )
        for event in trace.get_events(events.SheddingEvent)
    ]
    totals = [f"{CAUSE_LABELS[cause]}: {format_mw(mw)}." for cause, mw in trace.lost_by_cause_mw.items() if mw]
    moment = rows[0].moment if rows else 0
    return RunExplanation("Lost load", moment, totals or ["No load was lost."], rows, trace.frames[-1].lost_mw)


def explain_divergence(first: Trace, second: Trace, names: Sequence[str] = ()) -> RunExplanation:
    """Explain the first difference between two runs, and their outcomes. `moment` is -1 if there is none."""
    names = names or make_run_names([first, second])
    title, divergence = join_with_and(names), find_first_divergence(first, second)
    if divergence is None:
        return RunExplanation(title, -1, ["They made the same decisions throughout."], [], 0.0)
    runs = list(zip(names, (first, second), divergence.runs, strict=True))
    if divergence.is_caused_by_plan:
        decisions = "; ".join(f"{name} {_describe_decision(run)}" for name, _, run in runs)
        opening = f"They first differ on tick {divergence.tick}: {decisions}."
    else:
        opening = f"From tick {divergence.tick} they meet different faults, demand or rules."
    results = [f"{name}: {describe_outcome(trace)}{_describe_exclusive_trips(run)}" for name, trace, run in runs]
    targets = [target for run in divergence.runs if run.plan for target in get_action_targets(run.plan.actions)]
    moment = encode_moment(divergence.tick, "operator" if divergence.is_caused_by_plan else "fault")
    return RunExplanation(title, moment, [opening, *results], [], 0.0, targets)


def _find_cause_chains(trace: Trace) -> list[tuple[TripAttribution, list[FlowContribution]]]:
    attributions = attribute_trips(trace)
    return [(attribution, find_main_cause_chain(attributions, attribution)) for attribution in attributions]


def _describe_relay_rule(attribution: TripAttribution, trace: Trace) -> str:
    trip, rules = attribution.trip, trace.rules
    rule = (
        f"Over {rules.instant_trip_pct:g}%, a relay trips at once"
        if trip.rule == "instant"
        else f"A relay trips after {format_count(rules.relay_delay_ticks, 'tick')} over 100%"
    )
    return (
        f"It carried {format_mw(abs(trip.flow_mw))}, {format_loading(trip.loading_pct)} of its "
        f"{format_mw(attribution.rating_mw)} rating. {rule}."
    )


def _describe_cause_chain(attribution: TripAttribution, chain: list[FlowContribution]) -> list[str]:
    if not chain:
        return [f"It was already at {format_loading(attribution.loading_pct[0])} before the incident."]
    first, *earlier = chain
    prefix = "Of the outages before it," if first.lines else "No outage pushed it, but"
    verb = "pushed it most, by" if first.lines else "added"
    sentences = [f"{prefix} {_describe_contribution(first)} {verb} {format_mw(first.mw)}."]
    if earlier:
        sentences.append(f"That goes back to {', and before that to '.join(map(_describe_with_mw, earlier))}.")
    return sentences


def _build_contribution_rows(attribution: TripAttribution) -> list[ExplanationRow]:
    """Return the initial flow, the `MAX_CONTRIBUTION_ROWS` largest contributions in time order, and the remainder."""
    by_magnitude = sorted(attribution.contributions, key=lambda contribution: -abs(contribution.mw))
    trip, largest = attribution.trip, set(by_magnitude[:MAX_CONTRIBUTION_ROWS])
    rows = [ExplanationRow("Before the incident", attribution.initial_flow_mw, 0)]
    for contribution in filter(largest.__contains__, attribution.contributions):
        suffix = ", which split the grid" if contribution.splits_grid else ""
        text = capitalize_first(_describe_contribution(contribution)) + suffix
        moment = encode_moment(contribution.tick, contribution.phase)
        rows.append(ExplanationRow(text, contribution.mw, moment, make_elements("line", contribution.lines)))
    if omitted_count := len(attribution.contributions) - len(largest):
        remainder_mw = abs(trip.flow_mw) - sum(row.mw for row in rows)
        rows.append(ExplanationRow(format_count(omitted_count, "smaller change"), remainder_mw, get_moment(trip)))
    return rows


def _describe_contribution(contribution: FlowContribution) -> str:
    if not contribution.lines:
        return f"the operator's plan on tick {contribution.tick}"
    outage = "fault on" if contribution.phase == "fault" else "trip of"
    return f"the {outage} {format_ids('line', contribution.lines)} on tick {contribution.tick}"


def _describe_with_mw(contribution: FlowContribution) -> str:
    return f"{_describe_contribution(contribution)} (+{format_mw(contribution.mw)})"


def _describe_trigger(shedding: events.SheddingEvent, trace: Trace) -> str:
    lines = [
        event.line
        for event in trace.events
        if isinstance(event, events.FaultEvent | events.TripEvent) and get_moment(event) == get_moment(shedding)
    ]
    verb = "faulted" if shedding.phase == "fault" else "tripped"
    return f", as {format_ids('line', lines)} {verb}" if lines else ""


def _describe_buses(lost_mw: dict[int, float]) -> str:
    if len(lost_mw) <= MAX_LISTED_BUSES:
        return format_ids("bus", lost_mw, MAX_LISTED_BUSES)
    worst_bus = max(lost_mw, key=lost_mw.__getitem__)
    return f"{len(lost_mw)} buses, most at bus {worst_bus} ({format_mw(lost_mw[worst_bus])})"


def _describe_decision(run: DivergentRun) -> str:
    return format_past_actions(run.plan.actions) if run.plan and run.plan.actions else "did nothing"


def _describe_exclusive_trips(run: DivergentRun) -> str:
    if not run.exclusive_trip_lines:
        return ""
    return f" From that tick on, {format_ids('line', run.exclusive_trip_lines)} tripped in this run alone."
