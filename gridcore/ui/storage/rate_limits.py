"""Limits on the work that a visitor of a shared server can start. A local server has no limits."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Condition, get_ident

from gridcore._utils.files import check_size
from gridcore.errors import GridcoreError, InputError
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.ui.storage import visitor

JOB_SLOT_COUNT = 2
SLOT_TIMEOUT_SECONDS = 30.0
MAX_UPLOAD_BYTES = 16_000_000
MAX_SHARED_BUSES = 3_000
MAX_SHARED_TICKS = 250
# Limit on bus count times tick count: each tick adds frames to a trace, and a frame grows with the grid.
MAX_SHARED_BUS_TICKS = 120_000
MAX_SHARED_RULE_VALUES = {"relay_delay_ticks": 10, "max_actions": 8, "max_decisions": 50}

_slot_holders: dict[str, int] = {}
"""The id of the thread that holds a job slot, by visitor id."""
_slot_released = Condition()


def acquire_job_slot() -> AbstractContextManager[None]:
    """Return a reentrant context manager that holds a job slot, for work that can take a second or more.

    A visitor holds at most one slot. Entering raises `GridcoreError` if none is free within `SLOT_TIMEOUT_SECONDS`.
    """
    return _hold_job_slot(visitor.get_visitor_id())


def defer_with_job_slot(build_data: Callable[[], bytes]) -> Callable[[], bytes]:
    """Wrap `build_data` to hold this visitor's job slot when a download button calls it on a server thread."""
    return _hold_job_slot(visitor.get_visitor_id())(build_data)


@contextmanager
def _hold_job_slot(visitor_id: str) -> Iterator[None]:
    def is_slot_free() -> bool:
        return len(_slot_holders) < JOB_SLOT_COUNT and visitor_id not in _slot_holders

    if not visitor.is_shared() or _slot_holders.get(visitor_id) == get_ident():
        yield
        return
    with _slot_released:
        if not _slot_released.wait_for(is_slot_free, SLOT_TIMEOUT_SECONDS):
            raise GridcoreError("This shared server is busy. Try again in a moment.")
        _slot_holders[visitor_id] = get_ident()
    try:
        yield
    finally:
        with _slot_released:
            del _slot_holders[visitor_id]
            _slot_released.notify_all()


def check_quota(count: float, limit: float, resource: str) -> None:
    """Raise `InputError` on a shared server if `count` exceeds `limit`. `resource` names the unit in the message."""
    if visitor.is_shared() and count > limit:
        raise InputError(
            f"This shared server allows {limit:,.0f} {resource}, and that needs {count:,.0f}. "
            "Run Gridcore on your own machine to go further."
        )


def check_bus_count(bus_count: int) -> None:
    check_quota(bus_count, MAX_SHARED_BUSES, "buses")


def check_upload(data: bytes, name: str) -> None:
    """Limit the raw and decompressed size of `data` on a shared server: parsed JSON takes many times its size."""
    if visitor.is_shared():
        check_size(data, name, MAX_UPLOAD_BYTES)
        if data.startswith(b"\x1f\x8b"):
            # The parser reports a corrupt file later, with a more specific message.
            with suppress(OSError, EOFError, zlib.error):
                decompressed = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UPLOAD_BYTES + 1)
                check_size(decompressed, f"{name}, once unpacked,", MAX_UPLOAD_BYTES)


def check_scenario_limits(incident: Incident, grid: Grid, rules: Rules | None = None) -> None:
    """Raise `InputError` if the rules, the bus count or the last fault's tick exceed a shared server's limits."""
    for field, limit in MAX_SHARED_RULE_VALUES.items():
        check_quota(getattr(rules, field) if rules else 0, limit, f"for rules.{field}")
    check_bus_count(len(grid.buses))
    max_tick = min(MAX_SHARED_TICKS, MAX_SHARED_BUS_TICKS // len(grid.buses))
    check_quota(max((fault.tick for fault in incident.faults), default=0), max_tick, "ticks")
