"""The format-independent representation of a grid file. Buses are referenced by id."""

from typing import Literal, NamedTuple

from gridcore._utils.limits import MAX_BRANCHES, MAX_BUSES
from gridcore.errors import InputError

MAX_ID = 2**53
MAX_POWER_MW = 1e8

DeviceRole = Literal["load", "gen", "slack", "passive"]


class CaseBus(NamedTuple):
    """A bus as listed in the file."""

    id: int
    name: str
    in_service: bool


class CaseBranch(NamedTuple):
    """A line, transformer or impedance as listed in the file."""

    kind: Literal["line", "transformer", "impedance"]
    id: int
    from_bus: int
    to_bus: int
    reactance: float
    """In radians per MW, including the tap ratio."""
    shift_deg: float
    rating_mw: float
    """0 means no limit."""
    in_service: bool

    def __str__(self) -> str:
        return f"the branch from bus {self.from_bus} to bus {self.to_bus} ({self.kind} id {self.id})"


class CaseDevice(NamedTuple):
    """An element that injects or consumes power at a bus."""

    role: DeviceRole
    """The operator can shed a `load` and redispatch a `gen`, but cannot control a `passive` device."""
    noun: str
    id: int
    bus: int
    output_mw: float
    """Negative for consumption. For a slack, `assemble_grid` computes it."""
    in_service: bool
    nameplate_mw: float = float("inf")
    angle_deg: float = 0.0
    """The voltage angle setpoint of a slack."""

    def __str__(self) -> str:
        return f"{self.noun} {self.id}"


class NetworkCase(NamedTuple):
    """The elements of a grid file, and the reader's notes for the user."""

    buses: list[CaseBus]
    branches: list[CaseBranch]
    devices: list[CaseDevice]
    notes: list[str]


def check_row_count(count: int, plural_noun: str) -> None:
    """Raise `InputError` if `count` exceeds the row limit. Call it before parsing a table's rows."""
    limit = MAX_BUSES if plural_noun == "buses" else MAX_BRANCHES
    if count > limit:
        raise InputError(f"it has over {limit:,} {plural_noun}, which is the limit")


def is_valid_id(value: float) -> bool:
    return 0 <= value <= MAX_ID and value == int(value)


def make_dc_line_devices(
    line: int, from_bus: int, to_bus: int, sent_mw: float, received_mw: float, in_service: bool
) -> list[CaseDevice]:
    """Model a DC line as two passive devices: a load at `from_bus` and an injection at `to_bus`."""
    return [
        CaseDevice("passive", "DC line", line, from_bus, -sent_mw, in_service),
        CaseDevice("passive", "DC line", line, to_bus, received_mw, in_service),
    ]
