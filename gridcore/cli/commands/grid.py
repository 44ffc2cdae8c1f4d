"""The `gridcore grid` command."""

from typing import Annotated, Any

import typer

from gridcore._utils.formatting import format_mw
from gridcore.cli import options
from gridcore.cli.output import print_json, print_message, print_table

MAX_LISTED_BRANCHES = 10
BRANCH_HEADERS = ["Branch", "From bus", "To bus", "Flow MW", "Rating MW", "Loading"]


def show_grid(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME|FILE]", help="Bundled case, MATPOWER file or pandapower JSON file. Omit to list the cases."
        ),
    ] = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    all_branches: Annotated[bool, typer.Option("--all", help="List all branches, not only the most loaded.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Validate a grid, and print its summary and base-case power flow."""
    from gridcore.report.grid_summary import describe_grid, format_grid_summary

    if source is None:
        _print_bundled_grids(as_json)
        return
    grid = options.load_grid_from_options(source, ratings, protect)
    summary = describe_grid(grid)
    if as_json:
        print_json(summary)
        return
    print_message(f"{grid.name}: {format_grid_summary(grid)}")
    print_message(f"  Slack        {format_mw(summary['slack_mw'], 1)} at bus {summary['slack_bus']}")
    print_message(f"  Reserve      {format_mw(summary['reserve_mw'], 1)}")
    print_message(f"  Protected    {', '.join(map(str, summary['protected'])) or 'no buses'}")
    print_message(f"  Fingerprint  {grid.fingerprint}\n")
    for note in grid.notes:
        print_message(f"- {note}")
    print_message()
    _print_branches(summary["branches"] + summary["impedances"], all_branches)


def _print_bundled_grids(as_json: bool) -> None:
    from gridcore.grid.catalog import BUNDLED_BUS_COUNTS

    if as_json:
        print_json({"grids": [{"name": name, "buses": bus_count} for name, bus_count in BUNDLED_BUS_COUNTS.items()]})
    else:
        print_table(
            ["Bundled case", "Buses"], ([name, f"{bus_count:,}"] for name, bus_count in BUNDLED_BUS_COUNTS.items())
        )


def _print_branches(rows: list[dict[str, Any]], all_branches: bool) -> None:
    title = "Base case"
    if not all_branches and len(rows) > MAX_LISTED_BRANCHES:
        title = f"Base case: the {MAX_LISTED_BRANCHES} most loaded of {len(rows):,} branches"
        rows = sorted(rows, key=lambda row: -(row["loading_pct"] or 0))[:MAX_LISTED_BRANCHES]
    print_table(BRANCH_HEADERS, map(_format_branch_row, rows), title)


def _format_branch_row(row: dict[str, Any]) -> list[str]:
    is_rated = row["rating_mw"] is not None
    return [
        f"{row['kind']} {row['id']}{'' if row['in_service'] else ' (out of service)'}",
        str(row["from_bus"]),
        str(row["to_bus"]),
        f"{row['flow_mw']:z,.2f}",
        f"{row['rating_mw']:,.2f}" if is_rated else "–",
        f"{row['loading_pct']:.1f}%" if is_rated else "–",
    ]
