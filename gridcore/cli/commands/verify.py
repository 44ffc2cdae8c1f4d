"""The `gridcore verify` command."""

from pathlib import Path
from typing import Annotated

import typer

from gridcore.cli import options
from gridcore.cli.output import print_json, print_message, show_progress
from gridcore.errors import InputError


def verify_traces(
    traces: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Trace files.")],
    as_json: options.JsonFlag = False,
) -> None:
    """Simulate each trace's recorded actions again, and report any difference from the trace."""
    results: list[tuple[Path, list[str]]] = []
    with show_progress("Verifying") as report_progress:
        for path in traces:
            results.append((path, _find_differences(path)))
            report_progress(len(results), len(traces))
    if as_json:
        rows = [{"file": path, "ok": not differences, "differences": differences} for path, differences in results]
        print_json({"traces": rows})
    else:
        for path, differences in results:
            print_message(f"{'FAILED' if differences else 'ok':<6} {path}")
            for difference in differences:
                print_message(f"       {difference}")
    if failed_count := sum(bool(differences) for _, differences in results):
        raise InputError(f"{failed_count} of {len(results)} traces failed verification.")


def _find_differences(path: Path) -> list[str]:
    from gridcore.traces import replay

    try:
        return replay.verify(path)
    except InputError as error:
        return [str(error)]
