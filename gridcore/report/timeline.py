"""A common time base for frames and events, which synchronizes the playback of several runs.

A moment is an integer that encodes a tick and a phase, and sorts chronologically.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gridcore.simulation.events import PHASES, Event, FaultEvent, Phase, SheddingEvent, TripEvent
from gridcore.traces.frame import TraceFrame
from gridcore.traces.model import Trace

PHASE_NAMES: dict[Phase, str] = {
    "start": "Before the incident",
    "fault": "Faults strike",
    "operator": "The operator's turn",
    "relay": "Relays act",
}


class KeyMoment(NamedTuple):
    """A labelled marker on the player's timeline."""

    moment: int
    kind: str
    label: str


def encode_moment(tick: int, phase: Phase) -> int:
    return tick * len(PHASES) + PHASES.index(phase)


def get_moment(item: Event | TraceFrame) -> int:
    return encode_moment(item.tick, item.phase)


def decode_moment(moment: int) -> tuple[int, Phase]:
    tick, phase_index = divmod(moment, len(PHASES))
    return tick, PHASES[phase_index]


def get_last_moment(trace: Trace) -> int:
    """Return the trace's latest moment. In a live run, that may be on a tick with no frame or event yet."""
    latest = (*trace.frames[-1:], *trace.events[-1:])
    return max(encode_moment(trace.last_tick, "fault"), *map(get_moment, latest))


def list_moments(traces: Sequence[Trace], extra_moments: Iterable[int] = ()) -> list[int]:
    """Return the sorted, distinct moments of the traces' frames, events and ends, and `extra_moments`."""
    moments = {get_moment(item) for trace in traces for item in (*trace.frames, *trace.events)}
    return sorted({*moments, *map(get_last_moment, traces), *extra_moments})


def find_frame_index(trace: Trace, moment: int) -> int:
    """Return the index of the last frame at or before `moment`."""
    return sum(get_moment(frame) <= moment for frame in trace.frames[1:])


def convert_to_axis_time(moment: int) -> float:
    """Convert `moment` to a time-axis value: the fault phase is at the tick, and phases are 1/3 tick apart."""
    tick, phase_index = divmod(moment, len(PHASES))
    return round(tick + (phase_index - 1) / 3, 3)


def find_key_moments(traces: Sequence[Trace], divergence_moment: int | None = None) -> list[KeyMoment]:
    """Return the key moments in order, at most one for each moment.

    `divergence_moment` is the moment at which the runs first differ, if they do.
    """
    fault_moments = [get_moment(event) for trace in traces for event in trace.get_events(FaultEvent)]
    trip_moments = [get_moment(event) for trace in traces for event in trace.get_events(TripEvent)]
    sheddings = [event for trace in traces for event in trace.get_events(SheddingEvent)]
    largest_loss_moment = get_moment(max(sheddings, key=lambda event: event.mw)) if sheddings else None
    have_ended = all(trace.status != "unfinished" for trace in traces)
    # In order of precedence, for candidates that have the same moment.
    candidates = [
        (divergence_moment, "difference", "First difference"),
        (min(fault_moments, default=None), "fault", "First fault"),
        (min(trip_moments, default=None), "trip", "First trip"),
        (max(map(get_last_moment, traces)) if have_ended else None, "end", "Outcome"),
        (largest_loss_moment, "shedding", "Largest loss"),
        (0, "end", "Before"),
    ]
    by_moment = {moment: (kind, label) for moment, kind, label in reversed(candidates) if moment is not None}
    return [KeyMoment(moment, *by_moment[moment]) for moment in sorted(by_moment)]
