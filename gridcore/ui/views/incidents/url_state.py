"""The Incidents page's URL state."""

from typing import Literal

from pydantic import NonNegativeInt

from gridcore.scenarios.suites import STANDARD_SUITE
from gridcore.ui.state.url import SCENARIO_FIELDS, ScenarioUrlState


class IncidentsUrlState(ScenarioUrlState):
    """The URL parameters. `kind` filters the list, and `incident` is the selected or generated incident."""

    page = "incidents"
    grid_dependent_fields = (*SCENARIO_FIELDS, "suite", "line")

    view: Literal["list", "seed", "build"] = "list"
    suite: str = STANDARD_SUITE
    outcome: Literal["damaging", "benign"] | None = None
    line: NonNegativeInt | None = None
