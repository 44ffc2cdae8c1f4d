"""The Compare page's CSS overrides."""

from collections.abc import Sequence

from gridcore.report.theme import LIGHT

_TAG_SELECTOR = ".st-key-compare_runs [data-tag]"
_PAGE_CSS = f"""
.st-key-verdict p {{ font-size: 1.07rem; font-weight: 600; }}
.st-key-scores table {{ width: 100%; font-size: 0.93rem; }}
.st-key-scores :is(th, td) {{ border-inline: none; border-top: none; text-align: left; }}
.st-key-scores tr {{ border-top: none; }}
.st-key-scores td:nth-child(n + 3) {{ white-space: nowrap; }}
.st-key-compare {{ margin-top: -0.4rem; }}
.st-key-compare_runs {{ min-width: 18rem; }}
/* Hide button icons so that four run tags fit on one line. */
@media (1100px < width < 1400px) {{
  .st-key-compare_bar button :has([data-testid="stIconMaterial"]):not(:has(p)) {{ display: none; }}
}}
{_TAG_SELECTOR} {{ background: rgb(128 140 165 / 20%); color: inherit; }}
{_TAG_SELECTOR} * {{ color: inherit; }}
{_TAG_SELECTOR}::before {{ content: ""; flex: none; width: 0.6em; height: 0.6em; margin-right: 0.4em;
  border-radius: 50%; background: var(--run); }}
"""
_PRESENTATION_CSS = """
[data-testid="stHeader"] { display: none; }
[data-testid="stMainBlockContainer"] { padding: 0.6rem 1.5rem 0 !important; }
.st-key-verdict p { font-size: clamp(1.4rem, 1.8vw, 2.6rem); font-weight: 650; line-height: 1.2; }
.st-key-verdict [data-testid="stCaptionContainer"] p { font-size: 1.1rem; font-weight: 400; }
"""


def build_page_css(is_presenting: bool, color_indices: Sequence[int]) -> str:
    """Return the page's `<style>` element. `color_indices` holds each run's index in the series palette."""
    color_rules = "".join(
        f"{_TAG_SELECTOR}:nth-child({number} of [data-tag]) {{ --run: {LIGHT.series[color_index]}; }}"
        for number, color_index in enumerate(color_indices, 1)
    )
    return f"<style>{_PAGE_CSS}{color_rules}{_PRESENTATION_CSS if is_presenting else ''}</style>"
