import asyncio
import gzip
import http.server
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import pytest
import typer
from mcp import Client, StdioServerParameters
from websockets.sync.client import connect

import gridcore.cli
from gridcore import microgrid

COMMAND = [sys.executable, "-m", "gridcore"]
# Each command, with the files that it writes. Its output is JSON if it has `--json`.
OUTPUTS = {
    "run storm-2 --policy redispatch_relief --out out.json --json": ["out.json"],
    "evaluate --suite suite.json --robustness --policies no_action,greedy_shed --workers 1 "
    "--out out --export out.json --export out.csv --json": [
        *("out.json", "out.csv", "out/setup.json", "out/suite.json"),
        *("out/runs.jsonl", "out/robustness.json"),
    ],
    "screen --depth 1 --by-demand --suite out.json --json": ["out.json"],
    "verify trace.json.gz --json": [],
    "explain trace.json.gz --json": [],
    "brief trace.json.gz --out out.html --json": [],
    "grid --json": [],
    "grid case118 --all --json": [],
    "suite --count 2 --out out.json --json": ["out.json"],
    "microgrid evaluate --episodes 2 --controllers rule,random --tasks load_balance "
    "--save out --json": ["out/load_balance-0-rule.json"],
}


def get_key_paths(value, prefix=""):
    """Return the dotted path of each key in `value`. Objects with a `type` are kept distinct."""
    if isinstance(value, list):
        return {path for item in value for path in get_key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    prefix += f"{value['type']}:" if "type" in value else ""
    nested = (get_key_paths(item, f"{prefix}{key}.") for key, item in value.items())
    return {prefix + key for key in value if not key.isdecimal()}.union(*nested)


def read_key_paths(path):
    data = Path(path).read_bytes()
    text = (gzip.decompress(data) if path.endswith(".gz") else data).decode()
    if path.endswith(".csv"):
        return set(text.splitlines()[0].split(","))
    documents = text.splitlines() if path.endswith(".jsonl") else [text]
    return get_key_paths([json.loads(document) for document in documents])


def describe_command(command):
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    commands = getattr(command, "commands", {})
    actual = {name: describe_command(subcommand) for name, subcommand in commands.items()}
    return actual | {"flags": {flag for flag in flags if flag.startswith("-")}}


def test_commands_and_flags(assert_frozen):
    assert callable(gridcore.cli.main)
    assert_frozen("commands", describe_command(typer.main.get_command(gridcore.cli.app)))


def test_added_flags(assert_frozen):
    assert_frozen("added flags", describe_command(typer.main.get_command(gridcore.cli.app)))


@pytest.mark.parametrize("arguments", OUTPUTS)
def test_json_keys(arguments, capfd, assert_frozen):
    command = typer.main.get_command(gridcore.cli.app)
    assert not command.main(arguments.split(), standalone_mode=False)
    actual = {"stdout": get_key_paths(json.loads(capfd.readouterr().out))}
    assert_frozen(arguments, actual | {path: read_key_paths(path) for path in OUTPUTS[arguments]})


@pytest.mark.parametrize(
    ("load_file", "path"),
    [
        (gridcore.load_incident, "incident.json"),
        (gridcore.load_evaluation, "evaluation.json"),
        (gridcore.load_trace, "trace.json.gz"),
        (gridcore.load_trace, Path(__file__).parents[2] / "replays/storm-0.model_played.json.gz"),
        (microgrid.load_episode, "episode.json"),
    ],
)
def test_stored_file_keeps_its_keys_when_saved_again(load_file, path):
    load_file(path).save("copy.json")
    assert read_key_paths(str(path)) - read_key_paths("copy.json") == set()


def test_microgrid_service(assert_frozen):
    arguments = [*COMMAND, "microgrid", "serve", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())[0]
            replies = call_routes(address)
        finally:
            server.terminate()
    assert_frozen("http", replies)


def call_routes(address):
    replies = []
    with httpx2.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client:
        for route, body in [
            ("/step", {}),
            ("/reset", {"task": "fault_recovery", "seed": 7}),
            ("/step", {"battery_dispatch": 2.5}),
            ("/step", {"action": {"load_shed": 0.1, "switch_cmd": 1}}),
            ("/step", {"battery_dispatch": 99}),
            ("/step", {"episode_id": "unknown"}),
            ("/grader", {"task": "fault_recovery"}),
            ("/reset", {"new_episode": True}),
            *((route, None) for route in ("/state", "/tasks", "/health", "/metadata", "/schema")),
            ("/openapi.json", None),
        ]:
            response = client.request("GET" if body is None else "POST", route, json=body)
            reply = response.json()
            # The schemas' inner keys hold class names.
            is_schema = route in ("/schema", "/openapi.json")
            keys = set(reply.get("paths", reply)) if is_schema else get_key_paths(reply)
            replies.append([route, response.status_code, reply.get("code"), keys])
    with connect(f"ws://{address}/ws", proxy=None) as websocket:
        for message in ({"type": "reset", "data": {}}, {"type": "step", "data": {}}):
            websocket.send(json.dumps(message))
            replies.append(get_key_paths(json.loads(websocket.recv(60))))
        websocket.send(json.dumps({"type": "state"}))
        return [*replies, get_key_paths(json.loads(websocket.recv(60)))]


def test_mcp_tools(expected):
    async def list_tools():
        arguments = [*COMMAND[1:], "mcp", "--incident", "storm-0", "--out", "played.json"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server, read_timeout_seconds=120) as client:
            assert not (await client.call_tool("get_grid_state", {})).is_error
            return (await client.list_tools()).tools

    tools = asyncio.run(list_tools())
    actual = {tool.name: [tool.description, tool.input_schema] for tool in tools}
    assert actual == expected["mcp tools"]


def test_model_variables_and_policy_summaries(monkeypatch, assert_frozen):
    requests = set()

    class RejectingHandler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.add(("test-key" in str(self.headers), body["model"]))
            self.send_error(400)

    policies = "no_action,greedy_shed,greedy_checked,redispatch_relief,planner"
    policies += ",agent,agent_no_guardrail,agent_no_sensitivity"
    arguments = f"evaluate --suite suite.json --policies {policies} --model test-model --json"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), RejectingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            process = subprocess.run(COMMAND + arguments.split(), capture_output=True, timeout=300)
        finally:
            server.shutdown()
    assert (process.returncode, requests) == (1, {(True, "test-model")})
    document = json.loads(process.stdout)
    assert_frozen("policies", {each["name"]: each["summary"] for each in document["policies"]})
    assert_frozen("failed model evaluation", get_key_paths(document))
