"""A Model Context Protocol (MCP) server for the tools of an `OperatorSession`."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from gridcore.agent.session import OperatorSession
from gridcore.agent.tools import FINAL_TOOLS
from gridcore.errors import make_unknown_name_error
from gridcore.version import __version__


def create_mcp_server(session: OperatorSession) -> Server[Any]:
    tools = [
        types.Tool(
            **tool._asdict(),
            annotations=types.ToolAnnotations(read_only_hint=tool.name not in FINAL_TOOLS, open_world_hint=False),
        )
        for tool in session.features.tools
    ]

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    # This handler never awaits, so concurrent calls run sequentially.
    async def call_tool(_: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        result = session.call_tool(call.name, call.arguments)
        if call.name not in session.features.tool_specs:
            error = make_unknown_name_error("tool", call.name[:100], session.features.tool_specs)
            raise MCPError(types.INVALID_PARAMS, str(error))
        content = types.TextContent(type="text", text=result.text)
        return types.CallToolResult(content=[content], is_error=result.is_error)

    return Server(
        "gridcore",
        version=__version__,
        instructions=session.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(session: OperatorSession) -> None:
    """Serve `session` on standard input and output until the client disconnects."""

    async def run_server() -> None:
        server = create_mcp_server(session)
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    asyncio.run(run_server())
