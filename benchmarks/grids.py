"""Time `gridcore grid` in a new process, with a cold and with a warm grid cache."""

from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.evaluation import run_cli
from gridcore.studies.evaluation.storage import format_markdown_table
from gridcore.studies.evaluation.tables import TextTable

GRIDS = ("case118", "case300", "case2869pegase", "case2869pegase --ratings n-1", "case9241pegase")


def time_grid_command(directory: str, grid: str) -> str:
    start_time = perf_counter()
    run_cli(directory, f"grid {grid}")
    return f"{perf_counter() - start_time:.1f} s"


def main() -> None:
    rows = []
    with TemporaryDirectory() as directory:
        time_grid_command(directory, "case14")  # Compile the kernels.
    for grid in GRIDS:
        with TemporaryDirectory() as directory:
            rows.append((grid, time_grid_command(directory, grid), time_grid_command(directory, grid)))
    print(format_markdown_table(TextTable("", ("Grid", "First use", "Later"), rows)), end="")


if __name__ == "__main__":
    main()
