"""Conversion between a `Scenario` and URL query parameters."""

import re
from collections.abc import Mapping

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.serialization import validate_model
from gridcore.grid.model import Grid
from gridcore.scenarios.generators import INCIDENT_KINDS, seeded_incident
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import get_standard_incident, load_standard_suite
from gridcore.simulation.rules import Rules
from gridcore.simulation.scenario import Scenario
from gridcore.ui.state.url import Params
from gridcore.ui.storage import grid_repository


def make_scenario_params(scenario: Scenario) -> Params:
    """Return the query parameters that `parse_scenario_params` reads."""
    incident, grid, rules = scenario
    params: Params = {"incident": incident.id}
    if incident not in load_standard_suite():
        params["kind"], params["demand"] = incident.kind, repr(incident.demand)
        params["faults"] = ",".join(f"{fault.line}@{fault.tick}" for fault in incident.faults) or "none"
    params |= make_grid_params(grid)
    if rules != Rules():
        params["rules"] = rules.model_dump_json(exclude_defaults=True)
    return params


def get_grid_param(grid: Grid) -> str | None:
    """Return the `grid` query parameter for `grid`, or None for the default grid."""
    is_default = grid.fingerprint == grid_repository.get_grid().fingerprint
    return None if is_default else grid_repository.get_grid_reference(grid)


def make_grid_params(grid: Grid) -> Params:
    """Return the query parameters that select `grid`, which are empty for the default grid."""
    return {"grid": reference} if (reference := get_grid_param(grid)) else {}


def parse_scenario_params(params: Mapping[str, str]) -> Scenario | None:
    """Return the scenario that `params` describe, or None if they have neither `incident` nor `faults`."""
    if not params.get("incident") and not params.get("faults"):
        return None
    grid = grid_repository.get_grid(params.get("grid"))
    rules = DocumentFormat(Rules).load(params.get("rules", "{}").encode(), "The link's rules")
    return Scenario(_parse_incident_params(params, grid).bind_to_grid(grid), grid, rules)


def parse_seeded_id(incident_id: str) -> tuple[str, int] | None:
    """Return the kind and the seed of an id such as `storm-7`, or None for any other id."""
    kind, _, seed = incident_id.rpartition("-")
    return (kind, int(seed)) if kind in INCIDENT_KINDS and re.fullmatch("[0-9]{1,10}", seed) else None


def _parse_incident_params(params: Mapping[str, str], grid: Grid) -> Incident:
    incident_id = params.get("incident", "custom")
    if "faults" not in params:
        kind_and_seed = parse_seeded_id(incident_id)
        return seeded_incident(*kind_and_seed, grid) if kind_and_seed else get_standard_incident(incident_id)
    fault_texts = [] if params["faults"] == "none" else params["faults"].split(",")
    pairs = (text.partition("@") for text in fault_texts)
    fields = {"id": incident_id, "faults": [{"line": line, "tick": tick or 0} for line, _, tick in pairs]}
    optional_fields = {field: params[field] for field in ("kind", "demand") if field in params}
    return validate_model(Incident, fields | optional_fields, "What the link describes")
