"""Measure the planner's gap to the floor and its decision times: `python -m benchmarks.planner`.

The planner was tuned only on seeds 1,000 to 9,999, so all of these incidents are held out.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from time import process_time
from typing import ClassVar

import numpy as np

import gridcore
from gridcore.policies.planner import PlannerPolicy
from gridcore.studies.evaluation.storage import format_markdown_table
from gridcore.studies.evaluation.tables import TextTable, describe_coverage, format_number, format_percentage

REFERENCE_PATH = Path(__file__).parents[1] / "tests/data/reference_case118.json"
FRESH_SEED = 100_000
FRESH_INCIDENT_COUNT = 200
OTHER_GRIDS = {"case300": 16, "case1354pegase": 8, "case2869pegase": 8}
BASELINE = "redispatch_relief"
MAX_LISTED_GAPS = 8

TARGETS = (
    "Targets on the reference: a mean of at most 62 MW, with a goal of 58.3; none made worse, no "
    "benign incident damaged, and none with more protected load lost than with no action."
)
TIME_TARGETS = (
    "Processor time of the decisions at which a line is overloaded; the others take next to none. "
    "Targets: a median under 200 ms, and none over 2,000."
)


class TimedPlanner(PlannerPolicy):
    """A planner that records the CPU time of each decision made during an overload."""

    decision_seconds: ClassVar[list[float]] = []

    def __call__(self, situation: gridcore.Situation) -> gridcore.Plan | None:
        start_time = process_time()
        plan = super().__call__(situation)
        if situation.overloads:
            self.decision_seconds.append(process_time() - start_time)
        return plan


def build_suites() -> dict[str, list[gridcore.Incident]]:
    cases = json.loads(REFERENCE_PATH.read_text())["cases"]
    suites = {
        "reference": [gridcore.Incident(**case["incident"]) for case in cases],
        "fresh": gridcore.screened_suite(FRESH_INCIDENT_COUNT, FRESH_INCIDENT_COUNT, first_seed=FRESH_SEED),
    }
    for name, damaging_count in OTHER_GRIDS.items():
        grid = gridcore.load_grid(name)
        suites[name] = gridcore.screened_suite(damaging_count, damaging_count // 2, grid, first_seed=FRESH_SEED)
    return suites


def build_quality_row(name: str, result: gridcore.Evaluation) -> Sequence[str]:
    no_action, baseline, planner = result.summary_rows
    protected_mw = result.run_table.metrics["protected_lost_mw"][:, :, 0]
    return (
        name,
        f"{planner['damaging']} + {planner['benign']}",
        *(format_number(row["mean_lost_mw"]) for row in (no_action, baseline, planner)),
        format_number(planner["floor_mw"]),
        format_percentage(planner["damage_avoided"]),
        *(format_number(planner[key], 0) for key in ("at_floor", "made_worse", "benign_damaged")),
        str(np.count_nonzero(protected_mw[:, 2] > protected_mw[:, 0] + 1e-6)),
    )


def build_gap_table(name: str, result: gridcore.Evaluation) -> TextTable:
    scores = result.scores
    lost_mw = scores.lost_mw[:, 2, 0]
    columns = (scores.no_action_mw, lost_mw, scores.floor_mw, lost_mw - scores.floor_mw)
    rows = [
        (result.incidents[index].id, *(format_number(column[index]) for column in columns))
        for index in np.argsort(-columns[-1], kind="stable")[:MAX_LISTED_GAPS]
    ]
    headers = ("Incident", "no_action", "planner", "Floor", "Gap")
    return TextTable(f"Largest gaps to the floor in MW: {name}", headers, rows)


def main() -> None:
    gridcore.run("storm-0", "planner")
    results, time_rows, decision_seconds = {}, [], TimedPlanner.decision_seconds
    for name, incidents in build_suites().items():
        decision_seconds.clear()
        results[name] = gridcore.evaluate(incidents, ["no_action", BASELINE, TimedPlanner], workers=1)
        if results[name].failed:
            raise SystemExit(f"{name}: {describe_coverage(results[name])}")
        percentiles_ms = 1000 * np.percentile(decision_seconds, [50, 95, 100])
        time_rows.append((name, str(len(decision_seconds)), *(format_number(ms, 0) for ms in percentiles_ms)))
    headers = (
        *("Incidents", "Damaging + benign", "no_action", BASELINE, "planner", "Floor", "Avoided"),
        *("At the floor", "Made worse", "Benign damaged", "More protected lost"),
    )
    rows = [build_quality_row(name, result) for name, result in results.items()]
    time_headers = ("Incidents", "Decisions", "Median", "95th percentile", "Longest")
    for table in (
        TextTable("Mean MW lost on the damaging incidents", headers, rows, [TARGETS]),
        TextTable("Decision times in ms", time_headers, time_rows, [TIME_TARGETS]),
        *(build_gap_table(name, results[name]) for name in ("reference", "fresh")),
    ):
        print(f"## {table.title}\n\n{format_markdown_table(table)}")


if __name__ == "__main__":
    main()
