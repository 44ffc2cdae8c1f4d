"""Running screenings for the Risk page: short ones immediately, and long ones after confirmation."""

from dataclasses import dataclass
from functools import lru_cache

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gridcore._utils.executors import get_worker_count
from gridcore._utils.formatting import format_duration
from gridcore.studies.contingency import Screening, ScreeningRequest
from gridcore.studies.contingency.estimate import LONG_SCREENING_SECONDS, estimate_core_seconds
from gridcore.studies.contingency.runner import ProgressCallback, run_screening
from gridcore.ui.storage import grid_repository, rate_limits
from gridcore.ui.storage.visitor import is_shared
from gridcore.ui.views.risk.settings import RiskUrlState

# Up to this `ScreeningRequest.work`, running a screening is faster than estimating its duration.
MAX_UNESTIMATED_WORK = 5_000_000
MAX_AUTO_START_SECONDS = 8
MAX_SHARED_SECONDS = 30


@dataclass
class _CachedScreening:
    request: ScreeningRequest
    """The first instance among equal requests. It caches the duration estimate."""
    result: Screening | None = None

    def get_result(self, progress: ProgressCallback | None = None) -> Screening:
        if self.result is None:
            self.result = run_screening(self.request, workers=1 if is_shared() else None, progress=progress)
        return self.result


# All visitors share this cache, which is safe because the key is the complete input.
_get_cached_screening = lru_cache(maxsize=128)(_CachedScreening)


def run_or_confirm_screening(request: ScreeningRequest, key: str) -> Screening | None:
    """Return the result of `request`, or None until the visitor clicks the Start button with widget key `key`."""
    rate_limits.check_bus_count(len(request.grid.buses))
    cached = _get_cached_screening(request)
    if cached.result is None:
        placeholder = st.empty()
        with rate_limits.acquire_job_slot(), st.spinner("Simulating the outages"):
            if not _confirm_start(cached.request, placeholder.container(), key):
                return None

            def report_progress(completed: int, total: int) -> None:
                if request.work > MAX_UNESTIMATED_WORK:
                    placeholder.progress(completed / total, f"{completed:,} of {total:,}")

            cached.get_result(report_progress)
        placeholder.empty()
    return cached.result


@lru_cache(maxsize=16)
def compute_demand_curve(result: Screening) -> tuple[Screening, ...]:
    """Return the screening at each demand of the sweep. Their work is bounded, so none needs confirmation."""
    sweep = result.request.make_demand_sweep()
    return tuple(result if item is result.request else _get_cached_screening(item).get_result() for item in sweep)


def precompute_default_screening() -> None:
    """Cache the page's default screening and its demand curve before the first request."""
    request = RiskUrlState().build_request(grid_repository.get_grid())
    if request.work <= MAX_UNESTIMATED_WORK:
        compute_demand_curve(_get_cached_screening(request).get_result())


def _confirm_start(request: ScreeningRequest, container: DeltaGenerator, key: str) -> bool:
    """Return whether to start now. For a long screening, show its estimate and a Start button in `container`."""
    if request.work <= MAX_UNESTIMATED_WORK:
        return True
    seconds = estimate_core_seconds(request) / (1 if is_shared() else get_worker_count())
    if seconds <= MAX_AUTO_START_SECONDS:
        return True
    is_too_long = seconds > (MAX_SHARED_SECONDS if is_shared() else LONG_SCREENING_SECONDS)
    advice = " A sample, under **Outages to simulate**, gives the same picture sooner." * is_too_long
    container.info(
        f"Simulating {request.count:,} outages will take roughly {format_duration(seconds)}.{advice}",
        icon=":material/schedule:",
    )
    rate_limits.check_quota(seconds, MAX_SHARED_SECONDS, "seconds of screening")
    help_text = "It runs while this page stays open. Changing anything stops it."
    return container.button("Start", key=key, type="primary", icon=":material/play_arrow:", help=help_text)
