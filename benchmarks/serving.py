"""A dashboard server on loopback and a Chromium launcher, shared by benchmarks and browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page, Playwright

TIMEOUT_SECONDS = 90
PLAYER_SELECTOR = ".gc-player[data-ready]"


class DashboardServer(NamedTuple):
    """A running dashboard's URL, data directory, log file and process id."""

    url: str
    home: Path
    log: Path
    pid: int


@contextmanager
def serve_dashboard(home: Path, *options: str, env: Mapping[str, str] | None = None) -> Iterator[DashboardServer]:
    """Run `gridcore dashboard` with `home` as its working, data and log directory.

    `ANTHROPIC_*` variables are not inherited. `env` adds or overrides environment variables.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    home.mkdir(parents=True, exist_ok=True)
    log = home / "server.log"
    command = [sys.executable, "-m", "gridcore", "dashboard", "--no-browser", f"--port={port}"]
    inherited_env = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
    server_env = {**inherited_env, "GRIDCORE_HOME": str(home), **(env or {})}
    with log.open("w") as output:
        process = subprocess.Popen([*command, *options], cwd=home, env=server_env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The dashboard did not start on port {port}:\n{log.read_text()}")
            time.sleep(0.02)
        yield DashboardServer(f"http://127.0.0.1:{port}", home, log, process.pid)
    finally:
        # Workers that a page started would outlive the server.
        with suppress(psutil.NoSuchProcess):
            for worker in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
        process.kill()
        process.wait()


def find_chromium(driver: Playwright) -> str | None:
    """Return the path of a system Chromium or of Playwright's own, or None if neither is installed."""
    names = ("chromium", "chromium-browser", "google-chrome", driver.chromium.executable_path)
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=find_chromium(driver)) as browser:
        yield browser


def poll_for_selector(page: Page, selector: str) -> None:
    """Poll for `selector` every 25 ms. Playwright's own waits back off to 500 ms, which distorts timings."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not page.locator(selector).count():
        if time.monotonic() > deadline:
            raise TimeoutError(f"No element matched {selector!r} at {page.url} within {TIMEOUT_SECONDS} s.")
        page.wait_for_timeout(25)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
