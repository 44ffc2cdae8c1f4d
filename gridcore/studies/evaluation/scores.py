"""Scoring and comparing policies. One with a failed run is unranked: it has no score, and affects no other score."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridcore._utils.arrays import BoolArray, FloatArray
from gridcore._utils.statistics import compute_mean_interval, run_paired_test
from gridcore._utils.token_usage import TokenUsage
from gridcore.studies.evaluation.comparison import PolicyComparison
from gridcore.studies.evaluation.run_table import RunTable
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW, TIE_TOLERANCE_MW

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class PolicyScores:
    """The losses of a `RunTable`, and the masks that select what is scored.

    Attributes:
        lost_mw: By incident, policy and repeat. NaN for a failed or pending run.
        no_action_mw: By incident, the loss with no action.
        floor_mw: By incident, the lower bound on the loss.
        is_damaging: By incident, whether it is damaging, compared or not.
        unranked_mask: By policy, whether it has a failed run.
        scored_mask: By policy, whether it has no failed run and has completed an incident.
        compared_mask: By incident, whether every scored policy has completed it.
        damaging_mask: By incident, whether it is compared and damaging.
        benign_mask: By incident, whether it is compared and benign.
    """

    def __init__(self, run_table: RunTable) -> None:
        self._run_table, metrics = run_table, run_table.metrics
        self.lost_mw: FloatArray = metrics["lost_mw"]
        self.no_action_mw: FloatArray = np.fmax.reduce(metrics["do_nothing_mw"], axis=(1, 2))
        self.floor_mw: FloatArray = np.fmax.reduce(metrics["floor_mw"], axis=(1, 2))
        self.is_damaging: BoolArray = self.no_action_mw > DAMAGE_THRESHOLD_MW
        is_failed: Any = (run_table.offsets >= 0) & np.isnan(self.lost_mw)
        self.unranked_mask: BoolArray = is_failed.any(axis=(0, 2))
        is_completed: Any = ~np.isnan(self.lost_mw).any(axis=2)
        self.scored_mask: BoolArray = is_completed.any(axis=0) & ~self.unranked_mask
        self.compared_mask: BoolArray = is_completed[:, self.scored_mask].all(axis=1) & self.scored_mask.any()
        self.compared_mask &= ~np.isnan(self.no_action_mw)
        self.damaging_mask: BoolArray = self.compared_mask & self.is_damaging
        self.benign_mask: BoolArray = self.compared_mask & ~self.is_damaging

    def compute_paired_losses(self, first: int, second: int) -> FloatArray:
        """Return two policies' mean MW lost by incident, over the repeats that both completed.

        An incident with no such repeat is NaN.
        """
        lost_mw = self.lost_mw[:, [first, second]]
        is_paired: Any = ~np.isnan(lost_mw).any(axis=1, keepdims=True)
        is_paired[np.isnan(self.no_action_mw)] = False
        if self.scored_mask[first] and self.scored_mask[second]:
            is_paired[~self.compared_mask] = False
        with np.errstate(invalid="ignore"):
            return np.where(is_paired, lost_mw, 0).sum(axis=2) / is_paired.sum(axis=2)

    def compute_scores(self, policy_index: int, incident_mask: BoolArray | bool = True) -> dict[str, Any]:
        """Return a policy's scores over `incident_mask`. Counts are averaged over the repeats, and NaN becomes None."""
        damaging_mask, benign_mask = self.damaging_mask & incident_mask, self.benign_mask & incident_mask
        lost_mw = self.lost_mw[damaging_mask, policy_index]
        no_action_mw, floor_mw = self.no_action_mw[damaging_mask, None], self.floor_mw[damaging_mask, None]
        benign_excess_mw = self.lost_mw[benign_mask, policy_index] - self.no_action_mw[benign_mask, None]
        interval = compute_mean_interval(lost_mw.mean(axis=1))
        protected_mw = self._run_table.metrics["protected_lost_mw"][damaging_mask, policy_index]
        has_repeats, is_scored = lost_mw.size > 0 and lost_mw.shape[1] > 1, self.scored_mask[policy_index]
        scores = {
            "mean_lost_mw": interval.mean,
            "mean_low_mw": interval.low,
            "mean_high_mw": interval.high,
            "worst_lost_mw": lost_mw.max() if lost_mw.size else np.nan,
            "damage_avoided": 1 - interval.mean / _compute_mean(no_action_mw),
            "contained": _count_per_repeat(lost_mw <= DAMAGE_THRESHOLD_MW),
            "made_worse": _count_per_repeat(lost_mw - no_action_mw > TIE_TOLERANCE_MW),
            "benign_damaged": _count_per_repeat(benign_excess_mw > TIE_TOLERANCE_MW),
            "protected_lost_mw": _compute_mean(protected_mw),
            "above_floor_mw": _compute_mean(lost_mw - floor_mw),
            "at_floor": _count_per_repeat(lost_mw - floor_mw <= TIE_TOLERANCE_MW),
            "repeat_sd_mw": lost_mw.mean(axis=0).std(ddof=1) if has_repeats else np.nan,
        }
        return {
            "damaging": int(damaging_mask.sum()),
            "benign": int(benign_mask.sum()),
            "unranked": bool(self.unranked_mask[policy_index]),
            **{name: convert_nan_to_none(value) if is_scored else None for name, value in scores.items()},
            "do_nothing_mw": convert_nan_to_none(_compute_mean(no_action_mw)),
            "floor_mw": convert_nan_to_none(_compute_mean(floor_mw)),
        }

    def compute_run_statistics(self, policy_index: int) -> dict[str, Any]:
        """Return a policy's run counts, decision times and token usage over all its runs, compared or not."""
        run_table = self._run_table
        run_count = int((run_table.offsets[:, policy_index] >= 0).sum())
        decisions_ms = 1000 * np.array(run_table.decision_seconds[policy_index], dtype=float)
        percentiles_ms = np.percentile(decisions_ms, [50, 95, 100]) if decisions_ms.size else [np.nan] * 3
        names = ("decision_median_ms", "decision_p95_ms", "decision_max_ms")
        return {
            "runs": run_count,
            "failed": run_count - int((~np.isnan(self.lost_mw[:, policy_index])).sum()),
            "decisions": decisions_ms.size,
            "decision_mean_ms": convert_nan_to_none(_compute_mean(decisions_ms)),
            **dict(zip(names, map(convert_nan_to_none, percentiles_ms), strict=True)),
            "refusals": int(run_table.metrics["refusals"][:, policy_index].sum()),
            "seconds": float(np.nansum(run_table.metrics["seconds"][:, policy_index])),
            **_sum_token_usage([usage for run_index, usage in run_table.usage.items() if run_index[1] == policy_index]),
        }

    def compare_policies(self, policy_names: Sequence[str], first: int, second: int) -> PolicyComparison:
        """Compare two policies by index. Repeats are averaged first, because they are not independent incidents."""
        lost_mw = self.compute_paired_losses(first, second)
        saved_mw = lost_mw[:, 1] - lost_mw[:, 0]
        test = run_paired_test(saved_mw[self.is_damaging & ~np.isnan(saved_mw)], TIE_TOLERANCE_MW)
        benign_saved_mw = saved_mw[~self.is_damaging]
        mean_mw, low_mw, high_mw = map(convert_nan_to_none, test.interval)
        return PolicyComparison(
            first=policy_names[first],
            second=policy_names[second],
            wins=test.wins,
            ties=test.ties,
            losses=test.losses,
            saved_mw=mean_mw,
            low_mw=low_mw,
            high_mw=high_mw,
            p_value=test.p_value,
            benign_wins=int((benign_saved_mw > TIE_TOLERANCE_MW).sum()),
            benign_losses=int((benign_saved_mw < -TIE_TOLERANCE_MW).sum()),
            real=test.is_significant,
            damaging=int(self.is_damaging.sum()),
            unranked=tuple(policy_names[index] for index in (first, second) if self.unranked_mask[index]),
        )


def convert_nan_to_none(value: float) -> float | None:
    """Return `value` as a Python number, or None if it is NaN."""
    return None if np.isnan(value) else value if isinstance(value, int) else float(value)


def _compute_mean(values: FloatArray) -> float:
    return float(values.mean()) if values.size else np.nan


def _count_per_repeat(mask: BoolArray) -> float:
    total, repeats = int(mask.sum()), mask.shape[1]
    return total if repeats == 1 else total / repeats


def _sum_token_usage(usages: Sequence[TokenUsage]) -> dict[str, int]:
    if not usages:
        return {}
    fields = (*TOKEN_FIELDS, "turns", "invalid_calls", "guardrail_refusals", "tokens")
    totals = {name: sum(getattr(usage, name) for usage in usages) for name in fields}
    return totals | {"out_of_budget": sum(bool(usage.out_of_turns or usage.out_of_tokens) for usage in usages)}
