"""Download buttons for figures and briefings. Each file is rendered only when its button is clicked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore._utils.files import make_file_name
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.components.theme import get_theme_mode
from gridcore.ui.storage import rate_limits

if TYPE_CHECKING:
    from altair import TopLevelMixin

    from gridcore.report.briefing import BriefingSection
    from gridcore.report.figures import ImageFormat
    from gridcore.traces.model import Trace

MIME_TYPES = {"png": "image/png", "svg": "image/svg+xml", "gif": "image/gif", "html": "text/html"}


def show_chart_downloads(
    chart: TopLevelMixin | Callable[[], TopLevelMixin], name: str, *, key: str, label: str = ""
) -> None:
    """Show PNG and SVG buttons for `chart`, which must have a width in pixels. `name` is the file name's stem."""

    def render_chart(image_format: ImageFormat) -> bytes:
        from gridcore.report.figures import chart_image

        return chart_image(chart() if callable(chart) else chart, image_format)

    _show_format_buttons(label, render_chart, name, key)


def show_svg_downloads(render: Callable[[], str], name: str, *, key: str, label: str = "") -> None:
    """Show PNG and SVG buttons for the SVG document that `render` returns."""
    from gridcore.report.figures import convert_svg

    _show_format_buttons(label, lambda image_format: convert_svg(render(), image_format), name, key)


def show_replay_downloads(traces: Sequence[Trace], moment: int, *, key: str) -> None:
    """Show download buttons for the map at timeline index `moment`, the charts and the animated replay."""
    from gridcore.report import charts, figures, outcome, timeline

    mode = get_theme_mode()
    incident_id, (tick, _) = traces[0].incident.id, timeline.decode_moment(moment)
    help_text = "Maps show only the part of the grid in which something happens."
    close_up = st.toggle("Close up on the incident", key=f"{key} close up", help=help_text)
    render_map = partial(figures.map_image, traces, moment, mode=mode, close_up=close_up)
    _show_format_buttons(f"The map at tick {tick}", render_map, f"{incident_id} tick {tick}", f"{key} map")
    loss_chart = partial(charts.build_loss_chart, traces, mode)
    show_chart_downloads(loss_chart, f"{incident_id} load lost", key=f"{key} lost", label="Load lost")
    for index, (name, trace) in enumerate(zip(outcome.make_run_names(traces), traces, strict=True)):
        loading_chart, label = partial(charts.build_loading_chart, trace, mode), f"Line loading: {name}"
        show_chart_downloads(loading_chart, f"{incident_id} {label}", key=f"{key} loading {index}", label=label)
    with create_labelled_row("The whole replay, animated"):
        render_gif = partial(figures.replay_gif, traces, mode, close_up=close_up)
        _show_download_button("GIF", render_gif, incident_id, "gif", key)


def show_briefing_button(
    traces: Sequence[Trace],
    *,
    key: str,
    title: str | None = None,
    sections: Callable[[], Sequence[BriefingSection]] = tuple,
    **options: Any,
) -> None:
    """Show a button that downloads the HTML briefing of `traces`. `options` go to `st.download_button`."""

    def build_briefing() -> bytes:
        from gridcore.report.briefing import briefing

        return briefing(traces, title=title, sections=sections())

    name = f"{title or traces[0].incident.id} briefing"
    help_text = "One HTML file with the outcome, the replay and the reasons. It opens offline."
    options = {"icon": ":material/description:", "help": help_text} | options
    _show_download_button("Briefing", build_briefing, name, "html", key, **options)


def create_labelled_row(label: str) -> DeltaGenerator:
    """Return a horizontal container for buttons that starts with the plain text `label`."""
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False)
    if label:
        row.markdown(escape_markdown(label), width=250)
    return row


def _show_format_buttons(label: str, render: Callable[[ImageFormat], bytes], name: str, key: str) -> None:
    with create_labelled_row(label):
        _show_download_button("PNG", partial(render, "png"), name, "png", key)
        _show_download_button("SVG", partial(render, "svg"), name, "svg", key)


def _show_download_button(
    label: str, build_data: Callable[[], bytes], name: str, suffix: str, key: str, **options: Any
) -> None:
    file_name, data = make_file_name(name, f".{suffix}"), rate_limits.defer_with_job_slot(build_data)
    st.download_button(label, data, file_name, MIME_TYPES[suffix], f"{key} {suffix}", on_click="ignore", **options)
