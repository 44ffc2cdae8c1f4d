"""Charts that compare controllers: mean scores over many seeds, and time series on one seed."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from gridcore.microgrid import Episode, Evaluation
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.report.microgrid.charts import FIGURE_HEIGHT, FIGURE_WIDTH, make_step_axis
from gridcore.report.theme import PALETTES, ThemeMode, build_chart_config

TIME_SERIES = {"episode_reward": ("Reward so far", "~f"), "battery_soc": ("Battery charge", ".0%")}
# Indices into `ColorPalette.series`: first for `OFFLINE_CONTROLLERS`, in order, then for other controllers.
_COLOR_INDICES = (0, 4, 1, 2, 3, 7, 6, 5)
MAX_CONTROLLERS = len(_COLOR_INDICES)


def build_score_chart(evaluation: Evaluation, task: str, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return a bar chart of each controller's mean score on `task`, with its 95% interval."""
    rows = pd.DataFrame(vars(row) for row in evaluation.summary if row.task == task)
    palette = PALETTES[mode]
    base = alt.Chart(rows).encode(
        y=alt.Y("controller:N", title=None, sort=None).axis(labelFontSize=13, labelColor=palette.text),
        tooltip=[alt.Tooltip(f"{name}:Q", format=".3f") for name in ("mean_score", "low", "high")],
    )
    x = alt.X("mean_score:Q", title="Mean score, with its 95% interval").scale(domain=[0, 1])
    layers = [
        base.mark_bar(height=20, cornerRadiusEnd=3).encode(
            x=x.axis(tickCount=5), color=_encode_controller_color(list(rows.controller), mode).legend(None)
        ),
        base.mark_rule(color=palette.text, strokeWidth=2).encode(x="low:Q", x2="high:Q"),
        base.mark_text(align="left", dx=7, fontSize=13).encode(x="high:Q", text=alt.Text("mean_score:Q", format=".3f")),
    ]
    chart = alt.LayerChart(layer=layers, width=FIGURE_WIDTH, height=FIGURE_HEIGHT)
    return chart.configure(**build_chart_config(mode))


def build_time_series_chart(episodes: Mapping[str, Episode], field: str, mode: ThemeMode = "light") -> alt.Chart:
    """Return a line chart of `field`, a key of `TIME_SERIES`, for up to `MAX_CONTROLLERS` episodes of one task."""
    title, number_format = TIME_SERIES[field]
    rows = pd.DataFrame(
        {"controller": name, "step": observation.step, field: getattr(observation, field)}
        for name, episode in episodes.items()
        for observation in episode.observations
    )
    step_count = next(iter(episodes.values())).start.max_steps
    chart = alt.Chart(rows, width=FIGURE_WIDTH, height=FIGURE_HEIGHT).mark_line(strokeWidth=2.2)
    chart = chart.encode(
        x=make_step_axis(step_count, "Step"),
        y=alt.Y(f"{field}:Q", title=title).axis(format=number_format, tickCount=5),
        color=_encode_controller_color(list(episodes), mode).legend(title=None, symbolStrokeWidth=3, columns=6),
        tooltip=["controller:N", "step:Q", alt.Tooltip(f"{field}:Q", title=title, format=".2f")],
    )
    return chart.configure(**build_chart_config(mode))


def _encode_controller_color(names: list[str], mode: ThemeMode) -> alt.Color:
    """Return the colour encoding of `names`. An offline controller has the same colour in every chart."""
    order = list(dict.fromkeys([*OFFLINE_CONTROLLERS, *names]))
    colors = [PALETTES[mode].series[_COLOR_INDICES[order.index(name) % MAX_CONTROLLERS]] for name in names]
    return alt.Color("controller:N").scale(domain=names, range=colors)
