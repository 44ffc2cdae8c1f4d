"""The incident that a tab is editing, stored in the URL."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import streamlit as st

from gridcore._utils.serialization import validate_model
from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident, rebind_incident
from gridcore.simulation.scenario import Scenario
from gridcore.ui.state.scenario_params import make_scenario_params, parse_scenario_params
from gridcore.ui.state.tab import get_state, set_state
from gridcore.ui.views.incidents.url_state import IncidentsUrlState

DEFAULT_NAME = "my incident"


@dataclass
class IncidentDraft:
    """A mutable incident, validated by `to_incident`."""

    name: str = DEFAULT_NAME
    demand_pct: float = 100.0
    ticks: dict[int, int] = field(default_factory=dict)
    """The fault tick, by line id."""

    @classmethod
    def from_incident(cls, incident: Incident) -> IncidentDraft:
        # If a line faults more than once, only its earliest fault has an effect.
        ticks: dict[int, int] = {}
        for fault in incident.faults:
            ticks[fault.line] = min(fault.tick, ticks.get(fault.line, fault.tick))
        return cls(incident.id, round(100 * incident.demand, 7), ticks)

    def add_fault(self, line: int) -> None:
        self.ticks.setdefault(line, max(self.ticks.values(), default=0))

    def remove_fault(self, line: int) -> None:
        self.ticks.pop(line, None)

    def toggle_fault(self, line: int) -> None:
        (self.remove_fault if line in self.ticks else self.add_fault)(line)

    def to_incident(self, grid: Grid) -> Incident:
        faults = [{"line": line, "tick": tick} for line, tick in self.ticks.items()]
        name, demand = self.name.strip() or DEFAULT_NAME, round(self.demand_pct / 100, 9)
        fields = {"id": name, "demand": demand, "faults": faults}
        return validate_model(Incident, fields, "This").bind_to_grid(grid)


def load_draft(state: IncidentsUrlState, grid: Grid) -> IncidentDraft:
    """Return a draft of the URL's incident, or else of the last one built on a grid named `grid.name`."""
    incidents = st.session_state.setdefault("built_incidents", {})
    if state.faults and (scenario := parse_scenario_params(state.get_scalar_params())):
        incidents[grid.name] = scenario.incident
        return IncidentDraft.from_incident(scenario.incident)
    if grid.name in incidents:
        with suppress(InputError):  # A different grid may have the same name.
            draft = IncidentDraft.from_incident(rebind_incident(incidents[grid.name], grid))
            write_draft_to_url(draft, grid)
            return draft
    return IncidentDraft()


def write_draft_to_url(draft: IncidentDraft, grid: Grid, *, push: bool = False) -> None:
    params = make_scenario_params(Scenario(draft.to_incident(grid), grid)) | {"view": "build"}
    set_state(IncidentsUrlState.from_params(params), push=push)


def update_draft(grid: Grid, change: Callable[[IncidentDraft], object]) -> None:
    """Apply `change` to the current draft. An invalid result leaves the draft as it was."""
    draft = load_draft(get_state(IncidentsUrlState), grid)
    change(draft)
    write_draft_to_url(draft, grid)


def edit_copy(scenario: Scenario) -> None:
    """Open the builder on a copy of `scenario.incident`."""
    draft = IncidentDraft.from_incident(scenario.incident)
    draft.name = f"{draft.name:.190} (edited)"
    write_draft_to_url(draft, scenario.grid, push=True)
