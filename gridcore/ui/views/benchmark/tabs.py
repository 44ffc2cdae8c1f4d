"""The tabs that show one evaluation."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from gridcore._utils.formatting import format_count, format_mw
from gridcore.report import evaluation_charts as charts
from gridcore.report.player.parts import MAX_RUNS
from gridcore.studies.evaluation import Evaluation, tables
from gridcore.studies.evaluation.tables import describe_coverage, format_number, format_percentage
from gridcore.ui.components import widgets
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.state import links
from gridcore.ui.state.tab import get_state, make_setter
from gridcore.ui.views.benchmark import display
from gridcore.ui.views.benchmark.storage import EvaluationView
from gridcore.ui.views.benchmark.url_state import BenchmarkUrlState

MAX_LISTED_INCIDENTS = 5_000


def show_overview(evaluation: EvaluationView) -> None:
    result = evaluation.result
    if result.failed:
        st.warning(escape_markdown(describe_coverage(result)), icon=":material/warning:")
    if result.ranking:
        _show_headline(result)
        chart_column, text_column = st.columns([7, 5], gap="large")
        with chart_column:
            display.show_chart(charts.build_ranking_chart, result, title="Load lost under each policy")
        with text_column:
            display.show_table(tables.build_policy_table(result), show_title=False)
    else:
        _show_info(tables.describe_winner(result))
    display.show_table(tables.build_score_table(result))
    display.show_table(tables.build_ablation_table(result))
    display.show_table(tables.build_failure_table(result))
    definitions = tables.build_definition_table()
    with st.expander(definitions.title):
        display.show_table(definitions, show_title=False)


def show_head_to_head(evaluation: EvaluationView) -> None:
    result, ranking = evaluation.result, [*evaluation.result.ranking, *evaluation.result.unranked]
    if not result.comparisons:
        _show_info(tables.describe_winner(result))
        return
    text_column, chart_column = st.columns([5, 7], gap="large")
    with text_column:
        with st.container(horizontal=True):
            first = _pick_policy("Policy", "a", ranking)
            second = _pick_policy("Against", "b", [name for name in ranking if name != first])
        pair = result.compare(first, second)
        counts = {"Wins": pair.wins, "Ties": pair.ties, "Losses": pair.losses}
        for column, (label, count) in zip(st.columns(3), counts.items(), strict=True):
            column.metric(label, f"{count:,}", border=True, help=tables.COLUMN_DEFINITIONS.get(label))
        (st.success if pair.real and not pair.unranked else st.info)(escape_markdown(pair.sentence))
        subset_text = f"the first {charts.MAX_POINTS:,} of " if pair.compared_count > charts.MAX_POINTS else ""
        caption = (
            f"Each mark is one of {subset_text}the {pair.compared_count:,} damaging incidents. Below the "
            f"diagonal, {first} lost less. Click a mark to watch both policies handle it."
        )
        st.caption(escape_markdown(caption))
    with chart_column:
        selected_mark = display.show_chart(
            charts.build_pair_chart, result, first, second, title="Incident by incident", selectable=True
        )
    if selected_mark:
        _open_compare(evaluation, selected_mark["index"], [first, second])
    display.show_table(tables.build_comparison_table(result), show_notes=False)


def show_by_incident(evaluation: EvaluationView) -> None:
    result, notable_count = evaluation.result, len(charts.rank_incidents_with_loss(evaluation.result))
    if notable_count:
        title = "Load lost in each incident"
        selected_mark = display.show_chart(charts.build_incident_chart, result, title=title, selectable=True)
        subset_text = f"worst {charts.MAX_COLUMNS} of the " if notable_count > charts.MAX_COLUMNS else ""
        repeats_note = " A mark is the mean of its repeats, and opens the first."
        st.caption(
            f"The {subset_text}{format_count(notable_count, 'incident')} with a loss or a failed run, in order of "
            f"what no_action loses. Click a mark to watch that run.{repeats_note * (result.setup.repeats > 1)}"
        )
        if selected_mark:
            policies = [selected_mark["policy"], *_select_comparison_policies(result)]
            _open_compare(evaluation, selected_mark["index"], policies)
    _show_incident_list(evaluation)


def show_by_kind(evaluation: EvaluationView) -> None:
    if not evaluation.result.ranking:
        _show_info(tables.describe_winner(evaluation.result))
        return
    display.show_chart(charts.build_kind_chart, evaluation.result, title="Load lost in each kind of incident")
    display.show_table(tables.build_kind_table(evaluation.result), show_title=False)


def show_robustness(evaluation: EvaluationView) -> None:
    if not evaluation.result.robustness:
        _show_info("Robustness was not checked. Tick “Check robustness” in a new evaluation.")
        return
    table = tables.build_robustness_table(evaluation.result)
    if not table.rows:
        _show_info("No policy that needs no model is ranked, so there is no ranking to check.")
        return
    is_robust = all(row[-1] == "holds" for row in table.rows[1:])
    (st.success if is_robust else st.info)(escape_markdown(" ".join(table.notes)))
    title = "One assumption changed at a time. Where lines cross, the ranking changes"
    if tables.has_robustness_figures(evaluation.result):
        display.show_chart(charts.build_robustness_chart, evaluation.result, title=title)
    display.show_table(table, show_notes=False)
    st.caption(
        "The relay delay is how long a line may stay overloaded, the instant trip the loading at "
        "which it opens at once, and the reserve how far a generator can rise. Each row is over "
        "the incidents that are damaging under its own assumption."
    )


def show_cost(evaluation: EvaluationView) -> None:
    display.show_table(tables.build_decision_time_table(evaluation.result))
    display.show_table(tables.build_token_table(evaluation.result))


def _pick_policy(label: str, field_name: str, names: list[str]) -> str:
    requested = getattr(get_state(BenchmarkUrlState), field_name)
    name = requested if requested in names else names[0]
    widgets.show_selectbox(label, names, name, make_setter(field_name))
    return name


def _show_headline(result: Evaluation) -> None:
    best_row = tables.sort_rows_by_rank(result)[0]
    is_only_policy = len(result.ranking) == 1
    cards = {
        "The only policy scored" if is_only_policy else f"The policy that {tables.describe_leader(result)}": (
            escape_markdown(best_row["policy"]),
            f"over {format_count(best_row['damaging'], 'damaging incident')}",
        ),
        "Its mean load lost": (
            format_mw(best_row["mean_lost_mw"], 1),
            f"no_action loses {format_mw(best_row['do_nothing_mw'], 1)}",
        ),
        "Damage avoided": (
            format_percentage(best_row["damage_avoided"]),
            f"nobody could avoid over {format_percentage(tables.compute_max_avoidable_fraction(best_row))}",
        ),
    }
    if not is_only_policy:
        pair = result.compare(*result.ranking[:2])
        cards[f"Lead over {escape_markdown(pair.second)}"] = (f"{format_number(pair.saved_mw)} MW", pair.judgement)
    for column, (label, (value, note)) in zip(st.columns(len(cards)), cards.items(), strict=True):
        column.metric(label, value, delta_description=note, border=True)


def _show_incident_list(evaluation: EvaluationView) -> None:
    """Show the loss per incident and policy as numbers, so that the columns sort.

    Policy columns are keyed by rank, because a policy name may collide with another column's name.
    """
    result, scores = evaluation.result, evaluation.result.scores
    ordered_indices = dict.fromkeys([*charts.rank_incidents_with_loss(result), *range(len(result.incidents))])
    indices = list(ordered_indices)[:MAX_LISTED_INCIDENTS]
    names = [row["policy"] for row in tables.sort_rows_by_rank(result)]
    data = {
        "Incident": [result.incidents[index].id for index in indices],
        "Kind": [tables.get_kind_title(result.incidents[index].kind) for index in indices],
        "floor": scores.floor_mw[indices],
    }
    titles = {"floor": "Floor"}
    for rank, name in enumerate(names):
        data[str(rank)] = scores.lost_mw[indices, result.policies.index(name)].mean(axis=1)
        titles[str(rank)] = name
    frame = pd.DataFrame(data).assign(Replay=":material/play_arrow: Watch")
    columns = {
        key: st.column_config.NumberColumn(title, format="%,.1f", alignment="right") for key, title in titles.items()
    }
    watch_key = f"benchmark_watch {evaluation.key}"
    watch_column = st.column_config.ButtonColumn(type="tertiary", key=watch_key)
    subset_text = "every incident" if len(indices) == len(result.incidents) else f"the worst {len(indices):,}"
    st.markdown(f"**MW lost in {subset_text}**")
    st.dataframe(frame, hide_index=True, column_config=columns | {"Replay": watch_column}, placeholder="failed")
    if click := st.session_state.get(watch_key):
        _open_compare(evaluation, indices[click.row], _select_comparison_policies(result))


def _select_comparison_policies(result: Evaluation) -> list[str]:
    """Return the best policy, `no_action` and the second-best policy."""
    return [*result.ranking[:1], "no_action", *result.ranking[1:2]]


def _open_compare(evaluation: EvaluationView, index: int, policies: list[str]) -> None:
    with capture_errors():
        refs = evaluation.get_run_references(index, list(dict.fromkeys(policies))[:MAX_RUNS])
        links.make_compare_link(evaluation.get_scenario(index), refs).follow_link()


def _show_info(text: str) -> None:
    st.info(escape_markdown(text), icon=":material/info:")


VIEWS: dict[str, tuple[str, Callable[[EvaluationView], None]]] = {
    "overview": ("Overview", show_overview),
    "pairs": ("Head to head", show_head_to_head),
    "incidents": ("By incident", show_by_incident),
    "kinds": ("By kind", show_by_kind),
    "robustness": ("Robustness", show_robustness),
    "cost": ("Time and cost", show_cost),
}
