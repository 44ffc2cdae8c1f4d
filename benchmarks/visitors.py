"""Load-test a shared server with concurrent visitors: errors, response times and memory.

    python -m benchmarks.visitors [--visitors 20] [--seconds 90]

Each visitor uses Streamlit's WebSocket protocol directly, because twenty browsers would starve the server of CPU.
"""

import argparse
import random
import statistics
import tempfile
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from benchmarks.serving import serve_dashboard

PAUSE_SECONDS = (1.0, 4.0)
INCIDENT_KINDS = ("substation", "corridor", "storm", "peak_n1")

errors: Counter[str] = Counter()
response_seconds: list[float] = []


class TabClient:
    """A WebSocket client that acts as one browser tab."""

    def __init__(self, socket: ClientConnection, rng: random.Random) -> None:
        self.socket, self.rng = socket, rng
        self.page = self.query = ""
        self.buttons: dict[str, str] = {}

    def open(self, page: str, query: str = "") -> None:
        self.page, self.query = page, query
        self._request_rerun(None)

    def click(self, label: str) -> None:
        if label in self.buttons:
            self._request_rerun(self.buttons[label])
        else:
            errors[f"{self.page}: no button {label!r}"] += 1

    def _request_rerun(self, button_id: str | None) -> None:
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = self.page, self.query
        if button_id:
            request.rerun_script.widget_states.widgets.add(id=button_id, trigger_value=True)
        self.buttons, start_time = {}, time.perf_counter()
        self.socket.send(request.SerializeToString())
        while not self._handle_message(ForwardMsg.FromString(self.socket.recv(120, decode=False))):
            pass
        response_seconds.append(time.perf_counter() - start_time)
        time.sleep(self.rng.uniform(*PAUSE_SECONDS))

    def _handle_message(self, message: ForwardMsg) -> bool:
        """Record the query string, button or error in `message`, and return whether the script run has finished."""
        element = message.delta.new_element
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        elif message.HasField("page_not_found"):
            errors[f"{self.page}: not found"] += 1
        elif element.HasField("button"):
            self.buttons[element.button.label] = element.button.id
        elif element.HasField("exception") or element.alert.format == Alert.ERROR:
            errors[f"{self.page}: {element.alert.body or element.exception.message}"] += 1
        is_interrupted = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        return message.HasField("script_finished") and not is_interrupted


def browse_pages(tab: TabClient) -> None:
    """Visit the main pages with a random incident, so that the server's caches keep evicting entries."""
    incident = f"incident={tab.rng.choice(INCIDENT_KINDS)}-{tab.rng.randrange(200)}"
    tab.open("")
    tab.open("control_room", f"{incident}&policy=redispatch_relief")
    for label in ("Take the controls at tick 0", "Next tick", "Undo", "Let it run", "Save"):
        tab.click(label)
    tab.open("compare", f"{incident}&run=no_action&run=greedy_checked&run=redispatch_relief")
    tab.open(tab.rng.choice(["benchmark", "risk", "microgrid", "about"]))


def simulate_visitor(url: str, seed: int, deadline: float) -> None:
    """Call `browse_pages` on a new connection each time, with one visitor cookie, until `deadline`."""
    rng = random.Random(seed)
    time.sleep(rng.uniform(0, PAUSE_SECONDS[1]))
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        cookie = {"Cookie": response.headers["set-cookie"].partition(";")[0]}
    stream_url = f"{url.replace('http', 'ws', 1)}/_stcore/stream"
    while time.monotonic() < deadline:
        try:
            with connect(stream_url, additional_headers=cookie, max_size=None, proxy=None) as socket:
                browse_pages(TabClient(socket, rng))
        except Exception as error:
            errors[repr(error)] += 1
            time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=90)
    options = parser.parse_args()
    memory_mb = []
    with tempfile.TemporaryDirectory() as home, serve_dashboard(Path(home), "--behind-proxy") as server:
        deadline = time.monotonic() + options.seconds
        with ThreadPoolExecutor(options.visitors) as pool:
            futures = [pool.submit(simulate_visitor, server.url, n, deadline) for n in range(options.visitors)]
            while time.monotonic() < deadline:
                time.sleep(1)
                memory_mb.append(psutil.Process(server.pid).memory_info().rss / 1e6)
        for future in futures:
            future.result()
        errors.update(["a traceback in the server's log"] * server.log.read_text().count("Traceback"))
    memory_trend = " → ".join(f"{memory_mb[len(memory_mb) * n // 5 - 1]:.0f}" for n in range(1, 6))
    quantiles = statistics.quantiles(response_seconds, n=20)
    print(f"| {options.visitors} visitors for {options.seconds} s | measured | target |")
    print("|---|---|---|")
    print(f"| pages and clicks | {len(response_seconds):,} | |")
    print(f"| errors | {errors.total()} | 0 |")
    print(f"| a whole page, median and 95th percentile | {quantiles[9]:.2f} s, {quantiles[18]:.2f} s | |")
    print(f"| server memory after each fifth | {memory_trend} MB | level |")
    for error, count in errors.most_common():
        print(f"\n{count} × {error}")
    raise SystemExit(bool(errors))


if __name__ == "__main__":
    main()
