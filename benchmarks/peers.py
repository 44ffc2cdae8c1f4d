"""Compare contingency screening with lightsim2grid and pandapower: `python -m benchmarks.peers`.

Single-core figures are the minimum CPU time over several interleaved rounds, after a warm-up round.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import combinations
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np

from gridcore.grid.catalog import load_grid
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.simulation.rules import Rules
from gridcore.simulation.state import GridState
from gridcore.studies.contingency import ScreeningRequest, screen
from gridcore.studies.contingency.chunks import SampledChunk

ROUND_COUNT = 5
PANDAPOWER_SOLVE_COUNT = 5
CASES = ("case118", "case1354pegase", "case2869pegase")

Row = Sequence[str]


def measure_min_seconds(*jobs: Callable[[], object]) -> list[float]:
    """Return each job's minimum CPU time over `ROUND_COUNT` interleaved rounds, after one warm-up round."""
    rounds = []
    for _ in range(1 + ROUND_COUNT):
        timestamps = [process_time()]
        for job in jobs:
            job()
            timestamps.append(process_time())
        rounds.append(np.diff(timestamps))
    return np.min(rounds[1:], axis=0).tolist()


class PeerSolvers:
    """lightsim2grid and pandapower on one case, set up to solve the post-contingency flows of `contingencies`."""

    def __init__(self, case: str, contingencies: list[tuple[int, ...]]) -> None:
        import pandapower.networks
        from lightsim2grid.algorithm import AlgorithmType
        from lightsim2grid.contingencyAnalysis import ContingencyAnalysisCPP
        from lightsim2grid.network import init_from_pandapower

        self.contingencies, self.net = contingencies, getattr(pandapower.networks, case)()
        pandapower.rundcpp(self.net)
        self.model = init_from_pandapower(self.net)
        self.batch = ContingencyAnalysisCPP(self.model)
        # KLU is its fastest open-source solver. The default is several times slower.
        self.batch.change_algorithm(AlgorithmType.DC_KLU)
        for lines in contingencies:
            self.batch.add_nk(list(lines))

    def run_lightsim2grid(self) -> Any:
        self.batch.compute(np.ones(self.model.total_bus(), dtype=complex), 10, 1e-8)
        return self.batch.compute_power_flows()

    def run_pandapower(self) -> None:
        from pandapower import rundcpp

        for lines in self.contingencies[:PANDAPOWER_SOLVE_COUNT]:
            self.net.line.loc[list(lines), "in_service"] = False
            rundcpp(self.net)
            self.net.line.loc[list(lines), "in_service"] = True

    def verify_flows(self, grid: Grid) -> None:
        """Assert that lightsim2grid's flows match Gridcore's for the first contingency that causes no islanding."""
        flows_mw, line_count = self.run_lightsim2grid(), len(self.net.line)
        for row, outage in enumerate(self.batch.my_defaults()):
            state = GridState(grid, Rules(), 1.0)
            state.point.status[[grid.line_position(line) for line in outage]] = BranchStatus.FAULTED
            state.solve_power_flow()
            if len(set(state.island)) == 1:
                max_difference_mw = np.abs(flows_mw[row, :line_count] - state.point.flow_mw[grid.is_line]).max()
                assert max_difference_mw < 0.1, f"The flows of {grid.name} differ by {max_difference_mw} MW."
                return


class CommandCost(NamedTuple):
    """The screening time, total process time and peak memory of one command."""

    work_seconds: float
    total_seconds: float
    peak_mb: float

    def format_row(self, label: str, target: str = "") -> Row:
        seconds = f"{self.work_seconds:.2f} s", f"{self.total_seconds:.1f} s"
        return label, *seconds, f"{self.peak_mb:.0f} MB", target


def measure_screen_command(*options: str, **env: str) -> CommandCost:
    """Run `gridcore screen` with `options` and the extra variables `env` in a new process, and return its cost."""
    # Read the peak RSS in a small wrapper process, because on Linux a child inherits its parent's peak.
    command = [sys.executable, "-m", "gridcore", "screen", "--json", *options]
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start_time = perf_counter()
    output = subprocess.check_output([sys.executable, "-c", script, *command], env=os.environ | env)
    seconds = perf_counter() - start_time
    document, peak_rss = output.splitlines()
    peak_bytes = int(peak_rss) * (1 if sys.platform == "darwin" else 1024)
    return CommandCost(json.loads(document)["seconds"], seconds, peak_bytes / 1e6)


