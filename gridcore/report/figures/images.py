"""Render charts, maps and replays to image files."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from gridcore.errors import InputError
from gridcore.report.figures.maps import MapSheet
from gridcore.report.theme import ColorPalette, ThemeMode
from gridcore.traces.model import Trace

ImageFormat = Literal["png", "svg"]

PNG_SCALE = 2
FRAME_DURATION_MS = 900
LAST_FRAME_DURATION_MS = 3500
MAX_GIF_FRAMES = 400

_NON_XML_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def chart_image(chart: Any, fmt: ImageFormat) -> bytes:
    """Render an Altair chart to an image file.

    Args:
        chart: An Altair chart with inline data. Data URLs are never fetched.
        fmt: `"png"` or `"svg"`. A PNG has twice the chart's width and height in pixels.

    Returns:
        The contents of the file.
    """
    import vl_convert

    spec = _replace_non_xml_characters(chart.to_dict(validate=False))
    # An empty `allowed_base_urls` blocks all network requests.
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return convert_svg(svg, fmt)


def map_image(
    traces: Sequence[Trace],
    at: int | None = None,
    fmt: ImageFormat = "png",
    mode: ThemeMode = "light",
    *,
    close_up: bool = False,
) -> bytes:
    """Render the maps of one to four runs side by side, at one moment.

    Args:
        traces: One to four runs on the same grid.
        at: The moment to show, from `gridcore.report.timeline.encode_moment(tick, phase)`. Defaults to the last.
        fmt: `"png"` (2,320 pixels wide) or `"svg"` (1,160 pixels wide).
        mode: The colour theme, `"light"` or `"dark"`.
        close_up: Zoom in on the branches that are opened or overloaded during the runs.

    Returns:
        The contents of the file.

    Raises:
        InputError: If there are not one to four `traces`, or they cannot be compared.
    """
    return convert_svg(MapSheet(traces, mode, close_up).render_svg(at), fmt)


def replay_gif(
    traces: Sequence[Trace],
    mode: ThemeMode = "light",
    progress: Callable[[int, int], None] | None = None,
    *,
    close_up: bool = False,
) -> bytes:
    """Render the replay of one to four runs as a looping GIF, 1,160 pixels wide.

    The GIF has one frame for each moment of the player. A frame lasts 0.9 s, and the last one 3.5 s.

    Args:
        traces: One to four runs on the same grid.
        mode: The colour theme, `"light"` or `"dark"`.
        progress: Called after each frame with the number of frames rendered and the total.
        close_up: Zoom in on the branches that are opened or overloaded during the runs.

    Returns:
        The contents of the file.

    Raises:
        InputError: If there are not one to four `traces`, they cannot be compared, or they have over 400 moments.
    """
    from PIL import Image

    sheet = MapSheet(traces, mode, close_up)
    moments = sheet.moments
    if len(moments) > MAX_GIF_FRAMES:
        raise InputError(f"A GIF has at most {MAX_GIF_FRAMES} frames, not {len(moments)}.")

    # With one palette for all frames, unchanged pixels neither flicker nor are encoded again.
    palette = Image.new("P", (1, 1))
    palette.putpalette(_build_gif_palette(sheet.palette))
    frames = []
    for moment in moments:
        image = Image.open(io.BytesIO(convert_svg(sheet.render_svg(moment), "png", scale=1))).convert("RGB")
        frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
        if progress:
            progress(len(frames), len(moments))
    buffer = io.BytesIO()
    durations = [FRAME_DURATION_MS] * (len(frames) - 1) + [LAST_FRAME_DURATION_MS]
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return buffer.getvalue()


def convert_svg(svg: str, fmt: ImageFormat, scale: float = PNG_SCALE) -> bytes:
    """Convert an SVG document to an image file. Characters that XML forbids are replaced.

    Args:
        svg: The SVG source.
        fmt: `"png"` or `"svg"`.
        scale: The number of PNG pixels per SVG pixel. Ignored for SVG.

    Returns:
        The contents of the file.
    """
    import vl_convert

    svg = _replace_non_xml_characters(svg)
    return svg.encode() if fmt == "svg" else vl_convert.svg_to_png(svg, scale=scale)


def _build_gif_palette(palette: ColorPalette) -> bytes:
    """Return the RGB bytes of `palette`, and of its blends with the background for antialiasing and transparency."""
    colors = [color for color in palette if isinstance(color, str)]
    solid = np.array([[*bytes.fromhex(color[1:])] for color in (*colors, *palette.loading)])
    blends = np.concatenate([solid[0] + (solid - solid[0]) * step / 12 for step in range(2, 12)])
    # Pillow's colour matching is approximate, so a blend close to `background` or `panel` could replace them.
    is_distinct = abs(blends[:, None] - solid[:2]).max(axis=2).min(axis=1) > 8
    series = b"".join(bytes.fromhex(color[1:]) for color in palette.series)
    return bytes(np.vstack([solid, blends[is_distinct]]).round().astype(np.uint8)) + series


def _replace_non_xml_characters(value: Any) -> Any:
    """Replace the characters that XML forbids in every string of a JSON `value`; vl-convert aborts on them.

    A control character becomes its Unicode control picture, so that distinct names stay distinct.
    """
    match value:
        case str():
            return _NON_XML_PATTERN.sub(lambda m: chr(0x2400 + ord(m[0])) if m[0] < " " else "\ufffd", value)
        case dict():
            return dict(_replace_non_xml_characters(list(value.items())))
        case list() | tuple():
            return list(map(_replace_non_xml_characters, value))
    return value
