"""Selection of the model and the API key: the visitor's key, or the host's if the host allows it."""

import os
import re

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from gridcore._utils.files import get_data_directory
from gridcore.errors import InputError
from gridcore.llm.errors import API_KEY_ENV_VAR
from gridcore.llm.models import get_default_model, list_models
from gridcore.llm.settings import BASE_URL_ENV_VAR, ApiKey, ModelSettings
from gridcore.llm.token_quota import TokenQuota
from gridcore.ui.components import widgets
from gridcore.ui.components.text import capture_errors
from gridcore.ui.storage.visitor import is_shared

TOKEN_QUOTA_VARIABLE = "GRIDCORE_SHARED_TOKENS_PER_DAY"
MODEL_VARIABLE = "GRIDCORE_MODEL"

# Separate from the widgets' keys, whose state Streamlit drops when the visitor changes page.
_API_KEY_STATE_KEY, _MODEL_STATE_KEY = "api_key", "model_name"


def get_model_settings() -> ModelSettings | None:
    """Return the only settings with which a page may call a model, or None if this visitor has no usable key."""
    key, quota = st.session_state.get(_API_KEY_STATE_KEY), None
    if key is None:
        if not (text := _get_host_setting(API_KEY_ENV_VAR)):
            return None
        if is_shared() and not (quota := _get_token_quota()):
            return None
        key = ApiKey(text)
    # A token quota bounds the host's cost only if the host selects the model.
    model = _get_host_model() if quota else st.session_state.get(_MODEL_STATE_KEY, _get_host_model())
    return ModelSettings(model=model, key=key, base_url=_get_host_setting(BASE_URL_ENV_VAR) or None, quota=quota)


def describe_key_status() -> str:
    """Return a sentence that states whether the agent is enabled, and with whose key."""
    if _API_KEY_STATE_KEY in st.session_state:
        return "On, with the key that you entered."
    if (settings := get_model_settings()) is None:
        return "Off until you enter an Anthropic API key."
    if quota := settings.quota:
        remaining = f"{quota.get_remaining_tokens():,} of {quota.tokens_per_day:,}"
        return f"On, with the host's key: {remaining} tokens are left for today."
    return f"On, with the key in {API_KEY_ENV_VAR}."


def prompt_for_api_key() -> ModelSettings | None:
    """Show the API key and model controls, and return the current settings, or None if there is no usable key."""
    settings = None
    with capture_errors():
        settings = get_model_settings()
    if settings is None:
        environment_hint = "" if is_shared() else f", or set `{API_KEY_ENV_VAR}` and start Gridcore again"
        st.info(
            f"A language model needs an Anthropic API key. Enter yours below{environment_hint}. "
            "Everything else works without one.",
            icon=":material/key:",
        )
        _show_key_field()
        return None
    with st.popover("Model and key", icon=":material/key:"):
        with capture_errors():
            st.caption(describe_key_status())
        _show_model_field(settings)
        if _API_KEY_STATE_KEY in st.session_state:
            widgets.show_button("Forget my key", st.session_state.pop, _API_KEY_STATE_KEY, None)
        else:
            _show_key_field()
    return settings


def _show_key_field() -> None:
    widgets.show_text_input(
        "Your API key",
        "",
        _store_key,
        type="password",
        autocomplete="off",
        placeholder="Paste it and press Enter",
        help="It stays in the server's memory for this tab alone, and is never saved.",
    )


def _store_key(text: str) -> None:
    if text.strip():
        st.session_state[_API_KEY_STATE_KEY] = ApiKey(text)


def _show_model_field(settings: ModelSettings) -> None:
    widgets.show_selectbox(
        "Model",
        [settings.model, *list_models()],
        settings.model,
        lambda model: st.session_state.update({_MODEL_STATE_KEY: model.strip() or _get_host_model()}),
        accept_new_options=True,
        disabled=settings.quota is not None,
    )


def _get_token_quota() -> TokenQuota | None:
    """Return the daily token quota for the host's key, or None if it is unset or 0."""
    limit_text = _get_host_setting(TOKEN_QUOTA_VARIABLE).replace("_", "").replace(",", "") or "0"
    if not limit_text.isdecimal() or len(limit_text) > 15:
        raise InputError(f"The host's key is disabled: {TOKEN_QUOTA_VARIABLE} must be an integer of 1 to 15 digits.")
    return TokenQuota(get_data_directory() / "allowance.sqlite", int(limit_text)) if int(limit_text) else None


def _get_host_model() -> str:
    return _get_host_setting(MODEL_VARIABLE) or get_default_model()


def _get_host_setting(name: str) -> str:
    """Return the setting `name` from the environment or else from Streamlit's secrets, or an empty string."""
    value = os.environ.get(name, "")
    try:
        value = value or str(st.secrets.get(name, ""))
    except (StreamlitSecretNotFoundError, UnicodeDecodeError) as error:
        if getattr(error, "error_id", None) != "no-secrets-found":
            # Show only the line and column: the message contains a server path, and may quote a secret.
            location = re.search(r" \(at (line \d+, column \d+|end of document)\)", str(error))
            raise InputError(
                f"secrets.toml is not valid TOML in UTF-8{location[0] if location else ''}. "
                f'A setting has the form {API_KEY_ENV_VAR} = "...", with straight quotes.'
            ) from None
    return value.strip()
