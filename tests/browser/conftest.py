"""One server and one Chromium per test session. A console error or an external request fails the test."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.serving import find_chromium, serve_dashboard
from gridcore.studies.single_run import run

# Only a failing test waits this long.
TIMEOUT_MS = 60_000


@pytest.fixture(scope="package")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=TIMEOUT_MS)
    with playwright.sync_playwright() as driver:
        path = find_chromium(driver)
        if path is None:
            fail_or_skip = pytest.fail if os.environ.get("CI") else pytest.skip
            fail_or_skip("Browser tests need Chromium: install it, or run `playwright install chromium`.")
        browser = driver.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def server(chromium, tmp_path_factory):
    """Run a shared server on loopback, so that each test's browser context has its own saves."""
    # Compile the kernels first, so that the server loads them from the cache and no test waits for numba.
    run("storm-0", "planner")
    with serve_dashboard(tmp_path_factory.mktemp("server"), "--behind-proxy") as dashboard:
        yield dashboard


@pytest.fixture
def new_visitor(chromium):
    """Yield a factory of monitored browser contexts with separate cookies. It takes `new_context` options."""
    problems = []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")):
            problems.append(f"external request: {request.url}")

    def check_console(message):
        if message.type == "error":
            problems.append(f"console: {message.text} ({message.location['url']})")

    def create_context(**options):
        options = {"viewport": {"width": 1366, "height": 768}} | options
        context = contexts.enter_context(chromium.new_context(**options))
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(path=Path(__file__).with_name("network.js"))
        context.on("request", check_request)
        context.on("console", check_console)
        context.on("weberror", lambda error: problems.append(f"page error: {error.error}"))
        return context

    with ExitStack() as contexts:
        yield create_context
    assert not problems


@pytest.fixture
def page(new_visitor, server, tmp_path):
    """Yield a new visitor's page. Paths such as `page.goto("/compare")` are relative to the server."""
    log_offset = len(server.log.read_text())
    tab = new_visitor(base_url=server.url).new_page()
    yield tab
    if not tab.is_closed():
        tab.screenshot(path=tmp_path / "last.png")
        print(f"The page ended at {tab.url}, looking like {tmp_path / 'last.png'}")
    log = server.log.read_text()[log_offset:]
    assert "Traceback" not in log, log
