"""Format detection, and conversion of a file or a pandapower net to a `Grid` with the source's ratings."""

import re
from collections.abc import Callable
from pathlib import PurePath

from pydantic import ValidationError

from gridcore._utils.files import check_size
from gridcore._utils.serialization import format_validation_error, parse_json
from gridcore.errors import GridcoreError, InputError
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.model import Grid
from gridcore.grid.readers.assemble import assemble_grid
from gridcore.grid.readers.case import NetworkCase
from gridcore.grid.readers.matpower import read_matpower
from gridcore.grid.readers.pandapower_net import read_pandapower_net
from gridcore.grid.readers.tables import PandapowerTables

FORMAT_HINT = "Give a MATPOWER case (.m), or a net saved by pandapower.to_json"
PICKLE_SUFFIXES = (".p", ".pkl", ".pickle")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{|\x1f\x8b")

BusCountCheck = Callable[[int], None]
"""Called with the bus count before the grid is assembled. It may raise to reject the grid."""


def read_grid_bytes(data: bytes, file_name: str, check_bus_count: BusCountCheck | None = None) -> Grid:
    """Read a MATPOWER or pandapower JSON file's content. `file_name` names the grid, and is never opened."""
    path = PurePath(file_name.removesuffix(".gz"))
    check_size(data, file_name)
    if data.startswith(b"\x80") or path.suffix.lower() in PICKLE_SUFFIXES:
        raise InputError(f"{file_name} is a pickle, which can run code when opened. {FORMAT_HINT}.")
    if not data.strip():
        raise InputError(f"{file_name} is empty.")
    if _JSON_START.match(data) or (path.suffix.lower() == ".json" and b"mpc" not in data):
        document = parse_json(data, file_name)
        return _read_and_assemble(
            lambda: read_pandapower_net(PandapowerTables.from_json(document)), path.stem, file_name, check_bus_count
        )
    if b"\0" in data:
        raise InputError(f"{file_name} is not UTF-8 text. {FORMAT_HINT}, as UTF-8.")
    if path.suffix.lower() != ".m" and b"mpc" not in data:
        raise InputError(f"{file_name} is not a grid file. {FORMAT_HINT}.")
    text = data.decode("utf-8-sig", errors="replace")
    return _read_and_assemble(lambda: read_matpower(text), path.stem, file_name, check_bus_count)


def read_grid_tables(tables: PandapowerTables, name: str) -> Grid:
    return _read_and_assemble(lambda: read_pandapower_net(tables), name, "the net", None)


def _read_and_assemble(
    read_case: Callable[[], NetworkCase], name: str, source_name: str, check_bus_count: BusCountCheck | None
) -> Grid:
    try:
        case = read_case()
        if check_bus_count:
            check_bus_count(len(case.buses))
        grid = assemble_grid(case, name)
        solve_base_case(grid)
    except (GridcoreError, ValidationError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"Cannot use {source_name}: {cause.removesuffix('.')}.") from None
    return grid
