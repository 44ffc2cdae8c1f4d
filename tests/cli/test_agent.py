"""The agent policy through the CLI. The API server and the `claude` program are mocks; no model is called."""

import json
import sys

import pytest

from tests.model_server import API_KEY, ModelServer, make_reply, make_tool_call

MOCK_PROGRAM_SOURCE = """#!{python}
import json, sys
with open({log!r}, "a") as log:
    print(json.dumps([sys.argv[1:], json.load(sys.stdin)]), file=log)
print(json.dumps({output!r}))
"""
DONE_OUTPUT = {
    "structured_output": {"text": "Waiting.", "calls": [{"name": "done", "input": {}}]},
    "usage": {"input_tokens": 5, "output_tokens": 2},
}


@pytest.fixture
def make_program(tmp_path):
    def write_program(output):
        path = tmp_path / "mock-claude"
        path.write_text(MOCK_PROGRAM_SOURCE.format(python=sys.executable, log=str(tmp_path / "log"), output=output))
        path.chmod(0o755)
        return path

    return write_program


def test_missing_api_key_is_reported(cli):
    code, out, err = cli("run", "storm-0", "--policy", "agent")
    assert (code, out) == (1, "") and "Set ANTHROPIC_API_KEY" in err


def test_provider_error_fails_the_run_and_saves_the_trace(cli, monkeypatch, tmp_path):
    with ModelServer(make_reply(make_tool_call("done")), 401) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        options = ("--policy", "agent", "--model", "other", "--json", "--out", "t.json")
        code, out, err = cli("run", "storm-0", *options)
    result = json.loads(out)
    assert (code, result["status"], result["lost_mw"]) == (1, "failed", None)
    assert server.requests[0]["model"] == "other"
    assert API_KEY not in out + err + (tmp_path / "t.json").read_text()


def test_claude_program_runs_with_built_in_tools_disabled(cli, make_program, tmp_path):
    options = ("--policy", "agent", "--claude-program", make_program(DONE_OUTPUT), "--json")
    code, out, _ = cli("run", "storm-0", *options)
    calls = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert code == 0 and json.loads(out)["usage"]["input_tokens"] == 5 * len(calls)
    flags, messages = calls[0]
    assert flags[flags.index("--tools") + 1] == "" and "--strict-mcp-config" in flags
    assert "The grid now" in messages[0]["content"][0]["text"]


@pytest.mark.parametrize(
    ("output", "expected_error"),
    [
        ({"is_error": True, "result": "Please run /login"}, "not logged in"),
        ({"is_error": True, "result": "Busy", "api_error_status": 529}, "overloaded"),
        ("nonsense", "gave no result"),
    ],
)
def test_claude_program_error_fails_the_run(cli, make_program, output, expected_error):
    options = ("--policy", "agent", "--claude-program", make_program(output), "--json")
    code, out, _ = cli("run", "storm-0", *options)
    assert code == 1 and expected_error in json.loads(out)["error"]


def test_missing_claude_program_is_reported(cli):
    code, _, err = cli("run", "storm-0", "--policy", "agent", "--claude-program", "./absent")
    assert code == 1 and "no program './absent'" in err
