"""The inputs of one run: an incident, its grid and the rules."""

from typing import NamedTuple

from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident, rebind_incident
from gridcore.simulation.rules import Rules


class Scenario(NamedTuple):
    """The inputs of a run, apart from its operator."""

    incident: Incident
    grid: Grid
    rules: Rules = Rules()

    def rebind_grid(self, grid: Grid) -> Scenario:
        """Return the same faults on the same network with other ratings or protected buses."""
        return Scenario(rebind_incident(self.incident, grid), grid, self.rules)
