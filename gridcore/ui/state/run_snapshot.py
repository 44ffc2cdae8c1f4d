"""Immutable snapshots of a Control room run, and the transitions between them.

Each transition returns a new snapshot, which is stored under the key in the URL parameter `desk`. A reload
therefore resumes the run, two tabs diverge at their first transition, and undo loads the previous snapshot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from pydantic import ConfigDict

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.serialization import FrozenModel
from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.policies.runner import run_policy, suggest_plan
from gridcore.scenarios.incident import Incident
from gridcore.simulation.actions import Action, Plan
from gridcore.simulation.events import Event, PlanEvent
from gridcore.simulation.operator import HUMAN_OPERATOR, OperatorInfo
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.rules import Rules
from gridcore.simulation.scenario import Scenario
from gridcore.traces.model import Trace
from gridcore.traces.recorder import RecordingSimulator
from gridcore.traces.replay import replay_trace, restore_run
from gridcore.ui.state.scenario_params import make_grid_params, make_scenario_params, parse_scenario_params
from gridcore.ui.state.url import Params, select_scalar_params
from gridcore.ui.storage import grid_repository, rate_limits, trace_repository, usage_counts
from gridcore.ui.storage.file_store import FileStore
from gridcore.ui.storage.incident_catalog import get_default_incidents, select_featured_incident, summarize_incidents

HUMAN_OPERATOR_NAME = HUMAN_OPERATOR.name
HEALTHY_INCIDENT = Incident(id="healthy grid", faults=())
EMPTY_PLAN = Plan(actions=())
SNAPSHOT_STORE = FileStore("desks", "run", max_entries=500)


class _StoredSnapshot(FrozenModel):
    """The on-disk form of a snapshot. It omits the trace's frames and grid, which are large and can be rebuilt."""

    model_config = ConfigDict(title="run")

    format_version: Literal[1] = 1
    grid: str
    incident: Incident
    rules: Rules
    policy: OperatorInfo
    events: tuple[Event, ...]
    status: Literal["ok", "failed", "unfinished"]
    error: str | None
    last_tick: int
    seconds: float
    decision_seconds: tuple[float, ...]
    draft: Plan
    previous: Params
    origin: Params | None


_TRACE_FIELDS = (_StoredSnapshot.model_fields.keys() & Trace.model_fields.keys()) - {"format_version", "grid"}


