"""CSV serialization that prevents formula injection in spreadsheets."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA_PREFIX = re.compile(r"[\t\r\n]|\s*[-+=@]")


def serialize_csv(frame: DataFrame, header: bool = True) -> bytes:
    """Serialize `frame` as CSV. Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    escaped_frame = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        escaped_frame[name] = frame[name].map(_escape_formula)
    escaped_frame = escaped_frame.rename(columns=_escape_formula)
    return escaped_frame.to_csv(index=False, header=header, lineterminator="\r\n").encode()


def _escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA_PREFIX.match(value) else value
