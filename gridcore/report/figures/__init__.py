"""Image export: charts and maps as PNG or SVG, and replays as GIF."""

from gridcore.report.figures.images import ImageFormat, chart_image, convert_svg, map_image, replay_gif

__all__ = ["ImageFormat", "chart_image", "convert_svg", "map_image", "replay_gif"]
