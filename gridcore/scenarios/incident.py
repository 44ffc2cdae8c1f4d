"""The incident model: a schedule of line faults, and a demand level."""

from pathlib import Path, PurePath
from typing import Literal, Self

from pydantic import Field

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.files import StrPath, write_file
from gridcore._utils.limits import MAX_DEMAND, MAX_FAULT_TICK, MAX_FAULTS
from gridcore._utils.serialization import FailFastTuple, NonBoolFloat, NonBoolInt, RevalidatedModel
from gridcore.errors import InputError
from gridcore.grid.model import Grid


class Fault(RevalidatedModel):
    """A permanent line outage. The line opens at the start of `tick`, and cannot be reclosed.

    Attributes:
        tick: The tick of the outage, from 0 to 1,000.
        line: The line's id.
    """

    tick: NonBoolInt = Field(ge=0, le=MAX_FAULT_TICK)
    line: NonBoolInt


class Incident(RevalidatedModel):
    """A schedule of line faults at one demand level. It is immutable.

    Only `faults` is required, as in `Incident(faults=[{"tick": 0, "line": 33}])`. An invalid field
    raises pydantic's `ValidationError`.

    Attributes:
        format_version: The version of the file format.
        id: The name in traces and evaluations. It must be unique within a suite.
        kind: A label by which evaluations group incidents, such as `"storm"`.
        grid: The name of the grid. If it is None and the caller gives no grid, case118 is used.
        fingerprint: The grid's fingerprint. If it is set, the incident runs on no other grid.
        demand: The factor on every base-case load and output, above 0 and at most 5. Ratings are not scaled.
        faults: Up to 1,000 `Fault`s, in any order.
    """

    format_version: Literal[1] = 1
    id: str = Field("custom", min_length=1, max_length=200, coerce_numbers_to_str=True)
    kind: str = Field("custom", max_length=200)
    grid: str | None = Field(None, max_length=500)
    fingerprint: str | None = Field(None, max_length=64)
    demand: NonBoolFloat = Field(1.0, gt=0, le=MAX_DEMAND)
    faults: FailFastTuple[Fault] = Field(max_length=MAX_FAULTS)

    @property
    def lines(self) -> frozenset[int]:
        """The ids of the lines that fault."""
        return frozenset(fault.line for fault in self.faults)

    def bind_to_grid(self, grid: Grid) -> Self:
        """Validate the incident against `grid`.

        Args:
            grid: The grid to run on.

        Returns:
            A copy that has the name and fingerprint of `grid`.

        Raises:
            InputError: The incident is for another grid, or a faulted line is unknown or out of service.
        """
        if self.fingerprint is None:
            if self.grid is not None and grid.name not in (self.grid, PurePath(self.grid).stem):
                raise InputError(f"Incident {self.id!r} is for the grid {self.grid!r}, not {grid.name!r}.")
        elif self.fingerprint != grid.fingerprint:
            raise InputError(
                f"Incident {self.id!r} was saved for {self.grid!r} with fingerprint "
                f"{self.fingerprint}, but {grid.name!r} has {grid.fingerprint}: the network, its "
                "ratings or its protected buses differ. "
                "For another grid, seed new incidents: gridcore suite --grid NAME --count N."
            )
        for fault in self.faults:
            if not grid.branches.in_service[grid.line_position(fault.line)]:
                raise InputError(f"Line {fault.line} is out of service, so it cannot fault.")
        return self.model_copy(update={"grid": grid.name, "fingerprint": grid.fingerprint})

    def to_bytes(self) -> bytes:
        """Return the content of an incident file, as UTF-8 JSON."""
        return self.model_dump_json(indent=1, exclude_none=True).encode()

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Write the incident as JSON, atomically.

        Args:
            path: The output file.
            overwrite: Whether to replace an existing file.

        Returns:
            The path of the file.

        Raises:
            InputError: `path` cannot be written, or it exists and `overwrite` is false.
        """
        return write_file(path, self.to_bytes(), overwrite=overwrite)


def _reject_other_documents(document: object, name: str) -> None:
    for field, document_type in (("incidents", "suite"), ("frames", "trace")):
        if isinstance(document, dict) and field in document:
            raise InputError(f"{name} is a {document_type}, not a single incident.")


INCIDENT_FORMAT = DocumentFormat(Incident, check_shape=_reject_other_documents)


def load_incident(path: StrPath) -> Incident:
    """Read an incident file.

    Args:
        path: A JSON file, plain or gzipped, such as `Incident.save` writes.

    Returns:
        The incident. Its line ids are validated when it is run on a grid.

    Raises:
        InputError: The file cannot be read, or is not a valid incident.
    """
    return INCIDENT_FORMAT.load(path)


def rebind_incident(incident: Incident, grid: Grid) -> Incident:
    """Bind `incident` to `grid`, which is the same network with other ratings or protected buses."""
    return incident.model_copy(update={"grid": None, "fingerprint": None}).bind_to_grid(grid)
