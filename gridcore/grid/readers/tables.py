"""Row access to the tables of a pandapower net.

`pandapower.from_json` imports any module that a file names, so it is never called.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from gridcore._utils.serialization import parse_json
from gridcore.errors import InputError
from gridcore.grid.readers.case import check_row_count, is_valid_id


class TableRow:
    """One row of a pandapower table. Each accessor validates its cell, and names the element in the `InputError`."""

    def __init__(self, table: str, index: Any, cells: dict[str, Any]) -> None:
        if isinstance(index, bool) or not isinstance(index, int | float) or not is_valid_id(index):
            raise InputError(f"the table {table} has {index!r:.40} as an index")
        self.table, self.id, self._cells = table, int(index), cells

    def __str__(self) -> str:
        return f"{self.table} {self.id}"

    def __contains__(self, column: str) -> bool:
        return self._get_cell(column) is not None

    def get_number(self, column: str, default: float | None = None) -> float:
        if type(value := self._get_cell(column, default)) is float:
            return value
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.make_cell_error(column, "a number")
        if isinstance(value, int) and abs(value) > 1e300:
            raise self.make_cell_error(column, "a smaller number")
        return float(value)

    def get_positive_number(self, column: str, default: float | None = None) -> float:
        if not 1e-12 < (value := self.get_number(column, default)) < 1e12:
            raise self.make_cell_error(column, "a number above 0")
        return value

    def get_id(self, column: str) -> int:
        if not is_valid_id(value := self.get_number(column)):
            raise self.make_cell_error(column, "an index")
        return int(value)

    def get_bool(self, column: str, default: bool | None = None) -> bool:
        if (value := self._get_cell(column, default)) not in (True, False):
            raise self.make_cell_error(column, "true or false")
        return bool(value)

    def get_text(self, column: str) -> str:
        value = self._get_cell(column, "")
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    @property
    def in_service(self) -> bool:
        return self.get_bool("in_service")

    def replace_cells(self, **cells: Any) -> TableRow:
        return TableRow(self.table, self.id, self._cells | cells)

    def make_cell_error(self, column: str, expected: str) -> InputError:
        actual = f"is {self._cells[column]!r:.40}" if column in self else "is missing"
        return InputError(f"{column} of {self} {actual}, and should be {expected}")

    def _get_cell(self, column: str, default: object = None) -> Any:
        value = self._cells.get(column)
        return default if value is None or (type(value) is float and math.isnan(value)) else value


class PandapowerTables:
    """The lazily decoded tables of a pandapower net or a parsed JSON file. If `sort` is true, rows are sorted by id."""

    def __init__(self, net: Mapping[str, Any], sort: bool = False) -> None:
        self._net, self._sort = net, sort
        self._get_decoded_table = cache(lambda name: _decode_table(net[name], name))

    @classmethod
    def from_json(cls, document: Any, sort: bool = False) -> PandapowerTables:
        net = _parse_nested_json(document.get("_object", document), "the net") if isinstance(document, dict) else None
        if not isinstance(net, dict) or not _is_table(net.get("bus")):
            raise InputError("it is JSON, but not a net saved by pandapower.to_json")
        return cls(net, sort)

    def list_table_names(self) -> list[str]:
        """Return the table names, excluding result tables and pandapower's internal tables."""
        return [name for name, table in self._net.items() if _is_table(table) and not name.startswith(("res_", "_"))]

    def read_rows(self, name: str) -> list[TableRow]:
        if name not in self._net:
            return []
        columns, index, data = self._get_decoded_table(name)
        check_row_count(len(index), "buses" if name == "bus" else f"rows in the table {name}")
        rows = [
            TableRow(name, label, dict(zip(columns, cells, strict=True)))
            for label, cells in zip(index, data, strict=True)
        ]
        return sorted(rows, key=lambda row: row.id) if self._sort else rows

    def read_rows_by_id(self, name: str) -> dict[int, TableRow]:
        rows_by_id: dict[int, TableRow] = {}
        for row in self.read_rows(name):
            if rows_by_id.setdefault(row.id, row) is not row:
                raise InputError(f"{row} is listed twice")
        return rows_by_id

    def get_column_names(self, name: str) -> list[str]:
        return self._get_decoded_table(name)[0]


def _is_table(value: Any) -> bool:
    if isinstance(value, dict):
        return value.get("_class") in ("DataFrame", "GeoDataFrame")
    return hasattr(value, "columns")


def _decode_table(table: Any, name: str) -> tuple[list[str], list[Any], list[list[Any]]]:
    if hasattr(table, "columns"):
        cells = table.to_numpy(dtype=object, na_value=None).tolist()
        rows = [[cell.item() if hasattr(cell, "item") else cell for cell in row] for row in cells]
        return list(table.columns), table.index.tolist(), rows
    match _parse_nested_json(table.get("_object"), f"the table {name}") if isinstance(table, dict) else None:
        case {"columns": list(columns), "index": list(index), "data": list(data)} if len(index) == len(data):
            if all(isinstance(row, list) and len(row) == len(columns) for row in data):
                return [*map(str, columns)], index, data
    raise InputError(f"the table {name} is damaged, or from a pandapower before version 2")


def _parse_nested_json(value: Any, name: str) -> Any:
    """Parse `value` if it is a string, because pandapower nests JSON in strings. Otherwise return it unchanged."""
    return parse_json(value.encode(errors="replace"), name) if isinstance(value, str) else value
