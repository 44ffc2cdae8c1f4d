"""Background warm-up at server start: imports, numba compilation and the default screening."""

import gc
import time
from threading import Event, Thread

import streamlit as st

from gridcore.ui.state.readiness import planner_loading

# Work that the first page does not need is delayed, so that it does not slow that page.
PRECOMPUTE_DELAY_SECONDS = 5
STARTUP_TIMEOUT_SECONDS = 3

_engine_ready = Event()
_planner_ready = Event()
_thread: Thread | None = None


def start_loading() -> None:
    """Start the warm-up thread once, and wait up to `STARTUP_TIMEOUT_SECONDS` for the planner to load.

    The timeout expires when numba has to compile. The pages then show a notice.
    """
    global _thread
    if _thread is None:
        _thread = Thread(target=_load_engine, daemon=True)
        planner_loading.set()
        _thread.start()
        _planner_ready.wait(STARTUP_TIMEOUT_SECONDS)


def wait_for_engine() -> None:
    """Block until the warm-up thread has imported the engine.

    Two threads that import the same packages concurrently can see partially initialized modules.
    """
    if _thread and not _engine_ready.is_set():
        with st.spinner("Starting the engine. The very first start also compiles it."):
            _engine_ready.wait()


def _load_engine() -> None:
    try:
        import pandas  # noqa: F401 (Streamlit imports it for the first component or table)

        from gridcore.report.player.parts import build_replay_payload
        from gridcore.scenarios.suites import load_standard_suite
        from gridcore.studies.single_run import run
        from gridcore.ui.storage import trace_repository

        build_replay_payload([run(incident := load_standard_suite()[0])])
        _engine_ready.set()
        for policy in trace_repository.DEFAULT_COMPARISON_POLICIES:
            run(incident, policy)
        planner_loading.clear()
        _planner_ready.set()
        time.sleep(PRECOMPUTE_DELAY_SECONDS)
        from gridcore.ui.views.risk.launcher import precompute_default_screening

        precompute_default_screening()
        # The objects loaded so far are permanent, so exclude them from later garbage collections.
        gc.freeze()
    finally:
        _engine_ready.set()
        planner_loading.clear()
        _planner_ready.set()
