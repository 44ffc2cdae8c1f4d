"""Re-simulation of a trace from its actions, to resume the run or to verify the trace."""

import math
from collections import defaultdict
from collections.abc import Iterator

from gridcore._utils.files import StrPath
from gridcore._utils.serialization import FrozenModel
from gridcore.errors import GridcoreError, InputError
from gridcore.simulation.actions import Plan
from gridcore.simulation.events import Event, HandoverEvent, PlanEvent, TranscriptEvent
from gridcore.traces.model import Trace, resolve_trace
from gridcore.traces.recorder import RecordingSimulator

# These are rounded to 0.001 MW, and another machine may round in the other direction.
ROUNDED_FIELDS = ("flow_mw", "output_mw", "served_mw", "buses")
VERIFIED_FIELDS = ("status", "lost_mw", "floor_mw", "last_tick", "events", "frames")


def replay_trace(trace: Trace, tick: int | None = None) -> RecordingSimulator:
    """Return a simulator at the end of `trace`, or in the operator phase of `tick`, before any plan.

    A run whose policy failed is returned unfinished, so that another operator can continue it.
    """
    if tick is not None and not 0 <= tick <= trace.last_tick:
        raise InputError(f"The trace has ticks 0 to {trace.last_tick}, not {tick}.")
    events_by_tick: dict[int, list[Event]] = defaultdict(list)
    for event in trace.events:
        events_by_tick[event.tick].append(event)
    operators = iter(trace.operators)
    run = RecordingSimulator(trace.incident, trace.grid, trace.rules, next(operators))
    while not run.ended and run.tick != tick:
        for event in events_by_tick[run.tick]:
            if isinstance(event, PlanEvent):
                run.commit(Plan(actions=event.actions, reason=event.reason))
            elif isinstance(event, HandoverEvent):
                run.hand_over(next(operators))
            elif isinstance(event, TranscriptEvent):
                run.events.append(event)
        if trace.status != "ok" and run.tick == trace.last_tick and not _has_failed_after_relays(trace):
            break
        run.advance()
    if tick is None:
        run.seconds, run.decision_seconds = trace.seconds, list(trace.decision_seconds)
    return run


def restore_run(trace: Trace) -> RecordingSimulator:
    """Replay `trace` to its end, and mark the run failed if the trace is."""
    run = replay_trace(trace)
    if trace.error is not None:
        run.mark_failed(trace.error)
    return run


def _has_failed_after_relays(trace: Trace) -> bool:
    """Return whether the run failed after the last tick's relay phase, as when a model never gave a usable reply."""
    # A trace that `model_construct` builds from stored events has no `frames`.
    last_items = (*trace.events[-1:], *getattr(trace, "frames", ())[-1:])
    return trace.status == "failed" and (trace.last_tick, "relay") in [(item.tick, item.phase) for item in last_items]


def verify(trace: Trace | StrPath) -> list[str]:
    """Re-simulate a trace from its actions, and compare the result with the stored values.

    It checks that each plan was legal, and compares the status, the load lost, the lower bound, the
    last tick, and every event and frame. The tolerance is 1e-6, or 0.0015 MW for rounded values.
    Names, reasons, durations and an agent's transcript cannot be verified.

    Args:
        trace: A `Trace`, or the path of a trace file.

    Returns:
        A description of the first difference in each field that differs. It is empty for a valid trace.

    Raises:
        InputError: The file cannot be read, or is not a valid trace.
    """
    trace = resolve_trace(trace)
    try:
        run = restore_run(trace)
    except GridcoreError as error:
        return [f"its actions cannot be replayed: {error}"]
    replayed = run.trace()
    by_field = (_find_differences(name, getattr(trace, name), getattr(replayed, name)) for name in VERIFIED_FIELDS)
    return [first for differences in by_field if (first := next(differences, None))]


def get_verification_warning(trace: Trace) -> str | None:
    """Return a warning to display if `trace` fails `verify`, or else None."""
    differences = verify(trace)
    return f"This trace may have been edited: {differences[0]}." if differences else None


def _find_differences(path: str, stored: object, replayed: object, tolerance: float = 1e-6) -> Iterator[str]:
    if isinstance(stored, FrozenModel) and isinstance(replayed, FrozenModel):
        # One frame at a time: as Python objects, a large trace's frames take gigabytes.
        stored, replayed = stored.model_dump(), replayed.model_dump()
    if stored == replayed:
        return
    if isinstance(stored, dict) and isinstance(replayed, dict) and stored.keys() == replayed.keys():
        for key in stored:
            key_tolerance = 0.0015 if key in ROUNDED_FIELDS else tolerance
            yield from _find_differences(f"{path}.{key}", stored[key], replayed[key], key_tolerance)
    elif isinstance(stored, list | tuple) and isinstance(replayed, list | tuple):
        for index, pair in enumerate(zip(stored, replayed, strict=False)):
            yield from _find_differences(f"{path}[{index}]", *pair, tolerance)
        if len(stored) != len(replayed):
            yield f"{path} has {len(stored)} entries, but the rules give {len(replayed)}"
    elif not (
        isinstance(stored, float) and isinstance(replayed, float) and math.isclose(stored, replayed, abs_tol=tolerance)
    ):
        stored, replayed = (round(value, 6) if isinstance(value, float) else value for value in (stored, replayed))
        yield f"{path} is {stored!r:.120}, but the rules give {replayed!r:.120}"
