"""Evaluation results as formatted tables and sentences, for the terminal, Markdown, dashboard and briefing."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, pairwise, product
from typing import Any, NamedTuple

from gridcore._utils.formatting import format_count, format_mw
from gridcore.scenarios.generators import INCIDENT_KINDS
from gridcore.studies.evaluation.comparison import PolicyComparison
from gridcore.studies.evaluation.records import RobustnessVariant
from gridcore.studies.evaluation.results import EvaluationResults
from gridcore.studies.suite_generation import DAMAGE_THRESHOLD_MW, TIE_TOLERANCE_MW

Row = dict[str, Any]

MISSING_CELL = "–"
MAX_FAILURE_ROWS = 10
_NUMERIC_CELL_PATTERN = re.compile(r"(?:[-–\d,./%]| to )+")
# The feature that each variant of the agent lacks.
ABLATIONS = {"agent_no_guardrail": "the guardrail", "agent_no_sensitivity": "relief options"}
COLUMN_DEFINITIONS = {
    "Mean lost (MW)": "The load that goes dark, averaged over the damaging incidents: those on "
    f"which no_action loses over {DAMAGE_THRESHOLD_MW:g} MW. The others are benign.",
    "Worst (MW)": "The most lost on one damaging incident.",
    "Damage avoided": "The share of no_action's mean loss that the policy saves.",
    "Above floor (MW)": "How far the mean is from the floor: the least that anyone could lose, "
    "knowing every fault in advance and routing power freely. The floor may be out of reach.",
    "Contained": f"Damaging incidents that end with at most {DAMAGE_THRESHOLD_MW:g} MW lost.",
    "Made worse": f"Damaging incidents on which it loses over {TIE_TOLERANCE_MW} MW more than no_action.",
    "Benign damaged": "The same count for the benign incidents.",
    "Protected lost (MW)": "The part of the mean loss that falls on protected buses.",
    "Failed runs": "A policy with a failed run is unranked. It has no score, and no other policy's "
    "score depends on it.",
    "Ties": f"Incidents on which the two policies are within {TIE_TOLERANCE_MW} MW of each other.",
    "95% interval": "The range in which the true mean difference probably lies, found by "
    "resampling the incidents (a paired bootstrap).",
    "Real?": "Yes if that interval excludes zero, and two equally good policies would seem so far "
    "apart less than one time in twenty.",
}
"""The explanation of each column, by header."""


class TextTable(NamedTuple):
    """A table of formatted cells, with notes to display below it."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def format_heading(result: EvaluationResults) -> str:
    """Return the suite, the grid, the non-default rules and the repeat count as one line."""
    setup = result.setup
    changed_rules = setup.rules.model_dump(exclude_defaults=True)
    parts = [f"{setup.suite} on {setup.grid}", *(f"{name} = {value:g}" for name, value in changed_rules.items())]
    return ", ".join(parts + [f"{setup.repeats} repeats"] * (setup.repeats > 1))


def describe_coverage(result: EvaluationResults) -> str:
    """Describe the failed and pending runs, and the incidents that the scores cover."""
    scores, run_count = result.scores, result.run_table.offsets.size
    compared_count, pending_count = int(scores.compared_mask.sum()), int((result.run_table.offsets < 0).sum())
    text = f"{result.failed:,} of {format_count(run_count - pending_count, 'run')} failed"
    text += f", and {pending_count:,} are still to be run." if pending_count else "."
    breakdown = f"{scores.damaging_mask.sum():,} damaging, {scores.benign_mask.sum():,} benign"
    if compared_count == len(result.incidents):
        text += f" Scores cover {format_count(compared_count, 'incident')} ({breakdown})."
    elif scores.scored_mask.any():
        text += (
            f" Scores cover only the {compared_count:,} of {len(result.incidents):,} incidents that "
            f"every scored policy completed ({breakdown})."
        )
    if unscored_names := list(compress(result.policies, ~scores.scored_mask & ~scores.unranked_mask)):
        text += f" Not scored, having completed no incident: {', '.join(unscored_names)}."
    return " ".join([text, *describe_unranked_policies(result)])


def describe_unranked_policies(result: EvaluationResults) -> list[str]:
    """Return a sentence for each unranked policy."""
    return [
        f"{row['policy']} is unranked, because {row['failed']:,} of its {format_count(row['runs'], 'run')} failed."
        for row in result.summary_rows
        if row["unranked"]
    ]


