"""`Evaluation` and its files: export as JSON, CSV or Markdown, and loading from JSON or an evaluation directory."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, JsonValue
from pydantic_core import to_json

from gridcore._utils.documents import ArrayReader, DocumentFormat, DocumentSource
from gridcore._utils.files import StrPath, read_file, write_file
from gridcore._utils.serialization import FailFastTuple, FrozenModel, parse_json, validate_model
from gridcore._utils.spreadsheet import serialize_csv
from gridcore.errors import InputError
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import INCIDENTS_READER, suite
from gridcore.studies.evaluation.journal import ROBUSTNESS_FILE, RUNS_FILE, SUITE_FILE, read_setup
from gridcore.studies.evaluation.records import FORMAT, MAX_RUNS, EvaluationSetup, RobustnessVariant, RunRecord
from gridcore.studies.evaluation.results import EvaluationResults
from gridcore.studies.evaluation.run_table import RunTable
from gridcore.studies.evaluation.tables import (
    TextTable,
    build_all_tables,
    describe_coverage,
    find_numeric_columns,
    format_heading,
)

CSV_BATCH_INCIDENTS = 5_000
# An underscore inside a word, as in a policy's name, is not markup.
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


class Evaluation(EvaluationResults):
    """The scores, comparisons and runs of an evaluation, as returned by `evaluate` and `load_evaluation`.

    Attributes:
        setup: The suite, grid, rules, repeat count and policies that were evaluated.
        incidents: The incidents, in suite order.
        policies: The policy names, in the order given.
        directory: The evaluation directory, or None if the evaluation was loaded from a JSON export.
        robustness: The base evaluation followed by each variant, or empty if robustness was not checked.
        seconds: The elapsed time in seconds, or 0 if the evaluation was loaded from a directory.
    """

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Export the evaluation to a file.

        Args:
            path: The output path, whose suffix selects the format: `.json` or `.json.gz` for everything, which
                `load_evaluation` can read, `.csv` for a row per run, or `.md` for the tables.
            overwrite: Whether to replace an existing file.

        Returns:
            The path written.

        Raises:
            InputError: The suffix is unsupported, the file exists and `overwrite` is false, or the write fails.
        """
        return write_file(path, get_serializer(path)(self), overwrite=overwrite)

    def __repr__(self) -> str:
        policies = ", ".join(self.policies)
        return f"<Evaluation of {policies} on {self.setup.suite}: {describe_coverage(self)}>"


class _EvaluationDocument(EvaluationSetup):
    incidents: tuple[Incident, ...]
    runs: FailFastTuple[Any]
    """Unvalidated values, or the lines that `_serialize_run` has already returned for them."""
    seconds: float = 0.0
    robustness: tuple[RobustnessVariant, ...] = ()
    # These fields are exported for other programs. On loading, they are recomputed from the runs.
    coverage: JsonValue = None
    summary: JsonValue = None
    by_kind: JsonValue = None
    comparisons: JsonValue = None


class _RobustnessFile(FrozenModel):
    model_config = ConfigDict(title="robustness file")
    variants: tuple[RobustnessVariant, ...]


def serialize_json(result: Evaluation) -> Iterator[bytes]:
    """Yield the JSON export in pieces, with one incident or run per line."""
    header = dict(result.setup) | {
        "seconds": result.seconds,
        "coverage": describe_coverage(result),
        "summary": result.summary_rows,
        "by_kind": result.kind_rows,
        "comparisons": [pair.to_dict() for pair in result.comparisons],
        "robustness": result.robustness,
    }
    yield to_json(header).removesuffix(b"}")
    incidents = (to_json(incident, exclude_none=True) for incident in result.incidents)
    for name, items in ((b"incidents", incidents), (b"runs", result.run_table.iterate_lines())):
        yield b',\n"%s":[' % name
        for index, item in enumerate(items):
            yield (b",\n" if index else b"\n") + item
        yield b"]"
    yield b"}\n"


def serialize_gzip(result: Evaluation) -> Iterator[bytes]:
    """Yield the gzip-compressed JSON export in pieces."""
    compressor = zlib.compressobj(wbits=31)
    yield from map(compressor.compress, serialize_json(result))
    yield compressor.flush()


def serialize_runs_csv(result: Evaluation) -> Iterator[bytes]:
    """Yield the CSV export in pieces, with one row per run."""
    for start in range(0, len(result.incidents), CSV_BATCH_INCIDENTS):
        yield serialize_csv(result.build_run_frame(slice(start, start + CSV_BATCH_INCIDENTS)), header=not start)


