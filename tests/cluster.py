"""A Dask cluster on loopback, with no dashboard."""

from contextlib import contextmanager

import pytest


@contextmanager
def start_loopback_cluster(worker_count=2):
    """Yield the scheduler's address. The cluster restarts any worker that dies."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as cluster:
        yield cluster.scheduler_address
