"""`evaluate`: validating its arguments, dispatching the pending runs, and running the robustness variants."""

import logging
import os
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from gridcore._utils.arrays import BoolArray
from gridcore._utils.executors import ExecutorLike, TaskSerializationError, get_worker_count, open_process_pool
from gridcore._utils.files import StrPath, write_file
from gridcore._utils.formatting import make_unique_name
from gridcore._utils.timeouts import TIMEOUT_MESSAGE
from gridcore.agent.policy import apply_model_settings
from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.llm.settings import ModelSettings
from gridcore.policies.protocol import PolicySpec
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import STANDARD_SUITE, IncidentLike
from gridcore.scenarios.suites import suite as load_suite
from gridcore.simulation.rules import Rules, RulesLike, load_rules
from gridcore.studies import registry
from gridcore.studies.evaluation.dependencies import DependencyTracker
from gridcore.studies.evaluation.fingerprints import InitialState, compute_suite_fingerprint, track_initial_state
from gridcore.studies.evaluation.journal import (
    ROBUSTNESS_FILE,
    VARIANTS_DIRECTORY,
    RunJournal,
    make_evaluation_path,
    open_journal,
)
from gridcore.studies.evaluation.llm_runner import estimate_suite_tokens, run_llm_policies
from gridcore.studies.evaluation.records import MAX_POLICIES, MAX_REPEATS, EvaluationSetup, RobustnessVariant
from gridcore.studies.evaluation.robustness import VARIANT_COUNT, iterate_variants, summarize_variant
from gridcore.studies.evaluation.run_table import RunTable
from gridcore.studies.evaluation.scheduler import BatchScheduler
from gridcore.studies.evaluation.storage import Evaluation
from gridcore.studies.evaluation.worker import BatchResult, RunTask, RunWorker, load_kernels
from gridcore.studies.registry import PolicyLike
from gridcore.studies.single_run import resolve_grid
from gridcore.version import __version__

logger = logging.getLogger(__name__)

CountCallback = Callable[[int, int], None]
ProgressCounter = Callable[[int], None]
"""Called with the number of runs that have finished since the previous call."""

# The work of a run is its grid's branch count, at about 16 microseconds per unit. The planner's search is bounded,
# and adds this constant.
PLANNER_WORK = 5_000
# By default, worker processes are used above this total work (about 8 s). Below it, they cost more than they save.
MIN_PARALLEL_WORK = 500_000


def _resolve_policies(policies: PolicyLike | Iterable[PolicyLike] | None) -> tuple[list[PolicySpec], bool]:
    """Return uniquely named specs, and whether any policy is a `file.py:name` or `module:name` reference."""
    if policies is None:
        policies = registry.list_offline_policies()
    elif isinstance(policies, str):
        policies = [name.strip() for name in policies.split(",") if name.strip()]
    policies = list(policies) if isinstance(policies, Iterable) else [policies]
    if not 1 <= len(policies) <= MAX_POLICIES:
        raise InputError(f"An evaluation takes 1 to {MAX_POLICIES} policies, not {len(policies)}.")
    specs: dict[str, PolicySpec] = {}
    for index, policy in enumerate(policies):
        if isinstance(policy, str) and policy in policies[:index]:
            continue
        spec = registry.resolve_policy(policy)
        name = make_unique_name(spec.name, specs)
        specs[name] = replace(spec, name=name)
    return list(specs.values()), any(isinstance(policy, str) and ":" in policy for policy in policies)


