"""The Control room's panel that starts, monitors and stops the agent."""

from dataclasses import replace

import streamlit as st

from gridcore.agent.live import run_with_progress
from gridcore.agent.policy import AGENT_VARIANTS
from gridcore.llm.settings import ModelSettings
from gridcore.report.event_log import build_event_log
from gridcore.studies.registry import get_policy
from gridcore.traces.model import Trace
from gridcore.ui.components import model_key, widgets
from gridcore.ui.components.job_status import poll_job
from gridcore.ui.components.text import capture_errors, escape_markdown
from gridcore.ui.state.jobs import BackgroundJob
from gridcore.ui.state.links import PageLink
from gridcore.ui.storage import trace_repository, usage_counts
from gridcore.ui.views.control_room.page_state import ControlRoomState

FEED_LENGTH = 12
FEED_ICONS = {"message": "chat", "tool_call": "build", "refusal": "block", "notice": "info"}


def show_panel(page_state: ControlRoomState, trace: Trace) -> None:
    """Show the running job, whose latest result is `trace`, or else the form that starts a job."""
    if job := page_state.job:
        st.markdown("**The agent is at work**")
        widgets.show_button("Stop the agent", job.stop, icon=":material/stop_circle:", width="stretch")
        _show_feed(trace)
        poll_job(job, trace)
    elif page_state.agent_tick is not None:
        st.markdown(f"**The agent, from tick {page_state.agent_tick}**")
        with capture_errors():
            _show_form(page_state, page_state.agent_tick)


def _show_form(page_state: ControlRoomState, tick: int) -> None:
    settings = model_key.prompt_for_api_key()
    variant = st.radio(
        "Variant",
        list(AGENT_VARIANTS),
        format_func=escape_markdown,
        captions=[summary for _, summary in AGENT_VARIANTS.values()],
        label_visibility="collapsed",
    )
    widgets.show_button(
        "Start the agent",
        _start_job,
        page_state,
        tick,
        variant,
        settings,
        type="primary",
        icon=":material/smart_toy:",
        disabled=settings is None,
        width="stretch",
    )
    if page_state.snapshot.draft.actions:
        st.caption("Your plan is committed first, and the agent takes over on the next tick.")
    if settings:
        st.caption(
            f"It calls {escape_markdown(settings.model)}, and stops deciding after {settings.token_budget:,} "
            "tokens. Its run is added to your saved traces."
        )


def _start_job(page_state: ControlRoomState, tick: int, variant: str, settings: ModelSettings) -> None:
    simulator, spec = page_state.snapshot.prepare_handover(tick), get_policy(variant)

    def run_agent(job: BackgroundJob[Trace]) -> None:
        run_with_progress(simulator, spec, replace(settings, stop_event=job.stop_event), job.publish_result)

    link = PageLink("control_room", page_state.snapshot.params)
    job = BackgroundJob(simulator.incident.id, link, simulator.trace(), run_agent, _save_if_model_replied)
    job.start()
    usage_counts.increment_count("runs")
    page_state.attach_job(job)


def _save_if_model_replied(trace: Trace) -> None:
    if trace.policy.usage and trace.policy.usage.turns:
        trace_repository.save_trace(trace)


def _show_feed(trace: Trace) -> None:
    usage = trace.policy.usage
    st.caption(
        f":material/hourglass_top: Deciding tick {trace.last_tick} · "
        f"{usage.turns if usage else 0} replies · {usage.tokens if usage else 0:,} tokens"
    )
    entries = [entry for entry in build_event_log(trace) if entry.kind in FEED_ICONS]
    for entry in reversed(entries[-FEED_LENGTH:]):
        st.markdown(f":gray[:material/{FEED_ICONS[entry.kind]}:] {escape_markdown(entry.text[:600])}")
        if entry.kind == "refusal":
            st.caption(escape_markdown(entry.detail))
