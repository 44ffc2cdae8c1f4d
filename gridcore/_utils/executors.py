"""Task execution in the current process, in a local process pool, on any executor or on a Dask cluster."""

import logging
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from gridcore._utils.timeouts import enable_exit_on_timeout
from gridcore.errors import GridcoreError, InputError

logger = logging.getLogger(__name__)

ExecutorLike = Executor | str | None
"""An executor, a Dask `Client`, or the address of a Dask scheduler."""

MAX_WORKERS = 512
CONNECT_TIMEOUT_SECONDS = 10


class WorkerLostError(GridcoreError):
    """A task repeatedly terminated its worker process, or the executor or scheduler stopped."""


class TaskSerializationError(GridcoreError):
    """A task's function or data cannot be pickled or unpickled."""

    @classmethod
    def from_error(cls, error: BaseException) -> TaskSerializationError:
        return cls(
            f"The task cannot be sent to another process ({type(error).__name__}: {error}). "
            "With one worker, it runs in the current process."
        )


def get_worker_count(workers: int | None = None) -> int:
    """Return `workers` after validating it, or the number of usable CPU cores if it is None."""
    if workers is None:
        from loky import cpu_count

        return cpu_count()
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be 1 to {MAX_WORKERS}, not {workers}.")
    return workers


def run_tasks[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    *,
    workers: int | None = None,
    executor: ExecutorLike = None,
    on_crash: Callable[[T], R] | None = None,
    isolate: bool = False,
) -> Generator[R]:
    """Yield `function(task)` for every task, in completion order.

    At most two tasks per worker are in flight, so memory use is independent of the task count. Without an `executor`,
    tasks run in `workers` new processes; with one worker they run in the current process, unless `isolate` is true.

    When a worker dies, the lost tasks are retried one at a time. A task that terminates its worker again yields
    `on_crash(task)`, or raises `WorkerLostError` if `on_crash` is None.
    """
    if get_worker_count(workers) == 1 and executor is None and not isolate:
        yield from map(function, tasks)
        return
    if not isinstance(executor, ThreadPoolExecutor):
        function = _PickledFunction(function)
    with closing(_TaskPool(executor, workers)) as pool:
        yield from _stream_results(pool, function, iter(tasks), on_crash or _raise_worker_lost)


def _stream_results[T, R](
    pool: _TaskPool, function: Callable[[T], R], tasks: Iterator[T], on_crash: Callable[[T], R]
) -> Iterator[R]:
    retry_queue: deque[T] = deque()
    while True:
        if not pool.in_flight:
            pool.replace_broken_executor()
        if is_isolated := bool(retry_queue) and not pool.in_flight:
            pool.submit_task(function, retry_queue.popleft())
        elif not retry_queue:
            for task in islice(tasks, max(pool.max_in_flight - len(pool.in_flight), 0)):
                pool.submit_task(function, task)
        if not pool.in_flight:
            return
        # Yield results before raising errors, so that the caller can save every completed result.
        for future in sorted(wait(pool.in_flight, return_when=FIRST_COMPLETED).done, key=_has_failed):
            task = pool.in_flight.pop(future)
            if not pool.is_worker_lost(future):
                yield future.result()
            elif is_isolated:
                yield on_crash(task)
            else:
                logger.info("A worker died. Its task is queued to run again in isolation.")
                retry_queue.append(task)


def _has_failed(future: Future[Any]) -> bool:
    return future.cancelled() or future.exception() is not None


def _raise_worker_lost(_: object) -> Any:
    raise WorkerLostError("A worker died twice on the same task. It may have run out of memory.")


class _TaskPool:
    """An executor and its in-flight tasks. A broken executor is replaced with a local process pool."""

    def __init__(self, executor: ExecutorLike, workers: int | None) -> None:
        self.in_flight: dict[Future[Any], Any] = {}
        self._workers, self._is_broken, self._exit_stack = workers, False, ExitStack()
        self._client: Any = executor if hasattr(executor, "get_executor") else None
        if isinstance(executor, str):
            self._client = self._exit_stack.enter_context(_connect_dask_client(executor))
        if self._client is not None:
            # `pure=False` stops Dask from deduplicating identical tasks.
            executor = self._client.get_executor(pure=False)
        if executor is not None and not isinstance(executor, Executor):
            raise InputError(f"executor must be an Executor, a Dask Client or a scheduler address, not {executor!r}.")
        self._executor = executor or self._exit_stack.enter_context(open_process_pool(workers))
        self._has_unknown_size = executor is not None and workers is None
        self._size_update_time, self._size = float("-inf"), get_worker_count(workers)

    @property
    def max_in_flight(self) -> int:
        if self._client is not None:
            if time.monotonic() > self._size_update_time + 5:  # A cluster's worker count can change.
                self._size_update_time, self._size = time.monotonic(), sum(self._client.nthreads().values())
        elif self._has_unknown_size:
            # `Executor` does not expose its worker count, so infer it from the number of running tasks.
            self._size = max(self._size, sum(future.running() for future in self.in_flight))
        return 2 * (self._workers or self._size or 1)

    def submit_task[T, R](self, function: Callable[[T], R], task: T) -> None:
        try:
            future = self._executor.submit(function, task)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self.in_flight[future] = task

    def is_worker_lost(self, future: Future[Any]) -> bool:
        """Return whether the completed `future` failed because its worker died."""
        if future.cancelled():
            raise WorkerLostError("A task was cancelled: its executor or scheduler has stopped.")
        error = future.exception()
        self._is_broken |= isinstance(error, BrokenExecutor)
        return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"

    def replace_broken_executor(self) -> None:
        if self._is_broken:
            logger.info("Replacing the broken executor with a new local process pool.")
            self._exit_stack.close()
            self._executor = self._exit_stack.enter_context(open_process_pool(self._workers))
            self._is_broken = False

    def close(self) -> None:
        self._exit_stack.close()
        for future in self.in_flight:
            future.cancel()


@contextmanager
def open_process_pool(workers: int | None) -> Iterator[Executor]:
    """Yield a loky process pool. Its workers never import the caller's script, which needs no `__main__` guard."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(get_worker_count(workers), initializer=_initialize_worker, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, redirect stdout to stderr, and exit when the parent process does."""
    import psutil

    def watch_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    enable_exit_on_timeout()
    threading.Thread(target=watch_parent, daemon=True).start()


@contextmanager
def _connect_dask_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler's address needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with closing(client):
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            message = f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
            raise InputError(message) from None
        yield client


class _PickledFunction:
    """A cloudpickled callable, so that any executor can send lambdas. Each worker unpickles it once."""

    def __init__(self, function: object) -> None:
        import cloudpickle

        try:
            self.data = cloudpickle.dumps(function)
        except Exception as error:
            raise TaskSerializationError.from_error(error) from None

    def __call__(self, task: object) -> Any:
        return _unpickle_function(self.data)(task)


@lru_cache(maxsize=2)
def _unpickle_function(data: bytes) -> Any:
    """Unpickle `data`. This runs inside a task, so that a failure is a task error and not a worker crash."""
    try:
        return pickle.loads(data)
    except Exception as error:
        raise TaskSerializationError.from_error(error) from None
