"""The background job in which a language model controls an episode."""

from dataclasses import replace
from time import monotonic

from gridcore.errors import GridcoreError
from gridcore.llm.settings import ModelSettings
from gridcore.microgrid import Episode, advance
from gridcore.microgrid.llm import make_llm_controller
from gridcore.ui.state.jobs import BackgroundJob
from gridcore.ui.state.links import PageLink
from gridcore.ui.views.microgrid import query_params

IDLE_TIMEOUT_SECONDS = 10.0
"""The model pauses when no tab has polled its job for this long."""


def start_model_job(episode: Episode, settings: ModelSettings, step_count: int | None) -> BackgroundJob[Episode]:
    """Start a job that runs `step_count` more steps of `episode`, or all remaining steps if it is None."""
    last_step = episode.start.max_steps if step_count is None else len(episode.steps) + step_count

    def run_steps(job: BackgroundJob[Episode]) -> None:
        controller, current = make_llm_controller(replace(settings, stop_event=job.stop_event)), episode
        while current.status == "unfinished" and len(current.steps) < last_step:
            if monotonic() - job.last_polled > IDLE_TIMEOUT_SECONDS:
                raise GridcoreError("The model was paused, as this page was not in view.")
            job.publish_result(current := advance(current, controller, steps=1))

    link = PageLink("microgrid", {**query_params.make_task_params(episode)})
    job = BackgroundJob(f"the microgrid's {episode.task}", link, episode, run_steps, _save_if_scored)
    job.start()
    return job


def _save_if_scored(episode: Episode) -> None:
    if episode.status == "ok":
        query_params.save_episode(episode)
