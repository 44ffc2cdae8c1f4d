"""Time-series charts of an episode. Each is a template that reads the named dataset `steps`."""

from typing import Any, NamedTuple

import altair as alt

from gridcore.microgrid import rules
from gridcore.microgrid.episode import Episode
from gridcore.report.theme import PALETTES, ThemeMode, build_chart_config

FIGURE_WIDTH, FIGURE_HEIGHT = 640, 260
# Indices into `ColorPalette.series`. They match the colours of the wires in the one-line diagram.
POWER_COLOR_INDICES = {"Demand": 0, "Served": 2, "Solar": 1, "Battery": 3}


class ChartPanel(NamedTuple):
    """The display settings of one chart."""

    title: str
    number_format: str
    color_index: int
    min_domain: tuple[float, float]
    """The y-axis covers at least this range, so that small fluctuations are not magnified."""
    reference_level: float
    """The y value of the horizontal rule: the setpoint or the limit."""


PANELS = {
    "power": ChartPanel("Power (MW)", "~f", 0, (0, 10), 0),
    "charge": ChartPanel("Battery charge", ".0%", 3, (0, 1), rules.SOC_RANGE[0]),
    "frequency": ChartPanel("Frequency (Hz)", ".1f", 7, (49.8, 50.2), rules.NOMINAL_HZ),
    "voltage": ChartPanel("Voltage (per unit)", ".2f", 4, (0.96, 1.04), 1),
    "reward": ChartPanel("Reward for the step", ".1f", 2, (0, 1), 0),
}


def build_step_rows(episode: Episode) -> list[dict[str, Any]]:
    """Return the `steps` dataset: a row for the initial observation and for each step."""
    rewards = [0.0, *(step.reward for step in episode.steps)]
    return [
        {
            "step": observation.step,
            "Demand": round(observation.load_mw, 2),
            "Served": round(observation.served_mw, 2),
            "Solar": round(observation.solar_mw, 2),
            "Battery": round(observation.battery_mw, 2),
            "charge": round(observation.battery_soc, 3),
            "frequency": round(observation.frequency_hz, 3),
            "voltage": round(observation.voltage_pu, 4),
            "reward": round(reward, 3),
        }
        for observation, reward in zip(episode.observations, rewards, strict=True)
    ]


def build_chart_template(name: str, step_count: int, mode: ThemeMode) -> alt.LayerChart:
    """Return the chart of `PANELS[name]` without data, for an episode of `step_count` steps."""
    panel, palette = PANELS[name], PALETTES[mode]
    base = alt.Chart(alt.NamedData("steps")).encode(x=make_step_axis(step_count))
    y = alt.Y(f"{name}:Q", title=None)
    y = y.axis(format=panel.number_format, tickCount=alt.expr("max(3, height / 55)"), minExtent=24)
    y = y.scale(domain={"unionWith": list(panel.min_domain)}, zero=False)
    color, fields = palette.series[panel.color_index], [name]
    if name == "power":
        fields = list(POWER_COLOR_INDICES)
        color_scale = alt.Scale(domain=fields, range=[palette.series[index] for index in POWER_COLOR_INDICES.values()])
        legend = alt.Legend(title=None, offset=4, symbolType="stroke", symbolStrokeWidth=3)
        series = base.transform_fold([*fields], as_=["line", name]).mark_line(strokeJoin="round")
        # Demand is wide and translucent, so that it stays visible where it equals the served load.
        when_demand = alt.when(alt.datum.line == "Demand")
        series = series.encode(
            y=y,
            color=alt.Color("line:N", scale=color_scale, legend=legend),
            strokeWidth=when_demand.then(alt.value(7)).otherwise(alt.value(2)),
            opacity=when_demand.then(alt.value(0.35)).otherwise(alt.value(1)),
        )
    elif name == "reward":
        when_negative = alt.when(alt.datum.reward < 0).then(alt.value(palette.bad))
        bars = base.mark_bar(width=alt.expr(f"0.7 * width / {step_count}"))
        series = bars.encode(y=y, color=when_negative.otherwise(alt.value(color)))
    else:
        series = base.mark_line(color=color, strokeWidth=2).encode(y=y)
    reference_rule = alt.Chart(base.data).transform_filter(alt.datum.step == 0)
    reference_rule = reference_rule.mark_rule(color=palette.muted, opacity=0.45)
    hover = base.mark_rule(opacity=0, strokeWidth=10).encode(tooltip=["step:Q", *(f"{field}:Q" for field in fields)])
    layers = [reference_rule.encode(y=alt.datum(panel.reference_level)), series, hover]
    return alt.LayerChart(layer=layers).configure(**build_chart_config(mode))


def build_episode_chart(episode: Episode, name: str, mode: ThemeMode = "light") -> alt.LayerChart:
    """Return the standalone chart of `PANELS[name]`, with the episode's data and a title."""
    subtitle = f"{episode.task}, seed {episode.seed}, {episode.label}, by step"
    return build_chart_template(name, episode.start.max_steps, mode).properties(
        datasets={"steps": build_step_rows(episode)},
        title=alt.Title(PANELS[name].title, subtitle=subtitle, fontSize=16),
        width=FIGURE_WIDTH,
        height=FIGURE_HEIGHT,
    )


def make_step_axis(step_count: int, title: str | None = None) -> alt.X:
    x = alt.X("step:Q", title=title).axis(values=list(range(0, step_count + 1, 10)), grid=False)
    return x.scale(domain=[0, step_count * 1.04], nice=False, padding=0)
