"""The `gridcore figure` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gridcore._utils.files import validate_output_path, write_file
from gridcore.cli import options
from gridcore.cli.output import print_message, show_progress
from gridcore.errors import InputError

if TYPE_CHECKING:
    from gridcore.simulation.events import Phase
    from gridcore.traces.model import Trace


def write_figure(
    traces: options.TracesArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Output file, ending in .png, .svg or .gif.")],
    show: Annotated[
        Literal["map", "lost", "loading"],
        typer.Option(help="Figure type: the map, lost load over time, or one trace's line loading over time."),
    ] = "map",
    tick: Annotated[int | None, typer.Option(min=0, help="Tick of the map.", show_default="the last")] = None,
    phase: Annotated[
        Literal["start", "fault", "operator", "relay"] | None,
        typer.Option(help="Phase of the map within --tick.", show_default="relay"),
    ] = None,
    line: Annotated[list[int] | None, typer.Option(help="Line id for --show loading. May be repeated.")] = None,
    close_up: Annotated[bool, typer.Option("--close-up", help="Crop the map to the affected area.")] = False,
    dark: Annotated[bool, typer.Option("--dark", help="Use the dark theme.")] = False,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Render a map or a chart as PNG or SVG, or a whole replay as an animated GIF."""
    suffix = out.suffix.lower()
    if suffix not in (".png", ".svg", ".gif"):
        raise InputError(f"--out must end in .png, .svg or .gif (got {out.name!r}).")
    if suffix == ".gif" and (show != "map" or tick is not None or phase):
        raise InputError("A GIF animates the map over all ticks. For a chart, --tick or --phase, use .png or .svg.")
    if show == "loading" and len(traces) > 1:
        raise InputError(f"--show loading takes one trace (got {len(traces)}).")
    if line and show != "loading":
        raise InputError(f"--line requires --show loading (got --show {show}).")
    if show != "map" and (tick is not None or phase or close_up):
        raise InputError(f"--tick, --phase and --close-up require --show map (got --show {show}).")
    if phase and phase != "start" and tick is None:
        raise InputError(f"--phase {phase} requires --tick.")
    validate_output_path(out, overwrite)

    from gridcore.report import charts, figures, theme
    from gridcore.report.player.parts import validate_replay_traces
    from gridcore.traces.model import load_trace

    runs = [load_trace(path) for path in traces]
    validate_replay_traces(runs)
    mode: theme.ThemeMode = "dark" if dark else "light"
    image_format: figures.ImageFormat = "svg" if suffix == ".svg" else "png"
    if suffix == ".gif":
        with show_progress("Drawing") as report_progress:
            image = figures.replay_gif(runs, mode, report_progress, close_up=close_up)
    elif show == "map":
        image = figures.map_image(runs, _resolve_moment(runs, tick, phase), image_format, mode, close_up=close_up)
    elif show == "lost":
        image = figures.chart_image(charts.build_loss_chart(runs, mode), image_format)
    else:
        image = figures.chart_image(charts.build_loading_chart(runs[0], mode, line), image_format)
    print_message(f"Saved {write_file(out, image, overwrite=overwrite)}.")


def _resolve_moment(runs: list[Trace], tick: int | None, phase: Phase | None) -> int | None:
    """Return the moment that --tick and --phase select, or None for the last moment."""
    from gridcore.report.timeline import encode_moment

    if phase == "start":
        return 0
    last_tick = max(run.last_tick for run in runs)
    if tick is not None and tick > last_tick:
        raise InputError(f"--tick must be at most {last_tick}, the last tick (got {tick}).")
    return None if tick is None else encode_moment(tick, phase or "relay")
