"""Executing evaluation runs and converting their traces to records, in the calling process or a worker process."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gridcore.errors import SolverError
from gridcore.grid.model import Grid
from gridcore.policies.protocol import PolicySpec
from gridcore.policies.runner import run_policy
from gridcore.scenarios.incident import Incident
from gridcore.simulation.events import PlanEvent, RefusalEvent
from gridcore.simulation.rules import Rules
from gridcore.studies import single_run
from gridcore.studies.evaluation.dependencies import Dependency, DependencyTracker
from gridcore.studies.evaluation.records import RunRecord
from gridcore.studies.suite_generation import compute_no_action_loss_mw
from gridcore.traces.model import Trace
from gridcore.traces.recorder import RecordingSimulator

MAX_ERROR_CHARACTERS = 1_000
WARM_UP_INCIDENT = "storm-0"


class RunTask(NamedTuple):
    """One run to execute."""

    incident: Incident
    policy: str
    repeat: int

    def make_failure_record(self, cause: str) -> RunRecord:
        return RunRecord(
            incident=self.incident.id, policy=self.policy, repeat=self.repeat, status="failed", error=cause
        )


class BatchResult(NamedTuple):
    """The records of a batch of runs, and every dependency that the worker has observed so far."""

    records: list[RunRecord]
    dependencies: frozenset[Dependency] = frozenset()


@dataclass(frozen=True)
class RunWorker:
    """A picklable callable that executes batches of `RunTask`."""

    grid: Grid
    rules: Rules
    specs: dict[str, PolicySpec]
    tracker: DependencyTracker | None = None
    """None if every policy is built in."""
    _no_action_mw: dict[str, float | None] = field(default_factory=dict)
    """A cache of the no-action loss, by incident id."""

    def __call__(self, tasks: Sequence[RunTask]) -> BatchResult:
        load_kernels(self.specs)
        if self.tracker is None:
            return BatchResult([self._run_task(task) for task in tasks])
        with self.tracker.track_dependencies():
            records = [self._run_task(task) for task in tasks]
        return BatchResult(records, frozenset(self.tracker.dependencies))

    def make_record(self, task: RunTask, trace: Trace, trace_path: str | None = None) -> RunRecord:
        """Convert `trace` to a record. `trace_path` is relative to the evaluation directory."""
        if task.policy == "no_action":
            self._no_action_mw[task.incident.id] = trace.lost_mw
        elif task.incident.id not in self._no_action_mw:
            self._no_action_mw[task.incident.id] = compute_no_action_loss_mw(task.incident, self.grid, self.rules)
        fields = trace.to_summary() | {
            "policy": task.policy,
            "repeat": task.repeat,
            "error": trace.error and trace.error[:MAX_ERROR_CHARACTERS],
            "do_nothing_mw": self._no_action_mw[task.incident.id],
            "refusals": len(trace.get_events(RefusalEvent)),
            "reasons": {plan.tick: plan.reason for plan in trace.get_events(PlanEvent) if plan.reason},
            "trace": trace_path,
        }
        return RunRecord(**{name: fields[name] for name in RunRecord.model_fields & fields.keys()})

    def _run_task(self, task: RunTask) -> RunRecord:
        try:
            simulator = RecordingSimulator(task.incident, self.grid, self.rules, record_frames=False)
            trace = run_policy(simulator, self.specs[task.policy])
        except SolverError as error:
            return task.make_failure_record(str(error))
        return self.make_record(task, trace)


def load_kernels(policy_names: Collection[str]) -> None:
    """Load or compile the kernels of `policy_names`, once per process, so that run times exclude it."""
    # This policy calls every kernel that a user's policy can call.
    _run_warm_up_incident("redispatch_relief")
    if "planner" in policy_names:
        _run_warm_up_incident("planner")


@cache
def _run_warm_up_incident(policy: str) -> None:
    single_run.run(WARM_UP_INCIDENT, policy)
