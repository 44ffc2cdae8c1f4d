"""Generating incident suites from seeds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from gridcore._utils.files import StrPath
from gridcore._utils.limits import MAX_INCIDENTS
from gridcore.errors import InputError
from gridcore.grid.catalog import DEFAULT_GRID, load_grid
from gridcore.grid.model import Grid
from gridcore.scenarios.generators import INCIDENT_KINDS, seeded_incident
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.simulation.simulator import CascadeSimulator

# An incident or contingency is damaging if it loses more than this with no action, and otherwise benign.
DAMAGE_THRESHOLD_MW = 1.0
# Two losses that differ by at most this are a tie.
TIE_TOLERANCE_MW = 0.5
MAX_CONSECUTIVE_REJECTED_SEEDS = 200


def compute_no_action_loss_mw(incident: Incident, grid: Grid, rules: Rules | None = None) -> float | None:
    """Return the load lost with no action, which is the baseline of every score, or None if the run fails."""
    simulator = CascadeSimulator(incident, grid, rules or Rules())
    simulator.advance_to_end()
    return None if simulator.error else simulator.state.lost_mw


def seeded_suite(
    count: int,
    grid: StrPath | Grid | None = None,
    *,
    first_seed: int = 0,
    kinds: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> list[Incident]:
    """Generate a suite from consecutive seeds, without filtering by load loss.

    Each seed gives one incident of each kind, in the order of `kinds`.

    Args:
        count: The number of incidents, from 1 to 200,000.
        grid: A `Grid`, a bundled grid's name or a grid file's path. Defaults to `case118`.
        first_seed: The seed of the first incident.
        kinds: The incident kinds. Defaults to every kind that the grid's topology supports.
        progress: Called with the number of incidents generated so far and `count`.

    Returns:
        The incidents, in seed order.

    Raises:
        InputError: `count` is out of range, or a kind is unknown or not supported by the grid.
    """
    if not 1 <= count <= MAX_INCIDENTS:
        raise InputError(f"count must be 1 to {MAX_INCIDENTS:,} incidents, not {count:,}.")
    incidents = []
    for incident in islice(_generate_incidents(load_grid(grid or DEFAULT_GRID), first_seed, kinds), count):
        incidents.append(incident)
        if progress:
            progress(len(incidents), count)
    return incidents


def screened_suite(
    damaging: int = 30,
    benign: int = 20,
    grid: StrPath | Grid | None = None,
    *,
    first_seed: int = 0,
    kinds: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> list[Incident]:
    """Generate a suite with fixed numbers of damaging and benign incidents.

    It takes the first seeded incidents that fill both quotas, and skips any that faults the same lines as an
    earlier one. The defaults give the `standard` suite.

    Args:
        damaging: The number of incidents that lose more than 1 MW with no action.
        benign: The number of incidents that lose at most 1 MW with no action.
        grid: A `Grid`, a bundled grid's name or a grid file's path. Defaults to `case118`.
        first_seed: The first seed to try.
        kinds: The incident kinds. Defaults to every kind that the grid's topology supports.
        progress: Called with the number of incidents accepted so far and the total.

    Returns:
        The incidents, in seed order.

    Raises:
        InputError: A count is out of range, a kind is invalid, or 200 consecutive incidents are rejected.
    """
    total, grid = damaging + benign, load_grid(grid or DEFAULT_GRID)
    if min(damaging, benign) < 0 or not 1 <= total <= MAX_INCIDENTS:
        raise InputError(f"damaging ({damaging}) and benign ({benign}) must be >= 0 and total 1 to {MAX_INCIDENTS:,}.")
    remaining_quota = Counter({True: damaging, False: benign})
    incidents_by_lines: dict[frozenset[int], Incident] = {}
    rejection_count = 0
    for incident in _generate_incidents(grid, first_seed, kinds):
        lost_mw = None if incident.lines in incidents_by_lines else compute_no_action_loss_mw(incident, grid)
        rejection_count += 1
        if lost_mw is not None and remaining_quota[lost_mw > DAMAGE_THRESHOLD_MW]:
            remaining_quota[lost_mw > DAMAGE_THRESHOLD_MW] -= 1
            incidents_by_lines[incident.lines], rejection_count = incident, 0
            if progress:
                progress(len(incidents_by_lines), total)
        if len(incidents_by_lines) == total:
            return list(incidents_by_lines.values())
        if rejection_count == MAX_CONSECUTIVE_REJECTED_SEEDS:
            break
    raise InputError(
        f"Seeds on {grid.name} gave only {damaging - remaining_quota[True]} damaging and "
        f"{benign - remaining_quota[False]} benign incidents with distinct lines. Request at most that many."
    )


def list_feasible_kinds(grid: Grid) -> list[str]:
    """Return the incident kinds that the topology of `grid` supports."""
    kinds = []
    for kind in INCIDENT_KINDS:
        with suppress(InputError):
            seeded_incident(kind, 0, grid)
            kinds.append(kind)
    return kinds


def _generate_incidents(grid: Grid, seed: int, kinds: Sequence[str]) -> Iterator[Incident]:
    kinds = [kinds] if kinds and isinstance(kinds, str) else kinds
    kinds = kinds or list_feasible_kinds(grid) or list(INCIDENT_KINDS)
    while True:
        for kind in kinds:
            yield seeded_incident(kind, seed, grid)
        seed += 1
