"""Scheduling the runs of offline policies in batches, and handling worker crashes and decision timeouts."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice

from gridcore._utils.executors import ExecutorLike, run_tasks
from gridcore._utils.timeouts import MAX_TIMEOUTS, TIMEOUT_MESSAGE
from gridcore.studies.evaluation.worker import BatchResult, RunTask, RunWorker

logger = logging.getLogger(__name__)

# The target duration of a batch, and so roughly the work that each worker loses if it is killed.
BATCH_SECONDS = 0.05
MAX_BATCH_SIZE = 200
# A policy that crashes this many workers before it finishes a run has its remaining runs skipped.
MAX_CRASHES = 3

CRASH_MESSAGE = (
    "The policy ended its process: it crashed, exited, ran out of memory, or exceeded the decision "
    "timeout in native code."
)
TIMEOUT_SKIP_MESSAGE = f"{TIMEOUT_MESSAGE} in {MAX_TIMEOUTS} other runs, so this run was skipped."
CRASH_SKIP_MESSAGE = f"Not tried: the policy had ended its process on each of its first {MAX_CRASHES} runs."


class BatchScheduler:
    """Execute the tasks that `iterate_pending` yields, and pass every result to `save_batch`."""

    def __init__(
        self,
        worker: RunWorker,
        iterate_pending: Callable[[], Iterator[RunTask]],
        save_batch: Callable[[BatchResult], None],
    ) -> None:
        self._worker, self._iterate_pending, self._save_batch = worker, iterate_pending, save_batch
        self._finished_counts: Counter[str] = Counter()
        self._crash_counts: Counter[str] = Counter()
        self._timeout_counts: Counter[str] = Counter()
        self._total_seconds = 0.0

    def run_in_process(self) -> None:
        """Run the pending tasks in the calling process."""
        for task in filter(self._admit_task, self._iterate_pending()):
            self._record_batch(self._worker([task]))

    def run_on_executor(self, workers: int | None, executor: ExecutorLike) -> None:
        """Run the pending tasks on `executor`, or in new processes if it is None.

        The tasks of a batch that crashes its worker are retried singly, so that only the responsible run fails.
        """
        if lost_tasks := self._run_batches(self._iterate_batches(), workers, executor):
            logger.info("Retrying %d runs singly after a worker crash", len(lost_tasks))
            self._run_batches(([task] for task in lost_tasks if self._admit_task(task)), workers, executor)

    def _run_batches(
        self, batches: Iterable[Sequence[RunTask]], workers: int | None, executor: ExecutorLike
    ) -> list[RunTask]:
        """Run `batches`, and return the tasks of the multi-task batches that crashed their worker."""
        lost_tasks: list[RunTask] = []
        run_batch: Callable[[Sequence[RunTask]], BatchResult | list[RunTask]] = self._worker
        results = run_tasks(run_batch, batches, workers=workers, executor=executor, on_crash=list, isolate=True)
        with closing(results):
            for result in results:
                if isinstance(result, BatchResult):
                    self._record_batch(result)
                elif len(result) > 1:
                    lost_tasks += result
                else:
                    self._crash_counts[result[0].policy] += 1
                    self._save_batch(BatchResult([result[0].make_failure_record(CRASH_MESSAGE)]))
        return lost_tasks

    def _iterate_batches(self) -> Iterator[Sequence[RunTask]]:
        tasks = filter(self._admit_task, self._iterate_pending())
        while batch := list(islice(tasks, self._get_batch_size())):
            yield batch

    def _get_batch_size(self) -> int:
        """Return the run count for `BATCH_SECONDS`, or 1 after a crash or timeout or while a policy is untimed."""
        if self._crash_counts or self._timeout_counts or len(self._finished_counts) < len(self._worker.specs):
            return 1
        run_count = BATCH_SECONDS * self._finished_counts.total() / max(self._total_seconds, 1e-9)
        return min(max(int(run_count), 1), MAX_BATCH_SIZE)

    def _admit_task(self, task: RunTask) -> bool:
        """Return whether to run `task`. If its policy timed out or crashed too often, record it as failed."""
        if self._timeout_counts[task.policy] >= MAX_TIMEOUTS:
            cause = TIMEOUT_SKIP_MESSAGE
        elif self._crash_counts[task.policy] >= MAX_CRASHES and not self._finished_counts[task.policy]:
            cause = CRASH_SKIP_MESSAGE
        else:
            return True
        self._save_batch(BatchResult([task.make_failure_record(cause)]))
        return False

    def _record_batch(self, batch: BatchResult) -> None:
        for record in batch.records:
            self._finished_counts[record.policy] += 1
            self._total_seconds += record.seconds
            if (record.error or "").startswith(TIMEOUT_MESSAGE):
                self._timeout_counts[record.policy] += 1
        self._save_batch(batch)
