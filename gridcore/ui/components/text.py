"""Display of untrusted text and of errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from gridcore.errors import GridcoreError, remove_schema_hints

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit detects links, icons, emoji and arrows after it has processed backslash escapes. A word joiner (U+2060)
# inserted at these boundaries prevents the match.
_AUTO_FORMAT_BOUNDARY = re.compile(r"(?i)(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=@)|(?<=[-<>~])(?=[->=])")


def escape_markdown(text: object) -> str:
    """Return `text` on one line, escaped for any label, caption or message that renders Markdown."""
    line = " ".join(str(text).split())
    return _PUNCTUATION.sub(r"\\\g<0>", _AUTO_FORMAT_BOUNDARY.sub("\u2060", line))


def show_error(error: object) -> None:
    st.error(escape_markdown(remove_schema_hints(str(error))), icon=":material/error:")


@contextmanager
def capture_errors() -> Iterator[None]:
    """Catch a `GridcoreError` raised in the block, and show it inline."""
    try:
        yield
    except GridcoreError as error:
        show_error(error)


def show_uncaught_error(error: Exception) -> bool:
    """Show an error that no page caught, without the traceback, which Streamlit has logged.

    Returns True, which suppresses Streamlit's default error display.
    """
    generic_message = "Something went wrong. Your saves are safe, and the server's log has the details."
    show_error(error if isinstance(error, GridcoreError) else generic_message)
    return True
