"""Suites: lists of incidents, bundled or from a file."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from gridcore._utils.documents import ArrayReader, DocumentFormat, DocumentSource
from gridcore._utils.files import StrPath
from gridcore._utils.limits import MAX_INCIDENTS
from gridcore._utils.serialization import FailFastTuple, FrozenModel, validate_model
from gridcore.errors import InputError, make_unknown_name_error
from gridcore.scenarios.incident import Incident, load_incident

STANDARD_SUITE = "standard"

IncidentLike = StrPath | Incident | dict[str, Any]
INCIDENTS_READER = ArrayReader(partial(validate_model, Incident), MAX_INCIDENTS)


class SuiteDocument(FrozenModel):
    """The schema of a suite file."""

    model_config = ConfigDict(title="suite")

    format_version: Literal[1] = 1
    name: str | None = None
    description: str | None = None
    incidents: FailFastTuple[Incident] = Field(min_length=1, max_length=MAX_INCIDENTS)

    @field_validator("incidents")
    @classmethod
    def _check_unique_ids(cls, incidents: tuple[Incident, ...]) -> tuple[Incident, ...]:
        for incident_id, count in Counter(incident.id for incident in incidents).most_common(1):
            if count > 1:
                raise ValueError(f"{count} incidents have the id {incident_id!r}, but ids must be unique")
        return incidents


@cache
def load_standard_suite() -> tuple[Incident, ...]:
    """Return the incidents of the bundled suite."""
    return parse_suite((files(__package__) / "standard.json").read_bytes(), STANDARD_SUITE)


def get_standard_incident(incident_id: str) -> Incident:
    """Return an incident of the standard suite. `incident_id` may be untrusted: it is never used as a path."""
    incidents = {incident.id: incident for incident in load_standard_suite()}
    if incident_id not in incidents:
        raise make_unknown_name_error("incident", incident_id, incidents)
    return incidents[incident_id]


def resolve_incident(source: IncidentLike) -> Incident:
    """Return the incident for an id in the standard suite, a JSON file, an `Incident` or a dict of its fields."""
    if not isinstance(source, str | PathLike):
        return validate_model(Incident, source, f"The {type(source).__name__}")
    if str(source) not in {incident.id for incident in load_standard_suite()} and _is_file_name(source):
        return load_incident(source)
    return get_standard_incident(str(source))


def suite(source: StrPath | Incident | Iterable[IncidentLike] = STANDARD_SUITE) -> tuple[Incident, ...]:
    """Load and validate a suite of incidents.

    Args:
        source: `"standard"` for the bundled 50 incidents on case118, a suite's JSON file, a dict of
            the form `{"incidents": [...]}`, one `Incident`, or an iterable whose items are
            `Incident`s, dicts, incident files or ids in the standard suite.

    Returns:
        The incidents, in the order of `source`.

    Raises:
        InputError: `source` is unknown, unreadable or empty, an incident is invalid, or an id is repeated.
    """
    if isinstance(source, Incident):
        return (resolve_incident(source),)
    if isinstance(source, dict):
        return validate_model(SuiteDocument, source, "The dict").incidents
    if isinstance(source, Iterable) and not isinstance(source, str):
        incidents = [resolve_incident(item) if isinstance(item, str | PathLike) else item for item in source]
        return validate_model(SuiteDocument, {"incidents": incidents}, "The list of incidents").incidents
    if source == STANDARD_SUITE:
        return load_standard_suite()
    if not _is_file_name(source):
        raise InputError(f"Unknown suite {source!r}. Give {STANDARD_SUITE!r} or a suite's JSON file.")
    return parse_suite(source, str(source))


def _require_incidents(document: object, name: str) -> None:
    if not isinstance(document, dict) or "incidents" not in document:
        raise InputError(f'{name} is not a suite, which has the form {{"incidents": [...]}}.')


SUITE_FORMAT = DocumentFormat(
    SuiteDocument,
    check_shape=_require_incidents,
    header=b'{"format_version":1,"incidents":[',
    arrays={"incidents": INCIDENTS_READER},
)


def parse_suite(source: DocumentSource, name: str) -> tuple[Incident, ...]:
    """Return the incidents of a suite file, given as a path or as bytes. Error messages call it `name`."""
    return SUITE_FORMAT.load(source, name).incidents


def serialize_suite(incidents: Iterable[Incident]) -> bytes:
    """Return the content of a suite file, with one incident per line."""
    rows = [incident.model_dump_json(exclude_none=True, exclude={"format_version"}) for incident in suite(incidents)]
    return ('{"format_version": 1, "incidents": [\n' + ",\n".join(rows) + "\n]}\n").encode()


def _is_file_name(source: StrPath) -> bool:
    path = Path(source)
    # An incident id has at most 200 characters, and `is_file` can raise for a longer name.
    return bool(path.suffix) or len(path.parts) > 1 or len(path.name) > 200 or path.is_file()
