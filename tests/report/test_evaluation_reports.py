import pytest

from gridcore.report import evaluation_charts as charts
from gridcore.report.evaluation_briefing import build_evaluation_briefing
from gridcore.report.figures import chart_image
from gridcore.studies.evaluation.storage import load_standard_evaluation
from tests.evaluations import make_synthetic_evaluation


@pytest.mark.parametrize(
    ("build_chart", "policies", "expected_text"),
    [
        (charts.build_ranking_chart, (), "Floor: 71.8 MW"),
        (charts.build_incident_chart, (), "storm-0"),
        (charts.build_pair_chart, ("planner", "no_action"), "planner better"),
        (charts.build_kind_chart, (), "Corridor loss"),
        (charts.build_robustness_chart, (), "Relay delay"),
    ],
)
def test_chart_renders_as_svg(build_chart, policies, expected_text):
    assert expected_text in chart_image(build_chart(load_standard_evaluation(), *policies), "svg").decode()


def test_notable_incidents_have_a_loss_or_a_failed_run():
    result = make_synthetic_evaluation([0, 50, 0, 900, 0], a=[0, 1, 7, 2, None])
    assert charts.rank_incidents_with_loss(result) == [3, 1, 2, 4]


@pytest.mark.parametrize("losses_mw", [[1, 2], [None, None]])
def test_briefing_escapes_policy_names_and_reports_failed_runs(losses_mw):
    page = build_evaluation_briefing(make_synthetic_evaluation([9, 9], **{"<b>mine</b>": losses_mw})).decode()
    assert "&lt;b&gt;mine" in page and "<b>mine" not in page
    assert f"{losses_mw.count(None)} of 2 runs failed" in page
