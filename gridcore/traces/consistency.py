"""Structural validation of a trace, so that no consumer has to handle a corrupt file."""

from collections.abc import Sequence

from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation import events
from gridcore.simulation.actions import Action, CloseLine, OpenLine, Redispatch, ShedLoad
from gridcore.traces.frame import TraceFrame


def check_timeline(frames: Sequence[TraceFrame], event_log: Sequence[events.Event], last_tick: int, grid: Grid) -> None:
    """Raise `ValueError` unless `frames` and `event_log` are sorted, and consistent with each other and `grid`."""
    if frames[0].phase != "start":
        raise ValueError(f"frames[0].phase is {frames[0].phase!r}, but must be 'start'")
    for name, items in (("frames", frames), ("events", event_log)):
        sort_keys = [(item.tick, events.PHASES.index(item.phase)) for item in items]
        if sort_keys != sorted(sort_keys) or any(tick > last_tick for tick, _ in sort_keys):
            raise ValueError(f"its {name} are out of order, or after last_tick {last_tick}")
    for frame in frames:
        _check_frame(frame, grid)
    frame_keys = {(frame.tick, frame.phase) for frame in frames[1:]}
    for event in event_log:
        if not isinstance(event, events.TranscriptEvent | events.HandoverEvent):
            if (event.tick, event.phase) not in frame_keys:
                raise ValueError(f"its {event.type} event on tick {event.tick} has no frame")
            _check_element_ids(event, grid)


def _check_frame(frame: TraceFrame, grid: Grid) -> None:
    subject = f"its {frame.phase} frame of tick {frame.tick}"
    if not (
        len(frame.flow_mw) == len(frame.status) == len(frame.timer) == len(grid.branches)
        and len(frame.served_mw) == len(frame.island) == len(grid.buses)
        and len(frame.output_mw) == len(grid.units)
    ):
        raise ValueError(f"{subject} has a column whose length does not match its grid")
    if frame.status.max(initial=0) > BranchStatus.OUT_OF_SERVICE.value or frame.island.max() >= len(grid.buses):
        raise ValueError(f"{subject} has a status or island out of range")
    if not all((abs(column) < 1e30).all() for column in (frame.flow_mw, frame.output_mw, frame.served_mw)):
        raise ValueError(f"{subject} has a flow_mw, output_mw or served_mw whose magnitude is not below 1e30")


def _check_element_ids(item: events.Event | Action, grid: Grid) -> None:
    """Look up each id in `item`. The lookups raise `InputError` for an unknown id."""
    match item:
        case events.FaultEvent() | events.TripEvent() | OpenLine() | CloseLine():
            grid.line_position(item.line)
        case Redispatch():
            grid.gen_position(item.gen)
        case ShedLoad():
            grid.bus_position(item.bus)
        case events.IslandingEvent() | events.SheddingEvent():
            for bus in item.buses:
                grid.bus_position(bus)
        case events.PlanEvent():
            for action in item.actions:
                _check_element_ids(action, grid)
