"""A wall-clock timeout for one call of a user's policy or controller."""

import contextvars
import ctypes
import faulthandler
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from types import FrameType
from typing import Any

from gridcore.errors import GridcoreError, InputError

DECISION_TIMEOUT_SECONDS = 60.0
TIMEOUT_MESSAGE = "The decision timeout was exceeded"
# An evaluation skips a policy's remaining runs after this many timeouts, because the policy is already unranked.
MAX_TIMEOUTS = 3
# A longer timeout overflows the timers of some platforms, and is treated as no timeout.
MAX_TIMEOUT_SECONDS = 1e6
REPEAT_INTERRUPT_SECONDS = 0.5
EXIT_GRACE_SECONDS = 5.0

_thread_state = threading.local()
_exit_log_descriptor: int | None = None


class CallTimeoutError(GridcoreError):
    """The call did not return within its timeout."""


class _CallInterrupt(BaseException):
    """Raised inside the timed-out call. It is a `BaseException`, so `except Exception` does not catch it."""


def validate_timeout(seconds: float) -> float:
    """Return `seconds` if it is a positive number or infinity. Otherwise raise `InputError`."""
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"The decision timeout must be above 0 seconds, or inf for none (got {seconds!r:.40}).")
    return seconds


def enable_exit_on_timeout() -> None:
    """Make this process exit if a call cannot be interrupted, as in a loop of native code."""
    global _exit_log_descriptor
    _exit_log_descriptor = os.open(os.devnull, os.O_WRONLY)


def call_with_timeout[T](function: Callable[[], T], seconds: float) -> T:
    """Return `function()`, or raise `CallTimeoutError` after `seconds`.

    The main thread uses SIGALRM, so that `function` stays on the thread that created its objects.
    Other threads receive no signals, and wait for a helper thread instead.
    """
    if seconds > MAX_TIMEOUT_SECONDS:
        return function()
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        return _call_on_helper_thread(function, seconds)
    if _exit_log_descriptor is None:
        return _call_with_alarm(function, seconds)
    faulthandler.dump_traceback_later(seconds + EXIT_GRACE_SECONDS, exit=True, file=_exit_log_descriptor)
    try:
        return _call_with_alarm(function, seconds)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _call_with_alarm[T](function: Callable[[], T], seconds: float) -> T:
    caller_frame, previous_tracer, alarm_count = sys._getframe(), sys.gettrace(), 0

    def handle_alarm(_: int, frame: FrameType | None) -> None:
        nonlocal alarm_count
        if frame is caller_frame:
            return
        alarm_count += 1
        if alarm_count > 1:
            # A bare `except` caught the first interrupt. A tracer raises inside that handler.
            sys.settrace(lambda *_: None)
            while frame and frame is not caller_frame:
                frame.f_trace, frame = _interrupt_next_line, frame.f_back
        raise _CallInterrupt

    previous_handler = signal.signal(signal.SIGALRM, handle_alarm)
    previous_timer = signal.setitimer(signal.ITIMER_REAL, seconds, REPEAT_INTERRUPT_SECONDS)
    try:
        result = function()
    except (Exception, _CallInterrupt) as error:
        if alarm_count:
            raise _make_timeout_error(seconds) from error
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, *previous_timer)
        signal.signal(signal.SIGALRM, previous_handler or signal.SIG_DFL)
        if alarm_count > 1:
            sys.settrace(previous_tracer)
    if alarm_count:
        raise _make_timeout_error(seconds)
    return result


def _interrupt_next_line(_frame: FrameType, event: str, _argument: object) -> Any:
    if event == "line":
        raise _CallInterrupt
    return _interrupt_next_line


class _HelperThread:
    """A daemon thread that runs calls in order, and ends when this object is collected."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._run_jobs, args=(self.jobs,), daemon=True)
        self.thread.start()
        weakref.finalize(self, self.jobs.put, None)

    @staticmethod
    def _run_jobs(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
        while job := jobs.get():
            job()


def _call_on_helper_thread[T](function: Callable[[], T], seconds: float) -> T:
    helper = getattr(_thread_state, "helper", None) or _HelperThread()
    _thread_state.helper = None  # The thread is reused only if this call returns in time.
    future: Future[T] = Future()
    helper.jobs.put(partial(contextvars.copy_context().run, _resolve_future, future, function))
    if not wait([future], seconds).done:
        # This interrupts Python code. A blocked thread is abandoned, and exits when it unblocks.
        thread_id = ctypes.c_ulong(helper.thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(_CallInterrupt))
        raise _make_timeout_error(seconds)
    _thread_state.helper = helper
    if error := future.exception():
        raise error  # `future.result()` would add traceback frames that look like user code.
    return future.result()


def _resolve_future(future: Future[Any], function: Callable[[], object]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def _make_timeout_error(seconds: float) -> CallTimeoutError:
    return CallTimeoutError(f"{TIMEOUT_MESSAGE}: no result after {seconds:g} s")
