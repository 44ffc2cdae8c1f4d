"""JSON parsing and model validation, with error messages that state the location and the cause."""

import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, ValidationError
from pydantic_core import ErrorDetails

from gridcore._utils.files import check_size
from gridcore._utils.formatting import replace_surrogates
from gridcore._utils.limits import MAX_JSON_BRACKETS, MAX_JSON_FIELDS, MAX_UNPACKED_BYTES
from gridcore.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")

_JSON_ERROR_MESSAGES = {
    "extra_forbidden": "Unknown field",
    "model_type": "Input should be an object, in braces",
    "tuple_type": "Input should be a list, in square brackets",
    "too_short": "Too few items: the minimum is {min_length:,}",
    "too_long": "Input should have at most {max_length:,} items",
}


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


NonBoolInt = Annotated[int, BeforeValidator(_reject_boolean)]
NonBoolFloat = Annotated[float, BeforeValidator(_reject_boolean)]
# The bounds exceed any realistic value, and are small enough that sums and arrays cannot overflow.
BoundedFloat = Annotated[float, Field(ge=-1e15, le=1e15)]
# Validation stops at the first invalid item, because errors for a million items would take gigabytes.
# This is not a `type` statement, which pydantic would turn into a separate definition in tool schemas.
_Item = TypeVar("_Item")
FailFastTuple = Annotated[tuple[_Item, ...], FailFast()]


class FrozenModel(BaseModel):
    """An immutable model that rejects non-finite numbers and unknown fields, so that a typo is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class RevalidatedModel(FrozenModel):
    """A model whose instances may come from user code, and are therefore revalidated.

    `model_copy` and `model_construct` skip validation, so an instance can hold any value.
    """

    model_config = ConfigDict(revalidate_instances="always")


def describe_in_schema(description: str) -> ConfigDict:
    """Return a model config whose JSON Schema has `description` instead of the class docstring."""
    return ConfigDict(json_schema_extra={"description": description})


def parse_json(data: bytes, name: str) -> Any:
    """Parse plain or gzipped JSON within the size limits. Error messages refer to the file as `name`."""
    check_size(data, name)
    with translate_read_errors(name):
        if data.startswith(GZIP_MAGIC):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
            check_size(data, f"{name}, once unpacked,", MAX_UNPACKED_BYTES)
        if not data.strip():
            raise InputError(f"{name} is empty.")
        check_container_count(data.count(b"{") + data.count(b"["), name)
        text = data.decode(json.detect_encoding(data))
        return replace_lone_surrogates(json.loads(text, object_pairs_hook=build_object), text)


def sanitize_json(value: object) -> Any:
    """Return `value` as strict JSON data: non-finite numbers become strings, and unpaired surrogates become `?`."""
    return json.loads(replace_surrogates(json.dumps(value, ensure_ascii=False)), parse_constant=str)


def replace_lone_surrogates(value: Any, text: str) -> Any:
    """Return `value` with unpaired surrogates replaced, if its JSON source `text` has surrogate escapes."""
    if not _SURROGATE_ESCAPE.search(text):
        return value
    return json.loads(replace_surrogates(json.dumps(value, ensure_ascii=False)))


def check_container_count(count: int, name: str) -> None:
    """Raise `InputError` if `count` exceeds `MAX_JSON_BRACKETS`.

    The file size limit is not sufficient: a parsed object or list costs far more time and memory than its two bytes.
    """
    if count > MAX_JSON_BRACKETS:
        raise InputError(f"{name} is over the limit of {MAX_JSON_BRACKETS:,} objects and lists.")


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Convert decompression, decoding and parsing errors to an `InputError` that names the file `name`."""
    try:
        yield
    except InputError:
        raise
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8 JSON.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON: {_format_json_error(error)}.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None


def validate_model[M: BaseModel](model: type[M], value: object, name: str) -> M:
    """Validate `value` against `model`. Raise `InputError` if it is invalid or has a newer `format_version`."""
    if isinstance(value, dict) and (version_field := model.model_fields.get("format_version")):
        version = value.get("format_version")
        if isinstance(version, int) and version > version_field.default:
            raise InputError(
                f"{name} has format version {version}, and this release reads up to version "
                f"{version_field.default}. Upgrade Gridcore to open it."
            )
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{name} is not a valid {get_model_title(model)}: {format_validation_error(error)}.") from None


def format_validation_error(error: ValidationError) -> str:
    """Format the first three errors with their locations, as in `faults[0].tick: Field required`."""
    details = error.errors(include_url=False)
    # pydantic also reports a list with invalid items as too short, which is misleading.
    details = [detail for detail in details if detail["type"] != "too_short"] or details
    suffix = f"; and {len(details) - 3} more" if len(details) > 3 else ""
    return "; ".join(map(_format_error_details, details[:3])) + suffix


def _format_error_details(detail: ErrorDetails) -> str:
    location = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in detail["loc"])
    if detail["type"] in _JSON_ERROR_MESSAGES:
        message = _JSON_ERROR_MESSAGES[detail["type"]].format_map(detail.get("ctx", {}))
    else:
        message = detail["msg"].removeprefix("Value error, ").rstrip(".")[:300]
    if detail["type"] != "extra_forbidden" and isinstance(detail["input"], str | int | float):
        message += f" (got {detail['input']!r:.40})"
    return f"{location.lstrip('.'):.80}: {message}" if location else message


def _format_json_error(error: json.JSONDecodeError) -> str:
    description = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    if not (excerpt := error.doc[error.pos : error.pos + 30].strip()):
        return f"{description}, where the file ends"
    hint = "JSON takes straight double quotes, and no comments or trailing commas"
    return f"{description}, at {excerpt.splitlines()[0]!r}. {hint}"


def get_model_title(model: type[BaseModel]) -> str:
    return model.model_config.get("title") or model.__name__.lower()


def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object from `pairs`. Raise `ValueError` for a duplicate key or over `MAX_JSON_FIELDS` fields."""
    if len(pairs) > MAX_JSON_FIELDS:
        raise ValueError(f"an object is over the limit of {MAX_JSON_FIELDS:,} fields")
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the field {key!r:.40} is given twice")
    return fields
