"""The policy interface: `Policy`, its input `Situation`, and `PolicySpec`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

from gridcore._utils.serialization import sanitize_json, validate_model
from gridcore._utils.timeouts import DECISION_TIMEOUT_SECONDS, validate_timeout
from gridcore.errors import GuardrailError, InputError, PlanRefusedError
from gridcore.grid.model import Grid
from gridcore.simulation.actions import Plan
from gridcore.simulation.events import Event, RefusalEvent, SheddingEvent, ToolCallEvent, TranscriptEvent
from gridcore.simulation.remedial_actions import (
    ReliefOption,
    SheddingOption,
    rank_relief_options,
    rank_shedding_options,
)
from gridcore.simulation.rules import Rules
from gridcore.simulation.simulator import CascadeSimulator
from gridcore.simulation.state import GridState, LineOverload
from gridcore.simulation.what_if import WhatIfResult, run_what_if


@dataclass(frozen=True)
class PolicySpec:
    """A named policy factory.

    Attributes:
        name: The name in traces and evaluations.
        factory: Creates a new policy for each run, so that runs share no state.
        summary: A description in one line.
        uses_llm: Whether the policy calls a language model.
        is_builtin: Whether it is Gridcore's code, which bounds its work and so runs without a timeout.
        decision_timeout_seconds: The wall-clock limit for each decision.
    """

    name: str
    factory: Callable[[], Policy]
    summary: str = ""
    uses_llm: bool = False
    is_builtin: bool = False
    decision_timeout_seconds: float = DECISION_TIMEOUT_SECONDS

    def replace_timeout(self, seconds: float | None) -> PolicySpec:
        """Return a copy with this decision timeout. None keeps the current one."""
        if seconds is None:
            return self
        return replace(self, decision_timeout_seconds=validate_timeout(seconds))


@dataclass(frozen=True)
class Situation:
    """The input of a policy at a decision point: the current state and the past events.

    A policy is a callable that takes a `Situation`, and returns a `Plan`, a list of actions, one action,
    or None for no action. The situation holds neither the incident's id nor its future faults. `state`
    and `events` are copies, so modifying them does not affect the run.

    Attributes:
        tick: The current tick. Its faults are applied, and its relay phase follows the decision.
        state: The `GridState`, with arrays in the order of the grid's tables.
        events: The events so far, in order.
        decisions_left: The remaining decision points, including this one.
        record: A function that appends a `MessageEvent`, `ToolCallEvent` or `RefusalEvent` of this
            tick to the trace. It raises `InputError` for any other value.
    """

    tick: int
    state: GridState
    events: tuple[Event, ...]
    decisions_left: int
    record: Callable[[TranscriptEvent], None]

    @classmethod
    def from_simulator(
        cls, run: CascadeSimulator, record: Callable[[TranscriptEvent], None] | None = None
    ) -> Situation:
        """Build the situation at a simulator's current tick.

        Args:
            run: The simulator, such as `gridcore.start` returns.
            record: The callback for transcript events. The default validates them and appends them to `run.events`.

        Returns:
            A snapshot, which does not change when `run` advances.
        """
        record = record or partial(_record_event, run.events, run.tick)
        events = tuple(map(_copy_if_mutable, run.events))
        return cls(run.tick, run.state.copy(), events, run.decisions_left, record)

    @property
    def grid(self) -> Grid:
        """The grid of the run."""
        return self.state.grid

    @property
    def rules(self) -> Rules:
        """The rules of the run."""
        return self.state.rules

    @cached_property
    def overloads(self) -> list[LineOverload]:
        """The overloaded lines, by descending loading. It can be empty at a decision point."""
        return self.state.overloads

    def what_if(self, plan: object) -> WhatIfResult:
        """Simulate the cascade with and without a plan, assuming no later faults or plans. The run is unchanged.

        Args:
            plan: A `Plan`, a list of actions or one action, as models or dicts, or None.

        Returns:
            The outcomes `plan` and `nothing` (no action), and their difference `saved_mw`.

        Raises:
            PlanRefusedError: `plan` is malformed or illegal.
            SolverError: A power flow has no solution.
        """
        return run_what_if(self.state, plan)

    def relief_options(self, line: int) -> list[ReliefOption]:
        """Rank the generators by the sensitivity of a line's flow to their output, including the balancing.

        Args:
            line: The line's id.

        Returns:
            One option per generator and direction in which it can move, by ascending `effect`: the
            most relieving is first. Options that increase the flow are included.

        Raises:
            InputError: The grid has no such line.
        """
        return rank_relief_options(self.state, line)

    def shedding_options(self, line: int) -> list[SheddingOption]:
        """Rank the buses by the sensitivity of a line's flow to shedding there, including the balancing.

        Args:
            line: The line's id.

        Returns:
            Up to 8 options that reduce the flow, the most effective first. Each is at an unprotected
            bus in the line's island that has at least 1 MW of sheddable load.

        Raises:
            InputError: The grid has no such line.
        """
        return rank_shedding_options(self.state, line)

    def record_refusal(self, plan: Plan, error: PlanRefusedError) -> None:
        """Add a `RefusalEvent` to the trace.

        Args:
            plan: The refused plan.
            error: The refusal. A `GuardrailError` is attributed to the guardrail, and any other to the rules.
        """
        by: Literal["guardrail", "rules"] = "guardrail" if isinstance(error, GuardrailError) else "rules"
        self.record(RefusalEvent(tick=self.tick, by=by, actions=plan.actions, message=str(error)))


def _record_event(events: list[Event], tick: int, event: object) -> None:
    """Append a validated copy of `event`, which must be a transcript event of `tick` for the trace to be loadable."""
    is_current = not events or (events[-1].tick, events[-1].phase == "relay") <= (tick, False)
    if not (is_current and isinstance(event, TranscriptEvent) and (event.tick, event.phase) == (tick, "operator")):
        raise InputError(
            f"A policy can record only a message, tool call or refusal of this tick, not {event!r:.60}. "
            "To explain a plan, return Plan(actions=..., reason=...)."
        )
    fields = sanitize_json(event.model_dump(warnings=False))
    events.append(validate_model(type(event), fields, "The event that the policy recorded"))


def _copy_if_mutable(event: Event) -> Event:
    """Copy `event` if it holds dicts or lists. Other events are immutable."""
    if isinstance(event, SheddingEvent):
        return event.model_copy(update={"buses": dict(event.buses)})
    return event.model_copy(deep=True) if isinstance(event, ToolCallEvent) else event


# Returns a `Plan`, a list of actions (models or dicts), or None for no action. If the policy's
# `operator` attribute is an `OperatorInfo`, the trace stores its value at the end of the run.
Policy = Callable[[Situation], object]
