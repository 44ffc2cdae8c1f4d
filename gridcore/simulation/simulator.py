"""The tick loop of one incident."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gridcore._utils.formatting import replace_surrogates
from gridcore._utils.limits import MAX_TRACE_TICK
from gridcore._utils.serialization import validate_model
from gridcore.errors import InputError, PlanRefusedError, SolverError
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.scenarios.incident import Incident
from gridcore.simulation.actions import Action, parse_plan
from gridcore.simulation.consequences import detect_islanding, detect_load_loss
from gridcore.simulation.events import Event, FaultEvent, HandoverEvent, Phase, PlanEvent, TripEvent
from gridcore.simulation.operator import HUMAN_OPERATOR, OperatorInfo
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.protection import apply_relay_step, exceeds_instantaneous_pickup
from gridcore.simulation.rules import Rules
from gridcore.simulation.state import GridState

type FrameRecorder = Callable[[int, Phase, GridState], object]


class CascadeSimulator:
    """Simulates one incident tick by tick.

    A tick has three phases: faults, the operator's plan, and relays. After construction and after
    each `advance`, the faults of `tick` are applied and one `commit` is accepted, unless `ended` is
    true. The simulator holds the future faults, so a policy receives a `Situation` instead.

    Args:
        incident: The faults and the demand.
        grid: The grid to run on.
        rules: The parameters of the simulation.
        operator: The initial operator. The default is a person.
        recorder: A callback for the tick, the phase and the state after each phase that changes the state.

    Attributes:
        incident: The incident, bound to `grid`, including the faults from `add_faults`.
        grid: The grid.
        rules: The rules.
        operator: The current operator.
        state: The current `GridState`. Each change replaces it with a new object.
        events: The events so far, in order.
        tick: The current tick, from 0.
        ended: Whether the run has failed, or a tick has left no overload and no pending fault.
        error: The cause of failure, or None.
        is_decision_point: Whether this tick began with a fault or an overload, or follows a trip.
        decisions_left: The remaining decision points of a policy, including the current one.

    Raises:
        InputError: `incident` is not valid on `grid`.
    """

    def __init__(
        self,
        incident: Incident,
        grid: Grid,
        rules: Rules,
        operator: OperatorInfo = HUMAN_OPERATOR,
        recorder: FrameRecorder | None = None,
    ) -> None:
        self._recorder = recorder or (lambda *_: None)
        self.incident, self.grid, self.rules = incident.bind_to_grid(grid), grid, rules
        self.operator = operator
        self.tick, self.ended = 0, False
        self.events: list[Event] = []
        self.error: str | None = None
        self.decisions_left = rules.max_decisions
        self.is_decision_point = self._has_committed = self._has_new_trip = False
        self.state = GridState(grid, rules, incident.demand)
        self._recorder(0, "start", self.state)
        self._begin_tick(0)

    @property
    def may_act(self) -> bool:
        """Whether the operator may `commit` a plan on this tick."""
        return self._get_refusal_reason() is None

    def commit(self, plan: object) -> None:
        """Apply this tick's plan, and balance the grid. The relays act at the next `advance`.

        Args:
            plan: A `Plan`, a list of actions or one action, as models or dicts. None or an empty
                list has no effect, and does not count as this tick's plan.

        Raises:
            PlanRefusedError: `plan` is malformed or illegal, or `may_act` is false. The run is unchanged.
            SolverError: The power flow after `plan` has no solution. The run is unchanged.
        """
        plan = parse_plan(plan)
        if not plan.actions:
            return
        if refusal_reason := self._get_refusal_reason():
            raise PlanRefusedError(refusal_reason)
        event = PlanEvent(tick=self.tick, actions=plan.actions, reason=replace_surrogates(plan.reason))
        self._apply_transition(apply_plan(self.state, plan), "operator", [event], plan.actions)
        self._has_committed = True

    def advance(self) -> None:
        """Run the relay phase. Then end the run, or start the next tick and apply its faults.

        If a power flow has no solution, or `tick` reaches 10,000, the run fails and `error` is set.

        Raises:
            InputError: The run has ended.
        """
        if self.ended:
            raise InputError("The incident has ended.")
        if self.tick == MAX_TRACE_TICK:
            return self.mark_failed(f"The cascade had not ended at the limit of {self.tick:,} ticks.")
        try:
            self._run_relays()
        except SolverError as error:
            return self.mark_failed(str(error))
        if self.is_decision_point:
            self.decisions_left = max(self.decisions_left - 1, 0)
        has_pending_fault = any(fault.tick > self.tick for fault in self.incident.faults)
        if has_pending_fault or self.state.has_overload:
            return self._begin_tick(self.tick + 1)
        self.ended = True
        return None

    def advance_to_decision(self) -> bool:
        """Advance until `may_act` is true. If it is true already, the run is unchanged.

        Returns:
            True if the operator may act, or False if the run has ended.
        """
        while not (self.ended or self.may_act):
            self.advance()
        return not self.ended

    def advance_to_end(self) -> None:
        """Advance with no further action until the run ends."""
        while not self.ended:
            self.advance()

    def add_faults(self, lines: Iterable[int]) -> None:
        """Schedule faults for the next tick. A run that has ended resumes at that tick, with the faults applied.

        Args:
            lines: The ids of the lines.

        Raises:
            InputError: The run has failed, a line is unknown or out of service, or the incident
                would exceed 1,000 faults or have one after tick 1,000.
        """
        if self.error:
            raise InputError(f"Cannot add faults to a failed run: {self.error}")
        faults = [{"tick": self.tick + 1, "line": line} for line in lines]
        fields = dict(self.incident) | {"faults": [*self.incident.faults, *faults]}
        self.incident = validate_model(Incident, fields, "The incident with the added faults").bind_to_grid(self.grid)
        if self.ended and faults:
            self._begin_tick(self.tick + 1)

    def hand_over(self, operator: OperatorInfo) -> None:
        """Transfer control to another operator.

        If the run has started and the operator differs, record a `HandoverEvent` and reset `decisions_left`.

        Args:
            operator: The next operator.

        Raises:
            InputError: The run has ended.
        """
        if self.ended:
            raise InputError("The incident has ended, so there is nothing to hand over.")
        has_started = self.tick > 0 or any(event.phase == "operator" for event in self.events)
        if has_started and operator != self.operator:
            self.events.append(HandoverEvent(tick=self.tick, previous=self.operator, to=operator.name))
            self.decisions_left = self.rules.max_decisions
        self.operator = operator

    def mark_failed(self, message: str) -> None:
        """End the run as failed, with no score.

        Args:
            message: The cause, which is stored in `error`.
        """
        self.ended, self.error = True, replace_surrogates(message)

    def _get_refusal_reason(self) -> str | None:
        if self.ended:
            return "The incident has ended."
        if self._has_committed:
            return "A plan has been committed on this tick already."
        if self.operator.kind == "person":
            is_too_late = self.tick >= self.rules.max_person_ticks
            return f"A person may act only before tick {self.rules.max_person_ticks}." if is_too_late else None
        if not self.is_decision_point:
            return f"Tick {self.tick} is not a decision point."
        if not self.decisions_left:
            return f"All {self.rules.max_decisions} decision points have passed."
        return None

    def _begin_tick(self, tick: int) -> None:
        self.tick, self.ended = tick, False
        lines = dict.fromkeys(fault.line for fault in self.incident.faults if fault.tick == tick)
        if lines:
            after = self.state.copy()
            after.point.status[[self.grid.line_position(line) for line in lines]] = BranchStatus.FAULTED
            try:
                after.solve_power_flow()
            except SolverError as error:
                return self.mark_failed(str(error))
            self._apply_transition(after, "fault", [FaultEvent(tick=tick, phase="fault", line=line) for line in lines])
        self._has_committed = False
        self.is_decision_point = bool(lines) or self._has_new_trip or self.state.has_overload
        return None

    def _run_relays(self) -> None:
        before, self._has_new_trip = self.state, False
        if not (before.has_overload or before.point.timer.any()):
            return
        after = before.copy()
        trip_tick = np.full(len(self.grid.branches), -1)
        apply_relay_step(after.net, after.point, after.workspace, after.relays, self.tick, trip_tick)
        loading_pct = before.loading_pct
        trips = [
            TripEvent(
                tick=self.tick,
                phase="relay",
                line=self.grid.branches.id[branch],
                rule="instant" if exceeds_instantaneous_pickup(after.relays, loading_pct[branch] / 100) else "timer",
                flow_mw=before.point.flow_mw[branch],
                loading_pct=loading_pct[branch],
            )
            for branch in np.flatnonzero(trip_tick >= 0)
        ]
        self._has_new_trip = bool(trips)
        if trips or not np.array_equal(before.point.timer, after.point.timer):
            self._apply_transition(after, "relay", trips)

    def _apply_transition(
        self, after: GridState, phase: Phase, events: Sequence[Event], actions: tuple[Action, ...] = ()
    ) -> None:
        before, self.state = self.state, after
        self.events += events
        self.events += detect_islanding(before, after, self.tick, phase)
        self.events += detect_load_loss(before, after, self.tick, phase, actions)
        self._recorder(self.tick, phase, after)
