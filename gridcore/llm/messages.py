"""Request and reply types, in the format of the Messages API."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, NonNegativeInt

Json = dict[str, Any]


class ToolDefinition(NamedTuple):
    """A tool as the API receives it. The field names are the API's keys."""

    name: str
    description: str
    input_schema: Json

    @classmethod
    def from_model(cls, name: str, description: str, arguments_model: type[BaseModel]) -> ToolDefinition:
        """Create a definition whose input schema is the JSON Schema of `arguments_model`."""
        schema = arguments_model.model_json_schema()
        schema.pop("description", None)
        return cls(name, description, _inline_schema_references(schema, schema.pop("$defs", {})))


class ToolResult(NamedTuple):
    """The result of a tool call. `text` is sent to the model."""

    text: str
    is_error: bool = False
    is_final: bool = False
    """Whether the call ends the decision."""
    is_malformed: bool = False
    """Whether the call named an unknown tool, or its arguments failed schema validation."""


class ModelRequest(NamedTuple):
    """The input of one model call. `messages` is the whole conversation."""

    system_prompt: str
    tools: Sequence[ToolDefinition]
    messages: Sequence[Json]


class _ResponseModel(BaseModel):
    """Base class that preserves unknown fields: a thinking block's signature must be sent back unchanged."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class ContentBlock(_ResponseModel):
    """A block of a reply. Only `text` and `tool_use` blocks are interpreted."""

    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class ReplyUsage(_ResponseModel):
    """The token usage that the provider reports for one reply."""

    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None

    @property
    def token_counts(self) -> dict[str, int]:
        """The counts, keyed by the field names of `TokenUsage`."""
        return {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cache_read_tokens": self.cache_read_input_tokens or 0,
            "cache_write_tokens": self.cache_creation_input_tokens or 0,
        }


class ModelReply(_ResponseModel):
    """One assistant message."""

    content: list[ContentBlock]
    stop_reason: str
    stop_details: Json | None = None
    usage: ReplyUsage


ModelBackend = Callable[[ModelRequest], ModelReply]


def _inline_schema_references(schema: Any, definitions: Json) -> Any:
    """Return `schema` without `$ref`, `oneOf` and `discriminator`, which many tool clients do not support."""
    if isinstance(schema, list):
        return [_inline_schema_references(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inline_schema_references(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    inlined = {
        "anyOf" if key == "oneOf" else key: _inline_schema_references(value, definitions)
        for key, value in schema.items()
        if key != "discriminator" and not (key == "title" and isinstance(value, str))
    }
    # A discriminator field has a default for Python callers, but is required in a tool call.
    for name, field in inlined.get("properties", {}).items():
        if "const" in field and field.pop("default", None) is not None:
            inlined["required"] = [name, *inlined.get("required", [])]
    return inlined
