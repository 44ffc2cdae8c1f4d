"""One tab's episode and playback position, synchronized with the URL."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

import streamlit as st

from gridcore.errors import GridcoreError
from gridcore.llm.settings import ModelSettings
from gridcore.microgrid import Action, Episode, advance, rules, start
from gridcore.microgrid.controllers import LLM_CONTROLLER_NAME
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.ui.components.text import show_error
from gridcore.ui.state.jobs import BackgroundJob, find_job
from gridcore.ui.state.tab import queue_toast, update_state
from gridcore.ui.storage import usage_counts
from gridcore.ui.views.microgrid import query_params
from gridcore.ui.views.microgrid.model_job import start_model_job
from gridcore.ui.views.microgrid.query_params import MicrogridUrlState


@dataclass
class MicrogridPageState:
    """One tab's episode, playback position, undo stack and model job."""

    episode: Episode
    params: dict[str, str] = field(default_factory=dict)
    params_episode: Episode | None = None
    """The episode that `params` encodes."""
    step_index: int = 0
    is_playing: bool = False
    playback_id: str = "first"
    """Changes whenever the board must load another episode or seek to another step."""
    controller: str = "optimal"
    """The controller that the Play button starts."""
    switch_command: int = rules.NO_CHANGE
    job: BackgroundJob[Episode] | None = None
    notice: str | None = None
    undo_stack: deque[Episode] = field(default_factory=lambda: deque(maxlen=50))

    @property
    def displayed_episode(self) -> Episode:
        """The episode truncated to `step_index`, from which a controller or the visitor can continue."""
        return self.episode.truncate_steps(self.step_index)

    def replace_episode(self, episode: Episode, step_index: int | None = None, *, autoplay: bool = False) -> None:
        """Display `episode` at `step_index` (default: its last step), and push the current one on the undo stack."""
        self.stop_job()
        if episode != self.episode:
            self.undo_stack.append(self.episode)
        if autoplay and episode.label in OFFLINE_CONTROLLERS:
            self.controller = episode.label
        self._set_episode(episode, step_index, autoplay)

    def open_episode(self, episode: Episode, *, autoplay: bool = False) -> None:
        """Display `episode` from step 0, in a new browser history entry."""
        self.replace_episode(episode, 0, autoplay=autoplay)
        self.update_url(push=True, **({"view": "operate"} if autoplay else {}))

    def apply_step(self, action: Action) -> None:
        if not self.displayed_episode.latest_observation.done:
            self.replace_episode(query_params.apply_manual_step(self.displayed_episode, action))

    def hand_over(self, controller: str, step_count: int | None) -> None:
        """Run `controller` for `step_count` steps, or to the end if it is None.

        It starts from the displayed step, or from step 0 if the episode is done at that step.
        """
        initial_episode = self._get_resumable_episode()
        advanced_episode = advance(initial_episode, OFFLINE_CONTROLLERS[controller], step_count)
        usage_counts.increment_count("runs", step_count is None)
        self.replace_episode(advanced_episode, len(initial_episode.steps) + 1, autoplay=step_count is None)

    def start_model(self, settings: ModelSettings, step_count: int | None) -> None:
        self.replace_episode(self._get_resumable_episode())
        self.job = start_model_job(self.episode, settings, step_count)
        self.undo_stack.append(self.episode)
        self.update_url()

    def sync_job(self) -> None:
        """Display the job's latest episode, and detach the job if it has finished."""
        if (job := self.job) is None:
            return
        # Read `is_finished` first, so that a final step published between the two reads is not missed.
        is_finished, latest = job.is_finished, job.result
        if latest is not self.episode:
            self._set_episode(latest, None, False)
        if is_finished:
            self.job, self.notice = None, job.error
            update_state(job=None)

    def stop_job(self) -> None:
        if self.job:
            self.job.stop()
            self.sync_job()
            queue_toast(f"The model is stopped after step {len(self.episode.steps)}.")

    def undo_step(self) -> None:
        self.stop_job()
        # After a reload the undo stack is empty, but the last step can still be removed.
        truncated_episode = self.episode.truncate_steps(len(self.episode.steps) - 1)
        self._set_episode(self.undo_stack.pop() if self.undo_stack else truncated_episode, None, False)

    def sync_playback_position(self, playback: Mapping[str, Any] | None) -> None:
        """Apply the position that the browser reported, unless it belongs to an earlier `playback_id`."""
        if playback and playback.get("scene") == self.playback_id and isinstance(playback.get("moment"), int):
            self.step_index = min(max(playback["moment"], 0), len(self.episode.steps))
            self.is_playing = bool(playback.get("playing"))

    def update_url(self, *, push: bool = False, **changes: object) -> None:
        """Write the episode and `changes` to the URL. Encoding replays the episode, so call this after rendering."""
        if self.params_episode is not (episode := self.episode):
            self.params, self.params_episode = query_params.make_episode_params(episode), episode
        is_paused_midway = not self.is_playing and self.step_index < len(episode.steps)
        fields: dict[str, object] = {name: self.params.get(name) for name in query_params.EPISODE_FIELDS}
        fields |= {"step": self.step_index if is_paused_midway else None, "job": self.job and self.job.id}
        update_state(push=push, **fields | changes)

    def _get_resumable_episode(self) -> Episode:
        return (
            self.episode.truncate_steps(0) if self.displayed_episode.latest_observation.done else self.displayed_episode
        )

    def _set_episode(self, episode: Episode, step_index: int | None, autoplay: bool) -> None:
        step_count = len(episode.steps)
        self.episode, self.step_index = episode, step_count if step_index is None else min(step_index, step_count)
        self.is_playing, self.playback_id = autoplay and self.step_index < step_count, token_hex(8)


def get_page_state(state: MicrogridUrlState) -> MicrogridPageState:
    """Return this tab's `MicrogridPageState`, with the episode that `state` specifies."""
    if is_new := "microgrid_page_state" not in st.session_state:
        st.session_state.microgrid_page_state = MicrogridPageState(start(seed=0))
    page_state: MicrogridPageState = st.session_state.microgrid_page_state
    requested_params = state.get_episode_params()
    if requested_params and requested_params != page_state.params:
        page_state.job = None  # The job keeps running, and a notice offers to show or stop it.
        try:
            page_state.replace_episode(query_params.load_episode_from_state(state), state.step)
        except GridcoreError as error:
            page_state.notice = str(error)
        page_state.params, page_state.params_episode = requested_params, None
        if is_new:
            page_state.undo_stack.clear()
    elif is_new:
        # A first visit gets a finished episode to replay, and can still take over from step 0.
        page_state.episode = advance(page_state.episode, OFFLINE_CONTROLLERS[page_state.controller])
    page_state.job = find_job(state.job, state.page)
    if page_state.job:
        page_state.controller = LLM_CONTROLLER_NAME
    page_state.sync_job()
    return page_state


def show_errors(page_state: MicrogridPageState) -> None:
    # Always create the container, so that an error message does not remount the board below it.
    with st.container():
        if page_state.notice:
            show_error(page_state.notice)
        if page_state.episode.error:
            show_error(f"{page_state.episode.error} The episode has no score, and can go on from here.")
    page_state.notice = None
