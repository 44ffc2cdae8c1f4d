"""Simulating a chunk of contingencies, in any thread or process."""

import logging
from time import thread_time

import numpy as np

from gridcore._utils.arrays import IntArray
from gridcore.errors import SolverError
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import allocate_workspace
from gridcore.simulation.state import GridState
from gridcore.studies.contingency.chunks import Chunk, SampledChunk
from gridcore.studies.contingency.kernel import (
    SIZE_THRESHOLDS_MW,
    ContingencyOutcomes,
    PtdfCache,
    ScreeningWorkspace,
    simulate_contingencies,
)
from gridcore.studies.contingency.statistics import ContingencyStatistics

logger = logging.getLogger(__name__)


def get_contingency_branch_indices(grid: Grid) -> IntArray:
    """Return the branch indices of the lines in service, radial lines first.

    Opening a bus's only branch splits an island, so no LODF applies to it as a last line. Ordered first, such
    lines fall in prefixes, where one solve serves many contingencies.
    """
    branches = grid.branches
    end_buses = np.stack([branches.from_bus, branches.to_bus])
    degree = np.bincount(end_buses[:, branches.in_service].ravel(), minlength=len(grid.buses))
    lines = np.flatnonzero(grid.is_line & branches.in_service)
    return lines[np.argsort(degree[end_buses[:, lines]].min(axis=0) > 1, kind="stable")]


class ScreeningWorker:
    """Simulate chunks. It holds only read-only arrays, so threads can share it and it is cheap to pickle."""

    def __init__(self, base_state: GridState, included_lines: IntArray, depth: int, top: int) -> None:
        """Set up contingencies of `depth` lines, each of which contains the branch indices `included_lines`."""
        self._net, self._relays, self._base_point = base_state.net, base_state.relays, base_state.point
        self.demand_mw = base_state.net.load_mw * base_state.demand
        lines = get_contingency_branch_indices(base_state.grid)
        self._included_lines, self._candidate_lines = included_lines, lines[~np.isin(lines, included_lines)]
        self._branch_ids, self._depth, self._top = base_state.grid.branches.id, depth, top

    def __call__(self, chunk: Chunk) -> ContingencyStatistics:
        return ContingencyStatistics.from_outcomes(*self.simulate_chunk(chunk), self._branch_ids, self._top)

    def simulate_chunk(self, chunk: Chunk) -> tuple[IntArray, ContingencyOutcomes]:
        """Return the contingencies of `chunk`, as rows of branch indices, and their outcomes."""
        contingencies = self._build_contingencies(chunk)
        last_lines = self._candidate_lines[chunk.last_lines.start : chunk.last_lines.stop]
        return contingencies, self._simulate_isolating_errors(contingencies, last_lines)

    def measure_seconds(self, chunk: SampledChunk, *, use_lodf: bool) -> float:
        """Return the CPU time for as many contingencies as `chunk` has, with LODFs or with a solve for each."""
        contingencies = self._build_contingencies(chunk, ascending=True)
        if not use_lodf:
            return self._time_simulation(contingencies, self._candidate_lines[:0])
        # A repeated row costs as much as an enumerated one, whose prefix and last-line PTDF are already cached.
        last_lines = np.unique(contingencies[:, -1])
        single_seconds = self._time_simulation(contingencies, last_lines)
        triple_seconds = self._time_simulation(contingencies.repeat(3, axis=0), last_lines)
        return max(triple_seconds - single_seconds, single_seconds / 20) / 2

    def _build_contingencies(self, chunk: Chunk, *, ascending: bool = False) -> IntArray:
        indices = chunk.build_contingencies(len(self._candidate_lines), self._depth - len(self._included_lines))
        lines = self._candidate_lines[np.sort(indices) if ascending else indices]
        return np.hstack([np.tile(self._included_lines, (len(lines), 1)), lines])

    def _time_simulation(self, contingencies: IntArray, last_lines: IntArray) -> float:
        start_time = thread_time()
        self._simulate_isolating_errors(contingencies, last_lines)
        return thread_time() - start_time

    def _simulate_isolating_errors(self, contingencies: IntArray, last_lines: IntArray) -> ContingencyOutcomes:
        """Simulate `contingencies`, bisecting on `SolverError`. A contingency that fails alone has a NaN loss."""
        outcomes = self._allocate_outcomes(len(contingencies))
        workspace, cache = self._allocate_workspace(), self._allocate_ptdf_cache(last_lines)
        try:
            simulate_contingencies(self._net, self._relays, workspace, cache, contingencies, outcomes)
            return outcomes
        except SolverError as error:
            logger.debug("The solver failed on a batch of %d contingencies: %s", len(contingencies), error)
        if len(contingencies) > 1:
            halves = [
                self._simulate_isolating_errors(half, np.intersect1d(last_lines, half[:, -1]))
                for half in np.array_split(contingencies, 2)
            ]
            *columns, spreads = zip(*halves, strict=True)
            return ContingencyOutcomes._make([*map(np.concatenate, columns), sum(spreads)])
        if len(last_lines):
            # Only the prefix may be unsolvable, so retry with a direct solve of the whole contingency.
            return self._simulate_isolating_errors(contingencies, last_lines[:0])
        return self._allocate_outcomes(1)._replace(lost_mw=np.array([np.nan]))

    def _allocate_outcomes(self, count: int) -> ContingencyOutcomes:
        spreads = np.zeros((len(SIZE_THRESHOLDS_MW), len(self._branch_ids)), dtype=np.int64)
        return ContingencyOutcomes(np.zeros(count), np.zeros(count), np.zeros(count, dtype=np.int64), spreads)

    def _allocate_workspace(self) -> ScreeningWorkspace:
        base, trip_tick = self._base_point, np.zeros(len(self._branch_ids), dtype=np.int64)
        return ScreeningWorkspace(base, self.demand_mw, base.copy(), allocate_workspace(self._net), trip_tick)

    def _allocate_ptdf_cache(self, last_lines: IntArray) -> PtdfCache:
        branch_count = len(self._branch_ids)
        row_by_branch = np.full(branch_count, -1, dtype=np.int64)
        row_by_branch[last_lines] = np.arange(len(last_lines))
        last_ptdf, prefix_ptdf = np.empty((len(last_lines), branch_count)), np.empty((self._depth - 1, branch_count))
        return PtdfCache(last_lines, row_by_branch, last_ptdf, prefix_ptdf, self._base_point.copy())
