import json

import pytest

import gridcore
from gridcore.cli import options
from gridcore.studies.contingency import estimate
from gridcore.studies.contingency.estimate import describe_duration
from tests.builders import make_tiny_grid


def test_json_has_the_documented_fields(cli):
    code, out, _ = cli("screen", "--depth", 2, "--workers", 1, "--json")
    result = json.loads(out)
    assert (code, result["count"], result["damaging"]) == (0, 14_878, 1_773)
    assert result["mean_lost_mw"] == pytest.approx(35.5163, abs=1e-4)
    assert (result["worst"][0]["lines"], result["worst"][0]["lost_mw"]) == ([29, 106], 2334.8)
    assert result["seconds"] > 0


def test_sample_is_reported_with_confidence_intervals(cli):
    out = cli("screen", "--depth", 4, "--sample", 2_000, "--demand", 0.9).out
    assert "A sample of 2,000 (seed 0) from the 36,041,955 4-line outages of case118, at 90%" in out
    assert out.count("95% interval") == 2


def test_saved_suite_reproduces_the_worst_losses(cli, tmp_path):
    (tmp_path / "rules.json").write_text('{"reserve_pct": 30}')
    out = cli("screen", "--top", 3, "--rules", "rules.json", "--suite", "worst.json", "--json").out
    lost_mw = [gridcore.run(incident, rules="rules.json").lost_mw for incident in gridcore.suite("worst.json")]
    assert lost_mw == pytest.approx([row["lost_mw"] for row in json.loads(out)["worst"]])
    assert json.loads(out)["mean_lost_mw"] != pytest.approx(35.5163, abs=0.01)
    assert "already exists" in cli("screen", "--suite", "worst.json").err


def test_line_filter_with_demand_sweep(cli, tmp_path):
    out = cli("screen", "--line", 29, "--by-demand", "--chart", "demand.svg").out
    assert "All 172 double outages of case118 that include line 29" in out
    assert "Risk against demand" in out
    assert "How does the risk grow" in (tmp_path / "demand.svg").read_text()
    result = json.loads(cli("screen", "--line", 29, "--by-demand", "--json").out)
    curve = {row["demand"]: row["mean_lost_mw"] for row in result["by_demand"]}
    assert curve[0.8] < curve[1.0] == result["mean_lost_mw"] < curve[1.2]


def test_base_case_overload_is_reported(cli):
    assert "before any fault" not in cli("screen", "--depth", 1, "--demand", 1.05).out
    assert "before any fault" in cli("screen", "--depth", 1, "--demand", 1.06).out


def test_long_screening_requires_confirmation(cli, monkeypatch):
    code, out, err = cli("screen", "--depth", 6, "--workers", 1, "--json")
    assert (code, out) == (1, "")
    assert "34,110,106,212 contingencies" in err
    assert "--yes" in err
    monkeypatch.setattr(
        estimate, "describe_duration_if_over", lambda _, request, workers: describe_duration(request, 1)
    )
    code, out, err = cli("screen", "--depth", 1, "--yes")
    assert (code, "173 contingencies" in err, "All 173 single outages" in out) == (0, True, True)


def test_unsolvable_contingency_fails_the_command(cli, monkeypatch):
    grid = make_tiny_grid([0, 50], [(0, 1, 1e4)] * 3)
    grid = grid.replace(branches=grid.branches.replace(susceptance_mw=[1000.0, -1000.0, 300.0]))
    monkeypatch.setattr(options, "load_grid_from_options", lambda *_: grid)
    code, out, err = cli("screen", "--depth", 1, "--json")
    assert (code, json.loads(out)["failures"]) == (1, [[2]])
    assert "no solution for 1 of the 3 contingencies" in err


@pytest.mark.parametrize(
    "option", [("--depth", 0), ("--demand", -1), ("--grid", "nowhere"), ("--line", 999), ("--chart", "a.pdf")]
)
def test_invalid_input_prints_one_error_line(cli, option):
    code, out, err = cli("screen", *option)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert str(option[1]) in err
