"""Errors of model requests. Each one fails the run, and a failed run is not scored."""

import os

from gridcore._utils.formatting import replace_surrogates
from gridcore.errors import FatalRunError, GridcoreError

API_KEY_ENV_VAR = "ANTHROPIC_API_KEY"


class ProviderError(GridcoreError):
    """The provider returned no usable reply. Another run may succeed."""


class RateLimitedError(ProviderError):
    """The provider returned HTTP 429."""


class OverloadedError(ProviderError):
    """The provider returned HTTP 529."""


class ModelTimeoutError(ProviderError):
    """No reply arrived within `timeout_seconds`."""


class ModelConnectionError(ProviderError):
    """The connection to the provider failed."""


class ModelRefusalError(ProviderError):
    """The reply has the stop reason `refusal`."""


class NoUsableReplyError(ProviderError):
    """No reply in a run had a well-formed tool call."""


class ModelSetupError(ProviderError, FatalRunError):
    """The model name, base URL, account or program is invalid, so every run would fail."""


class InvalidApiKeyError(ModelSetupError):
    """The API key is missing, malformed or rejected."""


class QuotaExceededError(ModelSetupError):
    """The remaining daily token quota of a shared key is too small for another request."""


class StoppedError(GridcoreError):
    """The user stopped the run, through `ModelSettings.stop_event`."""


_ERRORS_BY_STATUS: dict[int, tuple[type[ProviderError], str]] = {
    401: (InvalidApiKeyError, "The provider rejected the API key"),
    402: (ModelSetupError, "The key's account cannot pay for the request"),
    403: (InvalidApiKeyError, "The API key may not make this request"),
    404: (ModelSetupError, "The provider knows no such model or address"),
    429: (RateLimitedError, "The provider's rate limit was reached"),
    529: (OverloadedError, "The provider is overloaded"),
}
# Account error codes that accompany HTTP 400 or 429. Every retry and every other run would fail too.
PERMANENT_ERROR_CODES = frozenset(
    {
        "baa_confirmation_required",
        "claude_code_key_creator_not_member",
        "claude_code_version_too_old",
        "cmek_key_disabled",
        "cmek_key_network_blocked",
        "cmek_not_approved",
        "contract_spend_limit_reached",
        "enforced_spend_limit_reached",
        "inference_geo_required",
        "organization_on_hold",
        "organization_type_not_supported",
        "parent_organization_required",
        "region_not_supported",
        "unsupported_region",
        "user_profile_cleared",
        "user_profile_not_found",
        "user_profile_required",
        "workspace_human_review_disabled",
        "workspace_policy_violation",
    }
)


def make_status_error(status: int, message: str, error_code: str | None = None) -> ProviderError:
    """Return the error for an HTTP `status`. The caller must redact `message`."""
    if error_code in PERMANENT_ERROR_CODES:
        return ModelSetupError(f"The key's account cannot make requests (HTTP {status}, {error_code}: {message}).")
    error_type, cause = _ERRORS_BY_STATUS.get(status, (ProviderError, "The provider refused the request"))
    return error_type(f"{cause} (HTTP {status}: {message}).")


def redact_message(message: object, key: str = "") -> str:
    """Return a provider's `message` as one line of valid UTF-8, at most 300 characters long.

    `key` and the API key in the environment are replaced by `[key]`, because a message may echo them.
    """
    text = str(message)
    for secret in filter(None, (key, os.environ.get(API_KEY_ENV_VAR, "").strip())):
        text = text.replace(secret, "[key]")
    return replace_surrogates(" ".join(text.split()))[:300].rstrip(". ")
