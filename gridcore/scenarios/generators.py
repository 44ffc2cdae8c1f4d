"""Seeded incident generators. The same grid, kind and seed always give the same incident.

They use `RandomState`, because numpy guarantees that its stream never changes.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from gridcore._utils.files import StrPath
from gridcore.errors import InputError, make_unknown_name_error
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.catalog import DEFAULT_GRID, load_grid
from gridcore.grid.graph import AdjacencyList, build_adjacency_list, find_reachable_buses
from gridcore.grid.model import Grid
from gridcore.powerflow.loading import compute_loading
from gridcore.scenarios.incident import Fault, Incident

MAX_SEED = 2**32 - 1
MAX_ATTEMPTS = 300
CORRIDOR_LINE_COUNTS = range(3, 7)
REGION_BUS_COUNTS = range(8, 60)
PEAK_CANDIDATE_COUNT = 14


class IncidentKind(NamedTuple):
    """The generator of one kind of incident, and its text for the dashboard."""

    stream_id: int
    """Selects the random stream. Changing it changes every seeded incident of the kind."""
    title: str
    summary: str
    requirement: str
    select_lines: Callable[[Grid, RandomState], list[int] | None]
    """Makes one attempt, and returns branch indices in fault order, or None if it fails."""
    ticks: tuple[int, ...]
    demand_range: tuple[float, float] = (1.0, 1.03)


def seeded_incident(kind: str, seed: int, grid: StrPath | Grid | None = None) -> Incident:
    """Generate an incident. The same `kind`, `seed` and `grid` always give the same one.

    Args:
        kind: `"substation"` (two lines of one bus), `"corridor"` (the 3 to 6 lines that join two
            regions), `"storm"` (four adjacent lines in turn) or `"peak_n1"` (two of the most
            loaded lines, at peak demand).
        seed: An integer from 0 to 2**32 - 1.
        grid: A bundled grid's name, a grid file or a `Grid`. The default is case118.

    Returns:
        An incident that is bound to `grid`, with the id `<kind>-<seed>`.

    Raises:
        InputError: An argument is invalid, or the topology of `grid` admits no incident of `kind`.
    """
    grid = load_grid(grid or DEFAULT_GRID)
    if kind not in INCIDENT_KINDS:
        raise make_unknown_name_error("incident kind", kind, INCIDENT_KINDS)
    if not (isinstance(seed, int | np.integer) and 0 <= seed <= MAX_SEED):
        raise InputError(f"A seed must be between 0 and {MAX_SEED} (got {seed!r}).")
    spec = INCIDENT_KINDS[kind]
    rng = RandomState([spec.stream_id, seed])
    demand = round(rng.uniform(*spec.demand_range), 3)
    for _ in range(MAX_ATTEMPTS):
        if branches := spec.select_lines(grid, rng):
            lines = grid.branches.id[branches].tolist()
            faults = (Fault(tick=tick, line=line) for tick, line in zip(spec.ticks, lines, strict=False))
            return Incident(id=f"{kind}-{seed}", kind=kind, demand=demand, faults=tuple(faults)).bind_to_grid(grid)
    raise InputError(f"No {kind} incident was found on {grid.name}: it needs {spec.requirement}.")


def _select_substation_lines(grid: Grid, rng: RandomState) -> list[int] | None:
    lines = [line for line, _ in _choose_item(_get_adjacency(grid, lines_only=True), rng)]
    return rng.permutation(lines)[:2].tolist() if len(lines) >= 2 else None


def _select_storm_lines(grid: Grid, rng: RandomState) -> list[int] | None:
    graph = _get_adjacency(grid, lines_only=True)
    visited, lines = [rng.randint(len(graph))], []
    for _ in range(4):
        # Randomised depth-first search: backtrack to the last bus that has an unvisited neighbour.
        candidates_by_bus = ([edge for edge in graph[bus] if edge[1] not in visited] for bus in visited[::-1])
        candidates = next(filter(None, candidates_by_bus), None)
        if candidates is None:
            return None
        line, bus = _choose_item(candidates, rng)
        lines.append(line)
        visited.append(bus)
    return lines


def _select_corridor_lines(grid: Grid, rng: RandomState) -> list[int] | None:
    """Grow a region greedily from a random bus, and return one of the small edge cuts that bounded it."""
    graph = _get_adjacency(grid, lines_only=False)
    region: set[int] = set()
    boundary: dict[int, int] = {}
    bus, cuts = rng.randint(len(graph)), []
    while len(region) < REGION_BUS_COUNTS[-1]:
        region.add(bus)
        for branch, neighbour in graph[bus]:
            if boundary.pop(branch, None) is None:
                boundary[branch] = neighbour
        if not boundary:
            break
        if len(region) in REGION_BUS_COUNTS and len(boundary) in CORRIDOR_LINE_COUNTS:
            cuts.append((set(region), dict(boundary)))
        edge_counts = Counter(boundary.values())
        # The key is the change in the size of the cut, plus noise.
        bus = min(sorted(edge_counts), key=lambda bus: len(graph[bus]) - 2 * edge_counts[bus] + 4 * rng.random_sample())
    if not cuts:
        return None
    region, boundary = _choose_item(cuts, rng)
    remote_region = find_reachable_buses(graph, [min(boundary.values())], excluded_buses=region)
    is_cut = remote_region.issuperset(boundary.values()) and grid.is_line[list(boundary)].all()
    is_large_enough = len(remote_region) >= REGION_BUS_COUNTS[0]
    return rng.permutation(sorted(boundary)).tolist() if is_cut and is_large_enough else None


def _select_peak_lines(grid: Grid, rng: RandomState) -> list[int] | None:
    lines = _find_most_loaded_lines(grid)
    return rng.permutation(lines)[:2].tolist() if len(lines) >= 2 else None


@lru_cache(maxsize=8)
def _find_most_loaded_lines(grid: Grid) -> list[int]:
    flow_mw = solve_base_case(grid).flow_mw
    lines = np.flatnonzero(grid.is_line & grid.branches.in_service)
    # Rounded, so that lines with equal loadings sort identically on every machine.
    loading = compute_loading(flow_mw, grid.branches.rating_mw)[lines].round(6)
    return lines[np.argsort(-loading, kind="stable")[:PEAK_CANDIDATE_COUNT]].tolist()


@lru_cache(maxsize=16)
def _get_adjacency(grid: Grid, *, lines_only: bool) -> AdjacencyList:
    in_service = grid.branches.in_service
    return build_adjacency_list(grid, grid.is_line & in_service if lines_only else in_service)


def _choose_item[T](options: list[T], rng: RandomState) -> T:
    return options[rng.randint(len(options))]


INCIDENT_KINDS = {
    "substation": IncidentKind(
        stream_id=0,
        title="Substation fault",
        summary="Two lines of one bus fail at once.",
        requirement="a bus with two lines",
        select_lines=_select_substation_lines,
        ticks=(0, 0),
    ),
    "corridor": IncidentKind(
        stream_id=1,
        title="Corridor loss",
        summary="The lines that join two regions fail: two at once, then the rest in turn.",
        requirement="3 to 6 lines that alone join two regions of at least 8 buses",
        select_lines=_select_corridor_lines,
        ticks=(0, 0, 2, 4, 6, 8),
    ),
    "storm": IncidentKind(
        stream_id=2,
        title="Storm",
        summary="A storm moves outward from a bus and brings down four lines in turn.",
        requirement="five buses joined by lines",
        select_lines=_select_storm_lines,
        ticks=(0, 2, 4, 6),
    ),
    "peak_n1": IncidentKind(
        stream_id=3,
        title="Peak demand",
        summary="Two of the busiest lines fail, one after the other, at peak demand.",
        requirement="two lines",
        select_lines=_select_peak_lines,
        ticks=(0, 3),
        demand_range=(1.05, 1.05),
    ),
}
