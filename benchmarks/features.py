"""Time each feature through the library, the CLI and the dashboard, on a small and a large grid."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

from playwright.sync_api import Locator, Page

import gridcore
from benchmarks.serving import PLAYER_SELECTOR, launch_chromium, poll_for_selector, serve_dashboard
from gridcore.report.briefing import briefing
from gridcore.report.explanations import explain_trips
from gridcore.report.figures import map_image, replay_gif
from gridcore.report.grid_summary import describe_grid
from gridcore.scenarios.suites import serialize_suite

GRIDS = ("case118", "case2869pegase")
# No policy was tuned on these seeds.
FIRST_SEED = 500_000
ROUND_COUNT = 3
SUITE_SIZE = 8
SAMPLE_SIZE = 10_000
BASELINES = ("no_action", "greedy_shed", "greedy_checked", "redispatch_relief")

TimedAction = Callable[[], object]


class Case(NamedTuple):
    """The input of one round. It differs in each round, to avoid cache hits."""

    grid: gridcore.Grid
    incident: gridcore.Incident
    seed: int
    traces: list[gridcore.Trace]

    @property
    def suite(self) -> list[gridcore.Incident]:
        return gridcore.seeded_suite(SUITE_SIZE, self.grid, first_seed=self.seed)

    @property
    def query(self) -> str:
        return f"grid={self.grid.name}&incident={self.incident.id}"


class Feature(NamedTuple):
    """One table row: how to invoke a feature through each interface that offers it."""

    title: str
    call_library: Callable[[Case], object]
    command: str | None
    prepare_page: Callable[[Page, Case], TimedAction] | None
    """Opens the page and returns the action to time."""


def get_button(page: Page, name: str) -> Locator:
    return page.get_by_role("button").filter(has=page.get_by_text(name, exact=True)).first


def open_page(page: Page, path: str, selector: str = PLAYER_SELECTOR) -> None:
    page.goto(path)
    poll_for_selector(page, selector)


def open_page_until_idle(page: Page, path: str, selector: str = PLAYER_SELECTOR) -> None:
    open_page(page, path, selector)
    page.wait_for_selector("[data-test-script-state=notRunning]")
    page.wait_for_timeout(1000)


def open_comparison(page: Page, case: Case) -> None:
    open_page_until_idle(page, f"compare?{case.query}&run=no_action&run=planner&tick=0")


def prepare_click(page: Page, control: Locator, selector: str) -> TimedAction:
    """Return an action that clicks `control` and waits for `selector`."""
    control.hover()

    def run_action() -> None:
        control.click()
        poll_for_selector(page, selector)

    return run_action


def make_policy_preparer(policy: str) -> Callable[[Page, Case], TimedAction]:
    def prepare(page: Page, case: Case) -> TimedAction:
        open_page_until_idle(page, f"control_room?{case.query}&policy=by+hand")
        page.get_by_role("combobox", name="Operator").click()
        option = page.get_by_role("option", name=policy).first
        return prepare_click(page, option, f'{PLAYER_SELECTOR} :text-is("{policy}")')

    return prepare


def make_download_preparer(name: str, menu: str | None = None) -> Callable[[Page, Case], TimedAction]:
    def prepare(page: Page, case: Case) -> TimedAction:
        open_comparison(page, case)
        if menu:
            get_button(page, menu).click()
        get_button(page, name).hover()

        def run_action() -> None:
            with page.expect_download():
                get_button(page, name).click()

        return run_action

    return prepare


def prepare_fork(page: Page, case: Case) -> TimedAction:
    open_comparison(page, case)
    get_button(page, "Fork").click()
    page.get_by_role("combobox", name="Go on under").click()
    page.get_by_role("option", name="redispatch_relief").click()
    page.wait_for_timeout(1000)
    return prepare_click(page, get_button(page, "Fork from there"), f'{PLAYER_SELECTOR} :text("redispatch_relief")')


def prepare_explanation(page: Page, case: Case) -> TimedAction:
    open_comparison(page, case)
    return prepare_click(page, page.locator(".gc-lost").first, ".gc-explanation:visible")


def prepare_evaluation(page: Page, case: Case) -> TimedAction:
    policies = "".join(f"&policy={name}" for name in BASELINES)
    query = f"grid={case.grid.name}&suite=seeded&count={SUITE_SIZE}&seed={case.seed}{policies}"
    open_page_until_idle(page, f"benchmark?new=1&{query}", "text=/ runs\\./")
    return prepare_click(page, get_button(page, "Run"), f"text=0 of {4 * SUITE_SIZE} runs failed")


def prepare_screening(page: Page, case: Case) -> TimedAction:
    path = f"risk?grid={case.grid.name}&sample={SAMPLE_SIZE}&seed={case.seed}"
    return partial(open_page, page, path, "[data-testid=stDataFrame]")


FEATURES = (
    Feature(
        "Describe a grid, list its incidents",
        lambda case: describe_grid(case.grid),
        "grid {grid}",
        lambda page, case: partial(open_page, page, f"?grid={case.grid.name}"),
    ),
    *(
        Feature(
            f"Run `{policy}`",
            partial(lambda name, case: gridcore.run(case.incident, name, grid=case.grid), policy),
            f"run incident.json --policy {policy}",
            make_policy_preparer(policy),
        )
        # The slowest policy goes first, because a finished run's page runs the others for its score cards.
        for policy in ("planner", "redispatch_relief", "no_action")
    ),
    Feature("Fork", lambda case: gridcore.fork(case.traces[0], 0, "redispatch_relief"), None, prepare_fork),
    Feature("Verify a trace", lambda case: gridcore.verify(case.traces[0]), "verify 0.json", None),
    Feature("Explain", lambda case: explain_trips(case.traces[0]), "explain 0.json", prepare_explanation),
    Feature(
        "Briefing of two runs",
        lambda case: briefing(case.traces),
        "brief 0.json 1.json --out out.html --overwrite",
        make_download_preparer("Briefing"),
    ),
    Feature(
        "Two maps as PNG",
        lambda case: map_image(case.traces, None, "png", "light"),
        "figure 0.json 1.json --out out.png --overwrite",
        make_download_preparer("PNG", "Export"),
    ),
    Feature(
        "Two replays as GIF",
        lambda case: replay_gif(case.traces, "light"),
        "figure 0.json 1.json --out out.gif --overwrite",
        make_download_preparer("GIF", "Export"),
    ),
    Feature(
        f"Evaluate {SUITE_SIZE} incidents, four baselines",
        lambda case: gridcore.evaluate(case.suite, BASELINES, grid=case.grid),
        f"evaluate --suite suite.json --policies {','.join(BASELINES)}",
        prepare_evaluation,
    ),
    Feature(
        f"Screen {SAMPLE_SIZE:,} double outages",
        lambda case: gridcore.screen(2, grid=case.grid, sample=SAMPLE_SIZE, seed=case.seed),
        f"screen --depth 2 --grid {{grid}} --sample {SAMPLE_SIZE}",
        prepare_screening,
    ),
)


def generate_cases(name: str) -> Iterator[Case]:
    grid = gridcore.load_grid(name)
    incidents = gridcore.screened_suite(ROUND_COUNT, 0, grid, first_seed=FIRST_SEED, kinds=["corridor"])
    for index, incident in enumerate(incidents):
        traces = [gridcore.run(incident, policy, grid=grid) for policy in ("no_action", "planner")]
        yield Case(grid, incident, FIRST_SEED + 100 * index, traces)


def measure_seconds(action: TimedAction) -> float:
    start_time = perf_counter()
    action()
    return perf_counter() - start_time


def prepare_command(arguments: str, directory: Path, case: Case) -> TimedAction:
    (directory / "incident.json").write_bytes(case.incident.to_bytes())
    (directory / "suite.json").write_bytes(serialize_suite(case.suite))
    for index, trace in enumerate(case.traces):
        trace.save(directory / f"{index}.json", overwrite=True)
    command = [sys.executable, "-m", "gridcore", *arguments.format(grid=case.grid.name).split()]
    return partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)


def measure_feature(feature: Feature, cases: list[Case], page: Page, directory: Path) -> Iterator[str]:
    """Yield the median time of `feature` through the library, the CLI and the dashboard, as table cells."""
    preparers: list[Callable[[Case], TimedAction] | None] = [
        lambda case: partial(feature.call_library, case),
        partial(prepare_command, feature.command, directory) if feature.command else None,
        partial(feature.prepare_page, page) if feature.prepare_page else None,
    ]
    for prepare in preparers:
        seconds = median(measure_seconds(prepare(case)) for case in cases) if prepare else None
        yield ("" if seconds is None else f"{seconds:.1f} s" if seconds >= 1 else f"{1e3 * seconds:.0f} ms")


def main() -> None:
    grid_cases = [list(generate_cases(name)) for name in GRIDS]
    headers = [f"{name}: {interface}" for name in GRIDS for interface in ("Python", "command", "page")]
    print(f"| Feature | {' | '.join(headers)} |\n|---|{'---:|' * len(headers)}")
    with TemporaryDirectory() as home, serve_dashboard(Path(home)) as server, launch_chromium() as browser:
        page = browser.new_page(base_url=server.url, viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        for feature in FEATURES:
            if sys.argv[1:] and not any(keyword in feature.title for keyword in sys.argv[1:]):
                continue
            row = [cell for cases in grid_cases for cell in measure_feature(feature, cases, page, Path(home))]
            print(f"| {feature.title} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
