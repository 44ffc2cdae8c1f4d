"""Export, upload and deletion of evaluations."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore.errors import InputError
from gridcore.report.evaluation_charts import rank_incidents_with_loss
from gridcore.studies.evaluation.storage import parse_evaluation, serialize_evaluation
from gridcore.traces.model import Trace
from gridcore.ui.components import widgets
from gridcore.ui.components.delete import show_delete_button
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.storage import rate_limits
from gridcore.ui.storage.visitor import is_shared
from gridcore.ui.views.benchmark import storage
from gridcore.ui.views.benchmark.launcher import MAX_RUNS, MAX_SHARED_RUNS
from gridcore.ui.views.benchmark.results import select_evaluation

# Every pair of policies is compared, so the cost is quadratic.
MAX_SHARED_POLICIES = 20
EXPORT_FORMATS = (
    ("Every run, as CSV", ".csv", "text/csv"),
    ("The tables, as Markdown", ".md", "text/markdown"),
    ("Everything, as JSON", ".json", "application/json"),
)


def show_file_menu(evaluation: storage.EvaluationView) -> None:
    result, stem = evaluation.result, make_file_name(f"benchmark {evaluation.result.setup.suite}")
    if menu := widgets.show_menu("Export or open", icon=":material/download:"):
        with menu.container(width=320):
            for label, suffix, mime in EXPORT_FORMATS:
                data = rate_limits.defer_with_job_slot(partial(serialize_evaluation, result, stem + suffix))
                st.download_button(label, data, stem + suffix, mime, on_click="ignore", width="stretch")
            show_file_uploader("Open results saved as JSON", _save_uploaded_evaluation, select_evaluation)
            if evaluation.key:
                delete = partial(_delete_evaluation, evaluation.key)
                show_delete_button("Delete these results", evaluation.key, delete, width="stretch")
    st.download_button(
        "Briefing",
        rate_limits.defer_with_job_slot(partial(_build_briefing, evaluation, _make_example_loader(evaluation))),
        f"{stem}.html",
        "text/html",
        icon=":material/description:",
        type="primary",
        on_click="ignore",
        help="One file that opens anywhere, with these results and a replay of the worst incident.",
    )


def _delete_evaluation(key: str) -> None:
    storage.EVALUATIONS.move_to_trash(key)
    select_evaluation("")


def _save_uploaded_evaluation(data: bytes, name: str) -> str:
    result = parse_evaluation(data, name, MAX_SHARED_RUNS if is_shared() else MAX_RUNS)
    rate_limits.check_quota(len(result.policies), MAX_SHARED_POLICIES, "policies")
    return storage.save_evaluation(result)


def _make_example_loader(evaluation: storage.EvaluationView) -> Callable[[str], Trace] | None:
    """Return a trace loader for the incident with the largest `no_action` loss, or None if it is unavailable."""
    with suppress(InputError):
        for index in rank_incidents_with_loss(evaluation.result)[:1]:
            return evaluation.make_trace_loader(index)
    return None


def _build_briefing(evaluation: storage.EvaluationView, load_trace: Callable[[str], Trace] | None) -> bytes:
    from gridcore.report.evaluation_briefing import build_evaluation_briefing

    traces = []
    if load_trace:
        for name in dict.fromkeys(["no_action", *evaluation.result.ranking[1::-1]]):
            with suppress(InputError):
                traces.append(load_trace(name))
    return build_evaluation_briefing(evaluation.result, traces)