def describe_winner(result: EvaluationResults) -> str:
    """Compare the two best policies in a sentence, or state why that is impossible."""
    if not result.ranking:
        if result.unranked == result.policies:
            return "Every policy has a failed run, so there is no ranking."
        return "No damaging incident was completed, so there is no ranking."
    if len(result.ranking) > 1:
        return result.compare(*result.ranking[:2]).sentence
    return f"Only {result.ranking[0]} was scored, so there is nothing to compare it with."


def list_findings(result: EvaluationResults) -> list[str]:
    """Summarize the evaluation in a few sentences."""
    if not result.ranking:
        return [describe_winner(result), *describe_unranked_policies(result)]
    best_row = sort_rows_by_rank(result)[0]
    return [
        f"{best_row['policy']} {describe_leader(result)}. It loses {format_mw(best_row['mean_lost_mw'], 1)} on "
        f"average, where no_action loses {format_mw(best_row['do_nothing_mw'], 1)}. That avoids "
        f"{format_percentage(best_row['damage_avoided'])} of the damage, and no operator could avoid more than "
        f"{format_percentage(compute_max_avoidable_fraction(best_row))}.",
        describe_winner(result),
        *describe_unranked_policies(result),
    ]


def describe_leader(result: EvaluationResults) -> str:
    """Return the predicate of a sentence about the top-ranked policy, such as "loses least"."""
    if len(result.ranking) < 2:
        return "is the only policy scored"
    margin_mw = result.compare(*result.ranking[:2]).saved_mw or 0
    return "loses least" if margin_mw > TIE_TOLERANCE_MW else "ties for the least loss"


def compute_max_avoidable_fraction(row: Row) -> float:
    """Return the upper bound on `damage_avoided` that the floor implies."""
    return 1 - row["floor_mw"] / row["do_nothing_mw"]


def build_policy_table(result: EvaluationResults) -> TextTable:
    summaries = {policy.name: policy.summary for policy in result.setup.policies}
    rows = [(row["policy"], summaries[row["policy"]]) for row in sort_rows_by_rank(result)]
    return TextTable("The policies", ("Policy", "What it does"), [row for row in rows if row[1]])


def build_definition_table() -> TextTable:
    return TextTable("What the scores mean", ("Score", "Meaning"), list(COLUMN_DEFINITIONS.items()))


def build_all_tables(result: EvaluationResults) -> list[TextTable]:
    """Return the non-empty result tables, the score table first."""
    builders = (
        build_score_table,
        build_comparison_table,
        build_kind_table,
        build_decision_time_table,
        build_token_table,
        build_ablation_table,
        build_robustness_table,
        build_failure_table,
    )
    return [table for build in builders if (table := build(result)).rows]


def build_score_table(result: EvaluationResults) -> TextTable:
    columns: dict[str, Callable[[Row], str]] = {
        "Policy": lambda row: row["policy"] + " (unranked)" * row["unranked"],
        "Mean lost (MW)": lambda row: format_number(row["mean_lost_mw"]),
        "Worst (MW)": lambda row: format_number(row["worst_lost_mw"], 0),
        "Damage avoided": lambda row: format_percentage(row["damage_avoided"]),
        "Above floor (MW)": lambda row: format_number(row["above_floor_mw"]),
        "Contained": lambda row: _format_ratio(row["contained"], row["damaging"]),
        "Made worse": lambda row: _format_ratio(row["made_worse"], row["damaging"]),
        "Benign damaged": lambda row: _format_ratio(row["benign_damaged"], row["benign"]),
        "Protected lost (MW)": lambda row: format_number(row["protected_lost_mw"]),
    }
    if result.setup.repeats > 1:
        columns["SD of repeats (MW)"] = lambda row: format_number(row["repeat_sd_mw"])
    if result.failed:
        columns["Failed runs"] = lambda row: f"{row['failed']:,}"
    notes, first_row = [describe_coverage(result)], result.summary_rows[0]
    if first_row["floor_mw"] is not None:
        notes.append(
            f"On the damaging incidents no_action loses {format_mw(first_row['do_nothing_mw'], 1)} "
            f"on average. The mean floor, which no operator can beat, is {format_mw(first_row['floor_mw'], 1)}."
        )
    return _build_table("Scores", columns, sort_rows_by_rank(result), notes)


