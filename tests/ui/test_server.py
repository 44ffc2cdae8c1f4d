import re
import tomllib

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from gridcore._utils.files import get_app_directory
from gridcore.ui.server import application
from gridcore.ui.storage import visitor


def make_client(url="http://127.0.0.1"):
    return TestClient(Starlette(routes=application.build_routes(), middleware=application.build_middleware()), url)


@pytest.mark.parametrize(
    ("address", "is_shared"),
    [("127.0.0.1", False), ("::1", False), ("localhost", False), ("0.0.0.0", True), ("::", True)],
)
def test_only_non_loopback_address_is_shared(monkeypatch, address, is_shared):
    monkeypatch.setattr(visitor.st, "get_option", lambda _: address)
    assert visitor.is_shared() == is_shared


def test_each_client_gets_stable_http_only_token(shared_server):
    first_client, second_client = make_client(), make_client()
    response = first_client.get("/compare")
    token = first_client.cookies[visitor.COOKIE_NAME]
    assert re.fullmatch("[0-9a-f]{64}", token)
    assert "HttpOnly" in response.headers["set-cookie"]
    assert response.headers["cache-control"] == "no-store"
    assert token not in response.text
    assert first_client.get("/").cookies[visitor.COOKIE_NAME] == token
    assert second_client.get("/").cookies[visitor.COOKIE_NAME] != token


def test_malformed_token_is_replaced(shared_server):
    response = make_client().get("/", headers={"cookie": f"{visitor.COOKIE_NAME}=1", "x-forwarded-proto": "https"})
    assert re.match(f"{visitor.COOKIE_NAME}=[0-9a-f]{{64}};.*Secure", response.headers["set-cookie"])


def test_local_server_accepts_only_loopback_host_headers():
    assert "set-cookie" not in make_client("http://localhost:8501").get("/").headers
    assert make_client("http://localhost:8501").get("/").status_code == 200
    response = make_client().get("/", headers={"host": "grid.example"})
    assert (response.status_code, "--behind-proxy" in response.text) == (403, True)


def test_config_overrides_unsafe_streamlit_defaults():
    config = tomllib.loads((get_app_directory() / ".streamlit/config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["server"]["maxUploadSize"] == 64
    assert config["browser"]["gatherUsageStats"] is False
    assert config["client"]["showErrorDetails"] == "none"


def test_streamlit_never_looks_up_ip_address(monkeypatch):
    from streamlit import net_util
    from streamlit.web.server.server_util import is_url_from_allowed_origins

    lookups = []
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda: lookups.append(True))
    monkeypatch.setattr(application.warmup, "start_loading", lambda: None)
    with TestClient(Starlette(lifespan=application.manage_lifespan)):
        assert not is_url_from_allowed_origins("https://grid.example")
    assert not lookups
