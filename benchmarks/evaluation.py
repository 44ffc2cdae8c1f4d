"""Time `gridcore evaluate` in a new process, with one worker and with the default worker count."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from gridcore.studies.evaluation.storage import format_markdown_table
from gridcore.studies.evaluation.tables import TextTable

BASELINES = "no_action,greedy_shed,greedy_checked,redispatch_relief"
LARGE_GRID = "case2869pegase"
JOBS = (
    ("standard, the four baselines", "standard", BASELINES, "work under 1 s on one"),
    ("standard, with planner too", "standard", f"{BASELINES},planner", ""),
    ("standard, a policy from a file", "standard", "mine.py:mine", ""),
    (f"8 incidents on {LARGE_GRID}, the four baselines", "large.json", BASELINES, ""),
)


def run_cli(directory: str, arguments: str) -> bytes:
    """Run `gridcore` with `directory` as its working and data directory, and return its stdout."""
    command = [sys.executable, "-m", "gridcore", *arguments.split()]
    env = os.environ | {"GRIDCORE_HOME": directory}
    return subprocess.run(command, cwd=directory, env=env, capture_output=True, check=True).stdout


def time_evaluation(directory: str, arguments: str) -> str:
    """Return the evaluation time and the total process time in seconds, as a table cell."""
    start_time = perf_counter()
    output = run_cli(directory, f"evaluate --json {arguments}")
    return f"{json.loads(output)['seconds']:.2f} / {perf_counter() - start_time:.1f}"


def main() -> None:
    rows = []
    with TemporaryDirectory() as directory:
        Path(directory, "mine.py").write_text("def mine(situation): return None\n")
        run_cli(directory, f"suite --grid {LARGE_GRID} --count 8 --out large.json")
        run_cli(directory, "run storm-0 --policy planner")  # Compile the kernels.
        for title, suite, policies, target in JOBS:
            arguments = f"--suite {suite} --policies {policies}"
            times = [time_evaluation(directory, f"{arguments} {option}") for option in ("--workers 1", "")]
            rows.append((title, *times, target))
    headers = ("Evaluation (seconds of work / in all)", "One worker", "Default workers", "Target")
    print(format_markdown_table(TextTable("", headers, rows)), end="")


if __name__ == "__main__":
    main()