def serialize_markdown(result: Evaluation) -> Iterator[bytes]:
    """Yield the Markdown export: a heading and every non-empty table."""
    yield f"# Evaluation of {_escape_markdown(format_heading(result))}\n".encode()
    for table in build_all_tables(result):
        yield f"\n## {table.title}\n\n{format_markdown_table(table)}".encode()


def format_markdown_table(table: TextTable) -> str:
    """Format the rows and notes of `table` as escaped Markdown, with numeric columns right-aligned."""
    numeric_columns = find_numeric_columns(table)
    delimiters = ["---:" if index in numeric_columns else "---" for index in range(len(table.headers))]
    rows = [map(_escape_markdown, table.headers), delimiters, *(map(_escape_markdown, row) for row in table.rows)]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join(lines + [f"\n{_escape_markdown(note)}\n" for note in table.notes])


def get_serializer(path: StrPath) -> Callable[[Evaluation], Iterator[bytes]]:
    """Return the serializer for the suffix of `path`, or raise `InputError`."""
    by_suffix = {".json": serialize_json, ".gz": serialize_gzip, ".csv": serialize_runs_csv, ".md": serialize_markdown}
    suffix = Path(path).suffix.lower()
    if suffix not in by_suffix or (suffix == ".gz" and not Path(path).stem.lower().endswith(".json")):
        raise InputError(f"Cannot export to {path}: the suffix must be .json, .json.gz, .csv or .md.")
    return by_suffix[suffix]


def serialize_evaluation(result: Evaluation, file_name: str) -> bytes:
    """Return the export in the format that the suffix of `file_name` selects."""
    return b"".join(get_serializer(file_name)(result))


def _escape_markdown(text: str) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))


def load_evaluation(path: StrPath) -> Evaluation:
    """Load a saved evaluation.

    Args:
        path: A `.json` or `.json.gz` export, or an evaluation directory, finished or not.

    Returns:
        The evaluation, with its scores recomputed from the stored runs.

    Raises:
        InputError: `path` is unreadable or does not hold a valid evaluation.
    """
    directory = Path(path).expanduser()
    if not directory.is_dir():
        return parse_evaluation(path, str(path))
    setup, incidents = read_setup(directory), suite(directory / SUITE_FILE)
    run_table = RunTable(setup, incidents, directory.resolve() / RUNS_FILE)
    run_table.load_records()
    result = Evaluation(setup, incidents, run_table, directory.resolve())
    if (file := directory / ROBUSTNESS_FILE).exists():
        variants = {"variants": parse_json(read_file(file), str(file))}
        result.robustness = validate_model(_RobustnessFile, variants, str(file)).variants
    return result


def _serialize_run(value: object, name: str) -> bytes:
    """Validate a run and return it as a JSON line, which takes a tenth of the memory of a `RunRecord`."""
    return value if isinstance(value, bytes) else validate_model(RunRecord, value, name).to_bytes() + b"\n"


def parse_evaluation(source: DocumentSource, name: str, max_runs: int = MAX_RUNS) -> Evaluation:
    """Parse a JSON export of at most `max_runs` runs. Error messages refer to `source` as `name`."""
    arrays = {"incidents": INCIDENTS_READER, "runs": ArrayReader(_serialize_run, max_runs)}
    header = b'{"format":"%s"' % FORMAT.encode()
    document = DocumentFormat(_EvaluationDocument, header=header, arrays=arrays).load(source, name)
    setup = EvaluationSetup(**{field: getattr(document, field) for field in EvaluationSetup.model_fields})
    incidents = suite(document.incidents)
    lines = b"".join(_serialize_run(run, f"runs[{index}] of {name}") for index, run in enumerate(document.runs))
    run_table = RunTable(setup, incidents, lines, max_runs)
    run_table.load_records()
    if (run_table.offsets >= 0).sum() < len(document.runs):
        raise InputError(f"{name} holds the same run twice.")
    result = Evaluation(setup, incidents, run_table, None)
    result.seconds, result.robustness = document.seconds, document.robustness
    return result


@cache
def load_standard_evaluation() -> Evaluation:
    """Load the bundled evaluation of the built-in offline policies on `standard`, with its robustness variants."""
    name = "standard.json.gz"
    return parse_evaluation((files(__package__) / name).read_bytes(), name)
