"""The Microgrid page's model job, against a mock model server on loopback."""

from threading import Event

import pytest

from gridcore.errors import GridcoreError
from gridcore.microgrid import start
from gridcore.ui.state import jobs
from gridcore.ui.storage import visitor
from gridcore.ui.views.microgrid import model_job, query_params
from gridcore.ui.views.microgrid.model_job import start_model_job
from tests.model_server import ModelServer, make_reply, make_tool_call

NO_ACTION_REPLY = make_reply(make_tool_call("act"))


def wait_for_result(job):
    job.thread.join(60)
    assert job.is_finished
    return job.result


@pytest.fixture(autouse=True)
def _extend_idle_timeout(monkeypatch):
    monkeypatch.setattr(model_job, "IDLE_TIMEOUT_SECONDS", 600)


@pytest.mark.parametrize(("step_count", "expected_step_count", "save_count"), [(1, 1, 0), (None, 20, 1)])
def test_job_runs_requested_step_count(step_count, expected_step_count, save_count):
    with ModelServer(NO_ACTION_REPLY) as server:
        episode = wait_for_result(start_model_job(start(seed=0), server.make_settings(), step_count))
    assert len(episode.steps) == len(server.requests) == expected_step_count
    assert len(query_params.EPISODE_STORE.list_entries()) == save_count


def test_stop_preserves_finished_steps_and_releases_slot(shared_server, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_SHARED_JOBS_PER_VISITOR", 1)
    request_received, job_stopped = Event(), Event()

    def reply_after_stop(_):
        request_received.set()
        job_stopped.wait(60)
        return NO_ACTION_REPLY

    with visitor.use_visitor("ann"), ModelServer(NO_ACTION_REPLY, reply_after_stop) as server:
        job = start_model_job(start(seed=0), server.make_settings(), None)
        assert request_received.wait(60)
        with pytest.raises(GridcoreError, match="allows 1 concurrent model jobs per visitor"):
            start_model_job(start(seed=0), server.make_settings(), 1)
        assert jobs.find_job(job.id, "microgrid") is job
        assert jobs.find_job(job.id, "control_room") is None
        with visitor.use_visitor("bob"):
            assert jobs.find_job(job.id, "microgrid") is None
        job.stop()
        assert job.is_finished
        job_stopped.set()
        episode = wait_for_result(job)
        assert (episode.status, len(episode.steps), len(server.requests)) == ("unfinished", 1, 2)
        assert job.error is None
        assert wait_for_result(start_model_job(episode, server.make_settings(), 1)).latest_observation.step == 2


def test_unpolled_job_pauses_without_requests(monkeypatch):
    monkeypatch.setattr(model_job, "IDLE_TIMEOUT_SECONDS", -1)
    with ModelServer(NO_ACTION_REPLY) as server:
        wait_for_result(job := start_model_job(start(seed=0), server.make_settings(), None))
    assert "paused" in job.error and not server.requests


def test_rejected_api_key_is_reported():
    with ModelServer(401) as server:
        job = start_model_job(start(seed=0), server.make_settings(), None)
        assert not wait_for_result(job).steps
    assert "rejected the API key" in job.error
