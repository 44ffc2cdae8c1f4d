"""Measure the replay player against its targets in Chromium: `python -m benchmarks.dashboard`."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Browser, Page

from benchmarks.serving import PLAYER_SELECTOR, launch_chromium, poll_for_selector, serve_dashboard
from gridcore.grid.catalog import DEFAULT_GRID, load_bundled_grid
from gridcore.studies.single_run import run

Row = tuple[str, str, str]

LARGE_GRID = "case2869pegase"
SCRIPT = Path(__file__).with_suffix(".js")
CLICK_COUNT = 7
REPLAYS = {
    "four panes of case118": "compare?tick=0",
    f"one pane of {LARGE_GRID}": f"compare?grid={LARGE_GRID}&incident=corridor-3&run=no_action&tick=0",
}


@contextmanager
def open_uncached_page(browser: Browser, url: str, external_urls: list[str]) -> Iterator[Page]:
    """Yield a page with an empty browser cache. Append its requests to other hosts to `external_urls`."""
    with browser.new_context(base_url=url, viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(90_000)
        context.add_init_script(path=SCRIPT)
        prefixes = (url, "data:", "blob:")
        context.on(
            "request", lambda request: None if request.url.startswith(prefixes) else external_urls.append(request.url)
        )
        yield context.new_page()


def measure_first_graph(page: Page, path: str, launch_time: float) -> Row:
    start_time = time.perf_counter()
    page.goto(path, wait_until="commit")
    poll_for_selector(page, PLAYER_SELECTOR)
    seconds = time.perf_counter() - start_time
    measured = f"{seconds:.1f} s, after the server took {start_time - launch_time:.1f} s to start"
    return f"First graph from a cold server, `{path}`", measured, "under 3 s"


def measure_responsiveness(page: Page, name: str, path: str) -> Iterator[Row]:
    page.goto(path)
    page.wait_for_selector(".gc-chart:last-child svg")
    page.wait_for_timeout(1000)
    player = page.locator(PLAYER_SELECTOR)
    player.get_by_role("button", name="Show the whole grid").click()
    target = "60" if DEFAULT_GRID in name else ""
    for motion in ("playing", "panning", "zooming"):
        rate = player.evaluate("(root, motion) => bench.measureFrameRate(root, motion)", motion)
        yield f"Frames a second, {motion}, {name}", f"{rate:.0f}", target
    player.get_by_role("button", name="Zoom in").click()
    page.wait_for_timeout(300)
    zoom = player.locator(".gc-map").last.get_attribute("data-zoom")
    for move in ("step", "scrub"):
        delays_ms = player.evaluate("(root, move) => bench.measureSeekLatencies(root, move)", move)
        is_zoom_preserved = player.locator(".gc-map").last.get_attribute("data-zoom") == zoom
        measured = f"{_format_delays(delays_ms)}, zoom {'kept' if is_zoom_preserved else 'lost'}"
        yield f"A {move}, {name}", measured, "under 50 ms, zoom kept" if target else ""


def measure_click_latency(page: Page, grid_name: str) -> Row:
    """Time clicks that trip random lines of the healthy grid, skipping lines that the pointer cannot hit."""
    grid = load_bundled_grid(grid_name)
    page.goto(f"control_room?grid={grid_name}&incident=healthy&faults=none&policy=by+hand")
    page.wait_for_selector(".gc-chart:last-child svg")
    player, delays_ms = page.locator(PLAYER_SELECTOR), []
    lines = np.random.default_rng(0).permutation(grid.branches.id[grid.is_line]).tolist()
    for line in lines:
        point = player.evaluate("(root, line) => root.locate(['line', line])", line)
        page.mouse.move(point["x"], point["y"])
        if page.locator(".gc-tip:visible strong").all_inner_texts() != [f"Line {line}"]:
            continue
        page.wait_for_selector(f"{PLAYER_SELECTOR}[data-playing=false]")
        page.wait_for_timeout(700)
        player.evaluate("(root) => bench.startClickTimer(root)")
        page.mouse.click(point["x"], point["y"])
        delays_ms.append(page.evaluate("bench.clickLatency"))
        if len(delays_ms) == CLICK_COUNT:
            break
    target = "under 150 ms" if grid_name == DEFAULT_GRID else ""
    return f"A click that trips a line, {grid_name}", _format_delays(delays_ms), target


def generate_rows(browser: Browser, home: Path) -> Iterator[Row]:
    external_urls: list[str] = []
    launch_time = time.perf_counter()
    with serve_dashboard(home) as server, open_uncached_page(browser, server.url, external_urls) as page:
        yield measure_first_graph(page, "/", launch_time)
    launch_time = time.perf_counter()
    with serve_dashboard(home) as server, open_uncached_page(browser, server.url, external_urls) as page:
        yield measure_first_graph(page, "/compare", launch_time)
        for name, path in REPLAYS.items():
            yield from measure_responsiveness(page, name, path)
        for grid_name in (DEFAULT_GRID, LARGE_GRID):
            yield measure_click_latency(page, grid_name)
    yield "Requests to other hosts", str(len(external_urls)), "0"


def _format_delays(delays_ms: list[float]) -> str:
    return f"median {statistics.median(delays_ms):.0f} ms, worst {max(delays_ms):.0f} ms"


def main() -> None:
    # Compile the kernels first: a cold server is a new process with a warm numba cache.
    run("storm-0", "planner")
    print("| Dashboard, in Chromium at 1366×768 | Measured | Target |\n|---|---|---|")
    with launch_chromium() as browser, TemporaryDirectory() as home:
        for row in generate_rows(browser, Path(home)):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