def build_comparison_table(result: EvaluationResults) -> TextTable:
    """Build the table of pairwise comparisons. Its notes compare each policy with the next in rank."""
    rows = [
        (pair.first, pair.second, *_format_counts(pair), *_format_saving(pair), _format_verdict(pair))
        for pair in result.comparisons
    ]
    headers = ("Policy", "Against", "Wins", "Ties", "Losses", "Saves (MW)", "95% interval", "Real?")
    notes = [result.compare(*pair).sentence for pair in pairwise(result.ranking)]
    if unranked := dict.fromkeys(name for pair in result.comparisons for name in pair.unranked):
        notes.append(
            f"A row with an unranked policy ({', '.join(unranked)}) covers only the runs that both policies completed."
        )
    return TextTable("Head to head, on the damaging incidents", headers, rows, notes)


def _format_counts(pair: PolicyComparison) -> list[str]:
    return [f"{count:,}" for count in (pair.wins, pair.ties, pair.losses)]


def _format_saving(pair: PolicyComparison) -> tuple[str, str]:
    interval = f"{format_number(pair.low_mw)} to {format_number(pair.high_mw)}"
    return format_number(pair.saved_mw), MISSING_CELL if pair.low_mw is None else interval


def _format_verdict(pair: PolicyComparison) -> str:
    scope = f", on the {pair.compared_count:,} of {pair.damaging:,} that both completed" if pair.unranked else ""
    return ("yes" if pair.real else pair.judgement) + scope


def build_kind_table(result: EvaluationResults) -> TextTable:
    names, rows_by_key = result.ranking, {(row["kind"], row["policy"]): row for row in result.kind_rows}
    rows = [
        (
            get_kind_title(kind),
            f"{row['damaging']:,}",
            *(format_number(rows_by_key[kind, name]["mean_lost_mw"]) for name in names),
            format_number(row["floor_mw"]),
        )
        for (kind, policy), row in rows_by_key.items()
        if [policy] == names[:1]
    ]
    return TextTable("Mean MW lost, by kind of incident", ("Kind", "Damaging", *names, "Floor"), rows)


def build_decision_time_table(result: EvaluationResults) -> TextTable:
    columns: dict[str, Callable[[Row], str]] = {
        "Policy": lambda row: row["policy"],
        "Decisions": lambda row: f"{row['decisions']:,}",
        "Median (ms)": lambda row: format_number(row["decision_median_ms"], 2),
        "Mean (ms)": lambda row: format_number(row["decision_mean_ms"], 2),
        "95th percentile (ms)": lambda row: format_number(row["decision_p95_ms"], 2),
        "Longest (ms)": lambda row: format_number(row["decision_max_ms"], 2),
        "Refused plans": lambda row: f"{row['refusals']:,}",
    }
    note = "Every decision point counts, also those that leave a policy nothing to do."
    return _build_table("Decision times", columns, sort_rows_by_rank(result), [note])


def build_token_table(result: EvaluationResults) -> TextTable:
    columns: dict[str, Callable[[Row], str]] = {
        "Policy": lambda row: row["policy"],
        "Model": lambda row: row.get("model") or MISSING_CELL,
        "Tokens in all": lambda row: f"{row['tokens']:,}",
        "Tokens a run": lambda row: format_number(row["tokens"] / row["runs"], 0),
        "Seconds a run": lambda row: format_number(row["seconds"] / row["runs"], 1),
        "Invalid calls a run": lambda row: format_number(row["invalid_calls"] / row["runs"], 2),
        "Guardrail refusals a run": lambda row: format_number(row["guardrail_refusals"] / row["runs"], 2),
        "Runs out of budget": lambda row: _format_ratio(row["out_of_budget"], row["runs"]),
    }
    return _build_table("Use of the model", columns, (row for row in result.summary_rows if "tokens" in row))


def build_ablation_table(result: EvaluationResults) -> TextTable:
    rows, notes = [], []
    for name, feature in ABLATIONS.items():
        if {"agent", name} <= set(result.ranking):
            pair = result.compare("agent", name)
            rows.append((feature, *_format_saving(pair), *reversed(_format_counts(pair))))
            notes.append(pair.sentence)
    headers = ("Agent without", "Extra lost (MW)", "95% interval", "Better", "Same", "Worse")
    return TextTable("Ablation", headers, rows, notes)


