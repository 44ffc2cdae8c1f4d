import json

import pandapower as pp
import pytest

from gridcore.studies.registry import list_offline_policies
from tests.grids import SAMPLES_DIRECTORY, compute_pandapower_flows_mw, make_small_net


def test_json_lists_matpower_branches_in_file_order(cli):
    rows = json.loads(cli("grid", SAMPLES_DIRECTORY / "unrated_branch.m", "--json").out)["branches"]
    assert [(row["from_bus"], row["to_bus"]) for row in rows] == [(1, 2), (2, 3), (1, 3)]
    assert [row["flow_mw"] for row in rows] == pytest.approx([66.667, 16.667, 83.333], abs=1e-3)
    assert [row["rating_mw"] for row in rows].count(None) == 1


def test_json_lists_pandapower_lines_before_transformers(cli):
    pp.to_json(net := make_small_net(), "net.json")
    rows = json.loads(cli("grid", "net.json", "--json").out)["branches"]
    assert [row["from_bus"] for row in rows] == [*net.line.from_bus, *net.trafo.hv_bus]
    assert [row["flow_mw"] for row in rows] == pytest.approx(compute_pandapower_flows_mw(net))


def test_summary_reflects_the_grid_options(cli):
    out = cli("grid", SAMPLES_DIRECTORY / "plain.m", "--ratings", "n-1", "--protect", "2, 3").out
    assert "plain: 3 buses, 3 lines" in out
    assert "Protected    2, 3" in out
    assert "lines are sized for N-1" in out
    assert "case9241pegase" in cli("grid").out


@pytest.mark.parametrize(
    ("args", "expected_error"),
    [
        ([SAMPLES_DIRECTORY / "zero_reactance.m"], "from bus 1 to bus 2"),
        ([SAMPLES_DIRECTORY / "expected.json"], "not a net saved by pandapower"),
        ([SAMPLES_DIRECTORY], "Cannot read"),
        ([""], "Unknown grid"),
        (["case11"], "try case118"),
        (["case118", "--ratings", "file"], "no line ratings of its own"),
        (["case118", "--protect", "5-21"], "bus ids such as 5,21"),
        (["case118", "--protect", "9" * 5000], "bus ids such as 5,21"),
        (["case118", "--protect", "118"], "no bus 118"),
    ],
)
def test_invalid_input_prints_one_error_line(cli, args, expected_error):
    code, out, err = cli("grid", *args, "--json")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert expected_error in err


@pytest.mark.parametrize("source", ["plain.m", "net.json", "case300", "case2869pegase"])
def test_commands_accept_another_grid(cli, tmp_path, source):
    pp.to_json(make_small_net(), "net.json")
    grid = "--grid", SAMPLES_DIRECTORY / source if source.endswith(".m") else source
    suite = json.loads(cli("suite", "--count", 2, "--out", "suite.json", "--json", *grid).out)
    (tmp_path / "one.json").write_text(json.dumps(suite["incidents"][0]))
    lost_mw = {}
    for policy in list_offline_policies():
        run = cli("run", "one.json", "--policy", policy, "--out", f"{policy}.gz", "--json", *grid)
        lost_mw[policy] = json.loads(run.out)["lost_mw"]
    assert cli("verify", *tmp_path.glob("*.gz")).code == 0

    policies = "--policies", ",".join(lost_mw), "--workers", 1
    runs = json.loads(cli("evaluate", "--suite", "suite.json", *policies, "--json", *grid).out)
    first_incident_runs = [run for run in runs["runs"] if run["incident"] == suite["incidents"][0]["id"]]
    assert {run["policy"]: run["lost_mw"] for run in first_incident_runs} == pytest.approx(lost_mw)
    screening = json.loads(cli("screen", "--depth", 1, "--workers", 1, "--json", *grid).out)
    assert screening["count"] == json.loads(cli("grid", grid[1], "--json").out)["lines"]


def test_unknown_incident_grid_suggests_the_grid_option(cli, tmp_path):
    (tmp_path / "one.json").write_text('{"grid": "plain", "faults": []}')
    assert "give it with --grid" in cli("run", "one.json").err
