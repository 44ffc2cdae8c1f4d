"""The tool-calling loop of a decision, and the token accounting of a run."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any, Literal

from gridcore._utils.token_usage import TokenUsage
from gridcore.llm.errors import ModelRefusalError, NoUsableReplyError, ProviderError, StoppedError, redact_message
from gridcore.llm.messages import ContentBlock, Json, ModelBackend, ModelReply, ModelRequest, ToolDefinition, ToolResult
from gridcore.llm.settings import ModelSettings

ToolCallback = Callable[[str, Any], ToolResult]
MessageCallback = Callable[[Literal["model", "notice"], str], None]

NO_TOOL_CALL_NOTICE = "The reply called no tool, so nothing was done. Call a tool."
LAST_TURN_NOTICE = "This is your last turn for this decision: end it now."
# With these stop reasons, the reply's tool calls may be truncated or invalid, so they are not run.
DISCARDED_REPLY_NOTICES = {
    "max_tokens": "The reply was cut off at its length limit, so no call was run. Be brief.",
    "schema_enforcement_failed": "The reply did not fit its schema, so no call was run. Try again.",
}
COMPLETE_STOP_REASONS = ("tool_use", "end_turn", "stop_sequence", "pause_turn")


class ModelClient:
    """A tool-calling client for one run. It tracks the run's token budget, so runs must not share one."""

    def __init__(self, settings: ModelSettings, system_prompt: str, tools: Sequence[ToolDefinition]) -> None:
        self.settings, self.system_prompt, self.tools = settings, system_prompt, tools
        self.usage = TokenUsage()
        self._has_usable_reply = False
        self._last_stop_reason = ""
        self._backend = _create_backend(settings)

    def run_decision(
        self, opening_message: str, call_tool: ToolCallback, on_message: MessageCallback = lambda role, text: None
    ) -> bool:
        """Run a new conversation until `call_tool` returns a final result.

        Args:
            opening_message: The first user message.
            call_tool: Called with the name and the arguments of each tool call.
            on_message: Called with role `model` for the model's text, and `notice` for the client's notices.

        Returns:
            False if the turn limit, the token budget or the context window was exhausted first.

        Raises:
            ProviderError: A request failed.
            StoppedError: `settings.stop_event` was set.
        """
        if self.usage.out_of_tokens:
            return False
        messages: list[Json] = [{"role": "user", "content": [_make_text_block(opening_message)]}]
        for turns_left in reversed(range(self.settings.max_turns)):
            if self.usage.tokens >= self.settings.token_budget:
                return self._mark_out_of_tokens(f"budget of {self.settings.token_budget:,} tokens", on_message)
            reply = self._request_reply(messages)
            for block in reply.content:
                if block.type == "text" and block.text.strip():
                    on_message("model", block.text.strip())
            if reply.stop_reason == "model_context_window_exceeded":
                return self._mark_out_of_tokens("context window", on_message)
            blocks = _select_usable_blocks(reply)
            user_blocks = self._run_tool_calls(reply.stop_reason, blocks, call_tool, on_message)
            if user_blocks is None:
                return True
            if user_blocks and turns_left == 1:
                user_blocks.append(_make_text_block(LAST_TURN_NOTICE))
            assistant_blocks = [block.model_dump(exclude_unset=True) for block in blocks]
            for role, content in (("assistant", assistant_blocks), ("user", user_blocks)):
                if content:
                    messages.append({"role": role, "content": content})
        self.usage = self.usage.add_counts(out_of_turns=1)
        on_message("notice", f"The model used all {self.settings.max_turns} turns without deciding.")
        return False

    def require_usable_reply(self) -> None:
        """Raise `NoUsableReplyError` if no reply had a well-formed tool call. Call this at the end of a run."""
        if self._has_usable_reply:
            return
        cause = f"its last reply stopped with {redact_message(self._last_stop_reason)}"
        if self._last_stop_reason == "max_tokens":
            cause += f", at {self.settings.max_reply_tokens:,} tokens. Raise --max-reply-tokens"
        raise NoUsableReplyError(f"The model never produced a usable tool call: {cause}.")

    def _request_reply(self, messages: list[Json]) -> ModelReply:
        self._raise_if_stopped()
        reply = self._backend(ModelRequest(self.system_prompt, self.tools, messages))
        self.usage = self.usage.add_counts(**reply.usage.token_counts, turns=1)
        self._last_stop_reason = reply.stop_reason
        self._raise_if_stopped()
        return reply

    def _run_tool_calls(
        self, stop_reason: str, blocks: list[ContentBlock], call_tool: ToolCallback, on_message: MessageCallback
    ) -> list[Json] | None:
        """Run the tool calls in `blocks` in order. Return the next user message's content, or None if one is final."""
        calls = [block for block in blocks if block.type == "tool_use"]
        if not calls:
            if stop_reason == "pause_turn":
                return []
            notice = DISCARDED_REPLY_NOTICES.get(stop_reason, NO_TOOL_CALL_NOTICE)
            on_message("notice", notice)
            return [_make_text_block(notice)]
        result_blocks = []
        for number, call in enumerate(calls, start=1):
            result = call_tool(call.name, call.input)
            self._has_usable_reply |= not result.is_malformed
            if result.is_final:
                if skipped_count := len(calls) - number:
                    on_message("notice", f"The decision had ended, so {skipped_count} more of its calls did not run.")
                return None
            result_blocks.append(
                {"type": "tool_result", "tool_use_id": call.id, "content": result.text, "is_error": result.is_error}
            )
        return result_blocks

    def _raise_if_stopped(self) -> None:
        if self.settings.stop_event and self.settings.stop_event.is_set():
            raise StoppedError("The model was stopped.")

    def _mark_out_of_tokens(self, limit: str, on_message: MessageCallback) -> bool:
        """Set `usage.out_of_tokens`, report that `limit` is exhausted, and return False."""
        self.usage = self.usage.model_copy(update={"out_of_tokens": True})
        on_message("notice", f"The model has used up its {limit}, and makes no further decision.")
        return False


def hash_prompt(system_prompt: str, tools: Sequence[ToolDefinition]) -> str:
    """Return a hash that identifies the system prompt and the tool definitions of a run."""
    return hashlib.sha256(json.dumps([system_prompt, tools]).encode()).hexdigest()[:16]


def _select_usable_blocks(reply: ModelReply) -> list[ContentBlock]:
    """Return the blocks to process and to send back, without blank text blocks, which the API rejects."""
    if reply.stop_reason == "refusal":
        fields = (reply.stop_details or {}).items()
        details = "; ".join(f"{redact_message(k)}: {redact_message(v)}" for k, v in fields if v and k != "type")
        suffix = f" ({details})" if details else ""
        raise ModelRefusalError(f"The provider's safeguards stopped the model's reply{suffix}.")
    if reply.stop_reason not in (*COMPLETE_STOP_REASONS, *DISCARDED_REPLY_NOTICES):
        raise ProviderError(f"The reply has an unknown stop reason: {redact_message(reply.stop_reason)}.")
    blocks = [block for block in reply.content if block.type != "text" or block.text.strip()]
    if reply.stop_reason in DISCARDED_REPLY_NOTICES:
        return [block for block in blocks if block.type == "text"]
    return blocks


def _make_text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _create_backend(settings: ModelSettings) -> ModelBackend:
    """Create the backend for `settings`. Its constructor checks the credentials."""
    if settings.program:
        from gridcore.llm.providers.claude_program import ProgramBackend

        return ProgramBackend(settings)
    from gridcore.llm.providers.anthropic_api import AnthropicBackend

    return AnthropicBackend(settings)
