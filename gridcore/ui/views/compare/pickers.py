"""Pickers for the grid, the incident and the runs. Each change pushes a browser history entry."""

import streamlit as st

from gridcore._utils.formatting import make_labels_distinct
from gridcore.grid.model import Grid
from gridcore.report.player.parts import MAX_RUNS
from gridcore.simulation.scenario import Scenario
from gridcore.studies.registry import list_offline_policies
from gridcore.ui.components import grid_picker, widgets
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state import links, scenario_params
from gridcore.ui.state.links import PageLink
from gridcore.ui.state.tab import queue_toast, update_state
from gridcore.ui.storage import trace_repository
from gridcore.ui.storage.incident_catalog import get_default_incidents
from gridcore.ui.views.compare.comparison import RunComparison, is_stored_reference


def pick_grid(comparison: RunComparison) -> None:
    scenario, policies = comparison.scenario, [comparison.get_policy_name(ref) for ref in comparison.refs]

    def rerun_policies(grid: Grid) -> None:
        if scenario:
            links.make_compare_link(scenario.rebind_grid(grid), [*filter(None, policies)] or [""]).follow_link()
        else:
            update_state(grid=scenario_params.get_grid_param(grid))

    lock_reason = (
        "Uploads, saved runs and forks were recorded with these settings. Remove them from the "
        "runs to change the ratings or the protected buses."
    )
    grid_picker.pick_grid(comparison.grid, rerun_policies, lock_reason if None in policies else None)


def pick_incident(comparison: RunComparison) -> None:
    scenario, grid = comparison.scenario, comparison.grid
    incidents = {incident.id: incident for incident in get_default_incidents(grid)}
    if scenario:
        incidents[scenario.incident.id] = scenario.incident

    def open_incident(name: str) -> None:
        new_scenario = scenario._replace(incident=incidents[name]) if scenario else Scenario(incidents[name], grid)
        # A stored run is tied to its incident, but its policy can run on the new one.
        names = [trace_repository.get_trace(ref).label if is_stored_reference(ref) else ref for ref in comparison.refs]
        policies = [name for name in dict.fromkeys(names) if name in list_offline_policies()]
        refs = policies if len(policies) > 1 else trace_repository.DEFAULT_COMPARISON_POLICIES
        _replace_runs(comparison, links.make_compare_link(new_scenario, refs))

    widgets.show_selectbox(
        "Incident",
        sorted(incidents, key=lambda name: (name.rstrip("0123456789"), len(name), name)),
        scenario.incident.id if scenario else None,
        open_incident,
        placeholder="Choose an incident",
        icon=":material/bolt:",
        label_visibility="collapsed",
        width=165,
    )


def pick_runs(comparison: RunComparison) -> None:
    with st.container(key="compare_runs"):
        widgets.show_multiselect(
            "Runs",
            _build_run_titles(comparison),
            comparison.refs,
            lambda refs: comparison.make_link(refs).follow_link(),
            max_selections=MAX_RUNS,
            wrap=True,
            placeholder="Add policies, saved runs or replays",
            label_visibility="collapsed",
        )


def upload_runs(comparison: RunComparison) -> None:
    def add_runs(*added_refs: str) -> None:
        # Drop runs of other incidents, which are not comparable with the uploads.
        first_trace = trace_repository.get_trace(added_refs[0])
        runs = zip(comparison.refs, comparison.traces, strict=False)
        retained_refs = [ref for ref, trace in runs if trace.incident == first_trace.incident and ref not in added_refs]
        max_retained = max(MAX_RUNS - len(added_refs), 0)
        _replace_runs(comparison, comparison.make_link([*retained_refs[:max_retained], *added_refs]))

    show_file_uploader(
        "Add trace files", trace_repository.upload_trace, add_runs, type=["json", "gz"], accept_multiple_files=True
    )


def _replace_runs(comparison: RunComparison, link: PageLink) -> None:
    """Follow `link`, and queue a toast if it drops a run that no policy can reproduce."""
    link.follow_link()
    if any(ref not in link.params["run"] and not comparison.get_policy_name(ref) for ref in comparison.refs):
        queue_toast("The earlier runs are kept. Your browser's Back returns to them.", "undo")


def _build_run_titles(comparison: RunComparison) -> dict[str, str]:
    """Return titles by reference: the current runs, the policies, then stored runs that duplicate neither."""
    incident = comparison.scenario.incident if comparison.scenario else None
    titles = {}
    for ref in comparison.refs:
        trace = trace_repository.get_trace(ref) if is_stored_reference(ref) else None
        prefix = "" if trace is None or trace.incident == incident else f"{trace.incident.id} · "
        titles[ref] = prefix + trace.label if trace else ref
    policies = list_offline_policies() if incident else []
    replay_titles = {titles[ref] for ref in titles if ref.startswith("replay:")}
    titles |= {name: name for name in policies if name not in replay_titles}
    duplicate_refs = {f"replay:{incident.id}.{name}" for name in policies if incident}
    for ref, title in trace_repository.list_traces():
        if ref not in duplicate_refs:
            titles.setdefault(ref, f"{'Saved' if ref.startswith('saved:') else 'Replay'}: {title}")
    return make_labels_distinct(titles)
