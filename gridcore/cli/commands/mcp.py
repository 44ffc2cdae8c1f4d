"""The `gridcore mcp` command."""

import secrets
import signal
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridcore._utils.files import get_data_directory, validate_output_path
from gridcore.cli import options
from gridcore.cli.output import print_notice

if TYPE_CHECKING:
    from gridcore.traces.model import Trace


def serve_mcp(
    incident: Annotated[
        str, typer.Option(metavar="ID|FILE", help="Incident id from `gridcore suite`, or a JSON file.")
    ] = "storm-0",
    out: Annotated[
        Path | None, typer.Option(metavar="TRACE", help="Output trace file.", show_default="in the data directory")
    ] = None,
    overwrite: options.OverwriteFlag = False,
    name: Annotated[str, typer.Option(help="Operator name to record in the trace.")] = "MCP client",
    note: Annotated[str | None, typer.Option(help="Note to display beside the operator name.")] = None,
    guardrail: Annotated[bool, typer.Option(help="Refuse plans that are worse than no action.")] = True,
    grid: options.GridOption = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    rules: options.RulesOption = None,
) -> None:
    """Serve one incident to an MCP client over standard input and output."""
    from gridcore.agent.mcp_server import serve_stdio
    from gridcore.agent.session import OperatorSession
    from gridcore.agent.tools import AgentFeatures
    from gridcore.scenarios.suites import resolve_incident
    from gridcore.simulation.operator import OperatorInfo
    from gridcore.studies.single_run import start

    file_stem = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    path = out or get_data_directory() / "mcp" / f"{file_stem}.json.gz"
    validate_output_path(path, overwrite)
    resolved_incident = resolve_incident(incident)
    loaded_grid = options.load_grid_from_options(grid, ratings, protect, resolved_incident.grid)
    simulator = start(resolved_incident, grid=loaded_grid, rules=rules)

    def save_trace(trace: Trace) -> None:
        nonlocal overwrite
        trace.save(path, overwrite=overwrite)
        overwrite = True  # Later saves replace the file that this run created.

    operator = OperatorInfo(name=name, kind="mcp", note=note or "Played over MCP")
    session = OperatorSession(simulator, operator, AgentFeatures(guardrail=guardrail), save_trace)
    # Exit immediately on SIGINT: Python would wait for the thread that reads standard input, and the trace is
    # already saved after each decision.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print_notice(f"Waiting for an MCP client. The trace goes to {path}.")
    try:
        serve_stdio(session)
    finally:
        # Clients often start a server only to list its tools. Save no trace in that case.
        if simulator.ended or any(event.type == "tool_call" for event in simulator.events):
            save_trace(session.get_trace())
