"""The `gridcore explain` command."""

from pathlib import Path
from typing import Annotated

import typer

from gridcore.cli import options
from gridcore.cli.output import print_json, print_message
from gridcore.errors import InputError


def explain_trace(
    trace: Annotated[Path, typer.Argument(metavar="TRACE", help="Trace file.")],
    other: Annotated[Path | None, typer.Argument(metavar="[OTHER]", help="Second trace file, to compare.")] = None,
    line: Annotated[int | None, typer.Option(metavar="ID", help="Explain only this line's trips in TRACE.")] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Explain a run's line trips and lost load, or where two runs diverge."""
    from gridcore.report.explanations import explain_divergence, explain_load_loss, explain_trips
    from gridcore.traces.model import load_trace

    first_trace = load_trace(trace)
    if line is not None:
        explanations = [explanation for explanation in explain_trips(first_trace) if explanation.elements[0].id == line]
        if not explanations:
            raise InputError(f"--line is {line}, but that line does not trip in {trace}.")
    elif other:
        explanations = [explain_divergence(first_trace, load_trace(other))]
    else:
        explanations = [*explain_trips(first_trace), explain_load_loss(first_trace)]
    if as_json:
        documents = [
            {
                "title": explanation.title,
                "text": explanation.sentences,
                "mw": [[row.text, row.mw] for row in explanation.rows],
            }
            for explanation in explanations
        ]
        print_json({"explanations": documents})
        return
    for explanation in explanations:
        rows = [f"  {row.mw:>+9,.1f} MW  {row.text}" for row in explanation.rows]
        total = [f"  {explanation.total_mw:>9,.1f} MW  In all"] if rows else []
        sentences = [f"  {text}" for text in explanation.sentences]
        print_message("\n".join([explanation.title, *sentences, *rows, *total, ""]))
