"""Terminal output. Results go to standard output; progress and warnings go to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

import typer
from rich.console import Console, JustifyMethod

_COLUMN_GAP = 3
_CONTROL_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NUMBER_PATTERN = re.compile(r"[-+−]?[\d,./]+(\s?\S{0,2}| to [-+−\d,.]+)|[–-]?")


def _make_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _replace_control_characters(text: str) -> str:
    """Replace control characters, so that text from a file cannot inject terminal escape sequences."""
    return _CONTROL_PATTERN.sub("\N{REPLACEMENT CHARACTER}", text)


@contextmanager
def redirect_policy_output() -> Iterator[None]:
    """Redirect what a custom policy prints, from Python or C, to standard error."""
    if (stdout := sys.__stdout__) and sys.stdout is stdout:
        # Never undone, because a C extension may flush its buffered output only at process exit.
        stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", 1, stdout.encoding, stdout.errors)
        os.dup2(2, 1)
    with redirect_stdout(sys.stderr):
        yield


def print_message(text: str = "") -> None:
    """Print `text` to standard output."""
    _make_console().print(_replace_control_characters(text), soft_wrap=True)


def print_notice(text: str) -> None:
    """Print `text` to standard error."""
    _make_console(stderr=True).print(_replace_control_characters(text), soft_wrap=True)


def print_json(document: object) -> None:
    """Print `document` as one line of JSON, with null for NaN and infinity."""
    from pydantic_core import to_json

    typer.echo(to_json(document, inf_nan_mode="null"))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
    """Print a table of formatted cells, with numeric columns right-aligned.

    A table that is wider than the terminal is split into several, each of which repeats the first column.
    """
    from rich import box
    from rich.table import Table

    console = _make_console()
    if not console.is_terminal:
        console.width = 200
    columns = [[_replace_control_characters(cell) for cell in column] for column in zip(headers, *rows, strict=True)]
    min_widths = [min(max(map(len, " ".join(column).split()), default=0), 24) for column in columns]
    for group_index, group in enumerate(_group_columns(min_widths, console.width)):
        heading = "" if group_index else _replace_control_characters(title)
        table = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
        free_width = console.width - sum(min_widths[index] + _COLUMN_GAP for index in group)
        for index in group:
            # Widths are explicit, because rich would crop the last columns to fit the first.
            extra_width = max(min(max(map(len, columns[index])) - min_widths[index], free_width), 0)
            free_width -= extra_width
            header, *cells = columns[index]
            justify: JustifyMethod = "right" if all(map(_NUMBER_PATTERN.fullmatch, cells)) else "left"
            table.add_column(header, justify=justify, overflow="fold", width=min_widths[index] + extra_width)
        for row in zip(*(columns[index][1:] for index in group), strict=True):
            table.add_row(*row)
        console.print(table)


def _group_columns(min_widths: Sequence[int], max_width: int) -> list[list[int]]:
    """Split the column indices into groups that fit in `max_width`. Each group starts with column 0."""
    groups = [[0]]
    for column in range(1, len(min_widths)):
        if len(groups[-1]) > 1 and sum(min_widths[index] + _COLUMN_GAP for index in (*groups[-1], column)) > max_width:
            groups.append([0])
        groups[-1].append(column)
    return groups


def request_confirmation(question: str) -> bool:
    """Ask a yes/no question on standard error. Return False without asking if standard input is not a terminal."""
    return sys.stdin.isatty() and typer.confirm(question, err=True)


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar if standard error is a terminal, and yield a callback that takes `(done, total)`."""
    from rich.progress import MofNCompleteColumn, Progress

    console = _make_console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
