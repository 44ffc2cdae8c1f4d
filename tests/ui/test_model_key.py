import pytest
import streamlit
from streamlit.runtime.secrets import Secrets
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options

from gridcore.ui.components.model_key import TOKEN_QUOTA_VARIABLE

SCRIPT = """
import streamlit as st
from gridcore.ui.components import model_key
from gridcore.ui.views.risk.settings import RiskUrlState
from gridcore.ui.components.page_runner import run_page
run_page(RiskUrlState, lambda _: st.session_state.update(settings=model_key.prompt_for_api_key()))
"""


def open_key_form(**secrets):
    app = AppTest.from_string(SCRIPT, default_timeout=60)
    app.secrets.update(secrets)
    return app.run()


@pytest.fixture
def host_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "host-key")


def test_local_server_reads_key_from_environment_or_secrets(monkeypatch):
    assert "ANTHROPIC_API_KEY" in open_key_form().info[0].value
    assert open_key_form(ANTHROPIC_API_KEY="secret").session_state.settings.key.get_secret_value() == "secret"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "variable")
    assert open_key_form().session_state.settings.key.get_secret_value() == "variable"


def test_shared_server_uses_host_key_only_with_token_quota(shared_server, host_key, monkeypatch):
    assert open_key_form().session_state.settings is None
    monkeypatch.setenv(TOKEN_QUOTA_VARIABLE, "lots")
    assert open_key_form().session_state.settings is None
    monkeypatch.setenv(TOKEN_QUOTA_VARIABLE, "1,000,000")
    assert open_key_form().session_state.settings.quota.get_remaining_tokens() == 1_000_000


def test_entered_key_is_private_to_visitor(shared_server, host_key):
    app = open_key_form()
    app.text_input[0].input(" sk-mine ").run()
    settings = app.session_state.settings
    assert (settings.key.get_secret_value(), settings.quota) == ("sk-mine", None)
    assert open_key_form().session_state.settings is None
    assert app.button[0].click().run().session_state.settings is None


@pytest.mark.parametrize(
    "content", [b"ANTHROPIC_API_KEY = sk-secret", 'ANTHROPIC_API_KEY = "sk-secret"'.encode("utf-16")]
)
def test_malformed_secrets_file_is_reported_without_its_content(tmp_path, monkeypatch, content):
    (path := tmp_path / "secrets.toml").write_bytes(content)
    monkeypatch.setattr(streamlit, "secrets", Secrets())
    with patch_config_options({"secrets.files": [str(path)]}):
        message = open_key_form().error[0].value.replace("\\", "")
    assert "secrets.toml is not valid TOML" in message
    assert "sk-secret" not in message and str(tmp_path) not in message
