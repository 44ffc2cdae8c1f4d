"""Measure the microgrid's scores and speed: `python -m benchmarks.microgrid`."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import gymnasium
from websockets.sync.client import connect

from benchmarks.serving import launch_chromium, serve_dashboard
from gridcore import microgrid
from gridcore.microgrid import Action, Observation, rules
from gridcore.microgrid.gym import ENVIRONMENT_IDS
from gridcore.microgrid.optimiser import act_optimally

SEED_COUNT = 4_000
SCORE_TARGETS = {"load_balance": 0.885, "fault_recovery": 0.505, "optimal_dispatch": 0.77}
TASK = "optimal_dispatch"
ACTION = {"battery_dispatch": 1.5, "load_shed": 0.1, "switch_cmd": 0}

MEASURE_STEP_SCRIPT = """(board) => new Promise((resolve) => {
  const startTime = performance.now();
  const resolveOnPaint = () => requestAnimationFrame(() => resolve(performance.now() - startTime));
  new MutationObserver(resolveOnPaint).observe(board, { attributeFilter: ["data-step"] });
  document.querySelector(".st-key-repeatable_Step button").click();
})"""


@contextmanager
def serve_microgrid() -> Iterator[str]:
    """Run `gridcore microgrid serve` on a free loopback port, and yield its `host:port`."""
    command = [sys.executable, "-m", "gridcore", "microgrid", "serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().partition("http://")[2].split()[0]
        finally:
            server.kill()


def charge_during_fault(observation: Observation) -> Action:
    """Act optimally, but charge during the fault step, whose reward is fixed. This must not raise the score."""
    if observation.step + 1 == rules.get_task(observation.task).fault_step:
        return Action(battery_dispatch=-rules.MAX_BATTERY_MW)
    return act_optimally(observation)


def measure_step_rate(episode_count: int, reset: Callable[[], object], step: Callable[[], object]) -> str:
    """Return the formatted steps per second over `episode_count` episodes, including the resets."""
    step_count = rules.TASKS[TASK].step_count
    reset()
    start_time = perf_counter()
    for _ in range(episode_count):
        reset()
        for _ in range(step_count):
            step()
    return f"{episode_count * step_count / (perf_counter() - start_time):,.0f}"


def measure_gymnasium_rate() -> str:
    environment = gymnasium.make(ENVIRONMENT_IDS[TASK])
    environment.action_space.seed(0)
    action = environment.action_space.sample()
    return measure_step_rate(3_000, environment.reset, lambda: environment.step(action))


def measure_http_rate(address: str) -> str:
    connection = HTTPConnection(address)

    def post(route: str, body: object) -> object:
        connection.request("POST", route, json.dumps(body).encode())
        response = connection.getresponse()
        assert response.status == 200
        return json.load(response)

    return measure_step_rate(100, lambda: post("/reset", {"task": TASK}), lambda: post("/step", ACTION))


def measure_websocket_rate(address: str) -> str:
    with connect(f"ws://{address}/ws", proxy=None) as socket:

        def send(kind: str, data: object) -> None:
            socket.send(json.dumps({"type": kind, "data": data}))
            assert json.loads(socket.recv())["type"] == "observation"

        return measure_step_rate(100, lambda: send("reset", {"task": TASK}), lambda: send("step", ACTION))


def measure_page_step_latency() -> str:
    """Return the time from a click on Step to the next rendered frame, over one manual episode."""
    with TemporaryDirectory() as home, serve_dashboard(Path(home)) as server, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{server.url}/microgrid?task={TASK}")
        page.locator(".gc-canvas svg").nth(4).wait_for(timeout=90_000)
        times_ms = []
        for _ in range(rules.TASKS[TASK].step_count):
            page.wait_for_timeout(300)
            times_ms.append(page.locator(".gc-player").evaluate(MEASURE_STEP_SCRIPT))
    return f"{median(times_ms):.0f} ms (slowest {max(times_ms):.0f})"


def generate_rows() -> Iterator[tuple[str, str, str]]:
    yield "Steps a second, Gymnasium", measure_gymnasium_rate(), "at least 50,000"
    with serve_microgrid() as address:
        yield "Steps a second, HTTP, one client", measure_http_rate(address), "at least 1,000"
        yield "Steps a second, WebSocket, one client", measure_websocket_rate(address), ""
    yield "A step by hand shows on the page, median", measure_page_step_latency(), "at most 150 ms"
    yield "Every task and controller on 200 seeds", f"{microgrid.evaluate(200).seconds:.1f} s", ""
    evaluation = microgrid.evaluate(SEED_COUNT, ["optimal"])
    for task, target in SCORE_TARGETS.items():
        mean = evaluation.get_ranked_scores(task)["optimal"].mean()
        yield f"`optimal` on `{task}`, {SEED_COUNT:,} seeds", f"{mean:.3f}", f"at least {target}"
    exploit = microgrid.evaluate(SEED_COUNT, [charge_during_fault], ["fault_recovery"]).summary[0]
    yield "`optimal`, charging during the fault's step", f"{exploit.mean_score:.3f}", ""


def main() -> None:
    print("| Microgrid | Measured | Target |\n|---|---|---|")
    for row in generate_rows():
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
