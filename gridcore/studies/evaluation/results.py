"""Querying an evaluation: score tables, ranking, pairwise comparisons, and the record and trace of each run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, compress, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gridcore._utils.files import StrPath
from gridcore._utils.formatting import format_mw
from gridcore.errors import InputError, PlanRefusedError, make_unknown_name_error
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.simulation.operator import OperatorInfo
from gridcore.simulation.rules import Rules
from gridcore.studies.evaluation.comparison import PolicyComparison
from gridcore.studies.evaluation.records import (
    MISSING_ERROR_MESSAGE,
    EvaluationSetup,
    PolicyInfo,
    RobustnessVariant,
    RunRecord,
)
from gridcore.studies.evaluation.run_table import USAGE_FIELDS, RunTable
from gridcore.studies.evaluation.scores import PolicyScores
from gridcore.studies.single_run import resolve_grid
from gridcore.traces.model import Trace, load_trace
from gridcore.traces.recorder import RecordingSimulator

if TYPE_CHECKING:
    from pandas import DataFrame

# `by_kind` groups all but this many of the most frequent incident kinds as "other".
MAX_KINDS = 20


class EvaluationResults:
    """The queries of `Evaluation`, which adds export and documents the attributes."""

    def __init__(
        self,
        setup: EvaluationSetup,
        incidents: Sequence[Incident],
        run_table: RunTable,
        directory: Path | None,
        grid: Grid | None = None,
    ) -> None:
        self._grid = grid
        self.setup, self.incidents, self.run_table, self.directory = setup, incidents, run_table, directory
        self.policies = setup.policy_names
        self.scores = PolicyScores(run_table)
        self.robustness: Sequence[RobustnessVariant] = ()
        self.seconds = 0.0

    @cached_property
    def summary(self) -> DataFrame:
        """A row for each policy, with its scores, run counts and decision times.

        Losses are in MW, over the damaging incidents. An unranked policy's scores are missing.
        """
        return _make_dataframe(self.summary_rows)

    @cached_property
    def by_kind(self) -> DataFrame:
        """The scores of `summary`, with a row for each incident kind and policy."""
        return _make_dataframe(self.kind_rows)

    @cached_property
    def runs(self) -> DataFrame:
        """A row for each run, with its status, losses in MW and counts. `records` also has the actions and trips."""
        return self.build_run_frame(slice(None))

    @cached_property
    def summary_rows(self) -> list[dict[str, Any]]:
        """The rows of `summary` as dicts, with None for a missing score."""
        return [
            {"policy": policy.name}
            | ({"model": policy.model} if policy.uses_model else {})
            | self.scores.compute_scores(index)
            | self.scores.compute_run_statistics(index)
            for index, policy in enumerate(self.setup.policies)
        ]

    @cached_property
    def kind_rows(self) -> list[dict[str, Any]]:
        """The rows of `by_kind` as dicts, with None for a missing score."""
        all_kinds = [incident.kind for incident in self.incidents]
        frequent_kinds = dict(Counter(all_kinds).most_common(MAX_KINDS))
        kinds = np.array([kind if kind in frequent_kinds else "other" for kind in all_kinds], object)
        return [
            {"kind": kind, "policy": name} | self.scores.compute_scores(index, incident_mask)
            for kind in dict.fromkeys(kinds)
            for incident_mask in [kinds == kind]
            for index, name in enumerate(self.policies)
        ]

    @property
    def failed(self) -> int:
        """The number of failed runs."""
        return len(self.run_table.error_messages)

    @property
    def ranking(self) -> list[str]:
        """The names of the policies that have a score, by ascending mean loss."""
        means = {row["policy"]: row["mean_lost_mw"] for row in self.summary_rows}
        return sorted((name for name in means if means[name] is not None), key=means.__getitem__)

    @property
    def unranked(self) -> list[str]:
        """The names of the policies that have a failed run, and therefore no score."""
        return list(compress(self.policies, self.scores.unranked_mask))

    def compare(self, first: str, second: str) -> PolicyComparison:
        """Compare two policies on the damaging incidents with a paired test.

        Args:
            first: The name of the policy whose wins and savings are counted.
            second: The name of the policy to compare it with.

        Returns:
            The wins, ties and losses, the mean saving in MW, and its statistical significance.

        Raises:
            InputError: A name is not among `policies`.
        """
        return self.scores.compare_policies(self.policies, *map(self._get_policy_index, (first, second)))

    @cached_property
    def comparisons(self) -> list[PolicyComparison]:
        """Every pair of ranked policies, the better one first, followed by the pairs with an unranked policy."""
        pairs = starmap(self.compare, combinations([*self.ranking, *self.unranked], 2))
        return sorted((pair for pair in pairs if pair.compared_count), key=lambda pair: bool(pair.unranked))

    @property
    def failures(self) -> list[tuple[str, str, int]]:
        """The failed runs as `(policy, error message, run count)`, by descending count."""
        causes = Counter(
            (self.policies[index[1]], error) for index, error in sorted(self.run_table.error_messages.items())
        )
        return [(*cause, count) for cause, count in causes.most_common()]

    def records(self) -> Iterator[RunRecord]:
        """Return a lazy iterator over the full record of every run, in suite order."""
        return map(RunRecord.model_validate_json, self.run_table.iterate_lines())

    def get_record(self, incident: str, policy: str, repeat: int = 0) -> RunRecord:
        """Read the full record of one run.

        Args:
            incident: The incident's id.
            policy: The policy's name.
            repeat: The index of the repeat, from 0.

        Returns:
            The run's losses, actions, reasons and trips.

        Raises:
            InputError: The evaluation has no such run, or the run is still pending.
        """
        run_index = self.run_table.get_run_index(incident, policy, repeat)
        if self.run_table.offsets[run_index] < 0:
            raise InputError(f"The run of {incident!r} under {policy!r} is still pending.")
        return RunRecord.model_validate_json(self.run_table.read_line(run_index))

    def trace(
        self,
        incident: str,
        policy: str,
        repeat: int = 0,
        directory: Path | None = None,
        *,
        grid: StrPath | Grid | None = None,
    ) -> Trace:
        """Return the trace of one run, without calling its policy.

        An LLM policy's trace is read from the evaluation directory. Any other is replayed from its recorded actions.

        Args:
            incident: The incident's id.
            policy: The policy's name.
            repeat: The index of the repeat, from 0.
            directory: The evaluation directory to read stored traces from. Defaults to `self.directory`.
            grid: A `Grid` or a grid file's path. A loaded evaluation needs it unless it ran on a bundled grid.

        Returns:
            The run's trace. That of a failed run ends at the failure.

        Raises:
            InputError: The run is unknown or pending, the grid differs, or the replay does not match the record.
        """
        record, directory = self.get_record(incident, policy, repeat), directory or self.directory
        file_name = Path(record.trace or "").name
        if file_name and directory and (path := directory / "traces" / file_name).is_file():
            return load_trace(path)
        incident_index, policy_index, _ = self.run_table.get_run_index(incident, policy, repeat)
        bound_incident = self.get_incident(incident_index)
        grid = resolve_grid(bound_incident, self._grid if grid is None else grid)
        return _replay_record(record, self.setup.policies[policy_index], bound_incident, grid, self.setup.rules)

    def get_incident(self, index: int) -> Incident:
        """Return the incident at `index` in the suite, with the name and fingerprint of the evaluation's grid."""
        grid_fields = {"grid": self.setup.grid, "fingerprint": self.setup.grid_fingerprint}
        return self.incidents[index].model_copy(update=grid_fields)

    def build_run_frame(self, incident_slice: slice) -> DataFrame:
        """Return the rows of `runs` for a contiguous slice of the incidents."""
        run_table, incidents = self.run_table, self.incidents[incident_slice]
        is_recorded = run_table.offsets[incident_slice] >= 0
        incident_indices, policy_indices, repeats = np.nonzero(is_recorded)
        metrics = run_table.metrics[incident_slice][is_recorded]
        frame = _make_dataframe(
            {
                "incident": _take_strings([incident.id for incident in incidents], incident_indices),
                "kind": _take_strings([incident.kind for incident in incidents], incident_indices),
                "policy": _take_strings(self.policies, policy_indices),
                "repeat": repeats,
                "status": _take_strings(["ok", "failed"], np.isnan(metrics["lost_mw"]).astype(int)),
                **{name: metrics[name] for name in metrics.dtype.names or ()},
            }
        )
        run_indices = list(
            map(tuple, (np.argwhere(is_recorded) + np.array([incident_slice.start or 0, 0, 0])).tolist())
        )
        frame["error"] = [run_table.error_messages.get(index) for index in run_indices]
        for name in USAGE_FIELDS if run_table.usage else ():
            frame[name] = [getattr(run_table.usage.get(index), name, None) for index in run_indices]
        return frame

    def _get_policy_index(self, policy: str) -> int:
        if policy not in self.policies:
            raise make_unknown_name_error("policy", policy, self.policies)
        return self.policies.index(policy)


