"""The trace model and its file format."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from gridcore._utils.arrays import ArrayModel, FloatArray
from gridcore._utils.documents import ArrayReader, DocumentFormat
from gridcore._utils.files import StrPath, write_file
from gridcore._utils.formatting import format_mw
from gridcore._utils.limits import MAX_FILE_BYTES, MAX_JSON_BRACKETS, MAX_TRACE_TICK
from gridcore._utils.serialization import BoundedFloat, FailFastTuple, FrozenModel, validate_model
from gridcore.grid.model import Grid
from gridcore.powerflow.loading import compute_loading
from gridcore.scenarios.incident import Incident
from gridcore.simulation.events import (
    PHASES,
    Event,
    HandoverEvent,
    PlanEvent,
    SheddingCause,
    SheddingEvent,
    TripEvent,
)
from gridcore.simulation.operator import OperatorInfo
from gridcore.simulation.rules import Rules
from gridcore.simulation.scenario import Scenario
from gridcore.traces.consistency import check_timeline
from gridcore.traces.frame import TraceFrame


class Trace(ArrayModel):
    """The immutable record of one run. It replays without the grid file, the policy or an API key.

    `gridcore.run`, `gridcore.fork` and `gridcore.load_trace` return one, and `gridcore.verify` checks one.

    Attributes:
        format: The file type marker, `"gridcore-trace"`.
        format_version: The version of the file format.
        product_version: The Gridcore release that recorded the run.
        status: `"ok"` if the incident ended, `"failed"` if the policy or the solver failed, or
            `"unfinished"` for a run in progress.
        error: The cause of failure, or None.
        lost_mw: The score: the total load lost, in MW. It is None unless `status` is `"ok"`.
        floor_mw: A lower bound on `lost_mw` for this incident under any operator, in MW.
        last_tick: The tick on which the run ended, or which it has reached.
        seconds: The wall-clock duration of the run under policies, including the simulation.
        decision_seconds: The wall-clock duration of each policy call that returned.
        policy: The last operator. `operators` lists all of them.
        incident: The incident, bound to `grid`.
        rules: The rules of the run.
        grid: The complete grid, with its ratings and protected buses.
        events: The events in order. Each has a `type`, a `tick` and a `phase`.
        frames: The initial state, and the state after each phase that changed it.
    """

    format: Literal["gridcore-trace"] = "gridcore-trace"
    format_version: Literal[1] = 1
    product_version: str
    status: Literal["ok", "failed", "unfinished"]
    error: str | None = None
    lost_mw: BoundedFloat | None
    floor_mw: BoundedFloat
    last_tick: int = Field(ge=0, le=MAX_TRACE_TICK)
    seconds: BoundedFloat = 0.0
    decision_seconds: FailFastTuple[BoundedFloat] = ()
    policy: OperatorInfo
    incident: Incident
    rules: Rules
    grid: Grid
    events: FailFastTuple[Event]
    frames: FailFastTuple[TraceFrame] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if (self.status == "ok") != (self.lost_mw is not None):
            raise ValueError(f"lost_mw must be set if and only if status is ok, but status is {self.status}")
        if self.incident.fingerprint != self.grid.fingerprint:
            raise ValueError("its grid does not match its incident's fingerprint")
        self.incident.bind_to_grid(self.grid)
        check_timeline(self.frames, self.events, self.last_tick, self.grid)
        return self

    def get_events[E](self, event_type: type[E]) -> list[E]:
        """Filter the events by class.

        Args:
            event_type: A class from `gridcore.simulation.events`, such as `TripEvent`.

        Returns:
            The events of that class, in order.
        """
        return [event for event in self.events if isinstance(event, event_type)]

    @property
    def scenario(self) -> Scenario:
        """The incident, grid and rules of the run."""
        return Scenario(self.incident, self.grid, self.rules)

    @property
    def loading_pct(self) -> FloatArray:
        """The absolute flows as percentages of the ratings, with one row per frame and one column per branch."""
        flow_mw = np.array([frame.flow_mw for frame in self.frames])
        return 100 * compute_loading(flow_mw, self.grid.branches.rating_mw)

    @property
    def operators(self) -> list[OperatorInfo]:
        """The operators of the run, in order. There are several after a handover."""
        return [event.previous for event in self.get_events(HandoverEvent)] + [self.policy]

    @property
    def label(self) -> str:
        """The operators' names, such as `planner` or `by hand, then planner from tick 2`."""
        handovers = (f"then {event.to} from tick {event.tick}" for event in self.get_events(HandoverEvent))
        return ", ".join([self.operators[0].name, *handovers])

    @property
    def protected_lost_mw(self) -> float | None:
        """The part of `lost_mw` at protected buses, in MW. It is None unless `status` is `"ok"`."""
        return None if self.lost_mw is None else self.frames[-1].protected_lost_mw

    @property
    def lost_by_cause_mw(self) -> dict[SheddingCause, float]:
        """The load lost in MW, under the keys `"operator"`, `"under_frequency"` and `"de_energised"`."""
        totals = dict.fromkeys(get_args(SheddingCause), 0.0)
        for event in self.get_events(SheddingEvent):
            totals[event.cause] += event.mw
        return totals

    @property
    def actions(self) -> list[dict[str, Any]]:
        """The committed actions in order, unrounded, as dicts of `tick` and the action's fields."""
        plans = self.get_events(PlanEvent)
        return [{"tick": plan.tick, **action.model_dump()} for plan in plans for action in plan.actions]

    @property
    def trips(self) -> list[dict[str, int]]:
        """The relay trips in order, as dicts of `tick` and `line` (an id)."""
        return [{"tick": trip.tick, "line": trip.line} for trip in self.get_events(TripEvent)]

    def to_summary(self) -> dict[str, Any]:
        """Summarise the run, as the command line prints it.

        Returns:
            A JSON-serializable dict of `incident` (the id), `policy` (the label), `status`, `lost_mw`,
            `protected_lost_mw`, `floor_mw`, `actions`, `trips`, `seconds` and `decision_seconds`.
            A failed run also has `error`, and an agent's run has `usage`.
        """
        return {
            "incident": self.incident.id,
            "policy": self.label,
            "status": self.status,
            **({"error": self.error} if self.status == "failed" else {}),
            "lost_mw": self.lost_mw,
            "protected_lost_mw": self.protected_lost_mw,
            "floor_mw": self.floor_mw,
            "actions": self.actions,
            "trips": self.trips,
            "seconds": self.seconds,
            "decision_seconds": list(self.decision_seconds),
            **({"usage": self.policy.usage.model_dump()} if self.policy.usage else {}),
        }

    def to_bytes(self, *, compressed: bool = False) -> bytes:
        """Serialize the trace as JSON.

        Args:
            compressed: Whether to gzip it. JSON over the file size limit of 64 MB is always gzipped.

        Returns:
            The content of a trace file.
        """
        content = self.model_dump_json().encode()
        if compressed or len(content) > MAX_FILE_BYTES:
            return gzip.compress(content, compresslevel=6, mtime=0)
        return content

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Write the trace as JSON, atomically.

        Args:
            path: The output file. It is gzipped if its name ends in `.gz`, or the JSON exceeds 64 MB.
            overwrite: Whether to replace an existing file.

        Returns:
            The path of the file.

        Raises:
            InputError: `path` cannot be written, or it exists and `overwrite` is false.
        """
        return write_file(path, self.to_bytes(compressed=Path(path).suffix == ".gz"), overwrite=overwrite)

    def __repr__(self) -> str:
        outcome = self.status if self.lost_mw is None else f"{format_mw(self.lost_mw, 1)} lost"
        return f"<Trace {self.incident.id!r} under {self.label!r}: {outcome}>"

    __str__ = __repr__


class _EventItem(FrozenModel):
    model_config = ConfigDict(title="event")
    event: Event


def _validate_event(value: object, name: str) -> Event:
    return validate_model(_EventItem, {"event": value}, name).event


TRACE_FORMAT = DocumentFormat(
    Trace,
    header=b'{"format":"gridcore-trace"',
    arrays={
        "frames": ArrayReader(partial(validate_model, TraceFrame), len(PHASES) * MAX_TRACE_TICK),
        "events": ArrayReader(_validate_event, MAX_JSON_BRACKETS),
    },
)


def load_trace(path: StrPath) -> Trace:
    """Read a trace file, and validate its structure. `verify` also checks its values.

    Args:
        path: A JSON file, plain or gzipped, such as `Trace.save` writes.

    Returns:
        The trace.

    Raises:
        InputError: The file cannot be read, is not a valid trace, or has a newer format version.
    """
    return TRACE_FORMAT.load(path)


def resolve_trace(source: Trace | StrPath) -> Trace:
    """Return `source` if it is a trace, or else load it as a file."""
    return source if isinstance(source, Trace) else load_trace(source)