@dataclass(frozen=True)
class EvaluationRequest:
    """The resolved arguments of `evaluate`. Each robustness variant runs a modified copy."""

    suite_name: str
    incidents: Sequence[Incident]
    grid: Grid
    rules: Rules
    specs: Sequence[PolicySpec]
    repeats: int
    workers: int | None
    executor: ExecutorLike
    isolate: bool
    """Whether to run the policies in worker processes when `workers` is None."""
    settings: ModelSettings
    initial_state: InitialState

    @property
    def uses_workers(self) -> bool:
        """Whether the arguments require an executor, regardless of the amount of work."""
        return self.executor is not None or (self.isolate if self.workers is None else self.workers > 1)

    def is_worth_parallelizing(self, run_counts: ArrayLike) -> bool:
        """Return whether to default to every core: `run_counts` runs, by policy, exceed `MIN_PARALLEL_WORK`."""
        work_per_run = [len(self.grid.branches) + PLANNER_WORK * (spec.name == "planner") for spec in self.specs]
        total_work = np.multiply(work_per_run, run_counts).sum()
        return self.workers is None and total_work > MIN_PARALLEL_WORK and get_worker_count() > 1

    def run_pass(
        self, directory: Path, resume: bool, report_progress: ProgressCounter, confirm: CountCallback | None = None
    ) -> Evaluation:
        """Execute every run that is pending in `directory`, and return the evaluation without robustness variants."""
        setup = self._build_setup()
        with open_journal(directory, setup, self.incidents, resume, self.initial_state.generators) as journal:
            run_table = journal.run_table
            # A timeout depends on the machine and on `decision_timeout`, so resuming repeats those runs.
            run_table.discard_failures(TIMEOUT_MESSAGE)
            llm_tasks = list(self._iterate_tasks(run_table, uses_llm=True))
            if llm_tasks and confirm:
                incidents = [task.incident for task in llm_tasks]
                confirm(len(llm_tasks), estimate_suite_tokens(incidents, self.grid, self.rules, self.settings))
            report_progress(run_table.offsets.size - int(self._get_pending_mask(run_table).sum()))
            # LLM policies run first, so that an invalid API key fails early.
            if llm_tasks:
                worker = self._make_worker(uses_llm=True)
                run_llm_policies(worker, llm_tasks, journal, self.settings, self.workers, report_progress)
            self._run_offline_policies(journal, report_progress)
        return Evaluation(setup, self.incidents, run_table, directory, self.grid)

    def _build_setup(self) -> EvaluationSetup:
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise InputError(f"repeats must be 1 to {MAX_REPEATS}, not {self.repeats}.")
        for incident in self.incidents:
            try:
                incident.bind_to_grid(self.grid)
            except InputError as error:
                message = str(error)
                if repr(incident.id) not in message:
                    message = f"Incident {incident.id!r}: {message}"
                if incident.fingerprint not in (None, self.grid.fingerprint):
                    message += " Seed a suite for this grid with `gridcore suite`."
                raise InputError(message) from None
        return EvaluationSetup(
            product_version=__version__,
            suite=self.suite_name,
            suite_fingerprint=compute_suite_fingerprint(self.incidents),
            grid=self.grid.name,
            grid_fingerprint=self.grid.fingerprint,
            rules=self.rules,
            repeats=self.repeats,
            policies=tuple(self.initial_state.policies[spec.name] for spec in self.specs),
        )

    def _run_offline_policies(self, journal: RunJournal, report_progress: ProgressCounter) -> None:
        def save_batch(batch: BatchResult) -> None:
            journal.add_dependencies(batch.dependencies)
            journal.append_records(batch.records)
            report_progress(len(batch.records))

        pending_counts = (self._get_pending_mask(journal.run_table) & ~self._llm_mask).sum((0, 2))
        iterate_pending = partial(self._iterate_tasks, journal.run_table, uses_llm=False)
        scheduler = BatchScheduler(self._make_worker(uses_llm=False), iterate_pending, save_batch)
        if self.uses_workers and pending_counts.any():
            scheduler.run_on_executor(self.workers, self.executor)
        elif self.is_worth_parallelizing(pending_counts):
            with _fall_back_if_unpicklable():
                scheduler.run_on_executor(None, None)
        scheduler.run_in_process()

    def _make_worker(self, uses_llm: bool) -> RunWorker:
        specs = {spec.name: spec for spec in self.specs if spec.uses_llm == uses_llm}
        is_builtin = all(spec.is_builtin for spec in specs.values())
        tracker = None if is_builtin else DependencyTracker(self.initial_state.generators)
        return RunWorker(self.grid, self.rules, specs, tracker)

    @property
    def _llm_mask(self) -> BoolArray:
        return np.array([[spec.uses_llm] for spec in self.specs])

    def _get_pending_mask(self, run_table: RunTable) -> BoolArray:
        """Return the mask of runs to execute. It includes failed LLM runs, whose likely cause is the provider."""
        return np.where(self._llm_mask, np.isnan(run_table.metrics["lost_mw"]), run_table.offsets < 0)

    def _iterate_tasks(self, run_table: RunTable, uses_llm: bool) -> Iterator[RunTask]:
        """Yield the pending tasks grouped by incident, so that each floor is computed once."""
        is_pending = self._get_pending_mask(run_table) & (self._llm_mask == uses_llm)
        for incident, mask in zip(self.incidents, is_pending, strict=True):
            for policy_index, repeat in np.argwhere(mask).tolist():
                yield RunTask(incident, self.specs[policy_index].name, repeat)


