"""The event log and the captions of a run."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gridcore._utils.formatting import capitalize_first, format_count, format_ids, format_mw
from gridcore.errors import remove_schema_hints
from gridcore.report.elements import MapElement, make_elements
from gridcore.report.formatting import format_loading, format_past_actions, summarize_actions
from gridcore.report.outcome import describe_outcome, get_demand_mw
from gridcore.report.theme import is_overloaded
from gridcore.report.timeline import get_last_moment, get_moment
from gridcore.report.transcript import describe_tool_call, describe_tool_result, format_raw_tool_call
from gridcore.simulation import events
from gridcore.simulation.actions import Action, Redispatch, ShedLoad
from gridcore.traces.model import Trace


class EventLogEntry(NamedTuple):
    """One entry of the event log. Its strings are plain text and may be untrusted, so escape them for display."""

    moment: int
    kind: str
    """An event's type, or `start`, `overload`, `calm`, `end`, `failed`, `notice` or `tool_error`."""
    text: str
    detail: str = ""
    elements: Sequence[MapElement] = ()
    event: int | None = None
    """The index into `Trace.events`, or None for an entry that has no event."""
    record: str = ""
    """For a tool call, the verbatim call and result."""


def build_event_log(trace: Trace) -> list[EventLogEntry]:
    """Return the entries for the start, each event, each change in overloads and the outcome, ordered by moment."""
    start = EventLogEntry(0, "start", f"The grid serves {format_mw(get_demand_mw(trace))} of demand.")
    faults = sorted(trace.incident.faults, key=lambda fault: -fault.tick)
    first_fault_ticks = {fault.line: fault.tick for fault in faults}
    entries = [_describe_event(event, trace, first_fault_ticks) for event in trace.events]
    entries = [start, *(entry._replace(event=index) for index, entry in enumerate(entries))]
    entries = sorted([*entries, *_build_overload_entries(trace)], key=lambda entry: entry.moment)
    if trace.status != "unfinished":
        kind = "end" if trace.status == "ok" else "failed"
        entries.append(EventLogEntry(get_last_moment(trace), kind, describe_outcome(trace)))
    return entries


def build_captions(trace: Trace) -> dict[int, str]:
    """Return a short caption for each moment that has a notable log entry, keyed by moment."""
    captions = {}
    for moment, group in groupby(build_event_log(trace), key=lambda entry: entry.moment):
        entries = list(group)
        indices = [entry.event for entry in entries if entry.event is not None and entry.kind != "notice"]
        summaries = _summarize_events([trace.events[index] for index in indices])
        states = [entry.text for entry in entries if entry.kind in ("start", "overload", "calm")]
        failures = [entry.text for entry in entries if entry.kind == "failed"]
        if parts := [*dict.fromkeys([*failures, *summaries, *states])][:2]:
            captions[moment] = " ".join(parts)
    if trace.status == "ok":
        outcome = describe_outcome(trace, brief=True)
        captions[get_last_moment(trace)] = f"In the end, {outcome[0].lower()}{outcome[1:]}"
    return captions


def get_action_targets(actions: Iterable[Action]) -> list[MapElement]:
    """Return the map element that each action applies to."""
    return [
        MapElement("gen", action.gen)
        if isinstance(action, Redispatch)
        else MapElement("bus", action.bus)
        if isinstance(action, ShedLoad)
        else MapElement("line", action.line)
        for action in actions
    ]


def _describe_event(event: events.Event, trace: Trace, first_fault_ticks: dict[int, int]) -> EventLogEntry:
    make_entry = partial(EventLogEntry, get_moment(event), event.type)
    match event:
        case events.FaultEvent() if first_fault_ticks.get(event.line, event.tick) < event.tick:
            text = f"Line {event.line} was struck again, but was already out."
            return make_entry(text, elements=[MapElement("line", event.line)])._replace(kind="notice")
        case events.FaultEvent():
            text = f"Line {event.line} ({_describe_line_ends(trace, event.line)}) faulted, and is out for good."
            return make_entry(text, elements=[MapElement("line", event.line)])
        case events.TripEvent():
            return make_entry(_describe_trip(event, trace), elements=[MapElement("line", event.line)])
        case events.PlanEvent():
            text = f"The operator {format_past_actions(event.actions)}." if event.actions else "No action."
            return make_entry(text, event.reason, get_action_targets(event.actions))
        case events.RefusalEvent():
            cause = remove_schema_hints(event.message)
            return make_entry(f"The {event.by} refused a plan.", cause, get_action_targets(event.actions))
        case events.IslandingEvent():
            return make_entry(_describe_islanding(event), elements=make_elements("bus", event.buses))
        case events.SheddingEvent():
            return make_entry(_describe_shedding(event), elements=make_elements("bus", event.buses))
        case events.MessageEvent():
            return make_entry(event.text)._replace(kind="notice" if event.role == "notice" else "message")
        case events.ToolCallEvent():
            lines, buses = make_elements("line", event.lines), make_elements("bus", event.buses)
            elements = lines + buses + make_elements("gen", event.gens)
            entry = make_entry(describe_tool_call(event), describe_tool_result(event), elements)
            kind = "tool_error" if event.is_error else "tool_call"
            return entry._replace(kind=kind, record=format_raw_tool_call(event))
        case events.HandoverEvent():
            return make_entry(f"The controls change hands: {event.previous.name}, then {event.to}.")


