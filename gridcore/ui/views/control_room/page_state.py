"""The Control room's per-tab state: the run that the URL identifies, and its display settings."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from gridcore.traces.model import Trace
from gridcore.traces.replay import restore_run
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement, get_playback_position
from gridcore.ui.state.events import toast_errors
from gridcore.ui.state.jobs import BackgroundJob, find_job
from gridcore.ui.state.run_snapshot import (
    HUMAN_OPERATOR_NAME,
    SNAPSHOT_STORE,
    RunSnapshot,
    create_snapshot,
    load_snapshot,
)
from gridcore.ui.state.tab import queue_toast, set_state
from gridcore.ui.state.url import SCENARIO_FIELDS, ScenarioUrlState, Tick

PLAYER_KEY = "player"


class ControlRoomUrlState(ScenarioUrlState):
    """The Control room's URL parameters. `desk` is the key of a stored `RunSnapshot`."""

    page = "control_room"
    grid_dependent_fields = (*SCENARIO_FIELDS, "trace", "desk", "tick", "job")

    policy: str | None = None
    trace: str | None = None
    desk: str | None = None
    previous: str | None = None
    """The snapshot key of the manual run that this run replaced."""
    job: str | None = None
    tick: Tick | None = None


@dataclass
class ControlRoomState:
    """One tab's current `RunSnapshot`, selection, playback settings and agent job."""

    snapshot: RunSnapshot
    playback_id: int = 0
    """Incremented to restart playback. While it is unchanged, the player keeps its position."""
    url_state: ControlRoomUrlState | None = None
    """The URL state last written by this object. A different one means that the visitor navigated."""
    start_tick: int | None = None
    autoplay: bool = False
    selected: MapElement | None = None
    trips_on_click: bool = False
    agent_tick: int | None = None
    """The tick at which the agent would take over. None unless its start form is open."""
    job: BackgroundJob[Trace] | None = None
    notice: str | None = None
    """A warning about the URL that opened the run, shown until the first move."""

    @property
    def shows_agent(self) -> bool:
        return self.job is not None or self.agent_tick is not None

    @property
    def is_draft_full(self) -> bool:
        return len(self.snapshot.draft.actions) >= self.snapshot.trace.rules.max_actions

    def get_displayed_snapshot(self) -> RunSnapshot:
        """Return a snapshot of the agent's partial run if a job is attached, or else `snapshot`."""
        return self.snapshot.attach_unstored_trace(self.job.result) if self.job else self.snapshot

    def apply_move(self, move: Callable[..., RunSnapshot], *arguments: object) -> None:
        """Replace `snapshot` with `move(snapshot, *arguments)`, and update the URL."""
        self.snapshot, self.notice = move(self.snapshot, *arguments), None
        self.update_url()

    def open_snapshot(self, snapshot: RunSnapshot) -> None:
        """Replay `snapshot` from its start, in a new browser history entry."""
        self.snapshot, self.notice = _link_to_replaced_run(snapshot, self.snapshot), None
        self.restart_playback(None)
        self.update_url(push=True)

    def open_policy(self, policy: str) -> None:
        self.open_snapshot(create_snapshot(self.snapshot.scenario, policy))

    def advance_run(self, to_end: bool = False) -> None:
        if self.snapshot.is_live:
            self.apply_move(lambda snapshot: snapshot.advance_run(to_end=to_end))
            self.selected = None

    def hand_over(self, policy: str, tick: int | None = None) -> None:
        """Run `policy` to the end, starting at `tick` (default: the last tick)."""
        tick = self.snapshot.trace.last_tick if tick is None else tick
        self._apply_move_and_report_commit(RunSnapshot.run_policy_from_tick, policy, tick)

    def trip_line(self, line: int, displayed_tick: int | None = None) -> None:
        self._apply_move_and_report_commit(RunSnapshot.inject_fault, line, displayed_tick)

    def fork_run(self, policy: str, tick: int) -> None:
        if policy == HUMAN_OPERATOR_NAME:
            self.apply_move(RunSnapshot.take_control, tick)
            self.restart_playback(None)
        else:
            self.hand_over(policy, tick)
            self.restart_playback(tick)
            self.autoplay = True
        widgets.close_menus()

    def undo_move(self) -> None:
        previous = self.snapshot
        self.apply_move(RunSnapshot.load_previous_snapshot)
        if "desk" not in previous.params or (previous.is_live and not self.snapshot.is_live):
            self.restart_playback(None if self.snapshot.is_live else self.snapshot.trace.last_tick)

    def handle_click(self, element: MapElement) -> None:
        if self.trips_on_click and element.kind == "line":
            playback = get_playback_position(PLAYER_KEY)
            self.trip_line(element.id, None if playback is None or playback.is_at_end else playback.tick)
        else:
            self.selected = element

    def select_element(self, element: MapElement | None) -> None:
        self.selected = element

    def set_agent_tick(self, tick: int | None) -> None:
        self.agent_tick = tick

    def attach_job(self, job: BackgroundJob[Trace]) -> None:
        self.job, self.agent_tick = job, None
        self.update_url()

    def collect_finished_job(self) -> None:
        """Make the agent's run the current snapshot if its job has finished or been stopped."""
        if (job := self.job) is None or not job.is_finished:
            return
        self.job, simulator = None, restore_run(job.result)
        if job.result.error:
            self.restart_playback(simulator.tick)
        if job.error:
            queue_toast(job.error, "error")
        elif not simulator.ended:
            queue_toast(f"The agent is stopped at tick {simulator.tick}. You have the controls.")
        snapshot = self.snapshot
        # The run consumed tokens, so it stays available for download even if storing it fails.
        self.snapshot = snapshot.attach_unstored_trace(simulator.trace())
        with toast_errors():
            self.snapshot = snapshot.store_successor(simulator.trace())
        self.update_url()

    def restart_playback(self, tick: int | None) -> None:
        """Restart the player at `tick`, or autoplay a finished run if it is None. Clear the selection and job."""
        self.playback_id, self.start_tick, self.selected = self.playback_id + 1, tick, None
        self.autoplay = tick is None and not self.snapshot.is_live
        self.agent_tick = self.job = None
        self.trips_on_click = not self.snapshot.trace.incident.faults

    def update_url(self, *, push: bool = False, tick: int | None = None) -> None:
        state = ControlRoomUrlState.from_params(self.snapshot.params)
        self.url_state = state.replace(job=self.job and self.job.id, tick=tick)
        set_state(self.url_state, push=push)

    def _apply_move_and_report_commit(self, move: Callable[..., RunSnapshot], *arguments: object) -> None:
        """Call `apply_move`, and queue a toast if `move` committed the draft plan."""
        previous = self.snapshot
        self.apply_move(move, *arguments)
        tick = previous.trace.last_tick
        if previous.draft.actions and previous.draft.actions == self.snapshot.get_committed_actions(tick):
            queue_toast(f"Your plan for tick {tick} was committed first.")


