import os
import tracemalloc
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import gridcore
from gridcore.studies.contingency import ScreeningRequest, ScreeningTooLongError, chunks, runner, screen
from gridcore.studies.contingency.request import MAX_SWEEP_WORK, SWEEP_DEMANDS
from tests.builders import make_tiny_grid
from tests.cluster import start_loopback_cluster

REQUESTS = [{"depth": 2, "top": 400}, {"depth": 2, "sample": 9_000, "seed": 3, "top": 400}]


def screen_to_dict(**request):
    return screen(**request).to_dict() | {"seconds": 0}


@pytest.fixture(scope="module")
def expected():
    return [screen_to_dict(**request, workers=1) for request in REQUESTS]


@pytest.fixture
def small_chunks(monkeypatch, expected):
    monkeypatch.setattr(chunks, "CHUNK_WORK", 150_000)
    monkeypatch.setattr(chunks, "BLOCK_PTDF_ENTRIES", 1)


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_the_result_is_independent_of_workers_and_chunks(expected, small_chunks, workers):
    assert [screen_to_dict(**request, workers=workers) for request in REQUESTS] == expected


def test_a_process_pool_gives_the_same_result(expected, small_chunks):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert [screen_to_dict(**request, executor=pool) for request in REQUESTS] == expected


def test_dask_gives_the_same_result_after_a_worker_is_killed(expected, small_chunks):
    distributed = pytest.importorskip("distributed")
    killed = []
    with start_loopback_cluster() as address, distributed.Client(address) as client:

        def kill_worker(done, total):
            if not killed and done > total / 4:
                killed.append((done, min(client.run(os.getpid).values())))
                os.kill(killed[0][1], 9)

        assert screen_to_dict(**REQUESTS[0], executor=address, progress=kill_worker) == expected[0]
    assert killed[0][0] < expected[0]["count"] / 2


def test_a_small_screen_starts_no_thread(monkeypatch, expected):
    monkeypatch.setattr(runner, "ThreadPoolExecutor", None)
    assert screen_to_dict(**REQUESTS[0]) == expected[0]


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_a_demand_sweep_limits_the_work_of_other_demands(depth):
    request = ScreeningRequest(gridcore.load_grid(), depth, demand=1.02)
    sweep = request.make_demand_sweep()
    assert [sweep_request.demand for sweep_request in sweep] == sorted({1.02, *SWEEP_DEMANDS})
    sweep.remove(request)
    assert max(sweep_request.work for sweep_request in sweep) <= MAX_SWEEP_WORK


def test_progress_increases_to_the_total(small_chunks):
    calls = []
    screen(2, progress=lambda *call: calls.append(call))
    assert len(calls) > 10
    assert calls == sorted(calls)
    assert calls[-1] == (14_878, 14_878)


def test_memory_does_not_grow_with_the_count():
    def measure_peak_bytes(sample):
        tracemalloc.start()
        screen(3, sample=sample, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    screen(1)
    assert measure_peak_bytes(120_000) < 1.5 * measure_peak_bytes(12_000)


def test_the_worst_outage_replays_to_the_same_loss():
    result = screen(2, demand=1.03)
    worst = result.worst[0]
    trace = gridcore.run(result.incident(worst))
    assert trace.lost_mw == pytest.approx(worst.lost_mw, abs=1e-4)
    assert len(trace.trips) == worst.trips


def test_the_tables_of_a_three_bus_grid():
    # Two lines feed bus 1, and neither can carry its load alone. Line 2 feeds bus 2.
    result = screen(1, grid=make_tiny_grid([0, 100, 20], [(0, 1, 60), (0, 1, 60), (0, 2, 30)]))
    assert [tuple(outage) for outage in result.worst] == [((1,), 100, 0, 1), ((0,), 100, 0, 1), ((2,), 20, 0, 0)]
    assert result.by_line.to_numpy().tolist() == [[0, 1, 1], [1, 1, 1], [2, 1, 0]]
    assert result.rank_lines("spreads") == {0: 1, 1: 1}
    counts = result.exceedance.set_index("lost_mw").sets
    assert (set(counts[:19.99]), set(counts[20.0:]), counts.index.max() < 100) == ({3}, {2}, True)
    assert (result.cascades, result.mean_lost_mw) == (2, pytest.approx(220 / 3))


def test_lines_are_counted_by_the_size_of_blackout():
    result = screen(2, top=2_000)
    assert (result.line_sizes_mw, result.large_mw) == ([1, 10, 100, 1_000], 100)
    expected_counts = Counter(line for outage in result.worst if outage.lost_mw > 100 for line in outage.lines)
    assert result.rank_lines("starts") == expected_counts
    with pytest.raises(gridcore.InputError, match="not 50"):
        result.by_line_over(50)


def test_sampling_is_uniform():
    contingencies = chunks.SampledChunk(0, range(20_000)).build_contingencies(6, 3)
    counts = Counter(map(frozenset, contingencies.tolist()))
    assert {len(lines) for lines in counts} == {3}
    assert len(counts) == 20
    assert all(880 < count < 1120 for count in counts.values())


def test_the_seed_determines_the_sample():
    first, repeated, other = (screen_to_dict(depth=4, sample=500, seed=seed) for seed in (1, 1, 2))
    assert first == repeated
    assert first["worst"] != other["worst"]


def test_a_sample_larger_than_the_total_enumerates_every_contingency(expected):
    assert screen_to_dict(**REQUESTS[0], sample=20_000) == expected[0]


@pytest.mark.parametrize("sample", [10, 100, 2_000])
def test_intervals_cover_the_exact_value_even_if_the_sample_misses_the_tail(sample):
    exact = screen(2)
    mean_coverage_count = share_coverage_count = 0
    for seed in range(60):
        result = screen(2, sample=sample, seed=seed, top=0, workers=1)
        mean_coverage_count += result.mean_interval_mw.low <= exact.mean_lost_mw <= result.mean_interval_mw.high
        share_coverage_count += result.damaging_share.low <= 1_773 / 14_878 <= result.damaging_share.high
    assert min(mean_coverage_count, share_coverage_count) >= 55


def test_a_large_sample_gives_a_narrow_interval():
    interval = screen(3, sample=50_000).mean_interval_mw
    assert 94 < interval.low < 99.514 < interval.high < 105


def test_a_long_screening_requires_allow_long(monkeypatch):
    monkeypatch.setattr(runner, "run_screening", lambda request, **_: request.count)
    with pytest.raises(ScreeningTooLongError, match=r"813,769,676,772 contingencies .* roughly .* allow_long"):
        screen(7, workers=1)
    assert screen(7, allow_long=True) == 813_769_676_772


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 0}, "depth must be an integer from 1 to 30"),
        ({"depth": 2.5}, "depth must be an integer"),
        ({"depth": 20}, "Ask for a sample"),
        ({"sample": 0}, "sample must be"),
        ({"seed": -1}, "seed"),
        ({"top": 10**6}, "top must be"),
        ({"demand": 105}, "1.05 is 5% more"),
        ({"demand": float("nan")}, "demand"),
        ({"including": [3, 4]}, "must be at least 3, not 2"),
        ({"including": [500]}, "no line 500"),
        ({"workers": 0}, "number of workers"),
        ({"depth": 2, "grid": make_tiny_grid([0, 5], [(0, 1, 9)])}, "from 1 to 1, not 2"),
    ],
)
def test_invalid_arguments_raise_input_error(options, message):
    with pytest.raises(gridcore.InputError, match=message):
        screen(**options)
