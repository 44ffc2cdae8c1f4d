import pytest

import gridcore
from gridcore.ui.views.risk import launcher
from tests.ui.pages import find_widget, get_params


def get_metric_values(app):
    return [metric.value for metric in app.metric]


def count_charts(app):
    return len(app.get("vega_lite_chart"))


def test_default_view_shows_full_n2_screening(open_page):
    launcher.precompute_default_screening()
    app = open_page("risk")
    assert get_metric_values(app) == ["14,878", "11.9%", "35.5 MW", "2,335 MW"]
    assert app.dataframe[0].value.lines[0] == "29 + 106"
    assert (count_charts(app), len(app.error), len(app.warning)) == (2, 0, 0)


def test_changing_demand_updates_url_and_metrics(open_page):
    app = open_page("risk", row="3")
    find_widget(app.number_input, "Demand (%)").set_value(97).run()
    assert get_params(app) == {"demand": "0.97"}
    assert get_metric_values(app)[2] == f"{gridcore.screen(2, demand=0.97).mean_lost_mw:.1f} MW"


def test_sampled_screening_shows_confidence_intervals(open_page):
    app = open_page("risk", depth="5", sample="1000", seed="4")
    result = gridcore.screen(5, sample=1000, seed=4)
    assert get_metric_values(app)[:2] == ["1,000", f"{result.damaging / 1000:.1%}"]
    assert "95% interval" in app.metric[2].proto.delta_description


def test_line_filter_and_planner_savings(open_page):
    rows = open_page("risk", line="6", planner="true").dataframe[0].value
    assert all("6" in lines.split(" + ") for lines in rows.lines)
    result = gridcore.screen(2, including=[6])
    planner_trace = gridcore.run(result.incident(result.worst[0]), "planner")
    assert rows.saved_mw[0] == pytest.approx(result.worst[0].lost_mw - planner_trace.lost_mw, abs=0.1)
    assert rows.saved_mw.count() == 10


def test_demand_that_overloads_base_case_shows_warning(open_page):
    assert "before any fault" in open_page("risk", depth="1", demand="1.2").warning[0].value


def test_screening_without_load_loss_shows_success_message(open_page):
    app = open_page("risk", depth="1", demand="0.01", over="1000")
    assert (get_metric_values(app)[3], len(app.success), count_charts(app), len(app.error)) == ("None", 1, 2, 0)


def test_long_screening_requires_click(open_page, monkeypatch):
    monkeypatch.setattr(launcher, "MAX_UNESTIMATED_WORK", 0)
    monkeypatch.setattr(launcher, "MAX_AUTO_START_SECONDS", 0)
    app = open_page("risk", depth="3", sample="777")
    assert ("777 outages" in app.info[0].value, get_metric_values(app)) == (True, [])
    assert get_metric_values(app.button(key="risk_start").click().run())[0] == "777"


def test_shared_server_rejects_long_screening(open_page, shared_server):
    app = open_page("risk", depth="5", sample="all")
    assert "1,218,218,079 outages" in app.info[0].value
    assert "shared server" in app.error[0].value
    assert "risk_start" not in [button.key for button in app.button]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"depth": "two"}, "depth"),
        ({"demand": "105"}, "demand"),
        ({"sample": "-4"}, "sample"),
        ({"depth": "30", "sample": "all"}, "Ask for a sample"),
        ({"line": "999"}, "no line 999"),
    ],
)
def test_invalid_link_shows_specific_error(open_page, params, message):
    assert message in open_page("risk", **params).error[0].value
