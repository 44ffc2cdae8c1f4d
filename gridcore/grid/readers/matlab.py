"""A parser for literal assignments in a MATLAB file. Code that could modify them is rejected, never executed."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gridcore._utils.limits import MAX_BRANCHES
from gridcore.errors import InputError
from gridcore.grid.readers.case import check_row_count

MAX_STATEMENTS = 10_000
MAX_COLUMNS = 200
# The limit on comments, strings and brackets. It allows several per row of the largest supported grid.
MAX_TOKENS = 1_000_000

# A quote after a value is the transpose operator, and does not start a string.
_STRING = r"""'(?<![\w\])}.']')(?:[^'\n]++|'')*+'|"(?:[^"\n]++|"")*+\""""
_NON_CODE = re.compile(rf"[%#][^\n]*|\.\.\.[^\n]*\n?|{_STRING}")
_BLOCK_COMMENT_DELIMITER = re.compile(r"(?m)^[ \t]*+[%#]([{}])[ \t]*+$")
# Replaces a line continuation. It parses as whitespace, but still counts toward line numbers.
_CONTINUATION = "\v"
_STATEMENT_START = re.compile(r"[^\s;,]")
_TOP_LEVEL_DELIMITER = re.compile(r"[;,\n\[\](){}]")
_BRACKET = re.compile(r"[\[\](){}]")
_FUNCTION_HEADER = re.compile(r"function\s*+(?:\[?\s*+(\w++)\s*+\]?\s*+=|(\[))?")
_ASSIGNMENT = re.compile(r"(\w++)(?:\s*+\.\s*+(\w++))?\s*+([^=]*+)=(?!=)\s*+")
_IGNORED_STATEMENT = re.compile(r"end|endfunction|define_constants|clc|\[[\w\s,]*+\]\s*+=\s*+idx_\w++")
_KEYWORD = re.compile(r"(?:if|for|while|switch|try|eval\w*)\b")
_ROW = re.compile(r"[^\s;,][^;\n]*+")
_NUMBER = re.compile(r"(?ai)[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?+\d++)?+|inf|nan)")
_NON_NUMERIC_CHARACTER = re.compile(r"[^\d\s,.eE+-]", re.ASCII)


class MatlabValue(NamedTuple):
    """The unparsed value assigned to `field`, which starts on source line `line`."""

    field: str
    line: int
    text: str
    """The source text without comments. Each string literal is replaced by its index in `strings`, between NULs."""
    strings: list[str]

    def parse_rows(self, plural_noun: str) -> list[tuple[int, list[float]]]:
        """Parse a scalar or a matrix into `(line number, row)` pairs. Error messages call the rows `plural_noun`."""
        body = self.text.removeprefix("[").removesuffix("]")
        row_matches = list(islice(_ROW.finditer(body), MAX_BRANCHES + 1))
        check_row_count(len(row_matches), plural_noun)
        rows: list[tuple[int, list[float]]] = []
        line, offset = self.line, 0
        for row in row_matches:
            line += _count_lines(body, offset, row.start())
            offset = row.start()
            rows.append((line, self._parse_numbers(row[0], line)))
            if len(rows[-1][1]) != len(rows[0][1]):
                raise InputError(
                    f"line {line}: this row of {self.field} has {len(rows[-1][1])} values, and the "
                    f"one on line {rows[0][0]} has {len(rows[0][1])}"
                )
        return rows

    def get_strings(self) -> list[str]:
        """Return the string literals in the value, in order."""
        return [self.strings[int(index)] for index in re.findall(r"\0(\d+)\0", self.text)]

    def _parse_numbers(self, row: str, line: int) -> list[float]:
        location = f"line {line}: {self.field}"
        cells = row.replace(",", " ").split(maxsplit=MAX_COLUMNS)
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{location} has a row of over {MAX_COLUMNS} values")
        if "," in row and re.search(r"\d,\d", row) and re.search(r"\d[ \t]++[-\d]", row):
            raise InputError(f"{location} seems to have decimal commas. Write 0.5, not 0,5")
        if not _NON_NUMERIC_CHARACTER.search(row) or all(map(_NUMBER.fullmatch, cells)):
            with suppress(ValueError):
                return [*map(float, cells)]
        invalid_cell = next(cell for cell in cells if not _NUMBER.fullmatch(cell))
        description = "text" if "\0" in invalid_cell else repr(invalid_cell[:40])
        raise InputError(f"{location} has {description} where a plain number should be")


