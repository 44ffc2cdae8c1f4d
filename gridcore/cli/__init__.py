"""The `gridcore` command-line interface."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from gridcore.cli.commands import (
    brief,
    dashboard,
    evaluate,
    explain,
    figure,
    grid,
    mcp,
    microgrid,
    replays,
    run,
    screen,
    suite,
    verify,
)
from gridcore.cli.output import print_notice
from gridcore.errors import GridcoreError
from gridcore.version import __version__

app = typer.Typer(
    help="Simulate cascading power-grid failures, and compare the operator policies that contain them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("dashboard")(dashboard.serve_dashboard)
app.command("run")(run.run_incident)
app.command("evaluate")(evaluate.evaluate_policies)
app.command("screen")(screen.screen_contingencies)
app.command("verify")(verify.verify_traces)
app.command("explain")(explain.explain_trace)
app.command("brief")(brief.write_briefing)
app.command("figure")(figure.write_figure)
app.command("replays")(replays.list_replays)
app.command("grid")(grid.show_grid)
app.command("suite")(suite.build_suite)
app.command("mcp")(mcp.serve_mcp)

_microgrid_app = typer.Typer(help="Evaluate microgrid controllers, or serve the environment.", no_args_is_help=True)
_microgrid_app.command("evaluate")(microgrid.evaluate_controllers)
_microgrid_app.command("serve")(microgrid.serve_microgrid)
app.add_typer(_microgrid_app, name="microgrid")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Run the CLI. A `GridcoreError` or `OSError` is printed to standard error and gives exit code 1."""
    # Imports create little garbage and process exit frees all memory, so collection at either point only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (GridcoreError, OSError) as error:
        print_notice(f"Error: {error}")
        sys.exit(1)