def build_robustness_table(result: EvaluationResults) -> TextTable:
    variants = result.robustness
    names = [name for name in result.ranking if variants and name in variants[0].mean_lost_mw]
    rows = [
        (
            variant.label,
            f"{variant.damaging:,}",
            *(format_number(get_variant_loss(variant, name)) for name in names),
            _get_ranking_status(variant, names) if variant is not variants[0] else MISSING_CELL,
        )
        for variant in variants
        if names
    ]
    headers = ("Assumption", "Damaging", *names, "Ranking")
    return TextTable("Robustness: mean MW lost", headers, rows, _build_robustness_notes(variants, names))


def build_failure_table(result: EvaluationResults) -> TextTable:
    causes = result.failures
    rows = [(policy, f"{count:,}", cause) for policy, cause, count in causes[:MAX_FAILURE_ROWS]]
    omitted_count = len(causes) - len(rows)
    notes = [f"The runs give {format_count(omitted_count, 'further cause')}."] if omitted_count else []
    return TextTable("Failed runs", ("Policy", "Runs", "Cause"), rows, notes)


def find_numeric_columns(table: TextTable) -> list[int]:
    """Return the indices of the columns that hold only numbers, ratios and ranges."""
    columns = enumerate(zip(*table.rows, strict=True))
    return [index for index, cells in columns if all(map(_NUMERIC_CELL_PATTERN.fullmatch, cells))]


def get_kind_title(kind: str) -> str:
    return INCIDENT_KINDS[kind].title if kind in INCIDENT_KINDS else kind


def format_number(value: float | None, digits: int = 1) -> str:
    return MISSING_CELL if value is None else f"{value:z,.{digits}f}"


def format_percentage(value: float | None) -> str:
    return MISSING_CELL if value is None else f"{value:z.1%}"


def _format_ratio(count: float | None, total: int) -> str:
    return MISSING_CELL if count is None or not total else f"{round(count, 1):,.12g}/{total:,}"


def sort_rows_by_rank(result: EvaluationResults) -> list[Row]:
    """Return the summary rows in ranking order, followed by those of the policies with no score."""
    ranks = {name: index for index, name in enumerate(result.ranking)}
    return sorted(result.summary_rows, key=lambda row: ranks.get(row["policy"], len(ranks)))


def _build_table(
    title: str, columns: dict[str, Callable[[Row], str]], rows: Iterable[Row], notes: Sequence[str] = ()
) -> TextTable:
    cells = [[format_cell(row) for format_cell in columns.values()] for row in rows]
    return TextTable(title, list(columns), cells, notes)


def has_robustness_figures(result: EvaluationResults) -> bool:
    """Return whether any variant has a mean loss to display for a ranked policy."""
    pairs = product(result.robustness, result.ranking)
    return any(get_variant_loss(variant, name) is not None for variant, name in pairs)


def get_variant_loss(variant: RobustnessVariant, name: str) -> float | None:
    """Return a policy's mean MW lost, unless another policy's failures have biased it."""
    return None if variant.is_partial else variant.mean_lost_mw.get(name)


def _get_ranking_status(variant: RobustnessVariant, names: Sequence[str]) -> str:
    if variant.reversals and not variant.is_partial:
        return "changes"
    is_complete = names and all(get_variant_loss(variant, name) is not None for name in names)
    return "holds" if is_complete else "untested"


def _build_robustness_notes(variants: Sequence[RobustnessVariant], names: Sequence[str]) -> list[str]:
    changed_variants = variants[1:]
    counts = Counter(_get_ranking_status(variant, names) for variant in changed_variants)
    total = format_count(len(changed_variants), "changed assumption")
    untested_clause = f", and is untested under {counts['untested']}" if counts["untested"] else ""
    notes = [f"The ranking holds under {counts['holds']} of {total}{untested_clause}."]
    for variant in changed_variants:
        for pair in () if variant.is_partial else variant.reversals:
            significance = "beyond chance" if pair in variant.real_reversals else "which could be chance"
            notes.append(f"{variant.label}: {pair[0]} overtakes {pair[1]}, {significance}.")
    if failed_count := sum(variant.failed for variant in changed_variants):
        notes.append(f"Under the changed assumptions, {format_count(failed_count, 'run')} failed.")
    if any(variant.is_partial for variant in variants):
        notes.append(
            "The stored figures of rows with failed runs cover only the incidents that every "
            "policy completed, and are not shown. Run the evaluation again to get them."
        )
    return notes
