"""The result of a contingency screening."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gridcore._utils.arrays import IntArray
from gridcore._utils.formatting import format_mw
from gridcore._utils.statistics import ConfidenceInterval
from gridcore.errors import InputError
from gridcore.scenarios.incident import Fault, Incident
from gridcore.studies.contingency.intervals import compute_bounded_mean_interval, compute_proportion_interval
from gridcore.studies.contingency.kernel import SIZE_THRESHOLDS_MW
from gridcore.studies.contingency.request import ScreeningRequest
from gridcore.studies.contingency.statistics import BIN_EDGES_MW, WATTS_PER_MW, ContingencyResult, ContingencyStatistics
from gridcore.studies.contingency.worker import get_contingency_branch_indices

if TYPE_CHECKING:
    import pandas as pd

LineRole = Literal["starts", "spreads"]

# The upper limit of `Screening.large_mw`, as a fraction of the total demand.
MAX_LARGE_FRACTION = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Screening:
    """The result of `screen`.

    Counts cover the simulated contingencies. Means and shares exclude those whose power flow has no solution.

    Attributes:
        request: The grid, rules and other arguments of the screening.
        statistics: The aggregates from which the properties are computed.
        seconds: The elapsed time in seconds, excluding start-up.
    """

    request: ScreeningRequest
    statistics: ContingencyStatistics
    seconds: float

    @property
    def count(self) -> int:
        """The number of contingencies simulated."""
        return self.statistics.count

    @property
    def failed(self) -> int:
        """The number of contingencies whose power flow has no solution."""
        return self.statistics.failed_count

    @property
    def damaging(self) -> int:
        """The number of contingencies that lose more than 1 MW."""
        return int(self.statistics.bin_counts[1:].sum())

    @property
    def cascades(self) -> int:
        """The number of contingencies after which a relay trips at least one more line."""
        return self.statistics.cascade_count

    @property
    def worst(self) -> list[ContingencyResult]:
        """Up to `top` damaging contingencies, by descending loss and then by descending line ids."""
        return self.statistics.worst

    @property
    def mean_lost_mw(self) -> float:
        """The mean load lost per contingency, in MW."""
        return self._divide_by_scored_count(self.statistics.bin_lost_w.sum()) / WATTS_PER_MW

    @property
    def mean_protected_lost_mw(self) -> float:
        """The mean protected load lost per contingency, in MW."""
        return self._divide_by_scored_count(self.statistics.protected_lost_w) / WATTS_PER_MW

    @property
    def demand_mw(self) -> float:
        """The total load before any fault, in MW."""
        return float(self.request.worker.demand_mw.sum())

    @cached_property
    def mean_interval_mw(self) -> ConfidenceInterval:
        """The mean loss in MW and its 95% interval, as `(mean, low, high)`. All are equal unless this is a sample."""
        mean_mw = self.mean_lost_mw
        if not (self.request.sampled and self._scored_count):
            return ConfidenceInterval(mean_mw, mean_mw, mean_mw)
        totals_mw = self.statistics.bin_lost_w.astype(float) / WATTS_PER_MW
        interval = compute_bounded_mean_interval(self.statistics.bin_counts, totals_mw, self.demand_mw)
        return interval._replace(mean=mean_mw)

    @property
    def damaging_share(self) -> ConfidenceInterval:
        """The fraction of contingencies that are damaging and its 95% interval, as `(mean, low, high)`."""
        return ConfidenceInterval(*map(float, self._compute_share_interval(self.damaging)))

    @property
    def exceedance(self) -> pd.DataFrame:
        """The loss exceedance curve, with 20 rows per decade of `lost_mw`.

        `sets` is the number of contingencies that lose more than `lost_mw`, `share` is their fraction, and `low`
        and `high` are its 95% interval.
        """
        import pandas as pd

        counts = self._exceedance_counts
        share, low, high = self._compute_share_interval(counts)
        columns = {"lost_mw": BIN_EDGES_MW, "sets": counts, "share": share, "low": low, "high": high}
        return pd.DataFrame(columns)[counts > 0]

    @property
    def by_line(self) -> pd.DataFrame:
        """The result of `by_line_over(1)`, which counts every damaging contingency."""
        return self.by_line_over(SIZE_THRESHOLDS_MW[0])

    def by_line_over(self, size_mw: float) -> pd.DataFrame:
        """Count, for each line, the blackouts over a given size that involve it.

        Args:
            size_mw: The loss threshold in MW: 1, 10, 100, 1,000 or 10,000.

        Returns:
            A row for each line in service, with its id (`line`) and the numbers of blackouts in which it is faulted
            (`starts`) and in which a relay trips it (`spreads`).

        Raises:
            InputError: `size_mw` is not one of the thresholds.
        """
        import pandas as pd

        return pd.DataFrame(self._build_line_columns(size_mw))

    @property
    def line_sizes_mw(self) -> list[float]:
        """The thresholds of `by_line_over` that at least one blackout exceeds, or else the smallest threshold."""
        return list(SIZE_THRESHOLDS_MW[: max(self.statistics.starts.any(axis=1).sum(), 1)])

    @property
    def large_mw(self) -> float:
        """The largest of `line_sizes_mw` that is at most 5% of `demand_mw`, or else the smallest.

        A small threshold does not distinguish lines: paired with a radial line, every line starts a small blackout.
        """
        sizes = self.line_sizes_mw
        return max((mw for mw in sizes if mw <= MAX_LARGE_FRACTION * self.demand_mw), default=sizes[0])

    def rank_lines(self, role: LineRole, count: int | None = None) -> dict[int, int]:
        """Rank the lines by their number of blackouts over `large_mw`.

        Args:
            role: `"starts"` to count faults of the line, or `"spreads"` to count its relay trips.
            count: The maximum number of lines to return. Defaults to all.

        Returns:
            The nonzero blackout counts by line id, in descending order.
        """
        columns = self._build_line_columns(self.large_mw)
        pairs = zip(columns["line"], columns[role], strict=True)
        return dict((+Counter(dict(pairs))).most_common(count))

    def incident(self, outage: ContingencyResult) -> Incident:
        """Convert a contingency to an incident, to run it under any policy.

        Args:
            outage: An element of `worst`.

        Returns:
            An incident that faults the contingency's lines on tick 0, with this screening's grid and demand.
        """
        return Incident(
            id="outage-" + "-".join(map(str, outage.lines))[:180],
            kind="outage",
            demand=float(self.request.demand),
            faults=tuple(Fault(tick=0, line=line) for line in outage.lines),
        ).bind_to_grid(self.request.grid)

    def get_demand_row(self) -> dict[str, float]:
        """Return this screening's point on a curve of risk against demand: one row of the JSON field `by_demand`."""
        mean_mw, low_mw, high_mw = self.mean_interval_mw
        return {
            "demand": self.request.demand,
            "count": self._scored_count,
            "peak_loading_pct": self.request.peak_loading_pct,
            "damaging_share": self.damaging_share.mean,
            "mean_lost_mw": mean_mw,
            "low_mw": low_mw,
            "high_mw": high_mw,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the request and the results as JSON-compatible values, as `gridcore screen --json` prints them."""
        request = self.request
        return {
            "grid": request.grid.name,
            "fingerprint": request.grid.fingerprint,
            "rules": request.rules.model_dump(),
            "depth": request.depth,
            "including": list(request.including),
            "demand": request.demand,
            "overloaded_at_rest": request.overloaded_at_rest,
            "total": request.total,
            "sampled": request.sampled,
            "seed": request.seed if request.sampled else None,
            "count": self.count,
            "damaging": self.damaging,
            "cascades": self.cascades,
            "failed": self.failed,
            "failures": [list(lines) for lines in self.statistics.failures],
            "mean_lost_mw": self.mean_lost_mw,
            "mean_lost_mw_interval": list(self.mean_interval_mw[1:]),
            "damaging_share_interval": list(self.damaging_share[1:]),
            "mean_protected_lost_mw": self.mean_protected_lost_mw,
            "worst": [result._asdict() | {"lines": list(result.lines)} for result in self.worst],
            "exceedance": [
                {"lost_mw": float(edge), "sets": int(count)}
                for edge, count in zip(BIN_EDGES_MW, self._exceedance_counts, strict=True)
                if count
            ],
            "by_line": self._build_line_rows(SIZE_THRESHOLDS_MW[0]),
            "large_mw": self.large_mw,
            "by_line_large": self._build_line_rows(self.large_mw),
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        return (
            f"<Screening of {self.request.grid.name!r} at depth {self.request.depth}: "
            f"{self.count:,} sets, {self.damaging:,} damaging, mean {format_mw(self.mean_lost_mw, 2)}>"
        )

    @property
    def _scored_count(self) -> int:
        return self.count - self.failed

    @property
    def _exceedance_counts(self) -> IntArray:
        """The number of contingencies that lose more than each of `BIN_EDGES_MW`."""
        return self.statistics.bin_counts[::-1].cumsum()[::-1][1:]

    def _divide_by_scored_count(self, total: Any) -> Any:
        return total / (self._scored_count or np.nan)

    def _compute_share_interval(self, counts: Any) -> tuple[Any, Any, Any]:
        share = self._divide_by_scored_count(counts)
        low, high = compute_proportion_interval(counts, self._scored_count) if self.request.sampled else (share, share)
        return share, low, high

    def _build_line_rows(self, size_mw: float) -> list[dict[str, int]]:
        columns = self._build_line_columns(size_mw)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _build_line_columns(self, size_mw: float) -> dict[str, list[int]]:
        if size_mw not in SIZE_THRESHOLDS_MW:
            sizes = ", ".join(f"{mw:g}" for mw in SIZE_THRESHOLDS_MW)
            raise InputError(f"size_mw must be one of {sizes}, not {size_mw!r}.")
        size_index = SIZE_THRESHOLDS_MW.index(size_mw)
        lines = np.sort(get_contingency_branch_indices(self.request.grid))
        return {
            "line": self.request.grid.branches.id[lines].tolist(),
            "starts": self.statistics.starts[size_index, lines].tolist(),
            "spreads": self.statistics.spreads[size_index, lines].tolist(),
        }
