"""The events of a run. Each has a `type`, a `tick` and a `phase`, and identifies elements by id."""

from typing import Annotated, Literal, get_args

from pydantic import Field, JsonValue

from gridcore._utils.serialization import BoundedFloat, FailFastTuple, FrozenModel
from gridcore.simulation.actions import Action
from gridcore.simulation.operator import OperatorInfo

Phase = Literal["start", "fault", "operator", "relay"]
PHASES = get_args(Phase)
SheddingCause = Literal["operator", "under_frequency", "de_energised"]


class _BaseEvent(FrozenModel):
    tick: int = Field(ge=0)
    phase: Phase = "operator"


class FaultEvent(_BaseEvent):
    """A line faulted, and stays open for the rest of the incident.

    Attributes:
        line: The line's id.
    """

    type: Literal["fault"] = "fault"
    line: int


class PlanEvent(_BaseEvent):
    """The operator committed a plan.

    Attributes:
        actions: The plan's actions, unrounded.
        reason: The operator's explanation, which may be empty.
    """

    type: Literal["plan"] = "plan"
    actions: FailFastTuple[Action]
    reason: str = ""


class RefusalEvent(_BaseEvent):
    """A plan was refused, and changed nothing.

    Attributes:
        by: `"rules"` for an illegal plan, or `"guardrail"` for one that is worse than no action.
        actions: The plan's actions.
        message: The cause of the refusal.
    """

    type: Literal["refusal"] = "refusal"
    by: Literal["rules", "guardrail"]
    actions: FailFastTuple[Action]
    message: str


class TripEvent(_BaseEvent):
    """A relay opened an overloaded line.

    Attributes:
        line: The line's id.
        rule: `"instant"` above `Rules.instant_trip_pct`, or `"timer"` after `Rules.relay_delay_ticks`.
        flow_mw: The flow before the trip in MW, positive from the line's from-bus to its to-bus.
        loading_pct: The absolute flow as a percentage of the rating.
    """

    type: Literal["trip"] = "trip"
    line: int
    rule: Literal["instant", "timer"]
    flow_mw: BoundedFloat
    loading_pct: float


class IslandingEvent(_BaseEvent):
    """A set of buses separated from the largest part of its island.

    Attributes:
        buses: The ids of the buses.
        load_mw: Their load just before the separation, in MW.
        energised: Whether the new island has generating capacity.
    """

    type: Literal["islanding"] = "islanding"
    buses: FailFastTuple[int]
    load_mw: BoundedFloat
    energised: bool


class SheddingEvent(_BaseEvent):
    """Load was lost.

    Attributes:
        cause: `"operator"` for a `ShedLoad` action, `"under_frequency"` for a generation deficit,
            or `"de_energised"` for an island with no generating capacity.
        mw: The load lost, in MW.
        protected_mw: The part of `mw` at protected buses.
        buses: The MW lost by bus id, rounded to 0.001 MW.
    """

    type: Literal["shedding"] = "shedding"
    cause: SheddingCause
    mw: BoundedFloat
    protected_mw: BoundedFloat
    buses: dict[int, BoundedFloat]


class MessageEvent(_BaseEvent):
    """A text entry in the operator's transcript.

    Attributes:
        role: `"model"` for a language model's output, or `"notice"` for a notice from Gridcore about the operator.
        text: The message.
    """

    type: Literal["message"] = "message"
    role: Literal["model", "notice"] = "model"
    text: str


class ToolCallEvent(_BaseEvent):
    """An agent called a tool.

    Attributes:
        tool: The tool's name.
        arguments: The arguments, as JSON values.
        result: The text that the tool returned.
        is_error: Whether `result` is an error message.
        lines: The ids of the lines that the call refers to, which the map highlights.
        buses: The same for buses.
        gens: The same for generators.
    """

    type: Literal["tool_call"] = "tool_call"
    tool: str
    arguments: JsonValue
    result: str
    is_error: bool = False
    lines: FailFastTuple[int] = ()
    buses: FailFastTuple[int] = ()
    gens: FailFastTuple[int] = ()


class HandoverEvent(_BaseEvent):
    """Control passed to another operator.

    Attributes:
        previous: The operator until this event.
        to: The name of the next operator.
    """

    type: Literal["handover"] = "handover"
    previous: OperatorInfo
    to: str


# The operator's transcript. These events do not change the state.
TranscriptEvent = RefusalEvent | MessageEvent | ToolCallEvent

Event = Annotated[
    FaultEvent | PlanEvent | TripEvent | IslandingEvent | SheddingEvent | HandoverEvent | TranscriptEvent,
    Field(discriminator="type"),
]
