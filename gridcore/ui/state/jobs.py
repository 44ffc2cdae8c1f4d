"""Background jobs that call a language model. A job outlives the tab that started it."""

from collections.abc import Callable
from secrets import token_hex
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any

from gridcore.errors import GridcoreError
from gridcore.ui.state.links import PageLink
from gridcore.ui.storage import rate_limits, visitor

MAX_SHARED_JOBS = 16
MAX_SHARED_JOBS_PER_VISITOR = 2
MAX_FINISHED_JOBS = 32

_jobs: dict[str, BackgroundJob[Any]] = {}
_registry_lock = Lock()


class BackgroundJob[T]:
    """A thread that runs `work(job)`, which reports each intermediate result through `publish_result`.

    `save` is called once with the last result, when the work ends or is stopped. `link` is the view that shows the
    job; the `job` parameter is added to it.
    """

    def __init__(
        self,
        title: str,
        link: PageLink,
        result: T,
        work: Callable[[BackgroundJob[T]], object],
        save: Callable[[T], object],
    ) -> None:
        self.id, self.title, self.result = token_hex(8), title, result
        self.link = PageLink(link.page, link.params | {"job": self.id})
        self.visitor_id = visitor.get_visitor_id()
        self.error: str | None = None
        self.is_finished = False
        self.stop_event = Event()
        self.last_polled = monotonic()
        self._work, self._save, self._lock = work, save, Lock()
        self.thread = Thread(target=self._run_work, daemon=True)

    def start(self) -> None:
        """Register the job and start its thread. Raise `InputError` if a shared server is at a job limit."""
        with _registry_lock:
            active_visitor_ids = [job.visitor_id for job in _jobs.values() if job.thread.is_alive()]
            visitor_job_count = active_visitor_ids.count(self.visitor_id) + 1
            rate_limits.check_quota(visitor_job_count, MAX_SHARED_JOBS_PER_VISITOR, "concurrent model jobs per visitor")
            rate_limits.check_quota(len(active_visitor_ids) + 1, MAX_SHARED_JOBS, "concurrent model jobs in total")
            ended_jobs = [job for job in _jobs.values() if not job.thread.is_alive()]
            for job in ended_jobs[:-MAX_FINISHED_JOBS]:
                del _jobs[job.id]
            _jobs[self.id] = self
            self.thread.start()

    def publish_result(self, result: T) -> None:
        """Replace `result`. A result that arrives after `stop` is ignored."""
        with self._lock:
            if not self.is_finished:
                self.result = result

    def stop(self) -> None:
        """Finish with the latest result, without waiting for the model."""
        self._finish_job(is_stopped=True)

    def _run_work(self) -> None:
        error: str | None = "The job failed. The server's log has the details."
        with visitor.use_visitor(self.visitor_id):
            try:
                self._work(self)
                error = None
            except GridcoreError as cause:
                error = str(cause)
            finally:
                self._finish_job(error=error)

    def _finish_job(self, *, error: str | None = None, is_stopped: bool = False) -> None:
        with self._lock:
            if self.is_finished:
                return
            if is_stopped:
                self.stop_event.set()
            self.error = error
            try:
                self._save(self.result)
            except GridcoreError as cause:
                self.error = f"The result could not be saved: {cause}"
            finally:
                self.is_finished = True


def list_jobs() -> list[BackgroundJob[Any]]:
    """Return this visitor's jobs, running or recently finished."""
    visitor_id = visitor.get_visitor_id()
    with _registry_lock:
        return [job for job in _jobs.values() if job.visitor_id == visitor_id]


def find_job(job_id: str | None, page: str) -> BackgroundJob[Any] | None:
    """Return this visitor's job `job_id` if it belongs to `page`. A lookup never starts a job."""
    return next((job for job in list_jobs() if (job.id, job.link.page) == (job_id, page)), None)
