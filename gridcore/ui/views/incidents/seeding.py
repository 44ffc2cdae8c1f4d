"""The form that generates an incident from a kind and a seed."""

from functools import partial

import streamlit as st

from gridcore.grid.model import Grid
from gridcore.scenarios.generators import INCIDENT_KINDS, MAX_SEED, seeded_incident
from gridcore.simulation.scenario import Scenario
from gridcore.ui.components import widgets
from gridcore.ui.components.text import capture_errors
from gridcore.ui.state.scenario_params import parse_seeded_id
from gridcore.ui.state.tab import update_state
from gridcore.ui.storage.incident_catalog import describe_faults
from gridcore.ui.views.incidents.preview import show_preview
from gridcore.ui.views.incidents.url_state import IncidentsUrlState

DEFAULT_KIND, DEFAULT_SEED = "storm", 100


def show_seed_form(state: IncidentsUrlState, grid: Grid) -> None:
    kind, seed = parse_seeded_id(state.incident or "") or (DEFAULT_KIND, DEFAULT_SEED)

    def update_id(new_kind: str | None = None, new_seed: int | None = None) -> None:
        nonlocal kind, seed  # One browser message can change both.
        kind, seed = new_kind or kind, seed if new_seed is None else new_seed
        update_state(incident=f"{kind}-{seed}")

    update_id(new_seed=min(seed, MAX_SEED))
    form_column, preview_column = st.columns([1, 2], gap="medium")
    with form_column:
        widgets.show_radio(
            "Kind",
            {name: spec.title for name, spec in INCIDENT_KINDS.items()},
            kind,
            update_id,
            "seeded_kind",
            captions=[spec.summary for spec in INCIDENT_KINDS.values()],
        )
        widgets.show_number_input(
            "Seed",
            seed,
            partial(update_id, None),
            min_value=0,
            max_value=MAX_SEED,
            help="The same grid, kind and seed always give the same incident.",
        )
    with preview_column, capture_errors():
        incident = seeded_incident(kind, seed, grid)
        form_column.caption(f"{describe_faults(incident)} Demand is {incident.demand:.1%} of nominal.")
        show_preview(Scenario(incident, grid), 385)
