"""The `gridcore screen` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridcore._utils.files import validate_output_path, write_file
from gridcore._utils.formatting import format_mw
from gridcore.cli import options
from gridcore.cli.output import (
    print_json,
    print_message,
    print_notice,
    print_table,
    request_confirmation,
    show_progress,
)
from gridcore.errors import InputError, SolverError

if TYPE_CHECKING:
    from gridcore.studies.contingency import Screening, ScreeningRequest

ESTIMATE_THRESHOLD_SECONDS = 60
"""A duration estimate above this is printed before the screening starts."""
MAX_RANKED_LINES = 5


def screen_contingencies(
    depth: Annotated[int, typer.Option(metavar="K", help="Number of faulted lines per contingency.")] = 2,
    demand: Annotated[float, typer.Option(help="Demand multiplier: 1.05 is 5% above the base case.")] = 1.0,
    line: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Only contingencies with this line. May be repeated.")
    ] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", help="Simulate only N random contingencies.")] = None,
    seed: Annotated[int, typer.Option(help="Random seed for --sample.")] = 0,
    top: Annotated[int, typer.Option(metavar="N", help="Number of worst contingencies to list.")] = 10,
    suite: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the worst contingencies as a suite.")] = None,
    by_demand: Annotated[bool, typer.Option("--by-demand", help="Also screen at 80% to 120% demand.")] = False,
    chart: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the exceedance curve, or the --by-demand curve, as .png or .svg."),
    ] = None,
    overwrite: options.OverwriteFlag = False,
    yes: Annotated[bool, typer.Option("--yes", help="Skip the confirmation of an estimate over one hour.")] = False,
    grid: options.GridOption = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    rules: options.RulesOption = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Screen N-k contingencies: fault every combination of K lines, and simulate each cascade."""
    from gridcore.simulation.rules import load_rules
    from gridcore.studies.contingency import ScreeningRequest
    from gridcore.studies.contingency.runner import run_screening

    if chart and chart.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--chart must end in .png or .svg (got {chart.name!r}).")
    for path in filter(None, (suite, chart)):
        validate_output_path(path, overwrite)
    loaded_grid = options.load_grid_from_options(grid, ratings, protect)
    request = ScreeningRequest(loaded_grid, depth, demand, load_rules(rules), sample, seed, top, tuple(line or ()))
    _confirm_long_screening(request, workers, yes)
    with show_progress("Simulating contingencies") as report_progress:
        result = run_screening(request, workers=workers, executor=scheduler, progress=report_progress)
        curve = [
            result if point is request else run_screening(point, workers=workers, progress=report_progress)
            for point in (request.make_demand_sweep() if by_demand else ())
        ]
    try:
        saved_outputs = [_save_chart(result, curve, chart, overwrite)] if chart else []
        saved_outputs += [_save_suite(result, suite, overwrite)] if suite else []
    finally:  # Save first, in case standard output is closed, and print the result even if saving fails.
        if as_json:
            extra = {"by_demand": [point.get_demand_row() for point in curve]} if curve else {}
            print_json(result.to_dict() | extra)
        else:
            _print_screening(result, curve)
    for description in saved_outputs:
        print_notice(f"Saved {description}.")
    if result.failed:
        from gridcore.report.risk import describe_failures

        raise SolverError(describe_failures(result))


def _confirm_long_screening(request: ScreeningRequest, workers: int | None, yes: bool) -> None:
    from gridcore.studies.contingency.estimate import LONG_SCREENING_SECONDS, describe_duration_if_over

    if not (estimate := describe_duration_if_over(ESTIMATE_THRESHOLD_SECONDS, request, workers)):
        return
    print_notice(estimate)
    if (
        not yes
        and describe_duration_if_over(LONG_SCREENING_SECONDS, request, workers)
        and not request_confirmation("Go ahead?")
    ):
        raise InputError("The screening was not confirmed. Pass --yes to confirm it, or try --sample 100000.")


def _print_screening(result: Screening, curve: list[Screening]) -> None:
    from gridcore.report.risk import format_demand_row, format_line_ids, summarize_screening

    for sentence in summarize_screening(result):
        print_message(sentence)
    if result.worst:
        print_message()
        rows = [
            (format_line_ids(lines), f"{lost_mw:,.1f}", f"{protected_mw:,.1f}", str(trips))
            for lines, lost_mw, protected_mw, trips in result.worst
        ]
        headers = ("Lines that fault", "MW lost", "Protected MW lost", "Lines tripped")
        print_table(headers, rows, "The worst outages")
    for role in ("starts", "spreads"):
        if counts_by_line := result.rank_lines(role, MAX_RANKED_LINES):
            ranking = ", ".join(f"{line} ({count:,})" for line, count in counts_by_line.items())
            verb, size_mw = role.removesuffix("s"), result.large_mw
            print_message(f"Lines that {verb} most blackouts of over {format_mw(size_mw, 0)}: {ranking}.")
    if curve:
        print_message()
        columns = ("Demand", "Contingencies", "Damaging", "Mean MW lost", "95% interval")
        print_table(columns, map(format_demand_row, curve), "Risk against demand")
    print_message(f"Simulated in {result.seconds:,.2f} s.")


def _save_chart(result: Screening, curve: list[Screening], path: Path, overwrite: bool) -> str:
    from gridcore.report.figures import chart_image
    from gridcore.report.risk_charts import build_demand_chart, build_exceedance_chart

    chart = build_demand_chart(curve, result) if curve else build_exceedance_chart(result)
    image = chart_image(chart, "svg" if path.suffix.lower() == ".svg" else "png")
    return str(write_file(path, image, overwrite=overwrite))


def _save_suite(result: Screening, path: Path, overwrite: bool) -> str:
    from gridcore.scenarios.suites import serialize_suite

    if not result.worst:
        raise InputError(f"No damaging contingency is listed, so the --suite file {path} was not written.")
    write_file(path, serialize_suite(map(result.incident, result.worst)), overwrite=overwrite)
    return f"{len(result.worst):,} incidents to {path}"
