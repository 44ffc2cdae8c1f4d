"""Incremental parsing of JSON text that is too large to hold in memory."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from gridcore._utils.limits import MAX_UNPACKED_BYTES
from gridcore._utils.serialization import build_object, check_container_count, replace_lone_surrogates
from gridcore.errors import InputError

CHUNK_CHARACTERS = 4_000_000
# A number truncated by the end of the buffer would parse as a different, shorter number.
LOOKAHEAD_CHARACTERS = 64

_NON_WHITESPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder(object_pairs_hook=build_object)


class JsonStream:
    """A cursor over JSON text that buffers little more than the value being parsed."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._index, self._offset = "", 0, 0

    def iterate_members(self, opening: str, closing: str, max_count: int) -> Iterator[int]:
        """Yield the index of each member of an array or object. The caller must read each member before continuing."""
        self.consume(opening)
        index = 0
        while self._peek() != closing:
            if index == max_count:
                raise InputError(f"{self._name} has a list over the limit of {max_count:,} items.")
            if index:
                self.consume(",")
            yield index
            index += 1
        self.consume(closing)

    def consume(self, token: str) -> None:
        """Consume the one-character `token`, or raise `ValueError`. An empty `token` matches the end of the text."""
        if self._peek() != token:
            expected = repr(token) if token else "the end"
            raise ValueError(f"Expecting {expected} at character {self._offset + self._index:,}")
        self._index += len(token)

    def read_value(self) -> Any:
        """Parse and return the next JSON value."""
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._index)
            except json.JSONDecodeError as error:
                offset = self._offset + error.pos
                is_truncated = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if not (is_truncated and self._fill_buffer()):
                    message = error.msg.removesuffix(" at")
                    raise ValueError(f"{message} at character {offset:,}") from None
            else:
                if not (self._is_near_end(end) and self._fill_buffer()):
                    start, self._index = self._index, end
                    return replace_lone_surrogates(value, self._buffer[start:end])

    def _peek(self) -> str:
        while not (match := _NON_WHITESPACE.search(self._buffer, self._index)):
            if not self._fill_buffer():
                return ""
        self._index = match.start()
        return match[0]

    def _is_near_end(self, index: int) -> bool:
        return index + LOOKAHEAD_CHARACTERS > len(self._buffer)

    def _fill_buffer(self) -> bool:
        """Read enough to at least double the unread text. Return False at the end of the file."""
        unread = self._buffer[self._index :]
        if len(unread) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES / 1e6:g} MB"
            raise InputError(f"One item of {self._name} is over the size limit of {limit}.")
        if not (chunk := self._text.read(max(CHUNK_CHARACTERS, len(unread)))):
            return False
        self._buffer, self._offset, self._index = unread + chunk, self._offset + self._index, 0
        check_container_count(self._buffer.count("{") + self._buffer.count("["), self._name)
        return True
