import json
import os
import subprocess
import sys

import pytest

from gridcore.microgrid import load_episode, play
from tests.model_server import ModelServer, make_reply, make_tool_call


def run_evaluate(*options, env=None):
    command = [sys.executable, "-m", "gridcore", "microgrid", "evaluate", *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))


def test_json_covers_all_tasks_and_offline_controllers_from_seed_zero():
    document = json.loads(run_evaluate("--episodes", 2, "--json").stdout)
    means = {(row["task"], row["controller"]): row["mean_score"] for row in document["summary"]}
    assert (len(means), len(document["comparisons"])) == (15, 30)
    expected = sum(play("fault_recovery", "rule", seed).score for seed in (0, 1)) / 2
    assert means["fault_recovery", "rule"] == pytest.approx(expected)


def test_tables_report_significance_and_episodes_are_saved(tmp_path):
    options = "--episodes=20", "--tasks=load_balance", "--controllers=random, rule"
    output = run_evaluate(*options, "--save", tmp_path / "episodes").stdout
    assert "rule leads random" in output and "The lead is real" in output
    saved_episode = load_episode(tmp_path / "episodes/load_balance-19-rule.json")
    assert saved_episode == play("load_balance", "rule", 19)
    assert "already exists" in run_evaluate(*options, "--save", tmp_path / "episodes").stderr


def test_failed_llm_episode_is_reported_and_fails_the_command():
    with ModelServer(make_reply(make_tool_call("act")), make_reply("No.", stop_reason="refusal")) as server:
        options = "--episodes=1", "--tasks=load_balance", "--controllers=rule,llm", "--json"
        process = run_evaluate(*options, env=server.env)
    document = json.loads(process.stdout)
    assert [row["mean_score"] for row in document["summary"]] == [pytest.approx(0.884, abs=1e-3), None]
    assert process.returncode == 1 and "failed at step 2" in process.stderr
    assert "Traceback" not in process.stderr
