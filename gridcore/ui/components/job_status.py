"""Polling of background jobs, and their status notices."""

from time import monotonic
from typing import Any

import streamlit as st

from gridcore.ui.components import widgets
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.jobs import BackgroundJob, list_jobs
from gridcore.ui.state.tab import queue_toast

POLL_SECONDS = 0.4


def poll_job(job: BackgroundJob[Any], rendered_result: object = None) -> None:
    """Rerun the page when `job` finishes, or when its result is no longer `rendered_result`."""
    is_first_run = True

    @st.fragment(run_every=POLL_SECONDS)
    def check_job() -> None:
        nonlocal is_first_run
        job.last_polled = monotonic()
        has_progressed = rendered_result is not None and job.result is not rendered_result
        # The fragment's first run is part of the page's rendering, which a rerun would abort.
        if not is_first_run and (job.is_finished or has_progressed):
            st.rerun()
        is_first_run = False

    check_job()


def show_other_jobs(displayed_job_id: str | None) -> None:
    """Show a notice for each running job except `displayed_job_id`, so that none spends tokens unnoticed."""
    for job in list_jobs():
        if job.is_finished or job.id == displayed_job_id:
            continue
        with st.container(border=True, gap=None):
            with st.container(horizontal=True, vertical_alignment="center"):
                text = f":material/smart_toy: A language model is at work on {escape_markdown(job.title)}."
                st.markdown(text, width="stretch")
                widgets.show_button("Show it", job.link.follow_link, name=f"show {job.id}", size="small")
                widgets.show_button("Stop it", _stop_job, job, name=f"stop {job.id}", size="small")
            poll_job(job)


def _stop_job(job: BackgroundJob[Any]) -> None:
    job.stop()
    queue_toast(job.error or "The model is stopped.", "stop_circle")
