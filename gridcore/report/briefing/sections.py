"""The section types of a briefing, and the sections that are built from its traces."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gridcore._utils.formatting import capitalize_first, format_count, format_mw
from gridcore.report.charts import build_loading_chart
from gridcore.report.explanations import build_trip_table, explain_divergence, explain_load_loss
from gridcore.report.formatting import format_past_actions
from gridcore.report.outcome import describe_operator, describe_outcome, make_run_names
from gridcore.simulation.events import PlanEvent
from gridcore.traces.model import Trace

MAX_LISTED_TRIPS = 60
CHART_SIZE: dict[str, Any] = {"width": 800, "height": 200}


class BriefingTable(NamedTuple):
    """A table in a `BriefingSection`.

    Attributes:
        rows: The cell text of each row, by column heading. Every row has the same keys in the same order.
        title: The heading above the table, if any.
    """

    rows: list[dict[str, str]]
    title: str = ""


class BriefingSection(NamedTuple):
    """A section of a briefing.

    Attributes:
        title: The heading.
        blocks: The content, in order. Each block is a paragraph of plain text, a `BriefingTable`, a pandas
            DataFrame, or an Altair chart with a width in pixels.
    """

    title: str
    blocks: Sequence[Any]


def build_trace_sections(traces: Sequence[Trace]) -> Iterator[BriefingSection]:
    """Yield a section on where `traces` diverge, if there are several, then one section for each run."""
    runs = list(zip(make_run_names(traces), traces, strict=True))
    if len(runs) > 1:
        (first_name, first_trace), *other_runs = runs
        paragraphs = []
        for name, trace in other_runs:
            explanation = explain_divergence(first_trace, trace, (first_name, name))
            # The second sentence is the first run's outcome, which every pair would repeat.
            text = " ".join(explanation.sentences[::2])
            paragraphs.append(f"{explanation.title}. {text}" if len(other_runs) > 1 else text)
        yield BriefingSection("Where the runs part", paragraphs)
    for name, trace in runs:
        yield BriefingSection(f"What happened under {name}", [block for block in _build_run_blocks(trace) if block])


def _build_run_blocks(trace: Trace) -> Iterator[Any]:
    description = describe_operator(trace).rstrip(".")
    yield f"{description}. {describe_outcome(trace)}" if description else describe_outcome(trace)
    yield build_loading_chart(trace).properties(title="The most loaded lines (% of rating)", **CHART_SIZE)
    decisions = [
        {"Tick": str(plan.tick), "Decision": f"{capitalize_first(format_past_actions(plan.actions))}. {plan.reason}"}
        for plan in trace.get_events(PlanEvent)
        if plan.actions
    ]
    yield BriefingTable(decisions, "What the operator did")
    losses = [{"When, why and where": row.text, "Lost": format_mw(row.mw)} for row in explain_load_loss(trace).rows]
    yield BriefingTable(losses, "Where the load was lost")
    trips = build_trip_table(trace)
    yield BriefingTable(trips[:MAX_LISTED_TRIPS], "Why each line tripped")
    if omitted_count := len(trips[MAX_LISTED_TRIPS:]):
        yield f"The replay explains {format_count(omitted_count, 'later trip')} in the same way."
