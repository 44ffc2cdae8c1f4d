"""The index of an evaluation's runs: their metrics in arrays, and the offsets of their records in JSON Lines."""

import io
import logging
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import ValidationError

from gridcore._utils.serialization import format_validation_error
from gridcore._utils.token_usage import TokenUsage
from gridcore.errors import InputError
from gridcore.scenarios.incident import Incident
from gridcore.studies.evaluation.records import MAX_RUNS, MISSING_ERROR_MESSAGE, EvaluationSetup, RunRecord

logger = logging.getLogger(__name__)

RunIndex = tuple[int, int, int]
"""The incident index, policy index and repeat of a run."""

MEASURE_FIELDS = ("lost_mw", "protected_lost_mw", "floor_mw", "do_nothing_mw", "seconds")
COUNT_FIELDS = ("action_count", "trip_count", "refusals")
USAGE_FIELDS = tuple(TokenUsage.model_fields)


class RunTable:
    """The metrics of every run, indexed by `RunIndex`, in about 70 bytes per run.

    Attributes:
        source: The JSON Lines file of the records, or its content.
        offsets: The byte offset of each run's record in `source`, or -1 if it has none.
        metrics: A structured array of `MEASURE_FIELDS`, which are NaN if missing, and `COUNT_FIELDS`.
        error_messages: The cause of each failed run.
        usage: The token usage of each LLM run.
        decision_seconds: By policy index, the decision times of the completed runs.
    """

    def __init__(
        self, setup: EvaluationSetup, incidents: Sequence[Incident], source: Path | bytes, max_runs: int = MAX_RUNS
    ) -> None:
        shape = len(incidents), len(setup.policies), setup.repeats
        if (run_count := int(np.prod(shape))) > max_runs:
            raise InputError(f"The evaluation has {run_count:,} runs, and the limit is {max_runs:,}.")
        self.source = source
        self.offsets = np.full(shape, -1)
        columns = [(name, "f8") for name in MEASURE_FIELDS] + [(name, "i4") for name in COUNT_FIELDS]
        self.metrics = np.zeros(shape, columns)
        for name in MEASURE_FIELDS:
            self.metrics[name] = np.nan
        self.error_messages: dict[RunIndex, str] = {}
        self.usage: dict[RunIndex, TokenUsage] = {}
        self.decision_seconds = [array("f") for _ in setup.policies]
        self._incident_indices = {incident.id: index for index, incident in enumerate(incidents)}
        self._policy_indices = {name: index for index, name in enumerate(setup.policy_names)}

    def add_record(self, record: RunRecord, offset: int) -> None:
        """Index the `record` at byte `offset`. It replaces an earlier, failed record of the same run."""
        run_index = self.get_run_index(record.incident, record.policy, record.repeat)
        self.offsets[run_index] = offset
        measures = (np.nan if (value := getattr(record, name)) is None else value for name in MEASURE_FIELDS)
        self.metrics[run_index] = (*measures, len(record.actions), len(record.trips), record.refusals)
        if record.usage:
            self.usage[run_index] = record.usage
        if record.status == "ok":
            self.error_messages.pop(run_index, None)
            self.decision_seconds[run_index[1]].extend(record.decision_seconds)
        else:
            self.error_messages[run_index] = record.error or MISSING_ERROR_MESSAGE

    def discard_failures(self, prefix: str) -> None:
        """Mark as pending each failed run whose error message starts with `prefix`."""
        for run_index in [run_index for run_index, error in self.error_messages.items() if error.startswith(prefix)]:
            del self.error_messages[run_index]
            self.offsets[run_index] = -1

    def get_run_index(self, incident: str, policy: str, repeat: int) -> RunIndex:
        """Return the index of a run, or raise `InputError` if the evaluation has no such run."""
        is_known = incident in self._incident_indices and policy in self._policy_indices
        if not is_known or repeat not in range(self.offsets.shape[2]):
            raise InputError(
                f"The run of {incident!r} under {policy!r} (repeat {repeat!r}) does not belong to this evaluation."
            )
        return self._incident_indices[incident], self._policy_indices[policy], int(repeat)

    def load_records(self) -> int:
        """Index the records in `source`. Return its length in bytes, excluding a truncated last line."""
        offset = 0
        with self._open_source() as file:
            for line_number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    logger.info("Ignoring line %d of the run records, which is truncated", line_number)
                    break
                try:
                    self.add_record(RunRecord.model_validate_json(line), offset)
                except ValidationError as error:
                    raise InputError(
                        f"Line {line_number} of {getattr(file, 'name', 'the runs')} is invalid: "
                        f"{format_validation_error(error)}. Delete that line to repeat its run."
                    ) from None
                offset += len(line)
        return offset

    def read_line(self, run_index: RunIndex) -> bytes:
        with self._open_source() as file:
            file.seek(self.offsets[run_index])
            return file.readline()

    def iterate_lines(self) -> Iterator[bytes]:
        """Yield the JSON of each run, in suite order rather than completion order."""
        with self._open_source() as file:
            for offset in self.offsets[self.offsets >= 0]:
                file.seek(offset)
                yield file.readline().rstrip()

    def _open_source(self) -> BinaryIO:
        if isinstance(self.source, bytes):
            return io.BytesIO(self.source)
        try:
            return self.source.open("rb")
        except OSError as error:
            raise InputError(f"Cannot read {self.source}: {error.strerror}.") from None
