"""Estimating the duration of a screening from a few timed samples."""

from functools import lru_cache
from statistics import fmean
from time import thread_time

from gridcore._utils.executors import get_worker_count
from gridcore._utils.formatting import format_count, format_duration
from gridcore.errors import InputError
from gridcore.studies.contingency.chunks import SampledChunk
from gridcore.studies.contingency.request import MIN_SAMPLE_SIZE, ScreeningRequest

# The estimate times up to `MAX_TRIALS` samples, and starts none after `TRIAL_BUDGET_SECONDS` of CPU time.
MAX_TRIALS = 6
TRIAL_BUDGET_SECONDS = 0.5
# The size of each sample, in contingencies times branches.
TRIAL_WORK = 40_000
# A screening with a longer estimate needs the user's confirmation.
LONG_SCREENING_SECONDS = 3_600
# Up to this `ScreeningRequest.work`, no screening is long, so no estimate is made.
MAX_UNESTIMATED_WORK = 200_000_000


class ScreeningTooLongError(InputError):
    """The estimated duration of a screening exceeds the limit, so it was not started."""


@lru_cache(maxsize=16)
def estimate_core_seconds(request: ScreeningRequest) -> float:
    """Estimate the duration of `request` on one core of this machine."""
    sample_size = max(TRIAL_WORK // len(request.grid.branches), MIN_SAMPLE_SIZE)
    request.load_kernel()
    trial_seconds: list[float] = []
    deadline = thread_time() + TRIAL_BUDGET_SECONDS
    while not trial_seconds or (len(trial_seconds) < MAX_TRIALS and thread_time() < deadline):
        chunk = SampledChunk(len(trial_seconds), range(sample_size))
        trial_seconds.append(request.worker.measure_seconds(chunk, use_lodf=not request.sampled))
    return fmean(trial_seconds) / sample_size * request.count


def describe_duration(request: ScreeningRequest, core_count: int) -> str:
    """Return a sentence with the contingency count and the estimated time."""
    duration = format_duration(estimate_core_seconds(request) / core_count)
    return (
        f"Simulating {request.count:,} contingencies of {format_count(request.depth, 'line')} on "
        f"{request.grid.name} will take roughly {duration} on {format_count(core_count, 'core')}."
    )


def describe_duration_if_over(seconds: float, request: ScreeningRequest, workers: int | None) -> str | None:
    """Return `describe_duration` if the estimate for `workers` on this machine exceeds `seconds`, else None."""
    if request.work <= MAX_UNESTIMATED_WORK:
        return None
    core_count = min(get_worker_count(workers), get_worker_count())
    return describe_duration(request, core_count) if estimate_core_seconds(request) / core_count > seconds else None
