"""The model name, credentials and limits of LLM requests."""

import os
import shutil
from dataclasses import dataclass, field
from threading import Event
from typing import NoReturn

from gridcore.errors import InputError
from gridcore.llm.errors import API_KEY_ENV_VAR, InvalidApiKeyError, ModelSetupError
from gridcore.llm.models import get_default_model
from gridcore.llm.token_quota import TokenQuota

BASE_URL_ENV_VAR = "ANTHROPIC_BASE_URL"
DEFAULT_MAX_TURNS = 8
DEFAULT_TOKEN_BUDGET = 400_000
# Thinking tokens count toward this limit, and precede any tool call.
DEFAULT_MAX_REPLY_TOKENS = 16_000
# The SDK expects a reply of that length to take up to 450 s.
DEFAULT_TIMEOUT_SECONDS = 480.0


class ApiKey:
    """An API key that is hidden in `repr` and cannot be pickled, so that it stays out of logs and caches."""

    __slots__ = ("_secret",)

    def __init__(self, text: str) -> None:
        self._secret = text.strip().strip("\"'")
        if not self._secret or not all("!" <= character <= "~" for character in self._secret):
            raise InvalidApiKeyError("The API key is empty, or has whitespace or a non-ASCII character. Copy it again.")

    def get_secret_value(self) -> str:
        """Return the key as plain text."""
        return self._secret

    def __repr__(self) -> str:
        return "ApiKey(hidden)"

    def __reduce__(self) -> NoReturn:
        raise InputError(f"An API key cannot be pickled. Set {API_KEY_ENV_VAR} in the process that uses it.")


class _ModelField:
    """A dataclass field descriptor that resolves its default when read, so that offline runs import no SDK."""

    def __get__(self, settings: object, owner: type) -> str:
        if settings is None:
            return None  # type: ignore[return-value]  # `dataclass` reads the field's default this way.
        return vars(settings)["model"] or get_default_model()

    def __set__(self, settings: object, name: str | None) -> None:
        if name is not None and not name.strip():
            raise InputError(f"model must be a model name such as {get_default_model()}, not {name!r}.")
        vars(settings)["model"] = name


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The model, credentials and limits that LLM policies and controllers use.

    Attributes:
        model: The model name. Defaults to the newest Claude Haiku that the installed SDK lists.
        key: The API key. Defaults to `ANTHROPIC_API_KEY` in the process that sends the request.
        base_url: The API's base URL. Defaults to `ANTHROPIC_BASE_URL`, or else to Anthropic's API.
        timeout_seconds: The timeout of one request attempt, in seconds.
        retries: The maximum number of retries of an API request after a transient error.
        max_turns: The maximum number of replies per decision.
        token_budget: The input and output tokens per run, cached or not, after which no request is sent.
        max_reply_tokens: The maximum output tokens per reply, including thinking.
        program: The name or path of a `claude` program to call instead of the API. The dashboard never sets it.
        quota: A daily token quota shared by many runs.
        stop_event: Once this event is set, no further request is sent.

    Raises:
        InputError: `model` is blank, `key` is not a string, or the timeout, `max_turns`, `token_budget` or
            `max_reply_tokens` is not positive.
        InvalidApiKeyError: `key` is empty or malformed.
    """

    model: _ModelField = _ModelField()
    key: ApiKey | str | None = None
    base_url: str | None = field(default=None, repr=False)
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    retries: int = 2
    max_turns: int = DEFAULT_MAX_TURNS
    token_budget: int = DEFAULT_TOKEN_BUDGET
    max_reply_tokens: int = DEFAULT_MAX_REPLY_TOKENS
    program: str | None = None
    quota: TokenQuota | None = None
    stop_event: Event | None = None

    def __post_init__(self) -> None:
        if isinstance(self.key, str):
            object.__setattr__(self, "key", ApiKey(self.key))
        if not isinstance(self.key, ApiKey | None):
            raise InputError(f"key must be a string, not {type(self.key).__name__}.")
        for name in ("timeout_seconds", "max_turns", "token_budget", "max_reply_tokens"):
            if not 0 < getattr(self, name) < 1e12:
                raise InputError(f"{name} must be a number above 0, not {getattr(self, name)}.")

    def get_identity(self) -> dict[str, str | int]:
        """Return the settings that can affect a score, without secrets, for manifests and reports."""
        return {
            "model": self.model,
            "backend": "program" if self.program else "api",
            "max_turns": self.max_turns,
            "token_budget": self.token_budget,
            "max_reply_tokens": self.max_reply_tokens,
        }

    def check_credentials(self) -> None:
        """Check that the API key or `program` is available, without sending a request.

        Raises:
            ModelSetupError: The key is missing or malformed, or `program` is not found.
        """
        if self.program:
            self.resolve_program()
        else:
            self.resolve_key()

    def resolve_key(self) -> ApiKey:
        """Return `key`, or else the key in `ANTHROPIC_API_KEY`.

        Raises:
            InvalidApiKeyError: Neither is set, or the variable is malformed.
        """
        if isinstance(self.key, ApiKey):
            return self.key
        if not (text := os.environ.get(API_KEY_ENV_VAR, "").strip()):
            raise InvalidApiKeyError(f"A language model needs an Anthropic API key. Set {API_KEY_ENV_VAR}.")
        return ApiKey(text)

    def resolve_program(self) -> str:
        """Return the absolute path of `program`, searching `PATH` for a bare name.

        Raises:
            ModelSetupError: No such executable exists.
        """
        if not (path := shutil.which(self.program or "")):
            raise ModelSetupError(f"There is no program {self.program!r} to run. Give its path.")
        return os.path.abspath(path)  # noqa: PTH100 (a launcher may depend on the name of its symlink)
