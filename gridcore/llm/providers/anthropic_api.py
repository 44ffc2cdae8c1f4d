"""The backend that calls the Messages API through the `anthropic` SDK."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any

import anthropic
import httpx2
from pydantic import ValidationError

from gridcore._utils.serialization import sanitize_json
from gridcore.llm import errors
from gridcore.llm.messages import Json, ModelReply, ModelRequest
from gridcore.llm.settings import BASE_URL_ENV_VAR, ModelSettings

logger = logging.getLogger(__name__)

DEFAULT_BASE_URL = "https://api.anthropic.com"
CACHE_CONTROL = {"type": "ephemeral"}
# Upper bound on the system prompt that the provider adds to any request with tools (a few hundred tokens).
TOOL_PROMPT_TOKENS = 1_000
# A request fails instead of waiting for a longer Retry-After.
MAX_RETRY_AFTER_SECONDS = 60
# With these statuses, the model may have processed the request. Any other error status is a rejection.
POSSIBLY_BILLED_STATUSES = (408, 499, 504)


class AnthropicBackend:
    """A `ModelBackend` that charges each attempt to the token quota and redacts the key from errors."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._key = settings, settings.resolve_key()
        # With explicit `api_key` and `base_url`, the SDK searches for no other credential.
        self._sdk = anthropic.Anthropic(
            api_key=self._key.get_secret_value(),
            base_url=_resolve_base_url(settings),
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            http_client=_get_http_client(),
            middleware=[self._handle_attempt],
        )

    def __call__(self, request: ModelRequest) -> ModelReply:
        body: Json = {
            "model": self._settings.model,
            "max_tokens": self._settings.max_reply_tokens,
            # The system cache breakpoint covers the tools and the prompt, which all decisions share.
            # The top-level one follows the last message.
            "system": [{"type": "text", "text": request.system_prompt, "cache_control": CACHE_CONTROL}],
            "cache_control": CACHE_CONTROL,
            "tools": [tool._asdict() for tool in request.tools],
            "messages": request.messages,
        }
        try:
            response: Any = self._sdk.messages.with_raw_response.create(**body)
            return _parse_reply(response.read())
        except anthropic.AnthropicError as error:
            failure = self._translate_error(error)
        except ValidationError, json.JSONDecodeError, UnicodeDecodeError, RecursionError:
            failure = errors.ProviderError(f"The reply is not a message of the Messages API. Check {BASE_URL_ENV_VAR}.")
        # Raised outside the `except` block, so that `__context__` is not the SDK's error, whose request has the key.
        raise failure

    def _handle_attempt(self, request: anthropic.APIRequest, send: anthropic.CallNext) -> Any:
        """Send one attempt as SDK middleware: charge the quota, and disable a futile or long-delayed retry."""
        charge_tokens = self._reserve_tokens(request.json)
        try:
            response = send(request)
        except anthropic.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                charge_tokens(0)
            raise
        http_response = response.http_response
        if http_response.is_success:
            charge_tokens(sum(_parse_reply(response.read()).usage.token_counts.values()))
            return response
        logger.info("A model request attempt failed with HTTP %d.", http_response.status_code)
        if http_response.status_code not in POSSIBLY_BILLED_STATUSES:
            charge_tokens(0)
        is_permanent = _get_error_code(response.read()) in errors.PERMANENT_ERROR_CODES
        if is_permanent or _get_retry_after_seconds(http_response.headers) > MAX_RETRY_AFTER_SECONDS:
            http_response.headers["x-should-retry"] = "false"
        return response

    def _reserve_tokens(self, body: object) -> Callable[[int], None]:
        """Reserve the maximum cost of `body`. Return a callback that replaces it with the actual cost."""
        if (quota := self._settings.quota) is None:
            return lambda _: None
        # A token is at least one byte, so the body's length bounds its token count.
        reserved_tokens = len(json.dumps(body)) + TOOL_PROMPT_TOKENS + self._settings.max_reply_tokens
        day = quota.reserve_tokens(reserved_tokens)
        return lambda tokens: quota.release_tokens(day, reserved_tokens - tokens)

    def _translate_error(self, error: anthropic.AnthropicError) -> errors.ProviderError:
        if isinstance(error, anthropic.APITimeoutError):
            return errors.ModelTimeoutError(f"The model did not answer within {self._settings.timeout_seconds:g} s.")
        if isinstance(error, anthropic.APIConnectionError):
            message = self._redact_message(error.__cause__ or error)
            return errors.ModelConnectionError(f"The connection to the provider failed: {message}.")
        if isinstance(error, anthropic.APIStatusError):
            message = self._redact_message(error.api_message or error.response.reason_phrase)
            return errors.make_status_error(error.status_code, message, error.error_code)
        return errors.ProviderError(f"The request failed: {self._redact_message(error)}.")

    def _redact_message(self, message: object) -> str:
        return errors.redact_message(message, self._key.get_secret_value())


def _parse_reply(body: bytes) -> ModelReply:
    return ModelReply.model_validate(sanitize_json(json.loads(body)))


def _get_error_code(body: bytes) -> str | None:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["error"]["details"]["error_code"])
    return None


def _get_retry_after_seconds(headers: httpx2.Headers) -> float:
    """Return the retry delay from the three header forms that the SDK supports, in its order of precedence."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    date = parsedate_tz(headers.get("retry-after"))
    return mktime_tz(date) - time.time() if date else 0.0


def _resolve_base_url(settings: ModelSettings) -> str:
    base_url = (settings.base_url or os.environ.get(BASE_URL_ENV_VAR, "")).strip() or DEFAULT_BASE_URL
    with suppress(httpx2.InvalidURL):
        if httpx2.URL(base_url).scheme in ("http", "https"):
            return base_url
    raise errors.ModelSetupError(f"base_url or {BASE_URL_ENV_VAR} must be an HTTP(S) URL such as {DEFAULT_BASE_URL}.")


@cache
def _get_http_client() -> httpx2.Client:
    """Return the connection pool shared by all runs. It stores no key, and follows no redirect that could leak one."""
    return anthropic.DefaultHttpxClient(follow_redirects=False)
