"""Loading the runs that a Compare URL specifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gridcore.errors import GridcoreError
from gridcore.grid.catalog import load_bundled_grid
from gridcore.grid.model import Grid
from gridcore.report.bundled import BUNDLED_RUNS, list_bundled_replays
from gridcore.report.outcome import make_run_names
from gridcore.report.player.parts import MAX_RUNS
from gridcore.simulation.scenario import Scenario
from gridcore.studies.registry import list_offline_policies
from gridcore.traces.comparison import check_comparable
from gridcore.traces.model import Trace
from gridcore.ui.state import links, scenario_params
from gridcore.ui.state.links import PageLink
from gridcore.ui.state.run_snapshot import get_default_scenario
from gridcore.ui.state.url import SCENARIO_FIELDS, ScenarioUrlState, Tick
from gridcore.ui.storage import grid_repository, trace_repository


class CompareUrlState(ScenarioUrlState):
    """The Compare page's URL parameters. Each `run` is a policy name or a stored trace's reference."""

    page = "compare"
    grid_dependent_fields = (*SCENARIO_FIELDS, "run", "tick")

    run: tuple[str, ...] = ()
    tick: Tick | None = None
    view: Literal["compare", "present"] = "compare"


@dataclass(frozen=True)
class RunComparison:
    """The loaded runs, and the error messages for those that failed to load."""

    scenario: Scenario | None
    """The scenario on which the policy names in `refs` are run."""
    refs: list[str]
    traces: list[Trace]
    """One trace per item of `refs`, or empty if the traces are not comparable."""
    errors: list[str]
    is_presenting: bool

    @property
    def grid(self) -> Grid:
        return self.scenario.grid if self.scenario else grid_repository.get_grid()

    @property
    def verification_warnings(self) -> list[str]:
        runs = zip(make_run_names(self.traces), map(trace_repository.get_saved_trace_warning, self.refs), strict=False)
        return [f"{name}: {warning}" for name, warning in runs if warning]

    def make_link(self, refs: Sequence[str], tick: int | None = None) -> PageLink:
        """Return a Compare link to `refs` at `tick`."""
        needs_scenario = not refs or not all(map(is_stored_reference, refs))
        # `[""]` means no runs, whereas a link without `run` gets the default runs.
        return links.make_compare_link(self.scenario if needs_scenario else None, refs or [""], tick)

    def get_policy_name(self, ref: str) -> str | None:
        """Return the offline policy that reproduces the run `ref`, or None for a saved run or a fork."""
        name = trace_repository.get_trace(ref).label if ref.startswith("replay:") else ref
        return name if name in list_offline_policies() else None

    def make_control_room_link(self, ref: str) -> PageLink:
        if is_stored_reference(ref) or self.scenario is None:
            return links.make_replay_link(ref)
        return links.make_control_room_link(self.scenario, ref)


def is_stored_reference(ref: str) -> bool:
    """Return whether `ref` identifies a stored trace, such as `saved:<key>`, rather than a policy."""
    return ":" in ref


def load_comparison(state: CompareUrlState) -> RunComparison:
    """Load the runs in `state.run`. A run that fails to load is skipped and reported in `errors`."""
    errors, traces_by_ref, scenario = [], {}, None
    try:
        scenario = scenario_params.parse_scenario_params(state.get_scalar_params()) or _get_default_scenario(state)
    except GridcoreError as error:
        errors.append(str(error))
    requested_refs = list(dict.fromkeys(state.run)) or _get_default_runs(state, scenario)
    if len(requested_refs) > MAX_RUNS:
        errors.append(f"Compare shows {MAX_RUNS} runs at most, so the last ones are left out.")
    requested_refs = [ref for ref in requested_refs[:MAX_RUNS] if ref]
    # Load stored runs first: if the URL has no incident, the policies run on their scenario.
    for ref in sorted(requested_refs, key=lambda ref: not is_stored_reference(ref)):
        try:
            if is_stored_reference(ref):
                traces_by_ref[ref] = trace_repository.get_trace(ref)
                scenario = scenario or traces_by_ref[ref].scenario
            elif scenario:
                traces_by_ref[ref] = trace_repository.get_policy_trace(scenario, ref)
            elif not errors:
                errors.append("The link names policies but no incident. Choose one.")
        except GridcoreError as error:
            errors.append(str(error))
    refs = [ref for ref in requested_refs if ref in traces_by_ref]
    traces = [traces_by_ref[ref] for ref in refs]
    try:
        if traces:
            check_comparable(*traces)
    except GridcoreError as error:
        errors, traces = [*errors, str(error)], []
    is_presenting = bool(traces) and state.view == "present"
    return RunComparison(scenario, refs, traces, errors, is_presenting)


def _get_default_scenario(state: CompareUrlState) -> Scenario | None:
    """Return the grid's default scenario, or None if stored runs or the bundled replays supply one."""
    if any(map(is_stored_reference, state.run)):
        return None
    grid = grid_repository.get_grid(state.grid)
    return None if grid.fingerprint == load_bundled_grid().fingerprint else get_default_scenario(grid)


def _get_default_runs(state: CompareUrlState, scenario: Scenario | None) -> list[str]:
    if scenario or state.incident:
        return list(trace_repository.DEFAULT_COMPARISON_POLICIES)
    incident, policies = next(iter(BUNDLED_RUNS.items()))
    names = (f"{incident}.{policy}" for policy in policies)
    return [f"replay:{name}" for name in names if name in list_bundled_replays()]