@dataclass(frozen=True, eq=False)
class RunSnapshot:
    """A trace, the uncommitted plan `draft` for its last tick, and the query parameters of related snapshots."""

    trace: Trace
    params: Params
    """The query parameters that restore this snapshot, if `is_stored` is true."""
    draft: Plan = EMPTY_PLAN
    previous: Params | None = None
    """The query parameters of the snapshot that undo returns to."""
    origin: Params | None = None
    """The query parameters of the finished run that this one was forked from."""
    is_stored: bool = True

    @cached_property
    def scenario(self) -> Scenario:
        return self.trace.scenario

    @cached_property
    def simulator(self) -> RecordingSimulator:
        """The simulator at the end of the trace. It is cached, so callers must not mutate it."""
        return replay_trace(self.trace)

    @cached_property
    def verification_warning(self) -> str | None:
        """The warning for a saved trace that fails verification, or None."""
        return trace_repository.get_saved_trace_warning(str(self.params.get("trace")))

    @cached_property
    def replaced_run(self) -> RunSnapshot | None:
        """The manually operated run that was displayed when this one was opened, if it is still stored."""
        key = str(self.params.get("previous", ""))
        return _restore_snapshot(key) if key in SNAPSHOT_STORE else None

    @property
    def is_live(self) -> bool:
        """Whether the run is unfinished and waits for its operator."""
        return self.trace.status == "unfinished"

    def replace_draft(self, draft: Plan) -> RunSnapshot:
        """Return the successor with `draft`. Raise `PlanRefusedError` if `draft` violates the rules."""
        apply_plan(self.simulator.state, draft)
        return self.store_successor(self.trace, draft)

    def add_actions(self, *actions: Action) -> RunSnapshot:
        return self.replace_draft(Plan(actions=(*self.draft.actions, *actions)))

    def remove_action(self, index: int, action: Action) -> RunSnapshot:
        """Remove `action` from the draft, if it is still at `index`.

        The result is not validated, so that actions can be removed from a draft that the rules now refuse.
        """
        actions = self.draft.actions
        if action not in actions[index : index + 1]:
            return self
        return self.store_successor(self.trace, Plan(actions=actions[:index] + actions[index + 1 :]))

    def draft_suggestion(self, policy: str) -> RunSnapshot:
        """Replace the draft with the plan that `policy` suggests for the current tick."""
        spec = trace_repository.get_offline_policy(policy)
        with rate_limits.acquire_job_slot():
            try:
                plan = suggest_plan(self.simulator, spec)
            except Exception as error:
                raise InputError(f"{policy} raised {type(error).__name__}: {error}") from error
        if not plan.actions:
            raise InputError(f"{policy} suggests no action on tick {self.trace.last_tick}.")
        return self.replace_draft(plan)

    def advance_run(self, *, to_end: bool = False) -> RunSnapshot:
        """Commit the draft and advance one tick, or to the end of the run if `to_end` is true."""
        simulator = self._commit_draft()
        if to_end:
            simulator.advance_to_end()
        if simulator.ended:
            usage_counts.increment_count("runs")
        return self.store_successor(simulator.trace())

    def inject_fault(self, line: int, displayed_tick: int | None = None) -> RunSnapshot:
        """Commit the draft and advance to the next tick, on which `line` faults.

        If the run is finished and `displayed_tick` is given, the run is forked after that tick.
        """
        simulator = self._resume_as_human(None if self.is_live else displayed_tick)
        if any(fault.line == line and fault.tick <= simulator.tick for fault in simulator.incident.faults):
            raise InputError(f"Line {line} has faulted already.")
        tick = simulator.tick
        simulator.commit(self.draft)
        simulator.add_faults([line])
        rate_limits.check_scenario_limits(simulator.incident, simulator.grid)
        if simulator.tick == tick:
            simulator.advance()
        if not simulator.ended:
            simulator.hand_over(HUMAN_OPERATOR)
        if simulator.incident.kind != HEALTHY_INCIDENT.kind:
            # Change the id and kind, so that the incident is not mistaken for the seeded original.
            changes = {"id": f"{simulator.incident.id:.190} (edited)", "kind": HEALTHY_INCIDENT.kind}
            simulator.incident = simulator.incident.model_copy(update=changes)
        return self.store_successor(simulator.trace())

    def fork_simulator(self, tick: int) -> RecordingSimulator:
        """Return a new simulator in the current state or, for an earlier `tick`, at that tick's operator step."""
        return replay_trace(self.trace, None if self._is_current_tick(tick) else tick)

    def prepare_handover(self, tick: int) -> RecordingSimulator:
        """Return the simulator for the operator that takes over at `tick`. A draft for `tick` is committed first."""
        if self.draft.actions and self._is_current_tick(tick):
            return self._commit_draft()
        return self.fork_simulator(tick)

    def get_committed_actions(self, tick: int) -> tuple[Action, ...]:
        plans = self.trace.get_events(PlanEvent)
        return next((plan.actions for plan in plans if plan.tick == tick), ())

    def take_control(self, tick: int) -> RunSnapshot:
        """Fork the run at `tick` and hand it over to the human operator."""
        simulator = self.fork_simulator(tick)
        simulator.hand_over(HUMAN_OPERATOR)
        return self.store_successor(simulator.trace(), self.draft if self._is_current_tick(tick) else EMPTY_PLAN)

    def run_policy_from_tick(self, policy: str, tick: int) -> RunSnapshot:
        """Fork the run at `tick` and simulate the rest under the offline policy `policy`."""
        with rate_limits.acquire_job_slot():
            usage_counts.increment_count("runs")
            trace = run_policy(self.prepare_handover(tick), trace_repository.get_offline_policy(policy))
            return self.store_successor(trace)

    def get_reference(self) -> str:
        """Return the policy name or trace reference for a Compare link, storing the trace if it has neither."""
        name = self.params.get("trace") or self.params.get("policy", HUMAN_OPERATOR_NAME)
        is_named = self.is_stored and name != HUMAN_OPERATOR_NAME
        return str(name) if is_named else trace_repository.store_recent_trace(self.trace)

    def link_previous_run(self, key: str) -> RunSnapshot:
        """Return a copy whose undo target is the stored snapshot `key`, or `self` if the visitor has no such key."""
        if key not in SNAPSHOT_STORE:
            return self
        return replace(self, params=self.params | {"previous": key}, previous={"desk": key})

    def attach_unstored_trace(self, trace: Trace) -> RunSnapshot:
        """Return a successor with `trace` without storing it. Its `params` restore this snapshot instead."""
        origin = self._get_next_origin(trace)
        return RunSnapshot(trace, self.params, previous=self.params, origin=origin, is_stored=False)

    def load_previous_snapshot(self) -> RunSnapshot:
        """Return the previous snapshot, or `self` if there is none."""
        return load_snapshot(self.previous) if self.previous else self

    def store_successor(self, trace: Trace, draft: Plan = EMPTY_PLAN) -> RunSnapshot:
        """Store and return the snapshot that follows this one, with `trace` and `draft`."""
        origin = self._get_next_origin(trace)
        stored = _StoredSnapshot(
            **{field: getattr(trace, field) for field in _TRACE_FIELDS},
            grid=grid_repository.get_grid_reference(trace.grid),
            draft=draft,
            previous=self.params,
            origin=origin,
        )
        key = SNAPSHOT_STORE.save_file(stored.model_dump_json().encode(), trace.incident.id)
        return RunSnapshot(trace, _make_snapshot_params(trace, key), draft, self.params, origin)

    def _get_next_origin(self, trace: Trace) -> Params | None:
        """Return the `origin` of a successor with `trace`."""
        if trace.incident != self.trace.incident:
            return None
        return self.origin if self.is_live else self.params

    def _commit_draft(self) -> RecordingSimulator:
        simulator = self._resume_as_human()
        simulator.commit(self.draft)
        simulator.advance()
        return simulator

    def _is_current_tick(self, tick: int) -> bool:
        return self.is_live and tick == self.trace.last_tick

    def _resume_as_human(self, tick: int | None = None) -> RecordingSimulator:
        """Return a new simulator under the human operator or, with `tick`, truncated just before that tick's relays."""
        if tick is not None:
            truncation = {"status": "unfinished", "last_tick": tick, "seconds": 0, "decision_seconds": ()}
            return replay_trace(self.trace.model_copy(update=truncation))
        simulator = replay_trace(self.trace)
        if not simulator.ended:
            simulator.hand_over(HUMAN_OPERATOR)
        return simulator


