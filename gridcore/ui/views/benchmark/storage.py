"""A visitor's evaluations: a `FileStore` of finished ones, and run directories for resuming and traces."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.simulation.scenario import Scenario
from gridcore.studies import registry, single_run
from gridcore.studies.evaluation import Evaluation
from gridcore.studies.evaluation.storage import load_standard_evaluation, parse_evaluation, serialize_gzip
from gridcore.studies.evaluation.tables import format_heading
from gridcore.traces.model import Trace
from gridcore.ui.state.url import Params
from gridcore.ui.storage import grid_repository, rate_limits, trace_repository, visitor
from gridcore.ui.storage.file_store import RUN_DIRECTORIES, FileStore

EVALUATIONS = FileStore("evaluations", "evaluation", ".json.gz")
MAX_SHARED_RUN_DIRECTORIES = 3


class EvaluationView(NamedTuple):
    """An evaluation with its store key ("" if bundled), and access to the traces of its runs."""

    result: Evaluation
    key: str

    @property
    def grid(self) -> Grid:
        incident = self.result.get_incident(0)
        grid = grid_repository.get_incident_grid(incident)
        incident.bind_to_grid(grid)
        return grid

    def get_scenario(self, index: int) -> Scenario:
        return Scenario(self.result.incidents[index].bind_to_grid(self.grid), self.grid, self.result.setup.rules)

    def get_run_references(self, index: int, policies: list[str]) -> list[str]:
        """Return a Compare reference for each policy's run of incident `index`.

        An unavailable run raises `InputError` for the first policy, and is skipped for the others.
        """
        refs = [self._get_run_reference(index, policies[0])]
        for name in policies[1:]:
            with suppress(InputError):
                refs.append(self._get_run_reference(index, name))
        return refs

    def make_trace_loader(self, index: int) -> Callable[[str], Trace]:
        """Return a function that maps a policy name to its scored trace of incident `index`.

        The function needs no visitor context, so a download thread can call it.
        """
        scenario, directory = self.get_scenario(index), get_run_directory(self.key)
        rate_limits.check_scenario_limits(*scenario)

        def load_trace(name: str) -> Trace:
            if name == "no_action" and name not in self.result.policies:
                return single_run.run(scenario.incident, grid=scenario.grid, rules=scenario.rules)
            return self.result.trace(scenario.incident.id, name, directory=directory, grid=scenario.grid)

        return load_trace

    def _get_run_reference(self, index: int, name: str) -> str:
        """Return a Compare reference to the recorded run of policy `name` on incident `index`.

        If a built-in policy still takes the same actions, return its name, so that the link works for other visitors.
        """
        with rate_limits.acquire_job_slot():
            recorded_trace = self.make_trace_loader(index)(name)
        spec = registry.get_policies().get(name)
        if spec and spec.is_builtin and not spec.uses_llm:
            current_trace = trace_repository.get_policy_trace(self.get_scenario(index), name)
            if _summarize_trace(current_trace) == _summarize_trace(recorded_trace):
                return name
        return trace_repository.store_recent_trace(recorded_trace)


def _summarize_trace(trace: Trace) -> object:
    """Return the status and the actions, with MW rounded to hide floating-point differences between CPUs."""
    actions = [action | {"mw": round(action.get("mw", 0), 4)} for action in trace.actions]
    return trace.status, actions


def open_evaluation(key: str) -> EvaluationView:
    """Load the saved evaluation `key`, or the bundled results if `key` is empty."""
    result = _load_saved_evaluation(EVALUATIONS.get_path(key)) if key else load_standard_evaluation()
    return EvaluationView(result, key)


def get_form_params(key: str) -> Params:
    """Return the form's URL parameters for evaluation `key`, with which another visitor can rerun it."""
    return dict(parse_qs(EVALUATIONS.get_entry(key).details.get("choice", "")))


def save_evaluation(result: Evaluation, form_params: Params | None = None) -> str:
    """Save `result` and return its key. Delete its run directory unless that holds LLM traces."""
    title = f"{format_heading(result)}: {', '.join(result.policies)}"
    details = {"choice": urlencode(form_params, doseq=True)} if form_params else {}
    key = EVALUATIONS.save_file(b"".join(serialize_gzip(result)), title, None, **details)
    if result.directory and any(policy.uses_model for policy in result.setup.policies):
        result.directory.rename(get_run_directory(key))
    elif result.directory:
        shutil.rmtree(result.directory)
    return key


def get_run_directory(key: str) -> Path:
    return visitor.get_visitor_directory() / RUN_DIRECTORIES[EVALUATIONS.name] / key


def evict_old_evaluations() -> None:
    """Delete all but the newest run directories on a shared server, because the store quota excludes them."""
    if visitor.is_shared():
        directories = sorted(get_run_directory("").glob("*"), key=lambda directory: directory.stat().st_mtime)
        for directory in directories[:-MAX_SHARED_RUN_DIRECTORIES]:
            shutil.rmtree(directory, ignore_errors=True)


@lru_cache(maxsize=4)
def _load_saved_evaluation(path: Path) -> Evaluation:
    return parse_evaluation(path, "The saved evaluation")
