"""Incident lists for the pages, with each incident's no-action load loss and description."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from gridcore._utils.formatting import format_ids
from gridcore.errors import InputError
from gridcore.grid.catalog import load_bundled_grid
from gridcore.grid.model import Grid
from gridcore.scenarios.generators import INCIDENT_KINDS
from gridcore.scenarios.incident import Incident, rebind_incident
from gridcore.scenarios.suites import load_standard_suite
from gridcore.simulation.scenario import Scenario
from gridcore.studies.suite_generation import (
    DAMAGE_THRESHOLD_MW,
    compute_no_action_loss_mw,
    list_feasible_kinds,
    seeded_suite,
)
from gridcore.ui.storage import grid_repository, rate_limits

SEEDED_INCIDENT_COUNT = 40
# Limit on incident count times bus count: a list simulates each incident, at a cost that grows with the grid.
MAX_LISTED_BUS_RUNS = 120_000


class IncidentSummary(NamedTuple):
    """One row of an incident list."""

    scenario: Scenario
    lost_mw: float | None
    """The no-action load loss, or None if the run fails."""

    @property
    def is_damaging(self) -> bool:
        return self.lost_mw is None or self.lost_mw > DAMAGE_THRESHOLD_MW


@lru_cache(maxsize=8)
def has_standard_incidents(grid: Grid) -> bool:
    """Return whether `grid` is that of the standard suite, whichever buses are protected."""
    return grid_repository.has_same_origin(grid, load_bundled_grid())


@lru_cache(maxsize=8)
def get_default_incidents(grid: Grid) -> tuple[Incident, ...]:
    """Return the standard suite if `grid` is its grid, or else incidents generated from the first seeds."""
    if has_standard_incidents(grid):
        return tuple(rebind_incident(incident, grid) for incident in load_standard_suite())
    with rate_limits.acquire_job_slot():
        incidents = seeded_suite(SEEDED_INCIDENT_COUNT, grid) if list_feasible_kinds(grid) else []
    # Of the incidents that fault the same lines, only the first is retained.
    return tuple({incident.lines: incident for incident in reversed(incidents)}.values())


def summarize_incidents(incidents: tuple[Incident, ...], grid: Grid) -> list[IncidentSummary]:
    """Simulate the leading `incidents` until `MAX_LISTED_BUS_RUNS` is spent, and sort by descending load loss."""
    scenarios, remaining_bus_runs = [], MAX_LISTED_BUS_RUNS
    for incident in incidents:
        scenarios.append(scenario := resolve_scenario(incident, grid))
        rate_limits.check_scenario_limits(incident, scenario.grid)
        remaining_bus_runs -= max(len(scenario.grid.buses), 100)
        if remaining_bus_runs < 0:
            break
    return _summarize_scenarios(tuple(scenarios))


def select_featured_incident(summaries: list[IncidentSummary]) -> IncidentSummary:
    """Return the first damaging storm, the kind that needs no explanation, or else the first summary."""
    storms = (summary for summary in summaries if summary.scenario.incident.kind == "storm" and summary.is_damaging)
    return next(storms, summaries[0])


def resolve_scenario(incident: Incident, grid: Grid) -> Scenario:
    """Bind `incident` to `grid` if it is compatible, or else to the grid that it was saved for."""
    with suppress(InputError):
        return Scenario(incident.bind_to_grid(grid), grid)
    if incident.fingerprint or incident.grid not in (None, grid.name):
        grid = grid_repository.get_incident_grid(incident)
    return Scenario(incident.bind_to_grid(grid), grid)


def format_kind_title(incident: Incident) -> str:
    return INCIDENT_KINDS[incident.kind].title if incident.kind in INCIDENT_KINDS else incident.kind.capitalize()


def describe_incident(incident: Incident) -> str:
    return INCIDENT_KINDS[incident.kind].summary if incident.kind in INCIDENT_KINDS else describe_faults(incident)


def describe_faults(incident: Incident) -> str:
    """Return a sentence of the form `Faults: lines 4 and 5 at tick 0, line 9 at tick 2`."""
    lines_by_tick: dict[int, list[int]] = {}
    for fault in sorted(incident.faults, key=lambda fault: fault.tick):
        lines_by_tick.setdefault(fault.tick, []).append(fault.line)
    if not lines_by_tick:
        return "No line fails."
    if len(incident.faults) > 8:
        return f"{len(incident.lines)} lines fail, from tick {min(lines_by_tick)} to {max(lines_by_tick)}."
    parts = (f"{format_ids('line', lines)} at tick {tick}" for tick, lines in lines_by_tick.items())
    return f"Faults: {', '.join(parts)}."


@lru_cache(maxsize=16)
def _summarize_scenarios(scenarios: tuple[Scenario, ...]) -> list[IncidentSummary]:
    with rate_limits.acquire_job_slot():
        losses_mw = [compute_no_action_loss_mw(scenario.incident, scenario.grid) for scenario in scenarios]
    return sorted(
        map(IncidentSummary, scenarios, losses_mw, strict=True), key=lambda summary: -(summary.lost_mw or 0.0)
    )
