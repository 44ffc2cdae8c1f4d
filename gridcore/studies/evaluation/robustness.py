"""Robustness checks: whether the ranking holds when the main assumptions change, one at a time."""

from collections.abc import Iterator, Sequence

from gridcore._utils.limits import MAX_DEMAND
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.studies.evaluation.records import RobustnessVariant
from gridcore.studies.evaluation.results import EvaluationResults
from gridcore.studies.suite_generation import TIE_TOLERANCE_MW

VARIANT_COUNT = 8
TRIP_STEP_PCT = 20
DEMAND_STEP = 0.03


def iterate_variants(
    rules: Rules, incidents: Sequence[Incident]
) -> Iterator[tuple[str, str, Rules, Sequence[Incident]]]:
    """Yield the key, label, rules and incidents of each variant.

    Each assumption gets a lower and a higher value, or two on the same side if it is at a limit of its range.
    """

    def replace_rule(field: str, value: float) -> Rules:
        return rules.model_validate(dict(rules) | {field: value})

    for ticks in _select_neighbor_values(rules.relay_delay_ticks, 1, 1, 100):
        label = f"Relay delay {ticks:g} tick{'' if ticks == 1 else 's'}"
        yield f"delay-{ticks:g}", label, replace_rule("relay_delay_ticks", ticks), incidents
    for pct in _select_neighbor_values(rules.instant_trip_pct, TRIP_STEP_PCT, 100, float("inf")):
        yield f"trip-{pct:g}", f"Instant trip at {pct:g}%", replace_rule("instant_trip_pct", pct), incidents
    for pct in _select_neighbor_values(rules.reserve_pct, rules.reserve_pct / 2 or 5, 0, 1000):
        yield f"reserve-{pct:g}", f"Reserve {pct:g}%", replace_rule("reserve_pct", pct), incidents
    for step in (-DEMAND_STEP, DEMAND_STEP):
        scaled_incidents = [
            incident.model_copy(update={"demand": min(incident.demand * (1 + step), MAX_DEMAND)})
            for incident in incidents
        ]
        label = f"Demand {abs(step):.0%} {'lower' if step < 0 else 'higher'}"
        yield f"demand{100 * step:+g}", label, rules, scaled_incidents


def _select_neighbor_values(value: float, step: float, minimum: float, maximum: float) -> list[float]:
    candidates = (value + step_count * step for step_count in (-1, 1, 2, -2))
    return sorted([candidate for candidate in candidates if minimum <= candidate <= maximum][:2])


def summarize_variant(
    key: str, label: str, result: EvaluationResults, base: EvaluationResults, policy_names: Sequence[str]
) -> RobustnessVariant:
    """Summarize `result` for `policy_names`, with the pairs whose order differs from that in `base`."""
    rows = [row for row in result.summary_rows if row["policy"] in policy_names]
    reversals = [
        pair
        for pair in result.comparisons
        if {pair.first, pair.second} <= set(result.ranking) & set(base.ranking)
        and (pair.saved_mw or 0) > TIE_TOLERANCE_MW
        and (base.compare(pair.first, pair.second).saved_mw or 0) < -TIE_TOLERANCE_MW
    ]
    return RobustnessVariant(
        key=key,
        label=label,
        damaging=int(result.scores.damaging_mask.sum()),
        failed=sum(row["failed"] for row in rows),
        mean_lost_mw={row["policy"]: row["mean_lost_mw"] for row in rows},
        damage_avoided={row["policy"]: row["damage_avoided"] for row in rows},
        reversals=tuple((pair.first, pair.second) for pair in reversals),
        real_reversals=tuple((pair.first, pair.second) for pair in reversals if pair.real),
        failure_rule="unrank_policy",
    )
