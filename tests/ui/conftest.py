import sys

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from gridcore.ui.storage.visitor import PROXY_VARIABLE


@pytest.fixture(autouse=True)
def _isolate_test(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDCORE_HOME", str(tmp_path / "home"))
    # `AppTest` leaves its script as `__main__`, which any process spawned later would run again.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    # After a test has run app.py, a server without an address counts as a shared one.
    address = config.get_option("server.address")
    config.set_option("server.address", "127.0.0.1")
    yield
    config.set_option("server.address", address)


@pytest.fixture
def shared_server(monkeypatch):
    """Make the server shared, so that each `AppTest` is a separate visitor."""
    monkeypatch.setenv(PROXY_VARIABLE, "1")


@pytest.fixture
def open_page():
    """Return a function that runs a page inside the real navigation: `open_page("compare", incident="storm-0")`."""

    def run_page(name, **params):
        script = "from gridcore.ui.server.navigation import show_page; show_page()"
        app = AppTest.from_string(script, default_timeout=120)
        # `switch_page` only finds pages in the script's directory.
        app._page_hash = calc_hash(name)
        app.query_params.update(params)
        app.run()
        assert not app.exception
        return app

    return run_page
