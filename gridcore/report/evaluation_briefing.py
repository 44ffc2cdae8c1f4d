"""A self-contained HTML briefing of a policy evaluation."""

from collections.abc import Sequence

import pandas as pd

from gridcore.report import evaluation_charts as charts
from gridcore.report.briefing import BriefingSection, briefing
from gridcore.studies.evaluation import Evaluation, tables
from gridcore.traces.model import Trace

INTRODUCTION = (
    "A policy is a way of operating a power grid while its lines fail. Every policy met the same "
    "incidents under the same rules, and is scored by the load that went dark, in megawatts (MW). "
    "Less is better."
)


def build_evaluation_briefing(result: Evaluation, example_traces: Sequence[Trace] = ()) -> bytes:
    """Return the briefing as HTML. `example_traces` are runs of one of the incidents, for the replay player."""
    chart_builders = {
        tables.build_score_table: charts.build_ranking_chart,
        tables.build_kind_table: charts.build_kind_chart,
    }
    if tables.has_robustness_figures(result):
        chart_builders[tables.build_robustness_table] = charts.build_robustness_chart
    builders_by_title = {build(result).title: builder for build, builder in chart_builders.items() if result.ranking}
    sections = [BriefingSection("The outcome", [*tables.list_findings(result), INTRODUCTION])]
    score_table, *detail_tables = tables.build_all_tables(result)
    for table in (score_table, tables.build_policy_table(result), *detail_tables, tables.build_definition_table()):
        if table.rows:
            chart = [builders_by_title[table.title](result)] if table.title in builders_by_title else []
            cells = pd.DataFrame(table.rows, columns=table.headers)
            sections.append(BriefingSection(table.title, [*chart, cells, *table.notes]))
    return briefing(example_traces, title=f"Benchmark: {tables.format_heading(result)}", sections=sections)
