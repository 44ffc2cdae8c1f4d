"""The `gridcore suite` command."""

from pathlib import Path
from typing import Annotated

import typer

from gridcore._utils.files import validate_output_path, write_file
from gridcore.cli import options
from gridcore.cli.output import print_message, print_notice, print_table, show_progress


def build_suite(
    damaging: Annotated[int, typer.Option(help="Number of incidents that lose load with no action.")] = 30,
    benign: Annotated[int, typer.Option(help="Number of incidents that lose no load with no action.")] = 20,
    count: Annotated[int | None, typer.Option(help="Number of incidents, ignoring --damaging and --benign.")] = None,
    seed: Annotated[int, typer.Option(help="First seed.")] = 0,
    kinds: Annotated[str, typer.Option(metavar="A,B", help="Incident kinds to include. By default, all.")] = "",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Output suite file.")] = None,
    overwrite: options.OverwriteFlag = False,
    grid: options.GridOption = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Generate a suite of incidents from seeds. With no options, list the `standard` suite."""
    from gridcore.scenarios.suites import serialize_suite
    from gridcore.studies.suite_generation import compute_no_action_loss_mw, screened_suite, seeded_suite

    if out:
        validate_output_path(out, overwrite)
    loaded_grid, kind_names = options.load_grid_from_options(grid, ratings, protect), options.split_list(kinds)
    with show_progress("Seeding incidents") as report_progress:
        incidents = (
            screened_suite(damaging, benign, loaded_grid, first_seed=seed, kinds=kind_names, progress=report_progress)
            if count is None
            else seeded_suite(count, loaded_grid, first_seed=seed, kinds=kind_names, progress=report_progress)
        )
    if out:
        write_file(out, serialize_suite(incidents), overwrite=overwrite)
        (print_notice if as_json else print_message)(f"Saved {len(incidents):,} incidents to {out}.")
    if as_json:
        typer.echo(serialize_suite(incidents), nl=False)
    elif not out:
        rows = [
            (
                incident.id,
                f"{incident.demand:.3f}",
                " ".join(f"{fault.line}@{fault.tick}" for fault in incident.faults),
                "failed" if lost_mw is None else f"{lost_mw:,.1f}",
            )
            for incident in incidents
            for lost_mw in [compute_no_action_loss_mw(incident, loaded_grid)]
        ]
        print_table(("Incident", "Demand", "Faults (line@tick)", "MW lost with no action"), rows)