def parse_assignments(text: str, literal_fields: Collection[str]) -> dict[str, MatlabValue]:
    """Return the last value assigned to each field of the case. Fields in `literal_fields` must be literals."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace(_CONTINUATION, " ")
    code, strings = _strip_comments_and_strings(_strip_block_comments(text))
    values: dict[str, MatlabValue] = {}
    output_variable: str | None = "mpc"
    for index, (line, statement) in enumerate(_split_statements(code)):
        if header := _FUNCTION_HEADER.match(statement):
            if index:
                break
            # Case format version 1 returns its tables as separate variables.
            output_variable = None if header[2] else header[1] or output_variable
        elif statement == "return":
            break
        elif not _IGNORED_STATEMENT.fullmatch(statement):
            assignment = _ASSIGNMENT.match(statement)
            if not assignment or _KEYWORD.match(statement):
                raise _make_code_error(text, line)
            variable, field, indexing = assignment.groups()
            if output_variable is None:
                field, indexing = variable, field or indexing
            elif variable != output_variable:
                continue
            value = statement[assignment.end() :]
            if field is None or (field in literal_fields and (indexing or not _is_literal(value))):
                raise _make_code_error(text, line)
            first_line = line + _count_lines(statement, 0, assignment.end())
            values[field] = MatlabValue(field, first_line, value, strings)
    return values


def _is_literal(value: str) -> bool:
    return (value.startswith("[") and value.find("]") == len(value) - 1) or bool(_NUMBER.fullmatch(value))


def _make_code_error(text: str, line: int) -> InputError:
    source_line = text.split("\n", line)[line - 1].strip()
    return InputError(
        f"line {line} is code that may change the data, and code is never run: `{source_line:.120}` "
        "Write the values out, or save the case again with MATPOWER's savecase"
    )


def _count_lines(code: str, start: int, end: int) -> int:
    return code.count("\n", start, end) + code.count(_CONTINUATION, start, end)


def _strip_block_comments(text: str) -> str:
    parts, start, depth = [], 0, 0
    for match in _limit_matches(_BLOCK_COMMENT_DELIMITER.finditer(text) if "%{" in text or "#{" in text else iter(())):
        segment = text[start : match.start()]
        parts.append("\n" * segment.count("\n") if depth else segment)
        start, depth = match.end(), max(depth + (1 if match[1] == "{" else -1), 0)
    return "".join(parts) + ("" if depth else text[start:])


def _strip_comments_and_strings(text: str) -> tuple[str, list[str]]:
    parts, start = [], 0
    strings: list[str] = []
    for match in _limit_matches(_NON_CODE.finditer(text)):
        parts.append(text[start : match.start()])
        start, first_character = match.end(), match[0][0]
        if first_character == ".":
            parts.append(_CONTINUATION)
        elif first_character in "'\"":
            parts.append(f"\0{len(strings)}\0")
            strings.append(match[0][1:-1].replace(first_character * 2, first_character))
    return "".join(parts) + text[start:], strings


def _limit_matches(matches: Iterator[re.Match[str]]) -> Iterator[re.Match[str]]:
    yield from islice(matches, MAX_TOKENS)
    if next(matches, None):
        raise InputError(f"it has over {MAX_TOKENS:,} comments, strings or brackets")


def _split_statements(code: str) -> Iterator[tuple[int, str]]:
    """Yield `(first line number, statement)` for each statement of `code`."""
    line, start, end, bracket_count = 1, 0, 0, 0
    for _ in range(MAX_STATEMENTS):
        if not (start_match := _STATEMENT_START.search(code, end)):
            return
        line += _count_lines(code, start, start_match.start())
        start = end = start_match.start()
        depth = 0
        while match := (_BRACKET if depth else _TOP_LEVEL_DELIMITER).search(code, end):
            if match[0] in ";,\n":
                break
            depth += 1 if match[0] in "[({" else -1
            end, bracket_count = match.end(), bracket_count + 1
            if depth < 0 or bracket_count > MAX_TOKENS:
                raise InputError(f"line {line + _count_lines(code, start, end)} has a stray bracket")
        if depth:
            raise InputError(f"the bracket opened on line {line} is never closed")
        end = match.start() if match else len(code)
        yield line, code[start:end].rstrip()
    raise InputError(f"it has over {MAX_STATEMENTS:,} statements")
