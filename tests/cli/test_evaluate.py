import json
import subprocess
import sys
import time

import pytest

import gridcore
from gridcore.scenarios.suites import serialize_suite
from tests.model_server import ModelServer, make_reply, make_tool_call

COMMAND = [sys.executable, "-m", "gridcore", "evaluate"]


@pytest.fixture
def run_evaluate(tmp_path):
    (tmp_path / "suite.json").write_bytes(serialize_suite(gridcore.suite()[:8]))

    def run_command(arguments):
        result = subprocess.run(COMMAND + arguments.split(), cwd=tmp_path, capture_output=True, text=True, input="")
        assert "Traceback" not in result.stderr
        return result

    return run_command


def test_resume_alone_reuses_the_setup_and_exports(run_evaluate, tmp_path):
    (tmp_path / "rules.json").write_text('{"reserve_pct": 20}')
    result = run_evaluate("--suite suite.json --policies no_action,greedy_shed --rules rules.json --out results")
    assert result.returncode == 0 and "suite.json on case118, reserve_pct = 20" in result.stdout
    assert "Damage avoided" in result.stdout and "0 of 16 runs failed" in result.stdout
    resumed = run_evaluate("--resume results --markdown --export runs.csv")
    assert resumed.stdout.startswith("| Policy | Mean lost (MW) |")
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 17


def test_json_output_survives_printing_and_crashing_policies(run_evaluate, tmp_path):
    (tmp_path / "custom.py").write_text(
        "import os\nprint('loading')\ndef print_text(situation): print('thinking')\ndef crash(situation): os._exit(1)\n"
    )
    (tmp_path / "one.json").write_bytes(serialize_suite(gridcore.suite()[:1]))
    result = run_evaluate("--suite one.json --policies custom.py:print_text,custom.py:crash --json")
    document = json.loads(result.stdout)
    ok_run, failed_run = document["runs"]
    assert result.returncode == 1 and "1 of the runs failed" in result.stderr
    assert {"incident", "policy", "floor_mw", "actions", "trips", "seconds"} <= set(ok_run) & set(failed_run)
    assert (ok_run["status"], ok_run["lost_mw"]) == ("ok", gridcore.run(ok_run["incident"]).lost_mw)
    assert (failed_run["status"], failed_run["lost_mw"]) == ("failed", None) and "process" in failed_run["error"]
    assert [row["failed"] for row in document["summary"]] == [0, 1]


def test_in_process_policy_output_goes_to_stderr(run_evaluate, tmp_path):
    (tmp_path / "custom.py").write_text("import os\ndef custom(situation): os.write(1, b'noise')\n")
    result = run_evaluate("--suite suite.json --policies custom:custom --workers 1 --json")
    assert len(json.loads(result.stdout)["runs"]) == 8 and "noise" in result.stderr


def test_killed_evaluation_resumes_unless_the_policy_changed(run_evaluate, tmp_path):
    (tmp_path / "helper.py").write_text("def plan(): return None\n")
    (tmp_path / "custom.py").write_text(
        "import pathlib, time, helper\n"
        "def custom(situation):\n"
        "    log = pathlib.Path('log')\n"
        "    if situation.tick == 0:\n"
        "        log.write_text(log.read_text() + '.')\n"
        "    if log.read_text() == '....':\n"
        "        time.sleep(600)\n"
        "    return helper.plan()\n"
    )
    (log := tmp_path / "log").touch()
    arguments = "--suite suite.json --policies custom.py:custom --workers 1 --json"
    with subprocess.Popen([*COMMAND, *arguments.split(), "--out=results"], cwd=tmp_path) as process:
        while log.read_text() != "...." and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    (tmp_path / "helper.py").write_text("def plan(): return []\n")
    assert "custom has changed" in run_evaluate(f"{arguments} --resume results").stderr
    (tmp_path / "helper.py").write_text("def plan(): return None\n")
    assert len(json.loads(run_evaluate(f"{arguments} --resume results").stdout)["runs"]) == 8
    assert log.read_text() == "." * 9  # Only the interrupted run started twice.


def test_large_token_estimate_requires_confirmation(run_evaluate, monkeypatch):
    with ModelServer(make_reply(make_tool_call("done"))) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        result = run_evaluate("--policies agent --repeats 100")
    assert "5,000 runs will call the model" in result.stderr and "--yes" in result.stderr
    assert result.returncode == 1 and not server.requests


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [("--policies agent", "ANTHROPIC_API_KEY"), ("--export results.xlsx", "Cannot export")],
)
def test_invalid_input_prints_one_error_line(run_evaluate, arguments, expected_error):
    result = run_evaluate(arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert expected_error in result.stderr
