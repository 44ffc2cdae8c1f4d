"""Running the configured evaluation. Only a click on Run starts it."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from time import monotonic

import streamlit as st

from gridcore.errors import GridcoreError, InputError
from gridcore.llm.settings import ModelSettings
from gridcore.studies import registry
from gridcore.studies.evaluation import evaluate
from gridcore.studies.evaluation.llm_runner import estimate_suite_tokens
from gridcore.studies.evaluation.robustness import VARIANT_COUNT
from gridcore.ui.components import model_key
from gridcore.ui.components.delete import show_delete_button
from gridcore.ui.storage import rate_limits, trash, usage_counts
from gridcore.ui.storage.visitor import is_shared
from gridcore.ui.views.benchmark import storage
from gridcore.ui.views.benchmark.form import EvaluationForm

MAX_RUNS = 100_000
MAX_SHARED_RUNS = 2_500
MAX_SHARED_RUN_BUSES = 400_000
MAX_SHARED_LLM_RUNS = 150
MAX_SHARED_SECONDS = 120
REDRAW_INTERVAL_SECONDS = 0.15
INTERRUPTION_HINT = "Changing anything stops the work, and keeps the finished runs."


def show_launcher(form: EvaluationForm) -> str | None:
    """Show the Run button, and evaluate `form` on a click. Return the saved evaluation's key, or else None."""
    run_count = _count_allowed_runs(form)
    settings = model_key.prompt_for_api_key() if form.llm_policies else None
    identity = form.grid.fingerprint, form.params, settings and settings.get_identity()
    directory = storage.get_run_directory(sha256(repr(identity).encode()).hexdigest()[:16])
    with st.container(horizontal=True, vertical_alignment="center"):
        needs_key = bool(form.llm_policies) and settings is None
        is_clicked = st.button("Run", icon=":material/play_arrow:", type="primary", disabled=needs_key)
        st.caption(_describe_cost(form, run_count, settings), width="content")
        if directory.exists():
            st.caption("This was interrupted. Run goes on from its finished runs.", width="content")
            title = f"the finished runs of {form.title}"
            discard = partial(trash.move_to_trash, storage.EVALUATIONS.name, title, [directory])
            show_delete_button("Discard them", directory.name, discard, type="tertiary")
    if not is_clicked:
        return None
    with rate_limits.acquire_job_slot():
        progress, incidents = _make_progress_bar(), form.load_incidents()
        for incident in incidents:
            rate_limits.check_scenario_limits(incident, form.grid, form.rules)
        storage.evict_old_evaluations()
        result = evaluate(
            incidents,
            [registry.get_policy(name) for name in form.policies],
            name=form.title,
            grid=form.grid,
            rules=form.rules,
            repeats=form.numbers["repeats"],
            robustness=form.robustness,
            settings=settings,
            workers=1 if is_shared() else None,
            out=directory,
            resume=directory if directory.exists() else None,
            progress=progress,
        )
        usage_counts.increment_count("runs", run_count)
        return storage.save_evaluation(result, form.params)


def _count_allowed_runs(form: EvaluationForm) -> int:
    """Return the number of runs in `form`. Raise an error if it has no policy or exceeds a limit."""
    if not form.policies:
        raise InputError("Choose at least one policy.")
    runs_per_policy, llm_policy_count = form.incident_count * form.numbers["repeats"], len(form.llm_policies)
    pass_count = 1 + VARIANT_COUNT * form.robustness
    run_count = runs_per_policy * (llm_policy_count + pass_count * (len(form.policies) - llm_policy_count))
    max_shared_runs = min(MAX_SHARED_RUNS, MAX_SHARED_RUN_BUSES // len(form.grid.buses))
    rate_limits.check_quota(run_count, max_shared_runs, "runs on this grid")
    rate_limits.check_quota(runs_per_policy * llm_policy_count, MAX_SHARED_LLM_RUNS, "runs of a model")
    if run_count > MAX_RUNS:
        raise InputError(f"That is {run_count:,} runs, and the page takes {MAX_RUNS:,}. Use gridcore evaluate.")
    return run_count


def _describe_cost(form: EvaluationForm, run_count: int, settings: ModelSettings | None) -> str:
    if not form.llm_policies:
        return f"{run_count:,} runs."
    llm_run_count = form.incident_count * form.numbers["repeats"] * len(form.llm_policies)
    with rate_limits.acquire_job_slot():
        token_count = estimate_suite_tokens(form.load_incidents(), form.grid, form.rules, settings)
    token_count = token_count * llm_run_count // form.incident_count
    return f"{run_count:,} runs. {llm_run_count:,} of them call the model, for an estimated **{token_count:,} tokens**."


def _make_progress_bar() -> Callable[[int, int], None]:
    """Show a progress bar and return its callback, which also enforces a shared server's time limit."""
    progress_bar, start_time = st.progress(0.0, "Starting…"), monotonic()
    last_redraw_time = start_time

    def report_progress(completed: int, total: int) -> None:
        nonlocal last_redraw_time
        if is_shared() and monotonic() > start_time + MAX_SHARED_SECONDS and completed < total:
            raise GridcoreError(
                f"This shared server works for {MAX_SHARED_SECONDS} seconds at a time. The "
                f"{completed:,} finished runs are kept: press Run to go on."
            )
        if monotonic() > last_redraw_time + REDRAW_INTERVAL_SECONDS:
            last_redraw_time = monotonic()
            progress_bar.progress(completed / total, f"{completed:,} of {total:,} runs. {INTERRUPTION_HINT}")

    return report_progress
