"""Options that several commands share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gridcore._utils.timeouts import DECISION_TIMEOUT_SECONDS
from gridcore.errors import InputError

if TYPE_CHECKING:
    from gridcore.grid.model import Grid

_make_grid_option = partial(typer.Option, rich_help_panel="Grid and rules")
_make_executor_option = partial(typer.Option, rich_help_panel="Parallel execution")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only one JSON document to standard output.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace existing output files.")]
TracesArgument = Annotated[list[Path], typer.Argument(metavar="TRACE...", help="One to four trace files.")]
GridOption = Annotated[
    str | None,
    _make_grid_option("--grid", metavar="NAME|FILE", help="Bundled case, MATPOWER file or pandapower JSON file."),
]
RatingsOption = Annotated[
    Literal["auto", "file", "n-1"],
    _make_grid_option("--ratings", help="Line ratings: the file's, or N-1 sizing. auto uses the file's if usable."),
]
ProtectOption = Annotated[
    str | None, _make_grid_option("--protect", metavar="BUS,BUS", help="Ids of the protected buses, or 'none'.")
]
RulesOption = Annotated[
    Path | None, _make_grid_option("--rules", metavar="FILE", help="JSON file that overrides simulation rules.")
]
DecisionTimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--decision-timeout",
        metavar="SECONDS",
        help="Timeout per decision of a custom policy, or inf for none.",
        show_default=f"{DECISION_TIMEOUT_SECONDS:g}",
    ),
]
WorkersOption = Annotated[
    int | None,
    _make_executor_option("--workers", metavar="N", help="Number of workers. By default, long jobs use every core."),
]
SchedulerOption = Annotated[
    str | None,
    _make_executor_option("--scheduler", metavar="ADDRESS", help="Dask scheduler to run on, as tcp://HOST:PORT."),
]


def split_list(text: str) -> list[str]:
    """Split a comma-separated option value into its stripped, non-empty items."""
    return [item.strip() for item in text.split(",") if item.strip()]


def load_grid_from_options(
    source: str | None, ratings: RatingsOption, protect: str | None, default_name: str | None = None
) -> Grid:
    """Load the grid that `--grid`, `--ratings` and `--protect` specify.

    If `source` is None, load the bundled grid `default_name`, which comes from an incident or an evaluation.
    """
    from gridcore.grid.catalog import DEFAULT_GRID, load_bundled_grid, load_grid

    protected = None
    if protect is not None:
        buses = [] if protect.lower() == "none" else split_list(protect)
        if not all(bus.isdecimal() and len(bus) < 20 for bus in buses):
            raise InputError(f"--protect takes bus ids such as 5,21 (got {protect!r:.60}).")
        protected = [int(bus) for bus in buses]
    if source is None:
        # `default_name` comes from an untrusted file, so it is looked up among the bundled grids and never opened.
        try:
            source = load_bundled_grid(default_name or DEFAULT_GRID).name
        except InputError as error:
            raise InputError(f"{error} If it is a grid file, give it with --grid.") from None
    return load_grid(source, ratings=ratings, protected=protected)
