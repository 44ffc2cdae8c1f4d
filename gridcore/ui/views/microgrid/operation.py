"""The microgrid board, with the panels for controllers and for manual operation."""

from collections.abc import Callable
from functools import cache, partial

import streamlit as st

from gridcore.microgrid import Action, Episode, llm, optimiser, rules
from gridcore.microgrid.controllers import LLM_CONTROLLER_NAME
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.report.microgrid import board, event_log
from gridcore.ui.components import model_key, widgets
from gridcore.ui.components.job_status import poll_job
from gridcore.ui.components.player import get_modules_url
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.state.events import bind_event
from gridcore.ui.state.jobs import BackgroundJob
from gridcore.ui.views.microgrid.page_state import MicrogridPageState

PANEL_WIDTH = 300
SWITCH_LABELS = ("Leave", "Open 1", "Open 2", "Close both")


def show_operation(page_state: MicrogridPageState) -> None:
    with st.container(horizontal=True):
        with st.container(width=PANEL_WIDTH, gap="xsmall"):
            with st.container(border=True, gap="xsmall"):
                _show_controller_panel(page_state)
            with st.container(border=True, gap="xsmall"):
                _show_manual_panel(page_state)
        with st.container():
            _show_board(page_state)
    with capture_errors():
        page_state.update_url()
    # The optimiser solves the task on its first call. Calling it after rendering keeps that off a later click.
    optimiser.act_optimally(page_state.episode.start)


def _show_board(page_state: MicrogridPageState) -> None:
    can_start = not page_state.episode.steps and page_state.controller in OFFLINE_CONTROLLERS and page_state.job is None

    def start_controller() -> None:
        if can_start and not page_state.episode.steps:
            page_state.hand_over(page_state.controller, None)

    def sync_position() -> None:
        page_state.sync_playback_position(st.session_state.microgrid_board.get("clock"))

    data = board.build_board_data(page_state.episode) | {
        "modules": get_modules_url(),
        "task": page_state.episode.task,
        "scene": page_state.playback_id,
        "open": page_state.step_index,
        "autoplay": page_state.is_playing,
        "startable": can_start,
    }
    script, style = _read_board_sources()
    # Register on every script run, because the component registry belongs to the Streamlit runtime.
    component = st.components.v2.component("gridcore_microgrid", js=script, css=style)
    component(
        key="microgrid_board",
        data=data,
        on_clock_change=bind_event(sync_position, is_change=True),
        on_play_change=bind_event(start_controller),
    )


@cache
def _read_board_sources() -> tuple[str, str]:
    return board.SCRIPT_PATH.read_text("utf-8"), board.STYLE_PATH.read_text("utf-8")


def _show_controller_panel(page_state: MicrogridPageState) -> None:
    names = [*reversed(OFFLINE_CONTROLLERS), LLM_CONTROLLER_NAME]
    st.markdown("**Let a controller play**")
    name = page_state.controller
    widgets.show_selectbox(
        "Controller",
        names,
        name,
        partial(setattr, page_state, "controller"),
        label_visibility="collapsed",
        disabled=page_state.job is not None,
    )
    st.caption(llm.SUMMARY if name == LLM_CONTROLLER_NAME else OFFLINE_CONTROLLERS[name].summary)
    if page_state.job:
        show_job(page_state, page_state.job)
    elif name != LLM_CONTROLLER_NAME:
        _show_play_buttons(page_state, partial(page_state.hand_over, name))
    elif settings := model_key.prompt_for_api_key():
        _show_play_buttons(page_state, partial(page_state.start_model, settings))
        st.caption(f"Each step is at least one call to {escape_markdown(settings.model)}.")


def _show_play_buttons(page_state: MicrogridPageState, run_steps: Callable[[int | None], None]) -> None:
    is_done = page_state.displayed_episode.latest_observation.done
    is_paused_midway = page_state.step_index > 0 and not (page_state.is_playing or is_done)

    def start_steps(step_count: int | None) -> None:
        if page_state.is_playing:
            page_state.step_index = 0
        run_steps(step_count)

    with st.container(horizontal=True, gap="xsmall", wrap=False):
        widgets.show_button(
            f"Play from step {page_state.step_index}" if is_paused_midway else "Play episode",
            start_steps,
            None,
            name="microgrid_play",
            icon=":material/play_arrow:",
            type="primary",
            width="stretch",
        )
        widgets.show_button("One step", start_steps, 1, repeatable=True, disabled=page_state.is_playing or is_done)


def show_job(page_state: MicrogridPageState, job: BackgroundJob[Episode]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        widgets.show_button("Stop", page_state.stop_job, icon=":material/stop:")
        st.caption(f"Deciding step {len(page_state.episode.steps) + 1}. {page_state.episode.tokens:,} tokens.")
    poll_job(job, page_state.episode)


def _show_manual_panel(page_state: MicrogridPageState) -> None:
    observation = page_state.displayed_episode.latest_observation
    is_busy = page_state.is_playing or page_state.job is not None
    st.markdown("**Or operate it yourself**")
    st.slider(
        "Battery (below 0 charges it)",
        -rules.MAX_BATTERY_MW,
        rules.MAX_BATTERY_MW,
        0.0,
        0.1,
        "%.1f MW",
        key="microgrid_battery",
    )
    st.slider("Curtail (cut this share of demand)", 0, 100, 0, 1, "%d%%", key="microgrid_shed")
    widgets.show_segmented_control(
        "Switches of segments 1 and 2",
        dict(enumerate(SWITCH_LABELS)),
        page_state.switch_command,
        partial(setattr, page_state, "switch_command"),
        size="small",
        width="stretch",
        wrap=False,
    )
    if is_busy:
        st.caption("Pause at any step to take over.")
    elif observation.done:
        st.caption("Go back to any step to take over.")
    else:
        st.caption(event_log.describe_action_effect(observation, _read_drafted_action(page_state)))
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        widgets.show_button(
            "Step",
            _apply_drafted_action,
            page_state,
            repeatable=True,
            icon=":material/step:",
            width="stretch",
            disabled=is_busy or observation.done,
        )
        can_undo = page_state.undo_stack or page_state.step_index
        widgets.show_button(
            "Undo", page_state.undo_step, repeatable=True, icon=":material/undo:", disabled=not can_undo
        )


def _read_drafted_action(page_state: MicrogridPageState) -> Action:
    return Action(
        battery_dispatch=round(st.session_state.microgrid_battery, 1),
        load_shed=st.session_state.microgrid_shed / 100,
        switch_cmd=page_state.switch_command,
    )


def _apply_drafted_action(page_state: MicrogridPageState) -> None:
    page_state.apply_step(_read_drafted_action(page_state))
    # Switch positions persist, so the command applies to one step only.
    page_state.switch_command = rules.NO_CHANGE
