"""The MCP server, with the SDK's own client."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

import gridcore
from gridcore.agent.mcp_server import create_mcp_server
from gridcore.agent.session import OperatorSession
from gridcore.agent.tools import AgentFeatures
from gridcore.simulation.operator import OperatorInfo
from tests.builders import make_incident


def make_shed_plan(bus, mw):
    return {"actions": [{"type": "shed_load", "bus": bus, "mw": mw}]}


def call_tools(server, *calls, mode="auto"):
    async def run_client():
        async with Client(server, mode=mode, read_timeout_seconds=120) as client:
            tools = (await client.list_tools()).tools
            results = [await client.call_tool(*call) for call in calls]
            replies = [(result.content[0].text, result.is_error) for result in results]
            return client.instructions, tools, replies

    return asyncio.run(run_client())


def make_server_parameters(*arguments):
    args = ["-m", "gridcore", "mcp", *map(str, arguments)]
    return StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_client_operates_an_incident(grid, mode):
    saved_traces = []
    simulator = gridcore.start(make_incident((0, 0)), grid=grid)
    session = OperatorSession(simulator, OperatorInfo(name="client", kind="mcp"), AgentFeatures(), saved_traces.append)
    instructions, tools, replies = call_tools(
        create_mcp_server(session),
        ("get_grid_state", None),
        ("apply_actions", make_shed_plan(2, 5)),
        ("apply_actions", make_shed_plan(3, 30)),
        ("apply_actions", {"actions": 3}),
        ("done", {"reason": "The relay waits a tick."}),
        ("apply_actions", make_shed_plan(1, 20)),
        ("done", {}),
        mode=mode,
    )
    assert "Relays." in instructions
    assert [(tool.name, tool.input_schema) for tool in tools] == [
        (tool.name, tool.input_schema) for tool in AgentFeatures().tools
    ]
    assert [is_error for _, is_error in replies] == [False, True, True, True, False, False, True]
    assert "protected" in replies[1][0] and "guardrail" in replies[2][0] and "malformed" in replies[3][0]
    assert json.loads(replies[4][0])["tick"] == 1
    assert json.loads(replies[5][0])["lost_mw"] == 20
    assert [trace.status for trace in saved_traces] == ["unfinished", "ok"]
    assert (saved_traces[-1].policy.usage.invalid_calls, saved_traces[-1].policy.kind) == (2, "mcp")
    assert not gridcore.verify(saved_traces[-1])


def test_mcp_command_saves_a_verifiable_trace(tmp_path):
    path = tmp_path / "finished.json"
    _, _, replies = call_tools(make_server_parameters("--incident", "storm-0", "--out", path), *[("done", {})] * 24)
    trace = gridcore.load_trace(path)
    assert trace.lost_mw == pytest.approx(gridcore.run("storm-0").lost_mw)
    assert trace.policy.note == "Played over MCP" and not gridcore.verify(trace)
    assert not any("storm" in text for text, _ in replies)


def test_early_disconnect_saves_an_unscored_trace(tmp_path):
    path = tmp_path / "unfinished.json.gz"
    call_tools(make_server_parameters("--out", path))
    assert not path.exists()
    call_tools(make_server_parameters("--out", path), ("done", {}), mode="legacy")
    trace = gridcore.load_trace(path)
    assert (trace.status, trace.lost_mw) == ("unfinished", None)
    assert not gridcore.verify(trace)


def test_instructions_fit_in_two_kilobytes_under_any_rules(grid):
    long_float = 123.456789e-300
    rules = gridcore.Rules(max_actions=100, reserve_pct=long_float, max_shed_mw=long_float)
    simulator = gridcore.start(make_incident((0, 0)), grid=grid, rules=rules)
    instructions = OperatorSession(simulator, OperatorInfo(name="client"), AgentFeatures(), print).instructions
    assert len(instructions.encode()) <= 2_000 and instructions.startswith("Start with")


def test_unknown_tool_is_a_protocol_error(grid):
    session = OperatorSession(
        gridcore.start(make_incident((0, 0)), grid=grid), OperatorInfo(name="c"), AgentFeatures(), print
    )

    async def call_unknown_tool():
        async with Client(create_mcp_server(session)) as client:
            with pytest.raises(MCPError, match="Unknown tool 'shed'") as exception_info:
                await client.call_tool("shed", {})
            assert not (await client.call_tool("get_grid_state", {})).is_error
            return exception_info.value.code

    assert asyncio.run(call_unknown_tool()) == -32602
    assert session.get_trace().policy.usage.invalid_calls == 1
