"""The `gridcore replays` command."""

from typing import Annotated

import typer

from gridcore.cli.output import print_table


def list_replays(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Regenerate them after a policy change.")] = False,
) -> None:
    """List the bundled replay traces."""
    from gridcore.report.bundled import list_bundled_replays, rebuild_replays
    from gridcore.traces.model import load_trace

    if rebuild:
        rebuild_replays()
    traces = {path: load_trace(path) for path in list_bundled_replays().values()}
    rows = [
        (trace.incident.id, trace.policy.note or trace.label, f"{trace.frames[-1].lost_mw:,.1f}", str(path))
        for path, trace in traces.items()
    ]
    print_table(("Incident", "Operator", "MW lost", "File"), rows)