def get_page_state(state: ControlRoomUrlState) -> ControlRoomState:
    """Return this tab's `ControlRoomState`, recreated if `state` differs from its URL state."""
    page_state: ControlRoomState | None = st.session_state.get("control_room_state")
    if page_state is None or state != page_state.url_state:
        page_state = st.session_state.control_room_state = _create_page_state(state, page_state)
    page_state.collect_finished_job()
    return page_state


def _create_page_state(state: ControlRoomUrlState, previous_state: ControlRoomState | None) -> ControlRoomState:
    notice = None
    if state.desk and state.desk not in SNAPSHOT_STORE:
        notice = (
            "That run is another visitor's, or has expired, so this is its incident from the "
            "start. To share a run, download its trace."
        )
        state = state.replace(desk=None, policy=HUMAN_OPERATOR_NAME)
    snapshot = load_snapshot(state.to_params())
    if previous_state:
        snapshot = _link_to_replaced_run(snapshot, previous_state.snapshot)
    page_state = ControlRoomState(snapshot, previous_state.playback_id if previous_state else 0, notice=notice)
    job = find_job(state.job, state.page)
    # A live run ignores `state.tick` and reopens at its pending operator step.
    tick = job.result.last_tick if job else None if snapshot.is_live else state.tick
    page_state.restart_playback(tick)
    page_state.job = job
    page_state.update_url(tick=None if job else tick)
    return page_state


def _link_to_replaced_run(snapshot: RunSnapshot, replaced: RunSnapshot) -> RunSnapshot:
    """Return `snapshot` with Undo leading to the most recent manual run, if there is one."""
    if "desk" in snapshot.params:
        return snapshot
    if key := replaced.params.get("desk"):
        queue_toast("Your own run is kept. Undo returns to it.", "undo")
    key = key or snapshot.params.get("previous") or replaced.params.get("previous")
    return snapshot.link_previous_run(str(key)) if key else snapshot
