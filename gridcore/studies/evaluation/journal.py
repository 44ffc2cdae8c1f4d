"""The evaluation directory. Each run is appended as it finishes, so a killed process loses no finished run."""

import json
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import ConfigDict

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.files import get_data_directory, write_file
from gridcore._utils.serialization import FrozenModel
from gridcore.errors import InputError
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import serialize_suite
from gridcore.studies.evaluation.dependencies import Dependency, describe_changes
from gridcore.studies.evaluation.records import EvaluationSetup, RunRecord
from gridcore.studies.evaluation.run_table import RunTable

SETUP_FILE = "setup.json"
SUITE_FILE = "suite.json"
RUNS_FILE = "runs.jsonl"
ROBUSTNESS_FILE = "robustness.json"
DEPENDENCIES_FILE = "dependencies.json"
VARIANTS_DIRECTORY = "variants"


class _DependencyFile(FrozenModel):
    model_config = ConfigDict(title="dependency file")
    dependencies: frozenset[Dependency]


class RunJournal:
    """The writer of a locked evaluation directory. Create it with `open_journal`."""

    def __init__(self, directory: Path, run_table: RunTable, file: BinaryIO) -> None:
        self.directory, self.run_table = directory, run_table
        self._file, self._lock = file, Lock()
        self._dependencies = _read_dependencies(directory)

    def add_dependencies(self, dependencies: Set[Dependency]) -> None:
        """Store new `dependencies`. Call this before `append_records`, so that no run is stored without its own."""
        if not dependencies <= self._dependencies:
            self._dependencies = self._dependencies.union(dependencies)
            content = json.dumps({"dependencies": sorted(self._dependencies)}, indent=1).encode()
            write_file(self.directory / DEPENDENCIES_FILE, content, overwrite=True)

    def append_records(self, records: Sequence[RunRecord]) -> None:
        """Append `records` to the runs file and to `run_table`. This is thread-safe."""
        with self._lock, _translate_write_errors(self.directory):
            for record in records:
                offset = self._file.tell()
                self._file.write(record.to_bytes() + b"\n")
                self.run_table.add_record(record, offset)
            self._file.flush()
            if any(record.trace for record in records):
                os.fsync(self._file.fileno())  # LLM runs cost money, so they must also survive a power failure.


def make_evaluation_path() -> Path:
    """Return an unused directory path in the user's data directory."""
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    return get_data_directory() / "evaluations" / name


def read_setup(directory: Path) -> EvaluationSetup:
    if not (path := directory / SETUP_FILE).is_file():
        raise InputError(f"{directory} holds no evaluation: it has no {SETUP_FILE}.")
    return DocumentFormat(EvaluationSetup).load(path)


def _read_dependencies(directory: Path) -> frozenset[Dependency]:
    if not (path := directory / DEPENDENCIES_FILE).exists():
        return frozenset()
    return DocumentFormat(_DependencyFile).load(path).dependencies


@contextmanager
def open_journal(
    directory: Path, setup: EvaluationSetup, incidents: Sequence[Incident], resume: bool, generators: Mapping[str, str]
) -> Iterator[RunJournal]:
    """Create or resume the evaluation in `directory`, and hold its lock for the duration of the block.

    Raise `InputError` if it is locked, if it is not empty and `resume` is false, or if its stored setup or
    dependencies differ from `setup`, the current files or the hashes in `generators`.
    """
    run_table = RunTable(setup, incidents, directory / RUNS_FILE)
    if resume and not directory.exists():
        raise InputError(f"There is no directory {directory} to resume. To start an evaluation there, use --out.")
    with ExitStack() as stack:
        _validate_directory(directory, setup, resume, generators)
        with _translate_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(directory / ".lock", blocking=False))
            except Timeout:
                raise InputError(f"Another evaluation is running in {directory}.") from None
            # Another evaluation may have finished there before the lock was acquired.
            _validate_directory(directory, setup, resume, generators)
            if not (directory / SETUP_FILE).exists():
                write_file(directory / SETUP_FILE, setup.model_dump_json(indent=1).encode(), overwrite=True)
            if not (directory / SUITE_FILE).exists():
                write_file(directory / SUITE_FILE, serialize_suite(incidents), overwrite=True)
            file = stack.enter_context((directory / RUNS_FILE).open("ab"))
            file.seek(file.truncate(run_table.load_records()))
        yield RunJournal(directory, run_table, file)


def _validate_directory(directory: Path, setup: EvaluationSetup, resume: bool, generators: Mapping[str, str]) -> None:
    # Hidden files are ignored: a process killed at start-up may have left a temporary file or the lock file.
    if not directory.exists() or (directory.is_dir() and not any(directory.glob("[!.]*"))):
        return
    if not resume:
        advice = "Use --resume to continue it" if (directory / SETUP_FILE).exists() else "Empty it"
        raise InputError(f"{directory} is in use already. {advice}, or choose another directory.")
    changes = describe_changes(_read_dependencies(directory), generators)
    if differences := [*_describe_setup_differences(read_setup(directory), setup), *changes[:3]]:
        raise InputError(f"Cannot resume {directory}: {'; '.join(differences)}.")


def _describe_setup_differences(stored: EvaluationSetup, current: EvaluationSetup) -> Iterator[str]:
    if stored.grid_fingerprint != current.grid_fingerprint:
        yield f"the grid, its ratings or its protected buses differ (it ran on {stored.grid})"
    if stored.suite_fingerprint != current.suite_fingerprint:
        yield f"the suite's incidents differ (it ran {stored.suite})"
    for field, value in stored.rules:
        if (new_value := getattr(current.rules, field)) != value:
            yield f"the rules differ ({field} was {value:g}, and is {new_value:g})"
    if stored.repeats != current.repeats:
        yield f"the repeats differ (it had {stored.repeats})"
    if set(stored.policy_names) != set(current.policy_names):
        yield f"the policies differ (it ran {', '.join(stored.policy_names)})"
    current_policies = {policy.name: policy for policy in current.policies}
    for stored_policy in stored.policies:
        current_policy = current_policies.get(stored_policy.name, stored_policy)
        if stored_policy.model != current_policy.model:
            yield f"the policy {stored_policy.name} ran on the model {stored_policy.model}, not {current_policy.model}"
        elif stored_policy.fingerprint != current_policy.fingerprint:
            yield (
                f"the policy {stored_policy.name} has changed (its code, its state or seed, or Gridcore), "
                "or holds an object that differs in each process"
            )


@contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}.") from None
