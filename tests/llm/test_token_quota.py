from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gridcore.llm.client import ModelClient
from gridcore.llm.errors import ProviderError, QuotaExceededError
from gridcore.llm.messages import ToolResult
from gridcore.llm.token_quota import TokenQuota
from tests.model_server import DROP_CONNECTION, ModelServer, make_reply, make_tool_call


def test_concurrent_reservations_never_exceed_the_quota(tmp_path):
    def try_reserve(_):
        try:
            return bool(TokenQuota(tmp_path / "quota.sqlite", 100).reserve_tokens(7))
        except QuotaExceededError:
            return False

    with ThreadPoolExecutor(8) as executor:
        assert sum(executor.map(try_reserve, range(40))) == 14
    assert TokenQuota(tmp_path / "quota.sqlite", 100).get_remaining_tokens() == 2


def test_request_is_charged_actual_usage_and_rejected_over_the_quota(tmp_path):
    quota = TokenQuota(tmp_path / "quota.sqlite", 4_000)
    with ModelServer(make_reply(make_tool_call("done"), input_tokens=1_980)) as server:
        client = ModelClient(server.make_settings(quota=quota, max_reply_tokens=2_048), "Decide.", [])
        assert client.run_decision("Now.", lambda *_: ToolResult("", is_final=True))
        assert quota.get_remaining_tokens() == 2_000
        with pytest.raises(QuotaExceededError):
            client.run_decision("Again.", lambda *_: ToolResult("", is_final=True))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("responses", "charged_range"),
    [
        ((400,), (0, 0)),
        ((429,), (0, 0)),
        ((529, 429, make_reply(make_tool_call("done"))), (120, 120)),
        ((DROP_CONNECTION, 401), (17_000, 18_000)),
    ],
)
def test_only_possibly_billed_attempts_are_charged(tmp_path, responses, charged_range):
    quota = TokenQuota(tmp_path / "quota.sqlite", 100_000)
    with ModelServer(*responses) as server, suppress(ProviderError):
        client = ModelClient(server.make_settings(quota=quota, retries=2), "Decide.", [])
        client.run_decision("Now.", lambda *_: ToolResult("", is_final=True))
    assert server.requests
    assert charged_range[0] <= 100_000 - quota.get_remaining_tokens() <= charged_range[1]
