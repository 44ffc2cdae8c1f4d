"""Render the briefing's HTML template."""

import base64
import gzip
import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gridcore._utils.formatting import join_with_and
from gridcore.errors import InputError
from gridcore.report import theme
from gridcore.report.briefing.sections import CHART_SIZE, BriefingSection, BriefingTable, build_trace_sections
from gridcore.report.charts import LOSS_TITLE, build_loss_chart
from gridcore.report.figures import chart_image, map_image
from gridcore.report.formatting import GLOSSARY, MODEL_LIMITATIONS
from gridcore.report.outcome import (
    build_scorecard,
    describe_scenario,
    get_run_color_indices,
    list_run_findings,
    make_run_names,
)
from gridcore.report.player import assets
from gridcore.report.player.parts import build_replay_payload
from gridcore.traces.model import Trace
from gridcore.traces.replay import get_verification_warning
from gridcore.version import __version__

_JINJA_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_RELATIVE_IMPORT_PATTERN = re.compile(r'(from |import\(?\s*)"\./([\w-]+\.js)"')
_URL_SAFE_CHARACTERS = " " + string.punctuation.replace("%", "").replace("#", "")


def briefing(traces: Sequence[Trace], *, title: str | None = None, sections: Sequence[BriefingSection] = ()) -> bytes:
    """Build a self-contained HTML report of up to four runs.

    The report has a scorecard, the interactive replay, and tables of each run's actions, losses and trips. Each trace
    is verified, and one that fails verification is shown with a warning.

    Args:
        traces: Up to four runs on the same grid. May be empty if there are `sections`.
        title: The heading. Defaults to the ids of the incidents, or to "Results" if there are no `traces`.
        sections: Additional sections, which precede the runs.

    Returns:
        The contents of the HTML file, in UTF-8.

    Raises:
        InputError: If `traces` and `sections` are both empty, there are over four `traces`, or they cannot be compared.
    """
    if not traces and not sections:
        raise InputError("A briefing needs at least one run.")
    incident_ids = dict.fromkeys(trace.incident.id for trace in traces)
    page = _JINJA_ENVIRONMENT.get_template("page.html").render(
        title=title or (f"Incident {join_with_and(incident_ids)}" if traces else "Results"),
        warnings=_list_verification_warnings(traces),
        replay=_build_replay_context(traces) if traces else None,
        custom_sections=list(map(_render_section, sections)),
        run_sections=list(map(_render_section, build_trace_sections(traces))),
        limits=MODEL_LIMITATIONS,
        terms=GLOSSARY,
        colors=theme.LIGHT,
        font=theme.FONT,
        version=__version__,
    )
    return page.encode()


def _list_verification_warnings(traces: Sequence[Trace]) -> list[str]:
    runs = zip(make_run_names(traces), map(get_verification_warning, traces), strict=True)
    return [f"{name}: {warning}" for name, warning in runs if warning]


def _build_replay_context(traces: Sequence[Trace]) -> dict[str, Any]:
    network, shared, runs = build_replay_payload(traces)
    colors = [theme.LIGHT.series[index] for index in get_run_color_indices(traces)]
    return {
        "scenario": describe_scenario(traces[0]),
        "findings": list_run_findings(traces),
        "scorecard": list(zip(build_scorecard(traces), _compute_bar_percentages(traces), colors, strict=True)),
        "loss_chart": _render_block(build_loss_chart(traces).properties(title=LOSS_TITLE, **CHART_SIZE)),
        "final_map": _make_image_block(map_image(traces, None, "svg"), "The grid at the end of each run"),
        "parts": [_compress_to_base64(part.text) for part in (network, shared, *runs)],
        "import_map": {"imports": {name: _make_module_data_url(name) for name in assets.list_module_names()}},
    }


def _compute_bar_percentages(traces: Sequence[Trace]) -> list[int]:
    """Return each run's lost load as a percentage of the largest."""
    losses_mw = [trace.lost_mw or 0 for trace in traces]
    return [round(100 * lost_mw / (max(losses_mw) or 1)) for lost_mw in losses_mw]


def _compress_to_base64(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _make_module_data_url(name: str) -> str:
    """Return module `name` as a data URL. Such a URL has no base, so its imports become bare import-map names."""
    source = _RELATIVE_IMPORT_PATTERN.sub(r'\1"\2"', assets.get_module_source(name))
    return f"data:text/javascript;charset=utf-8,{quote(source, safe=_URL_SAFE_CHARACTERS)}"


def _render_section(section: BriefingSection) -> BriefingSection:
    return BriefingSection(section.title, [_render_block(block) for block in section.blocks])


def _render_block(block: Any) -> dict[str, Any]:
    if isinstance(block, str):
        return {"kind": "text", "text": block}
    if hasattr(block, "itertuples"):
        block = BriefingTable(block.astype(object).fillna("").astype(str).to_dict("records"))
    if isinstance(block, BriefingTable):
        return {"kind": "table", "title": block.title, "rows": block.rows}
    title = getattr(block, "title", None)
    return _make_image_block(chart_image(block, "svg"), title if isinstance(title, str) else "Chart")


def _make_image_block(svg: bytes, alt_text: str) -> dict[str, Any]:
    """Return a block that embeds `svg` in an `<img>`, where scripts cannot run."""
    url = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return {"kind": "image", "url": url, "alt_text": alt_text}
