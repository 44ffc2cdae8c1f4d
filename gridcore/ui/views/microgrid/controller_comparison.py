"""The comparison of controllers, over many seeds and on the current seed."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore.errors import InputError
from gridcore.microgrid import Episode, Evaluation, evaluate, play
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.report.microgrid import controller_comparison, tables
from gridcore.report.theme import ThemeMode
from gridcore.ui.components import downloads, widgets
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.components.theme import get_theme_mode
from gridcore.ui.state.tab import make_setter
from gridcore.ui.storage import rate_limits, usage_counts
from gridcore.ui.storage.visitor import is_shared
from gridcore.ui.views.microgrid import files, query_params
from gridcore.ui.views.microgrid.page_state import MicrogridPageState

if TYPE_CHECKING:
    from altair import Chart, LayerChart

logger = logging.getLogger(__name__)

SEED_COUNTS = (200, 1_000, 4_000)
SHARED_SEED_COUNTS = SEED_COUNTS[:2]
REDRAW_INTERVAL_EPISODES = 250
CHART_HEIGHT = 215

_evaluations: dict[tuple[str, int], Evaluation] = {}
"""A cache by task and seed count, shared by all visitors. The keys are few, so it needs no eviction."""


def show_controller_comparison(page_state: MicrogridPageState, requested_seed_count: int | None) -> None:
    evaluation_column, episode_column = st.columns(2, gap="large")
    with episode_column:
        _show_single_seed(page_state)
    with evaluation_column:
        with _create_heading_row("Over many seeds"):
            seed_count = _pick_seed_count(requested_seed_count)
            menu = st.container(width="content")
        with capture_errors():
            _show_evaluation(page_state.episode.task, seed_count, menu)


def _pick_seed_count(requested: int | None) -> int:
    seed_counts = SHARED_SEED_COUNTS if is_shared() else SEED_COUNTS
    count = requested if requested is not None and requested in seed_counts else seed_counts[0]
    labels = {option: f"{option:,} seeds" for option in seed_counts}
    widgets.show_segmented_control("Seeds", labels, count, make_setter("seeds"), label_visibility="collapsed")
    return count


def _show_evaluation(task: str, seed_count: int, menu: DeltaGenerator) -> None:
    evaluation = _get_evaluation(task, seed_count)
    build_chart = partial(controller_comparison.build_score_chart, evaluation, task, get_theme_mode())
    with menu:
        _show_chart_menu("Mean scores", f"{task}, {seed_count} seeds", build_chart)
    spec = _build_score_spec(task, seed_count, get_theme_mode())
    st.vega_lite_chart(dict(spec), width="stretch", height=CHART_HEIGHT, theme=None)
    best, second, *_ = evaluation.get_ranked_scores(task)
    st.markdown(escape_markdown(tables.describe_comparison(evaluation.comparison(task, best, second))))
    st.table(tables.build_score_rows(evaluation, task), border="horizontal", hide_index=True)
    st.caption(
        f"Every controller runs seeds 0 to {seed_count - 1:,}. A lead is measured seed by seed, so it "
        "can be real even where two intervals overlap. Success is a score of 0.5 or more."
    )


@cache
def _build_score_spec(task: str, seed_count: int, mode: ThemeMode) -> dict[str, Any]:
    chart = controller_comparison.build_score_chart(_get_evaluation(task, seed_count), task, mode)
    return chart.to_dict(validate=False)


def _get_evaluation(task: str, seed_count: int) -> Evaluation:
    if (task, seed_count) not in _evaluations:
        progress_bar = st.empty()

        def report_progress(completed: int, total: int) -> None:
            if completed % REDRAW_INTERVAL_EPISODES == 1:
                progress_bar.progress(completed / total, f"{completed - 1:,} of {total:,} episodes")

        with rate_limits.acquire_job_slot():
            _evaluations[task, seed_count] = evaluate(seed_count, tasks=[task], progress=report_progress)
        progress_bar.empty()
    return _evaluations[task, seed_count]


def _show_single_seed(page_state: MicrogridPageState) -> None:
    task, seed = page_state.episode.task, page_state.episode.seed
    episodes = _collect_episodes(page_state)
    with _create_heading_row(f"On seed {seed}"):
        titles = {field: series[0] for field, series in controller_comparison.TIME_SERIES.items()}
        field = st.segmented_control(
            "Chart",
            list(titles),
            default=next(iter(titles)),
            format_func=titles.__getitem__,
            required=True,
            label_visibility="collapsed",
        )
        assert field is not None
        chart = controller_comparison.build_time_series_chart(episodes, field, get_theme_mode())
        _show_chart_menu(titles[field], f"{task}, seed {seed}", lambda: chart)
    spec = chart.to_dict(validate=False)
    st.vega_lite_chart(spec, width="stretch", height=CHART_HEIGHT + 70, theme=None)
    with st.container(gap=None):
        for name, episode in episodes.items():
            _show_episode_row(page_state, name, episode)


def _show_episode_row(page_state: MicrogridPageState, name: str, episode: Episode) -> None:
    name_column, summary_column, score_column, button_column = st.columns(
        [2.7, 9.5, 1.3, 2], vertical_alignment="center", gap="xsmall"
    )
    name_column.markdown(f"**{escape_markdown(name)}**")
    status_note = "" if episode.status == "ok" else f" ({episode.status} at step {len(episode.steps)})"
    controller = OFFLINE_CONTROLLERS.get(name)
    summary_column.caption(controller.summary if controller else escape_markdown(f"{episode.label:.80}{status_note}"))
    score_column.markdown("–" if episode.score is None else f"{episode.score:.3f}")
    with button_column:
        key, icon = f"watch {name} {episode.score}", ":material/play_arrow:"
        widgets.show_button("Watch", files.replay_episode, page_state, episode, name=key, icon=icon, type="tertiary")


def _collect_episodes(page_state: MicrogridPageState) -> dict[str, Episode]:
    """Return the offline controllers' and the visitor's episodes of the current seed, by descending reward."""
    current_episode = page_state.episode
    episodes, saved_episodes = dict(_run_offline_controllers(current_episode.task, current_episode.seed)), []
    for key in query_params.find_matching_saves(current_episode)[: controller_comparison.MAX_CONTROLLERS]:
        try:
            saved_episodes.append(query_params.load_saved_episode(key))
        except InputError as error:
            logger.debug("Skipping saved episode %s: %s", key, error)
    replaced_episodes = _find_replaced_episode(page_state, [current_episode, *episodes.values(), *saved_episodes])
    for episode in (current_episode, *replaced_episodes, *saved_episodes):
        is_duplicate = any(episode.steps == other.steps for other in episodes.values())
        if episode.steps and not is_duplicate and len(episodes) < controller_comparison.MAX_CONTROLLERS:
            episodes[f"yours #{len(episodes) - len(OFFLINE_CONTROLLERS) + 1}"] = episode
    return dict(sorted(episodes.items(), key=lambda item: -item[1].latest_observation.episode_reward))


def _find_replaced_episode(page_state: MicrogridPageState, listed_episodes: list[Episode]) -> list[Episode]:
    """Return this seed's latest undo-stack episode that is not a prefix of a listed one, as a list of 0 or 1."""
    for episode in reversed(page_state.undo_stack):
        is_listed = any(other.steps[: len(episode.steps)] == episode.steps for other in listed_episodes)
        if episode.start == page_state.episode.start and episode.seed == page_state.episode.seed and not is_listed:
            return [episode]
    return []


@lru_cache(maxsize=32)
def _run_offline_controllers(task: str, seed: int) -> dict[str, Episode]:
    usage_counts.increment_count("runs", len(OFFLINE_CONTROLLERS))
    return {name: play(task, name, seed) for name in OFFLINE_CONTROLLERS}


def _create_heading_row(title: str) -> DeltaGenerator:
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    row.subheader(title, anchor=False)
    return row


def _show_chart_menu(title: str, subtitle: str, build_chart: Callable[[], Chart | LayerChart]) -> None:
    def build_titled_chart() -> Chart | LayerChart:
        return build_chart().properties(title={"text": title, "subtitle": subtitle, "fontSize": 16})

    with st.popover("Save chart", icon=":material/image:", type="tertiary", key=f"{title} menu"):
        downloads.show_chart_downloads(build_titled_chart, f"{title} {subtitle}", key=title)
