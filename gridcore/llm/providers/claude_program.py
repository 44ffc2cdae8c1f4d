"""The backend that calls a model through the user's `claude` program."""

import json
import subprocess
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, ValidationError

from gridcore.llm import errors
from gridcore.llm.messages import ContentBlock, ModelReply, ModelRequest, ReplyUsage, ToolDefinition
from gridcore.llm.settings import ModelSettings

# Built-in tools, MCP servers and settings files are disabled, so that the model cannot read an incident file.
PROGRAM_FLAGS = (
    *("--print", "--output-format", "json", "--tools", "", "--strict-mcp-config"),
    *("--setting-sources", "", "--no-session-persistence"),
)
PROTOCOL_PROMPT = (
    "The input is the conversation so far, as JSON. Give the assistant's next turn: `text` for "
    "what it says, and `calls` for the tools it calls, whose results come in the next input. "
    "The tools are:"
)


# No docstring: it would become a description in the schema that the model receives.
class _ProgramToolCall(BaseModel):
    name: str
    input: dict[str, Any]


class _ProgramTurn(BaseModel):
    """The structured output that the program must produce for one assistant turn."""

    text: str = ""
    calls: list[_ProgramToolCall]


class _ProgramOutput(BaseModel):
    """The JSON document that the program prints."""

    is_error: bool = False
    subtype: str = ""
    result: str = ""
    api_error_status: int | None = None
    structured_output: _ProgramTurn | None = None
    usage: ReplyUsage | None = None


class ProgramBackend:
    """A `ModelBackend` that starts one subprocess per reply."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._program_path = settings, settings.resolve_program()

    def __call__(self, request: ModelRequest) -> ModelReply:
        output = self._run_program(request)
        turn = output.structured_output or _ProgramTurn(text=output.result, calls=[])
        calls = [
            ContentBlock(type="tool_use", id=f"call_{len(request.messages)}_{index}", **dict(call))
            for index, call in enumerate(turn.calls)
        ]
        if output.usage is None:
            raise errors.ModelSetupError("The output of the claude program has no token usage.")
        return ModelReply(
            content=[ContentBlock(type="text", text=turn.text), *calls],
            stop_reason="tool_use" if calls else "end_turn",
            usage=output.usage,
        )

    def _run_program(self, request: ModelRequest) -> _ProgramOutput:
        settings, tools = self._settings, json.dumps([tool._asdict() for tool in request.tools])
        command = [
            *(self._program_path, *PROGRAM_FLAGS, f"--model={settings.model}"),
            *("--system-prompt", f"{request.system_prompt}\n\n{PROTOCOL_PROMPT}\n{tools}"),
            *("--json-schema", json.dumps(ToolDefinition.from_model("", "", _ProgramTurn).input_schema)),
        ]
        try:
            # The working directory is empty, so that the program loads no project instructions.
            with TemporaryDirectory() as directory:
                process = subprocess.run(
                    command,
                    input=json.dumps(request.messages),
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    cwd=directory,
                    timeout=settings.timeout_seconds,
                )
        except subprocess.TimeoutExpired:
            message = f"The claude program did not answer within {settings.timeout_seconds:g} s."
            raise errors.ModelTimeoutError(message) from None
        except OSError as error:
            raise errors.ModelSetupError(f"Cannot run {self._program_path}: {error.strerror}.") from None
        return _parse_output(process)


def _parse_output(process: subprocess.CompletedProcess[str]) -> _ProgramOutput:
    try:
        output = _ProgramOutput.model_validate_json(process.stdout)
    except ValidationError:
        raise errors.ModelSetupError(
            f"The claude program gave no result (exit code {process.returncode}): "
            f"{errors.redact_message(process.stderr or process.stdout)}."
        ) from None
    if output.is_error or process.returncode:
        message = errors.redact_message(output.result or output.subtype or process.stderr)
        if "/login" in message:
            raise errors.InvalidApiKeyError(f"The claude program is not logged in: {message}.")
        if output.api_error_status:
            raise errors.make_status_error(output.api_error_status, message)
        raise errors.ProviderError(f"The claude program failed: {message}.")
    return output