def _take_strings(values: Sequence[str], indices: Any) -> Any:
    return np.array(values, dtype=object)[indices]


def _make_dataframe(data: object) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(data)


def _replay_record(record: RunRecord, policy: PolicyInfo, incident: Incident, grid: Grid, rules: Rules) -> Trace:
    """Replay the actions of `record`. Raise `InputError` unless they give its `lost_mw`."""
    actions_by_tick = defaultdict(list)
    for action in record.actions:
        fields = dict(action)
        actions_by_tick[str(fields.pop("tick", None))].append(fields)
    operator = OperatorInfo(
        name=policy.name, kind="agent" if policy.uses_model else "policy", model=policy.model, usage=record.usage
    )
    simulator, decision_count = RecordingSimulator(incident, grid, rules, operator), 0
    subject = f"The run of {record.incident!r} under {record.policy!r}"
    while simulator.advance_to_decision():
        # Only decisions that returned have a duration, so the run failed on the next one.
        if record.status == "failed" and decision_count == len(record.decision_seconds):
            break
        decision_count += 1
        reason = record.reasons.get(simulator.tick, "")
        try:
            simulator.commit({"actions": actions_by_tick[str(simulator.tick)], "reason": reason})
        except PlanRefusedError as error:
            raise InputError(f"{subject} does not replay. {error}") from None
        simulator.advance()
    if record.lost_mw is None:
        simulator.mark_failed(record.error or MISSING_ERROR_MESSAGE)
    elif simulator.error or not math.isclose(simulator.state.lost_mw, record.lost_mw, abs_tol=1e-3):
        raise InputError(
            f"{subject} does not replay: its actions lose {format_mw(simulator.state.lost_mw, 1)}, and its "
            f"record has {format_mw(record.lost_mw, 1)}."
        )
    simulator.seconds, simulator.decision_seconds = record.seconds, list(record.decision_seconds)
    return simulator.trace()