def load_snapshot(params: Mapping[str, str | list[str]]) -> RunSnapshot:
    """Return the snapshot that `params` identify: by `desk`, else by `trace`, else by scenario and `policy`."""
    query = select_scalar_params(params)
    if key := query.get("desk"):
        return _restore_snapshot(key)
    if reference := query.get("trace"):
        trace = trace_repository.get_trace(reference)
        snapshot = RunSnapshot(trace, {"trace": reference} | make_grid_params(trace.grid))
    else:
        scenario = parse_scenario_params(query) or get_default_scenario(grid_repository.get_grid(query.get("grid")))
        snapshot = create_snapshot(scenario, query.get("policy", "no_action"))
    return snapshot.link_previous_run(query.get("previous", ""))


def create_snapshot(scenario: Scenario, policy: str) -> RunSnapshot:
    """Return the run of `scenario` under `policy`, or its initial state if `policy` is the human operator."""
    if policy == HUMAN_OPERATOR_NAME:
        rate_limits.check_scenario_limits(*scenario)
        trace = RecordingSimulator(*scenario).trace()
    else:
        trace = trace_repository.get_policy_trace(scenario, policy)
    return RunSnapshot(trace, make_scenario_params(scenario) | {"policy": policy})


def get_default_scenario(grid: Grid) -> Scenario:
    """Return the featured incident of `grid`, or a scenario with no faults if it has no incidents."""
    summaries = summarize_incidents(get_default_incidents(grid), grid)
    return select_featured_incident(summaries).scenario if summaries else Scenario(HEALTHY_INCIDENT, grid)


def _make_snapshot_params(trace: Trace, key: str) -> Params:
    return make_scenario_params(trace.scenario) | {"desk": key}


def _restore_snapshot(key: str) -> RunSnapshot:
    stored = DocumentFormat(_StoredSnapshot).load(SNAPSHOT_STORE.read_bytes(key), "That run")
    fields = {field: getattr(stored, field) for field in _TRACE_FIELDS}
    trace = restore_run(Trace.model_construct(**fields, grid=grid_repository.get_grid(stored.grid))).trace()
    return RunSnapshot(trace, _make_snapshot_params(trace, key), stored.draft, stored.previous, stored.origin)
