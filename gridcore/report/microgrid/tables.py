"""Tables and text summaries of episodes and evaluations, for the CLI and the dashboard."""

from math import isnan
from typing import TYPE_CHECKING

from gridcore._utils.statistics import MIN_DIFFERING_PAIRS
from gridcore.microgrid.episode import Episode
from gridcore.microgrid.evaluation import ControllerComparison, Evaluation

if TYPE_CHECKING:
    from pandas import DataFrame


def build_step_table(episode: Episode) -> DataFrame:
    """Return a row for the initial observation and for each step, with its controller, action and reward."""
    from pandas import DataFrame

    step_rows = (
        dict(step.observation, controller=step.controller) | dict(step.action, reward=step.reward, note=step.note)
        for step in episode.steps
    )
    return DataFrame([dict(episode.start), *step_rows]).set_index("step").reset_index()


def build_score_rows(evaluation: Evaluation, task: str) -> list[dict[str, str]]:
    """Return a row for each controller on `task`, best first, with its paired difference from the next."""
    rows = []
    summary = [row for row in evaluation.summary if row.task == task]
    for row, next_row in zip(summary, [*summary[1:], None], strict=True):
        comparison = None
        if next_row and not next_row.unranked:
            comparison = evaluation.comparison(task, row.controller, next_row.controller)
        cells = {
            "Controller": row.controller + " (unranked)" * row.unranked,
            "Mean score": _format_number(row.mean_score, ".3f"),
            "95% interval": _format_range(row.low, row.high, ".3f"),
            "Success": _format_number(row.success_rate, ".0%"),
            "Lead over next": _format_number(comparison.difference, "+.4f") if comparison else "",
            "Paired 95% interval": _format_range(comparison.low, comparison.high, "+.4f") if comparison else "",
        }
        if any(other.failed for other in summary):
            cells["Failed"] = f"{row.failed:,}"
        if any(other.tokens for other in summary):
            cells |= {"Gave up": f"{row.gave_up:,}", "Tokens": f"{row.tokens:,}"}
        rows.append(cells)
    return rows


def describe_comparison(comparison: ControllerComparison) -> str:
    """Describe the paired difference between two controllers, and whether it is statistically significant."""
    first, second = comparison.first, comparison.second
    seed_count = comparison.wins + comparison.ties + comparison.losses
    if comparison.ties == seed_count and seed_count:
        return f"{first} and {second} score the same on every seed."
    if comparison.wins + comparison.losses < MIN_DIFFERING_PAIRS:
        return f"Telling {first} from {second} takes at least {MIN_DIFFERING_PAIRS} seeds that differ."
    significance = "The lead is real" if comparison.significant else "The lead could be chance"
    p_value = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3f}"
    return (
        f"{first} leads {second} by {comparison.difference:.4f}, and wins on {comparison.wins:,} of {seed_count:,} "
        f"seeds. {significance}: its 95% interval is {_format_range(comparison.low, comparison.high, '+.4f')}, "
        f"and {p_value}."
    )


def _format_number(value: float, number_format: str) -> str:
    return "–" if isnan(value) else format(value, number_format)


def _format_range(low: float, high: float, number_format: str) -> str:
    return "–" if isnan(low) else f"{low:{number_format}} to {high:{number_format}}"
