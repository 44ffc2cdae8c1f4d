"""Aggregate statistics of simulated contingencies, in constant memory.

Losses are summed as integer watts, so that a total does not depend on the order of summation.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.arrays import IntArray
from gridcore.studies.contingency.kernel import SIZE_THRESHOLDS_MW, ContingencyOutcomes
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW

WATTS_PER_MW = 1_000_000
BINS_PER_DECADE = 20
# The loss histogram: bin 0 holds the benign contingencies, and bin i + 1 the losses in (edge i, edge i + 1].
BIN_EDGES_MW = DAMAGE_THRESHOLD_MW * 10 ** (np.arange(7 * BINS_PER_DECADE + 1) / BINS_PER_DECADE)
MAX_LISTED_FAILURES = 10


class ContingencyResult(NamedTuple):
    """The outcome of one contingency with no operator action.

    Attributes:
        lines: The ids of the lines that fault together, in ascending order.
        lost_mw: The load lost at the end of the cascade, in MW.
        protected_lost_mw: The protected part of `lost_mw`, in MW.
        trips: The number of lines that relays trip.
    """

    lines: tuple[int, ...]
    lost_mw: float
    protected_lost_mw: float
    trips: int


@dataclass(frozen=True)
class ContingencyStatistics:
    """Statistics of a batch of contingencies, which can be merged in any order.

    Attributes:
        bin_counts: The number of contingencies in each bin of the loss histogram.
        bin_lost_w: The total loss in each bin, as Python integers, which cannot overflow.
        protected_lost_w: The total protected load lost.
        cascade_count: The number of contingencies after which a relay trips.
        starts: By size threshold and branch, the contingencies over the threshold that fault the branch.
        spreads: By size threshold and branch, the contingencies over the threshold that trip the branch.
        worst: The damaging contingencies with the largest losses, largest first.
        failed_count: The number of contingencies whose power flow has no solution.
        failures: The line ids of up to `MAX_LISTED_FAILURES` of those.
    """

    bin_counts: IntArray
    bin_lost_w: NDArray[np.object_]
    protected_lost_w: int
    cascade_count: int
    starts: IntArray
    spreads: IntArray
    worst: list[ContingencyResult]
    failed_count: int
    failures: list[tuple[int, ...]]

    @classmethod
    def from_outcomes(
        cls, contingencies: IntArray, outcomes: ContingencyOutcomes, branch_ids: IntArray, top: int
    ) -> Self:
        """Aggregate the outcomes of `contingencies`, which are rows of branch indices. A NaN loss is a failure."""
        failed_rows = np.flatnonzero(np.isnan(outcomes.lost_mw))
        loss_rows = np.flatnonzero(outcomes.lost_mw > 0)
        bins = np.searchsorted(BIN_EDGES_MW, outcomes.lost_mw[loss_rows])
        bin_counts = np.bincount(bins, minlength=len(BIN_EDGES_MW) + 1)
        bin_counts[0] += len(contingencies) - len(loss_rows) - len(failed_rows)
        bin_lost_w = np.zeros_like(bin_counts)
        np.add.at(bin_lost_w, bins, _convert_to_watts(outcomes.lost_mw[loss_rows]))
        damaging_rows = loss_rows[bins > 0]
        rows_by_size = (damaging_rows[outcomes.lost_mw[damaging_rows] > size_mw] for size_mw in SIZE_THRESHOLDS_MW)
        starts = [np.bincount(contingencies[rows].ravel(), minlength=len(branch_ids)) for rows in rows_by_size]
        failures = {_get_sorted_line_ids(lines, branch_ids) for lines in contingencies[failed_rows]}
        return cls(
            bin_counts=bin_counts,
            bin_lost_w=bin_lost_w.astype(object),
            protected_lost_w=int(_convert_to_watts(outcomes.protected_lost_mw[loss_rows]).sum()),
            cascade_count=int(np.count_nonzero(outcomes.trips)),
            starts=np.array(starts),
            spreads=outcomes.spreads,
            worst=_select_worst(contingencies, damaging_rows, outcomes, branch_ids, top),
            failed_count=len(failed_rows),
            failures=sorted(failures)[:MAX_LISTED_FAILURES],
        )

    @property
    def count(self) -> int:
        return int(self.bin_counts.sum()) + self.failed_count

    def merge_with(self, other: ContingencyStatistics, top: int) -> ContingencyStatistics:
        """Return the statistics of both batches, with at most `top` entries in `worst`."""
        totals = {name: value + getattr(other, name) for name, value in vars(self).items()}
        totals["worst"] = _rank_results(set(totals["worst"]), top)
        totals["failures"] = sorted(set(totals["failures"]))[:MAX_LISTED_FAILURES]
        return ContingencyStatistics(**totals)


def _select_worst(
    contingencies: IntArray, rows: IntArray, outcomes: ContingencyOutcomes, branch_ids: IntArray, top: int
) -> list[ContingencyResult]:
    """Return the `top` largest losses among `rows`, reading further rows for duplicates and ties."""
    lost_w = _convert_to_watts(outcomes.lost_mw[rows])
    results: set[ContingencyResult] = set()
    previous_w = None
    for index in np.argsort(-lost_w):
        if len(results) >= top and lost_w[index] != previous_w:
            break
        previous_w, row = lost_w[index], rows[index]
        line_ids = _get_sorted_line_ids(contingencies[row], branch_ids)
        protected_mw = round(float(outcomes.protected_lost_mw[row]), 6)
        results.add(ContingencyResult(line_ids, int(previous_w) / WATTS_PER_MW, protected_mw, int(outcomes.trips[row])))
    return _rank_results(results, top)


def _rank_results(results: set[ContingencyResult], top: int) -> list[ContingencyResult]:
    return sorted(results, key=lambda result: (result.lost_mw, result.lines), reverse=True)[:top]


def _get_sorted_line_ids(lines: IntArray, branch_ids: IntArray) -> tuple[int, ...]:
    return tuple(sorted(branch_ids[lines].tolist()))


def _convert_to_watts(power_mw: NDArray[np.float64]) -> IntArray:
    return np.rint(power_mw * WATTS_PER_MW).astype(np.int64)
