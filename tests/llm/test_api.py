"""Provider errors and model names, against the installed SDK. Every reply is scripted."""

import re
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest
from anthropic.resources.messages import DEPRECATED_MODELS

import gridcore
from gridcore.llm.errors import PERMANENT_ERROR_CODES, ModelSetupError
from gridcore.llm.models import list_models
from tests.model_server import ErrorReply, ModelServer


@pytest.mark.parametrize(
    "error", [ErrorReply(429, "enforced_spend_limit_reached"), ErrorReply(400, "organization_on_hold")]
)
def test_permanent_account_error_stops_an_evaluation_after_one_request(error):
    with ModelServer(error) as server, pytest.raises(ModelSetupError, match=error.error_code):
        gridcore.evaluate("standard", "agent", settings=server.make_settings(retries=2), workers=1)
    assert len(server.requests) == 1


def test_transient_error_code_is_retried_and_fails_only_its_run():
    with ModelServer(ErrorReply(429, "ramp_limit_exceeded")) as server:
        settings = server.make_settings(retries=2)
        result = gridcore.evaluate(["storm-0", "storm-1"], "agent", settings=settings)
    assert (result.failed, len(server.requests)) == (2, 6)


def test_permanent_error_codes_exist_in_the_sdk():
    files = Path(anthropic.types.__file__).parent.rglob("*_error_details.py")
    text = "".join(file.read_text("utf-8") for file in files)
    assert set(re.findall(r'Literal\["(\w+)"', text)) >= PERMANENT_ERROR_CODES


@pytest.mark.parametrize(
    "header",
    [
        ("retry-after", "86400"),
        ("retry-after", "inf"),
        ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
        ("retry-after-ms", "61000"),
    ],
)
def test_long_retry_after_fails_the_run_without_waiting(header):
    with ModelServer(ErrorReply(429, headers=(header,))) as server:
        trace = gridcore.run("storm-0", "agent", settings=server.make_settings(retries=2))
    assert "rate limit" in trace.error and len(server.requests) == 1


def test_list_models_excludes_deprecated_models():
    assert gridcore.ModelSettings().model in list_models()
    assert len(list_models()) > 2 and not set(list_models()) & set(DEPRECATED_MODELS)


def test_offline_evaluation_does_not_import_the_sdk():
    code = "import gridcore, sys; gridcore.evaluate(['storm-0']); print('anthropic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
