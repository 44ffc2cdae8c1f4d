"""Running LLM policies on threads of the calling process, so that the API key never leaves it."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from importlib import import_module
from random import Random
from statistics import fmean
from threading import Event

from gridcore._utils.executors import run_tasks
from gridcore.agent import estimate
from gridcore.agent.policy import apply_model_settings
from gridcore.errors import FatalRunError, SolverError
from gridcore.grid.model import Grid
from gridcore.llm.settings import ModelSettings
from gridcore.policies.runner import run_policy
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.studies.evaluation.journal import RunJournal
from gridcore.studies.evaluation.worker import RunTask, RunWorker
from gridcore.traces.recorder import RecordingSimulator

DEFAULT_THREAD_COUNT = 4
ESTIMATE_SAMPLE_SIZE = 50


def estimate_suite_tokens(
    incidents: Sequence[Incident], grid: Grid, rules: Rules, settings: ModelSettings | None
) -> int:
    """Estimate the total tokens for one run of each of `incidents`, from a sample of them."""
    sample = Random(0).sample(incidents, min(len(incidents), ESTIMATE_SAMPLE_SIZE))
    mean_tokens = fmean(estimate.estimate_tokens(incident, grid, rules, settings) for incident in sample)
    return round(mean_tokens * len(incidents))


def run_llm_policies(
    worker: RunWorker,
    tasks: Iterable[RunTask],
    journal: RunJournal,
    settings: ModelSettings,
    workers: int | None,
    report_progress: Callable[[int], None],
) -> None:
    """Run `tasks` concurrently. Each thread saves its own run, so none is lost if another raises a fatal error."""
    if not settings.program:
        import_module("gridcore.llm.providers.anthropic_api")  # Exclude this slow import from the decision times.
    stop_event = Event()
    settings = replace(settings, stop_event=stop_event)

    def run_task(task: RunTask) -> int:
        if stop_event.is_set():
            return 0
        simulator = RecordingSimulator(task.incident, worker.grid, worker.rules)
        try:
            with suppress(SolverError):  # From computing the floor. `_save_run` gets it again and records it.
                run_policy(simulator, apply_model_settings(worker.specs[task.policy], settings))
        except FatalRunError:
            stop_event.set()
            raise
        finally:
            _save_run(worker, task, simulator, journal)
        return 1

    thread_count = workers or DEFAULT_THREAD_COUNT
    with ThreadPoolExecutor(thread_count) as executor:
        try:
            with closing(run_tasks(run_task, tasks, workers=thread_count, executor=executor)) as counts:
                for count in counts:
                    report_progress(count)
        finally:
            stop_event.set()


def _save_run(worker: RunWorker, task: RunTask, simulator: RecordingSimulator, journal: RunJournal) -> None:
    try:
        trace = simulator.trace()
    except SolverError as error:
        journal.append_records([task.make_failure_record(str(error))])
        return
    # Incident and policy names are arbitrary text, so the path contains neither.
    trace_path = f"traces/{secrets.token_hex(6)}.json.gz"
    trace.save(journal.directory / trace_path)
    journal.append_records([worker.make_record(task, trace, trace_path)])