def _describe_trip(trip: events.TripEvent, trace: Trace) -> str:
    delay = format_count(trace.rules.relay_delay_ticks, "tick")
    timing = "at once" if trip.rule == "instant" else f"after {delay} overloaded"
    return f"Line {trip.line} tripped {timing}, at {format_loading(trip.loading_pct)} of its rating."


def _describe_islanding(event: events.IslandingEvent) -> str:
    subject = capitalize_first(format_ids("bus", event.buses))
    if event.energised:
        load = f"{format_mw(event.load_mw)} of" if event.load_mw else "no"
        return f"{subject} split off as an island, with {load} load."
    return f"{subject} {'was' if len(event.buses) == 1 else 'were'} cut off from every generator."


def _describe_shedding(event: events.SheddingEvent) -> str:
    cause = {
        "operator": "shed by the operator",
        "under_frequency": "as the generators in reach could not cover demand",
        "de_energised": "with no supply left",
    }[event.cause]
    text = f"{format_mw(event.mw)} went dark at {format_ids('bus', event.buses)}, {cause}."
    if event.protected_mw > 0:
        text += f" Protected buses lost {format_mw(event.protected_mw)}."
    return text


def _build_overload_entries(trace: Trace) -> Iterator[EventLogEntry]:
    """Yield an entry when loadings change during an overload, and when it ends. Overloads have no trace event."""
    branches, previous_loading = trace.grid.branches, None
    for frame, loading in zip(trace.frames, trace.loading_pct, strict=True):
        overloaded = np.flatnonzero(is_overloaded(loading))
        if previous_loading is not None and np.array_equal(previous_loading, loading):
            continue
        if len(overloaded):
            worst_index = int(loading.argmax())
            name = f"{branches.kind[worst_index]} {branches.id[worst_index]}"
            pct_text = format_loading(loading[worst_index])
            lines = make_elements("line", branches.id[overloaded[trace.grid.is_line[overloaded]]].tolist())
            noun = "line" if len(lines) == len(overloaded) else "branch"
            text = f"{format_count(len(overloaded), noun)} are overloaded; the worst, {name}, is at {pct_text}."
            if len(overloaded) == 1:
                text = f"{capitalize_first(name)} is overloaded, at {pct_text} of its rating."
            yield EventLogEntry(get_moment(frame), "overload", text, elements=lines)
        elif previous_loading is not None and is_overloaded(previous_loading).any():
            yield EventLogEntry(get_moment(frame), "calm", "No line is overloaded now.")
        previous_loading = loading


def _summarize_events(moment_events: list[events.Event]) -> Iterator[str]:
    for event_type, verb in ((events.FaultEvent, "faulted"), (events.TripEvent, "tripped")):
        if lines := [event.line for event in moment_events if isinstance(event, event_type)]:
            yield f"{capitalize_first(format_ids('line', lines))} {verb}."
    has_plan = any(isinstance(event, events.PlanEvent) for event in moment_events)
    for event in moment_events:
        if isinstance(event, events.PlanEvent) and event.actions:
            yield f"The operator {summarize_actions(event.actions)}."
        elif isinstance(event, events.RefusalEvent) and not has_plan:
            yield f"The {event.by} refused a plan."
    sheddings = [event for event in moment_events if isinstance(event, events.SheddingEvent)]
    if any(event.cause != "operator" for event in sheddings):
        yield f"{format_mw(sum(event.mw for event in sheddings))} went dark."


def _describe_line_ends(trace: Trace, line: int) -> str:
    grid, index = trace.grid, trace.grid.line_position(line)
    from_bus, to_bus = grid.buses.id[[grid.branches.from_bus[index], grid.branches.to_bus[index]]]
    return f"bus {from_bus} to {to_bus}"
