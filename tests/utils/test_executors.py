import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, islice
from multiprocessing import get_context

import pytest

from gridcore._utils import executors
from gridcore._utils.executors import WorkerLostError, get_worker_count, run_tasks
from gridcore.errors import InputError
from tests.cluster import start_loopback_cluster

SQUARES = [n * n for n in range(20)]


def make_crash_once_task(marker):
    def task(n):
        if n == 9 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    return task


def test_single_worker_runs_in_process_unless_isolated():
    assert list(run_tasks(lambda _: os.getpid(), [1], workers=1)) == [os.getpid()]
    assert list(run_tasks(lambda _: os.getpid(), [1], workers=1, isolate=True)) != [os.getpid()]


def test_in_flight_tasks_are_bounded_and_executor_stays_open():
    tasks = count()
    with ThreadPoolExecutor(3) as threads:
        assert len(list(islice(run_tasks(abs, tasks, executor=threads), 10))) == 10
        assert next(tasks) <= 10 + 6
        assert threads.submit(abs, -1).result() == 1


def test_process_pool_recovers_from_killed_worker(tmp_path):
    task = make_crash_once_task(tmp_path / "died")
    assert sorted(run_tasks(task, range(20), workers=2)) == SQUARES
    assert (tmp_path / "died").exists()


def test_broken_executor_falls_back_to_process_pool(tmp_path):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        task = make_crash_once_task(tmp_path / "died")
        assert sorted(run_tasks(task, range(20), executor=pool)) == SQUARES


def test_on_crash_applies_only_to_crashing_task():
    def crash_on_two(n):
        return os._exit(3) if n == 2 else n

    results = run_tasks(crash_on_two, range(6), workers=2, on_crash=lambda n: -n)
    assert sorted(results) == [-2, 0, 1, 3, 4, 5]
    with pytest.raises(WorkerLostError):
        list(run_tasks(crash_on_two, [2], workers=2))


def test_task_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda n: 1 / n, range(40), workers=2))


def test_dask_recovers_from_killed_worker(tmp_path):
    with start_loopback_cluster() as address:
        task = make_crash_once_task(tmp_path / "died")
        assert sorted(run_tasks(task, range(20), executor=address)) == SQUARES
    assert (tmp_path / "died").exists()


def test_unreachable_scheduler_raises_input_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            list(run_tasks(abs, [1], executor=f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"))


def test_missing_dask_error_names_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"dask\[distributed\]"):
        list(run_tasks(abs, [1], executor="unused"))


@pytest.mark.parametrize("workers", [0, -1, 100_000])
def test_out_of_range_worker_count_is_rejected(workers):
    with pytest.raises(InputError, match="number of workers"):
        list(run_tasks(abs, [1], workers=workers))


def test_an_executor_with_more_threads_than_cores_is_fully_used():
    thread_count = 4 * get_worker_count()

    def get_thread_id(_):
        time.sleep(0.01)
        return threading.get_ident()

    with ThreadPoolExecutor(thread_count) as executor:
        thread_ids = set(run_tasks(get_thread_id, range(20 * thread_count), executor=executor))
    assert len(thread_ids) == thread_count
