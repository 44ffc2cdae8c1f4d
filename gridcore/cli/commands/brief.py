"""The `gridcore brief` command."""

from pathlib import Path
from typing import Annotated

import typer

from gridcore._utils.files import validate_output_path, write_file
from gridcore.cli import options
from gridcore.cli.output import print_json, print_message
from gridcore.errors import InputError


def write_briefing(
    traces: options.TracesArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Output HTML file.")],
    title: Annotated[str | None, typer.Option(help="Title of the briefing.", show_default="the incident id")] = None,
    overwrite: options.OverwriteFlag = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Write a self-contained HTML briefing with the outcome, replay and explanations of the traces."""
    if out.suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"--out must end in .html (got {out.name!r}).")
    validate_output_path(out, overwrite)

    from gridcore.report.briefing import briefing
    from gridcore.traces.model import load_trace

    html = briefing([load_trace(path) for path in traces], title=title)
    path = write_file(out, html, overwrite=overwrite)
    if as_json:
        print_json({"file": path, "bytes": len(html)})
    else:
        print_message(f"Saved {path} ({len(html) / 1e6:.1f} MB).")