def generate_pair_rows() -> Iterator[Row]:
    grid = load_grid()
    pairs: list[tuple[int, ...]] = list(combinations(range(int(grid.is_line.sum())), 2))
    peers = PeerSolvers(grid.name, pairs)
    peers.verify_flows(grid)
    gridcore_seconds, lightsim2grid_seconds, pandapower_seconds = measure_min_seconds(
        partial(screen, 2, workers=1), peers.run_lightsim2grid, peers.run_pandapower
    )
    pandapower_seconds *= len(pairs) / PANDAPOWER_SOLVE_COUNT
    yield "Gridcore", "every cascade to its end", f"{1e3 * gridcore_seconds:.1f} ms", "", ""
    yield (
        f"lightsim2grid {version('lightsim2grid')}, batch with KLU",
        "first flows",
        f"{1e3 * lightsim2grid_seconds:.1f} ms",
        f"{lightsim2grid_seconds / gridcore_seconds:.1f}×",
        "2×, goal 4×",
    )
    yield (
        f"pandapower {version('pandapower')}, `rundcpp`",
        f"first flows, scaled from {PANDAPOWER_SOLVE_COUNT} pairs",
        f"{pandapower_seconds:.0f} s",
        f"{pandapower_seconds / gridcore_seconds:,.0f}×",
        "",
    )


def generate_solve_rows() -> Iterator[Row]:
    for case in CASES:
        grid = load_grid(case, ratings="n-1")
        request = ScreeningRequest(grid, 1)
        count, worker = request.total, request.worker
        peers = PeerSolvers(case, [(line,) for line in range(count)])
        peers.verify_flows(grid)
        # Sampled contingencies bypass the PTDF cache, so each costs a full solve and a relay check.
        gridcore_seconds, lightsim2grid_seconds, pandapower_seconds = measure_min_seconds(
            partial(worker.simulate_chunk, SampledChunk(0, range(count))), peers.run_lightsim2grid, peers.run_pandapower
        )
        state = GridState(grid, request.rules, 1.0)
        size_bytes = sum(np.asarray(array).nbytes for array in (*state.net, *state.point, *state.workspace))
        branch_count = len(grid.branches)
        yield (
            case,
            f"{1e6 * gridcore_seconds / count:.1f} µs",
            f"{1e6 * lightsim2grid_seconds / count:.1f} µs",
            f"{1e6 * pandapower_seconds / PANDAPOWER_SOLVE_COUNT:,.0f} µs",
            f"{lightsim2grid_seconds / gridcore_seconds:.1f}×",
            "" if case == "case118" else "2×",
            f"{1e9 * gridcore_seconds / count / branch_count:.1f} ns, {size_bytes / branch_count:.0f} bytes",
        )


def generate_command_rows() -> Iterator[Row]:
    one_core, two_cores = (
        min(measure_screen_command("--depth=3", f"--workers={workers}") for _ in range(2)) for workers in (1, 2)
    )
    yield one_core.format_row("case118, all 848,046 triples, one core")
    yield two_cores.format_row("the same on two cores", "3 s of work, 500 MB")
    yield "gain from the second core", f"{one_core.work_seconds / two_cores.work_seconds:.2f}×", "", "", ""
    yield measure_screen_command("--workers=1").format_row("case118, all pairs, one core")
    yield measure_screen_command().format_row("the same with default workers", "no slower")
    with TemporaryDirectory() as cache_directory:
        cold_cost = measure_screen_command(NUMBA_CACHE_DIR=cache_directory)
        yield cold_cost.format_row("the same on a first run, which compiles")
    for label, options in (
        ("case118, a sample of 100,000 sets of 4", ["--depth=4", "--sample=100000"]),
        ("case1354pegase, all pairs", ["--grid=case1354pegase", "--ratings=n-1"]),
        ("case2869pegase, all singles", ["--grid=case2869pegase", "--ratings=n-1", "--depth=1"]),
    ):
        yield measure_screen_command("--workers=2", *options).format_row(f"{label}, two cores")


def print_table(headers: Row, rows: Iterator[Row]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def main() -> None:
    # The peers' converters warn about every default value that they apply.
    warnings.simplefilter("ignore")
    print(f"{os.cpu_count()} cores.\n")
    columns: Row = ("gives", "time", "times ours", "target")
    print_table(("All 14,878 pairs of case118, one core", *columns), generate_pair_rows())
    columns = ("Gridcore", "lightsim2grid batch", "pandapower", "lightsim2grid / ours", "target")
    print_table(("One solve after an outage", *columns, "ours for each branch"), generate_solve_rows())
    columns = ("work", "whole command", "peak memory", "target")
    print_table(("`gridcore screen`", *columns), generate_command_rows())


if __name__ == "__main__":
    main()