def evaluate(
    suite: StrPath | Incident | Iterable[IncidentLike] = STANDARD_SUITE,
    policies: PolicyLike | Iterable[PolicyLike] | None = None,
    *,
    grid: StrPath | Grid | None = None,
    rules: RulesLike = None,
    workers: int | None = None,
    executor: ExecutorLike = None,
    repeats: int = 1,
    robustness: bool = False,
    settings: ModelSettings | None = None,
    decision_timeout: float | None = None,
    out: StrPath | None = None,
    resume: StrPath | None = None,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    confirm: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Run every incident of a suite under every policy, and score the policies.

    Each run is saved as it finishes. A policy that fails raises nothing: its run is recorded as failed, and the
    policy is unranked.

    Args:
        suite: `"standard"`, a suite file's path, an incident, or an iterable of incidents or incident ids.
        policies: One or more built-in names, `file.py:name` or `module:name` references, functions or classes. A
            string may list several, separated by commas. Defaults to every registered policy that calls no LLM.
        grid: A `Grid`, a bundled grid's name or a grid file's path. Defaults to the first incident's grid.
        rules: A `Rules` object, or a dict or JSON file of the fields to change. Defaults to `Rules()`.
        workers: The number of concurrent runs. By default, offline policies run in the calling process, unless the
            run count and the grid size justify a process per core, or a policy is a `file.py:name` or
            `module:name` reference. LLM policies always run in the calling process, by default on four threads.
        executor: A `concurrent.futures` executor, a Dask client or a Dask scheduler's address.
        repeats: The number of runs of each incident and policy, from 1 to 100, for nondeterministic policies.
        robustness: Whether to repeat the offline policies' runs under eight variants of the rules and the demand.
        settings: The model, API key and budgets of the agent policies.
        decision_timeout: The time limit in seconds for each decision of a user-defined policy. Defaults to 60.
        out: A new or empty directory for the runs. The default is a new one in the user's data directory, which is
            deleted when the result is garbage-collected, unless the evaluation was interrupted or used an LLM.
        resume: The directory of an interrupted evaluation to continue. The suite, grid, rules, repeats and policies
            must be unchanged.
        name: The suite's name in reports.
        progress: Called with the number of finished runs and the total.
        confirm: Called before the first LLM run, with the number of LLM runs and their estimated total tokens. It
            can raise an exception to cancel the evaluation.

    Returns:
        The scores, comparisons and runs.

    Raises:
        InputError: An argument is invalid, `out` is not empty, or `resume` holds a different evaluation.
        GridcoreError: The provider rejects the API key, or a policy cannot be sent to the requested workers.
    """
    if out is not None and resume is not None and Path(out).resolve() != Path(resume).resolve():
        raise InputError(f"--out ({out}) and --resume ({resume}) are different directories. Pass only one.")
    if workers is not None:
        get_worker_count(workers)  # Validates it.
    specs, isolate = _resolve_policies(policies)
    if robustness and all(spec.uses_llm for spec in specs):
        raise InputError("robustness requires at least one policy that calls no LLM.")
    settings, uses_llm = settings or ModelSettings(), any(spec.uses_llm for spec in specs)
    if uses_llm:
        settings.check_credentials()
    incidents = load_suite(suite)
    grid, rules = resolve_grid(incidents[0], grid), load_rules(rules)
    specs = [apply_model_settings(spec, settings).replace_timeout(decision_timeout) for spec in specs]
    name = name or (Path(suite).name if isinstance(suite, str | os.PathLike) else "own suite")
    directory = Path(resume or out or make_evaluation_path()).expanduser().resolve()
    with track_initial_state(specs, directory) as initial_state, _add_resume_note(directory):
        request = EvaluationRequest(
            name, incidents, grid, rules, specs, repeats, workers, executor, isolate, settings, initial_state
        )
        if not request.uses_workers:
            load_kernels([spec.name for spec in specs])
        start_time = perf_counter()
        report_progress = _make_progress_counter(request, robustness, progress)
        result = request.run_pass(directory, resume is not None, report_progress, confirm)
        if robustness:
            result.robustness = _check_robustness(request, result, directory, report_progress)
    result.seconds = perf_counter() - start_time
    if out is None and resume is None and not uses_llm:
        weakref.finalize(result, shutil.rmtree, directory, ignore_errors=True)
    return result


def _check_robustness(
    request: EvaluationRequest, base: Evaluation, directory: Path, report_progress: ProgressCounter
) -> list[RobustnessVariant]:
    """Run each variant without the LLM policies, for which each would cost as many tokens as `base`."""
    request = replace(request, specs=[spec for spec in request.specs if not spec.uses_llm])
    policy_names = [spec.name for spec in request.specs]

    def run_variants(executor: ExecutorLike, workers: int | None) -> list[RobustnessVariant]:
        variants = [summarize_variant("base", "As evaluated", base, base, policy_names)]
        for key, label, rules, incidents in iterate_variants(request.rules, request.incidents):
            path = directory / VARIANTS_DIRECTORY / key
            variant_request = replace(request, rules=rules, incidents=incidents, executor=executor, workers=workers)
            result = variant_request.run_pass(path, path.exists(), report_progress)
            variants.append(summarize_variant(key, label, result, base, policy_names))
        write_file(directory / ROBUSTNESS_FILE, to_json(variants, indent=1), overwrite=True)
        return variants

    run_count = VARIANT_COUNT * len(request.incidents) * request.repeats
    if request.executor is None and (request.uses_workers or request.is_worth_parallelizing(run_count)):
        # The passes share one pool, so that the workers start once.
        with _fall_back_if_unpicklable(), open_process_pool(request.workers) as pool:
            return run_variants(pool, get_worker_count(request.workers))
    return run_variants(request.executor, request.workers)


def _make_progress_counter(
    request: EvaluationRequest, robustness: bool, progress: CountCallback | None
) -> ProgressCounter:
    """Return a function that accumulates finished runs over all passes, and calls `progress` with the sum."""
    runs_per_policy, finished_count = len(request.incidents) * request.repeats, 0
    offline_count = sum(not spec.uses_llm for spec in request.specs)
    total = runs_per_policy * (len(request.specs) + robustness * VARIANT_COUNT * offline_count)

    def report_progress(count: int) -> None:
        nonlocal finished_count
        finished_count += count
        if progress:
            progress(finished_count, total)

    return report_progress


@contextmanager
def _fall_back_if_unpicklable() -> Iterator[None]:
    try:
        yield
    except TaskSerializationError as error:
        logger.info("Not using the default process pool: %s", error)


@contextmanager
def _add_resume_note(directory: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not isinstance(error, InputError) and directory.exists():
            error.add_note(f"The finished runs are saved. To continue, pass resume={str(directory)!r}.")
        raise
