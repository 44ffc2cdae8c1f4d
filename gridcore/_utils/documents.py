"""Loading of stored JSON documents: parsing, format detection, migration and validation.

A large document written by Gridcore is parsed one array item at a time, and the file size limits then apply per item.
"""

import gzip
import io
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from pydantic import BaseModel

from gridcore._utils.files import StrPath, open_file
from gridcore._utils.json_stream import JsonStream
from gridcore._utils.limits import MAX_FILE_BYTES, MAX_JSON_FIELDS
from gridcore._utils.serialization import (
    GZIP_MAGIC,
    build_object,
    get_model_title,
    parse_json,
    translate_read_errors,
    validate_model,
)
from gridcore.errors import InputError

DocumentSource = bytes | StrPath
"""A file's content, or its path."""

STREAMING_THRESHOLD_BYTES = 16_000_000


class ArrayReader(NamedTuple):
    """How to stream one top-level array of at most `max_count` items."""

    convert: Callable[[Any, str], object]
    """Called with an item's value and its name for error messages. Returns the item validated and compacted."""
    max_count: int


@dataclass(frozen=True)
class DocumentFormat[M: BaseModel]:
    """A JSON file format, identified by the `format` and `format_version` defaults of `model`."""

    model: type[M]
    migrations: Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]] = field(default_factory=dict)
    """Maps a format version to the function that converts a document to the next version."""
    check_shape: Callable[[Any, str], None] = lambda document, name: None
    """Raises `InputError` for a document of another format, which is clearer than a list of invalid fields."""
    header: bytes = b""
    """The prefix that Gridcore writes, without whitespace. Only documents that start with it are streamed."""
    arrays: Mapping[str, ArrayReader] = field(default_factory=dict)
    """The top-level fields that can be large. Streamed items are converted before migration."""

    def load(self, source: DocumentSource, name: str | None = None) -> M:
        """Parse, migrate and validate plain or gzipped JSON. Error messages use `name`, which defaults to the path."""
        name = name or str(source)
        document, fields = self.read(source, name), self.model.model_fields
        self.check_shape(document, name)
        format_field = fields.get("format")
        if format_field and not (isinstance(document, dict) and document.get("format") == format_field.default):
            title = get_model_title(self.model)
            raise InputError(f'{name} is not a Gridcore {title}: it lacks "format": "{format_field.default}".')
        for version, migrate in sorted(self.migrations.items()):
            if document.get("format_version", 1) == version:
                document = migrate(document) | {"format_version": version + 1}
        return validate_model(self.model, document, name)

    def is_large(self, data: bytes) -> bool:
        """Return whether `read` would stream `data`."""
        with translate_read_errors("The file"):
            return self._should_stream(io.BytesIO(data))

    def read(self, source: DocumentSource, name: str) -> Any:
        """Parse plain or gzipped JSON. If it is streamed, also convert the items of the fields in `arrays`."""
        file_context = nullcontext(io.BytesIO(source)) if isinstance(source, bytes) else open_file(source)
        with file_context as file, translate_read_errors(name):
            if not (self.header and file.seekable() and self._should_stream(file)):
                return parse_json(file.read(MAX_FILE_BYTES + 1), name)
            with io.TextIOWrapper(_decompress(file), "utf-8") as text:
                return self._read_object(JsonStream(text, name), name)

    def _should_stream(self, file: IO[bytes]) -> bool:
        content = _decompress(file)
        has_header = b"".join(content.read(200).split()).startswith(self.header)
        is_large = has_header and len(content.read(STREAMING_THRESHOLD_BYTES)) == STREAMING_THRESHOLD_BYTES
        file.seek(0)
        return is_large

    def _read_object(self, stream: JsonStream, name: str) -> dict[str, Any]:
        fields: list[tuple[str, Any]] = []
        for _ in stream.iterate_members("{", "}", MAX_JSON_FIELDS):
            key = str(stream.read_value())
            stream.consume(":")
            if reader := self.arrays.get(key):
                value = [
                    reader.convert(stream.read_value(), f"{key}[{index}] of {name}")
                    for index in stream.iterate_members("[", "]", reader.max_count)
                ]
            else:
                value = stream.read_value()
            fields.append((key, value))
        stream.consume("")
        return build_object(fields)


def _decompress(file: IO[bytes]) -> Any:
    is_gzip = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    file.seek(0)
    return gzip.GzipFile(fileobj=file) if is_gzip else file
