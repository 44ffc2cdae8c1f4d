"""The data of the microgrid board. `board.js` displays it and computes none of the values."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from gridcore.microgrid import Episode, Observation
from gridcore.report.microgrid import charts, event_log
from gridcore.report.microgrid.diagram import render_diagram
from gridcore.report.theme import PALETTES

SCRIPT_PATH = Path(__file__).with_name("board.js")
STYLE_PATH = Path(__file__).with_name("board.css")


def build_board_data(episode: Episode) -> dict[str, Any]:
    """Return the diagram, text and metrics of each step of `episode`, and the data of its charts."""
    # Most SVG source lines are the same at every step, so each distinct line is sent once.
    line_indices: dict[str, int] = {}
    moments = []
    for observation in episode.observations:
        indices = [line_indices.setdefault(line, len(line_indices)) for line in _render_diagram_lines(observation)]
        moments.append(_serialize_moment(episode, observation) | {"lineIndices": indices})
    key_events = event_log.find_key_events(episode)
    return {
        "moments": moments,
        "lines": list(line_indices),
        "keyMoments": [{"moment": step, "kind": kind, "label": text} for step, kind, text in key_events],
        "datasets": {"steps": charts.build_step_rows(episode)},
        "specs": _build_chart_specs(episode.start.max_steps),
        "titles": {name: panel.title for name, panel in charts.PANELS.items()},
    }


@lru_cache(maxsize=1_000)
def _render_diagram_lines(observation: Observation) -> list[str]:
    return render_diagram(observation).splitlines()


def _serialize_moment(episode: Episode, observation: Observation) -> dict[str, Any]:
    step_number = observation.step
    step = episode.steps[step_number - 1] if step_number else None
    metrics = {"Reward": step.reward, "Mean so far": observation.episode_reward / step_number} if step else {}
    if step and observation.done and episode.score is not None:
        metrics = {"Reward": step.reward, "Score": episode.score}
    return {
        "moment": step_number,
        "tick": step_number,
        "label": f"of {observation.max_steps}" + (f" · {step.controller}" if step else ""),
        "text": event_log.describe_step(episode, step_number),
        "note": step.note if step else "",
        "metrics": {name: f"{value:.3f}".replace("-", "−") for name, value in metrics.items()},
    }


@cache
def _build_chart_specs(max_steps: int) -> dict[str, dict[str, Any]]:
    return {
        name: {mode: charts.build_chart_template(name, max_steps, mode).to_dict(validate=False) for mode in PALETTES}
        for name in charts.PANELS
    }
