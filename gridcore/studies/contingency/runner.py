"""Running a contingency screening, on local threads or on any executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from time import perf_counter

from gridcore._utils.executors import ExecutorLike, get_worker_count, run_tasks
from gridcore._utils.files import StrPath
from gridcore.grid.catalog import DEFAULT_GRID, load_grid
from gridcore.grid.model import Grid
from gridcore.simulation.rules import RulesLike, load_rules
from gridcore.studies.contingency.estimate import (
    LONG_SCREENING_SECONDS,
    ScreeningTooLongError,
    describe_duration_if_over,
)
from gridcore.studies.contingency.request import DEFAULT_TOP, ScreeningRequest
from gridcore.studies.contingency.result import Screening

ProgressCallback = Callable[[int, int], None]

# Below this `ScreeningRequest.work`, one core finishes sooner than the import that counts the cores.
MIN_PARALLEL_WORK = 3_000_000


def screen(
    depth: int = 2,
    *,
    grid: StrPath | Grid = DEFAULT_GRID,
    rules: RulesLike = None,
    demand: float = 1.0,
    including: int | Iterable[int] = (),
    sample: int | None = None,
    seed: int = 0,
    top: int = DEFAULT_TOP,
    workers: int | None = None,
    executor: ExecutorLike = None,
    allow_long: bool = False,
    progress: ProgressCallback | None = None,
) -> Screening:
    """Run an N-k contingency screening: fault `depth` lines at once, and simulate each cascade with no action.

    The result does not depend on `workers` or `executor`.

    Args:
        depth: The number of lines in each contingency (k), from 1 to 30.
        grid: A `Grid`, a bundled grid's name or a grid file's path.
        rules: A `Rules` object, or a dict or JSON file of the fields to change. Defaults to `Rules()`.
        demand: The multiplier of every load and generator output, over 0 and at most 5.
        including: The ids of lines that every contingency must contain. They count toward `depth`.
        sample: The number of contingencies to draw at random, with replacement. If it is None or at least the
            total, every contingency is simulated.
        seed: The random seed of the sample.
        top: The maximum length of `Screening.worst`, up to 10,000.
        workers: The number of local threads. Defaults to one per core, or to one for a small screening.
        executor: A `concurrent.futures` executor, a Dask client or a Dask scheduler's address, to use instead of
            local threads.
        allow_long: Whether to start a screening that is estimated to take over an hour.
        progress: Called with the number of contingencies simulated so far and the total.

    Returns:
        The loss statistics and the worst contingencies.

    Raises:
        InputError: An argument is invalid, or the estimate exceeds an hour and `allow_long` is false.
    """
    included_lines = tuple(including) if isinstance(including, Iterable) else (including,)
    request = ScreeningRequest(load_grid(grid), depth, demand, load_rules(rules), sample, seed, top, included_lines)
    if not allow_long and (estimate := describe_duration_if_over(LONG_SCREENING_SECONDS, request, workers)):
        raise ScreeningTooLongError(f"{estimate} Pass a sample size, such as sample=100_000, or allow_long=True.")
    return run_screening(request, workers=workers, executor=executor, progress=progress)


def run_screening(
    request: ScreeningRequest,
    *,
    workers: int | None = None,
    executor: ExecutorLike = None,
    progress: ProgressCallback | None = None,
) -> Screening:
    """Run `request` with no limit on its duration. The other parameters are those of `screen`."""
    request.load_kernel()
    if request.work < MIN_PARALLEL_WORK and workers is None and executor is None:
        workers = 1
    core_count = get_worker_count(workers)
    start_time, statistics = perf_counter(), None
    with ExitStack() as stack:
        if executor is None and core_count > 1:
            # The kernel releases the GIL, and threads start faster than processes.
            executor = stack.enter_context(ThreadPoolExecutor(core_count))
        results = run_tasks(request.worker, request.iterate_chunks(core_count), workers=workers, executor=executor)
        for result in stack.enter_context(closing(results)):
            statistics = result if statistics is None else statistics.merge_with(result, request.top)
            if progress:
                progress(statistics.count, request.count)
    assert statistics is not None
    return Screening(request, statistics, perf_counter() - start_time)
